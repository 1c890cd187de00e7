"""The HTML report that every job writes to its run's directory."""

from loopcast.report.page import build_parts, render_html
from loopcast.report.report_data import ReportData
from loopcast.store.run import Run

REPORT_FILE_NAME = "report.html"


def write_report(run: Run) -> None:
    """Write the report of `run`, all of whose tables must exist, `notes` included."""
    run.directory.write(REPORT_FILE_NAME, render_html(build_parts([ReportData(run)])).encode())
