"""The two steps for a batch: cross-validation, then fitting, calibrating and saving its final models."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache

import numpy as np

from loopcast.core.groups import group_rows_by_key
from loopcast.core.samples import Samples
from loopcast.core.splits import TEST_SPLITS
from loopcast.core.state import FeatureCache, State, add_state_prefix
from loopcast.evaluation.metrics import compute_auc
from loopcast.evaluation.nested import OuterFold, evaluate_outer_fold, find_best_grid_entry, has_both_classes
from loopcast.models.base import Model
from loopcast.models.logistic import Calibration
from loopcast.runs import format_v1
from loopcast.runs.sample_splits import SampleSplits
from loopcast.store.arrays import read_states, write_states
from loopcast.store.directory import Directory
from loopcast.workflows.training.batches import Batch, SplitFold, TrainingContext
from loopcast.workflows.training.result_tables import FoldResult, ResultTables

type Failure = tuple[str, int]  # a note's reason, and the number of failed tasks


def run_cross_validation(context: TrainingContext, batch: Batch, chunk: int) -> dict[str, float | None]:
    """Evaluate the outer folds `batch.chunks[chunk]`, and store their scores at every grid entry.

    Returns
    -------
    dict
        `inner_auc`, by which the grid entries were chosen, and `outer_auc`, which they then reached. Each is
        a mean over tasks and folds, or None where no fold has one.
    """
    model = batch.model
    held_out_states: list[State] = []
    fitted_states: list[State] = []
    inner_aucs: list[float] = []
    outer_aucs: list[float] = []
    for group, (sample_splits, feature_cache) in enumerate(context.read(batch)):
        failures: list[Failure] = []
        with _record_failure(model, sample_splits.samples, failures):
            for state, outer_fold in _evaluate_folds(
                context, model, sample_splits, feature_cache, batch.chunks[chunk]
            ):
                held_out_states.append(state | {"group": group})
                inner_aucs.append(outer_fold.inner_auc)
                scores = outer_fold.scores[outer_fold.best_grid_index]
                for rows in group_rows_by_key(outer_fold.test.task):
                    outer_aucs.append(compute_auc(outer_fold.test.label[rows], scores[rows]))
                is_used_for_effects = model.tags.memorizes_samples and state["split"] == "blocked"
                if model.tags.is_linear or (is_used_for_effects and not model.tags.is_control):
                    fitted_states.append(
                        {key: state[key] for key in ("split", "fold", "chosen")}
                        | {"tasks": sample_splits.samples.tasks}
                        | add_state_prefix("model", outer_fold.fitted.to_state())
                    )
        held_out_states += [{"group": group, "failure": failure} for failure in failures]
    write_states(_get_held_out_directory(context, batch, chunk), held_out_states)
    if fitted_states:
        directory = format_v1.get_model_directory(context.run, model.name, "folds")
        write_states(directory / f"{batch.number}-{chunk}", fitted_states)
    return {"inner_auc": _compute_finite_mean(inner_aucs), "outer_auc": _compute_finite_mean(outer_aucs)}


def finalize_batch(context: TrainingContext, batch: Batch) -> list[Failure]:
    """Save the final models of `batch`, and write its rows of `predictions` and `folds`.

    A control has no grid to tune, so it is cross-validated here and not in a trial.

    Returns
    -------
    list of Failure, one for each task group whose fit raised
    """
    model = batch.model
    states_by_group: list[list[State]] = [[] for _ in batch.groups]
    if not model.tags.is_control:
        for chunk in range(len(batch.chunks)):
            for state in read_states(_get_held_out_directory(context, batch, chunk)):
                states_by_group[state["group"]].append(state)
    final_states: list[State] = []
    failures: list[Failure] = []
    tables = ResultTables(model)
    for (sample_splits, feature_cache), states in zip(context.read(batch), states_by_group, strict=True):
        if fold_failures := [state["failure"] for state in states if "failure" in state]:
            failures.append(fold_failures[0])
        elif has_both_classes(sample_splits.training_samples):
            with _record_failure(model, sample_splits.samples, failures):
                if model.tags.is_control:
                    folds = _evaluate_folds(context, model, sample_splits, feature_cache, batch.split_folds)
                    states.extend(state for state, _ in folds)
                final_state, results = _fit_final_model(model, sample_splits, feature_cache, states)
                final_states.append(final_state)
                tables.add(results)
    write_states(
        format_v1.get_model_directory(context.run, model.name, "final") / str(batch.number), final_states
    )
    tables.write(context.run, batch.name)
    return failures


@contextmanager
def _record_failure(model: Model, samples: Samples, failures: list[Failure]) -> Iterator[None]:
    """Append one group's numerical failure to `failures`. Memory and storage errors still stop the job."""
    try:
        yield
    except (ArithmeticError, LookupError, RuntimeError, ValueError) as error:
        names = samples.tasks[0] if len(samples.tasks) == 1 else f"{samples.tasks[0]} and others"
        failures.append((f"tasks of {model.name} failed: {names} ({error})", len(samples.tasks)))


