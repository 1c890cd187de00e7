"""Tests of whether a model beats its controls by AUC, in each task and over a whole run.

`evaluate_tasks` reduces any subset of a run's tasks to two small tables, and `combine_task_results` makes the
verdicts from their concatenation. So tasks can be evaluated in parallel, and never need to be in memory
together.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy  # it imports `special` on first use, which a driver on Ray never reaches

from loopcast.core.fdr import compute_q_values
from loopcast.core.groups import group_rows_by_key
from loopcast.core.types import Floats, Ints, Mask
from loopcast.evaluation.metrics import compute_aucs, compute_average_precision
from loopcast.evaluation.resampling import (
    assign_contiguous_blocks,
    bootstrap_aucs,
    compute_shifted_aucs,
    draw_block_counts,
)

VERDICT_SIGNIFICANT = "beats controls"
VERDICT_NOT_SIGNIFICANT = "not shown to beat controls"
VERDICT_INSUFFICIENT_SAMPLES = "too few samples"
SIGNIFICANCE_LEVEL = 0.05
_MIN_REPLICATE_COUNT = 3  # folds with both classes; for a single held-out set, blocks with each class
_SHIFT_COUNT = 1_999
_CHANCE_AUC = 0.5
_SUMMARY_KEYS = ["task", "model"]
_SUMMARY_VALUES = ["auc", "auc_low", "auc_high", "average_precision", "n_folds", "control", "p"]
_TOTAL_COLUMNS = ["scorers", "model", "task_count", "is_testable", "auc_sum", "shifted_auc_sums"]
_VERDICT_COLUMNS = ["model", "auc", "control", "control_auc", "p"]


@dataclass(frozen=True)
class HeldOutScores:
    """The held-out scores of one split. Every array has shape (sample_count,).

    Attributes
    ----------
    tasks : the task names, which `task` indexes
    fold : each sample's fold, or None for a single held-out set
    position : a key that sorts the samples along the genome
    models, controls : scores by name, NaN where missing
    """

    tasks: Sequence[str]
    task: Ints
    fold: Ints | None
    position: Ints
    label: Ints
    models: Mapping[str, Floats]
    controls: Mapping[str, Floats]


class TaskResults(NamedTuple):
    """The results of some tasks. Both tables can be stored as Parquet, and concatenated with others.

    Attributes
    ----------
    summary : a row for each task and scorer (model or control)
    totals : for each set of `scorers` that tasks have, and each `model` in it, sums over those tasks
    """

    summary: pd.DataFrame
    totals: pd.DataFrame


@dataclass(frozen=True)
class _Task:
    """One task's scored samples in genome order.

    Attributes
    ----------
    scores : float array, shape (len(scorers), sample_count)
    cells : the sample indices of each fold that holds both classes
    aucs : float array, shape (len(scorers),), means over `cells`
    """

    name: str
    scorers: tuple[str, ...]
    scores: Floats
    is_positive: Mask
    cells: dict[int, Ints]
    aucs: Floats
    is_testable: bool


def compare_with_controls(held_out: HeldOutScores, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return rows of `summary` (one for each task and scorer) and of `verdicts` (one for each model)."""
    results = [evaluate_tasks(held_out, seed)]
    return combine_task_results(results, held_out.tasks, list(held_out.models), list(held_out.controls))


