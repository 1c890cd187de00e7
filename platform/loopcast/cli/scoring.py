"""The commands that score files, and make no run."""

from typing import Annotated, Literal

import typer

from loopcast.cli.options import (
    FormatOption,
    GenomeOption,
    ModelOption,
    RunArgument,
    StoreOption,
    TaskOption,
    TrackOption,
)
from loopcast.cli.output import print_message, print_notes, print_table
from loopcast.core.errors import InputError
from loopcast.core.notes import Notes
from loopcast.core.regions import parse_size

app = typer.Typer()


@app.command()
def predict(
    run: RunArgument,
    input: Annotated[
        str, typer.Argument(metavar="INPUT", help="BED, BEDPE, FASTA, or a table of sequence pairs.")
    ],
    genome: GenomeOption = None,
    track: TrackOption = None,
    task: TaskOption = None,
    model: ModelOption = None,
    store: StoreOption = None,
    format: FormatOption = None,
) -> None:
    """Score each row of a file with a run's model."""
    from loopcast.api.predict import predict

    notes = Notes()
    table = predict(
        run,
        input,
        genome=genome or (),
        track=track or (),
        task=task or (),
        model=model,
        store=store,
        notes=notes,
    )
    print_notes(notes)
    print_table(table, format)


@app.command()
def kernel(
    out: Annotated[str, typer.Option(metavar="FILE.npy", help="Where to write the matrix.")],
    fasta: Annotated[str | None, typer.Option(metavar="FILE", help="The sequences.")] = None,
    genome: GenomeOption = None,
    regions: Annotated[
        str | None, typer.Option(metavar="FILE", help="BED of the regions of --genome.")
    ] = None,
    k: Annotated[int, typer.Option("--k", help="The length of a k-mer.")] = 3,
    odh_distance: Annotated[int, typer.Option(help="The farthest that paired k-mers lie apart.")] = 100,
    strand: Annotated[Literal["forward", "both"], typer.Option(help="The strands to count.")] = "forward",
    raw: Annotated[bool, typer.Option("--raw", help="Write exact integer products, not cosines.")] = False,
    cpus: Annotated[int | None, typer.Option(min=1, help="Cores to use. [default: all]")] = None,
) -> None:
    """Write the ODH kernel of some sequences as a NumPy matrix."""
    from loopcast.api.odh import write_kernel
    from loopcast.kernels.params import OdhParams

    notes = Notes()
    odh = OdhParams(k, odh_distance, strand)
    size = write_kernel(
        out, odh, notes, fasta=fasta, genome=genome or (), regions=regions, normalize=not raw, threads=cpus
    )
    print_notes(notes)
    print_message(f"Wrote a kernel of {size:,} by {size:,} to {out}")


@app.command()
def check(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Any input or job file.")],
    genome: GenomeOption = None,
    resolution: Annotated[
        str | None, typer.Option(metavar="SIZE", help="The bin size to read maps at.")
    ] = None,
    min_count: Annotated[int | None, typer.Option(help="Keep loops with at least this many reads.")] = None,
    fdr: Annotated[
        float | None, typer.Option(help="Keep loops at or under this false discovery rate.")
    ] = None,
    format: FormatOption = None,
) -> None:
    """Say what each file is, how it will be read, and whether it fits the genome."""
    from loopcast.api.check import check

    size = parse_size(resolution) if resolution else None
    table = check(files, genome or (), resolution=size, min_count=min_count, fdr=fdr)
    print_table(table, format)
    if problems := [problem for problem in table["problem"].dropna() if problem]:
        raise InputError("\n".join(problems))
