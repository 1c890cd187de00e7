"""The ODH kernel of sequence collections of any size."""

from dataclasses import replace

import numpy as np

from loopcast.core.sequences import Sequences
from loopcast.core.types import Array
from loopcast.kernels import blocks
from loopcast.kernels.blocks import EncodedBlock
from loopcast.kernels.lookup_kernel import fill_raw_kernel
from loopcast.kernels.parallel import map_in_threads, resolve_thread_count, split_range
from loopcast.kernels.params import OdhParams

_MAX_RESIDENT_BYTES = 520_000_000  # of encoded blocks; any others are encoded again for each such batch
_MIN_BLOCK_ROW_COUNT = 32  # in a block that is cut smaller for the sake of threads


def _split_into_blocks(sequences: Sequences, odh: OdhParams, threads: int) -> list[slice]:
    rows_per_thread = max(-(-len(sequences) // threads), _MIN_BLOCK_ROW_COUNT)
    return split_range(
        len(sequences), min(blocks.choose_block_row_count(odh, sequences.lengths), rows_per_thread)
    )


def _normalize_kernel(kernel: Array) -> Array:
    """Overwrite a raw square `kernel` with its cosines, and return it."""
    squares = np.maximum(kernel.diagonal(), 1)
    for row, square in zip(kernel, squares, strict=True):
        row /= np.sqrt(square * squares)
    return kernel


def compute_kernel(
    sequences: Sequences,
    others: Sequences | None,
    odh: OdhParams,
    *,
    normalize: bool = True,
    threads: int | None = None,
) -> Array:
    """Compute the kernel between `sequences` and `others`.

    Memory beyond the result is one block per thread, plus a fixed-size batch of blocks. Lookups replace that
    batch by an index of about 7 bytes per base, and 24 bytes for each count of 16 or more.

    Parameters
    ----------
    others : the column sequences; None means `sequences`
    normalize : True gives float64 cosines, 0 for a sequence with no valid k-mer; False gives raw int64
    threads : thread count; None uses every available core

    Returns
    -------
    array, shape (len(sequences), len(others))
    """
    worker_count = resolve_thread_count(threads)
    second = sequences if others is None else others
    out = np.zeros((len(sequences), len(second)), np.float64 if normalize else np.int64)
    if out.size == 0:
        return out
    if blocks.is_matching_faster(odh, sequences.lengths, second.lengths):
        odh = replace(odh, force_sparse=True)
    if others is None and blocks.is_lookup_faster(odh, sequences.lengths, sequences.lengths):
        fill_raw_kernel(sequences, odh, worker_count, out)
        return _normalize_kernel(out) if normalize else out
    product = blocks.compute_cosine_matrix if normalize else blocks.compute_gram_matrix
    row_slices = _split_into_blocks(sequences, odh, worker_count)
    column_slices = _split_into_blocks(second, odh, worker_count)
    resident_blocks: list[tuple[slice, EncodedBlock]] = []

    def encode_rows(rows: slice) -> tuple[slice, EncodedBlock]:
        return rows, blocks.encode_block(sequences.take(rows), odh)

    def fill_tile(pair: tuple[tuple[slice, EncodedBlock], tuple[slice, EncodedBlock]]) -> None:
        (rows, a), (columns, b) = pair
        out[rows, columns] = tile = product(a, b, odh)
        if others is None:
            out[columns, rows] = tile.T

    def process_columns(columns: slice) -> None:
        block = blocks.encode_block(second.take(columns), odh)
        for first in resident_blocks:
            fill_tile((first, (columns, block)))

    max_block_bytes = max(blocks.estimate_block_bytes(odh, sequences.lengths[rows]) for rows in row_slices)
    for batch in split_range(len(row_slices), max(_MAX_RESIDENT_BYTES // max_block_bytes, 1)):
        resident_blocks.clear()
        resident_blocks += map_in_threads(encode_rows, row_slices[batch], worker_count)
        if others is None:
            pairs = [
                (resident_blocks[i], resident_blocks[i + gap])
                for gap in range(len(resident_blocks))
                for i in range(len(resident_blocks) - gap)
            ]
            map_in_threads(fill_tile, pairs[::-1], worker_count)
        map_in_threads(
            process_columns, column_slices[batch.stop :] if others is None else column_slices, worker_count
        )
    return out
