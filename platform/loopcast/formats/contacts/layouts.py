"""Recognizing contact counts in text."""

import re
from typing import Literal

import numpy as np

from loopcast.formats.columns import MAX_CHROM_NUMBER, is_numeric, sample_column_values
from loopcast.formats.files import get_file_name
from loopcast.formats.layouts import Layout
from loopcast.formats.tables import Table

type ContactLayout = Literal["rao", "hicpro", "positions", "bg2"]

MIN_BIN_SIZE = 100  # bp; with a smaller common divisor, numbers are bin ids or fragment ends
_MIN_ADJACENT_PIXEL_COUNT = 10
_SECOND_BIN_NAME = "(pos|position|bin|start)(2|j)(id)?"


def _is_text_column(table: Table, column: int) -> bool:
    return bool(table.try_read_numbers(column)[1].mean() >= 0.5)


def is_labelled_matrix(grid: Table) -> bool:
    """Return whether a grid has an empty corner cell, and distinct labels beside a block of numbers."""
    if len(grid) < 2 or grid.width < 3 or grid.get_row(0)[0]:
        return False
    body = grid.take(slice(1, 100))
    has_row_labels = body.read_text(0).is_unique and _is_text_column(body, 0)
    return has_row_labels and not any(_is_text_column(body, column) for column in (1, 2))


def _compute_common_divisor(table: Table, *columns: int) -> int:
    values = np.concatenate([sample_column_values(table, column) for column in columns])
    return int(np.gcd.reduce(values[np.isfinite(values)].astype(np.int64)))


def is_pixel_table(layout: Layout) -> bool:
    """Return whether a BEDPE layout lists a map's pixels, as `cooler dump --join` does, rather than loops.

    Pixels lie on a grid, have one or two values, and include the diagonal or runs of adjacent bins.
    """
    table = layout.table
    if (
        layout.form != "intervals"
        or table.width not in (7, 8)
        or not is_numeric(table, *range(6, table.width))
    ):
        return False
    if table.header and "count" not in layout.measures:
        return False
    if {"fdr", "p_value", "label"} & set(layout.measures) and (table.header or layout.lists_all_tested):
        return False
    first, second = layout.anchors
    first_starts = sample_column_values(table, first.start)
    second_starts = sample_column_values(table, second.start)
    bin_size = np.nanmax(sample_column_values(table, first.end) - first_starts, initial=0)
    if bin_size < 1 or (first_starts % bin_size > 0).any() or (second_starts % bin_size > 0).any():
        return False
    is_cis = (table.head.read_text(first.chrom) == table.head.read_text(second.chrom)).to_numpy()
    diagonal_count = np.count_nonzero(is_cis & (first_starts == second_starts))
    is_adjacent = (np.diff(first_starts) == 0) & (np.diff(second_starts) == bin_size)
    has_diagonal = diagonal_count >= max(0.3 * len(np.unique(first_starts)), 2)
    return bool(has_diagonal or is_adjacent.sum() >= max(0.5 * len(is_adjacent), _MIN_ADJACENT_PIXEL_COUNT))


def _detect_triplet_layout(table: Table) -> ContactLayout | None:
    """Classify three columns of numbers, which may also be BED with chromosomes such as `1`."""
    file_name = get_file_name(table.location).lower()
    if "rawobserved" in file_name:
        return "rao"
    first, second, third = (sample_column_values(table, column) for column in range(3))
    is_invalid_bed = (
        ((first > MAX_CHROM_NUMBER) | (first == 0)).any()
        or (third < second).mean() > 0.1
        or (first == second).sum() > 1
    )
    has_contact_header = table.find(_SECOND_BIN_NAME, "counts?|value") is not None
    if not (is_invalid_bed or has_contact_header or re.search(r"\.matrix(\.|$)", file_name)):
        return None
    return "rao" if _compute_common_divisor(table, 0, 1) >= MIN_BIN_SIZE else "hicpro"


def detect_contact_layout(table: Table) -> ContactLayout | None:
    """Return the layout of a table with two bins and a count on each row; None if it is something else."""
    if table.find(".*(end|stop).*") is not None:
        return None
    if table.width == 3 and is_numeric(table, 0, 1, 2):
        return _detect_triplet_layout(table)
    if table.width < 4 or not is_numeric(table, *range(1, min(table.width, 50))):
        return None
    if table.find(_SECOND_BIN_NAME) is not None:
        return "positions"
    if _compute_common_divisor(table, 1, 2) < MIN_BIN_SIZE:
        return None
    first_starts = sample_column_values(table, 1)
    distances = sample_column_values(table, 2) - first_starts
    if len(distances) > 1 and (distances == 0).any():  # the diagonal; a bedGraph has no empty interval
        return "positions"
    has_repeated_rows = len(np.unique(first_starts)) < 0.7 * len(first_starts)
    return "positions" if table.width == 4 and has_repeated_rows and len(np.unique(distances)) > 1 else None
