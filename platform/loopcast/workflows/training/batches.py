"""Partitioning a run's fits into batches, each of which reads its data once."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from loopcast.core.reference import ReferenceData
from loopcast.core.samples import SampleKind
from loopcast.core.state import FeatureCache
from loopcast.core.types import Ints
from loopcast.evaluation.groups import group_tasks
from loopcast.evaluation.nested import InnerFoldSettings, is_inner_fit_reused
from loopcast.models.base import Model
from loopcast.runs.kernel_cache import KernelCache
from loopcast.runs.sample_splits import SampleSplits, ShardOffsets, TaskGroup, read_sample_splits
from loopcast.store.run import Run
from loopcast.workflows.plan import partition_by_cost

_MAX_KERNEL_ROW_COUNT = 8_000  # for a batch of several groups
# A Tune trial costs 0.2 s of overhead, and a lost worker costs one unit.
_MIN_UNIT_SECONDS = 3.0
_MAX_UNIT_SECONDS = 20.0
_TARGET_UNIT_COUNT = 48  # at the end of a stage, each worker idles for half a unit on average

type SplitFold = tuple[str, int]  # a split, and one of its outer folds


@dataclass(frozen=True)
class GroupWorkload:
    """A task group, the shard's `sequence_rows` that it reads, and the estimated CPU time of one fit."""

    group: TaskGroup
    sample_count: int
    sequence_rows: Ints
    fit_seconds: float


@dataclass(frozen=True)
class Batch:
    """Task groups of one model that are read and saved together.

    Attributes
    ----------
    number : int
        Distinct among the model's batches in the run.
    chunks : tuple of tuples of SplitFold
        The outer folds that each cross-validation unit evaluates.
    fit_seconds, fold_seconds : float
        Estimated CPU time, over all `groups`, of one fit, and of one outer fold with its inner folds.
    """

    model: Model
    number: int
    groups: tuple[TaskGroup, ...]
    chunks: tuple[tuple[SplitFold, ...], ...]
    fit_seconds: float
    fold_seconds: float

    @property
    def name(self) -> str:
        return f"{self.model.name}-{self.number}"

    @property
    def tasks(self) -> list[str]:
        return [task for group in self.groups for task in group.tasks]

    @property
    def split_folds(self) -> list[SplitFold]:
        return [split_fold for chunk in self.chunks for split_fold in chunk]


