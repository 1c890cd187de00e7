"""The ODH kernel of a training job: feature blocks are encoded on actors, and multiplied in tiles."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Self

import numpy as np

from loopcast.core.sequences import Sequences
from loopcast.core.types import Floats, Ints
from loopcast.engine.base import Stage, Unit
from loopcast.engine.tiles import BlockPair, Tile, split_into_tiles
from loopcast.kernels import blocks
from loopcast.kernels.blocks import BlockEncoder, EncodedBlock
from loopcast.kernels.params import OdhParams
from loopcast.runs.kernel_cache import KernelCache
from loopcast.runs.sample_splits import open_stored_sequences
from loopcast.store.directory import Directory
from loopcast.store.errors import DamagedDataError
from loopcast.store.feature_blocks import FeatureBlocks
from loopcast.store.run import Run
from loopcast.workflows.plan import JobContext

MAX_FEATURE_BYTES = 8_000_000_000  # encoded in one round, after which the blocks no longer needed are deleted
_MAX_TILE_SIDE = 3  # blocks
_TRANSFER_SECONDS_PER_BYTE = 6e-10  # to write or read a feature block


@dataclass(frozen=True, eq=False)
class KernelPlan:
    """The part of one shard's kernel that some task group reads.

    Attributes
    ----------
    lengths : int array, shape (sequence_count,), in bp
    block_row_count : int
        The number of sequences in each block but the last.
    pairs : list of (int, int)
        The chunks (i, j), with i <= j, to compute.
    """

    odh: OdhParams
    lengths: Ints
    block_row_count: int
    pairs: list[BlockPair]

    @classmethod
    def from_sequences(cls, odh: OdhParams, sequences: Sequences, rows_by_group: Iterable[Ints]) -> Self:
        """Plan the chunks that cover all pairs within each of `rows_by_group`, which index `sequences`."""
        row_count = blocks.choose_block_row_count(odh, sequences.lengths)
        block_sets = {tuple(np.unique(rows // row_count).tolist()) for rows in rows_by_group}
        pairs = {(i, j) for indices in block_sets for i in indices for j in indices if i <= j}
        return cls(odh, sequences.lengths, row_count, sorted(pairs))

    def open_cache(self, store: Directory, digest: str) -> KernelCache:
        """Return the entry of `store`'s cache for the sequences with this `digest`."""
        return KernelCache.from_digest(
            store, digest, self.odh, len(self.lengths), self.block_row_count, self.pairs
        )

    @cached_property
    def block_bytes(self) -> dict[int, int]:
        """The estimated size of each feature block that is needed, by its index."""
        return {
            i: blocks.estimate_block_bytes(self.odh, self._get_lengths(i)) for i, j in self.pairs if i == j
        }

    @property
    def tile_side(self) -> int:
        """A tile's side in blocks: larger reads less, and smaller gives more units. K >= 4 reads little."""
        if not blocks.is_dense(self.odh):
            return 1
        return min(_MAX_TILE_SIDE, math.ceil(len(self.block_bytes) / _MAX_TILE_SIDE))

    def estimate_encode_seconds(self, block: int) -> float:
        """Estimate the CPU time to encode and store the feature block `block`."""
        transfer_seconds = _TRANSFER_SECONDS_PER_BYTE * self.block_bytes[block]
        return blocks.estimate_encode_seconds(self.odh, self._get_lengths(block)) + transfer_seconds

    def estimate_tile_seconds(self, tile: Tile) -> float:
        """Estimate the CPU time to read the blocks of `tile` and multiply them."""
        seconds = _TRANSFER_SECONDS_PER_BYTE * sum(self.block_bytes[block] for block in tile.block_indices)
        for i, j in tile.pairs:
            pair_seconds = blocks.estimate_gram_seconds(self.odh, self._get_lengths(i), self._get_lengths(j))
            seconds += pair_seconds / 2 if i == j else pair_seconds
        return seconds

    def _get_lengths(self, block: int) -> Ints:
        return self.lengths[block * self.block_row_count : (block + 1) * self.block_row_count]


@dataclass(frozen=True)
class KernelProduct:
    """The `BlockProduct` from a run's feature blocks to a kernel whose row 0 is `first_sequence_id`."""

    run: Run
    cache: KernelCache
    first_sequence_id: int

    @property
    def block_sizes(self) -> list[int]:
        return self.cache.block_sizes

    @property
    def features(self) -> FeatureBlocks:
        """The blocks belong to the run, so deleting them cannot affect another job that shares the cache."""
        return FeatureBlocks(self.run.work / "features" / self.cache.name)

    def get_sequence_ids(self, block: int) -> Ints:
        """Return the run's ids of the sequences in the block `block`."""
        rows = self.cache.get_block_slice(block)
        return np.arange(rows.start, rows.stop) + self.first_sequence_id

    def read_block(self, index: int) -> EncodedBlock:
        """Read a feature block, or encode it again if its files are damaged."""
        try:
            return self.features.read(index)
        except DamagedDataError:
            return FeatureEncoder(self.run).encode(self, index)

    def multiply(self, row_block: EncodedBlock, column_block: EncodedBlock) -> Floats:
        return blocks.compute_cosine_matrix(row_block, column_block, self.cache.odh).astype(np.float32)

    def write_chunk(self, pair: BlockPair, values: Floats) -> None:
        self.cache.write_kernel(*pair, values)


