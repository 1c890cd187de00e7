"""Building the .fai index of an uncompressed FASTA.

pyfaidx is not used: it is slower, and reads wrong bases through a stale index.
"""

import mmap
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import IO, NamedTuple

import numpy as np

from loopcast.core.resources import get_usable_cpu_count
from loopcast.formats.fasta import INVALID_CODE, UPPER_CASE_MASK, encode_bases
from loopcast.formats.random_access import map_file

MARGIN_BYTES = 4096  # bytes that hold a header, or the blank lines after a record
_REGULAR_HEADER = re.compile(rb"[^\0\r]+\r?\n")
_CHUNK_BYTES = 1 << 20


class IndexEntry(NamedTuple):
    """A line of a .fai index."""

    length: int
    offset: int
    line_bases: int
    line_bytes: int

    def get_offset(self, position: int) -> int:
        """Return the file offset of the base at the 0-based `position`."""
        line_count, column = divmod(position, max(self.line_bases, 1))
        return self.offset + line_count * self.line_bytes + column


def _release_pages(content: mmap.mmap, offsets: range) -> None:
    """Unmap the pages at `offsets`, which would count as resident memory. Reading maps them again."""
    if len(offsets) > _CHUNK_BYTES:
        content.madvise(mmap.MADV_DONTNEED, offsets.start - offsets.start % mmap.PAGESIZE, len(offsets))


def _iter_records(content: mmap.mmap) -> Iterator[tuple[bytes, range]]:
    """Yield each record's header without its marker, and the file offsets of its sequence lines."""
    header_offset = 0
    while header_offset < len(content):
        start = content.find(b"\n", header_offset) + 1 or len(content)
        stop = content.find(b">", start)
        offsets = range(start, len(content) if stop < 0 else stop)
        _release_pages(content, offsets)
        yield content[header_offset + 1 : min(start, header_offset + MARGIN_BYTES)], offsets
        header_offset = offsets.stop


def _count_bases(content: mmap.mmap, offsets: range) -> int:
    """Count the bases at `offsets`, or return 0 if a byte is neither a base nor whitespace."""
    base_count = 0
    for start in offsets[::_CHUNK_BYTES]:
        chunk = np.frombuffer(content, np.uint8, min(_CHUNK_BYTES, offsets.stop - start), start)
        upper_case = chunk & UPPER_CASE_MASK
        is_other = upper_case != ord("N")
        for letter in b"ACGT":
            is_other &= upper_case != letter
        other_bytes = chunk[is_other].tobytes()
        other_codes = encode_bases(other_bytes)
        if INVALID_CODE in other_codes:
            return 0
        base_count += len(chunk) - len(other_bytes) + len(other_codes)
    return base_count


def _index_record(content: mmap.mmap, offsets: range) -> IndexEntry | None:
    """Return the entry of the sequence lines at `offsets`; None if they are empty, invalid or uneven."""
    offset = offsets.start
    length = _count_bases(content, offsets)
    line_bytes = (content.find(b"\n", offset) + 1 or len(content) + 1) - offset
    newline_length = 1 + (content[offset + line_bytes - 2 : offset + line_bytes] == b"\r\n")
    entry = IndexEntry(length, offset, line_bytes - newline_length, line_bytes)
    end = entry.get_offset(length - 1) + 1
    if not (length and entry.line_bases and 0 <= offsets.stop - end < MARGIN_BYTES):
        return None
    line_ends = (
        content[offset + column : end : line_bytes] for column in range(entry.line_bases, line_bytes)
    )
    has_even_lines = not any(text.strip() for text in (*line_ends, content[end : offsets.stop]))
    _release_pages(content, offsets)
    return entry if has_even_lines else None


def write_index(location: str, stream: IO[bytes]) -> None:
    """Write the .fai index of a FASTA that starts with a header, or nothing if any record is irregular.

    The streaming reader then accepts the file, or reports its error with a line number.
    """
    content = map_file(location)
    lines: dict[str, str] = {}
    with ThreadPoolExecutor(get_usable_cpu_count()) as executor:
        records = [
            (header, executor.submit(_index_record, content, offsets))
            for header, offsets in _iter_records(content)
        ]
    for header, future in records:
        name = "".join(header.decode(errors="replace").split()[:1])
        entry = future.result()
        if not name or name in lines or entry is None or not _REGULAR_HEADER.fullmatch(header):
            return
        lines[name] = "\t".join(map(str, [name, *entry])) + "\n"
    stream.write("".join(lines.values()).encode())
