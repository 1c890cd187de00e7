"""Reducing continuous coverage (bedGraph, bigWig) to peaks and coarse bins."""

import numpy as np

from loopcast.core.tracks import TrackIntervals
from loopcast.core.types import Floats

COVERAGE_BIN_WIDTH = 50  # bp
_SIGNAL_BIN_WIDTH = 1_000  # bp; half of the finest map resolution
_SMOOTHING_KERNEL = np.array([1, 2, 3, 2, 1]) / 9
_PEAK_WIDTH = 300  # bp; also the minimum distance between summits
_MIN_FOLD_ENRICHMENT = 8.0  # over the chromosome's mean coverage


def call_peaks(coverage: Floats) -> TrackIntervals:
    """Find the local maxima of smoothed coverage that exceed 8 times the chromosome's mean.

    Parameters
    ----------
    coverage : float array, shape (bin_count,), the mean value in each bin of `COVERAGE_BIN_WIDTH` bp

    Returns
    -------
    TrackIntervals, 300 bp wide, whose values are the smoothed coverage at the summits
    """
    from scipy.signal import find_peaks

    positive = np.maximum(coverage, 0, dtype=np.float64)
    covered_bins = np.flatnonzero(positive)
    if not len(covered_bins):
        return TrackIntervals.create_empty()
    background = positive[covered_bins[0] : covered_bins[-1] + 1].mean()
    margin = len(_SMOOTHING_KERNEL) // 2
    smoothed = np.convolve(positive, _SMOOTHING_KERNEL)[margin:-margin]
    bins, _ = find_peaks(
        smoothed, height=_MIN_FOLD_ENRICHMENT * background, distance=_PEAK_WIDTH // COVERAGE_BIN_WIDTH
    )
    summits = bins.astype(np.int64) * COVERAGE_BIN_WIDTH + COVERAGE_BIN_WIDTH // 2
    return TrackIntervals(summits - _PEAK_WIDTH // 2, summits + _PEAK_WIDTH // 2, summits, smoothed[bins])


def coarsen_coverage(coverage: Floats) -> TrackIntervals:
    """Average coverage (as for `call_peaks`) in 1 kb bins, and drop the bins that are zero."""
    factor = _SIGNAL_BIN_WIDTH // COVERAGE_BIN_WIDTH
    means = np.add.reduceat(coverage, np.arange(0, len(coverage), factor)) / factor
    bins = np.flatnonzero(means)
    starts = bins * _SIGNAL_BIN_WIDTH
    return TrackIntervals(starts, starts + _SIGNAL_BIN_WIDTH, starts + _SIGNAL_BIN_WIDTH // 2, means[bins])
