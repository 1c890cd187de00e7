"""Writing tracks for genome browsers: bedGraph and bigWig."""

import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from loopcast.core.errors import InputError
from loopcast.core.intervals import REGION_COLUMNS, expand_ranges
from loopcast.formats.files import create_file
from loopcast.formats.results import iter_text_rows

_CHROM_SHIFT = 40  # bits for a position, below the chromosome's number


def _write_headerless_table(location: str, table: pd.DataFrame) -> None:
    with create_file(location) as stream:
        for block in iter_text_rows(table):
            stream.write(block.encode())


def flatten_track(track: pd.DataFrame) -> pd.DataFrame:
    """Return chrom, start, end and value as sorted, disjoint intervals. Overlapping values are averaged."""
    track = track.assign(start=track["start"].clip(lower=0), value=track["value"].astype(np.float64))
    track = track[np.isfinite(track["value"]) & (track["start"] < track["end"])]
    chrom_indices, names = pd.factorize(track["chrom"], sort=True)
    start, end = (
        (chrom_indices.astype(np.int64) << _CHROM_SHIFT) + track[c].to_numpy(np.int64)
        for c in REGION_COLUMNS[1:]
    )
    edges, positions = np.unique(np.concatenate([start, end]), return_inverse=True)
    row_indices, segment_indices = expand_ranges(positions[: len(track)], positions[len(track) :])
    depth = np.bincount(segment_indices)
    covered_segments = np.flatnonzero(depth)
    value = (
        np.bincount(segment_indices, track["value"].to_numpy()[row_indices])[covered_segments]
        / depth[covered_segments]
    )
    segment_chroms, segment_starts = np.divmod(edges[covered_segments], 1 << _CHROM_SHIFT)
    segment_ends = segment_starts + np.diff(edges)[covered_segments]
    return pd.DataFrame(
        {"chrom": names.take(segment_chroms), "start": segment_starts, "end": segment_ends, "value": value}
    )


def write_bedgraph(location: str, track: pd.DataFrame) -> None:
    """Write the chrom, start, end and value of `flatten_track(track)` as bedGraph."""
    _write_headerless_table(location, flatten_track(track).astype({"value": np.float32}))


def write_bigwig(location: str, track: pd.DataFrame, lengths: Mapping[str, int]) -> None:
    """Write `flatten_track(track)` as bigWig, clipped to the chromosome `lengths` in bp."""
    import pyBigWig

    ends = track["chrom"].map(dict(lengths)).fillna(0).to_numpy(np.int64)
    intervals = flatten_track(track.assign(end=np.minimum(track["end"], ends)))
    if intervals.empty:
        raise InputError.from_location(
            location, None, "there are no values to write. Choose a region that was scored."
        )
    chroms, starts, stops, values = (intervals[column].tolist() for column in intervals)
    with tempfile.TemporaryDirectory() as temporary_directory:  # the library writes to local paths only
        path = Path(temporary_directory, "track.bw")
        with pyBigWig.open(str(path), "w") as bigwig:
            bigwig.addHeader([(chrom, int(lengths[chrom])) for chrom in sorted(lengths)])
            bigwig.addEntries(chroms, starts, ends=stops, values=values)
        with path.open("rb") as source, create_file(location) as target:
            shutil.copyfileobj(source, target)
