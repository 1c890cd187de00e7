"""Tiles of a blocked matrix, computed directly and through the Dask graph."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pytest

from loopcast.engine.base import Unit
from loopcast.engine.dask_graph import attach_subgraphs
from loopcast.engine.tiles import split_into_tiles
from loopcast.store.directory import Directory

VECTORS = np.random.default_rng(0).random((13, 4))
BLOCK_SLICES = [slice(start, start + 2) for start in range(0, len(VECTORS), 2)]


@dataclass(eq=False)
class GramProduct:
    """The dot products of VECTORS, NaN until written."""

    matrix: np.ndarray = field(default_factory=lambda: np.full((len(VECTORS), len(VECTORS)), np.nan))
    read_counts: Counter = field(default_factory=Counter)
    block_sizes = tuple(len(VECTORS[rows]) for rows in BLOCK_SLICES)

    def read_block(self, index):
        self.read_counts[index] += 1
        return {"vectors": VECTORS[BLOCK_SLICES[index]]}

    def multiply(self, row_block, column_block):
        return row_block["vectors"] @ column_block["vectors"].T

    def write_chunk(self, pair, values):
        self.matrix[BLOCK_SLICES[pair[0]], BLOCK_SLICES[pair[1]]] = values


@pytest.mark.parametrize("uses_dask", [False, True])
def test_tiles_compute_only_pending_chunks_and_read_each_block_once(uses_dask, tmp_path):
    product = GramProduct()
    pairs = [(i, j) for i in range(7) for j in range(i, 7) if (i, j) != (1, 4)]
    tiles = split_into_tiles(product, pairs, tile_side=3)
    units = [Unit(Directory(str(tmp_path)), str(index), tile) for index, tile in enumerate(tiles)]
    for tile, unit in zip(tiles, attach_subgraphs(units) if uses_dask else units, strict=True):
        product.read_counts.clear()
        unit.run()
        assert product.read_counts == dict.fromkeys(tile.block_indices, 1)
    expected = np.full_like(product.matrix, np.nan)
    for i, j in pairs:
        expected[BLOCK_SLICES[i], BLOCK_SLICES[j]] = (VECTORS @ VECTORS.T)[BLOCK_SLICES[i], BLOCK_SLICES[j]]
    assert len(tiles) == 6
    np.testing.assert_allclose(product.matrix, expected)
