"""A training run's samples and folds, as the driver writes them and workers read them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from loopcast.core.intervals import expand_ranges, pack_positions
from loopcast.core.reference import ReferenceData
from loopcast.core.samples import SampleKind, Samples
from loopcast.core.splits import TEST, TEST_SPLITS, sort_splits
from loopcast.core.state import FeatureCache
from loopcast.core.types import Ints, Mask
from loopcast.evaluation.folds import NO_FOLD, Folds, assign_outer_folds
from loopcast.evaluation.order import compute_sample_positions
from loopcast.runs import format_v1
from loopcast.store.arrays import append_rows, open_array, read_selection, write_array
from loopcast.store.run import Run
from loopcast.store.sequences import StoredSequences

_SAMPLE_COLUMN_COUNT = 5  # task, first, second, label, position; then two columns for each split


@dataclass(frozen=True)
class ShardOffsets:
    """The run-wide numbers at which a shard's items start. A shard is the tasks of some chromosomes."""

    shard: int = 0
    chrom: int = 0
    task: int = 0
    sample: int = 0
    sequence: int = 0
    batch: int = 0


def get_final_training_mask(folds: Mapping[str, Folds]) -> Mask:
    """Return a mask of the samples that final models train on, given the `folds` of every split.

    That is all samples but a test set and those purged for it.
    """
    if TEST in folds:
        return folds[TEST].get_training_mask(0)
    return np.ones(len(next(iter(folds.values())).fold), np.bool_)


@dataclass(frozen=True)
class SampleSplits:
    """Samples in task order, and their folds.

    Attributes
    ----------
    position : int64 array, shape (len(samples),)
        A key that sorts the samples along the genome.
    folds : mapping
        The folds of each split. The first split is the primary one: it selects the final models'
        hyperparameters, and calibrates them.
    """

    samples: Samples
    position: Ints
    folds: Mapping[str, Folds]

    @classmethod
    def assign(
        cls, samples: Samples, splits: Sequence[str], fold_count: int, seed: int, test: Folds | None
    ) -> Self:
        """Assign `fold_count` folds for each of `splits`, among the samples left to train by `test`."""
        rows = np.arange(len(samples)) if test is None else np.flatnonzero(test.get_training_mask(0))
        feature_cache = FeatureCache()
        folds = {}
        for split in sort_splits(splits):
            assigned = assign_outer_folds(samples.take(rows), split, fold_count, seed, feature_cache)
            folds[split] = Folds(np.full(len(samples), NO_FOLD), np.full(len(samples), -1))
            folds[split].fold[rows] = assigned.fold
            folds[split].training_exclusion_mask[rows] = assigned.training_exclusion_mask
        if test is not None:
            folds[TEST] = test
        return cls(samples, compute_sample_positions(samples, seed, feature_cache), folds)

    @property
    def splits(self) -> list[str]:
        """The cross-validated splits, primary first."""
        return [split for split in self.folds if split not in TEST_SPLITS]

    @property
    def training_samples(self) -> Samples:
        """The samples that a final model trains on."""
        mask = get_final_training_mask(self.folds)
        return self.samples if mask.all() else self.samples.take(mask)

    @property
    def task_ends(self) -> Ints:
        """For each task, the row at which its samples end."""
        return np.cumsum(np.bincount(self.samples.task))

    def get_test_samples(self, split: str, fold: int) -> Samples:
        """Return the samples that the fold `fold` of `split` holds out."""
        return self.samples.take(self.folds[split].get_test_mask(fold))

    def write(self, run: Run, offsets: ShardOffsets) -> None:
        """Store the samples, folds and sequences in `run`, after those of the shards before `offsets`."""
        samples = self.samples
        columns = [
            samples.task + offsets.task,
            samples.first + offsets.sequence,
            samples.second + offsets.sequence,
            samples.label,
            self.position + pack_positions(np.array([offsets.chrom]), np.zeros(1, np.int64)),
        ]
        for folds in self.folds.values():
            columns += [folds.fold, folds.training_exclusion_mask]
        directory = run.directory / format_v1.SAMPLES_PATH
        if offsets.shard == 0:
            write_array(
                directory, np.column_stack(columns), attributes={"splits": list(self.folds)}, replace=True
            )
            open_stored_sequences(run).write(samples.sequences)
        else:
            append_rows(directory, np.column_stack(columns))
            open_stored_sequences(run).append(samples.sequences)


