"""The columns of an input table that loopcast does not interpret, kept as text beside its results."""

from collections.abc import Sequence

import pandas as pd

from loopcast.core.notes import Notes
from loopcast.formats.columns import get_extra_columns
from loopcast.formats.loops import read_layout
from loopcast.formats.regions import find_region_columns
from loopcast.formats.sequences import find_sequence_columns
from loopcast.formats.tables import read_table


def read_extra_columns(location: str, kind: str) -> pd.DataFrame:
    """Read a row for each row of a file of the detected `kind`: loops, sequence pairs or regions."""
    if kind == "loops":
        layout = read_layout(location, Notes())
        used_columns = {column for anchor in layout.anchors for column in anchor}
        return get_extra_columns(layout.table, used_columns, 6 if layout.name == "BEDPE" else None)
    table = read_table(location, Notes())
    if kind == "sequence-pairs":
        return get_extra_columns(table, find_sequence_columns(table), None)
    table, interval = find_region_columns(table)
    return get_extra_columns(table, interval, 3 if kind == "regions" else None)


def append_extra_columns(
    results: pd.DataFrame, extra_columns: pd.DataFrame, reserved: Sequence[str] = ()
) -> pd.DataFrame:
    """Join `extra_columns` to `results` by index. A title that is taken or `reserved` gains `_input`."""
    taken = {*results.columns, *reserved}
    titles = []
    for title in extra_columns.columns:
        new_title = title
        while new_title in taken or (new_title != title and new_title in extra_columns):
            new_title += "_input"
        taken.add(new_title)
        titles.append(new_title)
    return results.join(extra_columns.set_axis(titles, axis=1))
