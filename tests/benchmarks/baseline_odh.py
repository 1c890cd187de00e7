"""ODH in plain NumPy and SciPy, for windows of one width that hold no N."""

import numpy as np
from scipy.sparse import csr_matrix


def compute_kmer_matrix(sequences, k):
    bases = np.stack(list(sequences)).astype(np.int32)
    width = bases.shape[1] - k + 1
    return sum(bases[:, j : j + width] << 2 * (k - 1 - j) for j in range(k))


def iter_pair_codes(kmers, k, distance):
    """For each distance, every window's pairs as `left * 4**k + right`."""
    lefts = kmers << 2 * k
    for d in range(min(distance + 1, kmers.shape[1])):
        yield lefts[:, : kmers.shape[1] - d] + kmers[:, d:]


def count_dense(pairs, k):
    """One `bincount` a window, whose counts stay in cache, is quicker than one over all windows."""
    counts = np.empty((len(pairs), 16**k), np.float32)
    for row, codes in zip(counts, pairs, strict=True):
        row[:] = np.bincount(codes, minlength=16**k)
    return counts


def count_sparse(pairs, k):
    """Sorting in NumPy first is quicker than leaving it to SciPy."""
    edges = np.arange(len(pairs) + 1, dtype=np.int32) * pairs.shape[1]
    entries = np.ones(pairs.size, np.int32), np.sort(pairs, axis=1).ravel(), edges
    counts = csr_matrix(entries, shape=(len(pairs), 16**k))
    counts.sum_duplicates()
    return counts
