"""False discovery rates."""

import numpy as np

from loopcast.core.types import Floats


def compute_q_values(p_values: Floats, test_count: int) -> Floats:
    """Compute Benjamini-Hochberg q-values.

    Parameters
    ----------
    p_values : float array, shape (n,)
    test_count : total number of tests, at least n; tests absent from `p_values` have p = 1

    Returns
    -------
    float64 array, shape (n,), in the order of `p_values`
    """
    order = np.argsort(p_values)
    scaled = p_values[order] * test_count / np.arange(1, len(p_values) + 1)
    adjusted = np.empty(len(p_values))
    adjusted[order] = np.minimum(np.minimum.accumulate(scaled[::-1])[::-1], 1)
    return adjusted
