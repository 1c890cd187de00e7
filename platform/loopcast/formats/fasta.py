"""Streaming FASTA with any line width, line end or compression."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from loopcast.core.errors import InputError
from loopcast.core.sequences import to_codes
from loopcast.formats.files import iter_text_blocks

LETTERS = "ACGTNRYKMSWBDHVXacgtnrykmswbdhvx.-"  # bases, IUPAC codes, hard masking and gaps
_WHITESPACE = b" \t\r\n"
INVALID_CODE = 255
UPPER_CASE_MASK = 0xDF  # clears the bit in which ASCII letters differ by case
_CODES = bytes(int(to_codes(chr(byte))[0]) if chr(byte) in LETTERS else INVALID_CODE for byte in range(256))
_NOT_DNA = re.compile(rf"[^\s{LETTERS}]")


class Header(NamedTuple):
    """A record's name, and its 1-based line number."""

    name: str
    line: int


def encode_bases(text: bytes) -> bytes:
    """Return the base code of each byte except whitespace, with `INVALID_CODE` for a non-base."""
    return text.translate(_CODES, _WHITESPACE)


def _iter_segments(location: str) -> Iterator[tuple[str, int]]:
    """Yield each complete header or comment line, and the text between them, with line numbers."""
    line_number = 1
    partial_line = ""
    for block in iter_text_blocks(location):
        text = partial_line + block
        partial_line = ""
        offset = 0
        markers = re.finditer(r"[>;#][^\n]*", text) if any(marker in text for marker in ">;#") else ()
        for marker in markers:
            yield text[offset : marker.start()], line_number
            line_number = line_number + text.count("\n", offset, marker.start())
            offset = marker.end()
            if offset == len(text):
                partial_line = marker[0][:10_000]
            else:
                yield marker[0], line_number
        yield text[offset:], line_number
        line_number += text.count("\n", offset)
    yield partial_line, line_number


def stream_fasta(location: str) -> Iterator[Header | bytes]:
    """Yield each record's header, then its base codes in chunks. A name ends at the first whitespace."""
    has_header = False
    for text, line_number in _iter_segments(location):
        if text.startswith(">"):
            has_header = True
            yield Header("".join(text[1:].split()[:1]), line_number)
        elif text and not text.isspace() and text[0] not in ";#":
            if not has_header:
                message = "this is not FASTA. Begin each sequence with a line such as >name."
                raise InputError.from_location(location, line_number, message)
            codes = encode_bases(text.encode("ascii", "replace"))
            if INVALID_CODE in codes:
                offset = match.start() if (match := _NOT_DNA.search(text)) else 0
                message = f"{text[offset]!r} is not a base. Give DNA: A, C, G, T, N or IUPAC codes."
                raise InputError.from_location(location, line_number + text.count("\n", 0, offset), message)
            yield codes
    if not has_header:
        raise InputError.from_location(location, None, "the file is empty. Check the step that wrote it.")
