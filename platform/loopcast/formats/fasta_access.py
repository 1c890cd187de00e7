"""Random access to a FASTA genome: in place through an index, else from an unpacked copy."""

import json
import zlib
from functools import partial
from itertools import pairwise
from typing import IO

import numpy as np

from loopcast.core.errors import InputError
from loopcast.core.notes import Notes
from loopcast.core.types import Codes
from loopcast.formats.cache import get_cached_file, get_local_copy
from loopcast.formats.fasta import INVALID_CODE, Header, encode_bases, stream_fasta
from loopcast.formats.fasta_index import MARGIN_BYTES, IndexEntry, write_index
from loopcast.formats.files import (
    get_file_name,
    is_bgzip,
    is_existing_file,
    iter_line_blocks,
    read_first_bytes,
)
from loopcast.formats.random_access import FileBytes

_MIN_VECTORIZED_BYTES = 100_000


def _write_codes(location: str, target: IO[bytes]) -> dict[str, int]:
    """Write every chromosome's codes to `target`, and return their lengths."""
    lengths: dict[str, int] = {}
    for item in stream_fasta(location):
        if isinstance(item, Header):
            name = item.name
            if name in lengths or not name:
                cause = f"the name {name!r} is used twice" if name else "a sequence has no name"
                raise InputError.from_location(
                    location, item.line, f"{cause}. Give each sequence its own name."
                )
            lengths[name] = 0
        else:
            lengths[name] += target.write(item)
    if not any(lengths.values()):
        raise InputError.from_location(
            location, None, "the file holds names and no bases. Check it for truncation."
        )
    return lengths


class UnpackedFasta:
    """Any FASTA, converted once into the cache: one byte per base, the lengths as JSON, and their offset."""

    def __init__(self, location: str) -> None:
        def write_copy(target: IO[bytes]) -> None:
            lengths = _write_codes(location, target)
            target.write(json.dumps(lengths).encode() + target.tell().to_bytes(8))

        self._codes = FileBytes(str(get_cached_file(location, ".bases", write_copy)))
        self.lengths: dict[str, int] = json.loads(self._codes[int.from_bytes(self._codes[-8:]) : -8])
        self._offsets = dict(zip(self.lengths, np.cumsum([0, *self.lengths.values()]).tolist(), strict=False))

    def read_codes(self, chrom: str, start: int, end: int) -> Codes:
        """Return the base codes of the 0-based interval [start, end), which lies inside `chrom`."""
        offset = self._offsets[chrom]
        return np.frombuffer(self._codes[offset + start : offset + end], np.uint8).copy()


class _BgzipContent:
    """Slices of a bgzip file's decompressed content, located through its .gzi index."""

    def __init__(self, location: str) -> None:
        self._raw = FileBytes(location)
        blocks = np.fromfile(get_local_copy(f"{location}.gzi"), "<i8", offset=8).reshape(-1, 2)
        self._compressed_offsets = np.concatenate([[0], blocks[:, 0], [len(self._raw)]])
        self._content_offsets = np.concatenate([[0], blocks[:, 1]])

    def __getitem__(self, span: slice) -> bytes:
        first_block, last_block = np.searchsorted(
            self._content_offsets, [span.start, span.stop - 1], "right"
        ).tolist()
        block_offsets = self._compressed_offsets[first_block - 1 : last_block + 1].tolist()
        content = b"".join(
            zlib.decompress(self._raw[start:end], 31, 1 << 16) for start, end in pairwise(block_offsets)
        )
        return content[
            span.start - self._content_offsets[first_block - 1] : span.stop
            - self._content_offsets[first_block - 1]
        ]


