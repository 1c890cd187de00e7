"""Finding and reading the columns of a table that hold intervals."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from loopcast.core.types import Floats
from loopcast.formats.tables import Table

ROLE_PATTERNS = {  # the two groups form the key that the columns of one interval share
    "start": re.compile(r"(.*?)(?:chrom|chr)?(?:start|begin)(?:pos|position)?(?:bp)?(.*)"),
    "end": re.compile(r"(.*?)(?:chrom|chr)?(?:end|stop)(?:pos|position)?(?:bp)?([12abij]?)"),
    "chrom": re.compile(r"(.*?)(?:chromosome|chrom|chr|seqnames|seqname|contig|scaffold)(?:name)?(.*)"),
}
_ONE_BASED_HEADER = re.compile(
    r"\bseqnames([12]?) start\1 end\1 width\1\b"
    r"|\bchr start end length (abssummit|summit|pileup)\b"
    r"|^(peakid\w*|namecmd\w*|geneid) chr start end strand\b"
)
_SYNONYMS = {
    "x1": "start1",
    "x2": "end1",
    "y1": "start2",
    "y2": "end2",
    "s1": "start1",
    "e1": "end1",
    "s2": "start2",
    "e2": "end2",
}
_REPEATED_KEY = "'"  # of the second interval in `chr start end chr start end`
MAX_CHROM_NUMBER = 99  # a larger number is a position


class IntervalColumns(NamedTuple):
    """The 0-based column indices of one interval."""

    chrom: int
    start: int
    end: int


def find_named_intervals(table: Table) -> list[IntervalColumns]:
    """Return the intervals that the header names, such as `bait_chr, bait_start, bait_end`, in any order."""
    columns_by_key: dict[str, dict[str, int]] = {}
    for column, name in enumerate(table.names):
        for role, pattern in ROLE_PATTERNS.items():
            if match := pattern.fullmatch(_SYNONYMS.get(name, name)):
                key = match[1] + match[2]
                if name in table.names[:column]:
                    key += _REPEATED_KEY
                columns_by_key.setdefault(key, {}).setdefault(role, column)
                break
    lone_chrom_keys = [key for key, roles in columns_by_key.items() if set(roles) == {"chrom"}]
    shared_chrom = columns_by_key[lone_chrom_keys[0]] if len(lone_chrom_keys) == 1 else {}
    if "1" in columns_by_key and "2" in columns_by_key:
        columns_by_key = {key: shared_chrom | columns_by_key.pop(key) for key in "12"} | columns_by_key
    intervals = {key: IntervalColumns(**roles) for key, roles in columns_by_key.items() if len(roles) == 3}
    if len(intervals) > 2 and _REPEATED_KEY not in intervals:
        intervals.pop("", None)  # it spans both anchors, as in UCSC interact
    if not intervals:  # as in `chrom txStart txEnd cdsStart cdsEnd`, of which the first is the region
        completed = (shared_chrom | roles for roles in columns_by_key.values())
        return [IntervalColumns(**roles) for roles in completed if len(roles) == 3][:1]
    return list(intervals.values())


def sample_column_values(table: Table, column: int) -> Floats:
    """Return a column's finite numbers in `table.head`, with NaN for other cells."""
    values = table.head.try_read_numbers(column)[0]
    return np.where(np.isfinite(values), values, np.nan)


def is_numeric(table: Table, *columns: int) -> bool:
    """Return whether each of `columns` holds numbers in at least half of the rows of `table.head`."""
    return all(np.isnan(sample_column_values(table, column)).mean() <= 0.5 for column in columns)


def is_mostly_matching(table: Table, column: int, pattern: str) -> bool:
    """Return whether `column` matches the regular expression in at least half of `table.head`."""
    return bool(table.head.match_pattern(column, pattern).mean() >= 0.5)


def compute_equal_fraction(table: Table, first_column: int, second_column: int) -> float:
    """Return the fraction of the rows of `table.head` in which two columns hold the same text."""
    return float((table.head.read_text(first_column) == table.head.read_text(second_column)).mean())


def is_row_number_column(table: Table, column: int) -> bool:
    """Return whether `column` numbers the rows consecutively from 0 or 1."""
    values = sample_column_values(table, column)
    return len(values) > 1 and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def drop_row_names(table: Table) -> Table:
    """Return a table whose header names no interval, without any row names before its chromosomes."""
    if table.width < 4 or not is_numeric(table, 2, 3) or not table.head.read_text(0).is_unique:
        return table
    if is_numeric(table, 1):
        is_ordered = (sample_column_values(table, 3) >= sample_column_values(table, 2)).all()
        if not (is_row_number_column(table, 0) and is_ordered):
            return table
    if np.nanmax(sample_column_values(table, 1), initial=0) > MAX_CHROM_NUMBER:
        return table
    return replace(table, first=table.first + 1, header=table.header[1:])


def read_chromosome_column(table: Table, column: int) -> pd.Series:
    """Return a column of chromosome names. An empty cell or a spreadsheet's total row is an error."""
    names = table.read_text(column)
    is_invalid = names.isin(["", "Total", "TOTAL", "total", "Sum", "#N/A"]).to_numpy()
    table.reject_rows(is_invalid, column, "is not a chromosome name. Correct or remove the row.")
    return names


def is_one_based(table: Table, columns: IntervalColumns) -> bool:
    """Return whether the header is that of a 1-based table: GRanges, BioMart, MACS .xls, HOMER or SAF."""
    names = " ".join(table.names[max(columns.chrom - 1, 0) : columns.chrom + 5])
    is_biomart = table.find("(gene|transcript)startbp") == columns.start
    return bool(
        (is_biomart or _ONE_BASED_HEADER.search(names))
        and (table.read_integers(columns.start, lowest=-1) > 0).all()
    )


def read_interval(table: Table, columns: IntervalColumns, *, unknown: bool = False) -> pd.DataFrame:
    """Return chrom, start and end for every row, 0-based and half-open.

    With `unknown`, BEDPE's unknown interval (`.`, -1, -1) is allowed.
    """
    table.require_width(max(columns) + 1)
    chroms = read_chromosome_column(table, columns.chrom)
    minimum = -1 if unknown else 0
    starts = table.read_integers(columns.start, lowest=minimum)
    ends = table.read_integers(columns.end, lowest=minimum)
    is_known = (chroms != ".").to_numpy() & ((starts >= 0) | (ends >= 0))
    table.reject_rows(is_known & (starts < 0), columns.start, "is below 0. Correct or remove the row.")
    table.reject_rows(
        ends < starts, columns.end, "is an end before its start. Swap the two, or remove the row."
    )
    if is_one_based(table, columns):
        starts = starts - 1
    return pd.DataFrame({"chrom": chroms, "start": starts, "end": ends})


def get_extra_columns(
    table: Table, used_columns: Collection[int], name_column: int | None, width: int | None = None
) -> pd.DataFrame:
    """Every column of `table` but `used_columns`, as text, under its header.

    Without a header, `name_column` is called `name`, and the others `column7` and so on, counted from 1.
    Row names are the column `row_name`. `width` is the file's column count, if `table` is only a block of it.
    """
    columns: dict[str, pd.Series] = {}
    if table.first:
        columns["row_name"] = table.read_text(-1)
    for index in range(width or table.width):
        if index in used_columns:
            continue
        title = table.header[index] if index < len(table.header) else ""
        if not title:
            is_name = index == name_column and not table.header
            title = "name" if is_name else f"column{table.first + index + 1}"
        while title in columns:
            title += "_input"
        columns[title] = table.read_text(index)
    return pd.DataFrame(columns, index=pd.RangeIndex(len(table)))
