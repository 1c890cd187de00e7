"""The K = 3 kernel of many sequences, by table lookups in place of a product of counts.

A symbol is the two 3-mers at positions 2t and 2t + 1, so two symbols form four 3-mer pairs. For one left
symbol, a table holds the sum of those four counts for each step to a right symbol, with one byte for each of
64 columns. One vector load thus replaces four terms in each of 64 dot products.

Symbols 0 to 255 are 4-mers. They are followed by those with only a first valid 3-mer, and then only a second.
"""

from collections.abc import Mapping

import numpy as np

from loopcast.core.jit import jit
from loopcast.core.types import Array, Ints
from loopcast.kernels import simd
from loopcast.kernels.dense_products import add_excess_products
from loopcast.kernels.kmer_buffer import KmerBuffer, build_kmer_index, compute_buffer_lengths, make_read_only
from loopcast.kernels.params import OdhParams
from loopcast.kernels.simd import LANES

_KMER_COUNT = 64
_FIRST_ONLY = 256
_SECOND_ONLY = _FIRST_ONLY + _KMER_COUNT
_UNKNOWN = _SECOND_ONLY + _KMER_COUNT
COLUMN_COUNT = 64  # in a table: four panels
_STEP_COUNT = 13  # in a table, so that it fits in the L2 cache
_STEP_BYTES = (_UNKNOWN + 1) * COLUMN_COUNT
_DISTANCE_BYTES = _KMER_COUNT * COLUMN_COUNT
_CARRY = 16  # tables hold counts modulo this
_BATCH_SIZE = 256 // (4 * _CARRY)  # entries that sum in a byte
_PAGE_BYTES = 4096
_ONES = 0x0101010101010101
_EVEN_HALVES = 0x0000FFFF0000FFFF
_MAX_RUN_LENGTH = 256 * _BATCH_SIZE // _STEP_COUNT  # occurrences whose lookups sum in 16 bits
_MAX_LOOKUP_COUNT = 2**24 * _BATCH_SIZE  # of one row, which then sum in 32 bits
_MAX_MEAN_LENGTH = 8_000  # positions; above this a product of counts is faster for any number of rows
_PREFETCH_DISTANCE = 12  # occurrences
_SECONDS_PER_LOOKUP = 6e-10
_SECONDS_PER_TABLE_STEP = 7e-7


