"""The histogram features that sequence edits change."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from loopcast.core.jit import jit
from loopcast.core.sequences import N, Sequences
from loopcast.core.types import Array, Codes, Ints
from loopcast.kernels.blocks import is_dense
from loopcast.kernels.dense import get_feature_count, iter_transient_blocks
from loopcast.kernels.kmer_buffer import KmerBuffer, compute_buffer_lengths, make_read_only
from loopcast.kernels.params import OdhParams
from loopcast.kernels.simd import LANES

_LOOKUP_COST = 10  # of one count in a dense block, in pairs counted


@dataclass(frozen=True, eq=False)
class Edits:
    """Edit e replaces `ref_length[e]` bases from `offset[e]` of sequence `row[e]` by `alts[e]`."""

    row: Ints
    offset: Ints
    ref_length: Ints
    alts: Sequences

    def take(self, indices: Ints) -> Self:
        """Select the edits at `indices`."""
        return type(self)(
            self.row[indices], self.offset[indices], self.ref_length[indices], self.alts.take(indices)
        )

    def apply(self, sequences: Sequences) -> Sequences:
        """Return one edited sequence for each edit."""
        parts = zip(sequences.take(self.row), self.offset, self.ref_length, self.alts, strict=True)
        return Sequences.from_codes(
            [np.concatenate([x[:start], alt, x[start + length :]]) for x, start, length, alt in parts]
        )

    def compute_max_change_counts(self, odh: OdhParams) -> Ints:
        """Compute an upper bound on the number of features that each edit changes; shape (edit_count,)."""
        kmer_counts = self.ref_length + self.alts.lengths + 2 * (odh.k - 1)
        pairs = np.where(self.ref_length == self.alts.lengths, 2 * kmer_counts, kmer_counts + odh.distance)
        return np.asarray(np.minimum(pairs * (odh.distance + 1) * odh.strand_count, get_feature_count(odh)))


class FeatureChanges(NamedTuple):
    """Edit `edit[i]` adds `amount[i]`, never 0, to `feature[i]`, which is ordered (left, distance, right).

    For each edit, with x the histogram and c its change: `square` is x.x, `overlap` x.c and `distance` c.c.
    """

    edit: Ints
    feature: Ints
    amount: Ints
    square: Ints
    overlap: Ints
    distance: Ints


@jit()
def _copy_windows(
    codes: Codes, bounds: Ints, middles: Codes, middle_bounds: Ints, flank: int, out: Codes
) -> None:
    """Concatenate one window per edit into `out`: its middle, with up to `flank` bases on each side.

    The rows of `bounds` are the sequence's start, the edit's start and end, and the sequence's end.
    """
    offset = 0
    for e in range(bounds.shape[1]):
        left = codes[max(bounds[0, e], bounds[1, e] - flank) : bounds[1, e]]
        middle = middles[middle_bounds[0, e] : middle_bounds[1, e]]
        right = codes[bounds[2, e] : min(bounds[3, e], bounds[2, e] + flank)]
        offset += flank - len(left)
        for part in (left, middle, right):
            target = out[offset:]
            for i in range(len(part)):
                target[i] = part[i]
            offset += len(part)
        offset += flank - len(right)


def extract_edit_windows(sequences: Sequences, edits: Edits, odh: OdhParams) -> tuple[Array, Ints]:
    """Extract the k-mers within reach of every edit, for the reference (0) and edited (1) versions.

    Returns
    -------
    kmers : uint16 array of the concatenated windows
    touched : int64 array, shape (2, 2, edit_count); [0, v, e]:[1, v, e] are the k-mers over edit e
    """
    starts = sequences.starts[edits.row]
    ends = sequences.ends[edits.row]
    bounds = np.array(
        [starts, starts + edits.offset, starts + edits.offset + edits.ref_length, ends], np.int64
    )
    flank = int(odh.distance + odh.k - 1)
    codes = make_read_only(sequences.codes)
    lengths = np.concatenate([edits.ref_length, edits.alts.lengths]) + 2 * flank
    out = np.full(lengths.sum(), N, np.uint8)
    split = lengths[: len(starts)].sum()
    alt_bounds = np.array([edits.alts.starts, edits.alts.ends], np.int64)
    _copy_windows(codes, bounds, codes, bounds[1:3], flank, out[:split])
    _copy_windows(codes, bounds, make_read_only(edits.alts.codes), alt_bounds, flank, out[split:])
    edges = np.cumsum(lengths)
    buffer = KmerBuffer(Sequences(out, edges - lengths, edges, np.arange(len(edges))), OdhParams(odh.k, 0))
    first = buffer.bounds[:-1] + odh.distance
    return buffer.kmers, np.stack([first, first + lengths - 2 * flank + odh.k - 1]).reshape(2, 2, -1)


@jit(inline="always")
def _list_pairs(kmers: Array, start: int, stop: int, d: int, k: int, cells: Array, cell_count: int) -> int:
    for position in range(np.uint64(start), np.uint64(max(start, stop))):
        left = np.int64(kmers[position])
        right = np.int64(kmers[position + np.uint64(d)])
        cells[np.uint64(cell_count)] = left << 2 * k | right
        cell_count += (left | right) >> 2 * k == 0
    return cell_count


@jit()
def _list_feature_changes(
    buffer: tuple[Array, Ints],
    row_edges: Ints,
    windows: tuple[Array, Ints],
    shape: tuple[int, int],
    complements: Array,
    scratch: tuple[Array, Array, Array],
    out: FeatureChanges,
) -> int:
    """Fill `out`, one sequence and distance at a time, and return the number of changes.

    `complements` gives each k-mer's reverse complement, and is empty for the forward strand alone.
    """
    (row_kmers, row_bounds) = buffer
    (kmers, touched) = windows
    (k, span) = shape
    counts, deltas, cells = scratch
    edit, feature, amount, squares, overlaps, distances = out
    mask = (1 << 2 * k) - 1
    change_count = np.uint64(0)
    for row in range(len(row_edges) - 1):
        square = 0
        for d in range(span):
            pair_count = _list_pairs(row_kmers, row_bounds[row], row_bounds[row + 1] - span, d, k, cells, 0)
            for i in range(pair_count):
                square += 2 * counts[cells[i]] + 1
                counts[cells[i]] += 1
            for e in range(row_edges[row], row_edges[row + 1]):
                changes_length = touched[1, 0, e] - touched[0, 0, e] != touched[1, 1, e] - touched[0, 1, e]
                cell_count = pair_count
                for version in range(2):
                    # Pairs that span a substitution without touching it stay as they were.
                    first = touched[0, version, e]
                    last = touched[1, version, e]
                    version_start = cell_count
                    cell_count = _list_pairs(
                        kmers,
                        first - d,
                        first if changes_length else min(first, last - d),
                        d,
                        k,
                        cells,
                        cell_count,
                    )
                    cell_count = _list_pairs(kmers, first, last, d, k, cells, cell_count)
                    if len(complements):
                        for i in range(np.uint64(version_start), np.uint64(cell_count)):
                            cells[cell_count] = (
                                complements[cells[i] & mask] << 2 * k | complements[cells[i] >> 2 * k]
                            )
                            cell_count += 1
                    for i in range(np.uint64(version_start), np.uint64(cell_count)):
                        deltas[cells[i]] += 2 * version - 1
                overlap = distance = np.int64(0)
                for i in range(np.uint64(pair_count), np.uint64(cell_count)):
                    cell = cells[i]
                    delta = np.int64(deltas[cell])
                    deltas[cell] = 0
                    overlap += delta * counts[cell]
                    distance += delta * delta
                    edit[change_count] = e
                    amount[change_count] = delta
                    feature[change_count] = ((cell >> 2 * k) * span + d) << 2 * k | cell & mask
                    change_count += np.uint64(delta != 0)
                overlaps[e] += overlap
                distances[e] += distance
            if pair_count > len(counts) // 16:
                counts.fill(0)
            else:
                for i in range(pair_count):
                    counts[cells[i]] = 0
        for e in range(row_edges[row], row_edges[row + 1]):
            squares[e] = square
    return int(change_count)


@jit()
def _add_dense_overlaps(
    low: Array, excess: Ints, lanes: Ints, edit: Ints, feature: Ints, amount: Ints, out: Ints
) -> None:
    """Add to `out` each edit's changes times the counts in its lane of a block of one panel."""
    has_excess = np.zeros(4 * low.shape[1], np.bool_)
    for f in excess[0]:
        has_excess[f] = True
    for i in range(len(edit)):
        f = feature[i]
        lane = lanes[edit[i]]
        count = np.int64(low[0, np.uint64(f >> 2), np.uint64(lane), f & 3])
        if has_excess[f]:
            offset = np.searchsorted(excess[0], f)
            while offset < excess.shape[1] and excess[0, offset] == f:
                count += excess[2, offset] * (excess[1, offset] == lane)
                offset += 1
        out[edit[i]] += amount[i] * count


