"""Overlapping k-mers. A k-mer's code is its base-4 value; k-mers that contain N are skipped."""

import numpy as np

from loopcast.core.jit import jit
from loopcast.core.sequences import N, Sequences
from loopcast.core.types import Codes, Floats, Ints


@jit()
def extract_kmer_codes(codes: Codes, k: int) -> Ints:
    """Extract the codes of one sequence's valid k-mers, in order, as uint16; `k` is at most 8."""
    kmers = np.empty(len(codes), np.uint16)
    kmer = 0
    valid_length = 0
    kmer_count = 0
    mask = 4**k - 1
    for base in codes:
        kmer = (kmer << 2 | base & 3) & mask
        valid_length = valid_length + 1 if base < N else 0
        kmers[kmer_count] = kmer
        kmer_count += valid_length >= k
    return kmers[:kmer_count]


@jit()
def _count_kmers(codes: Codes, starts: Ints, ends: Ints, k: int) -> Floats:
    counts = np.zeros((len(starts), 4**k), np.float32)
    for row in range(len(starts)):
        for kmer in extract_kmer_codes(codes[starts[row] : ends[row]], k):
            counts[row, kmer] += 1
    return counts


@jit()
def _average_kmer_vectors(codes: Codes, starts: Ints, ends: Ints, k: int, table: Floats) -> Floats:
    means = np.zeros((len(starts), table.shape[1]), np.float32)
    for row in range(len(starts)):
        kmers = extract_kmer_codes(codes[starts[row] : ends[row]], k)
        mean = means[row]
        unrolled_count = len(kmers) // 8 * 8
        for i in range(0, unrolled_count, 8):  # eight words at once, so that the sum is seldom stored
            a = kmers[i]
            b = kmers[i + 1]
            c = kmers[i + 2]
            d = kmers[i + 3]
            e = kmers[i + 4]
            f = kmers[i + 5]
            g = kmers[i + 6]
            h = kmers[i + 7]
            for j in range(table.shape[1]):
                half = (table[a, j] + table[b, j]) + (table[c, j] + table[d, j])
                mean[j] += half + ((table[e, j] + table[f, j]) + (table[g, j] + table[h, j]))
        for kmer in kmers[unrolled_count:]:
            for j in range(len(mean)):
                mean[j] += table[kmer, j]
        mean *= np.float32(1 / max(len(kmers), 1))
    return means


def count_kmers(sequences: Sequences, k: int) -> Floats:
    """Count k-mers; float32, shape (sequence_count, 4**k), exact at any allowed sequence length."""
    return _count_kmers(sequences.codes, sequences.starts, sequences.ends, k)


def compute_kmer_frequencies(sequences: Sequences, k: int) -> Floats:
    """Compute k-mer frequencies, shape (sequence_count, 4**k); zeros for a sequence with no valid k-mer."""
    kmer_frequencies = count_kmers(sequences, k)
    kmer_frequencies /= np.maximum(kmer_frequencies.sum(axis=1, keepdims=True), 1)
    return kmer_frequencies


def compute_mean_vectors(sequences: Sequences, k: int, table: Floats) -> Floats:
    """Average `table[kmer]` over each sequence's k-mers.

    Parameters
    ----------
    table : float32 array, shape (4**k, dimension_count)

    Returns
    -------
    float32 array, shape (sequence_count, dimension_count); zeros for a sequence with no valid k-mer
    """
    means = np.empty((len(sequences), table.shape[1]), np.float32)
    is_long = sequences.lengths > len(table)
    is_short = ~is_long
    means[is_short] = _average_kmer_vectors(
        sequences.codes, sequences.starts[is_short], sequences.ends[is_short], k, table
    )
    rows = np.flatnonzero(is_long)
    step = 2**20 // len(table)
    for start in range(0, len(rows), step):  # words repeat in a long sequence, so count them first
        block = rows[start : start + step]
        means[block] = compute_kmer_frequencies(sequences.take(block), k) @ table
    return means
