"""Assembly of runs' reports into one self-contained HTML page."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache

import jinja2
from markupsafe import Markup

from loopcast.report import analyses, locus, pairs, verdicts
from loopcast.report.blocks import Answer, Block, Chart, CollapsibleSection, Part, Section
from loopcast.report.canvas import SERIES_COLOURS, encode_chart, use_figure_style
from loopcast.report.comparison import build_comparison
from loopcast.report.provenance import build_provenance_sections
from loopcast.report.report_data import ReportData

_MAX_NAME_LENGTH = 70  # characters of the run's name, and of the chart's, in a file name


def build_parts(runs: Sequence[ReportData]) -> list[Part]:
    """Build each run's report, preceded by a comparison if there are several runs."""
    model_colours = _assign_model_colours(runs)
    runs = [replace(report_data, model_colours=model_colours) for report_data in runs]
    run_reports = [_build_run_report(report_data) for report_data in runs]
    return [build_comparison(runs), *run_reports] if len(runs) > 1 else run_reports


def _assign_model_colours(runs: Sequence[ReportData]) -> dict[str, str]:
    """Give each model one colour for the page: the least used in its run, and then on the page."""
    model_colours: dict[str, str] = {}
    for report_data in runs:
        models = report_data.headlines["model"].tolist() if report_data.splits else []
        for model in models:
            run_counts = Counter(model_colours.get(name) for name in models)
            page_counts = Counter(model_colours.values())
            usage = {colour: (run_counts[colour], page_counts[colour]) for colour in SERIES_COLOURS}
            model_colours.setdefault(model, min(usage, key=usage.__getitem__))
    return model_colours


def _build_run_report(report_data: ReportData) -> Part:
    manifest = report_data.manifest
    builders = {
        "locus": _build_training_report,
        "pairs": _build_training_report,
        "map": _build_map_or_scan_report,
        "scan": _build_map_or_scan_report,
        "transfer": analyses.build_transfer_report,
        "profile": analyses.build_profile_report,
    }
    summary, (first_section, *other_sections) = builders[manifest.kind](report_data)
    warnings = report_data.run.table("warnings").to_numpy()
    details = [*(f"Warning: {count:,} {reason}." for reason, count in warnings), *summary.details]
    subtitle = f"{manifest.kind} run of {datetime.fromtimestamp(manifest.created, UTC):%Y-%m-%d %H:%M} UTC"
    return Part(
        report_data.run.name,
        subtitle,
        Answer(summary.headline, details, summary.style),
        [first_section, *build_provenance_sections(report_data), *other_sections],
    )


def _build_training_report(report_data: ReportData) -> tuple[Answer, list[Section]]:
    module = locus if report_data.manifest.kind == "locus" else pairs
    verdict_section = Section("Verdicts", verdicts.build_verdict_blocks(report_data))
    return verdicts.build_answer(report_data), [verdict_section, *module.build_sections(report_data)]


def _build_map_or_scan_report(report_data: ReportData) -> tuple[Answer, list[Section]]:
    # These modules import the contact map model, which the other reports do not need.
    from loopcast.report.maps import build_map_report
    from loopcast.report.scan import build_scan_report
    from loopcast.runs.map_run import has_stored_map

    return (build_map_report if has_stored_map(report_data.run) else build_scan_report)(report_data)


def render_html(page: Sequence[Part]) -> str:
    """Render the page as HTML, with its figures as inline SVG."""
    file_names = {id(chart): name for name, chart in collect_charts(page).items()}
    with use_figure_style():
        return _load_template().render(
            parts=page, render_svg=_render_inline_svg, get_file_name=lambda chart: file_names[id(chart)]
        )


def collect_charts(page: Sequence[Part]) -> dict[str, Chart]:
    """Return every chart of the page, keyed by a unique file name without an extension."""
    charts_by_name: dict[str, Chart] = {}
    for part in page:
        for chart in _iter_charts(block for section in part.sections for block in section.blocks):
            name = f"{_sanitize_name(part.name)}_{_sanitize_name(chart.name)}"
            if name.lower() in map(str.lower, charts_by_name):  # file systems may ignore case
                name = f"{name}_{len(charts_by_name)}"
            charts_by_name[name] = chart
    return charts_by_name


def _sanitize_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-")[:_MAX_NAME_LENGTH] or "run"


def _iter_charts(blocks: Iterable[Block]) -> Iterator[Chart]:
    for block in blocks:
        if isinstance(block, CollapsibleSection):
            yield from _iter_charts(block.blocks)
        elif isinstance(block, Chart):
            yield block


def _render_inline_svg(chart: Chart) -> Markup:
    """Render an `svg` element without group ids and indentation. matplotlib escapes its text."""
    document = encode_chart(chart, "svg").decode()
    return Markup(re.sub(r'(?<=<g) id="[^"]*"|(?<=\n) +', "", document[document.index("<svg") :]))


@cache
def _load_template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("loopcast.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests["instance_of"] = lambda block, class_name: type(block).__name__ == class_name
    return environment.get_template("page.html")