@dataclass(frozen=True)
class TaskGroup:
    """Tasks that are fitted together: their names, and the range of each one's sample numbers."""

    tasks: tuple[str, ...]
    starts: tuple[int, ...]
    ends: tuple[int, ...]

    @classmethod
    def from_task_indices(cls, indices: Ints, names: Sequence[str], task_ends: Ints) -> Self:
        """Group the tasks at `indices` of `names` and `task_ends`, which cover all tasks."""
        starts = np.where(indices > 0, task_ends[indices - 1], 0)
        return cls(
            tuple(names[index] for index in indices),
            tuple(starts.tolist()),
            tuple(task_ends[indices].tolist()),
        )

    @property
    def rows(self) -> tuple[Ints, Ints]:
        """For each of the group's samples, its index in `tasks`, and its number."""
        return expand_ranges(np.array(self.starts), np.array(self.ends))

    @property
    def sample_count(self) -> int:
        return sum(self.ends) - sum(self.starts)

    def shift(self, sample_offset: int) -> Self:
        """Return the group with `sample_offset` added to its sample numbers."""
        return replace(
            self,
            starts=tuple(start + sample_offset for start in self.starts),
            ends=tuple(end + sample_offset for end in self.ends),
        )


def open_stored_sequences(run: Run) -> StoredSequences:
    """Return the loader of the sequences of `run`."""
    return StoredSequences(run.directory / format_v1.SEQUENCES_PATH)


def read_columns(run: Run, rows: Ints | slice) -> tuple[Ints, dict[str, Folds]]:
    """Read the samples of `run` whose numbers are `rows`, without their sequences.

    Returns
    -------
    int64 array, shape (5, sample_count)
        Each sample's task index, first sequence id, second sequence id, label and position.
    dict
        The samples' folds in each split.
    """
    directory = run.directory / format_v1.SAMPLES_PATH
    array: Any = open_array(directory)
    columns = np.ascontiguousarray(read_selection(directory, array, (rows, slice(None))).T)
    fold_columns = columns[_SAMPLE_COLUMN_COUNT:]
    folds = {
        split: Folds(fold_columns[2 * index], fold_columns[2 * index + 1])
        for index, split in enumerate(array.metadata.attributes["splits"])
    }
    return columns[:_SAMPLE_COLUMN_COUNT], folds


def read_sample_splits(
    run: Run, kind: SampleKind, groups: Sequence[TaskGroup], reference: ReferenceData
) -> list[SampleSplits]:
    """Read the samples and folds of each of `groups`, with only the sequences that the group uses."""
    group_rows = [group.rows for group in groups]
    columns, all_folds = read_columns(run, np.concatenate([numbers for _, numbers in group_rows]))
    _, first_ids, second_ids, all_labels, positions = columns
    ids = np.union1d(first_ids, second_ids)
    sequences = open_stored_sequences(run)(ids)
    first = ids.searchsorted(first_ids)
    second = ids.searchsorted(second_ids)
    results = []
    start = 0
    for group, (task_indices, numbers) in zip(groups, group_rows, strict=True):
        rows = slice(start, start + len(numbers))
        start = rows.stop
        labels = all_labels[rows].astype(np.int8)
        samples = Samples(
            kind, sequences, group.tasks, numbers, task_indices, first[rows], second[rows], labels, reference
        )
        folds = {
            split: Folds(split_folds.fold[rows], split_folds.training_exclusion_mask[rows])
            for split, split_folds in all_folds.items()
        }
        results.append(SampleSplits(samples.drop_unused_sequences(), positions[rows], folds))
    return results