def _get_held_out_directory(context: TrainingContext, batch: Batch, chunk: int) -> Directory:
    return context.run.work / "held-out" / f"{batch.name}-{chunk}"


def _compute_finite_mean(values: Sequence[float]) -> float | None:
    finite_values = [value for value in values if np.isfinite(value)]
    return float(np.mean(finite_values)) if finite_values else None


def _evaluate_folds(
    context: TrainingContext,
    model: Model,
    sample_splits: SampleSplits,
    feature_cache: FeatureCache,
    split_folds: Sequence[SplitFold],
) -> Iterator[tuple[State, OuterFold]]:
    """Yield each usable outer fold with its held-out state, whose `scores` have a row for each grid entry."""
    for split, fold in split_folds:
        start_time = time.process_time()
        settings = context.make_inner_fold_settings(split)
        outer_fold = evaluate_outer_fold(
            model, sample_splits.samples, sample_splits.folds[split], fold, settings, feature_cache
        )
        if outer_fold is not None:
            state = {
                "split": split,
                "fold": fold,
                "chosen": outer_fold.best_grid_index,
                "scores": outer_fold.scores,
                "seconds": time.process_time() - start_time,
            }
            yield state, outer_fold


def _fit_final_model(
    model: Model, sample_splits: SampleSplits, feature_cache: FeatureCache, held_out_states: list[State]
) -> tuple[State, list[FoldResult]]:
    """Fit the grid entry that did best on the primary split's outer folds, and score any test splits."""
    folds = [
        (state, sample_splits.get_test_samples(state["split"], state["fold"])) for state in held_out_states
    ]

    @cache
    def fit_calibration(split: str, grid_index: int) -> Calibration:
        """Each grid entry has its own calibration, because their scores have different scales."""
        scores = [state["scores"][grid_index] for state, _ in folds if state["split"] == split]
        labels = [samples.label for state, samples in folds if state["split"] == split]
        return Calibration.fit(
            np.concatenate([np.empty(0), *scores]), np.concatenate([np.empty(0, np.int8), *labels])
        )

    start_time = time.process_time()
    primary_split = sample_splits.splits[0]
    best_index = 0
    if len(model.grid) > 1:
        primary_folds = [
            (samples.task, samples.label, state["scores"])
            for state, samples in folds
            if state["split"] == primary_split
        ]
        best_index, _ = find_best_grid_entry(primary_folds, len(model.grid))
    (final_model,) = model.fit(sample_splits.training_samples, [model.grid[best_index]], feature_cache)
    fit_seconds = time.process_time() - start_time
    calibration = fit_calibration(primary_split, best_index)
    results = [
        FoldResult(
            split=state["split"],
            fold=state["fold"],
            grid_index=state["chosen"],
            seconds=state["seconds"],
            samples=samples,
            scores=state["scores"][state["chosen"]],
            calibration=fit_calibration(state["split"], state["chosen"]),
        )
        for state, samples in folds
    ]
    for split in TEST_SPLITS:
        if split in sample_splits.folds and len(samples := sample_splits.get_test_samples(split, 0)):
            scores = final_model.score(samples, feature_cache)
            results.append(FoldResult(split, 0, best_index, fit_seconds, samples, scores, calibration))
    final_state: State = {
        "tasks": sample_splits.samples.tasks,
        "params": model.grid[best_index],
        "calibration": [calibration.slope, calibration.intercept],
    }
    return final_state | add_state_prefix("model", final_model.to_state()), results
