"""Counts of restriction fragments: my5C matrices and 4C tracks."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from loopcast.core.errors import InputError
from loopcast.core.intervals import REGION_COLUMNS
from loopcast.core.notes import Notes
from loopcast.core.regions import parse_region
from loopcast.formats.files import get_file_name
from loopcast.formats.regions import read_bedgraph
from loopcast.formats.tables import Table, read_grid

_ORIENTATION = re.compile(r"(?:^|_)L?(FOR|REV)(?![A-Z])", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class FiveC:
    """A 5C experiment, independent of whether its matrix was transposed.

    Attributes
    ----------
    location : the file, for messages
    primers : chrom, start, end, line, and `orientation` ("FOR", "REV", or "" if the name omits it)
    pairs : `first` < `second`, which are row indices of `primers`, and `count`, for each measured pair
    """

    location: str
    primers: pd.DataFrame
    pairs: pd.DataFrame


@dataclass(frozen=True, eq=False)
class FourC:
    """`reads` has chrom, start, end, line and value, for whole fragments or their ends."""

    location: str
    reads: pd.DataFrame


def _parse_primer_label(location: str, line_number: int, label: str) -> tuple[str, int, int, str, str, int]:
    name, _, coordinates = label.rpartition("|")
    try:
        region = parse_region(coordinates)
    except InputError:
        problem = f"the label {label[:60]!r} has no coordinates. Write labels as name|hg19|chr1:1001-2000."
        raise InputError.from_location(location, line_number, problem) from None
    orientation = _ORIENTATION.search(name)
    return *region, orientation[1].upper() if orientation else "", label, line_number


def _read_column_labels(grid: Table) -> list[str]:
    """Return the first row without its corner cell, if it has one."""
    labels = grid.get_row(0)
    while not labels[-1]:
        labels.pop()
    has_corner = "|" not in labels[0] or len(labels) == grid.take(slice(1, None)).width
    return labels[1:] if has_corner and len(labels) > 1 else labels


def read_five_c(location: str, notes: Notes) -> FiveC:
    """Read a my5C matrix. `notes` counts the empty, unmeasurable and repeated cells."""
    grid = read_grid(location)
    if len(grid) < 2:
        raise grid.make_error(0, "the file holds a header and no rows. Check the step that wrote it.")
    body = grid.take(slice(1, None))
    column_labels = _read_column_labels(grid)
    lines = [int(grid.lines[0])] * len(column_labels) + body.lines.tolist()
    labels = [*column_labels, *body.read_text(0)]
    labelled_primers = pd.DataFrame(
        [_parse_primer_label(location, line, label) for line, label in zip(lines, labels, strict=True)],
        columns=[*REGION_COLUMNS, "orientation", "label", "line"],
    )
    body.require_width(len(column_labels) + 1)
    counts = np.column_stack(
        [body.read_numbers(column + 1, missing=True) for column in range(len(column_labels))]
    )
    for column in np.flatnonzero((counts < 0).any(axis=0))[:1]:
        body.reject_rows(counts[:, column] < 0, int(column) + 1, "is negative. Give counts, not z-scores.")
    primers = labelled_primers.drop_duplicates("label").sort_values(
        [*REGION_COLUMNS, "label"], ignore_index=True
    )
    primer_indices = pd.Index(primers.pop("label")).get_indexer(labelled_primers["label"])
    row, column = np.nonzero(np.isfinite(counts))
    row_primers = primer_indices[len(column_labels) + row]
    column_primers = primer_indices[column]
    orientation = primers["orientation"].to_numpy("U3")
    is_measurable = (row_primers != column_primers) & (
        (orientation[row_primers] != orientation[column_primers]) | (orientation[row_primers] == "")
    )
    note_prefix = f"cells of {get_file_name(location)}"
    notes.add(f"{note_prefix} skipped: no value", counts.size - len(row))
    notes.add(f"{note_prefix} skipped: 5C cannot join two primers of one orientation", np.sum(~is_measurable))
    pairs = pd.DataFrame(
        {
            "first": np.minimum(row_primers, column_primers),
            "second": np.maximum(row_primers, column_primers),
            "count": counts[row, column],
        }
    )
    pairs = pairs[is_measurable].groupby(["first", "second"], as_index=False).max()
    notes.add(f"{note_prefix} merged: their pair is listed twice", is_measurable.sum() - len(pairs))
    return FiveC(location, primers, pairs)


def read_four_c(location: str, notes: Notes) -> FourC:
    """Read a 4C bedGraph of non-negative read counts."""
    reads = read_bedgraph(location, notes)
    negative_rows = reads[reads["value"] < 0]
    if len(negative_rows):
        problem = "the value is negative. Give read counts, not logarithms or differences."
        raise InputError.from_location(location, int(negative_rows["line"].iloc[0]), problem)
    return FourC(location, reads)
