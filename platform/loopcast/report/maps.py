"""The report of a map run, or of a scan of one."""

from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from loopcast.core.regions import Region
from loopcast.core.splits import sort_splits
from loopcast.evaluation.map_metrics import METRIC_NAMES, POOLED_CHROM
from loopcast.evaluation.map_verdicts import CEILING, GC_CONTROL, HALF_READS, MODEL_NAME, SHIFTED_CONTROL
from loopcast.report.blocks import Answer, Block, Cell, Chart, CollapsibleSection, Section, Table
from loopcast.report.figures.maps import plot_map_view
from loopcast.report.formatting import (
    VERDICT_INSUFFICIENT_SAMPLES,
    VERDICT_SIGNIFICANT,
    format_count,
    format_list,
    format_number,
    get_verdict_style,
    make_number_cell,
)
from loopcast.report.report_data import ReportData
from loopcast.runs.map_run import StoredMap
from loopcast.runs.map_views import read_map_view

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SPLIT_NAMES = {
    "test": "chromosomes that it never saw",
    "blocked": "held-out folds",
    "training": "the chromosomes that it learned from",
}
_ROW_DESCRIPTIONS = {
    MODEL_NAME: "The model",
    GC_CONTROL: "Control: GC content alone",
    SHIFTED_CONTROL: "Control: the model on shifted sequence and tracks",
    HALF_READS: "One half of the reads against the other",
    CEILING: "Ceiling: a perfect model, given the noise in the reads",
}
_METRIC_HEADER = ["Pearson r", "Window Spearman", "Insulation r"]
_METRIC_EXPLANATION = (
    "Pearson r compares ln(observed / expected) up to 1 Mb apart, after removing each diagonal's mean, so "
    "distance alone scores 0. Window Spearman is the mean over 1 Mb windows, and ignores compartment-scale "
    "signal. Insulation r compares the two insulation tracks."
)
_EXAMPLE_BIN_COUNT = 160


def build_map_report(report_data: ReportData) -> tuple[Answer, list[Section]]:
    """Build the summary and the sections of a map run or a map scan."""
    stored = StoredMap.open(report_data.run)
    metrics = report_data.run.table("map_metrics")
    boundary_count = len(report_data.run.table("boundaries", ["start"]))
    extent = (
        f"The map covers {format_list(list(stored.lengths))} in bins of {stored.resolution:,} bp, up to "
        f"{(stored.diagonal_count - 1) * stored.resolution:,} bp apart, and has "
        f"{format_count(boundary_count, 'boundary', 'boundaries')}."
    )
    if metrics.empty:
        answer = Answer(
            "The predicted map is not validated.", [extent, "Scan with --contacts to validate it."]
        )
        return answer, [Section("Predicted map", _build_unvalidated_blocks(stored))]
    split = sort_splits(metrics["split"])[0]
    sections = [
        Section("Accuracy", [*_build_metric_blocks(metrics), *_build_contribution_blocks(report_data)]),
        Section("Regions", _build_example_blocks(stored, split)),
    ]
    return _build_answer(report_data, metrics, split, extent), sections


def _build_answer(report_data: ReportData, metrics: pd.DataFrame, split: str, extent: str) -> Answer:
    values = metrics[(metrics["split"] == split) & (metrics["chrom"] == POOLED_CHROM)].set_index("model")[
        "pearson"
    ]
    summary = (
        f"On {_SPLIT_NAMES[split]}, its Pearson r is {format_number(values[MODEL_NAME], '.2f')}, against "
        f"{format_number(values[GC_CONTROL], '.2f')} for GC content and "
        f"{format_number(values[SHIFTED_CONTROL], '.2f')} for shifted inputs."
    )
    if CEILING in values:
        summary += f" Noise in the reads limits any model to {format_number(values[CEILING], '.2f')}."
    if report_data.verdicts.empty:
        return Answer("There is no verdict: the model learned from these chromosomes.", [summary, extent])
    verdict = report_data.verdicts.iloc[0]
    headline = {
        VERDICT_SIGNIFICANT: f"The predicted map beats its controls (p = {verdict['p']:.1g}).",
        VERDICT_INSUFFICIENT_SAMPLES: "Too little of the map is held out to test it against its controls.",
    }.get(
        verdict["verdict"], f"The predicted map is not shown to beat its controls (p = {verdict['p']:.2g})."
    )
    return Answer(headline, [summary, extent], get_verdict_style(verdict["verdict"]))


def _make_metric_cells(row: Any) -> list[Cell]:
    return [make_number_cell(row[name]) for name in METRIC_NAMES]


