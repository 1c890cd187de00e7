"""Products of dense blocks, with each other and with weight tables."""

from collections.abc import Mapping

import numpy as np

from loopcast.core.jit import jit
from loopcast.core.types import Array, Floats, Ints
from loopcast.kernels import simd
from loopcast.kernels.dense import unpack_low_counts
from loopcast.kernels.kmer_buffer import make_read_only
from loopcast.kernels.simd import LANES

_WORDS_PER_PASS = 1024  # of four features, multiplied in one pass; a power of two
_PANELS_PER_PASS = 6  # of the second block, kept in the L2 cache during a pass
_EXACT_IN_FLOAT32 = 1024  # features whose products of seven-bit counts sum to less than 2**24
_PREFETCH_DISTANCE = 8  # entries of an excess
_FLOAT_WORDS = 64  # summed in float32 before they move to float64


@jit()
def _multiply_with_vnni(a: Array, b: Array, upper: bool, out: Ints) -> None:
    """Add a @ b.T to `out`, in register tiles of 8 rows by 32 columns. `upper` skips lower panels."""
    words = a.shape[1]
    width = out.shape[1]
    zero = simd.zeros()
    for start in range(0, words, _WORDS_PER_PASS):
        count = min(_WORDS_PER_PASS, words - start)
        for first in range(0, len(b), _PANELS_PER_PASS):
            last = min(first + _PANELS_PER_PASS, len(b))
            for i in range(min(len(a), last) if upper else len(a)):
                prefetch_offset = (min(i + 1, len(a) - 1) * words + start) * 64
                for j in range(max(first, i) if upper else first, last, 2):
                    left = (j * words + start) * 64
                    right = (min(j + 1, last - 1) * words + start) * 64
                    for half in range(2):
                        rows = (i * words + start) * 64 + 32 * half
                        x = y = (zero, zero, zero, zero, zero, zero, zero, zero)
                        for word in range(count):
                            offset = word * 64
                            simd.prefetch(a, prefetch_offset + offset)
                            x = simd.dot_rows(x, simd.load(b, left + offset), a, rows + offset)
                            y = simd.dot_rows(y, simd.load(b, right + offset), a, rows + offset)
                        corner = (i * LANES + 8 * half) * width + j * LANES
                        simd.add_widened(out, corner, width, x)
                        if j + 1 < last:
                            simd.add_widened(out, corner + LANES, width, y)


@jit()
def _find_safe_run_length(low: Array, start: int, count: int) -> int:
    """Find how many words can be summed in 16 bits: a power of two, and at least 2 for any counts.

    No row's sum of squares reaches 2**16 over such a run, so by Cauchy-Schwarz no dot product does.
    """
    run = _WORDS_PER_PASS
    word = 0
    total = simd.zeros()
    while run > 2 and word < count:
        counts = simd.load(low, (start + word) * 64)
        total = simd.dot_bytes(total if word & run - 1 else simd.zeros(), counts, counts)
        word += 1
        if simd.has_any_bit(total >> 16 & 0xFFFF0000FFFF):
            run >>= 1
            word = word - 1 & -run
    return run


@jit()
def _multiply_with_avx2(a: Array, b: Array, upper: bool, out: Ints) -> None:
    """Add a @ b.T to `out` with 16-bit sums, which double AVX2 throughput, in tiles of 4 by 16."""
    words = a.shape[1]
    width = out.shape[1]
    zero = simd.zeros()
    runs = np.empty(len(b), np.int64)
    for start in range(0, words, _WORDS_PER_PASS):
        count = min(_WORDS_PER_PASS, words - start)
        for j in range(len(b)):
            runs[j] = _find_safe_run_length(b, j * words + start, count)
        for i in range(len(a)):
            row_run = runs[i] if upper else _find_safe_run_length(a, i * words + start, count)
            for j in range(i if upper else 0, len(b)):
                run = min(row_run, runs[j])
                columns = (j * words + start) * 64
                for row in range(0, LANES, 4):
                    rows = (i * words + start) * 64 + 4 * row
                    totals = (zero, zero, zero, zero)
                    word = 0
                    while word < count:
                        x = (zero, zero, zero, zero)
                        for offset in range(word, min(word + run, count)):
                            x = simd.dot_rows_in_halves(
                                x, simd.load(b, columns + offset * 64), a, rows + offset * 64
                            )
                        totals = simd.add_halves(totals, x)
                        word = word + run
                    simd.add_widened(out, (i * LANES + row) * width + j * LANES, width, totals)


