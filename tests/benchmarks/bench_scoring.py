"""Scoring 5 kb windows with a fitted model.

The baseline is handed its weights ready made. Our time includes making them, for K = 5, where they
are never kept.
"""

from functools import partial

import numpy as np

from benchmarks.baseline_odh import compute_kmer_matrix, count_dense, count_sparse, iter_pair_codes
from benchmarks.harness import Result, measure_cpu_seconds, sample_windows
from loopcast.kernels.linear import LinearView
from loopcast.kernels.params import OdhParams

SUPPORT = 200
QUERIES = 1_000


def compute_baseline_squares(pairs, k):
    if k <= 3:
        counts = count_dense(pairs, k)
        return np.einsum("ij,ij->i", counts, counts).astype(np.float64)
    counts = count_sparse(pairs, k)
    return np.add.reduceat(counts.data**2, counts.indptr[:-1]).astype(np.float64)


def compute_baseline_weights(view):
    k = view.odh.k
    kmers = compute_kmer_matrix(view.support, view.odh.k)
    squares = sum(
        compute_baseline_squares(pairs, k) for pairs in iter_pair_codes(kmers, k, view.odh.distance)
    )
    coefs = view.coefs[:, 0] / np.sqrt(squares)
    return [
        np.bincount(pairs.ravel(), np.repeat(coefs, pairs.shape[1]), 16**k).astype(np.float32)
        for pairs in iter_pair_codes(kmers, k, view.odh.distance)
    ]


def compute_baseline_scores(weights, queries, odh):
    products, squares = np.zeros((2, len(queries)))
    distances = iter_pair_codes(compute_kmer_matrix(queries, odh.k), odh.k, odh.distance)
    for table, pairs in zip(weights, distances, strict=True):
        products += table.take(pairs).sum(axis=1)
        squares += compute_baseline_squares(pairs, odh.k)
    return products / np.sqrt(squares)


def run_benchmark():
    support = sample_windows(SUPPORT, seed=1)
    queries = sample_windows(QUERIES)
    coefs = np.random.default_rng(0).normal(size=(SUPPORT, 1))
    for k in (3, 5):
        view = LinearView(OdhParams(k), support, coefs, np.zeros(1))
        view.score(queries, threads=1)
        seconds, actual = measure_cpu_seconds(partial(view.score, queries, threads=1), repeats=3)
        baseline, expected = measure_cpu_seconds(
            partial(compute_baseline_scores, compute_baseline_weights(view), queries, view.odh)
        )
        np.testing.assert_allclose(actual[:, 0], expected, rtol=0, atol=1e-5)
        yield Result(f"scoring, K = {k}, {QUERIES:,} windows", seconds, baseline, 6, 15)
