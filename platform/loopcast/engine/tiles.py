"""Blocked symmetric matrices, computed in tiles that read each input block once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from loopcast.core.types import Floats

type BlockPair = tuple[int, int]


class BlockProduct(Protocol):
    """A symmetric matrix whose chunk (i, j) depends on the input blocks i and j. It must be hashable."""

    @property
    def block_sizes(self) -> Sequence[int]:
        """The number of matrix rows in each input block."""

    def read_block(self, index: int) -> Any:
        """Read the input block `index`."""

    def multiply(self, row_block: Any, column_block: Any) -> Floats:
        """Compute one chunk. On the diagonal both arguments are the same object."""

    def write_chunk(self, pair: BlockPair, values: Floats) -> None:
        """Store the `values` of the chunk `pair`, and of its transpose."""


@dataclass(frozen=True)
class Tile:
    """The chunks `pairs` of `product`, each with i <= j, which one unit computes."""

    product: BlockProduct
    pairs: tuple[BlockPair, ...]

    @property
    def block_indices(self) -> set[int]:
        """The input blocks that the tile reads."""
        return {index for pair in self.pairs for index in pair}

    def __call__(self) -> None:
        """Compute the tile without Dask, releasing each input block after its last use."""
        last_pairs = {index: pair for pair in self.pairs for index in pair}
        blocks: dict[int, Any] = {}
        for pair in self.pairs:
            for index in set(pair) - set(blocks):
                blocks[index] = self.product.read_block(index)
            self.product.write_chunk(pair, self.product.multiply(blocks[pair[0]], blocks[pair[1]]))
            blocks = {index: block for index, block in blocks.items() if last_pairs[index] != pair}


def split_into_tiles(product: BlockProduct, pairs: Sequence[BlockPair], tile_side: int) -> list[Tile]:
    """Group chunks by the square of the matrix that contains them.

    Parameters
    ----------
    product : BlockProduct
    pairs : sequence of (int, int)
        The chunks to compute.
    tile_side : int
        A square's side, in blocks. A tile holds about `tile_side + 1` input blocks in memory.

    Returns
    -------
    list of Tile, in row-major order
    """
    squares: dict[BlockPair, list[BlockPair]] = {}
    for row, column in sorted(pairs):
        squares.setdefault((row // tile_side, column // tile_side), []).append((row, column))
    return [Tile(product, tuple(squares[square])) for square in sorted(squares)]
