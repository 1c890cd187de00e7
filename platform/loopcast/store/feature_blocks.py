"""A run's temporary feature blocks, each a few Zarr arrays."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from loopcast.core.types import Array
from loopcast.store.arrays import read_array, write_array
from loopcast.store.directory import Directory
from loopcast.store.errors import DamagedDataError, StoreError

_ARRAY_LIST_FILE_NAME = "arrays.json"
_CHUNK_BYTES = 1 << 24


@dataclass(frozen=True)
class FeatureBlocks:
    """Numbered blocks of named arrays under `directory`."""

    directory: Directory

    def write(self, block: int, arrays: Mapping[str, Array]) -> None:
        """Write `arrays`, uncompressed, as the block `block`."""
        block_directory = self.directory / str(block)
        for name, values in arrays.items():
            write_array(block_directory / name, values, _CHUNK_BYTES, compress=False, replace=True)
        block_directory.write_json(_ARRAY_LIST_FILE_NAME, list(arrays))

    def read(self, block: int) -> dict[str, Array]:
        """Read the block `block`. Raises DamagedDataError if any of its files is missing or truncated."""
        block_directory = self.directory / str(block)
        try:
            names = block_directory.read_json(_ARRAY_LIST_FILE_NAME)
        except (FileNotFoundError, ValueError) as error:
            raise DamagedDataError(block_directory.url) from error
        return {name: read_array(block_directory / name) for name in names}

    def delete(self, block: int) -> None:
        """Delete the block `block`. A store that forbids deletion keeps it, which costs only space."""
        with suppress(StoreError):
            self.directory.remove(str(block))
