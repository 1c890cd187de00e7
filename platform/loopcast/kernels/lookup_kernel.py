"""The K = 3 kernel of one large collection, with the counts of one small block per thread in memory.

Blocks are encoded once each, from the last to the first. A block's tables serve all rows up to its own, and
its counts multiply the excess of itself and of the later blocks.
"""

from loopcast.core.sequences import Sequences
from loopcast.core.types import Array, Ints
from loopcast.kernels.blocks import BlockEncoder, EncodedBlock, mirror_upper_triangle
from loopcast.kernels.dense_lookups import COLUMN_COUNT, SymbolIndex, extract_excess, multiply_excess
from loopcast.kernels.kmer_buffer import KmerBuffer
from loopcast.kernels.parallel import map_in_threads, split_range
from loopcast.kernels.params import OdhParams

_MAX_INDEX_ROW_COUNT = 1024  # whose sums stay in the L2 cache


def fill_raw_kernel(sequences: Sequences, odh: OdhParams, threads: int, out: Array) -> None:
    """Write the raw kernel of `sequences` to the square matrix `out`."""
    row_slices = split_range(len(sequences), _MAX_INDEX_ROW_COUNT)
    excesses: list[tuple[slice, Ints]] = []

    def index_rows(rows: slice) -> tuple[slice, SymbolIndex]:
        return rows, SymbolIndex(KmerBuffer(sequences.take(rows), odh))

    def fill_columns(assignment: tuple[slice, BlockEncoder]) -> tuple[slice, EncodedBlock]:
        columns, encoder = assignment
        block = encoder.encode(sequences.take(columns))
        excesses.append((columns, extract_excess(block)))
        for rows, index in indices:
            if rows.start < columns.stop:
                out[rows, columns] = index.multiply(block, columns.start - rows.start)
        return columns, block

    def add_excess_to_rows(encoded_rows: tuple[slice, EncodedBlock]) -> None:
        rows, block = encoded_rows
        for columns, excess in excesses:
            if columns.start >= rows.start:
                tile = out[rows, columns] + multiply_excess(block, excess, columns.stop - columns.start)
                out[rows, columns] = tile = mirror_upper_triangle(tile) if rows == columns else tile
                out[columns, rows] = tile.T

    indices = map_in_threads(index_rows, row_slices, threads)
    # The incomplete block is the first, whose tables serve the fewest rows.
    stops = range(len(sequences), 0, -COLUMN_COUNT)
    block_slices = [slice(max(stop - COLUMN_COUNT, 0), stop) for stop in stops]
    encoders = [BlockEncoder(odh) for _ in block_slices[:threads]]
    for batch in split_range(len(block_slices), threads):
        assignments = list(zip(block_slices[batch], encoders, strict=False))
        map_in_threads(add_excess_to_rows, map_in_threads(fill_columns, assignments, threads), threads)
