"""A `BlockProduct` as a `dask.array` graph, culled to the pending tiles and scheduled on Ray."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.local import get_sync
from dask.task_spec import Task
from ray.util.dask import ray_dask_get

from loopcast.core.types import Floats
from loopcast.engine.base import Unit
from loopcast.engine.tiles import BlockPair, BlockProduct, Tile


def build_product_array(product: BlockProduct) -> Any:
    """Build the graph that reads, multiplies and stores all of `product`.

    Returns
    -------
    dask.array.Array, shape (block_count, block_count)
        Computing its element (i, j) stores the chunk (i, j) of the matrix.
    """
    sizes = tuple(product.block_sizes)
    # An input block is several arrays, so each is one object element.
    blocks = da.map_blocks(
        partial(_read_block, product), chunks=((1,) * len(sizes),), meta=np.empty(0, object), name="features"
    )
    matrix = da.blockwise(
        product.multiply,
        "ij",
        *(blocks, "i"),
        *(blocks, "j"),
        adjust_chunks={"i": sizes, "j": sizes},
        align_arrays=False,
        meta=np.empty((0, 0), np.float32),
        name="kernel",
    )
    return matrix.map_blocks(
        partial(_write_chunk, product), chunks=(1, 1), meta=np.empty((0, 0), bool), name="stored"
    )


def _read_block(product: BlockProduct, block_id: tuple[int]) -> Any:
    return product.read_block(block_id[0])


def _write_chunk(product: BlockProduct, values: Floats, block_id: BlockPair) -> Any:
    product.write_chunk(block_id, values)
    return np.ones((1, 1), bool)


def attach_subgraphs(units: Sequence[Unit]) -> list[Unit]:
    """Replace each unit's `Tile` by the part of its product's graph that the tile depends on.

    A subgraph runs as one Ray task, so its input blocks are read once and never enter the object store.
    """
    arrays: dict[BlockProduct, Any] = {}
    graph_units = []
    for unit in units:
        tile = unit.work
        assert isinstance(tile, Tile)
        if tile.product not in arrays:
            arrays[tile.product] = build_product_array(tile.product)
        array = arrays[tile.product]
        keys = [(array.name, *pair) for pair in tile.pairs]
        subgraph = dict(array.dask.cull(set(keys)))
        graph_units.append(replace(unit, work=partial(_compute_subgraph, subgraph, keys)))
    return graph_units


def _compute_subgraph(subgraph: Mapping[Any, Any], keys: list[Any]) -> None:
    get_sync(subgraph, keys)


def submit_subgraphs(
    run_unit: Callable[[Unit], Any], options: dict[str, Any], units: Sequence[Unit]
) -> list[Any]:
    """Submit `units` to Ray's Dask scheduler with remote `options`; return their object references."""
    tasks = [Task((unit.name, index), partial(run_unit, unit)) for index, unit in enumerate(units)]
    graph: dict[Any, Task] = {task.key: task for task in tasks}
    return list(ray_dask_get(graph, list(graph), ray_persist=True, ray_remote_args=options))
