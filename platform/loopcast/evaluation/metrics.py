"""AUC and average precision. Labels are 0 and 1."""

import numpy as np

from loopcast.core.jit import jit
from loopcast.core.types import Array, Floats, Ints, Mask


def compute_midranks(scores: Floats) -> Floats:
    """Return zero-based ranks of `scores`, shape (n,). Ties share their mean rank."""
    order = scores.argsort()  # numba's sort compiles slowly
    return _assign_midranks(np.ascontiguousarray(scores, np.float64), order)


@jit()
def _assign_midranks(score: Floats, order: Ints) -> Floats:
    ranks = np.empty(len(score))
    low = 0
    for high in range(1, len(score) + 1):
        if high == len(score) or score[order[high]] != score[order[low]]:
            for i in range(low, high):
                ranks[order[i]] = (low + high - 1) / 2
            low = high
    return ranks


def compute_auc_from_ranks(rank_sums: Array, positive_counts: Array, sample_counts: Array) -> Floats:
    """Return the AUC from the sum of the positives' zero-based midranks; NaN where a class is missing."""
    pair_counts = positive_counts * (sample_counts - positive_counts)
    return np.asarray(
        (rank_sums - positive_counts * (positive_counts - 1) / 2)
        / np.where(pair_counts > 0, pair_counts, np.nan)
    )


def compute_aucs(label: Ints | Mask, scores: Floats) -> Floats:
    """Return the AUC of each row of `scores`, shape (m, n), for `label` of shape (n,)."""
    scores = np.array(scores, np.float64, order="C")
    return _compute_sorted_aucs(scores, scores.argsort(axis=1), np.asarray(label == 1))


@jit()
def _compute_sorted_aucs(scores: Floats, orders: Ints, is_positive: Mask) -> Floats:
    aucs = np.empty(len(scores))
    for row in range(len(scores)):
        ranks = _assign_midranks(scores[row], orders[row])
        rank_sum = 0.0
        positive_count = 0
        for i in range(len(ranks)):
            if is_positive[i]:
                rank_sum += ranks[i]
                positive_count += 1
        pair_count = positive_count * (len(ranks) - positive_count)
        aucs[row] = (
            (rank_sum - positive_count * (positive_count - 1) / 2) / pair_count if pair_count else np.nan
        )
    return aucs


def compute_auc(label: Ints, score: Floats) -> float:
    """Return the area under the ROC curve, or NaN if a class is missing."""
    return float(compute_aucs(np.asarray(label), np.asarray(score)[None])[0])


def compute_average_precision(label: Ints | Mask, score: Floats) -> float:
    """Return the mean, over the positives, of the precision at each one's score. Ties count as predicted."""
    thresholds = np.sort(score[label == 1])
    hit_counts = len(thresholds) - np.searchsorted(thresholds, thresholds)
    prediction_counts = len(score) - np.searchsorted(np.sort(score), thresholds)
    return float(np.mean(hit_counts / prediction_counts))
