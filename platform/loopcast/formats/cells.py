"""Splitting a text file into rows of cells."""

import csv
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loopcast.core.errors import InputError
from loopcast.core.limits import MAX_LINE_BYTES
from loopcast.core.types import Ints
from loopcast.formats.files import BLOCK_BYTES, iter_line_blocks
from loopcast.formats.numbers import match_cells

SAMPLE_LINE_COUNT = 40  # the lines that decide the separator and the header
SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}
_TEXT = pa.large_string()
_COMMENT_LINE = r'^\s*"?(#|```|(track|browser)([\s,;"]|$)|sep=.$)'
_SPREADSHEET_ERROR = r'^"?#(N/A|DIV/0!|VALUE!|REF!|NAME\?|NUM!|NULL!)'  # a spreadsheet's, and no comment
_BLANK_LINE = r'^[\s,;"\x1a]*$'
_DATA_VALUE = re.compile(
    r"[+-]?\.?\d+([.,'_\u00a0\u202f]\d+| \d{3})*\.?(e[+-]?\d+)?|nan?"  # a number
    r"|[^\s,:]+[:,]\d[\d,]*[-,]\d[\d,.]*"  # a region
    r"|[acgtn]{4}[acgtnrykmswbdhv]*",  # a sequence
    re.IGNORECASE,
)


class CellBlock(NamedTuple):
    """Consecutive rows of a file."""

    rows: pa.Array  # a list of text cells for each row
    lines: Ints  # each row's line, from 1
    comments: list[str]  # those above the first row
    separator: str


def count_values(cells: Sequence[str]) -> int:
    """Count the cells that hold a number, a region or DNA, and so cannot be column names."""
    return sum(_DATA_VALUE.fullmatch(cell[:200]) is not None for cell in cells)


def split_line(line: str, separator: str) -> list[str]:
    """Split one line into stripped, unquoted cells. A space as `separator` stands for any whitespace."""
    if separator == " ":
        line = line.replace("\t", " ").strip()
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def _choose_separator(lines: list[str]) -> str:
    """Return the separator that yields the most data values, preferring tabs wherever they yield enough."""
    ranks = {}
    for separator in SEPARATORS:
        if any(separator in line.strip() for line in lines):
            cells = [cell for line in lines for cell in split_line(line[:100_000], separator)]
            ranks[separator] = count_values(cells), -len(cells)
            if separator == "\t" and 2 * count_values(cells) >= len(lines):
                return separator
    return max(ranks, key=ranks.__getitem__, default="\t")


def _split_unquoted(lines: pa.Array, separator: str, max_column_count: int | None) -> pa.Array:
    if separator == " ":
        return pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines), max_splits=max_column_count)
    return pc.split_pattern(lines, separator, max_splits=max_column_count)


def _split_quoted(
    location: str, lines: pa.Array, line_numbers: Ints, separator: str
) -> tuple[pa.Array, Ints]:
    """Split rows whose quoted cells may hold separators and line breaks. Return each row's first line too."""
    if separator == " ":
        lines = pc.replace_substring(pc.ascii_trim_whitespace(lines), "\t", " ")
    csv.field_size_limit(MAX_LINE_BYTES)
    terminated_lines = (f"{line}\n" for line in lines.to_pylist())
    reader = csv.reader(terminated_lines, delimiter=separator, skipinitialspace=True, strict=True)
    rows = []
    row_starts = [0]
    try:
        for row in reader:
            rows.append(row)
            row_starts.append(reader.line_num)
    except csv.Error:
        message = 'a quoted field does not end at a separator. Close or remove its quote (").'
        raise InputError.from_location(location, int(line_numbers[row_starts[-1]]), message) from None
    return pa.array(rows, pa.list_(_TEXT)), line_numbers[row_starts[:-1]]


def _split_lines(
    location: str, lines: pa.Array, line_numbers: Ints, separator: str, max_column_count: int | None
) -> tuple[pa.Array, Ints]:
    lines = pc.ascii_trim(lines, " " if separator == "\t" else " \t")
    rows = _split_unquoted(lines, separator, max_column_count)
    rows = rows if max_column_count is None else pc.list_slice(rows, 0, max_column_count)
    cells = pc.utf8_trim_whitespace(rows.values)
    is_quoted = pc.starts_with(cells, '"')
    if pc.any(is_quoted).as_py():
        if match_cells(cells.filter(is_quoted), '^"[^"]*"$').all():
            cells = pc.if_else(is_quoted, pc.ascii_trim(cells, '"'), cells)
        else:
            rows, line_numbers = _split_quoted(location, lines, line_numbers, separator)
            cells = rows.values
        cells = pc.utf8_trim_whitespace(cells)
    return pa.ListArray.from_arrays(rows.offsets, cells), line_numbers


def _replace_spaces_with_tabs(lines: pa.Array) -> pa.Array:
    """Convert the space-separated rows of an otherwise tab-separated file."""
    uses_spaces = pc.invert(pc.match_substring(lines, "\t"))
    if not pc.any(uses_spaces).as_py():
        return lines
    uses_spaces = pc.and_(uses_spaces, pc.match_substring_regex(lines, r"\S +\d+ +\d"))
    converted_lines = pc.replace_substring_regex(pc.ascii_trim(lines.filter(uses_spaces), " "), " +", "\t")
    return pc.replace_with_mask(lines, uses_spaces, converted_lines)


def iter_cell_blocks(
    location: str, *, max_column_count: int | None = None, block_size: int = BLOCK_BYTES
) -> Iterator[CellBlock]:
    """Yield a file's rows in blocks, without comments, blank rows and quotes.

    Parameters
    ----------
    location : a text file, which must have at least one row
    max_column_count : later cells of a row may be dropped
    block_size : approximate number of characters in a block
    """
    first_line_number = 1
    separator = ""
    comments: list[str] = []
    for text in iter_line_blocks(location, block_size):
        lines = pc.split_pattern(pa.array([text.replace("\ufeff", "")], _TEXT), "\n").values
        data_indices = np.flatnonzero(
            ~match_cells(lines, f"{_COMMENT_LINE}|{_BLANK_LINE}") | match_cells(lines, _SPREADSHEET_ERROR)
        )
        line_numbers = data_indices + first_line_number
        first_line_number = first_line_number + len(lines)
        if not separator:
            leading_lines = lines[: data_indices[0]] if len(data_indices) else lines
            comments += leading_lines.filter(match_cells(leading_lines, _COMMENT_LINE)).to_pylist()
        if len(data_indices):
            lines = lines.take(data_indices) if len(data_indices) < len(lines) else lines
            separator = separator or _choose_separator(lines[:SAMPLE_LINE_COUNT].to_pylist())
            lines = _replace_spaces_with_tabs(lines) if separator == "\t" else lines
            yield CellBlock(
                *_split_lines(location, lines, line_numbers, separator, max_column_count), comments, separator
            )
    if not separator:
        cause = "holds only a header or comments, and no rows" if comments else "is empty"
        raise InputError.from_location(location, None, f"the file {cause}. Check the step that wrote it.")
