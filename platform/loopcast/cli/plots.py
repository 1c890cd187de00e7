"""The command that draws one region."""

from typing import Annotated

import typer

from loopcast.cli.options import GenomeOption, RunArgument, StoreOption, TrackOption
from loopcast.cli.output import print_message, print_notes
from loopcast.core.notes import Notes

app = typer.Typer()


@app.command()
def plot(
    run: RunArgument,
    region: Annotated[str, typer.Option("--region", metavar="REGION", help="Such as chr21:28Mb-32Mb.")],
    out: Annotated[str, typer.Option(metavar="FILE", help="Ends in .png, .svg or .pdf.")],
    genome: GenomeOption = None,
    track: TrackOption = None,
    contacts: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="The observed map. [default: the run's own, without --genome]"),
    ] = None,
    genes: Annotated[str | None, typer.Option(metavar="FILE", help="BED of genes to draw.")] = None,
    variant: Annotated[
        str | None,
        typer.Option(
            "--variant", metavar="VARIANT", help="Draw both alleles of chr1:1001:A:G or chr1:1001-2000:DEL."
        ),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    store: StoreOption = None,
) -> None:
    """Draw a region of a map run or its scan: as stored, or predicted anew from --genome."""
    from loopcast.api.plot import plot

    notes = Notes()
    plot(
        run,
        region,
        out,
        genome=genome or (),
        track=track or (),
        contacts=contacts or (),
        genes=genes,
        variant=variant,
        force=force,
        store=store,
        notes=notes,
    )
    print_notes(notes)
    print_message(f"Wrote {out}")
