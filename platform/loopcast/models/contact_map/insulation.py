"""Insulation scores and domain boundaries of a band, whose pixel [i, d] joins bins i and i + d."""

import numpy as np

from loopcast.core.jit import jit
from loopcast.core.types import Floats, Ints

DIAMOND_LENGTH = 250_000  # bp
MIN_BOUNDARY_STRENGTH = 0.1  # prominence of an insulation minimum, in log2 units
_MIN_DIAGONAL = 2
_MIN_COVERAGE = 0.66  # the fraction of a diamond's pixels that must be present


@jit()
def _sum_diamonds(band: Floats, size: int) -> Floats:
    """Sum, for each bin b, the pixels (i, j) with b - size < i <= b <= j < b + size."""
    changes = np.zeros(len(band) + band.shape[1] + 1)
    for row in range(len(band)):
        for diagonal in range(_MIN_DIAGONAL, band.shape[1]):
            changes[row + max(diagonal - size + 1, 0)] += band[row, diagonal]
            changes[row + min(diagonal + 1, size)] -= band[row, diagonal]
    return np.cumsum(changes)[: len(band)]


def compute_insulation(band: Floats, distance_decay: Floats, resolution: int) -> Floats:
    """Compute each bin's insulation: log2 of the contact across it over that expected from distance.

    The contact is summed over a diamond of `DIAMOND_LENGTH` bp on each side, including the bin itself and
    leaving out the first two diagonals. A band narrower than the diamond truncates it.

    Parameters
    ----------
    band : float array, shape (bin_count, diagonal_count), ln(observed / expected) or NaN
    distance_decay : float array, the expected balanced contact on at least `diagonal_count` diagonals
    resolution : bin size in bp

    Returns
    -------
    float64 array, shape (bin_count,); low at a boundary, NaN where under 66% of the diamond is present
    """
    size = max(round(DIAMOND_LENGTH / resolution), 2)
    diagonals = np.arange(min(2 * size - 1, band.shape[1]))
    pixel_count = np.minimum(diagonals + 1, 2 * size - 1 - diagonals)[_MIN_DIAGONAL:].sum()
    ratios = np.exp(band[:, : len(diagonals)], dtype=np.float64)
    is_present = np.isfinite(ratios)
    expected = is_present * np.nan_to_num(distance_decay[: len(diagonals)])
    is_covered = _sum_diamonds(is_present.astype(np.float64), size) >= max(_MIN_COVERAGE * pixel_count, 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        insulation = np.log2(
            _sum_diamonds(np.nan_to_num(ratios) * expected, size) / _sum_diamonds(expected, size)
        )
    return np.where(is_covered, insulation, np.nan)


def find_boundaries(insulation: Floats, min_strength: float = MIN_BOUNDARY_STRENGTH) -> tuple[Ints, Floats]:
    """Find the local minima of an insulation track whose prominence is at least `min_strength`.

    Returns
    -------
    The indices of the bins, and their prominences in log2 units. A NaN bin ends the search for a prominence.
    """
    from scipy.signal import find_peaks

    bins, properties = find_peaks(-insulation, prominence=min_strength)
    return bins, properties["prominences"]
