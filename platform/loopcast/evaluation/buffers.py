"""Buffers between held-out and training candidates, as wide as a locus's labels are autocorrelated.

Sequence composition is autocorrelated over megabases. Where labels are too, a model can score a held-out
stretch by its resemblance to the adjacent training stretch, although sequence has no effect on the labels.
"""

import numpy as np

from loopcast.core.jit import jit
from loopcast.core.types import Array, Floats, Ints

_MIN_CORRELATION = 0.1
_MIN_RETAINED_FRACTION = 0.5  # of each class in a fold's training samples
_FAR = 1 << 62  # bp


@jit()
def _find_correlated_lag(position: Ints, residuals: Floats, first_lag: int, min_covariance: float) -> int:
    """Double the lag from `first_lag`, and return the last whose bin has `min_covariance`; else 0."""
    length = 0
    max_lag = first_lag
    while length < position[-1] - position[0]:
        pair_count = 0
        product_sum = window_sum = 0.0
        start = end = 0  # the window of partners whose distance from sample i is in the bin
        for i in range(len(position)):
            while end < len(position) and position[end] <= position[i] + max_lag:
                window_sum += residuals[end]
                end += 1
            while start <= i or (length and start < end and position[start] <= position[i] + length):
                window_sum -= residuals[start]
                start += 1
            pair_count += end - start
            product_sum += residuals[i] * window_sum
        if pair_count and product_sum < min_covariance * pair_count:
            break
        length = max_lag
        max_lag *= 2
    return length


def estimate_correlation_length(position: Ints, label: Array) -> int:
    """Estimate the distance in bp up to which two labels have a correlation of 0.1 or more.

    `position` is sorted. Lags are binned by doubling from the median spacing, and the result is the upper
    edge of the last bin before the correlation falls below 0.1. It is 0 for uncorrelated labels.
    """
    residuals = label - label.mean()
    variance = float(residuals @ residuals) / len(residuals)
    if variance == 0:
        return 0
    first_lag = max(int(np.median(np.diff(position))), 1)
    return _find_correlated_lag(position, residuals, first_lag, _MIN_CORRELATION * variance)


@jit()
def _measure_gaps(position: Ints, fold: Ints, held_out_fold: int, gaps: Ints) -> None:
    """Fill `gaps` with each sample's distance in bp to the nearest sample of `held_out_fold`."""
    nearest = -_FAR
    for i in range(len(position)):
        nearest = position[i] if fold[i] == held_out_fold else nearest
        gaps[i] = position[i] - nearest
    nearest = _FAR
    for i in range(len(position) - 1, -1, -1):
        nearest = position[i] if fold[i] == held_out_fold else nearest
        gaps[i] = min(gaps[i], nearest - position[i])


@jit()
def compute_buffer_masks(position: Ints, label: Array, fold: Ints, width: int) -> Ints:
    """For each sample of one task, return the bit mask of the folds that hold out another within `width` bp.

    `position` is sorted. A fold's buffer is halved until it retains half of each class for training.
    """
    masks = np.zeros(len(position), np.int64)
    gaps = np.zeros(len(position), np.int64)
    for held_out_fold in range(max(fold) + 1):
        _measure_gaps(position, fold, held_out_fold, gaps)
        fold_width = width
        for class_label in range(2):
            while fold_width:
                class_count = retained_count = 0
                for i in range(len(position)):
                    if fold[i] != held_out_fold and label[i] == class_label:
                        class_count += 1
                        retained_count += gaps[i] > fold_width
                if retained_count >= _MIN_RETAINED_FRACTION * class_count:
                    break
                fold_width //= 2
        for i in range(len(position)):
            masks[i] |= (gaps[i] <= fold_width) << held_out_fold
    return masks
