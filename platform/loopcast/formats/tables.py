"""The reader that all text tables share."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from loopcast.core.errors import InputError
from loopcast.core.limits import MAX_ROWS
from loopcast.core.notes import Notes
from loopcast.core.types import Floats, Ints, Mask
from loopcast.formats.cells import SAMPLE_LINE_COUNT, SEPARATORS, count_values, iter_cell_blocks, split_line
from loopcast.formats.files import BLOCK_BYTES, get_file_name, iter_text_blocks
from loopcast.formats.kinds import require_table
from loopcast.formats.numbers import match_cells, parse_numbers

_MAX_INTEGER = 2**40  # above any coordinate or count
_HEAD_BYTES = 1 << 18
_COLUMN_NAME = re.compile(r"(chrom)?start1?|x1|pos|bp|seq1", re.IGNORECASE)
_AMBIGUOUS_NUMBER = r"[1-9]\d{0,2}\.\d{3}"
_AMBIGUOUS_PROBLEM = "may have a decimal point or a thousands mark. Write it without the point."
_ROW_NAMES_HEADER = re.compile(r"|Unnamed: 0|\.\.\.1")


@dataclass(frozen=True, eq=False)
class Table:
    """Rows of text cells. Columns are indexed from 0, and are converted on request.

    Attributes
    ----------
    location : the file, for messages
    rows : list array with the cells of each row
    lines : int64 array, shape (row_count,), each row's 1-based line number
    separator : the character between cells
    comments : the comment, track and browser lines above the first row
    header : the column names as written, or an empty list
    first : the number of cells before column 0, which are row names
    """

    location: str
    rows: pa.Array
    lines: Ints
    separator: str
    comments: list[str]
    header: list[str] = field(default_factory=list)
    first: int = 0

    def __len__(self) -> int:
        return len(self.lines)

    @cached_property
    def widths(self) -> Ints:
        """The number of cells in each row."""
        return np.diff(np.asarray(self.rows.offsets)) - self.first

    @cached_property
    def width(self) -> int:
        """The number of columns, up to the last that has a name or a value in the first rows."""
        return max(
            len(self.header),
            *(len(_strip_trailing_cells(self.get_row(i))) for i in range(min(len(self), SAMPLE_LINE_COUNT))),
        )

    @cached_property
    def names(self) -> list[str]:
        """The header in lower case, with letters and digits only."""
        return [re.sub(r"[^a-z0-9]", "", name.lower()) for name in self.header]

    @cached_property
    def head(self) -> Self:
        """The first 1,000 rows, from which a layout is detected."""
        return self.take(slice(1000))

    def take(self, rows: slice | Mask) -> Self:
        """Return the table with only `rows`."""
        selected_rows = self.rows[rows] if isinstance(rows, slice) else self.rows.filter(rows)
        return replace(self, rows=selected_rows, lines=self.lines[rows])

    def find(self, *patterns: str) -> int | None:
        """Return the first column whose entry in `names` matches, trying `patterns` in order; or None."""
        columns = (
            i for pattern in patterns for i, name in enumerate(self.names) if re.fullmatch(pattern, name)
        )
        return next(columns, None)

    def get_row(self, row: int) -> list[str]:
        """Return the cells of the row with index `row`."""
        return list(self.rows[row].as_py()[self.first :])

    def get_cells(self, column: int) -> pa.Array:
        """Return the cells of `column`, null in rows that are too short."""
        positions = np.asarray(self.rows.offsets)[:-1] + self.first + column
        return self.rows.values.take(pa.array(positions, mask=self.widths <= column))

    def make_error(self, row: int, message: str) -> InputError:
        """Return an `InputError` at the line of the row with index `row`."""
        return InputError.from_location(self.location, int(self.lines[row]), message)

    def reject_rows(self, is_invalid: Mask, column: int, problem: str) -> None:
        """Raise `InputError` at the first invalid row, if any. `problem` follows "'x' in column 2"."""
        if is_invalid.any():
            row = int(is_invalid.argmax())
            cell = "".join(self.get_row(row)[column : column + 1])
            quoted_cell = repr(cell[:40] + "..." * (len(cell) > 40)) if cell else "the empty cell"
            name = f" ({self.header[column]})" if column < len(self.header) else ""
            raise self.make_error(row, f"{quoted_cell} in column {self.first + column + 1}{name} {problem}")

    def require_width(self, width: int) -> None:
        """Raise `InputError` at the first row that has fewer than `width` cells."""
        is_short = self.widths < width
        if is_short.any():
            row = int(is_short.argmax())
            raise self.make_error(
                row,
                f"short row: it has {self.widths[row]} of the {width} columns needed, separated by "
                f"{SEPARATORS[self.separator]}. Complete or remove it, and check the file for truncation.",
            )

    def read_text(self, column: int) -> pd.Series:
        """Return `column` as text, empty in rows that are too short."""
        return pd.Series(pd.array(self.get_cells(column).fill_null(""), dtype="str"))

    def match_pattern(self, column: int, pattern: str) -> Mask:
        """Return whether each entire cell of `column` matches the regular expression `pattern`."""
        return match_cells(self.get_cells(column), f"^(?:{pattern})$")

    def try_read_numbers(self, column: int, *, whole: bool = False) -> tuple[Floats, Mask]:
        """Return the result of `parse_numbers` for `column`."""
        return parse_numbers(self.get_cells(column), whole=whole, decimal_comma=self.separator == ";")

    def read_numbers(self, column: int, *, missing: bool = False) -> Floats:
        """Return `column` as float64. With `missing`, cells such as `NA` are NaN rather than errors."""
        if not missing:
            self.require_width(column + 1)
        values, is_invalid = self.try_read_numbers(column)
        self.reject_rows(
            is_invalid if missing else np.isnan(values), column, "is not a number. Correct or remove the row."
        )
        return values

    def read_counts(self, column: int) -> Floats:
        """Return non-negative counts, NaN where missing. They may be fractional, as balanced counts are."""
        self.require_width(column + 1)
        values, is_invalid = self.try_read_numbers(column, whole=True)
        self.reject_rows(
            is_invalid | (values < 0) | np.isinf(values),
            column,
            "is not a count. Give raw counts, not logarithms.",
        )
        if self.separator != ";" and not (values >= 1000).any():
            has_point = self.match_pattern(column, r".*\..*")
            is_ambiguous = self.match_pattern(column, _AMBIGUOUS_NUMBER)
            if not has_point.all() and (has_point == is_ambiguous).all():
                self.reject_rows(is_ambiguous, column, _AMBIGUOUS_PROBLEM)
        return values

    def read_integers(self, column: int, *, lowest: int = 0) -> Ints:
        """Return integers in any notation as int64. A value below `lowest` is an error."""
        self.require_width(column + 1)
        values, _ = self.try_read_numbers(column, whole=True)
        if self.separator != ";" and not (values >= 1000).any():
            self.reject_rows(self.match_pattern(column, _AMBIGUOUS_NUMBER), column, _AMBIGUOUS_PROBLEM)
        self.reject_rows(
            values != np.floor(values), column, "is not a whole number. Correct or remove the row."
        )
        self.reject_rows(values < lowest, column, f"is below {max(lowest, 0)}. Correct or remove the row.")
        self.reject_rows(values > _MAX_INTEGER, column, "is too large. Correct or remove the row.")
        return values.astype(np.int64)


def _strip_trailing_cells(cells: list[str]) -> list[str]:
    while cells and not cells[-1]:
        cells = cells[:-1]
    return cells


def _check_row_limit(location: str, max_row_count: int, skipped_line_count: int) -> None:
    """Reject an oversized table by counting its lines, which is much faster than parsing them."""
    row_count = -skipped_line_count
    for block in iter_text_blocks(location):
        row_count += block.count("\n")
        if row_count > max_row_count:
            message = f"the table exceeds the limit of {max_row_count:,} rows. Filter it, or split it."
            raise InputError.from_location(location, None, message)


def read_grid(
    location: str, *, head: bool = False, max_column_count: int | None = None, max_row_count: int = MAX_ROWS
) -> Table:
    """Read every row of a file, without detecting a header or row names. See `read_table`."""
    require_table(location)
    blocks = []
    row_count = 0
    is_limit_checked = head
    for block in iter_cell_blocks(
        location, max_column_count=max_column_count, block_size=_HEAD_BYTES if head else BLOCK_BYTES
    ):
        blocks.append(block)
        row_count += len(block.lines)
        if not is_limit_checked and row_count > max_row_count // 25:
            _check_row_limit(location, max_row_count, int(block.lines[-1]) - row_count + 1)
            is_limit_checked = True
        if head and row_count > 2:
            break
    rows = pa.concat_arrays([block.rows for block in blocks])
    lines = np.concatenate([block.lines for block in blocks])
    return Table(location, rows, lines, blocks[0].separator, blocks[0].comments)


def _is_data_row(cells: list[str], width: int) -> bool:
    """Return whether a row is neither a title nor a header. pandas numbers unnamed columns from 0."""
    nonempty_cells = [cell for cell in cells if cell]
    is_numbered_header = len(cells) > 3 and nonempty_cells == [str(i) for i in range(len(nonempty_cells))]
    if len(nonempty_cells) == 2 and all(re.fullmatch("[ACGTN]+|[acgtn]+", cell) for cell in nonempty_cells):
        return True  # sequences too short to count as values
    is_title = len(nonempty_cells) == 1 < width and nonempty_cells[0].isdigit()
    return count_values(nonempty_cells) > 0 and not (
        is_numbered_header or is_title or _is_header_row(nonempty_cells)
    )


def _is_header_row(cells: list[str]) -> bool:
    return any(_COLUMN_NAME.fullmatch(cell) for cell in cells) and count_values(cells) < 2


def _find_first_data_row(sample: list[list[str]]) -> int | None:
    """Return the first data row's index. Rows above a clear header are titles, even with a number."""
    width = sorted(map(len, sample))[len(sample) // 2]
    header_index = next((i for i, cells in enumerate(sample) if _is_header_row(cells) and len(cells) > 2), 0)
    title_count = header_index if all(count_values(cells) < 2 for cells in sample[:header_index]) else 0
    return next((i for i in range(title_count, len(sample)) if _is_data_row(sample[i], width)), None)


def _find_commented_header(grid: Table, width: int) -> list[str]:
    for comment in reversed(grid.comments[-SAMPLE_LINE_COUNT:]):
        for separator in (grid.separator, " "):
            cells = _strip_trailing_cells(
                split_line(comment[:100_000].replace("#", "", 1).strip(" "), separator)
            )
            has_table_width = len(cells) == width > 1 and separator != " " and not count_values(cells)
            if has_table_width or (_is_header_row(cells) and len(cells) >= width - 1):
                return cells
    return []


def _skip_row_names(table: Table) -> Table:
    """Skip R's row names, which the header omits, and pandas's, whose header cell is empty."""
    if table.header and _ROW_NAMES_HEADER.fullmatch(table.header[0]):
        return replace(table, header=table.header[1:], first=1)
    if table.header and len(table.header) + 1 == table.width <= table.head.widths.min():
        row_names = table.head.read_text(0)
        if row_names.is_unique and (row_names.str.isdigit().all() or not count_values(table.get_row(0)[1:2])):
            return replace(table, first=1)
    return table


def _reject_long_rows(table: Table) -> None:
    """Reject a row with extra cells, which an unquoted separator inside a cell would cause."""
    width = max(len(table.header), int(np.median(table.widths)))
    if table.separator != "\t" and (table.header or table.separator != " ") and table.widths.max() > width:
        problem = f"lies past the {width} columns of the table. Quote cells that hold a separator."
        table.reject_rows(table.match_pattern(width, ".+"), width, problem)


def read_table(
    location: str,
    notes: Notes,
    *,
    head: bool = False,
    max_column_count: int | None = None,
    max_row_count: int = MAX_ROWS,
) -> Table:
    """Read the data rows of a table, and its header if it has one. There is at least one row.

    Only numbers, regions and DNA distinguish data from a header, since a header may begin with `chr1`.

    Parameters
    ----------
    location : a delimited text file
    notes : counts the skipped title lines and repeated headers
    head : read only the first 256 kB
    max_column_count : later cells of a row may be dropped
    max_row_count : a longer table is an `InputError`
    """
    grid = read_grid(location, head=head, max_column_count=max_column_count, max_row_count=max_row_count)
    return extract_table(grid, notes)


def iter_table_blocks(head: Table, notes: Notes, *, max_column_count: int | None = None) -> Iterator[Table]:
    """Read the table whose first rows are `head` a few megabytes at a time, with no limit on its rows."""
    for block in iter_cell_blocks(head.location, max_column_count=max_column_count):
        table = replace(head, rows=block.rows, lines=block.lines).take(block.lines >= head.lines[0])
        if head.header and len(table):
            table = _drop_repeated_headers(table, head.header, notes)
        if len(table):
            _reject_long_rows(table)
            yield table


def extract_table(grid: Table, notes: Notes) -> Table:
    """Separate the data rows of `read_grid`'s result from its titles, header and row names."""
    sample = [_strip_trailing_cells(grid.get_row(i)) for i in range(min(len(grid), SAMPLE_LINE_COUNT))]
    first_row = _find_first_data_row(sample)
    if first_row is None:
        if len(grid) == 1:
            raise grid.make_error(0, "the file holds a header and no rows. Check the step that wrote it.")
        raise grid.make_error(
            0, "no row holds coordinates, numbers or DNA. Check that this is the right file."
        )
    header = max(sample[:first_row], key=lambda cells: (_is_header_row(cells), len(cells)), default=[])
    if 2 * len(header) <= len(sample[first_row]):
        header = []
    notes.add(
        f"lines of {get_file_name(grid.location)} skipped: text above the table", first_row - bool(header)
    )
    table = grid.take(slice(first_row, None))
    if header:
        table = _drop_repeated_headers(table, header, notes)
    header = header or _find_commented_header(grid, len(sample[first_row]))
    table = _skip_row_names(replace(table, header=header))
    _reject_long_rows(table)
    return table


def _drop_repeated_headers(table: Table, header: list[str], notes: Notes) -> Table:
    """Drop the copies of the header that concatenated files contain."""
    is_repeat = np.ones(len(table), np.bool_)
    is_repeat[0] = False
    for column, name in reversed(list(enumerate(header))):
        is_repeat &= np.asarray(pc.equal(table.get_cells(column), name).fill_null(False))
        if not is_repeat.any():
            return table
    notes.add(f"lines of {get_file_name(table.location)} skipped: the header repeated", is_repeat.sum())
    return table.take(~is_repeat)
