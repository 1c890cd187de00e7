"""The peak files of `--sites`."""

from collections.abc import Sequence

import pandas as pd

from loopcast.core.errors import ErrorCollector
from loopcast.core.genome import Genome
from loopcast.core.intervals import REGION_COLUMNS
from loopcast.core.notes import Notes
from loopcast.formats.coordinate_validation import validate_coordinates
from loopcast.formats.regions import read_regions


def read_sites(locations: Sequence[str], genome: Genome | None, notes: Notes) -> pd.DataFrame:
    """Pool the peaks of one or more files. A peak that an earlier file also lists is kept once.

    Parameters
    ----------
    locations : BED or narrowPeak files, at least one
    genome : if given, each file's peaks are renamed, clipped and filtered to fit it
    notes : collects the counts of skipped and merged rows

    Returns
    -------
    DataFrame with the columns of `read_regions`, in file order
    """
    tables = []
    with ErrorCollector() as problems:
        for location in locations:
            with problems.collect():
                peaks = read_regions(location, notes)
                tables.append(validate_coordinates(peaks, genome, location, notes) if genome else peaks)
    pooled = pd.concat([table.assign(file_index=i) for i, table in enumerate(tables)], ignore_index=True)
    first_file_index = pooled.groupby([*REGION_COLUMNS, "summit"])["file_index"].transform("min")
    is_duplicate = pooled.pop("file_index") > first_file_index
    notes.add("rows of --sites merged: an earlier file lists the same peak", is_duplicate.sum())
    return pooled[~is_duplicate]
