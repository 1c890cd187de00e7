"""Signal tracks, such as ChIP-seq peaks or coverage, on a scale that does not depend on the experiment."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from loopcast.core.intervals import REGION_COLUMNS, expand_ranges
from loopcast.core.types import Floats, Ints, Mask


class TrackIntervals(NamedTuple):
    """Intervals of one chromosome, 0-based and half-open.

    Attributes
    ----------
    starts, ends, summits : int64 arrays, shape (interval_count,), positions in bp
    values : float32 array, shape (interval_count,)
    """

    starts: Ints
    ends: Ints
    summits: Ints
    values: Floats

    @classmethod
    def create_empty(cls) -> Self:
        """Return a collection with no interval."""
        positions = np.empty(0, np.int64)
        return cls(positions, positions, positions, np.empty(0, np.float32))

    def take(self, rows: Ints | Mask | slice) -> Self:
        """Return the intervals that `rows` selects."""
        return type(self)(self.starts[rows], self.ends[rows], self.summits[rows], self.values[rows])


def integrate_intervals(intervals: TrackIntervals, edges: Ints) -> Floats:
    """Sum `value * overlap in bp` over the intervals, for each bin.

    Parameters
    ----------
    intervals : TrackIntervals, in any order; they may overlap
    edges : int array, shape (bin_count + 1,), increasing positions in bp

    Returns
    -------
    float64 array, shape (bin_count,)
    """
    bin_count = len(edges) - 1
    first_bins = np.maximum(np.searchsorted(edges, intervals.starts, "right") - 1, 0)
    end_bins = np.minimum(np.searchsorted(edges, intervals.ends), bin_count)
    rows, bins = expand_ranges(first_bins, end_bins)
    overlap_starts = np.maximum(intervals.starts[rows], edges[bins])
    overlap_ends = np.minimum(intervals.ends[rows], edges[bins + 1])
    areas = (overlap_ends - overlap_starts) * intervals.values[rows]
    return np.bincount(bins, areas, bin_count).astype(np.float64)


class SignalTrack(ABC):
    """Peaks and signal along a genome. A track can be pickled, so units may carry one.

    Values are divided by constants of the whole track, so they depend neither on the scale of the file nor
    on the region that is read. A chromosome that the track lacks reads as empty.
    """

    name: str  # for messages

    @abstractmethod
    def read_peaks(self, chrom: str, start: int, end: int) -> TrackIntervals:
        """Return the peaks whose summit is in [start, end), sorted by summit. The median peak has value 1."""

    @abstractmethod
    def read_signal(self, chrom: str, start: int, end: int) -> TrackIntervals:
        """Return the intervals that overlap [start, end), unclipped.

        Values are densities per bp, scaled so that the median peak has area 1. Overlapping intervals add up.
        """

    def compute_signal_in_bins(self, chrom: str, edges: Ints) -> Floats:
        """Integrate the signal over consecutive bins.

        Parameters
        ----------
        chrom : str
        edges : int array, shape (bin_count + 1,), increasing positions in bp, which may pass the ends

        Returns
        -------
        float64 array, shape (bin_count,), in units of the median peak's area
        """
        return integrate_intervals(self.read_signal(chrom, int(edges[0]), int(edges[-1])), edges)

    def compute_binned_signal(self, regions: pd.DataFrame, bin_count: int) -> Floats:
        """Integrate the signal over `bin_count` equal bins of each region.

        Parameters
        ----------
        regions : DataFrame of chrom, start, end
        bin_count : int

        Returns
        -------
        float64 array, shape (region_count, bin_count), in units of the median peak's area
        """
        signal = np.zeros((len(regions), bin_count))
        for row, (chrom, start, end) in enumerate(regions[REGION_COLUMNS].itertuples(index=False)):
            edges = start + np.arange(bin_count + 1) * (end - start) // bin_count
            signal[row] = self.compute_signal_in_bins(chrom, edges)
        return signal


class ChromosomeSignal:
    """The peaks and signal intervals of one chromosome, indexed for range queries."""

    def __init__(self, peaks: TrackIntervals, signal: TrackIntervals) -> None:
        self.peaks = peaks.take(np.argsort(peaks.summits, kind="stable"))
        self.signal = signal.take(np.argsort(signal.starts, kind="stable"))
        self._running_max_ends = np.maximum.accumulate(self.signal.ends)

    def select_peaks(self, start: int, end: int) -> TrackIntervals:
        """Return the peaks whose summit is in [start, end)."""
        return self.peaks.take(slice(*np.searchsorted(self.peaks.summits, (start, end))))

    def select_signal(self, start: int, end: int) -> TrackIntervals:
        """Return the signal intervals that overlap [start, end)."""
        first_row = np.searchsorted(self._running_max_ends, start, "right")
        nearby = self.signal.take(slice(first_row, np.searchsorted(self.signal.starts, end)))
        return nearby.take(nearby.ends > start)


EMPTY_CHROMOSOME = ChromosomeSignal(TrackIntervals.create_empty(), TrackIntervals.create_empty())


def normalize_signal(
    peaks: Mapping[str, TrackIntervals], signal: Mapping[str, TrackIntervals]
) -> dict[str, ChromosomeSignal]:
    """Scale a whole track so that its median peak has value 1 and area 1.

    Parameters
    ----------
    peaks : positive peaks by chromosome, in the file's units
    signal : signal intervals for the same chromosomes and in the same units; for a peak file, the peaks.
        A track without peaks is scaled by its median interval.
    """
    has_peaks = any(len(intervals.values) for intervals in peaks.values())
    parts = [TrackIntervals.create_empty(), *(peaks if has_peaks else signal).values()]
    values = np.abs(np.concatenate([part.values for part in parts]))
    if not len(values):
        return {}
    widths = np.concatenate([part.ends - part.starts for part in parts])
    median_value = float(np.median(values))
    median_area = float(np.median(values * widths))
    return {
        chrom: ChromosomeSignal(
            peaks[chrom]._replace(values=(peaks[chrom].values / median_value).astype(np.float32)),
            intervals._replace(values=(intervals.values / median_area).astype(np.float32)),
        )
        for chrom, intervals in signal.items()
    }


class ArrayTrack(SignalTrack):
    """A track in memory, from positive peaks by chromosome on any scale."""

    def __init__(self, name: str, peaks: Mapping[str, TrackIntervals]) -> None:
        self.name = name
        self._chromosomes = normalize_signal(peaks, peaks)

    def read_peaks(self, chrom: str, start: int, end: int) -> TrackIntervals:
        return self._chromosomes.get(chrom, EMPTY_CHROMOSOME).select_peaks(start, end)

    def read_signal(self, chrom: str, start: int, end: int) -> TrackIntervals:
        return self._chromosomes.get(chrom, EMPTY_CHROMOSOME).select_signal(start, end)
