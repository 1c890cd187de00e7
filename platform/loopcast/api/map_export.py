"""`export` for map runs and map scans."""

import numpy as np
import pandas as pd

from loopcast.core.errors import InputError
from loopcast.core.intervals import REGION_COLUMNS
from loopcast.core.regions import Region
from loopcast.core.types import Floats
from loopcast.formats.contacts.cool_writer import write_cooler
from loopcast.formats.files import create_file
from loopcast.formats.results import iter_text_rows, write_tsv
from loopcast.formats.tracks import write_bedgraph, write_bigwig
from loopcast.runs.map_run import StoredMap
from loopcast.store.run import Run

_MAX_BED_SCORE = 1000


def _read_insulation_track(stored: StoredMap) -> pd.DataFrame:
    tables = []
    for chrom, length in stored.lengths.items():
        starts = np.arange(0, length, stored.resolution)
        ends = np.minimum(starts + stored.resolution, length)
        values = stored.read_insulation(chrom)
        tables.append(pd.DataFrame({"chrom": chrom, "start": starts, "end": ends, "value": values}))
    return pd.concat(tables, ignore_index=True).dropna()


def _write_boundaries(location: str, boundaries: pd.DataFrame) -> None:
    """Write BED5, whose score is 1000 times the strength, up to 1000."""
    scores = (boundaries["strength"] * _MAX_BED_SCORE).clip(upper=_MAX_BED_SCORE).round().astype(int)
    with create_file(location) as stream:
        for block in iter_text_rows(boundaries[REGION_COLUMNS].assign(name="boundary", score=scores)):
            stream.write(block.encode())


def export_map(run: Run, location: str) -> int:
    """Write a run's predicted map in the format that `location` names, and return the number of records.

    .cool and .mcool hold balanced contacts with distance decay; .bed and .tsv, boundaries; .bw and .bedgraph,
    insulation. For a map run these are its held-out predictions.
    """
    stored = StoredMap.open(run)

    def read_contacts(region: Region) -> Floats:
        return np.asarray(np.exp(stored.read_band(region)) * stored.distance_decay, np.float32)

    name = location.lower()
    if name.endswith((".cool", ".mcool")):
        return write_cooler(location, read_contacts, stored.lengths, stored.resolution, stored.diagonal_count)
    if name.endswith((".bw", ".bigwig")):
        table = _read_insulation_track(stored)
        write_bigwig(location, table, stored.lengths)
    elif name.removesuffix(".gz").endswith((".bedgraph", ".bg")):
        table = _read_insulation_track(stored)
        write_bedgraph(location, table)
    elif name.removesuffix(".gz").endswith((".bed", ".tsv")):
        table = run.table("boundaries").sort_values(REGION_COLUMNS)
        write = write_tsv if name.removesuffix(".gz").endswith(".tsv") else _write_boundaries
        write(location, table)
    else:
        raise InputError(
            f"{location} names no format for a map. End it in .cool or .mcool for contacts, .bed or .tsv for "
            "boundaries, or .bw or .bedgraph for insulation."
        )
    return len(table)
