"""Figures of AUC: by model, by run, by locus, along the genome, and by k-mer length."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from loopcast.core.chromosomes import get_natural_sort_key
from loopcast.core.intervals import compute_midpoints
from loopcast.report.canvas import (
    DASHED,
    DOTTED,
    FAINT,
    FULL_WIDTH,
    GREY,
    HALF_WIDTH,
    INK,
    PALE,
    LegendEntry,
    assign_series_styles,
    compute_margin,
    create_panels,
    make_marker_style,
    set_categorical_axis,
    set_decimal_ticks,
    truncate_label,
)
from loopcast.report.formatting import VERDICT_SIGNIFICANT, format_number, format_split_title
from loopcast.report.report_data import is_control

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_ROW_HEIGHT = 0.23  # inches
_CHANCE_LINE = LegendEntry("chance", {"color": GREY, "linestyle": DOTTED, "linewidth": 1})
_CONTROL_LINE = LegendEntry("best control", {"color": GREY, "linestyle": DASHED, "linewidth": 1})


def _summarize_aucs(summary: pd.DataFrame) -> pd.DataFrame:
    """Return `auc`, `auc_low` and `auc_high` by model: one task's interval, or several tasks' quartiles."""
    if summary["task"].nunique() == 1:
        return summary.set_index("model")
    aucs = summary.groupby("model")["auc"]
    return pd.DataFrame({"auc": aucs.mean(), "auc_low": aucs.quantile(0.25), "auc_high": aucs.quantile(0.75)})


def _draw_auc_rows(
    axes: Axes, rows: pd.DataFrame, colours: list[str], control_auc: float, x_min: float
) -> None:
    """Draw a dot, an interval and a value label for each row of `auc`, `auc_low` and `auc_high`."""
    y = np.arange(len(rows))
    axes.hlines(y, x_min, 1, FAINT, linewidth=0.6, zorder=0)
    axes.axvline(0.5, **_CHANCE_LINE.style)
    if not np.isnan(control_auc):
        axes.axvline(control_auc, **_CONTROL_LINE.style)
    axes.hlines(y, rows["auc_low"], rows["auc_high"], colours, alpha=0.55, linewidth=2)
    axes.scatter(rows["auc"], y, 30, colours, linewidths=0, zorder=3, clip_on=False)
    for row, auc in enumerate(rows["auc"]):
        axes.annotate(
            format_number(auc),
            (1, row),
            (10, 0),
            textcoords="offset points",
            va="center",
            annotation_clip=False,
        )
    axes.set(xlim=(x_min, 1), xlabel="AUC")
    set_decimal_ticks(axes.xaxis, 6)


def _compute_axis_minimum(rows: pd.DataFrame, reference_auc: float = 0.5) -> float:
    """Return a multiple of 0.05 below all intervals of `rows` and below `reference_auc`."""
    min_auc = np.nanmin([reference_auc, *rows["auc_low"], *rows["auc"]])
    return float(max(np.floor(20 * min_auc - 0.5) / 20, 0))


def plot_aucs(summary: pd.DataFrame, splits: Sequence[str], model_colours: Mapping[str, str]) -> Figure:
    """Draw every model and control of a `summary` table, with one panel for each of `splits`."""
    names = sorted(summary["model"].unique(), key=is_control)
    controls = [name for name in names if is_control(name)]
    colours = [model_colours.get(name, GREY) for name in names]
    tables = [_summarize_aucs(summary[summary["split"] == split]).reindex(names) for split in splits]
    x_min = _compute_axis_minimum(pd.concat(tables))
    figure, all_axes = create_panels(
        [_ROW_HEIGHT * len(names)],
        len(splits),
        left=compute_margin(names),
        right=0.75,
        gap=(0.95, 0),
        keys=[_CONTROL_LINE, _CHANCE_LINE],
    )
    for axes, split, table in zip(all_axes, splits, tables, strict=True):
        _draw_auc_rows(axes, table, colours, table.loc[controls, "auc"].max(), x_min)
        set_categorical_axis(axes, names, show_labels=axes is all_axes[0])
        axes.set_title(format_split_title(split))
    return figure


def plot_model_aucs(summary: pd.DataFrame, control_auc: float, model_colours: Mapping[str, str]) -> Figure:
    """Draw the `summary` rows of one task and split, beside the best control's AUC."""
    names = summary["model"].tolist()
    x_min = _compute_axis_minimum(summary, control_auc)
    legend = [_CONTROL_LINE, _CHANCE_LINE] if x_min < 0.5 else [_CONTROL_LINE]
    figure, (axes,) = create_panels(
        [_ROW_HEIGHT * len(names)], width=HALF_WIDTH, left=compute_margin(names), right=0.75, keys=legend
    )
    _draw_auc_rows(axes, summary, [model_colours[name] for name in names], control_auc, x_min)
    set_categorical_axis(axes, names)
    return figure


