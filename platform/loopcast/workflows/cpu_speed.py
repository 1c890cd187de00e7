"""This machine's speed, relative to the CPU on which the cost constants of all estimates are calibrated."""

import statistics
import time
import timeit
from functools import cache

import numpy as np
from scipy.sparse import csr_array

_SHAPE = (300, 2**20)
_ENTRIES_PER_ROW = 5_000
_REPEAT_COUNT = 3
_REFERENCE_SECONDS = 0.23  # of one product on a Zen 3 core: the K = 5 baseline of the `kernel` benchmark


def time_sparse_product() -> float:
    """Measure the CPU seconds of a fixed sparse product, which uses no CPU-specific instructions."""
    columns = np.random.default_rng(0).integers(_SHAPE[1], size=(_SHAPE[0], _ENTRIES_PER_ROW), dtype=np.int32)
    row_offsets = np.arange(0, columns.size + 1, _ENTRIES_PER_ROW, dtype=np.int32)
    matrix = csr_array((np.ones(columns.size, np.int32), np.sort(columns).ravel(), row_offsets), _SHAPE)
    return statistics.median(
        timeit.repeat(lambda: matrix @ matrix.T, timer=time.thread_time, repeat=_REPEAT_COUNT, number=1)
    )


@cache
def measure_slowdown() -> float:
    """Measure the factor from estimated CPU seconds to this machine's. It must never affect a job's units."""
    return time_sparse_product() / _REFERENCE_SECONDS
