"""Recognizing tables with one region on each row: BED, narrowPeak, broadPeak and bedGraph."""

import re

import numpy as np

from loopcast.formats.columns import (
    MAX_CHROM_NUMBER,
    ROLE_PATTERNS,
    IntervalColumns,
    compute_equal_fraction,
    drop_row_names,
    find_named_intervals,
    is_numeric,
    is_row_number_column,
    sample_column_values,
)
from loopcast.formats.kinds import get_explicit_format
from loopcast.formats.tables import Table

_BED_COLUMNS = IntervalColumns(0, 1, 2)
_GENERATED_NAME = r"(v|x|col|column|field|unnamed)?\d*"  # from R, pandas or a spreadsheet
_START_NAME = re.compile(f"{ROLE_PATTERNS['start'].pattern}|from|left|beg|{_GENERATED_NAME}")
_END_NAME = re.compile(f"{ROLE_PATTERNS['end'].pattern}|to|right|{_GENERATED_NAME}")
_INTEGER_LIST = r"\d+(,\d+)*,?"


def find_region_columns(table: Table) -> tuple[Table, IntervalColumns]:
    """Return the table without any row names, and the columns of its regions."""
    if get_explicit_format(table.location):
        return table, _BED_COLUMNS
    intervals = find_named_intervals(table)
    return (table, intervals[0]) if intervals else (drop_row_names(table), _BED_COLUMNS)


def _has_block_columns(table: Table) -> bool:
    """Return whether columns 7 to 12 are those of BED12 or gappedPeak."""
    patterns = {6: r"\d+", 7: r"\d+", 8: _INTEGER_LIST, 10: _INTEGER_LIST, 11: r"0(,\d+)*,?"}
    return all(table.head.match_pattern(column, pattern).all() for column, pattern in patterns.items())


def is_peaks(table: Table) -> bool:
    """Return whether the first nine columns are those of narrowPeak or broadPeak."""
    if format_name := get_explicit_format(table.location):
        return format_name in ("narrowpeak", "broadpeak")
    if table.width < 9 or not is_numeric(table, 1, 2, 6) or _has_block_columns(table):
        return False
    has_signal = (sample_column_values(table, 6) < sample_column_values(table, 1)).any()  # no thickStart
    return bool(has_signal and table.head.match_pattern(5, r"[.+*-]?").all())


def is_bedgraph(table: Table) -> bool:
    """Return whether a fourth and last column holds values, rather than numeric row names."""
    if any("type=bedGraph" in comment for comment in table.comments):
        return True
    if table.width != 4 or not is_numeric(table, 3) or table.find("name|id") is not None:
        return False
    values = sample_column_values(table, 3)
    are_identifiers = len(values) >= 20 and (values % 1 == 0).all() and len(np.unique(values)) == len(values)
    return not (are_identifiers or is_row_number_column(table, 3))


def _has_second_position(table: Table) -> bool:
    """Return whether a later column repeats the chromosome before a position, as in a table of pairs."""
    return any(
        compute_equal_fraction(table, 0, column) >= 0.5
        and (sample_column_values(table, column + 1) > MAX_CHROM_NUMBER).mean() >= 0.5
        for column in range(3, min(table.width - 1, 50))
    )


def is_region_table(table: Table) -> bool:
    """Return whether the header names one region, or the columns fit BED and no other layout."""
    if find_named_intervals(table):
        return True
    table = drop_row_names(table)
    if not is_numeric(table, 1, 2):
        return False
    if len(table.names) >= 3:
        return bool(_START_NAME.fullmatch(table.names[1]) and _END_NAME.fullmatch(table.names[2]))
    return is_peaks(table) or not _has_second_position(table)
