"""Rules that derive a kernel on samples (a, b) and (c, d) from a kernel k on sequences."""

import numpy as np

from loopcast.core.jit import jit
from loopcast.core.types import Floats, Ints

LOCUS = 0  # k(b,d)
MULTITASK = 1  # k(a,c) k(b,d)
PAIRS = 2  # k(a,c) k(b,d) + k(a,d) k(b,c)


@jit()
def compute_sample_kernel(rule: int, k: Floats, a: Ints, b: Ints, c: Ints, d: Ints) -> Floats:
    """Apply `rule` to the sequence kernel `k`, whose rows `a` and `b` index and whose columns `c` and `d` do.

    Returns an array of shape (len(a), len(c)) with the dtype of `k`.
    """
    out = np.empty((len(a), len(c)), k.dtype)
    for i in range(len(a)):
        k_a = k[a[i]]
        k_b = k[b[i]]
        row = out[i]
        for j in range(len(c)):
            row[j] = k_b[np.uint32(d[j])]
        if rule != LOCUS:
            for j in range(len(c)):
                row[j] *= k_a[np.uint32(c[j])]
        if rule == PAIRS:
            for j in range(len(c)):
                row[j] += k_a[np.uint32(d[j])] * k_b[np.uint32(c[j])]
    return out
