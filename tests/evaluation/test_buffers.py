import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

from loopcast.evaluation.buffers import compute_buffer_masks, estimate_correlation_length


def estimate_correlation_length_reference(position, label):
    z_scores = (label - label.mean()) / label.std()
    lags = np.subtract.outer(position, position)
    products = np.outer(z_scores, z_scores)
    low = 0
    high = int(np.median(np.diff(position)))
    while products[(lags > low) & (lags <= high)].mean() >= 0.1:
        low = high
        high *= 2
    return low


@pytest.mark.parametrize("smoothing", [0.1, 2, 10, 40])
def test_correlation_length_matches_reference(smoothing):
    rng = np.random.default_rng(0)
    position = np.cumsum(rng.integers(1, 2_000, 1_500))
    label = (gaussian_filter1d(rng.normal(size=len(position)), smoothing) > 0).astype(np.int8)
    length = estimate_correlation_length(position, label)
    assert length == estimate_correlation_length_reference(position, label)
    assert (length > 0) == (smoothing > 1)


def test_one_class_has_no_correlation_length():
    assert estimate_correlation_length(np.arange(5), np.ones(5, np.int8)) == 0


def test_buffer_shrinks_to_retain_half_of_each_class():
    position = np.arange(20)
    fold = (position >= 10).astype(np.int64)
    label = np.isin(position, [0, 1, 11, 12, 13]).astype(np.int8)
    masks = compute_buffer_masks(position, label, fold, 4)
    assert np.flatnonzero(masks & 1).tolist() == list(range(12))  # 4 bp would remove every positive
    assert np.flatnonzero(masks & 2).tolist() == list(range(6, 20))
