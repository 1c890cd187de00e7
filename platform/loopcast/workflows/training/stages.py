"""The stages of a training job: features, kernel, cross-validation, final models, verdicts and analyses."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from loopcast.core.errors import LoopcastError
from loopcast.core.notes import Notes
from loopcast.engine.base import Stage, Unit, read_unit_results
from loopcast.runs.sample_splits import ShardOffsets
from loopcast.workflows.plan import JobContext
from loopcast.workflows.training.batches import Batch, TrainingContext
from loopcast.workflows.training.fitting import Failure, finalize_batch, run_cross_validation
from loopcast.workflows.training.kernels import KernelPlan, KernelProduct, compute_kernels
from loopcast.workflows.training.significance_tables import (
    ShardSamples,
    evaluate_shard,
    write_significance_tables,
)

# CPU seconds of reading, calibrating, scoring and writing results, beyond the fits.
_UNIT_OVERHEAD_SECONDS = 0.1
_RESULT_SECONDS_PER_GROUP = 2e-3
_RESULT_SECONDS_PER_TASK = 1e-4
_RESULT_SECONDS_PER_SAMPLE = 1e-6
_VERDICT_SECONDS_PER_TASK = 4e-4  # for each model
_VERDICT_SECONDS_PER_SAMPLE = 1e-6


@dataclass(frozen=True)
class ShardSchedule:
    """The work on one shard. It references the stored samples, and holds none."""

    training_context: TrainingContext
    offsets: ShardOffsets
    tasks: Sequence[str]
    sample_count: int
    splits: Sequence[str]
    kernels: Sequence[tuple[KernelPlan, KernelProduct]]
    batches: Sequence[Batch]
    analysis_units: Sequence[Unit]
    independent_units: Sequence[Unit]  # analyses that read no fit, and so run beside the final models

    def make_trial_units(self) -> list[Unit]:
        """Return a cross-validation unit for each chunk of each batch, controls excepted."""
        return [
            Unit(
                self.training_context.run.markers,
                f"folds-{batch.name}-{index}",
                partial(run_cross_validation, self.training_context, batch, index),
                _UNIT_OVERHEAD_SECONDS + batch.fold_seconds * len(chunk),
                config={"model": batch.model.name, "tasks": batch.tasks, "folds": list(chunk)},
            )
            for batch in self.batches
            if not batch.model.tags.is_control
            for index, chunk in enumerate(batch.chunks)
        ]

    def make_final_units(self) -> list[Unit]:
        """Return a unit for each of `batches`, in order, that saves its final models."""
        return [
            Unit(
                self.training_context.run.markers,
                f"final-{batch.name}",
                partial(finalize_batch, self.training_context, batch),
                self._estimate_final_seconds(batch),
            )
            for batch in self.batches
        ]

    def make_verdict_units(self) -> list[Unit]:
        """Return a unit for each split that evaluates the shard's tasks."""
        context = self.training_context
        samples = self._describe_samples()
        seconds = _UNIT_OVERHEAD_SECONDS + len(samples.parts_by_model) * (
            _VERDICT_SECONDS_PER_TASK * len(self.tasks) + _VERDICT_SECONDS_PER_SAMPLE * self.sample_count
        )
        return [
            Unit(
                context.run.markers,
                f"verdicts-{split}-{self.offsets.shard}",
                partial(evaluate_shard, context.run, samples, split, context.seed),
                seconds,
            )
            for split in self.splits
        ]

    def _describe_samples(self) -> ShardSamples:
        parts_by_model: dict[str, list[str]] = {}
        for batch in self.batches:
            parts_by_model.setdefault(batch.model.name, []).append(batch.name)
        control_names = {batch.model.name for batch in self.batches if batch.model.tags.is_control}
        return ShardSamples(self.offsets, self.sample_count, self.tasks, parts_by_model, control_names)

    def _estimate_final_seconds(self, batch: Batch) -> float:
        sample_count = sum(group.sample_count for group in batch.groups)
        seconds = _UNIT_OVERHEAD_SECONDS + batch.fit_seconds
        seconds += len(self.splits) * (
            _RESULT_SECONDS_PER_GROUP * len(batch.groups)
            + _RESULT_SECONDS_PER_TASK * len(batch.tasks)
            + _RESULT_SECONDS_PER_SAMPLE * sample_count
        )
        if batch.model.tags.is_control:
            seconds += batch.fold_seconds * len(batch.split_folds)
        return seconds


def run_training_stages(context: JobContext, schedules: Sequence[ShardSchedule], notes: Notes) -> None:
    """Run each stage over all `schedules`, and add the tasks whose fit failed to `notes`."""
    kernels = [kernel for schedule in schedules for kernel in schedule.kernels]
    context.lease.manifest.caches = [product.cache.name for _, product in kernels]
    context.lease.save()
    compute_kernels(context, kernels)

    batches = [batch for schedule in schedules for batch in schedule.batches]
    uses_gpu = any(batch.model.tags.uses_gpu for batch in batches)
    trial_units = [unit for schedule in schedules for unit in schedule.make_trial_units()]
    context.run_stage(Stage("Cross-validation", "tune", uses_gpu), trial_units)
    final_units = [unit for schedule in schedules for unit in schedule.make_final_units()]
    independent_units = [unit for schedule in schedules for unit in schedule.independent_units]
    context.run_stage(Stage("Final models", uses_gpu=uses_gpu), final_units + independent_units)
    failures_by_batch = read_unit_results(final_units)
    _require_fitted_task(batches, failures_by_batch)
    notes.extend(failure for failures in failures_by_batch for failure in failures)

    verdict_units = [unit for schedule in schedules for unit in schedule.make_verdict_units()]
    analysis_units = [unit for schedule in schedules for unit in schedule.analysis_units]
    title = "Verdicts and analyses" if analysis_units else "Verdicts"
    context.run_stage(Stage(title), verdict_units + analysis_units)
    for split in schedules[0].splits:
        write_significance_tables(context.run, split, len(schedules))


def _require_fitted_task(batches: Sequence[Batch], failures_by_batch: Sequence[list[Failure]]) -> None:
    task_count = 0
    model_failures = []
    for batch, failures in zip(batches, failures_by_batch, strict=True):
        if not batch.model.tags.is_control:
            task_count += len(batch.tasks)
            model_failures += failures
    if sum(count for _, count in model_failures) == task_count:
        raise LoopcastError(f"Every task failed, so there is no result. The first: {model_failures[0][0]}")
