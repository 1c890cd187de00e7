"""Background sequences for motif discovery, for anchors that have no genome to supply their flanks."""

from dataclasses import replace

import numpy as np

from loopcast.core.jit import jit
from loopcast.core.sequences import N, Sequences
from loopcast.core.types import Floats, Ints

_REPEAT_KMER_LENGTH = 27  # bp; repeats and overlapping anchors share such k-mers, binding sites rarely
_REPEAT_MARGIN = 100  # bp masked on each side of a repeated k-mer, where the repeat has diverged


def mask_repeats(sequences: Sequences) -> Sequences:
    """Return a copy with N around every 27-mer that occurred earlier, since shuffles lack repeats."""
    packed = Sequences.from_codes(list(sequences))
    kmer_count = max(len(packed.codes) - _REPEAT_KMER_LENGTH + 1, 0)
    kmer_codes = np.zeros(kmer_count, np.int64)
    for i in range(_REPEAT_KMER_LENGTH):
        kmer_codes = kmer_codes * (N + 1) + packed.codes[i : i + kmer_count]
    is_repeated = np.ones(kmer_count, np.bool_)
    is_repeated[np.unique(kmer_codes, return_index=True)[1]] = False
    positions = np.flatnonzero(is_repeated)
    coverage_changes = np.zeros(len(packed.codes) + 1, np.int64)
    rows = np.searchsorted(packed.ends, positions, "right")
    np.add.at(coverage_changes, np.maximum(positions - _REPEAT_MARGIN, packed.starts[rows]), 1)
    np.add.at(
        coverage_changes, np.minimum(positions + _REPEAT_KMER_LENGTH + _REPEAT_MARGIN, packed.ends[rows]), -1
    )
    packed.codes[np.cumsum(coverage_changes)[:-1] > 0] = N
    return packed


def shuffle_sequences(sequences: Sequences, rng: np.random.Generator) -> Sequences:
    """Sample each sequence from its own Markov chain, which keeps its composition and its simple repeats."""
    packed = Sequences.from_codes(list(sequences))
    # A higher order would reproduce the sequence itself.
    markov_order = int(np.clip(np.log2(max(np.median(packed.lengths), 1)) // 2 - 1, 1, 4))
    rows = np.repeat(np.arange(len(packed)), packed.lengths)
    next_positions = np.arange(1, len(rows) + 1)
    next_positions = np.where(next_positions < packed.ends[rows], next_positions, packed.starts[rows])
    context_codes = rows
    lookahead = np.arange(len(rows))
    for _ in range(markov_order):
        context_codes = context_codes * (N + 1) + packed.codes[lookahead]
        lookahead = next_positions[lookahead]
    context_order = np.argsort(context_codes, kind="stable")
    _, group_indices, group_sizes = np.unique(
        context_codes[context_order], return_inverse=True, return_counts=True
    )
    group_starts, occurrence_counts = np.empty((2, len(rows)), np.int64)
    group_starts[context_order] = (np.cumsum(group_sizes) - group_sizes)[group_indices]
    occurrence_counts[context_order] = group_sizes[group_indices]
    source_positions = _sample_walks(
        packed.starts,
        packed.ends,
        next_positions[context_order],
        group_starts,
        occurrence_counts,
        rng.random(len(rows)),
    )
    return replace(packed, codes=packed.codes[source_positions])


@jit()
def _sample_walks(
    starts: Ints,
    ends: Ints,
    next_positions: Ints,
    group_starts: Ints,
    occurrence_counts: Ints,
    random_values: Floats,
) -> Ints:
    """Return source positions: each follows a random occurrence of the context at the previous one."""
    source_positions = np.zeros(len(random_values), np.int64)
    for row in range(len(starts)):
        position = starts[row]
        for i in range(starts[row], ends[row]):
            occurrence = group_starts[position] + int(random_values[i] * occurrence_counts[position])
            position = next_positions[occurrence]
            source_positions[i] = position
    return source_positions
