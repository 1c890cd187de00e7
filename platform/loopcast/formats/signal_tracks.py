"""Reading signal tracks: narrowPeak, broadPeak, BED, bedGraph and bigWig.

A file is parsed once, into normalized peaks and signal intervals in the local cache. A track then loads
one chromosome at a time, and its pickle holds only the file's location.
"""

import json
from collections.abc import Iterator, Mapping
from functools import lru_cache, partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from loopcast.core.errors import ErrorCollector, InputError
from loopcast.core.genome import Genome
from loopcast.core.intervals import compute_midpoints
from loopcast.core.notes import Notes
from loopcast.core.tracks import (
    EMPTY_CHROMOSOME,
    ChromosomeSignal,
    SignalTrack,
    TrackIntervals,
    integrate_intervals,
    normalize_signal,
)
from loopcast.core.types import Floats
from loopcast.formats.cache import get_cached_file, get_local_copy
from loopcast.formats.coordinate_validation import (
    check_lengths,
    make_no_common_names_error,
    make_out_of_bounds_error,
)
from loopcast.formats.coverage import COVERAGE_BIN_WIDTH, call_peaks, coarsen_coverage
from loopcast.formats.detect import detect_file_kind
from loopcast.formats.files import get_file_name, make_absolute, read_first_bytes
from loopcast.formats.peaks import read_peaks
from loopcast.formats.regions import read_bedgraph

BIGWIG_MAGIC = b"\x26\xfc\x8f\x88"
_CACHE_SUFFIX = ".track1.npz"  # raise the number when the content changes
_BIGWIG_CHUNK_LENGTH = 100_000 * COVERAGE_BIN_WIDTH
_MIN_ABUTTING_FRACTION = 0.5  # a bedGraph with fewer abutting intervals is a list of peaks


class _ParsedFile:
    """A track file in its own units and chromosome names."""

    def __init__(self, location: str) -> None:
        self.location = location
        self.notes = Notes()
        self.peaks: dict[str, TrackIntervals] = {}
        self.signal: dict[str, TrackIntervals] = {}
        self.declared_lengths: dict[str, int] = {}
        self.last_starts: dict[str, tuple[int, int]] = {}  # each chromosome's highest start, and its line
        if read_first_bytes(location, 4, unpack=False) == BIGWIG_MAGIC:
            for chrom, coverage in self._read_bigwig():
                self._add_coverage(chrom, coverage)
        else:
            self._read_table()

    def _add_coverage(self, chrom: str, coverage: Floats) -> None:
        self.peaks[chrom] = call_peaks(coverage)
        self.signal[chrom] = coarsen_coverage(coverage)

    def _read_bigwig(self) -> Iterator[tuple[str, Floats]]:
        import pyBigWig

        try:
            with pyBigWig.open(get_local_copy(self.location)) as bigwig:
                self.declared_lengths = bigwig.chroms()
                for chrom, length in self.declared_lengths.items():
                    chunks = []
                    for start in range(0, length, _BIGWIG_CHUNK_LENGTH):
                        values = bigwig.values(
                            chrom, start, min(start + _BIGWIG_CHUNK_LENGTH, length), numpy=True
                        )
                        values[~np.isfinite(values)] = 0
                        chunks.append(np.add.reduceat(values, np.arange(0, len(values), COVERAGE_BIN_WIDTH)))
                    yield chrom, np.concatenate(chunks) / COVERAGE_BIN_WIDTH
        except RuntimeError:
            message = "the bigWig file is truncated or damaged. Copy or download it again."
            raise InputError.from_location(self.location, None, message) from None

    def _read_table(self) -> None:
        is_bedgraph = detect_file_kind(self.location) == "bedgraph"
        if is_bedgraph:
            table = read_bedgraph(self.location, self.notes)
            table["summit"] = compute_midpoints(table)
        else:
            table = read_peaks(self.location, self.notes)
        table["end"] = np.maximum(table["end"], table["start"] + 1)
        last_rows = table.loc[table.groupby("chrom", sort=False)["start"].idxmax()]
        for chrom, start, line in last_rows[["chrom", "start", "line"]].itertuples(index=False):
            self.last_starts[chrom] = (int(start), int(line))
        is_coverage = is_bedgraph and _is_coverage(table)
        is_valid = np.isfinite(table["value"])
        if not is_coverage:
            is_valid &= table["value"] > 0
        self.notes.add(f"rows of {get_file_name(self.location)} skipped: no signal value", (~is_valid).sum())
        for chrom, rows in table[is_valid].groupby("chrom", sort=False):
            positions = (rows[column].to_numpy(np.int64) for column in ("start", "end", "summit"))
            starts, ends, summits = positions
            intervals = TrackIntervals(starts, ends, summits, rows["value"].to_numpy(np.float64))
            if is_coverage:
                edges = np.arange(0, ends.max() + COVERAGE_BIN_WIDTH, COVERAGE_BIN_WIDTH)
                self._add_coverage(str(chrom), integrate_intervals(intervals, edges) / COVERAGE_BIN_WIDTH)
            else:
                self.peaks[str(chrom)] = intervals
                self.signal[str(chrom)] = intervals


