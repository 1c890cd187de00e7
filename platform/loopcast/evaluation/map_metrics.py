"""Agreement between two bands of ln(observed / expected), whose pixel [i, d] joins bins i and i + d.

NaN marks a missing pixel, and only pixels that both bands have are compared. Each metric is kept as sums
that add up over chromosomes.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from loopcast.core.types import Floats, Ints
from loopcast.evaluation.metrics import compute_midranks
from loopcast.models.contact_map.insulation import compute_insulation

METRIC_NAMES = ("pearson", "window_spearman", "insulation_pearson")
POOLED_CHROM = "all"  # the `chrom` of metrics over all chromosomes of a split
MIN_DIAGONAL = 2
MAX_DISTANCE = 1_000_000  # bp; also the length of a window
_MIN_WINDOW_COVERAGE = 0.8
_MIN_WINDOW_BIN_COUNT = 5
_MIN_VARIANCE = 1e-12  # of a map that is constant on each diagonal but for rounding


class MapAgreement(NamedTuple):
    """The statistics behind the three metrics.

    Attributes
    ----------
    block_moments : shape (block_count, 3), the sums of xy, xx and yy, after removing the diagonal means,
        over blocks of rows that are half as long as the farthest compared pixel
    window_starts : int array, shape (window_count,), the first bin of each window
    window_spearmans : shape (window_count,)
    insulation_moments : shape (3,), the sums of xy, xx and yy of the centred insulation tracks
    """

    block_moments: Floats
    window_starts: Ints
    window_spearmans: Floats
    insulation_moments: Floats

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Pool several chromosomes."""
        return cls(
            np.concatenate([part.block_moments for part in parts]),
            np.concatenate([part.window_starts for part in parts]),
            np.concatenate([part.window_spearmans for part in parts]),
            np.sum([part.insulation_moments for part in parts], axis=0),
        )

    def to_lists(self) -> list[Any]:
        """Return the fields as lists that JSON can hold."""
        return [values.tolist() for values in self]

    @classmethod
    def from_lists(cls, fields: Sequence[Any]) -> Self:
        return cls._make(map(np.array, fields))

    def compute_metrics(self) -> dict[str, float]:
        """Return the values of `METRIC_NAMES`; NaN where there is nothing to compare."""
        return {
            "pearson": float(compute_correlation(self.block_moments.sum(axis=0))),
            "window_spearman": float(self.window_spearmans.mean()) if len(self.window_starts) else np.nan,
            "insulation_pearson": float(compute_correlation(self.insulation_moments)),
        }


def compute_correlation(moments: Floats) -> Floats:
    """Return xy / sqrt(xx * yy) along the last axis: 0 for a constant x, and NaN for a constant y."""
    xy, xx, yy = np.moveaxis(moments, -1, 0)
    correlation = np.where(xx > _MIN_VARIANCE * yy, xy / np.sqrt(np.maximum(xx * yy, 1e-300)), 0)
    return np.where(yy > 0, correlation, np.nan)


def count_compared_diagonals(resolution: int) -> int:
    """Return the number of leading diagonals that the metrics read."""
    return max(MAX_DISTANCE // resolution, _MIN_WINDOW_BIN_COUNT) + 1


def _compute_moments(predicted: Floats, observed: Floats) -> Floats:
    """Centre the columns of two arrays with equal NaN masks; return each row's sums of xy, xx and yy."""
    counts = np.maximum(np.isfinite(observed).sum(axis=0), 1)
    x, y = (
        np.nan_to_num(values - np.nansum(values, axis=0, dtype=np.float64) / counts)
        for values in (predicted, observed)
    )
    return np.column_stack([np.einsum("ij,ij->i", *pair) for pair in ((x, y), (x, x), (y, y))])


def compute_window_spearman(predicted: Floats, observed: Floats) -> float:
    """Rank-correlate two bands with equal NaN masks, after dividing each by its diagonal means."""
    is_present = np.isfinite(observed)
    counts = np.maximum(is_present.sum(axis=0), 1)
    ranks = []
    for band in (predicted, observed):
        ratios = np.exp(band, dtype=np.float64)
        with np.errstate(invalid="ignore"):
            relative = (ratios / (np.nansum(ratios, axis=0) / counts))[is_present]
        ranks.append(compute_midranks(relative.astype(np.float32))[:, None])
    return float(np.nan_to_num(compute_correlation(_compute_moments(*ranks).sum(axis=0))))


def _compare_windows(predicted: Floats, observed: Floats, resolution: int) -> tuple[Ints, Floats]:
    """Return the first bin and the Spearman correlation of each window that has enough pixels."""
    size = count_compared_diagonals(resolution) - 1
    diagonals = np.arange(observed.shape[1])
    is_inside = (np.arange(size)[:, None] + diagonals < size) & (diagonals >= MIN_DIAGONAL)
    starts = []
    spearmans = []
    for start in range(0, len(observed) - size + 1, size // 2):
        x, y = (np.where(is_inside, band[start : start + size], np.nan) for band in (predicted, observed))
        if np.isfinite(y).sum() >= max(_MIN_WINDOW_COVERAGE * is_inside.sum(), 1):
            starts.append(start)
            spearmans.append(compute_window_spearman(x, y))
    return np.array(starts, np.int64), np.array(spearmans)


def compare_maps(
    predicted: Floats, observed: Floats, distance_decay: Floats, resolution: int
) -> MapAgreement:
    """Compare two bands of one chromosome.

    Parameters
    ----------
    predicted, observed : float arrays, shape (bin_count, diagonal_count); the diagonal counts may differ
    distance_decay : the expected balanced contact on each diagonal, which weights the insulation diamond
    resolution : bin size in bp
    """
    diagonal_count = min(predicted.shape[1], observed.shape[1], count_compared_diagonals(resolution))
    is_shared = np.isfinite(predicted[:, :diagonal_count]) & np.isfinite(observed[:, :diagonal_count])
    is_shared[:, :MIN_DIAGONAL] = False
    x, y = (np.where(is_shared, band[:, :diagonal_count], np.nan) for band in (predicted, observed))
    insulations = (compute_insulation(band, distance_decay, resolution)[:, None] for band in (x, y))
    block_moments = np.add.reduceat(_compute_moments(x, y), np.arange(0, len(x), max(diagonal_count // 2, 1)))
    return MapAgreement(
        block_moments, *_compare_windows(x, y, resolution), _compute_moments(*insulations).sum(axis=0)
    )