def evaluate_tasks(held_out: HeldOutScores, seed: int) -> TaskResults:
    """Evaluate the tasks in `held_out`, which must hold all of their samples.

    A fold is shifted by the same fraction in every task, for any subset of tasks with the same `seed`, so
    that tasks which share candidates stay correlated under the null.
    """
    fold_count = 1 if held_out.fold is None else int(held_out.fold.max(initial=0)) + 1
    shift_fractions = np.random.default_rng(seed).random((fold_count, _SHIFT_COUNT))
    order = np.argsort(held_out.position, kind="stable")
    summary_rows = []
    totals: dict[tuple[tuple[str, ...], str], dict[str, Any]] = {}
    for rows in group_rows_by_key(held_out.task[order]):
        task = _build_task(held_out, order[rows])
        if task is None:
            continue
        summary_rows += _summarize_task(task, list(held_out.controls), seed)
        null_aucs = sum(
            compute_shifted_aucs(task.scores[:, cell], task.is_positive[cell], shift_fractions[fold])
            for fold, cell in task.cells.items()
        ) / len(task.cells)
        for name, auc, null in zip(task.scorers, task.aucs, np.asarray(null_aucs), strict=True):
            total = totals.setdefault((task.scorers, name), dict.fromkeys(_TOTAL_COLUMNS[2:], 0))
            total["task_count"] += 1
            total["is_testable"] = bool(total["is_testable"] or task.is_testable)
            total["auc_sum"] += auc
            total["shifted_auc_sums"] += null
    total_rows = [{"scorers": list(key[0]), "model": key[1], **total} for key, total in totals.items()]
    return TaskResults(
        pd.DataFrame(summary_rows, columns=[*_SUMMARY_KEYS, *_SUMMARY_VALUES]),
        pd.DataFrame(total_rows, columns=_TOTAL_COLUMNS),
    )


