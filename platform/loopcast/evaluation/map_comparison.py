"""Differences between two predicted maps, in regions of about 500 kb."""

import numpy as np
import pandas as pd

from loopcast.core.types import Floats, Ints
from loopcast.evaluation.map_metrics import MIN_DIAGONAL, compute_window_spearman

REGION_LENGTH = 500_000  # bp
MIN_MSE = 0.04  # a root mean square of 0.2 in ln(observed / expected)
_MIN_REGION_BIN_COUNT = 3
_MIN_COVERAGE = 0.5  # of a region's pixels
_NOISE_MULTIPLE = 4.0  # of the median region's mean squared difference
_COLUMNS = ["start", "end", "map_mse", "map_spearman", "mean_change"]


def resample_band(band: Floats, resolution: int, new_resolution: int, shape: tuple[int, int]) -> Floats:
    """Return a band of `shape` at `new_resolution`, from the pixels of `band` at the new bins' midpoints."""

    def to_old_bins(bins: Ints) -> Ints:
        return (bins * new_resolution + new_resolution // 2) // resolution

    rows, diagonals = np.indices(shape)
    old_rows = to_old_bins(rows)
    old_diagonals = to_old_bins(rows + diagonals) - old_rows
    padded = np.pad(band, ((0, 1), (0, 1)), constant_values=np.nan)
    return np.asarray(padded[np.minimum(old_rows, len(band)), np.minimum(old_diagonals, band.shape[1])])


def compare_map_regions(first: Floats, second: Floats, resolution: int) -> pd.DataFrame:
    """Compare two bands of one chromosome. A pixel belongs to the region that holds its midpoint.

    Parameters
    ----------
    first, second : float arrays of ln(observed / expected), shape (bin_count, diagonal_count), NaN if missing

    Returns
    -------
    DataFrame with start and end in bp, map_mse, map_spearman and mean_change (second less first). Each
    diagonal's mean difference is removed first, since `expected` is relative to each map's own decay.
    """
    bin_count, diagonal_count = first.shape
    is_shared = np.isfinite(first) & np.isfinite(second)
    is_shared[:, :MIN_DIAGONAL] = False
    differences = np.where(is_shared, second - first, np.nan)
    differences -= np.nansum(differences, axis=0) / np.maximum(is_shared.sum(axis=0), 1)
    diagonals = np.arange(diagonal_count)
    size = max(REGION_LENGTH // resolution, _MIN_REGION_BIN_COUNT)
    rows = []
    for start in range(0, bin_count, size):
        end = min(start + size, bin_count)
        band_rows = np.arange(start, end)[:, None] - diagonals // 2
        changes = np.where(band_rows >= 0, differences[np.maximum(band_rows, 0), diagonals], np.nan)
        if np.isfinite(changes).mean() >= _MIN_COVERAGE:
            before = np.where(np.isfinite(changes), first[np.maximum(band_rows, 0), diagonals], np.nan)
            spearman = compute_window_spearman(before + changes, before)
            rows.append(
                (start * resolution, end * resolution, np.nanmean(changes**2), spearman, np.nanmean(changes))
            )
    return pd.DataFrame(rows, columns=_COLUMNS).astype(dict.fromkeys(_COLUMNS[2:], float))


def estimate_mse_threshold(mses: Floats) -> float:
    """Return the `map_mse` beyond the variation between two trainings, given all regions' values.

    The median includes any real differences that most regions share, so it errs towards calling too few.
    """
    return max(MIN_MSE, _NOISE_MULTIPLE * float(np.median(mses))) if len(mses) else MIN_MSE
