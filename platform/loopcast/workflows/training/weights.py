"""The `weights` table of a locus run: each task's top features, and the level that permuted labels reach."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from loopcast.core.groups import group_rows_by_key
from loopcast.core.samples import Samples
from loopcast.core.state import FeatureCache, State, extract_substate
from loopcast.core.types import Ints, Mask
from loopcast.engine.base import Unit
from loopcast.evaluation.nested import has_both_classes
from loopcast.interpret.weights import find_top_weights
from loopcast.kernels.blocks import estimate_block_bytes, estimate_encode_seconds
from loopcast.kernels.params import OdhParams
from loopcast.kernels.slabs import estimate_weight_seconds
from loopcast.models.base import Model, SavedFit
from loopcast.models.fast_paths import SupportsLinearView
from loopcast.runs.sample_splits import SampleSplits, open_stored_sequences
from loopcast.runs.trained_run import TrainedRun
from loopcast.workflows.plan import partition_by_cost
from loopcast.workflows.training.batches import Batch, TrainingContext, Workload

_TASKS_PER_UNIT = 512  # a unit counts its sequences' k-mer pairs once for all its tasks
_REFIT_FRACTION = 0.5  # the time of a fit at one grid entry, relative to the whole grid
_WEIGHT_PASS_COUNT = 4  # observed and permuted labels; ranking the weights costs as much as computing them
_COEFFICIENT_COPY_COUNT = 4
_MAX_COUNT_BYTES = 350_000_000  # of the k-mer pair counts that are held at once
_ENCODING_PASS_COUNT = 3  # for norms, top features and fold agreement


def make_weight_units(context: TrainingContext, workload: Workload) -> list[Unit]:
    """Return the units that write `weights` for the linear models of `workload`."""
    return [
        Unit(
            context.run.markers,
            f"weights-{batches[0].name}",
            partial(_write_weights, context, batches),
            _estimate_seconds(workload, batches),
        )
        for batches in _iter_unit_batches(workload)
    ]


def estimate_weight_bytes(workload: Workload) -> int:
    """Estimate the peak memory of the units of `make_weight_units`, beyond that of an idle worker."""
    sizes = [0]
    for batches in _iter_unit_batches(workload):
        lengths, is_support = _get_unit_support(workload, batches)
        coefficient_bytes = 8 * 2 * workload.fold_count * is_support.size  # observed and permuted folds
        count_bytes = min(estimate_block_bytes(_get_odh(batches), lengths), _MAX_COUNT_BYTES)
        sizes.append(_COEFFICIENT_COPY_COUNT * coefficient_bytes + count_bytes + int(lengths.sum()))
    return max(sizes)


def _iter_unit_batches(workload: Workload) -> Iterator[list[Batch]]:
    for model in workload.models:
        if model.tags.is_linear:
            batches = [batch for batch in workload.batches if batch.model is model]
            yield from partition_by_cost(batches, lambda batch: len(batch.tasks), _TASKS_PER_UNIT)


def _get_odh(batches: Sequence[Batch]) -> OdhParams:
    odh = batches[0].model.tags.kernel
    assert odh is not None
    return odh


def _get_unit_support(workload: Workload, batches: Sequence[Batch]) -> tuple[Ints, Mask]:
    """Return the lengths of a unit's sequences, and which of them each task's fit reads."""
    groups = {group for batch in batches for group in batch.groups}
    rows_by_task = [
        group_workload.sequence_rows
        for group_workload in workload.group_workloads[batches[0].model.name]
        if group_workload.group in groups
        for _ in group_workload.group.tasks
    ]
    unit_rows = np.unique(np.concatenate(rows_by_task))
    is_support = np.zeros((len(rows_by_task), len(unit_rows)), np.bool_)
    for task_index, rows in enumerate(rows_by_task):
        is_support[task_index, unit_rows.searchsorted(rows)] = True
    return workload.sample_splits.samples.sequences.lengths[unit_rows], is_support


def _estimate_seconds(workload: Workload, batches: Sequence[Batch]) -> float:
    """Estimate a unit's CPU time, supposing that every training sample is a support vector."""
    lengths, is_support = _get_unit_support(workload, batches)
    return (
        _WEIGHT_PASS_COUNT
        * estimate_weight_seconds(_get_odh(batches), lengths, is_support.astype(np.float32))
        + _ENCODING_PASS_COUNT * estimate_encode_seconds(_get_odh(batches), lengths)
        + _REFIT_FRACTION * workload.fold_count * sum(batch.fit_seconds for batch in batches)
    )


