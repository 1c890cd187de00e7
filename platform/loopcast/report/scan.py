"""The summary and sections of a scan's report."""

from functools import partial

import pandas as pd

from loopcast.core.intervals import (
    PAIR_COLUMNS,
    REGION_COLUMNS,
    compute_pair_distances,
    format_region_names,
    get_pair_side,
)
from loopcast.core.regions import Region
from loopcast.core.samples import PAIR_TASK
from loopcast.report import verdicts
from loopcast.report.blocks import Answer, Block, Cell, Chart, CollapsibleSection, Section, Table
from loopcast.report.figures.tracks import plot_track
from loopcast.report.formatting import (
    METRIC_NAMES,
    SPLIT_NAMES,
    format_count,
    format_number,
    get_verdict_style,
    make_number_cell,
)
from loopcast.report.locus import build_genome_chart, format_locus_selection
from loopcast.report.loop_verdicts import build_loop_verdict_blocks, describe_loop_verdict
from loopcast.report.loops import build_arc_chart
from loopcast.report.report_data import ReportData
from loopcast.runs.scan_scores import list_scanned_models, read_source_verdicts, read_top_scores

_TRACK_COUNT = 3
_CLOSE_VIEW_RADIUS = 1_000_000  # bp on either side of a locus
_LISTED_LOOP_COUNT = 100
_LISTED_PARTNER_COUNT = 5
_MIN_ARC_CANDIDATE_COUNT = 500
_MAX_ARC_CANDIDATE_COUNT = 5_000


def build_scan_report(report_data: ReportData) -> tuple[Answer, list[Section]]:
    """Build the summary and sections of a scan with a locus or pairs run."""
    model = report_data.best_model if report_data.splits else list_scanned_models(report_data.run)[0]
    has_loops = PAIR_TASK in report_data.tasks.index
    if has_loops:
        finding, blocks = _build_loop_blocks(report_data, model)
    else:
        finding, blocks = _build_track_blocks(report_data, model)
    predictions = Section("Loops" if has_loops else "Tracks", blocks)
    if not report_data.splits:
        advice = f"To check them, scan again with {'--loops' if has_loops else '--contacts'}."
        details = [f"These predictions were not checked against contacts. {advice}"]
        return Answer(finding, [*details, _describe_source_verdict(report_data, model)]), [predictions]
    best = report_data.headlines.iloc[0]
    if best["metric"] == "average_precision":
        headline = verdicts.format_headline(report_data)
        answer = Answer(headline, describe_loop_verdict(report_data), get_verdict_style(best["verdict"]))
        return answer, [Section("Verdicts", build_loop_verdict_blocks(report_data)), predictions]
    answer = verdicts.build_answer(report_data)
    sections = [Section("Verdicts", verdicts.build_verdict_blocks(report_data))]
    if has_loops:  # format 1
        finding += (
            " Every control of this scan also reads genomic distance. Scan again for average precision."
        )
    else:
        locus_blocks = [*verdicts.build_task_blocks(report_data), *build_genome_chart(report_data)]
        sections.append(Section("Loci", locus_blocks))
    return Answer(answer.headline, [*answer.details, finding], answer.style), [*sections, predictions]


def _describe_source_verdict(report_data: ReportData, model: str) -> str:
    name = report_data.manifest.spec["run"]
    source_verdicts = read_source_verdicts(report_data.run)
    if model not in source_verdicts.index:
        return (
            f"The verdict of the run {name} applies only if that run has not been replaced since this scan."
        )
    row = source_verdicts.loc[model]
    text = f"When this scan ran, the verdict of {model} in the run {name} was: {row['verdict']}."
    if pd.isna(row["value"]):
        return text
    return (
        f"{text} {METRIC_NAMES[row['metric']]} on {SPLIT_NAMES[row['split']]} was "
        f"{format_number(row['value'])}, against {format_number(row['control_value'])} for the best control."
    )


def _build_loop_blocks(report_data: ReportData, model: str) -> tuple[str, list[Block]]:
    """Return the main finding and its blocks. A validated scan shows only the pairs that have a label."""
    called = report_data.run.table("samples", PAIR_COLUMNS)
    filters = {"label": [0, 1]} if report_data.splits else {}
    row_count = min(max(len(called), _MIN_ARC_CANDIDATE_COUNT), _MAX_ARC_CANDIDATE_COUNT)
    best = read_top_scores(report_data.run, row_count, model=model, **filters)
    if best.empty:
        return "No pair was scored and stored. The notes and --min-probability say why.", []
    listed = best.head(_LISTED_LOOP_COUNT)
    if filters:
        pair_count = format_count(len(listed), "pair")
        finding = (
            f"Called loops make up {listed['label'].sum():,} of the {pair_count} that {model} ranks best."
        )
    else:
        finding = f"{model} gives its best candidate loop a probability of {best['probability'].iloc[0]:.2g}."
    called = called[called["chrom1"].isin(best["chrom1"])]
    predicted = best.head(len(called) or len(best)).fillna({"label": 0})
    caption = f"From the {format_count(len(predicted), 'pair')} that {model} ranks highest."
    has_viewpoints = report_data.manifest.spec.get("viewpoints")
    table = _build_pair_table(
        listed, ["Anchor", "Partner"] if has_viewpoints else ["Left anchor", "Right anchor"]
    )
    return finding, [build_arc_chart("arcs", caption, predicted, called), table]


