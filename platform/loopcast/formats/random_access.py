"""Random access to the bytes of a large file."""

import mmap
import os
import weakref

from loopcast.formats.cache import get_local_copy

_MAX_READ_BYTES = 1 << 30  # one system call returns under 2 GB


def map_file(location: str) -> mmap.mmap:
    """Return a read-only, thread-safe memory map of a file or of its local copy."""
    with open(get_local_copy(location), "rb") as stream:
        return mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)


class FileBytes:
    """Thread-safe slices of a file. Unlike a memory map's pages, they do not add to resident memory."""

    def __init__(self, location: str) -> None:
        self._descriptor = os.open(get_local_copy(location), os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)
        self._size = os.fstat(self._descriptor).st_size

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, span: slice) -> bytes:
        start, stop, _ = span.indices(self._size)
        return b"".join(
            os.pread(self._descriptor, min(stop - offset, _MAX_READ_BYTES), offset)
            for offset in range(start, stop, _MAX_READ_BYTES)
        )