def _count_steps(odh: OdhParams) -> int:
    """Count the steps between two symbols that hold a pair within `odh.distance`, in whole tables."""
    return _STEP_COUNT * -(-int((odh.distance + 3) // 2) // _STEP_COUNT)


def is_applicable(odh: OdhParams, lengths: Ints) -> bool:
    """Test whether a block of sequences with these `lengths` in bp can take part in lookups."""
    if odh.k != 3 or len(lengths) == 0:
        return False
    position_counts = compute_buffer_lengths(odh, lengths)
    max_lookup_count = position_counts.max() // 2 * _count_steps(odh)
    return bool(position_counts.mean() <= _MAX_MEAN_LENGTH and max_lookup_count <= _MAX_LOOKUP_COUNT)


def estimate_seconds(odh: OdhParams, row_lengths: Ints, column_count: int, is_upper: bool) -> float:
    """Estimate the CPU seconds of `compute_gram_matrix`, for rows with these lengths in bp."""
    group_count = -(-column_count // COLUMN_COUNT)
    symbol_count = float(np.sum(row_lengths)) * odh.strand_count / 2
    lookup_count = symbol_count * ((group_count + 1) / 2 if is_upper else group_count)
    table_count = group_count * _SECOND_ONLY
    return _count_steps(odh) * (_SECONDS_PER_LOOKUP * lookup_count + _SECONDS_PER_TABLE_STEP * table_count)


@jit()
def _encode_symbols(kmers: Array, bounds: Ints, symbol_bounds: Ints, symbols: Array) -> None:
    for row in range(len(bounds) - 1):
        row_kmers = kmers[bounds[row] :]
        row_symbols = symbols[symbol_bounds[row] : symbol_bounds[row + 1]]
        for t in range(len(row_symbols)):
            first = row_kmers[2 * t]
            second = row_kmers[2 * t + 1]
            if first == _KMER_COUNT:
                row_symbols[t] = _SECOND_ONLY + second
            else:
                row_symbols[t] = _FIRST_ONLY + first if second == _KMER_COUNT else 4 * first + (second & 3)


@jit()
def _transpose_counts(low: Array, panel: int, left: int, first_distance: int, slab: Array) -> None:
    """Fill `slab` with the counts after the 3-mer `left`, in the layout (distance, right 3-mer, column).

    Byte p of word i in a vector is row i of panel `panel + p`.
    """
    words = low.shape[1]
    span = 4 * words // _KMER_COUNT**2
    last = len(low) - 1
    for d in range(first_distance, first_distance + 2 * _STEP_COUNT):
        mask = (_CARRY - 1) * _ONES if 0 <= d < span else 0
        for word in range(LANES):
            source = (left * span + min(max(d, 0), span - 1)) * LANES + word
            counts = simd.transpose_bytes(
                (
                    simd.load(low, (panel * words + source) * 64),
                    simd.load(low, (min(panel + 1, last) * words + source) * 64),
                    simd.load(low, (min(panel + 2, last) * words + source) * 64),
                    simd.load(low, (min(panel + 3, last) * words + source) * 64),
                )
            )
            target = (d - first_distance) * _DISTANCE_BYTES + 4 * word * 64
            for i in range(4):
                simd.store(slab, target + 64 * i, counts[i] & mask)


@jit()
def _fill_table(first: Array, second: Array, table: Array) -> None:
    """Fill `table` from the slabs of a left symbol's two 3-mers."""
    for step in range(_STEP_COUNT):
        source = 2 * step * _DISTANCE_BYTES
        target = step * _STEP_BYTES
        for offset in range(0, 2 * _DISTANCE_BYTES, 64):
            total = simd.load(first, source + offset) + simd.load(second, source + offset)
            simd.store(table, target + _FIRST_ONLY * 64 + offset, total)
        for symbol in range(_FIRST_ONLY):
            total = simd.load(table, target + (_FIRST_ONLY + symbol // 4) * 64)
            total = total + simd.load(table, target + (_SECOND_ONLY + symbol % _KMER_COUNT) * 64)
            simd.store(table, target + symbol * 64, total)


@jit()
def _sum_lookups(
    table: Array, table_offsets: Array, positions: Array, rows: Array, row_count: int, sums: Array
) -> None:
    """Add to `sums[rows[i]]`, if below `row_count`, the entries of the symbols from `positions[i]` on."""
    i = 0
    while i < len(rows) and rows[np.uint64(i)] < row_count:
        row = rows[np.uint64(i)]
        stop = min(i + _MAX_RUN_LENGTH, len(rows))
        total = odd = entries = simd.zeros()
        while i < stop and rows[np.uint64(i)] == row:
            upcoming = positions[np.uint64(min(i + _PREFETCH_DISTANCE, len(rows) - 1))]
            simd.prefetch(table_offsets, upcoming)
            simd.prefetch(table_offsets, upcoming + _STEP_COUNT - 1)
            position = positions[np.uint64(i)]
            for step in range(_STEP_COUNT):
                offset = step * _STEP_BYTES + table_offsets[np.uint64(position + step)]
                entries = simd.load(table, offset) + (entries if step % _BATCH_SIZE else simd.zeros())
                if (step + 1) % _BATCH_SIZE == 0 or step + 1 == _STEP_COUNT:
                    total = total + entries
                    odd = odd + simd.extract_odd_bytes(entries)
            i += 1
        even = total - (odd << 8)
        parts = (even, odd, even >> 16, odd >> 16)
        for panel in range(4):
            target = row * COLUMN_COUNT + panel * LANES
            simd.store(sums, target, simd.load(sums, target) + (parts[panel] & _EVEN_HALVES))


@jit()
def _get_left_symbol(middle: int, before: int, after: int) -> int:
    """Get the symbol of the 2-mer `middle` between two bases, of which 4 is an unknown one."""
    if before == 4:
        return _SECOND_ONLY + 4 * middle + after
    return _FIRST_ONLY + 16 * before + middle if after == 4 else 64 * before + 4 * middle + after


@jit()
def _multiply_by_lookups(
    table_offsets: Array,
    index: tuple[Array, ...],
    low: Array,
    step_count: int,
    diagonal_row: int,
    scratch: tuple[Array, Array],
    sums: Array,
) -> None:
    """Add to `sums`, shape (groups, rows, 64), the product of the rows' counts with `low` modulo `_CARRY`.

    The 24 left symbols around one 2-mer share eight slabs. Slabs 4 and 9 stay zero, for an invalid 3-mer.
    """
    offsets, positions, owners = index
    slabs, table = scratch
    for group in range(len(sums)):
        row_count = diagonal_row + (group + 1) * COLUMN_COUNT
        for middle in range(16):
            for step in range(0, step_count, _STEP_COUNT):
                for base in range(4):
                    _transpose_counts(low, 4 * group, 16 * base + middle, 2 * step, slabs[base])
                    _transpose_counts(low, 4 * group, 4 * middle + base, 2 * step - 1, slabs[5 + base])
                for flanks in range(24):
                    symbol = _get_left_symbol(middle, flanks // 5, flanks % 5)
                    bucket = slice(offsets[symbol], offsets[symbol + 1])
                    rows = owners[bucket]
                    if len(rows):
                        _fill_table(slabs[flanks // 5], slabs[5 + flanks % 5], table)
                        _sum_lookups(
                            table, table_offsets[step:], positions[bucket], rows, row_count, sums[group]
                        )


@jit()
def _find_carries(low: Array, carries: Ints) -> int:
    """Write (feature, row, amount) for each count in `low` that reaches `_CARRY`, and return how many."""
    carry_count = 0
    for panel in range(len(low)):
        for word in range(low.shape[1]):
            offset = (panel * low.shape[1] + word) * 64
            simd.prefetch(low, offset + _PAGE_BYTES)
            if simd.has_any_bit(simd.load(low, offset) & (128 - _CARRY) * _ONES):
                for i in range(64):
                    amount = low[panel, word, i // 4, i % 4] & (128 - _CARRY)
                    if amount:
                        carries[carry_count, 0] = 4 * word + i % 4
                        carries[carry_count, 1] = panel * LANES + i // 4
                        carries[carry_count, 2] = amount
                        carry_count += 1
    return carry_count


class SymbolIndex:
    """The symbols of some rows, and the occurrences of each. The rows must satisfy `is_applicable`."""

    def __init__(self, buffer: KmerBuffer) -> None:
        self._row_count = len(buffer)
        self._step_count = _count_steps(buffer.odh)
        bounds = np.concatenate([[0], np.cumsum(np.diff(buffer.bounds) // 2)])
        symbols = np.full(bounds[-1] + buffer.odh.distance + 64, _UNKNOWN, np.uint16)
        _encode_symbols(buffer.kmers, buffer.bounds, bounds, symbols)
        self._index = build_kmer_index(symbols, bounds, _UNKNOWN)
        self._table_offsets = symbols * COLUMN_COUNT

    def multiply(self, block: Mapping[str, Array], diagonal_row: int | None = None) -> Array:
        """Compute the kernel with a dense block, but for the part that `extract_excess` lists.

        With `diagonal_row`, column j is valid only up to the row `diagonal_row + j`.

        Returns
        -------
        uint32 array, shape (rows, rows of `block`)
        """
        low = make_read_only(block["low"])
        diagonal_row = self._row_count if diagonal_row is None else diagonal_row
        sums = simd.allocate_zeros((-(-len(low) // 4), self._row_count, COLUMN_COUNT), np.uint32)
        scratch = (
            simd.allocate_zeros((10, 2 * _STEP_COUNT * _DISTANCE_BYTES), np.uint8),
            simd.allocate_zeros((_STEP_COUNT * _STEP_BYTES,), np.uint8),
        )
        index = (*self._index,)
        _multiply_by_lookups(self._table_offsets, index, low, self._step_count, diagonal_row, scratch, sums)
        return np.hstack(tuple(sums))[:, : len(block["squares"])]


def extract_excess(block: Mapping[str, Array]) -> Ints:
    """List the part of a dense block's counts that tables omit, in the layout of the block's `excess`."""
    capacity = int(np.minimum(block["squares"] // _CARRY**2, 4 * block["low"].shape[1]).sum())
    carries = np.empty((capacity, 3), np.int64)
    carries = carries[: _find_carries(make_read_only(block["low"]), carries)]
    excess = np.concatenate([block["excess"], carries.T], axis=1)
    return make_read_only(np.take(excess, np.argsort(excess[0], kind="stable"), axis=1))


def multiply_excess(block: Mapping[str, Array], excess: Ints, column_count: int) -> Ints:
    """Multiply a dense block by the `excess` of `column_count` sequences; shape (rows, column_count)."""
    out = np.zeros((column_count, len(block["low"]) * LANES), np.int64)
    add_excess_products(excess, make_read_only(block["low"]), make_read_only(block["excess"]), out)
    return out.T[: len(block["squares"])]


def compute_gram_matrix(buffer: KmerBuffer, a: Mapping[str, Array], b: Mapping[str, Array]) -> Ints:
    """Compute the exact kernel of two dense blocks; int64. If `a is b`, only the upper triangle is valid.

    `buffer` holds the sequences of `a`.
    """
    out = multiply_excess(a, extract_excess(b), len(b["squares"]))
    out += SymbolIndex(buffer).multiply(b, 0 if a is b else None)
    return out
