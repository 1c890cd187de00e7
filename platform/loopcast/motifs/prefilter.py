"""Genome-scale motif search: a lossless integer prefilter, then exact scores for the few positions that pass.

A match's *deficit* is its score's distance below the motif's maximum. The prefilter adds rounded-down
deficits of 5-mers from tables that fit the L1 cache, for both strands at once in the two halves of a uint32.
"""

import numpy as np

from loopcast.core.jit import jit
from loopcast.core.motif import Motif
from loopcast.core.sequences import N
from loopcast.core.types import Codes, Floats, Ints
from loopcast.motifs.matrix import cache_by_motif, compute_log_odds_matrix

_KMER_LENGTH = 5
_BLOCK_LENGTH = 2048
_GROUP_LENGTH = 32  # positions that one branch rejects together
_LANE_BITS = 16
_LANE_LIMIT = 1 << (_LANE_BITS - 1)  # a lane's top bit marks a deficit over the limit
_BOTH_REJECTED = np.uint32(_LANE_LIMIT << _LANE_BITS | _LANE_LIMIT)


@cache_by_motif
def _build_tables(motif: Motif) -> tuple[Floats, Ints, float, float]:
    """Build the exact and the prefilter tables.

    Returns
    -------
    bits : float32 array, shape (2, width, 5), by strand, position and base; -inf for N
    deficits : uint32 array, shape (ceil(width / 5), 4**5), with the reverse strand in the high half
    max_score : float, in bits
    scale : float, deficit units per bit
    """
    forward = compute_log_odds_matrix(motif)
    strands = np.stack([forward, forward[::-1, ::-1]])
    bits = np.pad(strands, ((0, 0), (0, 0), (0, 1)), constant_values=-np.inf).astype(np.float32)
    base_deficits = strands.max(axis=2, keepdims=True) - strands
    scale = (_LANE_LIMIT - 1) / (base_deficits[0].max(axis=1).sum() + 1)
    base_deficits = np.pad(base_deficits, ((0, 0), (0, -motif.width % _KMER_LENGTH), (0, 0)))
    kmers = np.indices((N,) * _KMER_LENGTH).reshape(_KMER_LENGTH, -1)
    kmer_deficits = np.sum(
        [base_deficits[:, i::_KMER_LENGTH][:, :, kmers[i]] for i in range(_KMER_LENGTH)], axis=0
    )
    lanes = (kmer_deficits * scale).astype(np.uint32)
    return (
        bits,
        np.ascontiguousarray(lanes[0] | lanes[1] << _LANE_BITS),
        float(forward.max(axis=1).sum()),
        scale,
    )


@jit()
def _add_deficits(
    codes: Codes, deficits: Ints, initial: int, bases: Codes, kmers: Ints, totals: Ints
) -> None:
    """Fill `totals` for one block. `bases` and `kmers` are scratch; N is read as A, which loses no match."""
    for i in range(min(len(bases), len(codes))):
        bases[i] = codes[i] & 3
    for i in range(len(kmers)):
        kmers[i] = bases[i] << 8 | bases[i + 1] << 6 | bases[i + 2] << 4 | bases[i + 3] << 2 | bases[i + 4]
    totals[:] = initial
    for part in range(0, len(deficits) - 1, 2):
        first_table = deficits[part]
        second_table = deficits[part + 1]
        first_kmers = kmers[part * _KMER_LENGTH :]
        second_kmers = kmers[(part + 1) * _KMER_LENGTH :]
        for i in range(len(totals)):
            totals[i] += first_table[first_kmers[i]] + second_table[second_kmers[i]]
    if len(deficits) % 2:
        last_table = deficits[-1]
        last_kmers = kmers[(len(deficits) - 1) * _KMER_LENGTH :]
        for i in range(len(totals)):
            totals[i] += last_table[last_kmers[i]]


@jit()
def _search(
    codes: Codes, bits: Floats, deficits: Ints, initial: int, min_score: float
) -> tuple[Ints, Floats]:
    width = bits.shape[1]
    position_count = len(codes) - width + 1
    block_length = min(_BLOCK_LENGTH, (max(position_count, 0) // _GROUP_LENGTH + 1) * _GROUP_LENGTH)
    kmers = np.zeros(block_length + len(deficits) * _KMER_LENGTH, np.uint16)
    bases = np.zeros(len(kmers) + _KMER_LENGTH, np.uint8)
    totals = np.zeros(block_length, np.uint32)
    keys = []
    scores = []
    for block_start in range(0, position_count, block_length):
        _add_deficits(codes[block_start:], deficits, initial, bases, kmers, totals)
        for group_start in range(0, block_length, _GROUP_LENGTH):
            rejected = _BOTH_REJECTED
            for i in range(_GROUP_LENGTH):
                rejected = np.uint32(rejected & totals[np.uint64(group_start + i)])
            if rejected == _BOTH_REJECTED:
                continue
            for i in range(group_start, min(group_start + _GROUP_LENGTH, position_count - block_start)):
                for strand in range(2):
                    if totals[i] >> (_LANE_BITS * strand) & _LANE_LIMIT:
                        continue
                    score = np.float32(0)
                    for column in range(width):
                        score += bits[strand, column, codes[block_start + i + column]]
                    if score >= min_score:
                        keys.append(2 * (block_start + i) + strand)
                        scores.append(score)
    return np.array(keys, np.int64), np.array(scores, np.float32)


def find_matches(codes: Codes, motif: Motif, min_score: float) -> tuple[Ints, Floats]:
    """Find every match that scores at least `min_score` bits and holds no N.

    Returns
    -------
    keys : increasing int64 array, shape (match_count,), 2 * start + strand (0 forward, 1 reverse)
    scores : float32 array, shape (match_count,), in bits
    """
    bits, deficits, max_score, scale = _build_tables(motif)
    max_deficit = int(min(max((max_score - min_score) * scale + 1, 0), _LANE_LIMIT - 1))
    lane = _LANE_LIMIT - 1 - max_deficit
    return _search(codes, bits, deficits, lane << _LANE_BITS | lane, min_score)
