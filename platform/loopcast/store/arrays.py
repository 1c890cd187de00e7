"""Reading and writing Zarr arrays, and lists of states stored as one array."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import numpy as np
import zarr
from fsspec.implementations.asyn_wrapper import AsyncFileSystemWrapper
from zarr.codecs import BloscCodec, Crc32cCodec
from zarr.core.array_spec import ArrayConfigParams
from zarr.errors import ContainsArrayError
from zarr.storage import FsspecStore

from loopcast.core.state import State
from loopcast.core.types import Array
from loopcast.store.directory import Directory
from loopcast.store.errors import DamagedDataError, translate_storage_errors

CHUNK_BYTES = 1 << 22
_ALIGNMENT = 8
_ARRAY_CONFIG: ArrayConfigParams = {"write_empty_chunks": True, "read_missing_chunks": False}


def _get_zarr_store(directory: Directory) -> Path | FsspecStore:
    """In S3, reuse the directory's connections. Zarr's own would still be open when Python exits."""
    if directory.is_local:
        return Path(directory.url)
    return FsspecStore(
        AsyncFileSystemWrapper(directory.fs, asynchronous=True), path=directory.get_path("").rstrip("/")
    )


@contextmanager
def _translate_damage(directory: Directory) -> Iterator[None]:
    try:
        with translate_storage_errors(directory.url):
            yield
    except (FileNotFoundError, RuntimeError, ValueError) as error:  # Zarr's errors and its codecs'
        raise DamagedDataError(directory.url) from error


def open_array(directory: Directory, mode: Literal["r", "r+"] = "r") -> zarr.Array[Any]:
    """Open an array. Reading a missing chunk raises, where Zarr's default would return zeros."""
    with _translate_damage(directory):
        return zarr.open_array(_get_zarr_store(directory), mode=mode, zarr_format=3).with_config(
            _ARRAY_CONFIG
        )


def read_selection(directory: Directory, array: zarr.Array[Any], selection: Any = ...) -> Array:
    """Read an orthogonal `selection` of the open `array`. Raises DamagedDataError, naming `directory`."""
    with _translate_damage(directory):
        return np.asarray(array.oindex[selection] if selection is not ... else array[...])


def require_array(
    directory: Directory,
    shape: tuple[int, ...],
    dtype: Any,
    chunks: tuple[int, ...],
    *,
    compress: bool = True,
    attributes: dict[str, Any] | None = None,
    replace: bool = False,
) -> zarr.Array[Any]:
    """Create an array for writing, or open the one that exists. Several processes may do so at once.

    Parameters
    ----------
    directory : Directory
    shape, chunks : tuple of int
        The shapes of the array and of one chunk. A chunk must have only one writer.
    dtype : dtype
    compress : bool
        Compress each chunk, and add a checksum.
    attributes : dict, optional
        JSON values to store with the array.
    replace : bool
        Discard any existing array. This is not safe with other writers.
    """
    try:
        return zarr.create_array(
            _get_zarr_store(directory),
            shape=shape,
            dtype=dtype,
            chunks=tuple(max(size, 1) for size in chunks),
            compressors=(BloscCodec(cname="lz4", shuffle="bitshuffle"), Crc32cCodec()) if compress else None,
            attributes=attributes,
            overwrite=replace,
            config=_ARRAY_CONFIG,
        )
    except ContainsArrayError:
        return open_array(directory, "r+")


def write_array(directory: Directory, values: Array, chunk_bytes: int = CHUNK_BYTES, **options: Any) -> None:
    """Write `values` in equal chunks of rows, each about `chunk_bytes`. `options` go to `require_array`."""
    chunk_count = max(1, math.ceil(values.nbytes / chunk_bytes))
    chunk_shape = (math.ceil(len(values) / chunk_count), *values.shape[1:])
    require_array(directory, values.shape, values.dtype, chunk_shape, **options)[...] = values


def append_rows(directory: Directory, values: Array) -> None:
    """Append `values` to the first axis of the array in `directory`, which must have no other writer."""
    open_array(directory, "r+").append(values)


def read_array(directory: Directory) -> Array:
    return read_selection(directory, open_array(directory))


def write_states(directory: Directory, states: Sequence[State]) -> None:
    """Write `states` as one byte array. Its attributes hold JSON values, and the offsets of all others."""
    data = bytearray()
    index = []
    for state in states:
        entries: dict[str, Any] = {}
        for name, value in state.items():
            if isinstance(value, np.ndarray):
                entries[name] = {"offset": len(data), "dtype": value.dtype.str, "shape": value.shape}
                data += value.tobytes()
            elif isinstance(value, bytes | bytearray):
                entries[name] = {"offset": len(data), "size": len(value)}
                data += value
            else:
                entries[name] = {"value": value.item() if isinstance(value, np.generic) else value}
            data += bytes(-len(data) % _ALIGNMENT)
        index.append(entries)
    write_array(directory, np.frombuffer(data, np.uint8), attributes={"states": index}, replace=True)


def read_states(directory: Directory) -> list[State]:
    """Read the states that `write_states` wrote to `directory`."""
    array = open_array(directory)
    data = read_selection(directory, array)
    index: Any = array.metadata.attributes["states"]

    def decode_entry(entry: dict[str, Any]) -> Any:
        if "value" in entry:
            return entry["value"]
        if "size" in entry:
            return data[entry["offset"] : entry["offset"] + entry["size"]].tobytes()
        count = int(np.prod(entry["shape"]))
        return np.frombuffer(data, entry["dtype"], count, entry["offset"]).reshape(entry["shape"])

    return [{name: decode_entry(entry) for name, entry in entries.items()} for entries in index]
