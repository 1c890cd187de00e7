"""The comparison that opens a report of several runs."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import pandas as pd

from loopcast.core.intervals import find_matches
from loopcast.report.blocks import Block, Cell, Chart, CollapsibleSection, Part, Section, Table
from loopcast.report.figures.performance import plot_run_aucs
from loopcast.report.formatting import (
    METRIC_NAMES,
    format_count,
    format_split_title,
    make_number_cell,
    make_verdict_cell,
)
from loopcast.report.locus import READING_WEIGHTS, build_ampd_chart, list_models_with_weights
from loopcast.report.report_data import ReportData

_DEFAULT_LOCUS_COUNT = 2  # shown in addition to the requested tasks

type _SharedLocus = list[tuple[ReportData, str]]  # each run that has the locus, and its task name there


def build_comparison(runs: Sequence[ReportData]) -> Part:
    """Compare the verdicts of `runs`, and the weights of the loci that they share."""
    locus_runs = [report_data for report_data in runs if report_data.manifest.kind == "locus"]
    sections = [
        Section("Results", _build_result_blocks(runs)),
        Section("One locus in several runs", _build_shared_locus_blocks(locus_runs)),
    ]
    return Part("Side by side", format_count(len(runs), "run"), None, sections)


def _build_result_blocks(runs: Sequence[ReportData]) -> list[Block]:
    tables = [
        report_data.headlines.assign(run=report_data.run.name) for report_data in runs if report_data.splits
    ]
    if not tables:
        return []
    verdicts = pd.concat(tables)
    rows = [
        [
            Cell(row.run, "path"),
            Cell(row.model),
            Cell(format_split_title(row.split)),
            Cell(METRIC_NAMES[row.metric]),
            make_number_cell(row.value),
            make_number_cell(row.control_value),
            make_verdict_cell(row.verdict),
        ]
        for row in verdicts.itertuples()
    ]
    caption = (
        "Runs have their own samples, so compare each model's lead over its control, and not the AUCs alone."
    )
    header = ["Run", "Model", "Tested on", "Metric", "Value", "Best control", "Verdict"]
    blocks: list[Block] = [Table(header, rows, sortable=True)]
    auc_verdicts = verdicts[verdicts["metric"] == "auc"]
    if len(auc_verdicts):
        draw = partial(plot_run_aucs, auc_verdicts, runs[0].model_colours)
        blocks.append(Chart("runs", "Models and their controls", caption, draw))
    return blocks


def _build_shared_locus_blocks(runs: Sequence[ReportData]) -> list[Block]:
    if len(runs) < 2:
        return []
    loci = _find_shared_loci(runs)
    requested = [
        locus for locus in loci if any(task in report_data.requested_tasks for report_data, task in locus)
    ]
    others = [locus for locus in loci if locus not in requested]
    blocks: list[Block] = []
    for locus in requested + others[:_DEFAULT_LOCUS_COUNT]:
        if charts := _build_ampd_charts(locus):
            _, first_task = locus[0]
            blocks.append(CollapsibleSection(first_task, charts, open=True))
    if not blocks:
        return ["These runs share no locus that has weights from the same model."]
    return [f"The runs share {format_count(len(loci), 'locus', 'loci')}. {READING_WEIGHTS}", *blocks]


def _find_shared_loci(runs: Sequence[ReportData]) -> list[_SharedLocus]:
    """Find the loci that occur in several runs, sorted by descending number of runs."""
    shared_loci = []
    assigned_tasks: set[tuple[str, str]] = set()
    for run_index, report_data in enumerate(runs):
        tasks = report_data.tasks.loc[report_data.ranked_tasks]
        task_mappings = []
        for other_data in runs[run_index + 1 :]:
            rows, other_rows = find_matches(tasks, other_data.tasks)
            mapping = dict(zip(tasks.index[rows], other_data.tasks.index[other_rows], strict=True))
            task_mappings.append((other_data, mapping))
        for task in tasks.index:
            locus = [(report_data, task)]
            locus += [(other_data, mapping[task]) for other_data, mapping in task_mappings if task in mapping]
            if len(locus) > 1 and (report_data.run.name, task) not in assigned_tasks:
                shared_loci.append(locus)
                assigned_tasks.update((member.run.name, member_task) for member, member_task in locus)
    return sorted(shared_loci, key=len, reverse=True)


def _build_ampd_charts(locus: _SharedLocus) -> list[Block]:
    """Build each run's AMPD chart for the best model that has weights in all the runs."""
    tables = [report_data.run.table("weights", task=task) for report_data, task in locus]
    first_data, _ = locus[0]
    common_models = [
        model
        for model in list_models_with_weights(first_data, tables[0])
        if all((table["model"] == model).any() for table in tables)
    ]
    if not common_models:
        return []
    charts: list[Block] = []
    for (report_data, _), table in zip(locus, tables, strict=True):
        chart = build_ampd_chart(report_data, table[table["model"] == common_models[0]])
        run_name = report_data.run.name
        charts.append(replace(chart, name=f"{chart.name}-{run_name}", title=f"AMPD in {run_name}"))
    return charts
