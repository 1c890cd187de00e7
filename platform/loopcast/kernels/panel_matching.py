"""The sparse kernel for 64 rows at once, where each row has several occurrences of a left k-mer.

A table holds one byte per row for each (distance, right k-mer), so one vector load matches a position of
another sequence against a whole panel of rows. The cost of a lookup does not depend on the number of
occurrences, whereas that of `matching` grows with it.
"""

import numpy as np

from loopcast.core.jit import jit
from loopcast.core.types import Array, Ints, Mask
from loopcast.kernels import simd
from loopcast.kernels.kmer_buffer import KmerBuffer

PANEL_ROW_COUNT = 64
_TILE_DISTANCES = 4  # distances in the table at once, so that it fits in the L2 cache
_MAX_OCCURRENCES = 255 // _TILE_DISTANCES  # per row; a tile then sums in 8 bits, and all tiles in 16
_EVEN_BYTES = 0x00FF00FF00FF00FF
_SECONDS_PER_LOOKUP = 1e-9
_SECONDS_PER_ENTRY = 2e-9


@jit()
def _select_occurrences(rows: Ints, is_selected: Mask) -> int:
    """Select the occurrences of the rows that have at most _MAX_OCCURRENCES, and return their count."""
    start = 0
    selected_count = 0
    for stop in range(1, len(rows) + 1):
        if stop == len(rows) or rows[stop] != rows[start]:
            if stop - start <= _MAX_OCCURRENCES:
                is_selected[start:stop] = True
                selected_count += stop - start
            start = stop
    return selected_count


