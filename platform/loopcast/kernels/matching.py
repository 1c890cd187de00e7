"""Kernels of histograms that are too sparse to materialize: K >= 4, and short sequences at K = 3.

Two positions with the same left k-mer add one to the kernel for each distance at which their right k-mers
also agree. With the following bases as bit planes, that number takes a few bitwise operations and a
population count, for eight position pairs at a time. A sequence with many occurrences of one k-mer is
counted into a table instead, so time stays linear in the length of a repeat.
"""

from typing import Any

import numpy as np

from loopcast.core.jit import jit
from loopcast.core.sequences import N
from loopcast.core.types import Array, Ints, Mask
from loopcast.kernels import simd
from loopcast.kernels.kmer_buffer import KmerBuffer
from loopcast.kernels.panel_matching import compute_partial_gram_matrix
from loopcast.kernels.params import OdhParams

MIN_K = 3
_DISTANCES_PER_WORD = 52  # distances in a word: an unaligned read gives 57 bases, and a k-mer is up to 6 long
_MAX_BITWISE_OCCURRENCES = 256  # per k-mer and sequence; above this a table is faster
_FULL, _UPPER, _DIAGONAL = range(3)


def _pack_bit_planes(buffer: KmerBuffer) -> Array:
    """Pack three bit planes over all positions: the base's low bit, its high bit, and whether it is N."""
    flags = (buffer.codes & 1, buffer.codes & 2, buffer.codes == N)
    return np.stack([np.packbits(flag, bitorder="little") for flag in flags])


@jit()
def _find_matching_kmers(mismatches: Any, k: int) -> Any:
    """Set each bit that starts a run of `k` zero bits in `mismatches`, an integer or a vector."""
    mismatches = mismatches | mismatches >> 1 | mismatches >> 2
    return (mismatches | mismatches >> (k - 3)) ^ -1


@jit()
def _extract_windows(planes: Array, positions: Ints, k: int, span: int, windows: Ints) -> None:
    """Fill `windows[word, :, i]` with the three planes after `positions[i]` and the valid k-mer mask."""
    for word in range(len(windows)):
        distance_mask = (1 << min(max(span - word * _DISTANCES_PER_WORD, 0), _DISTANCES_PER_WORD)) - 1
        for i in range(len(positions)):
            position = np.int64(positions[i]) + word * _DISTANCES_PER_WORD
            offset = position >> 3
            shift = position & 7
            unknown = simd.load_long(planes, offset + 2 * planes.shape[1]) >> shift
            windows[word, 0, i] = simd.load_long(planes, offset) >> shift
            windows[word, 1, i] = simd.load_long(planes, offset + planes.shape[1]) >> shift
            windows[word, 2, i] = unknown
            windows[word, 3, i] = _find_matching_kmers(unknown, k) & distance_mask


@jit()
def _match_by_table(
    kmers: Array, positions: Ints, other_kmers: Array, other_positions: Ints, table: Ints, totals: Ints
) -> None:
    span = table.shape[0]
    unknown = table.shape[1] - 1
    table.fill(0)
    for position in positions:
        following = kmers[position:]
        for d in range(span):
            table[d, following[d]] += following[d] < unknown
    for i in range(len(other_positions)):
        following = other_kmers[other_positions[i] :]
        total = 0
        for d in range(span):
            total += table[d, following[d]]
        totals[i] = total


@jit(inline="always")
def _match_by_bits(
    x: Ints, start: int, stop: int, y: Ints, first: int, last: int, k: int, totals: Ints
) -> None:
    """Write to `totals` the matches of each window `first:last` of `y` with windows `start:stop` of `x`."""
    nx = x.shape[2]
    ny = y.shape[2]
    for word in range(0, len(x), 2):
        for q in range(last - first + 7 >> 3):
            offset = 4 * word * ny + first + 8 * q
            low = simd.load(y, offset)
            high = simd.load(y, offset + ny)
            unknown = simd.load(y, offset + 2 * ny)
            offset += 4 * ny
            low2 = simd.load(y, offset)
            high2 = simd.load(y, offset + ny)
            unknown2 = simd.load(y, offset + 2 * ny)
            total = simd.load(totals, 8 * q) if word else simd.zeros()
            for p in range(4 * word * nx + start, 4 * word * nx + stop):
                mismatches = (low ^ simd.load_long(x, p) | unknown) | high ^ simd.load_long(x, p + nx)
                total = total + simd.count_bits(
                    _find_matching_kmers(mismatches, k) & simd.load_long(x, p + 3 * nx)
                )
                r = p + 4 * nx
                mismatches = (low2 ^ simd.load_long(x, r) | unknown2) | high2 ^ simd.load_long(x, r + nx)
                total = total + simd.count_bits(
                    _find_matching_kmers(mismatches, k) & simd.load_long(x, r + 3 * nx)
                )
            simd.store(totals, 8 * q, total)