def _build_metric_blocks(metrics: pd.DataFrame) -> list[Block]:
    blocks: list[Block] = [_METRIC_EXPLANATION]
    is_pooled = metrics["chrom"] == POOLED_CHROM
    for split in sort_splits(metrics["split"]):
        pooled = metrics[is_pooled & (metrics["split"] == split)].set_index("model")
        rows = [
            [Cell(description), *_make_metric_cells(pooled.loc[name])]
            for name, description in _ROW_DESCRIPTIONS.items()
            if name in pooled.index
        ]
        blocks.append(Table([f"On {_SPLIT_NAMES[split]}", *_METRIC_HEADER], rows))
    by_chrom = metrics[~is_pooled & (metrics["model"] == MODEL_NAME)]
    if len(by_chrom) > 1:
        rows = [
            [Cell(row["chrom"], "path"), Cell(row["split"]), *_make_metric_cells(row)]
            for _, row in by_chrom.iterrows()
        ]
        table = Table(["Chromosome", "Split", *_METRIC_HEADER], rows, sortable=True)
        blocks.append(CollapsibleSection("Each chromosome", [table]))
    return blocks


def _build_contribution_blocks(report_data: ReportData) -> list[Block]:
    contributions = report_data.run.table("track_contributions")
    if contributions.empty:
        return []
    rows = [
        [
            Cell(row.track, "path"),
            make_number_cell(row.value_without),
            make_number_cell(row.value - row.value_without, "+.3f"),
            make_number_cell(row.p, ".2g"),
        ]
        for row in contributions.itertuples()
    ]
    return [
        "The model was trained again without each track. Tracks that mark the same sites can replace each "
        "other, so each adds little alone.",
        Table(["Track", "Pearson r without it", "What it adds", "p"], rows),
    ]


def _plot_around(stored: StoredMap, chrom: str, centre: int) -> Figure:
    half_length = min(_EXAMPLE_BIN_COUNT * stored.resolution, 4_000_000) // 2
    half_length = max(half_length, 20 * stored.resolution)
    region = Region(chrom, max(centre - half_length, 0), min(centre + half_length, stored.lengths[chrom]))
    return plot_map_view(read_map_view(stored, region))


def _build_example_blocks(stored: StoredMap, split: str) -> list[Block]:
    windows = stored.run.table("map_windows", split=split).sort_values("spearman", ignore_index=True)
    if windows.empty:
        return ["No 1 Mb window has enough pixels to rank.", *_build_unvalidated_blocks(stored)]
    blocks: list[Block] = []
    examples = {0: "worst", len(windows) // 2: "typical", len(windows) - 1: "best"}
    for index, rank in reversed(examples.items()):
        chrom, start, end, spearman = windows.loc[index, ["chrom", "start", "end", "spearman"]]
        caption = (
            f"The window {Region(chrom, start, end)} has a Spearman of {format_number(spearman, '.2f')}, "
            f"and ranks {len(windows) - index:,} of {len(windows):,} on {_SPLIT_NAMES[split]}. Red is more "
            "contact than distance predicts. Grey pixels are masked, excluded, or cross two folds."
        )
        draw = partial(_plot_around, stored, chrom, int(start + end) // 2)
        blocks.append(
            Chart(f"{rank}-region", f"{'A' if rank == 'typical' else 'The'} {rank} region", caption, draw)
        )
    return blocks


def _build_unvalidated_blocks(stored: StoredMap) -> list[Block]:
    boundaries = stored.run.table("boundaries")
    if boundaries.empty:
        return ["The predicted map has no boundary."]
    chrom, start = boundaries.loc[boundaries["strength"].idxmax(), ["chrom", "start"]]
    caption = "Red is more contact than distance predicts. `loopcast plot` draws any other region."
    return [
        Chart(
            "strongest-boundary",
            "The strongest boundary",
            caption,
            partial(_plot_around, stored, chrom, int(start)),
        )
    ]


def describe_map_methods(report_data: ReportData, spec: dict[str, Any]) -> list[str]:
    """Return the sentences of the Methods section of a map run or a map scan."""
    stored = StoredMap.open(report_data.run)
    inputs = format_list(["sequence", *(f"the track {name}" for name in stored.track_names)], 99)
    sentences = [
        f"The log of observed over expected contact was predicted from {inputs}, in bins of "
        f"{stored.resolution:,} bp, by a loop-extrusion steady state and a small neural network."
    ]
    if "folds" in spec:
        sentences.append(
            f"It was cross-validated in {spec['folds']} folds of chromosomes or contiguous stretches, and no "
            "training pixel spanned a held-out bin."
        )
    else:
        sentences.append(f"The model was that of the run {spec['run']}.")
    if not report_data.verdicts.empty:
        sentences.append(
            "Its correlation with the balanced map was tested against 0 and each control, by a one-sided "
            "jackknife over contiguous blocks."
        )
    return sentences
