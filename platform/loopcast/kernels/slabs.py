"""Weights per left k-mer, so that no K needs the whole weight vector in memory.

A slab is the part of every sequence's histogram with one left k-mer. Its cells are numbered
`distance * 4**k + right k-mer`. Coefficients have shape (T, sequence_count), and multiply raw counts.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from loopcast.core.jit import jit
from loopcast.core.sequences import Sequences
from loopcast.core.types import Array, Floats, Ints
from loopcast.kernels import simd
from loopcast.kernels.blocks import is_dense
from loopcast.kernels.dense import DenseEncoder, get_feature_count, unpack_low_counts
from loopcast.kernels.kmer_buffer import KmerBuffer, compute_buffer_lengths
from loopcast.kernels.parallel import split_range
from loopcast.kernels.params import OdhParams

_COUNT_BYTES = 256_000_000  # of dense counts held at once
_MAX_SLABS_PER_PASS = 16  # more would cost more in new memory than they save in passes
_WEIGHT_BATCH_SIZE = 500_000
_TILE = 512  # cells of every sequence that stay in cache while each column is summed
_BLAS_SPEEDUP = 3  # of a matrix product over `_sum_rows`, for each coefficient
_SEQUENTIAL_SPEEDUP = 8  # of sequential over scattered access to a slab's cells
_CACHED_CELL_COUNT = 120_000  # the float32 weights that fit in an L2 cache
_PREFETCH_DISTANCE = 8  # in k-mer occurrences


def get_slab_cell_count(odh: OdhParams) -> int:
    """Get the number of cells in a slab: `(distance + 1) * 4**k`."""
    return int((odh.distance + 1) * 4**odh.k)


def split_column_groups(odh: OdhParams, column_count: int) -> list[slice]:
    """Split `column_count` columns into slices whose weights in one slab fit in a batch."""
    return split_range(
        column_count, max(_WEIGHT_BATCH_SIZE // get_slab_cell_count(odh), 1) if is_dense(odh) else 1
    )


def estimate_access_seconds(odh: OdhParams) -> float:
    """Estimate the CPU seconds of one scattered access to a slab's weights, which grows past the cache."""
    return float(5e-10 * max(get_slab_cell_count(odh) / _CACHED_CELL_COUNT, 1) ** 0.75)


def estimate_weight_seconds(odh: OdhParams, lengths: Ints, coefs: Floats) -> float:
    """Estimate the CPU seconds to compute all weights of `coefs`, for sequences with `lengths` in bp."""
    use_counts = np.count_nonzero(coefs, axis=0)
    if is_dense(odh):
        return float(
            get_feature_count(odh) * (6e-11 * use_counts.sum() + 5e-10 * (len(coefs) + len(lengths)))
        )
    kmer_positions = compute_buffer_lengths(odh, lengths)
    pairs = (use_counts @ kmer_positions) * (odh.distance + 1)
    return float(
        estimate_access_seconds(odh) * pairs
        + len(coefs) * (2e-10 * get_feature_count(odh) + 1e-9 * kmer_positions.sum())
    )


@jit(fastmath={"contract"})
def _sum_rows(low: Array, coefs: Floats, out: Floats) -> None:
    for start in range(0, low.shape[1], _TILE):
        for t in range(len(coefs)):
            sums = out[t, start : start + _TILE]
            used = np.flatnonzero(coefs[t])
            unrolled_count = len(used) - len(used) % 4
            for j in range(0, unrolled_count, 4):
                a = used[j]
                b = used[j + 1]
                c = used[j + 2]
                d = used[j + 3]
                xa = low[a, start:]
                xb = low[b, start:]
                xc = low[c, start:]
                xd = low[d, start:]
                wa = coefs[t, a]
                wb = coefs[t, b]
                wc = coefs[t, c]
                wd = coefs[t, d]
                for i in range(len(sums)):
                    sums[i] += wa * xa[i] + wb * xb[i] + wc * xc[i] + wd * xd[i]
            for a in used[unrolled_count:]:
                xa = low[a, start:]
                wa = coefs[t, a]
                for i in range(len(sums)):
                    sums[i] += wa * xa[i]


@jit()
def _add_entries(excess: Ints, coefs: Floats, out: Floats) -> None:
    for t in range(len(coefs)):
        for entry in range(excess.shape[1]):
            out[t, excess[0, entry]] += excess[2, entry] * coefs[t, excess[1, entry]]