def _build_pair_table(pairs: pd.DataFrame, side_titles: list[str]) -> Table:
    """List `pairs` by rank, without empty columns. With one of `side_titles`, region 1 is left out."""
    pairs = pairs.reset_index(drop=True)
    distances = pd.Series(compute_pair_distances(pairs) / 1e3).where(pairs["chrom1"] == pairs["chrom2"])
    texts = {"Viewpoint": pairs["name"]}
    for side_number, title in zip((1, 2)[-len(side_titles) :], side_titles, strict=True):
        genes = (" (" + pairs[f"genes{side_number}"].str.replace(",", ", ") + ")").fillna("")
        texts[title] = pd.Series(format_region_names(get_pair_side(pairs, side_number))) + genes
    if pairs[["strand1", "strand2"]].notna().any(axis=None):
        texts["Strands"] = pairs["strand1"].fillna(".") + " " + pairs["strand2"].fillna(".")
    columns = {"Rank": [make_number_cell(rank + 1, ".0f") for rank in pairs.index]}
    for title, values in texts.items():
        if values.notna().any():
            columns[title] = list(map(Cell, values.fillna("")))
    columns["Distance (kb)"] = [make_number_cell(distance, ",.0f") for distance in distances]
    columns["Probability"] = [make_number_cell(probability, ".3g") for probability in pairs["probability"]]
    if pairs["label"].notna().any():
        columns["Observed"] = list(
            map(Cell, pairs["label"].astype(float).map({0: "no", 1: "yes"}).fillna(""))
        )
    rows = list(zip(*columns.values(), strict=True))
    return Table(list(columns), rows, sortable=len(rows) > _LISTED_PARTNER_COUNT)


def _build_track_blocks(report_data: ReportData, model: str) -> tuple[str, list[Block]]:
    tasks = report_data.select_detailed_tasks(_TRACK_COUNT)
    blocks: list[Block] = [
        CollapsibleSection(task, _build_task_blocks(report_data, model, task), open=True) for task in tasks
    ]
    if len(tasks) < len(report_data.tasks):
        blocks.insert(0, format_locus_selection(report_data, tasks))
    return f"{model} scored the partners of {format_count(len(report_data.tasks), 'locus', 'loci')}.", blocks


def _read_task_scores(report_data: ReportData, model: str, task: str, chrom: str) -> pd.DataFrame:
    """Return the scores on the locus's chromosome `chrom`, or else on that of its best partner."""
    read_scores = partial(report_data.run.table, "scores", task=task, model=model)
    scores = read_scores(chrom2=chrom)
    if scores.empty:
        best = read_top_scores(report_data.run, 1, task=task, model=model)
        scores = read_scores(chrom2=best["chrom2"].tolist())
    return scores.dropna(subset="score")


def _build_task_blocks(report_data: ReportData, model: str, task: str) -> list[Block]:
    locus = Region(*report_data.tasks.loc[task, REGION_COLUMNS])
    scores = _read_task_scores(report_data, model, task, locus.chrom)
    if scores.empty:
        return ["No window was scored for this locus."]
    extent = Region(scores["chrom2"].iloc[0], scores["start2"].min(), scores["end2"].max())
    columns = [*PAIR_COLUMNS, "label", "count", "expected"]
    observed = report_data.run.table("samples", columns, task=task, chrom2=extent.chrom)
    caption = (
        f"The score from {model}. Where several windows share a line, their extremes are drawn. "
        "The partners that it was trained on are scored too, and tend to stand out."
    )
    if len(observed):
        caption += " Beneath are the candidates that were validated."
    if scores["probability"].nunique() == 1:
        caption += " Held-out scores did not rise with contact, so every window has the same probability."
    draw = partial(plot_track, scores, "score", observed, locus=locus)
    charts = [Chart(f"track-{task}", f"Along {extent.chrom}", caption, partial(draw, extent))]
    start = max(locus.start - _CLOSE_VIEW_RADIUS, extent.start)
    end = min(locus.end + _CLOSE_VIEW_RADIUS, extent.end)
    if locus.chrom == extent.chrom and 0 < 2 * (end - start) < extent.end - extent.start:
        draw_close_view = partial(draw, Region(extent.chrom, start, end))
        charts.append(Chart(f"near-{task}", "Near the locus", "The same, within 1 Mb.", draw_close_view))
    return [*charts, _build_pair_table(scores.nlargest(_LISTED_PARTNER_COUNT, "score"), ["Partner"])]
