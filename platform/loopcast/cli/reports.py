"""The command that draws reports."""

from typing import Annotated

import typer

from loopcast.cli.options import StoreOption
from loopcast.cli.output import print_message

app = typer.Typer()


@app.command()
def report(
    runs: Annotated[list[str], typer.Argument(metavar="RUN...", help="Finished runs. Several are compared.")],
    out: Annotated[
        str, typer.Option(metavar="FILE.html", help="Where to write the page.")
    ] = "loopcast-report.html",
    task: Annotated[
        list[str] | None,
        typer.Option(metavar="REGION", help="A locus to show in detail, or all. May be repeated."),
    ] = None,
    figures: Annotated[
        str | None, typer.Option(metavar="FOLDER", help="Also write every figure there, as SVG and PDF.")
    ] = None,
    store: StoreOption = None,
) -> None:
    """Draw one self-contained page for a run, or for several side by side."""
    from loopcast.api.report import make_report

    make_report(runs, out, task=task or (), figures=figures, store=store)
    print_message(f"Wrote {out}" + (f", and its figures in {figures}" if figures else ""))