def plot_run_aucs(verdicts: pd.DataFrame, model_colours: Mapping[str, str]) -> Figure:
    """Draw rows of `run`, `model`, `auc` and `control_auc`, joining each model to its best control."""
    labels = [f"{truncate_label(row.run)}: {row.model}" for row in verdicts.itertuples()]
    control_marker = LegendEntry("its best control", make_marker_style(GREY, marker="D", markersize=4))
    legend = [LegendEntry("model", make_marker_style(INK)), control_marker, _CHANCE_LINE]
    figure, (axes,) = create_panels(
        [_ROW_HEIGHT * len(labels)], left=compute_margin(labels), right=0.75, keys=legend
    )
    rows = verdicts.assign(auc_low=verdicts["control_auc"], auc_high=verdicts["auc"])
    colours = [model_colours[model] for model in rows["model"]]
    _draw_auc_rows(axes, rows, colours, np.nan, _compute_axis_minimum(rows))
    axes.plot(rows["control_auc"], range(len(rows)), **control_marker.style)
    set_categorical_axis(axes, labels)
    return figure


def plot_fold_boxes(
    folds: pd.DataFrame,
    tasks: Sequence[str],
    models: Sequence[str],
    splits: Sequence[str],
    model_colours: Mapping[str, str],
) -> Figure:
    """Draw the outer folds' AUCs by task and model, with one panel for each split.

    `folds` has `task`, `model`, `split` and `auc`. A model that `model_colours` lacks is drawn as a control.
    """
    colours = [model_colours.get(model, PALE) for model in models]
    legend = [
        LegendEntry(model, {"color": colour, "linewidth": 5})
        for model, colour in zip(models, colours, strict=True)
    ]
    labels = [truncate_label(task) for task in tasks]
    box_spacing = 1 / (len(models) + 1.2)
    height = len(tasks) * max(0.09 / box_spacing, 0.4)
    figure, all_axes = create_panels(
        [height], len(splits), left=compute_margin(labels), gap=(0.35, 0), keys=[*legend, _CHANCE_LINE]
    )
    boxes = pd.MultiIndex.from_product([tasks, models])
    model_offsets = box_spacing * (np.arange(len(models)) - (len(models) - 1) / 2)
    y = np.add.outer(np.arange(len(tasks)), model_offsets).ravel()
    for axes, split in zip(all_axes, splits, strict=True):
        aucs = folds[folds["split"] == split].groupby(["task", "model"])["auc"]
        minimum, lower_quartile, median, upper_quartile, maximum = (
            aucs.quantile(level).reindex(boxes).to_numpy() for level in (0, 0.25, 0.5, 0.75, 1)
        )
        axes.hlines(np.arange(len(tasks) - 1) + 0.5, -1, 2, FAINT, linewidth=0.8)
        axes.axvline(0.5, **_CHANCE_LINE.style)
        axes.hlines(y, minimum, maximum, colours * len(tasks), linewidth=0.9)
        axes.hlines(y, lower_quartile, upper_quartile, colours * len(tasks), linewidth=5)
        axes.plot(median, y, "|", color=INK, markersize=5, markeredgewidth=1.2)
        axes.set(xlim=(-0.01, 1.01), xlabel="AUC of the outer folds", title=format_split_title(split))
        set_categorical_axis(axes, labels, show_labels=axes is all_axes[0])
    return figure


