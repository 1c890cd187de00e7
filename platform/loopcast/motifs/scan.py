"""Matches of a motif on both strands. A match never includes an N."""

from typing import NamedTuple

import numpy as np

from loopcast.core.jit import jit
from loopcast.core.motif import Motif
from loopcast.core.sequences import N, Sequences
from loopcast.core.types import Codes, Floats, Ints
from loopcast.motifs.matrix import cache_by_motif, compute_log_odds_matrix
from loopcast.motifs.prefilter import find_matches

FORWARD = 0
REVERSE = 1
_KMER_LENGTH = 4  # positions scored by one table lookup
_BLOCK_LENGTH = 2048  # positions scored at a time, so that they stay in cache


class Hits(NamedTuple):
    """Matches: the position of the leftmost base, FORWARD or REVERSE, and the score in bits."""

    start: Ints
    strand: Ints
    score: Floats


@cache_by_motif
def _build_kmer_tables(motif: Motif) -> Floats:
    """Tabulate 4-mer scores at every fourth column, by strand; shape (ceil(width / 4), 5**4, 2)."""
    bits = compute_log_odds_matrix(motif)
    columns = np.zeros((-(-motif.width // _KMER_LENGTH) * _KMER_LENGTH, N + 1, 2), np.float32)
    columns[: motif.width, :N] = np.stack([bits, bits[::-1, ::-1]], axis=-1)
    columns[: motif.width, N] = -np.inf
    kmers = np.indices((N + 1,) * _KMER_LENGTH).reshape(_KMER_LENGTH, -1)
    return np.ascontiguousarray(sum(columns[i::_KMER_LENGTH][:, kmers[i]] for i in range(_KMER_LENGTH)))


@jit()
def _score_block(
    codes: Codes, position_count: int, tables: Floats, bases: Codes, kmers: Ints, scores: Floats
) -> None:
    """Fill `scores` for the first `position_count` positions of `codes`. `bases` and `kmers` are scratch."""
    span = position_count + len(tables) * _KMER_LENGTH
    for i in range(min(span, len(codes))):
        bases[i] = codes[i]
    for i in range(span - _KMER_LENGTH):
        kmers[i] = ((bases[i] * 5 + bases[i + 1]) * 5 + bases[i + 2]) * 5 + bases[i + 3]
    for i in range(position_count):
        forward = np.float32(0)
        reverse = np.float32(0)
        for table_index in range(len(tables)):
            kmer = kmers[np.uint64(i + table_index * _KMER_LENGTH)]
            forward += tables[table_index, kmer, FORWARD]
            reverse += tables[table_index, kmer, REVERSE]
        scores[i, FORWARD] = forward
        scores[i, REVERSE] = reverse


def _allocate_scratch(motif: Motif) -> tuple[Codes, Ints, Floats]:
    span = _BLOCK_LENGTH + motif.width + _KMER_LENGTH
    return np.zeros(span, np.uint8), np.zeros(span, np.uint16), np.empty((_BLOCK_LENGTH, 2), np.float32)


@jit()
def _update_best_matches(
    codes: Codes,
    starts: Ints,
    ends: Ints,
    width: int,
    tables: Floats,
    scratch: tuple[Codes, Ints, Floats],
    best_scores: Floats,
    best_starts: Ints,
) -> None:
    bases, kmers, scores = scratch
    for row in range(len(starts)):
        last_start = ends[row] - starts[row] - width
        for block_start in range(0, last_start + 1, _BLOCK_LENGTH):
            position_count = min(_BLOCK_LENGTH, last_start + 1 - block_start)
            _score_block(codes[starts[row] + block_start :], position_count, tables, bases, kmers, scores)
            for strand in range(2):
                best_score = best_scores[row, strand]
                best_start = best_starts[row, strand]
                for i in range(position_count):
                    score = scores[i, strand]
                    if score < best_score:
                        continue
                    is_more_central = abs(block_start + i - last_start // 2) < abs(
                        best_start - last_start // 2
                    )
                    if score > best_score or is_more_central:
                        best_score = score
                        best_start = block_start + i
                best_scores[row, strand] = best_score
                best_starts[row, strand] = best_start


def find_best_matches(sequences: Sequences, motif: Motif) -> tuple[Floats, Ints]:
    """Find each sequence's best match on each strand. Of equal matches the most central is chosen.

    Returns
    -------
    scores : float32 array, shape (sequence_count, 2), in bits; -inf where there is no match
    starts : int64 array, shape (sequence_count, 2), offsets into the sequences
    """
    best_scores = np.full((len(sequences), 2), -np.inf, np.float32)
    best_starts = np.zeros((len(sequences), 2), np.int64)
    starts = np.ascontiguousarray(sequences.starts)
    ends = np.ascontiguousarray(sequences.ends)
    _update_best_matches(
        sequences.codes,
        starts,
        ends,
        motif.width,
        _build_kmer_tables(motif),
        _allocate_scratch(motif),
        best_scores,
        best_starts,
    )
    return best_scores, best_starts


def find_strongest_match(sequences: Sequences, motif: Motif) -> Hits:
    """Find each sequence's best match on either strand. Of equal matches the most central is chosen."""
    scores, starts = find_best_matches(sequences, motif)
    centre_distances = np.abs(starts - ((sequences.lengths - motif.width) // 2)[:, None])
    strand = np.lexsort((centre_distances, -scores))[:, 0]
    rows = np.arange(len(sequences))
    return Hits(starts[rows, strand], strand, scores[rows, strand])


def find_hits(codes: Codes, motif: Motif, min_score: float) -> Hits:
    """Find every match in `codes` that scores at least `min_score` bits, in order of position."""
    keys, scores = find_matches(codes, motif, float(min_score))
    return Hits(keys // 2, (keys % 2).astype(np.int8), scores)
