"""Sampling negatives whose distances from the locus match those of its positives."""

import numpy as np

from loopcast.core.types import Ints

NEGATIVES_PER_POSITIVE = 3  # fewer where the matching distances lack candidates
_LOG_DISTANCE_JITTER = 0.1  # standard deviation; keeps negatives from being only the positives' neighbours
_SAMPLED_BINS_PER_POSITIVE = 32
_AUC_TOLERANCE = 0.03  # the allowed difference between 0.5 and the AUC of distance


def sample_candidate_bins(bins: Ints, centre: int, positives: Ints, rng: np.random.Generator) -> Ints:
    """Sample candidates for `select_distance_matched_rows`, at a cost independent of the chromosome's length.

    Parameters
    ----------
    bins : sorted indices of the candidate bins
    centre : the locus's bin; candidates are drawn on both sides of it
    positives : indices of the positive bins
    rng : the locus's random generator
    """
    sample_size = len(positives) * _SAMPLED_BINS_PER_POSITIVE
    if sample_size >= len(bins):
        return bins
    offsets = np.repeat(positives - centre, _SAMPLED_BINS_PER_POSITIVE) * rng.lognormal(
        0, 2 * _LOG_DISTANCE_JITTER, sample_size
    )
    ranks = np.searchsorted(bins, centre + offsets * rng.choice([-1, 1], sample_size))
    ranks += np.rint(rng.normal(0, 2 + len(positives), sample_size)).astype(np.int64)
    return np.asarray(bins[ranks[(ranks >= 0) & (ranks < len(bins))]])


def select_distance_matched_rows(distance: Ints, label: Ints, rng: np.random.Generator) -> Ints:
    """Return the sorted row indices of all positives, and of negatives that match their distances.

    `distance` (bp) and `label` have shape (candidate_count,), for one locus. Each positive gets the most
    negatives, up to `NEGATIVES_PER_POSITIVE`, at which the AUC of distance stays near 0.5.
    """
    positives = np.flatnonzero(label == 1)
    pool = rng.permutation(np.flatnonzero(label == 0))
    if not len(positives) or not len(pool):
        return positives
    pool = pool[np.argsort(distance[pool], kind="stable")]
    positive_distances = distance[positives]
    pool_distances = distance[pool]
    attempts = []
    for ratio in range(NEGATIVES_PER_POSITIVE, 0, -1):
        targets = rng.permutation(np.repeat(positive_distances, ratio))[: len(pool)]
        targets = np.sort(targets * rng.lognormal(0, _LOG_DISTANCE_JITTER, len(targets)))
        ranks = _find_nearest_distinct(np.searchsorted(pool_distances, targets), len(pool))
        doubled_ranks = np.searchsorted(pool_distances[ranks], positive_distances) + np.searchsorted(
            pool_distances[ranks], positive_distances, "right"
        )
        attempts.append((abs(doubled_ranks.mean() / (2 * len(ranks)) - 0.5), -ratio, ranks))
        if attempts[-1][0] <= _AUC_TOLERANCE:
            break
    return np.sort(np.concatenate([positives, pool[min(attempts)[2]]]))


def _find_nearest_distinct(ranks: Ints, limit: int) -> Ints:
    """Return the distinct integers below `limit` closest, in least squares, to the sorted `ranks`."""
    from scipy.optimize import isotonic_regression

    steps = np.arange(len(ranks))
    gaps = np.rint(isotonic_regression(ranks - steps).x).astype(np.int64)
    return np.asarray(np.clip(gaps, 0, limit - len(ranks)) + steps)
