"""Kernels that the runs of a store share. Nothing learned is cached."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from loopcast.core.types import Floats, Ints
from loopcast.kernels.params import OdhParams
from loopcast.store.arrays import open_array, read_selection, require_array
from loopcast.store.cache import CACHE_DIRECTORY_NAME
from loopcast.store.directory import Directory

_LAYOUT_VERSION = 3  # increment when entries are laid out differently, so that older ones are not read
_MARKER_PREFIX = "kernel-"


@dataclass(frozen=True)
class KernelCache:
    """The float32 cosine kernel of `sequence_count` sequences, in square chunks of `block_row_count` rows.

    `block_pairs` are the chunks (i, j), with i <= j, that the job computes and reads.
    """

    directory: Directory
    odh: OdhParams
    sequence_count: int
    block_row_count: int
    block_pairs: frozenset[tuple[int, int]]

    @classmethod
    def from_digest(
        cls,
        store: Directory,
        digest: str,
        odh: OdhParams,
        sequence_count: int,
        block_row_count: int,
        block_pairs: Iterable[tuple[int, int]],
    ) -> Self:
        """Return the entry of `store`'s cache for the sequences whose content has this `digest`."""
        name = f"{digest}-{odh.key}-b{block_row_count}-v{_LAYOUT_VERSION}"
        return cls(
            store / CACHE_DIRECTORY_NAME / name, odh, sequence_count, block_row_count, frozenset(block_pairs)
        )

    @property
    def name(self) -> str:
        return self.directory.url.rpartition("/")[2]

    @property
    def markers(self) -> Directory:
        """Holds a file for each finished tile, named by `format_marker_name`."""
        return self.directory / "done"

    @property
    def block_sizes(self) -> list[int]:
        """The number of sequences in each block."""
        starts = range(0, self.sequence_count, self.block_row_count)
        return [min(self.block_row_count, self.sequence_count - start) for start in starts]

    def get_block_slice(self, block: int) -> slice:
        """Return the kernel's rows in the block `block`."""
        return slice(
            block * self.block_row_count, min((block + 1) * self.block_row_count, self.sequence_count)
        )

    def format_marker_name(self, pairs: Iterable[tuple[int, int]]) -> str:
        """Return the name of the marker that says the chunks `pairs` are written."""
        return _MARKER_PREFIX + "_".join(f"{i}-{j}" for i, j in pairs)

    def read_finished_pairs(self) -> set[tuple[int, int]]:
        """Return the chunks that any job has written."""
        pairs = set()
        for name in self.markers.list_names():
            for pair_text in name.removeprefix(_MARKER_PREFIX).split("_"):
                i, j = pair_text.split("-")
                pairs.add((int(i), int(j)))
        return pairs

    def create_kernel(self) -> None:
        """Create the empty array, unless it exists."""
        shape = (self.sequence_count, self.sequence_count)
        require_array(
            self.directory / "kernel", shape, np.float32, (self.block_row_count, self.block_row_count)
        )

    def write_kernel(self, i: int, j: int, cosines: Floats) -> None:
        """Write float32 `cosines` as the chunk of blocks `i` and `j`, and their transpose."""
        kernel = open_array(self.directory / "kernel", "r+")
        kernel[self.get_block_slice(i), self.get_block_slice(j)] = cosines
        if i != j:
            kernel[self.get_block_slice(j), self.get_block_slice(i)] = cosines.T

    def read_kernel(self, rows: Ints) -> Floats:
        """Return the cosines among `rows`, shape (len(rows), len(rows)); 0 outside `block_pairs`."""
        directory = self.directory / "kernel"
        kernel = open_array(directory)
        rows = np.asarray(rows, np.intp)
        row_blocks = rows // self.block_row_count
        blocks = np.unique(row_blocks).tolist()
        partners = {i: [j for j in blocks if (min(i, j), max(i, j)) in self.block_pairs] for i in blocks}
        if all(len(partner_blocks) == len(blocks) for partner_blocks in partners.values()):
            return read_selection(directory, kernel, (rows, rows))
        cosines = np.zeros((len(rows), len(rows)), np.float32)
        for block, partner_blocks in partners.items():
            row_indices = np.flatnonzero(row_blocks == block)
            column_indices = np.flatnonzero(np.isin(row_blocks, partner_blocks))
            selection = (rows[row_indices], rows[column_indices])
            cosines[np.ix_(row_indices, column_indices)] = read_selection(directory, kernel, selection)
        return cosines
