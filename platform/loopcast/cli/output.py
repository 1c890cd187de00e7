"""Printing results to stdout, and messages to stderr."""

import shutil
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import typer

from loopcast.cli.options import Format

if TYPE_CHECKING:
    import pandas as pd

_MAX_TERMINAL_ROW_COUNT = 500
_MAX_RECORD_COUNT = 30
_MAX_WIDTH_RATIO = 1.3  # terminal widths


def print_message(text: str) -> None:
    typer.echo(text, err=True)


def print_notes(notes: Iterable[tuple[str, int]]) -> None:
    for reason, count in notes:
        print_message(f"Note: {count:,} {reason}")


def print_table(table: pd.DataFrame, format: Format | None) -> None:
    """Print `table` in `format`. The default is aligned columns on a terminal, and TSV otherwise."""
    if format or not sys.stdout.isatty():
        from loopcast.formats.results import write_table

        write_table(table, sys.stdout, format or "tsv")
        sys.stdout.flush()
        return
    from pandas.api.types import is_numeric_dtype

    head = table.head(_MAX_TERMINAL_ROW_COUNT).astype(object)
    names = [_format_cell(name) for name in table.columns]
    rows = [list(map(_format_cell, row)) for row in head.where(head.notna(), None).itertuples(index=False)]
    widths = [max(map(len, column)) for column in zip(names, *rows, strict=True)]
    if (
        sum(widths) + 2 * len(widths) > _MAX_WIDTH_RATIO * shutil.get_terminal_size().columns
        and 0 < len(rows) <= _MAX_RECORD_COUNT
    ):
        _print_records(names, rows)
        return
    justifiers = [str.rjust if is_numeric_dtype(dtype) else str.ljust for dtype in table.dtypes]
    for row_index, row in enumerate([names, *rows]):
        line = "  ".join(
            justify(cell, width) for justify, cell, width in zip(justifiers, row, widths, strict=True)
        )
        typer.secho(line.rstrip(), bold=row_index == 0)
    if len(table) > len(head):
        print_message(f"The first {len(head):,} of {len(table):,} rows. For all, add --format or pipe them.")


def _print_records(names: list[str], rows: list[list[str]]) -> None:
    """Print each value on its own line, for a few rows that are too wide for the terminal."""
    for row in rows:
        for name, cell in zip(names, row, strict=True):
            if cell:
                typer.echo(f"{typer.style(name.rjust(max(map(len, names))), bold=True)}  {cell}")
        typer.echo()


def _format_cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3f}" if abs(value) >= 0.01 or value == 0 else f"{value:.2g}"
    return (
        ""
        if value is None
        else "".join(character if character.isprintable() else " " for character in str(value))
    )