@dataclass(frozen=True, eq=False)
class DenseSlab:
    """`low` has shape (n, cells), and `excess` lists cells, rows and amounts, as in a dense block."""

    left: int
    low: Array
    excess: Ints

    def compute_weights(self, coefs: Floats) -> Floats:
        """Multiply `coefs`, shape (T, sequence_count), by the counts, in their dtype; shape (T, cells)."""
        out = np.zeros((len(coefs), self.low.shape[1]), coefs.dtype)
        used_rows = np.flatnonzero(coefs.any(axis=0))
        if len(coefs) >= 16 and _BLAS_SPEEDUP * np.count_nonzero(coefs) > len(coefs) * len(used_rows):
            used_coefs = coefs[:, used_rows]
            for cells in split_range(out.shape[1], _TILE):
                np.matmul(used_coefs, self.low[used_rows, cells].astype(coefs.dtype), out=out[:, cells])
        else:
            _sum_rows(self.low, coefs, out)
        _add_entries(self.excess, coefs, out)
        return out

    def get_counts(self, cells: Ints) -> Ints:
        """Get the counts in distinct, ascending `cells`; int64, shape (sequence_count, len(cells))."""
        out = np.take(self.low, cells, axis=1).astype(np.int64)
        cell, row, amount = self.excess[:, np.isin(self.excess[0], cells)]
        out[row, np.searchsorted(cells, cell)] += amount
        return out