def _write_weights(context: TrainingContext, batches: Sequence[Batch]) -> None:
    trained_run = TrainedRun(context.run)
    model = batches[0].model
    observed_fits: list[SavedFit] = []
    permuted_fits: list[SavedFit] = []
    for sample_splits, feature_cache, fold_states in _iter_fitted_groups(context, trained_run, batches):
        tasks = sample_splits.samples.tasks
        observed_fits += [SavedFit(tasks, extract_substate("model", state)) for state in fold_states]
        permuted_fits += _fit_permuted_folds(model, sample_splits, feature_cache, fold_states, context.seed)
    if observed_fits:
        table = _build_weight_table(trained_run, model, observed_fits, permuted_fits)
        context.run.write_table("weights", table.assign(model=model.name), batches[0].name)


def _iter_fitted_groups(
    context: TrainingContext, trained_run: TrainedRun, batches: Sequence[Batch]
) -> Iterator[tuple[SampleSplits, FeatureCache, list[State]]]:
    """Yield each task group with its saved outer folds of the primary split."""
    for batch in batches:
        states: dict[tuple[str, str], list[State]] = {}
        for state in trained_run.read_outer_fold_states(batch.model.name, batch.tasks):
            states.setdefault((state["split"], state["tasks"][0]), []).append(state)
        for sample_splits, feature_cache in context.read(batch):
            key = (sample_splits.splits[0], sample_splits.samples.tasks[0])
            yield sample_splits, feature_cache, states.get(key, [])


def _fit_permuted_folds(
    model: Model,
    sample_splits: SampleSplits,
    feature_cache: FeatureCache,
    fold_states: Sequence[State],
    seed: int,
) -> list[SavedFit]:
    """Refit each fold at its chosen grid entry, with labels permuted within each task."""
    samples = _permute_labels(sample_splits.samples, seed)
    fits = []
    for state in fold_states:
        training_samples = samples.take(sample_splits.folds[state["split"]].get_training_mask(state["fold"]))
        if has_both_classes(training_samples):
            (fitted,) = model.fit(training_samples, [model.grid[state["chosen"]]], feature_cache)
            fits.append(SavedFit(samples.tasks, fitted.to_state()))
    return fits


def _permute_labels(samples: Samples, seed: int) -> Samples:
    labels = samples.label.copy()
    for rows in group_rows_by_key(samples.task):
        labels[rows] = np.random.default_rng([seed, samples.sample[rows[0]]]).permutation(labels[rows])
    return replace(samples, label=labels)


def _build_weight_table(
    trained_run: TrainedRun, model: Model, observed_fits: list[SavedFit], permuted_fits: list[SavedFit]
) -> pd.DataFrame:
    """Return each task's top mean weights, with its largest permuted magnitude as `null_level`."""
    fits = [*observed_fits, *permuted_fits]
    columns = pd.DataFrame(
        [(index, task, index >= len(observed_fits)) for index, fit in enumerate(fits) for task in fit.tasks],
        columns=["fit", "task", "is_permuted"],
    )
    column_groups = columns.groupby(["task", "is_permuted"], sort=False)
    sequence_loader = open_stored_sequences(trained_run.run)
    scorer = model.load(fits, sequence_loader)
    assert isinstance(scorer, SupportsLinearView)
    locus_ids = pd.Series(trained_run.record.loci, trained_run.record.tasks)[columns["task"]].to_numpy()
    distinct_ids, locus_rows = np.unique(locus_ids, return_inverse=True)
    view = scorer.make_view_for_fits(
        columns["fit"].to_numpy(), sequence_loader(distinct_ids).take(locus_rows)
    )
    table = find_top_weights(view, groups=column_groups.ngroup().to_numpy())
    table = table.join(column_groups.size().reset_index(), on="group")
    null_levels = table["weight"].abs()[table["is_permuted"]].groupby(table["task"]).max()
    table = table[~table["is_permuted"]]
    return table.assign(null_level=table["task"].map(null_levels))
