"""Scores of edited sequences, from the k-mer pairs that each edit changes."""

import numpy as np
import pandas as pd

from loopcast.core.groups import group_rows_by_key
from loopcast.core.sequences import Sequences
from loopcast.core.types import Floats, Ints, Mask
from loopcast.kernels.blocks import compute_squared_norms, estimate_sparse_norm_seconds, is_dense
from loopcast.kernels.edit_features import Edits, compute_feature_changes
from loopcast.kernels.edit_products import compute_edit_products
from loopcast.kernels.kmer_buffer import compute_buffer_lengths
from loopcast.kernels.linear import LinearView
from loopcast.kernels.parallel import map_in_threads, resolve_thread_count
from loopcast.kernels.params import OdhParams

_CHANGE_BATCH_SIZE = 3_000_000  # changed features and bases
_SECONDS_PER_LISTED_PAIR = 4e-9
_POSITIONS_PER_PASS = 24_000_000  # around the edits of one pass over the weights


def _compute_squared_norms(sequences: Sequences, edits: Edits, odh: OdhParams, threads: int) -> Ints:
    """Compute each histogram's squared norm before and after its edit, and 1 if any feature changes.

    `edits` must be sorted by row. The result has shape (3, edit_count).
    """
    rows, row_indices = np.unique(edits.row, return_inverse=True)
    pair_count = compute_buffer_lengths(odh, sequences.lengths[rows]).sum() * (odh.distance + 1)
    update_seconds = _SECONDS_PER_LISTED_PAIR * (pair_count + edits.compute_max_change_counts(odh).sum())
    recount_lengths = sequences.lengths[np.concatenate([rows, edits.row])]
    if is_dense(odh) or update_seconds <= estimate_sparse_norm_seconds(odh, recount_lengths):
        return _update_squared_norms(sequences, edits, odh, threads)

    def recount_batch(part: Ints) -> Ints:
        return compute_squared_norms(edits.take(part).apply(sequences), odh)

    before = compute_squared_norms(sequences.take(rows), odh)[row_indices]
    batches = group_rows_by_key(np.cumsum(sequences.lengths[edits.row]) // _CHANGE_BATCH_SIZE)
    after = np.concatenate(map_in_threads(recount_batch, batches, threads))
    norms = np.stack([before, after, before != after])
    tied = np.flatnonzero(before == after)  # equal norms do not imply equal histograms
    norms[:, tied] = _update_squared_norms(sequences, edits.take(tied), odh, threads)
    return norms


def _update_squared_norms(sequences: Sequences, edits: Edits, odh: OdhParams, threads: int) -> Ints:
    """As `_compute_squared_norms`, from each edit's feature changes: fast for many edits per sequence."""
    bases = compute_buffer_lengths(odh, sequences.lengths[edits.row]) * (np.diff(edits.row, prepend=-1) != 0)

    def compute_batch(part: Ints) -> Ints:
        *_, square, overlap, distance = compute_feature_changes(sequences, edits.take(part), odh)
        return np.stack([square, square + 2 * overlap + distance, distance != 0])

    batches = group_rows_by_key(np.cumsum(edits.compute_max_change_counts(odh) + bases) // _CHANGE_BATCH_SIZE)
    return np.hstack([np.empty((3, 0), np.int64), *map_in_threads(compute_batch, batches, threads)])


def _deduplicate_edits(edits: Edits) -> tuple[Edits, Ints]:
    """Return the distinct edits sorted by row, and the index of each of `edits` among them."""
    keys = pd.DataFrame(
        np.stack([edits.row, edits.offset, edits.ref_length, edits.alts.starts, edits.alts.ends]).T
    )
    _, first, index = np.unique(keys.groupby(list(keys)).ngroup(), return_index=True, return_inverse=True)
    return edits.take(first), index


def score_edits(
    view: LinearView,
    sequences: Sequences,
    row: Ints,
    column: Ints,
    offset: Ints,
    ref_length: Ints,
    alts: Sequences,
    threads: int | None = None,
) -> tuple[Floats, Floats, Mask]:
    """The score before and after each edit, and whether the edit changed no feature.

    Edit e replaces `sequences[row[e]][offset[e] : offset[e] + ref_length[e]]` by `alts[e]`, and is scored by
    column `column[e]`. A sequence with no valid k-mer scores NaN. Time grows with the length of an edit,
    which may be the whole sequence, as when a window is refilled after an indel.
    """
    row, column, offset, ref_length = (np.asarray(x, np.int64) for x in (row, column, offset, ref_length))
    if np.any((offset < 0) | (ref_length < 0) | (offset + ref_length > sequences.lengths[row])):
        raise ValueError("An edit lies outside its sequence")
    (edits, edit) = _deduplicate_edits(Edits(row, offset, ref_length, alts))
    worker_count = resolve_thread_count(threads)
    before, after, is_changed = _compute_squared_norms(sequences, edits, view.odh, worker_count)[:, edit]
    order = np.lexsort((edit, column))
    (ref_products, product_changes) = np.empty((2, len(row)))
    position_counts = np.cumsum((ref_length + alts.lengths)[order] + view.odh.distance + 2 * view.odh.k)
    for part in (order[rows] for rows in group_rows_by_key(position_counts // _POSITIONS_PER_PASS)):
        (columns, column_indices), (edit_rows, edit_indices) = (
            np.unique(x[part], return_inverse=True) for x in (column, edit)
        )
        ref_products[part], product_changes[part] = compute_edit_products(
            view.take(columns), sequences, edits.take(edit_rows), edit_indices, column_indices, worker_count
        )
    ref_score, alt_score = (
        product / np.sqrt(np.where(square > 0, square, np.nan)) + view.intercepts[column]
        for product, square in ((ref_products, before), (ref_products + product_changes, after))
    )
    return ref_score, np.where(is_changed, alt_score, ref_score), is_changed == 0
