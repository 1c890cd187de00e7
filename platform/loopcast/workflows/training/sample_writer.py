"""Storing a training run's samples, sequences, tasks and record, one shard at a time."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from loopcast.core.intervals import REGION_COLUMNS
from loopcast.core.samples import SampleKind
from loopcast.core.state import State
from loopcast.core.types import Ints
from loopcast.labels.pairs.windows import AnchorWindows
from loopcast.models.base import ModelOptions
from loopcast.runs.sample_splits import ShardOffsets
from loopcast.runs.training_record import TrainingRecord
from loopcast.store.run import Run
from loopcast.workflows.training.batches import Workload


class SampleWriter:
    """Appends shards to `run`, and keeps a few values for each task. If `is_stored`, it only counts them."""

    def __init__(self, run: Run, is_stored: bool) -> None:
        self.next_offsets = ShardOffsets()
        self._run = run
        self._is_stored = is_stored
        self._kind: SampleKind = "locus"
        self._splits: list[str] = []
        self._positive_count = 0
        self._tasks: list[str] = []
        self._task_ends: list[Ints] = []
        self._locus_ids: list[Ints] = []
        self._batch_numbers: dict[str, list[Ints]] = {}

    def add_shard(
        self, workload: Workload, measures: pd.DataFrame | None, task_annotations: pd.DataFrame | None
    ) -> None:
        """Append the samples of `workload`, which start at `next_offsets`, with their `measures`."""
        sample_splits = workload.sample_splits
        samples = sample_splits.samples
        offsets = workload.offsets
        locus_rows = samples.first[sample_splits.task_ends - np.bincount(samples.task)]
        if not self._is_stored:
            self._write_shard(workload, measures, task_annotations, locus_rows)
        self._kind = samples.kind
        self._splits = list(sample_splits.folds)
        self._positive_count += int(samples.label.sum())
        self._tasks += samples.tasks
        self._task_ends.append(sample_splits.task_ends + offsets.sample)
        self._locus_ids.append(locus_rows + offsets.sequence)
        for model in workload.models:
            numbers = {
                task: batch.number
                for batch in workload.batches
                if batch.model is model
                for task in batch.tasks
            }
            shard_numbers = np.array([numbers[task] for task in samples.tasks], np.int32)
            self._batch_numbers.setdefault(model.name, []).append(shard_numbers)
        regions = samples.sequences.regions
        self.next_offsets = ShardOffsets(
            shard=offsets.shard + 1,
            chrom=offsets.chrom + (0 if regions is None else regions["chrom"].nunique()),
            task=len(self._tasks),
            sample=offsets.sample + len(samples),
            sequence=offsets.sequence + len(samples.sequences),
            batch=max(batch.number for batch in workload.batches) + 1,
        )

    def write_record(
        self, options: ModelOptions, windows: AnchorWindows | None, control_definitions: Mapping[str, State]
    ) -> None:
        """Write the run's `TrainingRecord`, after the last shard. The arguments become its fields."""
        TrainingRecord(
            kind=self._kind,
            tasks=self._tasks,
            task_ends=np.concatenate(self._task_ends),
            loci=np.concatenate(self._locus_ids),
            models=[name for name in self._batch_numbers if name not in control_definitions],
            splits=self._splits,
            batches={name: np.concatenate(numbers) for name, numbers in self._batch_numbers.items()},
            options=options,
            windows=windows,
            control_definitions=control_definitions,
        ).write(self._run)

    def format_summary(self) -> str:
        """Return the counts of samples, positives and tasks so far, as a sentence."""
        noun = "task" if len(self._tasks) == 1 else "tasks"
        return (
            f"{self.next_offsets.sample:,} samples, {self._positive_count:,} of them positive, "
            f"in {len(self._tasks):,} {noun}."
        )

    def _write_shard(
        self,
        workload: Workload,
        measures: pd.DataFrame | None,
        task_annotations: pd.DataFrame | None,
        locus_rows: Ints,
    ) -> None:
        samples = workload.sample_splits.samples
        offsets = workload.offsets
        workload.sample_splits.write(self._run, offsets)
        self._run.write_lengths(samples.genome.lengths if samples.genome else {})
        part = f"{offsets.shard:05}"
        table = samples.to_result_table().assign(sample=samples.sample + offsets.sample)
        self._run.write_table("samples", pd.concat([table, measures], axis=1), part)
        positive_counts = np.bincount(samples.task, samples.label).astype(int)
        negative_counts = np.bincount(samples.task) - positive_counts
        tasks = pd.DataFrame(
            {"task": samples.tasks, "n_positive": positive_counts, "n_negative": negative_counts}
        )
        if samples.kind == "locus":
            tasks[REGION_COLUMNS] = samples.sequences.take(locus_rows).regions
        if task_annotations is not None:
            tasks = tasks.join(task_annotations, on="task")
        self._run.write_table("tasks", tasks, part)