def plot_along_genome(tasks: pd.DataFrame, model: str, colour: str) -> Figure:
    """Draw each locus's AUC, and its lead over its best control, with chromosomes concatenated.

    `tasks` has `chrom`, `start`, `end`, `auc`, `control_auc` and `verdict`. Loci at which `model` beats its
    controls are drawn in `colour`.
    """
    chroms = sorted(tasks["chrom"].unique(), key=get_natural_sort_key)
    lengths_mb = tasks.groupby("chrom")["end"].max()[chroms] / 1e6
    offsets_mb = lengths_mb.cumsum() - lengths_mb
    x = compute_midpoints(tasks) / 1e6 + offsets_mb[tasks["chrom"]].to_numpy()
    beats_controls = (tasks["verdict"] == VERDICT_SIGNIFICANT).to_numpy()
    passing_marker = LegendEntry(VERDICT_SIGNIFICANT, make_marker_style(colour, markersize=4.5))
    other_marker = LegendEntry("other loci", make_marker_style(PALE, markersize=3))
    figure, (auc_axes, lead_axes) = create_panels(
        [1.7, 1.5], gap=(0, 0.3), keys=[passing_marker, other_marker]
    )
    lead_axes.sharex(auc_axes)
    leads = tasks["auc"] - tasks["control_auc"]
    for axes, y, chance_level in ((auc_axes, tasks["auc"], 0.5), (lead_axes, leads, 0)):
        for marker, rows in ((other_marker, ~beats_controls), (passing_marker, beats_controls)):
            axes.plot(x[rows], y[rows], markeredgewidth=0, **marker.style)
        axes.axhline(chance_level, **_CHANCE_LINE.style)
        for offset in offsets_mb[1:]:
            axes.axvline(offset, color=FAINT, linewidth=0.8, zorder=0)
        set_decimal_ticks(axes.yaxis)
    auc_axes.set(ylabel="AUC", title=model)
    auc_axes.tick_params(axis="x", bottom=False, labelbottom=False)
    lead_axes.set_ylabel("Lead over best control")
    if len(chroms) == 1:
        set_decimal_ticks(lead_axes.xaxis, 10)
        lead_axes.set_xlabel(f"Position of the locus on {truncate_label(chroms[0])} (Mb)")
    else:
        names = [truncate_label(chrom).removeprefix("chr") for chrom in chroms]
        widths = lengths_mb.to_numpy() / lengths_mb.sum() * FULL_WIDTH
        label_fits = widths > [compute_margin([name]) - 0.17 for name in names]
        lead_axes.set_xticks((offsets_mb + lengths_mb / 2)[label_fits], np.array(names)[label_fits])
        lead_axes.set_xlabel("Chromosome of the locus")
    return figure


def plot_k_sweep(results: pd.DataFrame, control_auc: float) -> Figure:
    """Draw AUC and CPU time by k, from rows of `family`, `k`, `auc`, `auc_low`, `auc_high` and `seconds`.

    A family joins several models, so it is drawn in a neutral colour that identifies no model.
    """
    markers = {family: style["marker"] for family, style in assign_series_styles(results["family"]).items()}
    styles = {
        family: {"color": colour, "marker": marker}
        for (family, marker), colour in zip(markers.items(), cycle((INK, PALE)))
    }
    legend = [*(LegendEntry(*item) for item in styles.items()), _CONTROL_LINE]
    figure, (auc_axes, time_axes) = create_panels([2.4], 2, left=0.8, keys=legend)
    auc_axes.axhline(control_auc, **_CONTROL_LINE.style)
    for family, rows in results.sort_values("k").groupby("family"):
        auc_axes.fill_between(
            rows["k"], rows["auc_low"], rows["auc_high"], color=GREY, alpha=0.12, linewidth=0
        )
        auc_axes.plot(rows["k"], rows["auc"], **styles[family])
        time_axes.plot(rows["k"], rows["seconds"], clip_on=False, **styles[family])
    for axes, label in ((auc_axes, "AUC"), (time_axes, "Run time (CPU seconds)")):
        axes.set(xlabel="Word length k (bases)", ylabel=label, xticks=sorted(results["k"].unique()))
        axes.grid(axis="y")
        set_decimal_ticks(axes.yaxis)
    time_axes.set_ylim(bottom=0)
    return figure
