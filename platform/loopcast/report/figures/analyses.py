"""Figures of t-SNE, feature selection, transfer between runs, and feature density along loops."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from loopcast.report.canvas import (
    BLUE,
    DASHED,
    FAINT,
    FULL_WIDTH,
    GREY,
    HALF_WIDTH,
    INK,
    ORANGE,
    LegendEntry,
    assign_series_styles,
    compute_margin,
    create_panels,
    make_marker_style,
    set_decimal_ticks,
    truncate_label,
)
from loopcast.report.formatting import format_number

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_POINT_COUNT = 2_000
_MIN_CELL_WIDTH = 0.6  # inches


def plot_embedding(points: pd.DataFrame) -> Figure:
    """Draw one model's rows of the `embedding` table, in interleaved layers so that both classes show."""
    points = points.sample(min(len(points), _MAX_POINT_COUNT), random_state=0)
    legend = {
        1: LegendEntry("positive", make_marker_style(BLUE)),
        0: LegendEntry("negative", make_marker_style(ORANGE)),
    }
    figure, (axes,) = create_panels(
        [3.6], width=HALF_WIDTH, left=0.45, bottom=0.35, keys=list(legend.values())
    )
    for layer in np.array_split(points[["x", "y", "label"]].to_numpy(), 10):
        for label, entry in legend.items():
            x, y, _ = layer[layer[:, 2] == label].T
            axes.plot(x, y, markersize=3, markeredgewidth=0, alpha=0.7, **entry.style)
    axes.set(xlabel="t-SNE 1 (no unit)", ylabel="t-SNE 2 (no unit)", xticks=[], yticks=[])
    return figure


def plot_feature_selection(steps: pd.DataFrame, model_colours: Mapping[str, str]) -> Figure:
    """Draw the `selection` table: each model's mean and range of AUC over folds, by feature count."""
    styles: dict[str, dict[str, Any]] = {
        model: style | {"color": model_colours[model]}
        for model, style in assign_series_styles(steps["model"]).items()
    }
    figure, (axes,) = create_panels(
        [3.0], width=HALF_WIDTH, keys=[LegendEntry(*item) for item in styles.items()]
    )
    for model, rows in steps.groupby("model"):
        aucs = rows.groupby("n_features")["auc"].agg(["mean", "min", "max"])
        x = np.log2(aucs.index)
        axes.fill_between(x, aucs["min"], aucs["max"], color=model_colours[model], alpha=0.13, linewidth=0)
        axes.plot(x, aucs["mean"], markersize=4, **styles[model])
    exponent_count = int(steps["n_features"].max()).bit_length()
    exponents = range(0, exponent_count, 1 + exponent_count // 10)
    axes.set_xticks(exponents, [f"{2**exponent:,}" for exponent in exponents])
    axes.set(xlabel="Features kept, in order of F-score", ylabel="Held-out AUC")
    axes.grid(axis="y")
    set_decimal_ticks(axes.yaxis)
    return figure


def is_half_width(run_names: Sequence[str]) -> bool:
    """Return whether the transfer heat map of these runs fits in half the page width."""
    return (
        compute_margin(map(truncate_label, run_names)) + _MIN_CELL_WIDTH * len(run_names) + 1.3 < HALF_WIDTH
    )


def plot_heat_map(aucs: pd.DataFrame) -> Figure:
    """Draw a matrix of AUCs whose index names the training runs, and whose columns name the test runs."""
    row_labels = [truncate_label(name) for name in aucs.index]
    column_labels = [truncate_label(name) for name in aucs.columns]
    left = compute_margin(row_labels) + 0.3
    width = HALF_WIDTH if is_half_width(row_labels) else FULL_WIDTH
    cell_width = min((width - left - 1.0) / len(column_labels), 1.1)
    bottom = 0.55
    label_style: dict[str, Any] = {}
    if compute_margin(column_labels) - 0.15 > cell_width:
        bottom += 0.6 * compute_margin(column_labels)
        label_style = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
    figure, (axes,) = create_panels(
        [0.7 * cell_width * len(row_labels)],
        width=width,
        left=left,
        right=width - left - cell_width * len(column_labels),
        bottom=bottom,
    )
    mesh = axes.pcolormesh(aucs.to_numpy(), cmap="Blues", vmin=0.5, vmax=1, edgecolors="white", linewidth=2)
    for (row, column), auc in np.ndenumerate(aucs.to_numpy()):
        colour = "white" if auc > 0.8 else INK
        axes.text(column + 0.5, row + 0.5, format_number(auc), ha="center", va="center", color=colour)
    axes.set_xticks(np.arange(len(column_labels)) + 0.5, column_labels, **label_style)
    axes.set_yticks(np.arange(len(row_labels)) + 0.5, row_labels)
    axes.set(xlabel="Tested on", ylabel="Trained on", ylim=(len(row_labels), 0), frame_on=False)
    axes.tick_params(length=0)
    bounds = axes.get_position()
    colorbar_axes = figure.add_axes((bounds.x1 + 0.15 / width, bounds.y0, 0.12 / width, bounds.height))
    colorbar = figure.colorbar(mesh, colorbar_axes, label="AUC", ticks=[0.5, 0.75, 1])
    assert colorbar.solids
    colorbar.solids.set(rasterized=False, edgecolor="face")
    return figure


def plot_profile(bins: pd.DataFrame) -> Figure:
    """Draw the `profile` table: feature density along called and shifted loops, for each loop file."""
    colours = {name: style["color"] for name, style in assign_series_styles(bins["loops"]).items()}
    legend = [LegendEntry(truncate_label(name), {"color": colour}) for name, colour in colours.items()]
    shifted_style: dict[str, Any] = {"linestyle": DASHED, "linewidth": 1}
    figure, (axes,) = create_panels(
        [3.0], keys=[*legend, LegendEntry("shifted loops", shifted_style | {"color": GREY})]
    )
    axes.axvspan(0, 1, color=FAINT, alpha=0.5, linewidth=0)
    for name, rows in bins.sort_values("bin").groupby("loops"):
        axes.plot(rows["position"], rows["shifted"], color=colours[name], **shifted_style)
        axes.plot(rows["position"], rows["observed"], color=colours[name], linewidth=1.8)
    axes.set_xticks([0, 0.25, 0.5, 0.75, 1], ["left anchor", "0.25", "0.5", "0.75", "right anchor"])
    axes.set(
        xlabel="Position along the loop (loop lengths)",
        ylabel="Features per Mb",
        ylim=(0, 1.08 * bins[["observed", "shifted"]].max(axis=None) or 1),
        xlim=(bins["position"].min(), bins["position"].max()),
    )
    set_decimal_ticks(axes.yaxis)
    return figure
