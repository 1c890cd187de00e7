"""Base composition of sequences."""

import numpy as np

from loopcast.core.jit import jit
from loopcast.core.sequences import N, Sequences
from loopcast.core.types import Codes, Floats, Ints, Mask


@jit()
def _count_bases(codes: Codes, starts: Ints, ends: Ints) -> Ints:
    counts = np.zeros((len(starts), N), np.int64)
    for row in range(len(starts)):
        bases = codes[starts[row] : ends[row]]
        for base in range(N):
            total = 0
            for i in range(len(bases)):
                total += bases[i] == base
            counts[row, base] = total
    return counts


@jit()
def _has_run(codes: Codes, starts: Ints, ends: Ints, k: int) -> Mask:
    has_run = np.zeros(len(starts), np.bool_)
    for row in range(len(starts)):
        run_length = 0
        for base in codes[starts[row] : ends[row]]:
            run_length = run_length + 1 if base < N else 0
            if run_length >= k:
                has_run[row] = True
                break
    return has_run


def count_bases(sequences: Sequences) -> Ints:
    """Count A, C, G and T in each sequence; int64 array, shape (sequence_count, 4)."""
    return _count_bases(sequences.codes, sequences.starts, sequences.ends)


def compute_gc_content(sequences: Sequences) -> Floats:
    """Compute the GC fraction of the non-N bases of each sequence; 0 for a sequence of only N."""
    counts = count_bases(sequences)
    return np.asarray((counts[:, 1] + counts[:, 2]) / np.maximum(counts.sum(axis=1), 1))


def is_mostly_unknown(sequences: Sequences) -> Mask:
    """Test whether more than half of each sequence is N; bool array, shape (sequence_count,)."""
    return np.asarray(2 * count_bases(sequences).sum(axis=1) < sequences.lengths)


def has_kmer(sequences: Sequences, k: int) -> Mask:
    """Test whether each sequence has `k` consecutive non-N bases; bool, shape (sequence_count,)."""
    return _has_run(sequences.codes, sequences.starts, sequences.ends, k)


def is_scorable(sequences: Sequences, k: int) -> Mask:
    """Test whether each sequence contains a valid k-mer of length `k` and is at most half N."""
    return has_kmer(sequences, k) & ~is_mostly_unknown(sequences)
