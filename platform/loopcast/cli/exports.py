"""The commands that write a run's results for other tools, and that compare two scans."""

from typing import Annotated

import typer

from loopcast.cli.options import FormatOption, ModelOption, RunArgument, StoreOption, TaskOption
from loopcast.cli.output import print_message, print_notes, print_table
from loopcast.core.notes import Notes
from loopcast.core.urls import is_archive_location

app = typer.Typer()


@app.command()
def export(
    run: RunArgument,
    out: Annotated[
        str,
        typer.Option(
            metavar="FILE",
            help="Ends in .bedpe, .bedgraph, .bw, .tsv, .meme, .loopcast, .cool, .mcool or .bed.",
        ),
    ],
    task: TaskOption = None,
    model: ModelOption = None,
    top: Annotated[
        int | None,
        typer.Option(metavar="N", help="Keep a scan's N most probable pairs; for .meme, N weights (25)."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    store: StoreOption = None,
) -> None:
    """Write a run's labels, scores, motifs or predicted map for IGV, HiGlass or Tomtom."""
    from loopcast.api.export import export

    notes = Notes()
    count = export(run, out, task=task or (), model=model, top=top, force=force, store=store, notes=notes)
    print_notes(notes)
    record_name = "run" if is_archive_location(out) else "record"
    print_message(f"Wrote {count:,} {record_name}{'' if count == 1 else 's'} to {out}")


@app.command()
def compare(
    first: Annotated[str, typer.Argument(metavar="SCAN", help="A finished scan of loops or of a map.")],
    second: Annotated[str, typer.Argument(metavar="SCAN", help="The scan to compare with it.")],
    min_probability: Annotated[
        float, typer.Option(metavar="NUMBER", help="Compare the loops that reach this in either scan.")
    ] = 0.1,
    all: Annotated[bool, typer.Option("--all", help="Also list what does not differ.")] = False,
    store: StoreOption = None,
    format: FormatOption = None,
) -> None:
    """List the loops or map regions that differ between two scans."""
    from loopcast.api.compare import compare

    notes = Notes()
    table = compare(first, second, min_probability=min_probability, all=all, store=store, notes=notes)
    print_notes(notes)
    print_table(table, format)
