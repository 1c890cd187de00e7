"""ROC, precision-recall and calibration curves from held-out predictions."""

from collections.abc import Mapping
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from loopcast.core.groups import group_rows_by_key
from loopcast.core.types import Floats, Ints
from loopcast.report.canvas import DASHED, DOTTED, GREY, INK, PALE, LegendEntry, create_panels
from loopcast.report.formatting import format_number
from loopcast.report.report_data import is_control

if TYPE_CHECKING:
    from matplotlib.figure import Figure

GRID = np.linspace(0, 1, 201)
_CONTROL_LINE_STYLES = ("solid", DASHED, DOTTED, (0, (5, 1.5, 1, 1.5)))
_CALIBRATION_BIN_COUNT = 10


def compute_fold_curves(labels: Ints, scores: Floats) -> Floats:
    """Compute one fold's ROC and precision-recall curves.

    Parameters
    ----------
    labels : 0 or 1, shape (sample_count,); both classes must occur
    scores : shape (sample_count,); tied scores share one threshold

    Returns
    -------
    shape (2, len(GRID)): the true positive rate at each false positive rate, and the precision at each recall
    """
    order = np.argsort(-scores, kind="stable")
    predicted_counts = np.flatnonzero(np.append(np.diff(scores[order]) != 0, True)) + 1
    true_positives = np.cumsum(labels[order])[predicted_counts - 1]
    positive_count = true_positives[-1]
    recall = true_positives / positive_count
    false_positive_rate = (predicted_counts - true_positives) / (len(labels) - positive_count)
    precision = (true_positives / predicted_counts)[np.searchsorted(recall, GRID.clip(1e-12))]
    return np.array([np.interp(GRID, np.append(0, false_positive_rate), np.append(0, recall)), precision])


def compute_mean_curves(predictions: pd.DataFrame) -> Floats:
    """Average the curves of the folds that have both classes. Scores of different folds are not comparable.

    `predictions` has `label`, `score` and `fold`. The result has shape (2, len(GRID)).
    """
    labels = predictions["label"].to_numpy()
    scores = predictions["score"].to_numpy()
    curves_by_fold = [
        compute_fold_curves(labels[rows], scores[rows])
        for rows in group_rows_by_key(predictions["fold"].to_numpy())
        if 0 < labels[rows].sum() < len(rows)
    ]
    return np.asarray(np.mean(curves_by_fold, axis=0))


def _assign_line_styles(names: list[str], model_colours: Mapping[str, str]) -> dict[str, dict[str, Any]]:
    styles = {
        name: {"color": model_colours[name], "linewidth": 1.8, "zorder": 3}
        for name in names
        if not is_control(name)
    }
    control_styles = (
        {"color": colour, "linestyle": line_style, "linewidth": 1}
        for colour in cycle((GREY, INK))
        for line_style in _CONTROL_LINE_STYLES
    )
    return styles | dict(zip(filter(is_control, names), control_styles, strict=False))


def _compute_calibration_curve(predictions: pd.DataFrame) -> pd.DataFrame:
    """Average the probability and the label in each decile of one model's probabilities."""
    deciles = np.ceil(predictions["probability"].rank(pct=True) * _CALIBRATION_BIN_COUNT)
    return predictions.groupby(deciles)[["probability", "label"]].mean()


def plot_curves(
    predictions: pd.DataFrame, aucs: Mapping[str, float], model_colours: Mapping[str, str]
) -> Figure:
    """Draw ROC, precision-recall and calibration curves.

    Parameters
    ----------
    predictions : held-out rows with `model`, `fold`, `label`, `score` and `probability`
    aucs : the AUC of each model and control to draw, in legend order
    model_colours : the colour of each model; controls are grey
    """
    styles = _assign_line_styles(list(aucs), model_colours)
    legend = [
        LegendEntry(f"{name}, AUC {format_number(aucs[name])}", style) for name, style in styles.items()
    ]
    figure, (roc_axes, precision_axes, calibration_axes) = create_panels([2.7], 3, keys=legend)
    for axes in (roc_axes, calibration_axes):
        axes.plot([0, 1], [0, 1], color=PALE, linewidth=0.8)
    precision_axes.axhline(predictions["label"].mean(), color=PALE, linewidth=0.8)
    for name, rows in predictions.groupby("model"):
        true_positive_rate, precision = compute_mean_curves(rows)
        roc_axes.plot(np.append(0, GRID), np.append(0, true_positive_rate), **styles[name])
        precision_axes.plot(GRID, precision, **styles[name])
        if not is_control(name):
            points = _compute_calibration_curve(rows).to_numpy().T
            calibration_axes.plot(*points, marker="o", markersize=3.5, **styles[name])
    limits = {"xlim": (-0.02, 1.02), "ylim": (-0.02, 1.02)}
    roc_axes.set(xlabel="False positive rate", ylabel="True positive rate", title="ROC", **limits)
    precision_axes.set(xlabel="Recall", ylabel="Precision", title="Precision and recall", **limits)
    calibration_axes.set(
        xlabel="Predicted probability", ylabel="Share of positives", title="Calibration", **limits
    )
    return figure
