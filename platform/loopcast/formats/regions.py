"""Reading BED, narrowPeak and bedGraph files."""

import numpy as np
import pandas as pd

from loopcast.core.intervals import compute_midpoints
from loopcast.core.notes import Notes
from loopcast.core.types import Ints
from loopcast.formats.columns import IntervalColumns, is_numeric, read_interval
from loopcast.formats.detect import require_file_kind
from loopcast.formats.kinds import get_explicit_format
from loopcast.formats.region_layouts import find_region_columns as find_region_columns
from loopcast.formats.region_layouts import is_peaks as is_peaks
from loopcast.formats.tables import Table, read_table

_SUMMIT_COLUMN = 9  # of narrowPeak


def read_region_table(location: str, notes: Notes) -> tuple[Table, IntervalColumns]:
    """Return the table of a file with one region on each row, and the columns of the regions."""
    require_file_kind(location, ("regions", "bedgraph"), "a table with one region on each row", "bed")
    return find_region_columns(read_table(location, notes))


def _is_offset_column(table: Table, column: int, lengths: Ints) -> bool:
    offsets = table.try_read_numbers(column, whole=True)[0]
    return bool(((offsets % 1 == 0) & (offsets >= -1) & (offsets <= lengths)).all())


def _find_summit_offset_column(table: Table, lengths: Ints) -> int | None:
    """Return the column that gives each summit in bp from its peak's start, if there is one."""
    if table.find("signal(value)?") is not None and (column := table.find("peak")) is not None:
        return column
    if (column := table.find("relsummit|summit(offset)?")) is not None and _is_offset_column(
        table, column, lengths
    ):
        return column
    if format_name := get_explicit_format(table.location):
        return _SUMMIT_COLUMN if format_name == "narrowpeak" and table.width > _SUMMIT_COLUMN else None
    if not is_peaks(table) or not is_numeric(table, _SUMMIT_COLUMN):
        return None
    is_narrow_peak = table.width == _SUMMIT_COLUMN + 1 or _is_offset_column(table, _SUMMIT_COLUMN, lengths)
    return _SUMMIT_COLUMN if is_narrow_peak else None


def _read_summits(table: Table, regions: pd.DataFrame) -> Ints:
    starts = regions["start"].to_numpy()
    lengths = regions["end"].to_numpy() - starts
    if (column := table.find("abssummit")) is not None:
        offsets = table.read_integers(column, lowest=1) - 1 - starts
    elif (column := _find_summit_offset_column(table, lengths)) is not None:
        offsets = table.read_integers(column, lowest=-1)
    elif (column := table.find("summit")) is not None and is_numeric(table, column):
        positions = table.try_read_numbers(column, whole=True)[0]
        is_inside = (positions >= starts) & (positions <= starts + lengths)
        offsets = np.where(is_inside, positions - starts, -1).astype(np.int64)
    else:
        return compute_midpoints(regions)
    problem = "is a summit outside its peak. Count it from the start, or write -1."
    table.reject_rows(offsets > lengths, column, problem)
    return np.where(offsets < 0, compute_midpoints(regions), starts + offsets)


def extract_regions(table: Table, columns: IntervalColumns) -> pd.DataFrame:
    """Return the DataFrame of `read_regions` from the result of `read_region_table`."""
    regions = read_interval(table, columns)
    regions = regions.assign(summit=_read_summits(table, regions), line=table.lines)
    name_column = table.find("name", "id")
    if name_column is None and not table.header and table.width > 3:
        name_column = 3
    if name_column is not None:
        regions["name"] = table.read_text(name_column)
    return regions


def read_regions(location: str, notes: Notes) -> pd.DataFrame:
    """Read every row of a BED or peak file, in file order. `notes` counts skipped title lines.

    Returns
    -------
    DataFrame with chrom, start, end, summit, the 1-based `line`, and `name` if the file has one.
    The summit is a 0-based position on the chromosome: the file's, or else the midpoint.
    """
    return extract_regions(*read_region_table(location, notes))


def read_bedgraph(location: str, notes: Notes) -> pd.DataFrame:
    """Return chrom, start, end, line and value for every row, in file order. A missing value is NaN."""
    table, columns = read_region_table(location, notes)
    regions = read_interval(table, columns)
    value_column = table.find("(data)?value", "counts?", "score")
    if value_column is None:
        value_column = min(set(range(4)) - set(columns))
    table.require_width(value_column + 1)
    return regions.assign(line=table.lines, value=table.read_numbers(value_column, missing=True))
