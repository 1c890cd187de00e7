"""The density of features along loops."""

import numpy as np
import pandas as pd

from loopcast.core.errors import InputError
from loopcast.core.intervals import compute_midpoints, compute_pair_distances, get_pair_side
from loopcast.core.notes import Notes
from loopcast.core.types import Floats, Ints
from loopcast.labels.pairs.called import is_loop

_BIN_CENTERS = np.arange(-10, 51) / 40  # in loop lengths: the anchors are at 0 and 1, with flanks of 0.25
_BIN_WIDTH = 1 / 40
_SHIFT_COUNT = 10  # copies of each loop in the background


def compute_profile(loops: pd.DataFrame, features: pd.DataFrame, notes: Notes, seed: int = 0) -> pd.DataFrame:
    """Compute features per Mb along loops scaled to unit length, with equal weight for every loop.

    Parameters
    ----------
    loops : DataFrame with chrom1 ... end2
    features : DataFrame with chrom, start, end; each counts at its midpoint

    Returns
    -------
    DataFrame with bin, position, observed and shifted. `shifted` is the density for copies of the loops
    moved by one to five lengths either way, within the range that the features and loops cover.
    """
    is_usable = is_loop(loops) & (compute_pair_distances(loops) > 0)
    notes.add("loops skipped: marked as non-loops, of low confidence or of no length", (~is_usable).sum())
    has_features = loops["chrom1"].isin(features["chrom"].unique()).to_numpy()
    notes.add("loops skipped: no feature on their chromosome", (is_usable & ~has_features).sum())
    loops = loops[is_usable & has_features]
    if loops.empty:
        raise InputError("No loop lies on a chromosome that has features. Check --loops and --features.")
    rng = np.random.default_rng(seed)
    features_by_chrom = features.groupby("chrom")
    observed = np.zeros(len(_BIN_CENTERS))
    shifted = np.zeros(len(_BIN_CENTERS))
    for chrom, chrom_loops in loops.groupby("chrom1"):
        points = np.sort(compute_midpoints(features_by_chrom.get_group(chrom)))
        starts = np.minimum(
            compute_midpoints(get_pair_side(chrom_loops, 1)), compute_midpoints(get_pair_side(chrom_loops, 2))
        )
        lengths = compute_pair_distances(chrom_loops)
        order = np.lexsort((lengths, starts))
        starts = starts[order]
        lengths = lengths[order]
        observed += _sum_densities(points, starts, lengths)
        low = min(points[0], starts[0])
        high = max(points[-1], (starts + lengths).max())
        for _ in range(_SHIFT_COUNT):
            offsets = lengths * rng.uniform(1, 5, len(starts)) * rng.choice([-1, 1], len(starts))
            wrapped_starts = low + (starts + offsets - low) % (high - low - lengths + 1)
            shifted += _sum_densities(points, wrapped_starts, lengths) / _SHIFT_COUNT
    columns = {"position": _BIN_CENTERS, "observed": observed / len(loops), "shifted": shifted / len(loops)}
    return pd.DataFrame({"bin": np.arange(len(_BIN_CENTERS)), **columns})


def _sum_densities(points: Ints, starts: Ints | Floats, lengths: Ints) -> Floats:
    """Sum each bin's points per Mb over the loops."""
    edges = np.append(_BIN_CENTERS, _BIN_CENTERS[-1] + _BIN_WIDTH) - _BIN_WIDTH / 2
    weights = 1e6 / (lengths * _BIN_WIDTH)
    return np.diff([np.searchsorted(points, starts + edge * lengths) @ weights for edge in edges])
