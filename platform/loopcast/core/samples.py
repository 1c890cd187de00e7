"""Samples: labelled pairs of sequences, grouped into tasks."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from loopcast.core.genome import Genome
from loopcast.core.intervals import PAIR_COLUMNS, REGION_COLUMNS, get_pair_side, make_region_pairs
from loopcast.core.reference import ReferenceData
from loopcast.core.sequences import Sequences
from loopcast.core.types import Array, Ints, Mask

type SampleKind = Literal["locus", "pairs"]
PAIR_TASK = "pairs"  # the name of a pair run's one task
UNLABELLED = -1
NO_REFERENCE = ReferenceData(None)


@dataclass(frozen=True, eq=False)
class Samples:
    """Pairs of sequences. In a locus task the first is the locus; in a pair task it is the left anchor.

    Attributes
    ----------
    sequences : the distinct sequences, with coordinates where they are known
    tasks : the tasks' names
    sample : int array, shape (n,), each sample's number, which subsets keep
    task : int array, shape (n,), positions in `tasks`
    first, second : int arrays, shape (n,), rows of `sequences`
    label : int8 array, shape (n,): 1, 0, or UNLABELLED
    reference : the genome and tracks, for models that read beyond the two sequences
    """

    kind: SampleKind
    sequences: Sequences
    tasks: tuple[str, ...]
    sample: Ints
    task: Ints
    first: Ints
    second: Ints
    label: Ints
    reference: ReferenceData = NO_REFERENCE

    @classmethod
    def from_rows(
        cls,
        kind: SampleKind,
        sequences: Sequences,
        first: Ints,
        second: Ints,
        label: Array | None = None,
        task: Iterable[str] | None = None,
        reference: ReferenceData = NO_REFERENCE,
    ) -> Self:
        """Build samples from row indices of `sequences`.

        Parameters
        ----------
        first, second : int arrays, shape (sample_count,), rows of `sequences`
        label : array of 0 and 1, shape (sample_count,); None gives UNLABELLED
        task : each sample's task name; None puts all samples in PAIR_TASK
        """
        sample_count = len(first)
        task_indices, task_names = (
            (np.zeros(sample_count, np.int64), [PAIR_TASK]) if task is None else pd.Series(task).factorize()
        )
        labels = np.full(sample_count, UNLABELLED, np.int8) if label is None else np.asarray(label, np.int8)
        return cls(
            kind,
            sequences,
            tuple(task_names),
            np.arange(sample_count),
            task_indices,
            first,
            second,
            labels,
            reference,
        )

    @classmethod
    def from_regions(cls, kind: SampleKind, pairs: pd.DataFrame, reference: ReferenceData) -> Self:
        """Build samples from a table of chrom1 ... end2, with its `task` and `label` columns if present.

        The distinct regions become the sequences, in genome order.
        """
        distinct = pd.concat([get_pair_side(pairs, 1), get_pair_side(pairs, 2)], ignore_index=True).groupby(
            REGION_COLUMNS
        )
        first, second = np.split(distinct.ngroup().to_numpy(), 2)
        sequences = reference.require_genome().read_sequences(distinct.size().reset_index())
        return cls.from_rows(kind, sequences, first, second, pairs.get("label"), pairs.get("task"), reference)

    @classmethod
    def from_strings(cls, first: Iterable[str], second: Iterable[str], label: Array | None = None) -> Self:
        """Build one pair task without coordinates. Strings that differ only in case share one sequence."""
        row_by_text: dict[str, int] = {}
        rows = [
            np.array([row_by_text.setdefault(text.upper(), len(row_by_text)) for text in texts], np.int64)
            for texts in (first, second)
        ]
        return cls.from_rows("pairs", Sequences.from_strings(row_by_text), rows[0], rows[1], label)

    @property
    def genome(self) -> Genome | None:
        """The genome of `reference`."""
        return self.reference.genome

    def __len__(self) -> int:
        return len(self.sample)

    def take(self, rows: Ints | Mask | slice) -> Self:
        """Select samples by index, mask or slice. The result shares the sequences and task names."""
        columns = (self.sample, self.task, self.first, self.second, self.label)
        sample, task, first, second, label = (column[rows] for column in columns)
        return type(self)(
            self.kind, self.sequences, self.tasks, sample, task, first, second, label, self.reference
        )

    def drop_unused_sequences(self) -> Self:
        """Remove the sequences that no sample uses. The remaining sequences keep their ids."""
        used, rows = np.unique(np.concatenate([self.first, self.second]), return_inverse=True)
        first, second = np.split(rows, 2)
        return replace(self, sequences=self.sequences.take(used), first=first, second=second)

    def renumber(self) -> Self:
        """Remove unused sequences, then renumber the samples and the sequence ids from 0."""
        compact = self.drop_unused_sequences()
        sequences = replace(compact.sequences, ids=np.arange(len(compact.sequences)))
        return replace(compact, sequences=sequences, sample=np.arange(len(self)))

    @property
    def table(self) -> pd.DataFrame:
        """A DataFrame of sample, task (name), first, second and label."""
        columns = {"first": self.first, "second": self.second, "label": self.label}
        return pd.DataFrame({"sample": self.sample, "task": pd.Index(self.tasks)[self.task], **columns})

    def get_coordinates(self) -> pd.DataFrame:
        """Get chrom1 ... end2 of each sample; all null for sequences without coordinates."""
        regions = self.sequences.regions
        if regions is None:
            types = {column: "str" if column.startswith("chrom") else "Int64" for column in PAIR_COLUMNS}
            return pd.DataFrame(index=range(len(self)), columns=PAIR_COLUMNS).astype(types)
        return make_region_pairs(regions.iloc[self.first], regions.iloc[self.second])

    def to_result_table(self) -> pd.DataFrame:
        """Build the sample, task, label and chrom1 ... end2 columns of the stored tables."""
        return pd.concat([self.table[["sample", "task", "label"]], self.get_coordinates()], axis=1)