@dataclass(frozen=True)
class Workload:
    """The task groups and batches of each of `models`, controls included, on one shard's samples."""

    sample_splits: SampleSplits
    models: Sequence[Model]
    fold_count: int
    offsets: ShardOffsets

    @cached_property
    def group_workloads(self) -> dict[str, list[GroupWorkload]]:
        """The workloads of each model, by its name."""
        limits = {model.tags.max_joint_sample_count for model in self.models}
        groups_by_limit = {limit: list(self._iter_groups(limit)) for limit in limits}
        lengths = self.sample_splits.samples.sequences.lengths
        workloads: dict[str, list[GroupWorkload]] = {model.name: [] for model in self.models}
        for model in self.models:
            for group, sample_count, sequence_rows in groups_by_limit[model.tags.max_joint_sample_count]:
                seconds = model.estimate_seconds(sample_count, int(lengths[sequence_rows].sum()))
                workloads[model.name].append(GroupWorkload(group, sample_count, sequence_rows, seconds))
        return workloads

    @cached_property
    def batches(self) -> list[Batch]:
        """The batches of every model. They do not depend on the core count, so a run resumes anywhere."""
        return [
            self._make_batch(model, number, workloads)
            for model in self.models
            for number, workloads in enumerate(self._partition_groups(model), self.offsets.batch)
        ]

    @cached_property
    def _unit_seconds(self) -> float:
        fold_seconds = sum(
            self._count_fits_per_fold(model) * workload.fit_seconds
            for model in self.models
            for workload in self.group_workloads[model.name]
        )
        seconds = fold_seconds * len(self._split_folds) / _TARGET_UNIT_COUNT
        return float(np.clip(seconds, _MIN_UNIT_SECONDS, _MAX_UNIT_SECONDS))

    @property
    def _split_folds(self) -> list[SplitFold]:
        return [(split, fold) for split in self.sample_splits.splits for fold in range(self.fold_count)]

    def _iter_groups(self, max_sample_count: int | None) -> Iterator[tuple[TaskGroup, int, Ints]]:
        """Yield each task group with its sample count and its distinct sequence rows."""
        samples = self.sample_splits.samples
        task_ends = self.sample_splits.task_ends
        for task_indices in group_tasks(samples, max_sample_count):
            group = TaskGroup.from_task_indices(task_indices, samples.tasks, task_ends)
            _, rows = group.rows
            sequence_rows = np.union1d(samples.first[rows], samples.second[rows])
            yield group.shift(self.offsets.sample), len(rows), sequence_rows

    def _count_fits_per_fold(self, model: Model) -> int:
        samples = self.sample_splits.samples
        if len(model.grid) == 1 or is_inner_fit_reused(model, len(samples) // len(samples.tasks)):
            return 1
        return 1 + min(model.tags.inner_fold_count or self.fold_count, self.fold_count)

    def _partition_groups(self, model: Model) -> Iterator[list[GroupWorkload]]:
        """Partition a model's groups by CPU time, and then by the size of the kernel that they read."""
        fit_count = self._count_fits_per_fold(model) * len(self._split_folds)
        for workloads in partition_by_cost(
            self.group_workloads[model.name],
            lambda workload: fit_count * workload.fit_seconds,
            self._unit_seconds,
        ):
            start = 0
            if model.tags.kernel:
                kernel_rows: Ints = np.empty(0, np.int64)
                for end, workload in enumerate(workloads):
                    kernel_rows = np.union1d(kernel_rows, workload.sequence_rows)
                    if len(kernel_rows) > _MAX_KERNEL_ROW_COUNT and end > start:
                        yield workloads[start:end]
                        start = end
                        kernel_rows = workload.sequence_rows
            yield workloads[start:]

    def _make_batch(self, model: Model, number: int, workloads: list[GroupWorkload]) -> Batch:
        fit_seconds = sum(workload.fit_seconds for workload in workloads)
        fold_seconds = fit_seconds * self._count_fits_per_fold(model)
        chunks = [self._split_folds]
        if len(workloads) == 1:  # only a single group can be too large for one unit
            chunks = partition_by_cost(self._split_folds, lambda _: fold_seconds, 1.5 * self._unit_seconds)
        groups = tuple(workload.group for workload in workloads)
        return Batch(model, number, groups, tuple(map(tuple, chunks)), fit_seconds, fold_seconds)


@dataclass(frozen=True)
class TrainingContext:
    """What a worker needs to fit the batches of one shard.

    Attributes
    ----------
    kernels : mapping
        The shard's kernel for each `OdhParams.key`. Its row 0 is the sequence `first_sequence_id`.
    """

    run: Run
    kind: SampleKind
    reference: ReferenceData
    kernels: Mapping[str, KernelCache]
    first_sequence_id: int
    fold_count: int
    seed: int

    def make_inner_fold_settings(self, split: str) -> InnerFoldSettings:
        """Return the settings for the inner folds of `split`."""
        return InnerFoldSettings(split, self.fold_count, self.seed)

    def read(self, batch: Batch) -> Iterator[tuple[SampleSplits, FeatureCache]]:
        """Yield each group's samples and folds, and a cache with its part of the model's kernel, if any."""
        groups = read_sample_splits(self.run, self.kind, batch.groups, self.reference)
        odh = batch.model.tags.kernel
        if odh is None:
            for sample_splits in groups:
                yield sample_splits, FeatureCache()
            return
        ids = np.unique(np.concatenate([sample_splits.samples.sequences.ids for sample_splits in groups]))
        cosines = self.kernels[odh.key].read_kernel(ids - self.first_sequence_id)
        for sample_splits in groups:
            rows = ids.searchsorted(sample_splits.samples.sequences.ids)
            group_cosines = cosines if len(rows) == len(ids) else cosines[np.ix_(rows, rows)]
            yield sample_splits, FeatureCache({odh.key: group_cosines})