def _is_coverage(table: pd.DataFrame) -> bool:
    """Whether a bedGraph holds continuous coverage, whose intervals abut, rather than separate peaks."""
    ordered = table.sort_values(["chrom", "start"])
    is_abutting = ordered["start"].to_numpy()[1:] == ordered["end"].to_numpy()[:-1]
    return bool(is_abutting.sum() > _MIN_ABUTTING_FRACTION * len(is_abutting))


def _write_cache(location: str, stream: IO[bytes]) -> None:
    parsed = _ParsedFile(location)
    chromosomes = normalize_signal(parsed.peaks, parsed.signal)
    if not chromosomes:
        raise InputError.from_location(
            location, None, "the track has no signal. Check the step that wrote it."
        )
    header = {
        "chroms": list(chromosomes),
        "declared_lengths": parsed.declared_lengths,
        "last_starts": parsed.last_starts,
        "notes": list(parsed.notes),
    }
    arrays: dict[str, Any] = {"header": np.array(json.dumps(header))}
    for index, chromosome in enumerate(chromosomes.values()):
        for kind, intervals in (("peaks", chromosome.peaks), ("signal", chromosome.signal)):
            arrays[f"{kind}_positions_{index}"] = np.stack(intervals[:3])
            arrays[f"{kind}_values_{index}"] = intervals.values
    np.savez(stream, **arrays)


def _get_cache_path(location: str) -> Path:
    return get_cached_file(location, _CACHE_SUFFIX, partial(_write_cache, location))


@lru_cache(maxsize=64)
def _load_chromosome(cache_path: Path, index: int) -> ChromosomeSignal:
    def load_intervals(kind: str) -> TrackIntervals:
        starts, ends, summits = arrays[f"{kind}_positions_{index}"]
        return TrackIntervals(starts, ends, summits, arrays[f"{kind}_values_{index}"])

    with np.load(cache_path) as arrays:
        return ChromosomeSignal(load_intervals("peaks"), load_intervals("signal"))


class FileTrack(SignalTrack):
    """A track file under a genome's chromosome names. Safe to share between threads."""

    def __init__(self, location: str, chrom_indices: Mapping[str, int]) -> None:
        self.location = location
        self.name = get_file_name(location)
        self._chrom_indices = chrom_indices
        self._cache_path: Path | None = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_cache_path": None}

    def _get_chromosome(self, chrom: str) -> ChromosomeSignal:
        if chrom not in self._chrom_indices:
            return EMPTY_CHROMOSOME
        if self._cache_path is None or not self._cache_path.exists():
            self._cache_path = _get_cache_path(self.location)
        return _load_chromosome(self._cache_path, self._chrom_indices[chrom])

    def read_peaks(self, chrom: str, start: int, end: int) -> TrackIntervals:
        return self._get_chromosome(chrom).select_peaks(start, end)

    def read_signal(self, chrom: str, start: int, end: int) -> TrackIntervals:
        return self._get_chromosome(chrom).select_signal(start, end)


def read_track_header(location: str) -> dict[str, Any]:
    """Parse a track file if it is not cached; return its chroms, declared_lengths, last_starts and notes."""
    with np.load(_get_cache_path(location)) as arrays:
        return dict(json.loads(arrays["header"].item()))


def open_track(location: str, genome: Genome, notes: Notes) -> SignalTrack:
    """Open a track file, whose format is recognized by its content, and check it against `genome`.

    Parameters
    ----------
    location : path or URL of a narrowPeak, broadPeak, BED, bedGraph or bigWig file
    genome : gives the chromosome names. Chromosomes that it lacks still count toward the track's scale.
    notes : receives the counts of skipped rows

    Raises
    ------
    InputError : if the file is malformed, shares no chromosome with `genome`, or is of another build
    """
    header = read_track_header(location)
    notes.extend(header["notes"])
    check_lengths(header["declared_lengths"], genome, location)
    for name, (start, line) in header["last_starts"].items():
        chrom = genome.names.find(name)
        if chrom and start >= genome.lengths[chrom]:
            raise make_out_of_bounds_error(location, line, chrom, start, genome)
    chrom_indices = {
        chrom: index for index, name in enumerate(header["chroms"]) if (chrom := genome.names.find(name))
    }
    if not chrom_indices:
        raise make_no_common_names_error(header["chroms"], genome, location)
    return FileTrack(make_absolute(location), chrom_indices)


def open_tracks(locations: Mapping[str, str], genome: Genome, notes: Notes) -> dict[str, SignalTrack]:
    """Open the track of each name with `open_track`, and report all their errors together."""
    tracks = {}
    with ErrorCollector() as problems:
        for name, location in locations.items():
            with problems.collect():
                tracks[name] = open_track(location, genome, notes)
    return tracks