def _compute_norms_with_encoder(
    sequences: Sequences, row_edges: Ints, odh: OdhParams, out: FeatureChanges
) -> None:
    """Fill in `square` and `overlap`. Edits `row_edges[i]:row_edges[i + 1]` are on `sequences[i]`."""
    lanes = np.repeat(np.arange(len(sequences)) % LANES, np.diff(row_edges))
    edges = np.append(row_edges[:-1:LANES], row_edges[-1])
    # The changes are not sorted by edit, but those of one sequence all come before those of the next.
    panel_offsets = np.searchsorted(out.edit, edges.astype(out.edit.dtype))
    for panel, block in enumerate(iter_transient_blocks(sequences, odh)):
        edits = slice(*edges[panel : panel + 2])
        entry_range = slice(*panel_offsets[panel : panel + 2])
        out.square[edits] = block["squares"][lanes[edits]]
        entries = out.edit[entry_range], out.feature[entry_range], out.amount[entry_range]
        _add_dense_overlaps(block["low"], block["excess"], lanes, *entries, out.overlap)


def compute_feature_changes(sequences: Sequences, edits: Edits, odh: OdhParams) -> FeatureChanges:
    """Compute the feature changes of each edit, applied alone. `edits` must be sorted by row."""
    k = int(odh.k)
    span = int(odh.distance + 1)
    rows, first_edit_indices = np.unique(edits.row, return_index=True)
    edited = sequences.take(rows)
    row_edges = np.append(first_edit_indices, len(edits.row))
    capacity = int(edits.compute_max_change_counts(odh).sum()) + 1
    # With few edits to a sequence, the encoder counts it quicker, and `_compare` is given nothing to count.
    by_encoder = (
        is_dense(odh) and _LOOKUP_COST * capacity < compute_buffer_lengths(odh, edited.lengths).sum() * span
    )
    buffer = KmerBuffer(replace(edited, ends=edited.starts) if by_encoder else edited, odh)
    reverse_complements = np.arange(4**k).reshape([4] * k).T.ravel()[::-1].copy()
    complements = reverse_complements[: 4**k * (odh.strand == "both")]
    max_window_length = int((edits.ref_length + edits.alts.lengths).max()) + 2 * (span + k)
    cells = np.empty(np.diff(buffer.bounds).max() + 2 * max_window_length, np.uint32)
    entries = np.empty(capacity, np.uint32), np.empty(capacity, np.int64), np.empty(capacity, np.int32)
    out = FeatureChanges(*entries, *np.zeros((3, len(edits.row)), np.int64))
    change_count = _list_feature_changes(
        (buffer.kmers, buffer.bounds),
        row_edges,
        extract_edit_windows(sequences, edits, odh),
        (k, span),
        complements,
        (np.zeros(16**k, np.int32), np.zeros(16**k, np.int32), cells),
        out,
    )
    out = out._replace(
        edit=out.edit[:change_count], feature=out.feature[:change_count], amount=out.amount[:change_count]
    )
    if by_encoder:
        _compute_norms_with_encoder(edited, row_edges, odh, out)
    return out