@jit()
def _gather_right_kmers(kmers: Array, positions: Ints, span: int) -> Ints:
    """Pack the four k-mers of each tile after each position into one word; shape (tile_count, n)."""
    words = np.empty((-(-span // _TILE_DISTANCES), len(positions)), np.int64)
    for i in range(len(positions)):
        for tile in range(len(words)):
            words[tile, i] = simd.load_long(kmers, positions[i] + tile * _TILE_DISTANCES)
    return words


@jit()
def _match_tile(words: Ints, lanes: Ints, other_words: Ints, depth: int, table: Array, sums: Array) -> None:
    """Add to `sums[j]` the matches of `other_words[j]` with each row's `words`, at `depth` distances.

    `table` is flat uint8 with the layout (_TILE_DISTANCES, 4**k + 1, 64), and is zero on entry and on return.
    """
    stride = len(table) // _TILE_DISTANCES
    unknown = stride // PANEL_ROW_COUNT - 1
    for d in range(depth):
        for i in range(len(words)):
            table[np.uint64(d * stride + (words[i] >> 16 * d & 0xFFFF) * 64 + lanes[i])] += 1
        simd.store(table, d * stride + unknown * 64, simd.zeros())
    for j in range(len(other_words)):
        word = other_words[j]
        counts = simd.load(table, (word & 0xFFFF) * 64)
        counts = counts + simd.load(table, stride + (word >> 16 & 0xFFFF) * 64)
        counts = counts + simd.load(table, 2 * stride + (word >> 32 & 0xFFFF) * 64)
        counts = counts + simd.load(table, 3 * stride + (word >> 48) * 64)
        simd.store(sums, 64 * j, simd.load(sums, 64 * j) + (counts & _EVEN_BYTES))
        simd.store(sums, 64 * j + 32, simd.load(sums, 64 * j + 32) + (counts >> 8 & _EVEN_BYTES))
    for d in range(depth):
        for i in range(len(words)):
            table[np.uint64(d * stride + (words[i] >> 16 * d & 0xFFFF) * 64 + lanes[i])] = 0


@jit()
def _match_panels(
    a: tuple[Array, ...],
    b: tuple[Array, ...],
    span: int,
    is_upper: bool,
    seconds_per_match: float,
    table: Array,
    sums: Array,
    is_matched: Mask,
    out: Ints,
) -> None:
    """Add to `out`, shape (panel_count, rows of b, 64), the panels for which the table is cheaper."""
    kmers_a, offsets_a, positions_a, owners_a = a
    kmers_b, offsets_b, positions_b, owners_b = b
    for left in range(len(offsets_a) - 1):
        bucket_b = positions_b[offsets_b[left] : offsets_b[left + 1]]
        columns = owners_b[offsets_b[left] : offsets_b[left + 1]]
        words_b = _gather_right_kmers(kmers_b, bucket_b[:0], span)  # filled when a panel first needs them
        stop = offsets_a[left]
        while stop < offsets_a[left + 1]:
            start = stop
            panel = owners_a[start] // PANEL_ROW_COUNT
            while stop < offsets_a[left + 1] and owners_a[stop] // PANEL_ROW_COUNT == panel:
                stop += 1
            first = start - offsets_a[left] if is_upper else 0
            column_count = len(columns) - first
            is_selected = is_matched[start:stop]
            selected_count = _select_occurrences(owners_a[start:stop], is_selected)
            pair_count = selected_count * (column_count - (stop - start) / 2 if is_upper else column_count)
            table_seconds = span * (_SECONDS_PER_ENTRY * selected_count + _SECONDS_PER_LOOKUP * column_count)
            if table_seconds >= seconds_per_match * pair_count:
                is_selected[:] = False
                continue
            if not words_b.size:
                words_b = _gather_right_kmers(kmers_b, bucket_b, span)
            words_a = _gather_right_kmers(kmers_a, positions_a[start:stop][is_selected], span)
            rows = owners_a[start:stop][is_selected]
            # Rows 0 to 31 use even bytes and the others odd bytes, so that widening restores their order.
            lanes = 2 * (rows & 31) + (rows >> 5 & 1)
            sums[:column_count] = 0
            for tile in range(len(words_a)):
                depth = min(_TILE_DISTANCES, span - tile * _TILE_DISTANCES)
                _match_tile(words_a[tile], lanes, words_b[tile, first:], depth, table, sums)
            for j in range(column_count):
                totals = out[panel, columns[first + j]]
                row_sums = sums[j]
                for lane in range(len(totals)):
                    totals[lane] += row_sums[lane]


def compute_partial_gram_matrix(a: KmerBuffer, b: KmerBuffer, seconds_per_match: float) -> tuple[Ints, Mask]:
    """Compute the terms of the raw kernel for which a table is faster than pairwise matching.

    Parameters
    ----------
    seconds_per_match : the cost of matching one pair of positions without a table

    Returns
    -------
    gram : int64 array, shape (len(a), len(b)); if `a is b`, only its upper triangle is valid
    is_matched : bool array over `a.kmer_index.positions`, marking the occurrences that `gram` includes
    """
    panel_count = -(-len(a) // PANEL_ROW_COUNT)
    out = np.zeros((panel_count, len(b), PANEL_ROW_COUNT), np.int64)
    is_matched = np.zeros(len(a.kmer_index.positions), np.bool_)
    arrays_a = (a.kmers, *a.kmer_index)
    arrays_b = (b.kmers, *b.kmer_index)
    table = simd.allocate_zeros((_TILE_DISTANCES * (4**a.odh.k + 1) * PANEL_ROW_COUNT,), np.uint8)
    max_bucket_size = int(np.diff(b.kmer_index.offsets).max())
    sums = (
        simd.allocate_aligned(2 * max_bucket_size * PANEL_ROW_COUNT)
        .view(np.uint16)
        .reshape(-1, PANEL_ROW_COUNT)
    )
    span = int(a.odh.distance + 1)
    _match_panels(arrays_a, arrays_b, span, a is b, seconds_per_match, table, sums, is_matched, out)
    gram = out.transpose(0, 2, 1).reshape(panel_count * PANEL_ROW_COUNT, len(b))[: len(a)]
    return np.ascontiguousarray(gram), is_matched