@jit()
def _scatter_coefficients(
    kmers: Array, kmer_positions: Ints, owners: Ints, coefs: Floats, span: int, out: Floats
) -> None:
    size = np.uint64(len(out) // span)
    for i in range(len(kmer_positions)):
        coef = coefs[owners[i]]
        following = kmers[kmer_positions[i] :]
        if coef != 0:
            _prefetch_kmers(kmers, kmer_positions, i)
            for d in range(np.uint64(span)):
                if following[d] < size:
                    out[d * size + following[d]] += coef


@jit()
def _clear_cells(kmers: Array, kmer_positions: Ints, span: int, out: Floats) -> None:
    size = len(out) // span
    for position in kmer_positions:
        for d in range(span):
            out[d * size + (kmers[position + d] & (size - 1))] = 0


@jit()
def _gather_weights(
    kmers: Array, kmer_positions: Ints, owners: Ints, weights: Array, span: int, out: Floats
) -> None:
    size = len(weights) // span
    w0 = weights
    w1 = weights[size:]
    w2 = weights[2 * size :]
    w3 = weights[3 * size :]
    unknown = size * 0x0001_0001_0001_0001
    for i in range(len(kmer_positions)):
        _prefetch_kmers(kmers, kmer_positions, i)
        position = np.int64(kmer_positions[i])
        d = 0
        first_sum = np.float32(0)
        second_sum = np.float32(0)
        # Four k-mers are read and checked at once, up to the first that is unknown.
        while d + 4 <= span:
            packed_kmers = simd.load_long(kmers, position + d)
            offset = np.uint64(d * size)
            if packed_kmers & unknown:
                break
            first_sum += w0[offset + np.uint16(packed_kmers)] + w1[offset + np.uint16(packed_kmers >> 16)]
            second_sum += (
                w2[offset + np.uint16(packed_kmers >> 32)] + w3[offset + np.uint16(packed_kmers >> 48)]
            )
            d += 4
        total = np.float64(first_sum) + second_sum
        for distance in range(d, span):
            if kmers[position + distance] < size:
                total += weights[distance * size + kmers[position + distance]]
        out[owners[i]] += total


@jit(inline="always")
def _prefetch_kmers(kmers: Array, kmer_positions: Ints, i: int) -> None:
    for line in range(4):
        simd.prefetch(kmers, kmer_positions[min(i + _PREFETCH_DISTANCE, len(kmer_positions) - 1)] + 32 * line)


@jit()
def _count_cells(
    kmers: Array, kmer_positions: Ints, owners: Ints, distances: Ints, rights: Ints, out: Ints
) -> None:
    for i in range(len(kmer_positions)):
        for j in range(len(rights)):
            out[owners[i], j] += kmers[kmer_positions[i] + distances[j]] == rights[j]


class SparseSlab:
    """The positions of one left k-mer in a `KmerBuffer`, for any K."""

    def __init__(self, buffer: KmerBuffer, left: int) -> None:
        offsets, positions, owners = buffer.kmer_index
        self.buffer = buffer
        self.left = left
        self.span = int(buffer.odh.distance + 1)
        bucket = slice(offsets[left], offsets[left + 1])
        self.positions = positions[bucket]
        self.owners = owners[bucket]

    def compute_weights(self, coefs: Floats) -> Floats:
        """Multiply `coefs`, shape (T, sequence_count), by the counts; float64, shape (T, cell_count)."""
        out = np.zeros((len(coefs), get_slab_cell_count(self.buffer.odh)))
        for column, weights in zip(coefs, out, strict=True):
            self.add_weights(column, weights)
        return out

    def add_weights(self, coefs: Floats, weights: Floats) -> None:
        """Add to `weights`, shape (cell_count,), the counts times `coefs`, shape (sequence_count,)."""
        _scatter_coefficients(self.buffer.kmers, self.positions, self.owners, coefs, self.span, weights)

    def clear_weights(self, weights: Floats) -> None:
        """Zero the cells that `add_weights` wrote, in time proportional to their number."""
        if self._is_crowded():
            weights.fill(0)
        else:
            _clear_cells(self.buffer.kmers, self.positions, self.span, weights)

    def _is_crowded(self) -> bool:
        """Test whether a sequential pass over all cells costs less than visiting this slab's entries."""
        return bool(_SEQUENTIAL_SPEEDUP * len(self.positions) > 4**self.buffer.odh.k)

    def get_counts(self, cells: Ints) -> Ints:
        """Get the counts in `cells`; int64, shape (sequence_count, len(cells))."""
        out = np.zeros((len(self.buffer), len(cells)), np.int64)
        _count_cells(
            self.buffer.kmers, self.positions, self.owners, *np.divmod(cells, 4**self.buffer.odh.k), out
        )
        return out

    def add_products(self, weights: Floats, out: Floats) -> None:
        """Add to `out`, of shape (n,), each sequence's counts times `weights`, of shape (cells,)."""
        if self._is_crowded():
            weights = weights.astype(np.float32, copy=False)  # halves the cache footprint
        _gather_weights(self.buffer.kmers, self.positions, self.owners, weights, self.span, out)


type Slab = DenseSlab | SparseSlab


def iter_sparse_slabs(buffer: KmerBuffer) -> Iterator[SparseSlab]:
    """Yield the slab of each left k-mer that occurs in `buffer`."""
    return (SparseSlab(buffer, left) for left in np.flatnonzero(np.diff(buffer.kmer_index.offsets)).tolist())


def iter_forward_slabs(sequences: Sequences, odh: OdhParams) -> Iterator[SparseSlab]:
    """Yield the nonempty slabs of the forward strand alone.

    Weights learned from both strands are equal for a k-mer pair and its reverse complement. Their product
    with a sequence's counts is therefore `odh.strand_count` times that with its forward counts.
    """
    return iter_sparse_slabs(KmerBuffer(sequences, replace(odh, strand="forward")))


def iter_dense_slabs(sequences: Sequences, odh: OdhParams) -> Iterator[DenseSlab]:
    """Yield every slab in k-mer order. Each feature is counted once, in passes that reuse one allocation."""
    cells = get_slab_cell_count(odh)
    slab_bytes = cells * (len(sequences) + simd.LANES)
    slabs_per_pass = int(np.clip(_COUNT_BYTES // slab_bytes, 1, _MAX_SLABS_PER_PASS))
    memory = simd.allocate_aligned(slabs_per_pass * slab_bytes)
    for lefts in split_range(4**odh.k, slabs_per_pass):
        block = DenseEncoder(odh, range(lefts.start, lefts.stop)).encode(sequences, memory)
        yield from iter_block_slabs(block, odh, range(lefts.start, lefts.stop))


def iter_block_slabs(block: Mapping[str, Array], odh: OdhParams, lefts: range) -> Iterator[DenseSlab]:
    """Yield the slabs of a dense `block` that holds the features of the left k-mers `lefts`."""
    cells = get_slab_cell_count(odh)
    for index, left in enumerate(lefts):
        start = index * cells
        first, last = np.searchsorted(block["excess"][0], [start, start + cells])
        low = unpack_low_counts(block["low"], start, start + cells)[: len(block["squares"])]
        yield DenseSlab(left, low, block["excess"][:, first:last] - np.array([[start], [0], [0]]))