class FeatureEncoder:
    """An actor's state: the open sequence arrays, and an encoder with scratch memory for each kernel."""

    def __init__(self, run: Run) -> None:
        self._sequences = open_stored_sequences(run)
        self._encoders: dict[OdhParams, BlockEncoder] = {}

    def encode(self, product: KernelProduct, block: int) -> EncodedBlock:
        """Encode the block `block` of `product`. The result is valid until the next call."""
        odh = product.cache.odh
        if odh not in self._encoders:
            self._encoders[odh] = BlockEncoder(odh)
        return self._encoders[odh].encode(self._sequences(product.get_sequence_ids(block)))


def _write_features(product: KernelProduct, block: int, encoder: FeatureEncoder) -> None:
    product.features.write(block, encoder.encode(product, block))


@dataclass
class KernelRound:
    """Tiles to compute, the feature blocks that they read first, and those that they read last."""

    feature_units: list[Unit] = field(default_factory=list)
    tile_units: list[Unit] = field(default_factory=list)
    feature_bytes: int = 0
    expired_bytes: int = 0
    expired_blocks: list[tuple[KernelProduct, int]] = field(default_factory=list)


type PendingKernel = tuple[KernelPlan, KernelProduct, Sequence[BlockPair]]


def plan_kernel_rounds(kernels: Iterable[PendingKernel]) -> list[KernelRound]:
    """Partition the pending chunks of `kernels` into rounds with at most MAX_FEATURE_BYTES of new blocks."""
    rounds: list[KernelRound] = []
    last_rounds: dict[tuple[KernelProduct, int], KernelRound] = {}
    plans: dict[KernelProduct, KernelPlan] = {}
    for plan, product, tile in _iter_tiles(kernels):
        new_blocks = sorted(block for block in tile.block_indices if (product, block) not in last_rounds)
        new_bytes = sum(plan.block_bytes[block] for block in new_blocks)
        if not rounds or (new_blocks and rounds[-1].feature_bytes + new_bytes > MAX_FEATURE_BYTES):
            rounds.append(KernelRound())
        plans[product] = plan
        current = rounds[-1]
        current.feature_bytes += new_bytes
        for block in new_blocks:
            work = partial(_write_features, product, block)
            name = f"features-{product.cache.name}-{block}"
            current.feature_units.append(
                Unit(product.run.markers, name, work, plan.estimate_encode_seconds(block))
            )
        name = product.cache.format_marker_name(tile.pairs)
        current.tile_units.append(Unit(product.cache.markers, name, tile, plan.estimate_tile_seconds(tile)))
        for block in tile.block_indices:
            last_rounds[product, block] = current
    for (product, block), last_round in last_rounds.items():
        last_round.expired_blocks.append((product, block))
        last_round.expired_bytes += plans[product].block_bytes[block]
    return rounds


def _iter_tiles(kernels: Iterable[PendingKernel]) -> Iterator[tuple[KernelPlan, KernelProduct, Tile]]:
    for plan, product, pairs in kernels:
        for tile in split_into_tiles(product, pairs, plan.tile_side):
            yield plan, product, tile


def compute_kernels(context: JobContext, kernels: Iterable[tuple[KernelPlan, KernelProduct]]) -> None:
    """Compute the chunks of `kernels` that the store's cache lacks."""
    pending_kernels = []
    for plan, product in kernels:
        if pairs := sorted(set(plan.pairs) - product.cache.read_finished_pairs()):
            product.cache.create_kernel()
            pending_kernels.append((plan, product, pairs))
    rounds = plan_kernel_rounds(pending_kernels)
    make_encoder = partial(FeatureEncoder, context.run)
    for number, kernel_round in enumerate(rounds, 1):
        suffix = f" (round {number} of {len(rounds)})" if len(rounds) > 1 else ""
        context.run_stage(
            Stage(f"Features{suffix}", "actors", make_state=make_encoder), kernel_round.feature_units
        )
        context.run_stage(Stage(f"Kernel{suffix}", "dask"), kernel_round.tile_units)
        for product, block in kernel_round.expired_blocks:
            product.features.delete(block)