class IndexedFasta:
    """An uncompressed or bgzip FASTA, read directly through a .fai index."""

    def __init__(self, location: str, index: str, *, bgzip: bool = False) -> None:
        self._location = location
        self._content = _BgzipContent(location) if bgzip else FileBytes(location)
        rows = [line.split() for block in iter_line_blocks(index) for line in block.splitlines()]
        self._entries = {name: IndexEntry(*map(int, numbers)) for name, *numbers in rows}
        self.lengths = {name: entry.length for name, entry in self._entries.items()}

    def is_index_valid(self) -> bool:
        """Return whether the first records' names, and the end of the last, are where the index says.

        A file whose start matches the index and which ends too soon is an `InputError`.
        """
        for name, entry in list(self._entries.items())[:30]:
            header = self._content[max(entry.offset - MARGIN_BYTES, 0) : entry.offset].rpartition(b">")[2]
            if header.split()[:1] != [name.encode()] or header.find(b"\n") != len(header) - 1:
                break
        else:
            if len(self._read_tail().rstrip()) == 1:
                return True
        first_entry = min(self._entries.values(), key=lambda entry: entry.offset)
        line = self._content[first_entry.offset : first_entry.offset + first_entry.line_bytes]
        if line.find(b"\n") in (-1, first_entry.line_bytes - 1) and not self._read_tail():
            message = "the file is shorter than its .fai index says. If it is not cut off, remove the index."
            raise InputError.from_location(self._location, None, message)
        return False

    def _read_tail(self) -> bytes:
        """Return the content from the last base onwards."""
        last_entry = max(self._entries.values(), key=lambda entry: entry.offset)
        end = last_entry.get_offset(last_entry.length - 1)
        return self._content[end : end + MARGIN_BYTES]

    def read_codes(self, chrom: str, start: int, end: int) -> Codes:
        """Return the base codes of the 0-based interval [start, end), which lies inside `chrom`."""
        entry = self._entries[chrom]
        try:
            text = self._content[entry.get_offset(start) : entry.get_offset(end - 1) + 1]
        except zlib.error:
            text = b""
        if len(text) >= _MIN_VECTORIZED_BYTES:
            from loopcast.formats.fasta_lines import encode_wrapped_lines  # it imports numba

            array = encode_wrapped_lines(text, start % entry.line_bases, entry.line_bases, entry.line_bytes)
            if array is not None and len(array) == end - start:
                return array
        codes = encode_bases(text)
        if len(codes) != end - start or INVALID_CODE in codes:
            message = (
                f"{chrom} is damaged, or does not fit the index. Copy the file again, or remove the .fai."
            )
            raise InputError.from_location(self._location, None, message)
        return np.frombuffer(codes, np.uint8).copy()


def _open_with_sidecar_index(location: str, bgzip: bool) -> IndexedFasta | None:
    """Open the FASTA through the index beside it; return None if that is absent or stale."""
    if not is_existing_file(f"{location}.fai") or (bgzip and not is_existing_file(f"{location}.gzi")):
        return None
    try:
        indexed = IndexedFasta(location, f"{location}.fai", bgzip=bgzip)
        return indexed if indexed.is_index_valid() else None
    except InputError:
        raise
    except ValueError, TypeError, zlib.error:  # not an index at all
        return None


def open_fasta(location: str, notes: Notes) -> IndexedFasta | UnpackedFasta:
    """Open a FASTA genome for random access. `notes` records when a copy in the cache is needed."""
    first_bytes = read_first_bytes(location, 16, unpack=False)
    is_uncompressed = first_bytes.startswith(b">")
    is_block_compressed = is_bgzip(first_bytes)
    if (is_uncompressed or is_block_compressed) and (
        indexed := _open_with_sidecar_index(location, is_block_compressed)
    ):
        return indexed
    index = get_cached_file(location, ".fai", partial(write_index, location)) if is_uncompressed else None
    if index and index.stat().st_size:
        return IndexedFasta(location, str(index))
    unpacked = UnpackedFasta(location)
    cause = (
        "plain gzip has no random access" if first_bytes.startswith(b"\x1f\x8b") else "it cannot be indexed"
    )
    note = f"genome file, {get_file_name(location)}, read from an unpacked copy in the cache"
    notes.add(f"{note}: {'it has no .fai and .gzi that fit' if is_block_compressed else cause}")
    return unpacked
