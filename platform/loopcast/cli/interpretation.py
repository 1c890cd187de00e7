"""The commands `explain` and `variants`."""

import io
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from loopcast.cli.options import (
    Format,
    FormatOption,
    GenomeOption,
    ModelOption,
    RunArgument,
    StoreOption,
    TaskOption,
    TrackOption,
)
from loopcast.cli.output import print_message, print_notes, print_table
from loopcast.core.notes import Notes

if TYPE_CHECKING:
    import pandas as pd

app = typer.Typer()
_TERMINAL_COLUMNS = [
    *("haplotype", "chrom", "pos", "start", "end", "id", "variant_type", "start1", "start2"),
    *("ref_probability", "alt_probability", "effect", "map_mse", "insulation_change", "percentile", "status"),
]


@app.command()
def explain(
    run: RunArgument,
    region: Annotated[str, typer.Option("--region", metavar="REGION", help="The bases to explain.")],
    genome: GenomeOption = None,
    partner: Annotated[
        str | None, typer.Option(metavar="REGION", help="The other anchor; a pair run needs it.")
    ] = None,
    track: TrackOption = None,
    task: TaskOption = None,
    model: ModelOption = None,
    out: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Ends in .tsv, .bw or .bedgraph; for a logo, .svg, .pdf or .png."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    store: StoreOption = None,
    format: FormatOption = None,
) -> None:
    """Give each base of a region its part in a model's score."""
    from loopcast.api.explain import explain, summarize_attributions

    notes = Notes()
    table = explain(
        run,
        genome=genome or (),
        region=region,
        partner=partner,
        track=track or (),
        task=task or (),
        model=model,
        out=out,
        force=force,
        store=store,
        notes=notes,
    )
    if out is None or format or not sys.stdout.isatty():
        print_table(table, format)
    print_notes(notes)
    print_message("\n".join(summarize_attributions(table)))
    if out is not None:
        print_message(f"Wrote {len(table):,} bases to {out}")


@app.command()
def variants(
    run: RunArgument,
    vcf: Annotated[
        str, typer.Argument(metavar="VCF", help="VCF, BCF, a GWAS or eQTL table, or chrom start end type.")
    ],
    genome: GenomeOption = None,
    track: TrackOption = None,
    task: TaskOption = None,
    model: ModelOption = None,
    loops: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILE", help="The pairs to score. May be repeated. [default: the run's positives]"
        ),
    ] = None,
    top: Annotated[
        int | None,
        typer.Option(metavar="N", help="For a scan, use its N most probable pairs. [default: 1000]"),
    ] = None,
    sample: Annotated[
        str | None, typer.Option(metavar="NAME", help="Apply this sample's variants together, by haplotype.")
    ] = None,
    genes: Annotated[
        str | None, typer.Option(metavar="FILE", help="BED of genes; names those affected.")
    ] = None,
    engine: Annotated[Literal["ray", "inline"], typer.Option(help="Where a large file is scored.")] = "ray",
    cpus: Annotated[int | None, typer.Option(min=1, metavar="N", help="Cores to use. [default: all]")] = None,
    store: StoreOption = None,
    format: FormatOption = None,
) -> None:
    """Predict the loops, contacts or map that each variant changes."""
    from loopcast.api.variants import iter_variant_tables
    from loopcast.workflows.progress import ProgressDisplay

    notes = Notes()
    tables = iter_variant_tables(
        run,
        vcf,
        genome=genome or (),
        track=track or (),
        task=task or (),
        model=model,
        loops=loops or (),
        top=top,
        sample=sample,
        genes=genes,
        engine=engine,
        cpus=cpus,
        store=store,
        notes=notes,
        display=ProgressDisplay(),
    )
    if format or not sys.stdout.isatty():
        _print_consecutive_tables(tables, format or "tsv")
    else:
        import pandas as pd

        print_table(pd.concat(table.filter(_TERMINAL_COLUMNS) for table in tables), None)
        print_message("These are the main columns. For all, send the output to a file or add --format.")
    print_notes(notes)


def _print_consecutive_tables(tables: Iterable[pd.DataFrame], format: Format) -> None:
    """Print tables of the same columns as one, holding only one at a time."""
    from loopcast.formats.results import write_table

    def format_table(table: pd.DataFrame) -> str:
        text = io.StringIO()
        write_table(table, text, format)
        return text.getvalue()

    footer = "]\n" if format == "json" else ""
    has_rows = False
    for index, table in enumerate(tables):
        header = format_table(table[:0]).removesuffix(footer)
        if index == 0:
            sys.stdout.write(header)
        if format == "json" and has_rows and len(table):
            sys.stdout.write(",\n ")
        sys.stdout.write(format_table(table).removeprefix(header).removesuffix(footer))
        has_rows = has_rows or len(table) > 0
    sys.stdout.write(footer)
    sys.stdout.flush()
