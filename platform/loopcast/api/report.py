"""The report of one run or of several, as an HTML page or as matplotlib figures."""

from __future__ import annotations  # so that inspect.signature needs no names imported only for types

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from loopcast.api.arguments import Location, RunLike, open_run, to_list
from loopcast.core.chromosomes import format_name_list
from loopcast.core.errors import InputError
from loopcast.formats.files import create_file
from loopcast.labels.region_queries import find_matching_tasks
from loopcast.report import page
from loopcast.report.blocks import Part
from loopcast.report.canvas import render_chart, use_figure_style
from loopcast.report.report_data import ReportData
from loopcast.store.run import Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_DETAILED_TASKS = 100  # each adds up to 1 MB to the page


def make_report(
    runs: RunLike | Sequence[RunLike],
    out: Location | None = None,
    *,
    task: str | Sequence[str] = (),
    figures: Location | None = None,
    store: Location | None = None,
) -> str:
    """Build one self-contained HTML page, and return its text.

    Parameters
    ----------
    runs : finished runs of any kind; several are compared, and then each is shown in full
    out : a path or URL ending in .html, to which the page is also written
    task : loci to show in detail, in addition to the top-ranked ones
    figures : a directory to which every figure is written as SVG and as PDF
    store : the store in which run names are looked up
    """
    if out is not None and not os.fspath(out).lower().endswith((".html", ".htm")):
        raise InputError(
            f"A report is a web page, so {out} should end in .html. For SVG and PDF, use --figures DIRECTORY."
        )
    parts = _build_parts(runs, task, store)
    html = page.render_html(parts)
    if out is not None:
        _write_file(os.fspath(out), html.encode())
    if figures is not None:
        for name, chart in page.collect_charts(parts).items():
            for format in ("svg", "pdf"):
                _write_file(os.path.join(figures, f"{name}.{format}"), render_chart(chart, format))
    return html


def make_figures(
    runs: RunLike | Sequence[RunLike], *, task: str | Sequence[str] = (), store: Location | None = None
) -> dict[str, Figure]:
    """Draw the figures of a report. The parameters are those of `make_report`.

    Returns
    -------
    matplotlib figures in page order, keyed by the names that `make_report` gives their files: `RUN_CHART`
    """
    charts = page.collect_charts(_build_parts(runs, task, store))
    with use_figure_style():
        return {name: chart.draw() for name, chart in charts.items()}


def _build_parts(
    runs: RunLike | Sequence[RunLike], task: str | Sequence[str], store: Location | None
) -> list[Part]:
    references = [runs] if isinstance(runs, Run | str | os.PathLike) else runs
    distinct_runs = list(dict.fromkeys(open_run(reference, store) for reference in references))
    if not distinct_runs:
        raise InputError("Name at least one run. See `loopcast runs`.")
    tasks_by_run = _resolve_tasks(distinct_runs, to_list(task))
    return page.build_parts([ReportData(run, tasks) for run, tasks in tasks_by_run.items()])


def _write_file(location: str, content: bytes) -> None:
    with create_file(location) as stream:
        stream.write(content)


def _resolve_tasks(runs: Sequence[Run], queries: Sequence[str]) -> dict[Run, list[str]]:
    """Find each run's tasks that match `queries`. Every query must match a task of some run."""
    tables = {run: run.table("tasks") for run in runs}
    tasks_by_run: dict[Run, list[str]] = {run: [] for run in runs}
    for query in queries:
        matches = {run: find_matching_tasks(query, table) for run, table in tables.items()}
        if not any(matches.values()):
            all_tasks = dict.fromkeys(task for table in tables.values() for task in table["task"])
            remedy = f"Choose from {format_name_list(all_tasks, 10)}." if all_tasks else "Leave --task out."
            run_names = format_name_list(run.name for run in runs)
            raise InputError(f"There is no task {query!r} in {run_names}. {remedy}")
        for run, tasks in matches.items():
            tasks_by_run[run] = list(dict.fromkeys(tasks_by_run[run] + tasks))
    task_count = sum(map(len, tasks_by_run.values()))
    if task_count > _MAX_DETAILED_TASKS:
        raise InputError(
            f"--task names {task_count:,} loci, and a page holds {_MAX_DETAILED_TASKS} in detail. Name fewer."
        )
    return tasks_by_run
