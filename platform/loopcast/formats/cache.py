"""The local cache of files that are derived from users' files."""

import hashlib
import os
import shutil
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from fsspec.implementations.local import LocalFileSystem

from loopcast.core.errors import LoopcastError
from loopcast.core.locations import ensure_cache_file, split_format_suffix
from loopcast.core.locations import get_cache_directory as get_cache_directory
from loopcast.formats.files import BLOCK_BYTES, open_bytes, open_filesystem, require_file

_HTTP_PREFIXES = ("http://", "https://")
_MIN_PREFETCH_BYTES = 100_000_000


def _hash_content(filesystem: Any, path: str) -> str:
    digest = hashlib.sha256()
    block_size = 0 if path.startswith(_HTTP_PREFIXES) else 2 * BLOCK_BYTES  # 0 needs no range requests
    with filesystem.open(path, "rb", block_size=block_size) as stream:
        while block := stream.read(BLOCK_BYTES):
            digest.update(block)
    return digest.hexdigest()


def _get_file_version(filesystem: Any, path: str) -> str:
    """Return a string that changes when the file does. For HTTP, fsspec's own key is just the URL."""
    if not path.startswith(_HTTP_PREFIXES):
        return str(filesystem.ukey(path))
    info = filesystem.info(path)
    validators = [info.get(header) for header in ("ETag", "Last-Modified", "Content-MD5", "Digest")]
    if any(validators):
        return f"{info['size']} {validators}"
    return _hash_content(filesystem, path)  # the server reports no version


def get_cached_file(location: str, suffix: str, write_content: Callable[[IO[bytes]], object]) -> Path:
    """Return the cache file that is derived from the current version of an input.

    Parameters
    ----------
    location : the input. Each explicit format of it has its own entries.
    suffix : distinguishes the files that are derived from one input
    write_content : writes the derived file; called only if it is absent
    """
    require_file(location)
    with open_filesystem(location, "read") as (filesystem, path):
        filesystem.invalidate_cache()
        key = f"{filesystem.unstrip_protocol(path)} {_get_file_version(filesystem, path)}"
    key += split_format_suffix(location)[1] or ""
    return ensure_cache_file(
        hashlib.sha256(key.encode(errors="replace")).hexdigest()[:32] + suffix, write_content
    )


def get_local_copy(location: str) -> str:
    """Return a local path for libraries that need one: the file itself, or else a copy in the cache."""
    require_file(location)
    with open_filesystem(location, "read") as (filesystem, path):
        if isinstance(filesystem, LocalFileSystem):
            return path

    def download_file(target: IO[bytes]) -> None:
        with open_bytes(location, unpack=False) as source:
            shutil.copyfileobj(source, target, BLOCK_BYTES)

    return str(get_cached_file(location, Path(path).suffix[:16], download_file))


@contextmanager
def prefetch_digests(locations: Iterable[str]) -> Iterator[None]:
    """Cache the digests of the large local files among `locations` in a thread, while the block runs.

    An exception in the block propagates without waiting for the thread.
    """

    def compute_digests() -> None:
        for location in locations:
            with suppress(LoopcastError, OSError, ValueError):  # the file's reader reports it
                if os.path.getsize(location) >= _MIN_PREFETCH_BYTES:
                    compute_file_digest(location)

    thread = threading.Thread(target=compute_digests, daemon=True)
    thread.start()
    yield
    thread.join()


def compute_file_digest(location: str) -> str:
    """Return the SHA-256 of a file's bytes, followed by any explicit format. Each version is read once."""

    def write_digest(target: IO[bytes]) -> None:
        with open_filesystem(location, "read") as (filesystem, path):
            digest = _hash_content(filesystem, path)
        target.write(digest.encode())

    return get_cached_file(location, ".sha256", write_digest).read_text() + (
        split_format_suffix(location)[1] or ""
    )
