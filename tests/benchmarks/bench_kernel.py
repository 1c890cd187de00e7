"""The raw ODH kernel of chr20 windows, timed in turns with plain NumPy and SciPy."""

from functools import partial

import numpy as np

from benchmarks.baseline_odh import compute_kmer_matrix, count_dense, count_sparse, iter_pair_codes
from benchmarks.harness import Result, measure_cpu_seconds, sample_windows
from loopcast.kernels.kernel import compute_kernel
from loopcast.kernels.params import OdhParams
from loopcast.kernels.simd import has_cpu_feature


def compute_baseline_kernel(sequences, odh):
    total = np.zeros((len(sequences), len(sequences)))
    for pairs in iter_pair_codes(compute_kmer_matrix(sequences, odh.k), odh.k, odh.distance):
        if odh.k <= 3:
            counts = count_dense(pairs, odh.k)
            total += counts @ counts.T
        else:
            counts = count_sparse(pairs, odh.k)
            total += (counts @ counts.T).toarray()
    return total


def compare_kernels(k, count, width, floor=None, goal=None):
    sequences = sample_windows(count, width)
    odh = OdhParams(k)
    compute = partial(compute_kernel, others=None, odh=odh, normalize=False, threads=1)
    compute(sequences.take(slice(2)))
    times = []
    for _ in range(3 if k == 3 and width > 100 else 1):
        seconds, actual = measure_cpu_seconds(partial(compute, sequences))
        baseline, expected = measure_cpu_seconds(partial(compute_baseline_kernel, sequences, odh))
        times.append((seconds, baseline))
    np.testing.assert_array_equal(actual, expected)
    title = f"kernel, K = {k}, {count:,} sequences of {width:,} bp"
    return Result(title, *np.min(times, axis=0), floor, goal)


def run_benchmark():
    has_vnni = has_cpu_feature("avx512vnni")
    yield compare_kernels(3, 1_000, 5_000, 4, 7 if has_vnni else 5)
    yield compare_kernels(5, 300, 5_000, 14, 40 if has_vnni else 20)
    yield compare_kernels(3, 3_000, 100)
