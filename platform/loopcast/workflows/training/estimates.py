"""The CPU time, memory and storage of a training job."""

from collections.abc import Iterable

from loopcast.models.base import Model
from loopcast.workflows.plan import WORKER_BYTES, Estimate
from loopcast.workflows.training.batches import Workload
from loopcast.workflows.training.kernels import PendingKernel, plan_kernel_rounds
from loopcast.workflows.training.stages import ShardSchedule
from loopcast.workflows.training.weights import estimate_weight_bytes

_DRIVER_SECONDS = 4.0  # for imports and the report
_DRIVER_SECONDS_PER_SAMPLE = 1e-5
_PREDICTION_BYTES = 30  # a compressed row
_BASES_PER_STORED_BYTE = 3


def estimate_fit_bytes(workload: Workload, model: Model) -> tuple[int, str]:
    """Return the memory of the largest fit of `model`, and that fit's description."""
    largest = max(workload.group_workloads[model.name], key=lambda group: group.sample_count)
    matrix_cell_count = 0
    if model.tags.kernel:
        matrix_cell_count += len(largest.sequence_rows) ** 2
    if model.tags.is_linear:
        matrix_cell_count += largest.sample_count**2
    base_count = int(workload.sample_splits.samples.sequences.lengths[largest.sequence_rows].sum())
    if genome := workload.sample_splits.samples.genome:
        base_count += min(model.tags.max_training_length, sum(genome.lengths.values()))
    return 4 * matrix_cell_count + 2 * base_count, f"{model.name} on {largest.sample_count:,} samples"


def estimate_resources(shards: Iterable[tuple[Workload, ShardSchedule]]) -> Estimate:
    """Estimate a job's resources from all the units of its `shards`, as if nothing were cached."""
    task_count = 0
    sample_count = 0
    peak_memory = 0
    input_bytes = 0
    prediction_count = 0
    units = []
    kernels: list[PendingKernel] = []
    for workload, schedule in shards:
        task_count += len(schedule.tasks)
        sample_count += schedule.sample_count
        peak_memory = max(peak_memory, _estimate_peak_bytes(workload, schedule))
        input_bytes += _estimate_input_bytes(workload, schedule)
        prediction_count += schedule.sample_count * len(workload.models) * len(workload.sample_splits.splits)
        units += schedule.make_trial_units() + schedule.make_final_units() + schedule.make_verdict_units()
        units += [*schedule.analysis_units, *schedule.independent_units]
        kernels += [(plan, product, plan.pairs) for plan, product in schedule.kernels]
    feature_bytes = 0
    peak_feature_bytes = 0
    for kernel_round in plan_kernel_rounds(kernels):
        units += kernel_round.feature_units + kernel_round.tile_units
        feature_bytes += kernel_round.feature_bytes
        peak_feature_bytes = max(peak_feature_bytes, feature_bytes)
        feature_bytes -= kernel_round.expired_bytes
    return Estimate(
        tasks=task_count,
        samples=sample_count,
        units=len(units),
        memory=WORKER_BYTES + peak_memory,
        # The feature blocks are deleted before any prediction is written.
        storage=input_bytes + max(peak_feature_bytes, _PREDICTION_BYTES * prediction_count),
        cpu_seconds=_DRIVER_SECONDS
        + _DRIVER_SECONDS_PER_SAMPLE * sample_count
        + sum(unit.seconds for unit in units),
    )


def _estimate_peak_bytes(workload: Workload, schedule: ShardSchedule) -> int:
    sizes = [estimate_fit_bytes(workload, model)[0] for model in workload.models]
    sizes += [(plan.tile_side + 2) * max(plan.block_bytes.values()) for plan, _ in schedule.kernels]
    if workload.sample_splits.samples.kind == "locus":
        sizes.append(estimate_weight_bytes(workload))
    return max(sizes)


def _estimate_input_bytes(workload: Workload, schedule: ShardSchedule) -> int:
    """Estimate the size of the shard's sequences and kernels."""
    base_count = int(workload.sample_splits.samples.sequences.lengths.sum())
    size = base_count // _BASES_PER_STORED_BYTE
    for plan, _ in schedule.kernels:
        chunk_count = sum(1 if i == j else 2 for i, j in plan.pairs)
        size += 4 * chunk_count * min(plan.block_row_count, len(plan.lengths)) ** 2
    return size