def combine_task_results(
    results: Sequence[TaskResults], tasks: Sequence[str], models: Sequence[str], controls: Sequence[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return rows of `summary` and `verdicts` from the results of disjoint subsets of `tasks`."""
    all_keys = pd.MultiIndex.from_product([tasks, [*models, *controls]], names=_SUMMARY_KEYS)
    summary = pd.concat([result.summary for result in results]).set_index(_SUMMARY_KEYS)
    summary = summary.reindex(all_keys).reset_index().fillna({"n_folds": 0})
    float_columns = ["auc", "auc_low", "auc_high", "average_precision", "p"]
    summary = summary.astype({"n_folds": int, **dict.fromkeys(float_columns, float)})
    p_values = summary.dropna(subset="p").groupby("model")["p"]
    summary["q"] = p_values.transform(lambda p: compute_q_values(p.to_numpy(), len(p))).astype(float)
    summary["verdict"] = summary["q"].map(get_verdict).where(summary["model"].isin(models))
    totals = pd.concat([result.totals for result in results], ignore_index=True)
    rows = [_test_model(totals, model, controls) for model in models]
    verdicts = pd.DataFrame(rows, columns=_VERDICT_COLUMNS).astype({"p": float})
    if len(tasks) == 1:
        # Loops that share an anchor share both their label and much of their score. A shift breaks that tie
        # and so understates chance, while the block bootstrap keeps it.
        verdicts["p"] = np.maximum(verdicts["p"], verdicts["model"].map(summary.set_index("model")["p"]))
    verdicts["verdict"] = verdicts["p"].map(get_verdict)
    return summary, verdicts.assign(
        metric="auc", value=verdicts["auc"], control_value=verdicts["control_auc"]
    )


def get_verdict(p_value: float) -> str:
    """Return the verdict for a one-sided p-value or q-value. NaN means that no test was possible."""
    if np.isnan(p_value):
        return VERDICT_INSUFFICIENT_SAMPLES
    return VERDICT_SIGNIFICANT if p_value <= SIGNIFICANCE_LEVEL else VERDICT_NOT_SIGNIFICANT


def _build_task(held_out: HeldOutScores, rows: Ints) -> _Task | None:
    """Return the task of the samples `rows`, or None if no fold of it has an AUC."""
    task_name = held_out.tasks[held_out.task[rows[0]]]
    scores_by_name = {name: score[rows] for name, score in {**held_out.models, **held_out.controls}.items()}
    scorers = tuple(name for name, score in scores_by_name.items() if not np.isnan(score).all())
    if not scorers:
        return None
    scores = np.array([scores_by_name[name] for name in scorers], np.float64)
    is_complete = ~np.isnan(scores).any(axis=0)  # all scorers are compared on the same samples
    rows = rows[is_complete]
    scores = scores[:, is_complete]
    is_positive = held_out.label[rows] == 1
    folds = np.zeros(len(rows), np.int64) if held_out.fold is None else held_out.fold[rows]
    cells = {
        int(folds[cell[0]]): cell
        for cell in group_rows_by_key(folds)
        if 0 < is_positive[cell].sum() < len(cell)
    }
    if not cells:
        return None
    mean_aucs = np.mean([compute_aucs(is_positive[cell], scores[:, cell]) for cell in cells.values()], axis=0)
    replicate_count = _count_blocks_of_rarer_class(is_positive) if held_out.fold is None else len(cells)
    is_testable = replicate_count >= _MIN_REPLICATE_COUNT
    return _Task(task_name, scorers, scores, is_positive, cells, mean_aucs, is_testable)


def _count_blocks_of_rarer_class(is_positive: Mask) -> int:
    blocks = assign_contiguous_blocks(len(is_positive))
    return min(len(np.unique(blocks[is_positive])), len(np.unique(blocks[~is_positive])))


def _summarize_task(task: _Task, controls: list[str], seed: int) -> list[dict[str, Any]]:
    """Block-bootstrap each AUC's interval, and the standard error of its lead over the best control."""
    blocks = assign_contiguous_blocks(len(task.is_positive))
    cells = list(task.cells.values())
    draws = draw_block_counts(int(blocks[-1]) + 1, seed)
    replicates = bootstrap_aucs(task.scores, task.is_positive, cells, blocks, draws)
    lows, highs = np.quantile(replicates, [0.025, 0.975], axis=1)
    control_indices = [index for index, name in enumerate(task.scorers) if name in controls]
    best_control = max(control_indices, key=lambda index: task.aucs[index], default=None)
    baselines: list[tuple[float, Floats | float]] = [(_CHANCE_AUC, _CHANCE_AUC)]
    if best_control is not None:
        baselines.append((task.aucs[best_control], replicates[best_control]))
    degrees_of_freedom = max(_count_blocks_of_rarer_class(task.is_positive) - 1, 1)
    # However similar the replicates are, an AUC is not known more finely than one sample of the rarer class.
    min_standard_error = 0.5 / min(task.is_positive.sum(), (~task.is_positive).sum())
    rows = []
    for index, name in enumerate(task.scorers):
        precisions = [
            compute_average_precision(task.is_positive[cell], task.scores[index, cell]) for cell in cells
        ]
        row = {"task": task.name, "model": name, "auc": task.aucs[index], "n_folds": len(cells)}
        row |= {"auc_low": lows[index], "auc_high": highs[index]}
        row["average_precision"] = sum(precisions) / len(cells)
        if name not in controls and task.is_testable:
            t_statistic = min(
                (task.aucs[index] - auc) / max(np.std(replicates[index] - resampled), min_standard_error)
                for auc, resampled in baselines
            )
            row["control"] = None if best_control is None else task.scorers[best_control]
            row["p"] = scipy.special.stdtr(degrees_of_freedom, -t_statistic)
        rows.append(row)
    return rows


def _test_model(totals: pd.DataFrame, model: str, controls: Sequence[str]) -> dict[str, Any]:
    """Test the leads of `model` over chance and its best control against those of shifted scores."""
    totals = totals.loc[[model in scorers for scorers in totals["scorers"]]]
    if totals.empty:
        return {"model": model}
    sums = totals.groupby("model")[["task_count", "auc_sum"]].sum()
    task_count = sums["task_count"][model]
    mean_aucs = sums["auc_sum"][sums["task_count"] == task_count] / task_count

    def get_null_aucs(name: str) -> Floats:
        return np.asarray(sum(totals["shifted_auc_sums"][totals["model"] == name]) / task_count)

    best_control = max((name for name in controls if name in mean_aucs), key=mean_aucs.get, default=None)
    row = {"model": model, "auc": mean_aucs[model], "control": best_control, "p": np.nan}
    baselines: list[tuple[float, Floats | float]] = [(_CHANCE_AUC, _CHANCE_AUC)]
    if best_control is not None:
        row["control_auc"] = mean_aucs[best_control]
        baselines.append((mean_aucs[best_control], get_null_aucs(best_control)))
    if totals["is_testable"].any():
        exceedance_count = max(
            np.count_nonzero(get_null_aucs(model) - null_aucs >= mean_aucs[model] - auc)
            for auc, null_aucs in baselines
        )
        row["p"] = (1 + exceedance_count) / (1 + _SHIFT_COUNT)
    return row