def _multiply_with_blas(a: Array, b: Array, same: bool, out: Ints) -> None:
    for start in range(0, 4 * a.shape[1], _EXACT_IN_FLOAT32):
        x = unpack_low_counts(a, start, start + _EXACT_IN_FLOAT32).astype(np.float32)
        y = x if same else unpack_low_counts(b, start, start + _EXACT_IN_FLOAT32).astype(np.float32)
        out += (x @ y.T).astype(np.int32)


@jit()
def add_excess_products(excess: Ints, low: Array, other_excess: Ints, out: Ints) -> None:
    """Add the product of one block's excess with the counts `low` plus `other_excess` of another."""
    column = np.zeros(out.shape[1], np.uint32)
    cursor = 0
    for entry in range(excess.shape[1]):
        feature = excess[0, entry]
        if entry == 0 or feature != excess[0, entry - 1]:
            upcoming = excess[0, min(entry + _PREFETCH_DISTANCE, excess.shape[1] - 1)]
            for panel in range(len(low)):
                simd.prefetch(low, (panel * low.shape[1] + (upcoming >> 2)) * 64)
                words = simd.load(low, (panel * low.shape[1] + (feature >> 2)) * 64)
                simd.store(column, panel * LANES, words >> 8 * (feature & 3) & 0xFF000000FF)
            while cursor < other_excess.shape[1] and other_excess[0, cursor] <= feature:
                if other_excess[0, cursor] == feature:
                    column[other_excess[1, cursor]] += other_excess[2, cursor]
                cursor += 1
        row = np.uint64(excess[1, entry])
        amount = np.uint32(excess[2, entry])  # so that a product is one 32-bit multiplication
        for j in range(len(column)):
            out[row, j] += np.int64(amount * column[j])


def compute_gram_matrix(a: Mapping[str, Array], b: Mapping[str, Array]) -> Ints:
    """Compute the exact kernel of two dense blocks; int64. If `a is b`, only the upper triangle is valid."""
    low_a, low_b, excess_a, excess_b = (make_read_only(x[name]) for name in ("low", "excess") for x in (a, b))
    out = np.zeros((len(low_a) * LANES, len(low_b) * LANES), np.int64)
    if simd.has_cpu_feature("avx512vnni"):
        _multiply_with_vnni(low_a, low_b, a is b, out)
    elif simd.has_cpu_feature("avx2"):
        _multiply_with_avx2(low_a, low_b, a is b, out)
    else:
        _multiply_with_blas(low_a, low_b, a is b, out)
    add_excess_products(excess_a, low_b, excess_b, out)
    mirrored = np.zeros(out.shape[::-1], np.int64)
    add_excess_products(excess_b, low_a, make_read_only(excess_a[:, :0]), mirrored)
    out += mirrored.T
    return out[: len(a["squares"]), : len(b["squares"])]


@jit()
def _accumulate_table_products(low: Array, excess: Ints, tables: Array, out: Floats) -> None:
    words = low.shape[1]
    (table_count, features) = tables.shape
    width = out.shape[1]
    zero = simd.zeros()
    for start in range(0, words, _FLOAT_WORDS):
        stop = min(start + _FLOAT_WORDS, words)
        for panel in range(len(low)):
            for t in range(0, table_count - table_count % 3, 3):
                x = y = z = (zero, zero, zero, zero)
                for word in range(start, stop):
                    counts = simd.load(low, (panel * words + word) * 64)
                    offset = t * features + 4 * word
                    x = simd.multiply_add_bytes(x, counts, tables, offset)
                    y = simd.multiply_add_bytes(y, counts, tables, offset + features)
                    z = simd.multiply_add_bytes(z, counts, tables, offset + 2 * features)
                simd.add_widened(out, t * width + panel * LANES, 0, x)
                simd.add_widened(out, (t + 1) * width + panel * LANES, 0, y)
                simd.add_widened(out, (t + 2) * width + panel * LANES, 0, z)
            for t in range(table_count - table_count % 3, table_count):
                x = (zero, zero, zero, zero)
                for word in range(start, stop):
                    counts = simd.load(low, (panel * words + word) * 64)
                    x = simd.multiply_add_bytes(x, counts, tables, t * features + 4 * word)
                simd.add_widened(out, t * width + panel * LANES, 0, x)
    for t in range(table_count):
        for entry in range(excess.shape[1]):
            out[t, excess[1, entry]] += excess[2, entry] * np.float64(tables[t, excess[0, entry]])


def multiply_weight_tables(block: Mapping[str, Array], tables: Array) -> Floats:
    """Multiply a block's counts by float32 `tables`, shape (T, features); float64, shape (rows, T)."""
    out = np.zeros((len(tables), len(block["low"]) * LANES))
    _accumulate_table_products(block["low"], block["excess"], tables, out)
    return out.T[: len(block["squares"])]
