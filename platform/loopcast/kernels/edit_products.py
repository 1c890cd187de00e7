"""Products of a view's weights with sequence counts, and with the count changes of edits.

The weights of many columns do not fit in memory and dominate the cost. They are therefore computed once, one
left k-mer at a time, and used for every product before the next k-mer's are computed.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from loopcast.core.jit import jit
from loopcast.core.sequences import Sequences
from loopcast.core.types import Array, Floats, Ints
from loopcast.kernels.blocks import is_dense
from loopcast.kernels.edit_features import Edits, extract_edit_windows
from loopcast.kernels.kmer_buffer import KmerBuffer
from loopcast.kernels.linear import LinearView
from loopcast.kernels.parallel import map_in_threads, split_range
from loopcast.kernels.slabs import DenseSlab, Slab, SparseSlab, iter_dense_slabs, split_column_groups


class _Uses(NamedTuple):
    """Use i takes an edit or a sequence, `item[i]`, with `column[i]`. Columns ascend."""

    item: Ints
    column: Ints


@jit()
def _index_changed_positions(
    kmers: Array, touched: Ints, edit: Ints, reach: int, size: int
) -> tuple[Ints, Array, Array]:
    """Index the start positions of the pairs that edits may change: (offsets by k-mer, positions, uses)."""
    cursors = np.zeros(size + 3, np.int64)
    positions = uses = np.empty(0, np.uint32)
    for filling in range(2):
        for use, e in enumerate(edit):
            for version in range(2):  # the places before an edit are the same in both
                for position in range(touched[0, version, e] - reach * (1 - version), touched[1, version, e]):
                    slot = cursors[kmers[position] + 2 - filling]
                    cursors[kmers[position] + 2 - filling] += 1
                    if filling:
                        positions[slot] = position
                        uses[slot] = use
        if not filling:
            cursors[:] = np.cumsum(cursors)
            positions = np.empty(cursors[-1], np.uint32)
            uses = np.empty(cursors[-1], np.uint32)
    return cursors, positions, uses


@jit(inline="always")
def _sum_weights(weights: Floats, kmers: Array, position: int, low: int, high: int, size: int) -> float:
    """The weights of the pairs at distances `low:high`, the first of which ends at `place`."""
    total = 0.0
    for d in range(low, high):
        right = kmers[np.uint64(position + d - low)]
        if right < size:
            total += weights[np.uint64(d * size + right)]
    return total


@jit()
def _add_changes(
    kmers: Array,
    touched: Ints,
    edit: Ints,
    column: Ints,
    positions: Array,
    uses: Array,
    weights: Floats,
    first_column: int,
    size: int,
    out: Floats,
) -> None:
    span = weights.shape[1] // size
    for i in range(len(positions)):
        position = int(positions[i])
        use = uses[i]
        e = edit[use]
        column_weights = weights[column[use] - first_column]
        old = touched[0, 0, e]
        new = touched[0, 1, e]
        if position >= old:
            out[use] += (1 if position >= new else -1) * _sum_weights(
                column_weights, kmers, position, 0, span, size
            )
        else:
            # Pairs that span a substitution without touching it stay as they were.
            gap = old - position
            length = touched[1, 0, e] - old
            stop = min(gap + length, span) if touched[1, 1, e] - new == length else span
            out[use] += _sum_weights(column_weights, kmers, new, gap, stop, size) - _sum_weights(
                column_weights, kmers, old, gap, stop, size
            )


@jit(fastmath={"reassoc", "contract"})
def _add_dense(
    low: Array, excess: Ints, row: Ints, column: Ints, weights: Floats, first_column: int, out: Floats
) -> None:
    """`excess` is sorted by row."""
    for i in range(len(row)):
        counts = low[row[i]]
        column_weights = weights[column[i] - first_column]
        total = 0.0
        for cell in range(len(counts)):
            total += counts[cell] * column_weights[cell]
        for entry in range(np.searchsorted(excess[1], row[i]), np.searchsorted(excess[1], row[i] + 1)):
            total += excess[2, entry] * column_weights[excess[0, entry]]
        out[i] += total


@jit()
def _add_sparse(
    kmers: Array, positions: Array, owners: Array, row: Ints, weights: Floats, size: int, out: Floats
) -> None:
    """`owners` and `row` are both ascending, so they are merged in one pass."""
    i = 0
    for j in range(len(positions)):
        while i < len(row) and row[i] < owners[j]:
            i += 1
        if i < len(row) and row[i] == owners[j]:
            out[i] += _sum_weights(weights, kmers, positions[j], 0, len(weights) // size, size)


def _iter_slab_pairs(view: LinearView, sequences: Sequences, threads: int) -> Iterator[tuple[Slab, Slab]]:
    """Yield each slab of the support with the corresponding forward-strand slab of `sequences`."""
    forward_odh = replace(view.odh, strand="forward")
    if not is_dense(view.odh):
        buffer = KmerBuffer(sequences, forward_odh)
        yield from ((slab, SparseSlab(buffer, slab.left)) for slab in view.iter_slabs())
        return
    sources = iter_dense_slabs(view.support, view.odh), iter_dense_slabs(sequences, forward_odh)
    for _ in range(4**view.odh.k):
        support, query_slab = map_in_threads(next, sources, threads)
        yield (
            support,
            DenseSlab(
                query_slab.left, query_slab.low, query_slab.excess[:, np.argsort(query_slab.excess[1])].copy()
            ),
        )


class _SlabAccumulator:
    """Accumulates products over the slabs. Threads may add different columns concurrently."""

    def __init__(self, view: LinearView, windows: tuple[Array, Ints], edits: _Uses, rows: _Uses) -> None:
        self.coefs = view.count_coefs
        self.size = int(4**view.odh.k)
        self.windows = windows
        self.edits = edits
        self.rows = rows
        self.index = _index_changed_positions(*windows, edits.item, int(view.odh.distance), self.size)
        self.changed = np.zeros(len(edits.item))
        self.whole = np.zeros(len(rows.item))

    def add(self, support: Slab, query_slab: Slab, columns: slice) -> None:
        weights = support.compute_weights(self.coefs[columns])
        bounds = (columns.start, columns.stop)
        offsets, positions, uses = self.index
        first, last = offsets[query_slab.left : query_slab.left + 2]
        part = slice(
            *first + uses[first:last].searchsorted(self.edits.column.searchsorted(bounds).astype(np.uint32))
        )
        _add_changes(
            *self.windows,
            *self.edits,
            positions[part],
            uses[part],
            weights,
            bounds[0],
            self.size,
            self.changed,
        )
        part = slice(*self.rows.column.searchsorted(bounds))
        row = self.rows.item[part]
        out = self.whole[part]
        if isinstance(query_slab, DenseSlab):
            _add_dense(
                query_slab.low, query_slab.excess, row, self.rows.column[part], weights, bounds[0], out
            )
        else:
            _add_sparse(
                query_slab.buffer.kmers,
                query_slab.positions,
                query_slab.owners,
                row,
                weights[0],
                self.size,
                out,
            )


def compute_edit_products(
    view: LinearView, sequences: Sequences, edits: Edits, edit: Ints, column: Ints, threads: int
) -> tuple[Floats, Floats]:
    """Multiply the weights of `column[i]` by the counts before edit `edit[i]`, and by its count changes.

    `edit` and `column` have shape (n,). `column` is ascending and covers every column of `view`.

    Returns
    -------
    Two float64 arrays of shape (n,): the product before the edit, and its change
    """
    used, row = np.unique(edits.row, return_inverse=True)
    keys, key = np.unique(column * len(used) + row[edit], return_inverse=True)
    windows = extract_edit_windows(sequences, edits, view.odh)
    sums = _SlabAccumulator(view, windows, _Uses(edit, column), _Uses(keys % len(used), keys // len(used)))
    max_group_width = split_column_groups(view.odh, view.column_count)[0].stop
    count = -(-view.column_count // (max_group_width * threads)) * threads
    groups = split_range(view.column_count, -(-view.column_count // count))
    with ThreadPoolExecutor(threads) as pool:
        for support, query_slab in _iter_slab_pairs(view, sequences.take(used), threads):
            list(pool.map(partial(sums.add, support, query_slab), groups))
    # With both strands, a pair and its reverse complement have equal weights, so one strand suffices.
    return sums.whole[key] * view.odh.strand_count, sums.changed * view.odh.strand_count