@jit()
def _match_buffers(
    a: tuple[Array, ...],
    b: tuple[Array, ...],
    k: int,
    mode: int,
    is_matched: Mask,
    table: Ints,
    x: Ints,
    y: Ints,
    out: Ints,
) -> None:
    """Add the kernel of two buffers to `out`, but for the occurrences in `a` that `is_matched` marks.

    `x` and `y` are scratch for the windows of one left k-mer.
    """
    kmers_a, planes_a, offsets_a, positions_a, owners_a = a
    kmers_b, planes_b, offsets_b, positions_b, owners_b = b
    totals = np.zeros(y.shape[2], np.int64)
    for left in range(len(offsets_a) - 1):
        in_a = slice(offsets_a[left], offsets_a[left + 1])
        in_b = slice(offsets_b[left], offsets_b[left + 1])
        bucket_a = positions_a[in_a]
        rows = owners_a[in_a]
        bucket_b = positions_b[in_b]
        columns = owners_b[in_b]
        is_done = is_matched[in_a]
        if len(columns) == 0 or is_done.all():
            continue
        _extract_windows(planes_a, bucket_a, k, len(table), x)
        if mode == _FULL:
            _extract_windows(planes_b, bucket_b, k, len(table), y)
        stop = 0
        while stop < len(rows):
            start = stop
            row = rows[stop]
            while stop < len(rows) and rows[stop] == row:
                stop += 1
            if is_done[start]:
                continue
            first = 0 if mode == _FULL else start
            last = stop if mode == _DIAGONAL else len(columns)
            if stop - start > _MAX_BITWISE_OCCURRENCES:
                _match_by_table(kmers_a, bucket_a[start:stop], kmers_b, bucket_b[first:last], table, totals)
            else:
                _match_by_bits(x, start, stop, y, first, last, k, totals)
            target = np.uint64(0 if mode == _DIAGONAL else row)
            for i in range(np.uint64(last - first)):
                out[target, columns[np.uint64(first) + i]] += totals[i]


def estimate_seconds_per_match(odh: OdhParams) -> float:
    """Estimate the CPU seconds of bitwise matching for one pair of positions with the same k-mer."""
    word_pair_count = odh.distance // (2 * _DISTANCES_PER_WORD) + 1
    return (2.2e-10 if simd.has_cpu_feature("avx512vnni") else 1e-9) * word_pair_count


def _compute_matches(a: KmerBuffer, b: KmerBuffer, mode: int) -> Ints:
    k = int(a.odh.k)
    span = int(a.odh.distance + 1)

    def prepare_buffer(buffer: KmerBuffer) -> tuple[tuple[Array, ...], Ints]:
        capacity = int(np.diff(buffer.kmer_index.offsets).max()) + 8
        windows = np.zeros((2 * -(-span // (2 * _DISTANCES_PER_WORD)), 4, capacity), np.int64)
        return (buffer.kmers, _pack_bit_planes(buffer), *buffer.kmer_index), windows

    first, x = prepare_buffer(a)
    second, y = prepare_buffer(b) if mode == _FULL else (first, x)
    if mode == _DIAGONAL:
        out: Ints = np.zeros((1, len(b)), np.int64)
        is_matched = np.zeros(len(a.kmer_index.positions), np.bool_)
    else:
        out, is_matched = compute_partial_gram_matrix(a, b, estimate_seconds_per_match(a.odh))
    _match_buffers(first, second, k, mode, is_matched, np.empty((span, 4**k + 1), np.int32), x, y, out)
    return out


def compute_gram_matrix(a: KmerBuffer, b: KmerBuffer) -> Ints:
    """Compute the raw kernel, shape (len(a), len(b)). If `a is b`, only the upper half is valid."""
    return _compute_matches(a, b, _UPPER if a is b else _FULL)


def compute_squared_norms(buffer: KmerBuffer) -> Ints:
    """Compute the squared norm of each row's raw histogram; int64, shape (len(buffer),)."""
    return _compute_matches(buffer, buffer, _DIAGONAL).ravel()
