"""The verdict of a validated loop scan, by average precision over all called loops."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from loopcast.report.blocks import Block, Cell, Chart, Table
from loopcast.report.canvas import FAINT, GREY, compute_margin, create_panels, set_categorical_axis
from loopcast.report.formatting import (
    format_control,
    format_count,
    format_number,
    make_number_cell,
    make_verdict_cell,
)
from loopcast.report.report_data import ReportData

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ROW_HEIGHT = 0.23  # inches
_SPLIT_TITLES = {"all": "All", "beyond-1mb": "Beyond 1 Mb"}


def describe_loop_verdict(report_data: ReportData) -> list[str]:
    """Return sentences on the best model's average precision, recall, hits and best control."""
    verdict = report_data.headlines.iloc[0]
    model = verdict["model"]
    row = report_data.get_task_results(model).iloc[0]
    loop_count = int(row["n_loops"])
    if not loop_count:
        return ["Every called loop overlaps the training data. Validate on chromosomes that were held out."]
    hits = f"Its best 100 predictions hit {row['hits_top_100']:,.0f} of them"
    if loop_count != 100:
        hits += f", and its best {loop_count:,} hit {row['hits_top_n']:,.0f}"
    control = (
        f"The best control, which uses {format_control(verdict['control'])}, has "
        f"{format_number(verdict['control_value'])}"
    )
    if pd.notna(verdict["p"]):
        control += f" (p\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}{verdict['p']:.2g})"
    return [
        f"{model} has an average precision of {format_number(verdict['value'])} over "
        f"{format_count(loop_count, 'called loop')}. {control}.",
        f"Its candidates reach {row['recall'] * loop_count:,.0f} of those loops, a recall of "
        f"{row['recall']:.0%}. {hits}.",
    ]


def build_loop_verdict_blocks(report_data: ReportData) -> list[Block]:
    """Build the table of all models and controls, and the chart of their average precision."""
    summary = report_data.summary[report_data.summary["n_loops"] > 0]
    if summary.empty:
        return []
    summary = summary.sort_values(["split", "average_precision"], ascending=[True, False])
    rows = [
        [
            Cell(row.model),
            Cell(f"{_SPLIT_TITLES[row.split]} ({row.n_loops:,.0f})"),
            make_number_cell(row.average_precision),
            make_number_cell(row.recall, ".2f"),
            make_number_cell(row.hits_top_100, ",.0f"),
            make_number_cell(row.hits_top_n, ",.0f"),
            make_number_cell(row.p, ".2g"),
            make_verdict_cell(row.verdict, brief=True) if isinstance(row.verdict, str) else Cell(""),
        ]
        for row in summary.itertuples()
    ]
    header = [
        "Model",
        "Called loops (N)",
        "Average precision",
        "Recall",
        "Hits in 100",
        "Hits in N",
        "p",
        "Verdict",
    ]
    caption = (
        "A prediction hits a called loop if both its midpoints lie within 500 bp of the anchors, and no "
        "better prediction has. Loops that no candidate reaches count as missed. Lines are 95% intervals "
        "from a block bootstrap."
    )
    draw = partial(_plot_average_precision, summary[summary["split"] == "all"], report_data.model_colours)
    return [Table(header, rows), Chart("average-precision", "Models and controls", caption, draw)]


def _plot_average_precision(summary: pd.DataFrame, model_colours: Mapping[str, str]) -> Figure:
    names = summary["model"].tolist()
    colours = [model_colours.get(name, GREY) for name in names]
    y = np.arange(len(names))
    x_max = min(max(1.1 * summary["average_precision_high"].max(), 0.1), 1)
    figure, (axes,) = create_panels([_ROW_HEIGHT * len(names)], left=compute_margin(names), right=0.75)
    axes.hlines(y, 0, x_max, FAINT, linewidth=0.6, zorder=0)
    interval = (summary["average_precision_low"], summary["average_precision_high"])
    axes.hlines(y, *interval, colours, alpha=0.55, linewidth=2)
    axes.scatter(summary["average_precision"], y, 30, colours, linewidths=0, zorder=3, clip_on=False)
    for row, value in enumerate(summary["average_precision"]):
        label = format_number(value)
        axes.annotate(
            label, (x_max, row), (10, 0), textcoords="offset points", va="center", annotation_clip=False
        )
    axes.set(xlim=(0, x_max), xlabel="Average precision over all called loops")
    set_categorical_axis(axes, names)
    return figure
