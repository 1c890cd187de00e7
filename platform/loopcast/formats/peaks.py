"""The signal values of peak files."""

import numpy as np
import pandas as pd

from loopcast.core.notes import Notes
from loopcast.core.types import Floats
from loopcast.formats.columns import is_numeric
from loopcast.formats.region_layouts import is_peaks
from loopcast.formats.regions import extract_regions, read_region_table
from loopcast.formats.tables import Table

_SIGNAL_COLUMN = 6  # narrowPeak's and broadPeak's signalValue
_SCORE_COLUMN = 4  # BED's score


def _read_peak_values(table: Table) -> Floats:
    """The first of signalValue and score that holds a positive number; else 1 for every peak."""
    if table.header:
        columns = [
            table.find("signal(value)?", "foldenrichment|fc", "normalizedtagcount"),
            table.find("(peak)?score"),
        ]
    else:
        columns = [_SIGNAL_COLUMN] if is_peaks(table) else []
        if table.width > _SCORE_COLUMN and is_numeric(table, _SCORE_COLUMN):
            columns.append(_SCORE_COLUMN)
    for column in columns:
        if column is not None:
            peak_values = table.read_numbers(column, missing=True)
            if (peak_values > 0).any():
                return peak_values
    return np.ones(len(table))


def read_peaks(location: str, notes: Notes) -> pd.DataFrame:
    """Read a narrowPeak, broadPeak or BED file.

    Returns
    -------
    DataFrame with the columns of `read_regions` and `value`: the peak's signalValue, else its score, else 1.
    A missing value is NaN.
    """
    table, columns = read_region_table(location, notes)
    return extract_regions(table, columns).assign(value=_read_peak_values(table))
