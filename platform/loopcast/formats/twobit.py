"""UCSC's 2bit genomes. py2bit has no wheel for Python 3.14."""

import struct
from typing import NamedTuple

import numpy as np

from loopcast.core.errors import InputError
from loopcast.core.sequences import N, to_codes
from loopcast.core.types import Codes, Ints
from loopcast.formats.random_access import FileBytes

BYTE_ORDERS = {b"\x43\x27\x41\x1a": "<", b"\x1a\x41\x27\x43": ">"}
_CODES_BY_BYTE = (
    to_codes("TCAG")[np.arange(256)[:, None] >> np.array([6, 4, 2, 0]) & 3].ravel().view(np.uint32)
)


class _Record(NamedTuple):
    offset: int  # of the packed bases
    gap_starts: Ints
    gap_sizes: Ints


class TwoBit:
    """Reads bases directly from the file, decoding four per table lookup. Soft masking is ignored."""

    def __init__(self, location: str) -> None:
        self._bytes = FileBytes(location)
        self._byte_order = BYTE_ORDERS.get(self._bytes[:4], "")
        if not self._byte_order:
            raise InputError.from_location(
                location, None, "a 2bit file cannot be read while compressed. Unpack it."
            )
        self.lengths: dict[str, int] = {}
        self._records: dict[str, _Record] = {}
        try:
            self._read_index()
        except struct.error, ValueError, IndexError, OverflowError:
            message = "the 2bit file is cut off or damaged. Copy or download it again."
            raise InputError.from_location(location, None, message) from None

    def _unpack_numbers(self, struct_format: str, offset: int) -> tuple[int, ...]:
        struct_format = self._byte_order + struct_format
        return struct.unpack(struct_format, self._bytes[offset : offset + struct.calcsize(struct_format)])

    def _read_index(self) -> None:
        version, sequence_count = self._unpack_numbers("II", 4)
        struct_format = "IQ"[version]
        offset_in_file = 16
        for _ in range(sequence_count):
            name_end = offset_in_file + 1 + self._unpack_numbers("B", offset_in_file)[0]
            self._read_record(
                self._bytes[offset_in_file + 1 : name_end].decode(),
                *self._unpack_numbers(struct_format, name_end),
            )
            offset_in_file = name_end + struct.calcsize(struct_format)

    def _read_record(self, name: str, offset_in_file: int) -> None:
        length, gap_count = self._unpack_numbers("II", offset_in_file)
        gap_bytes = self._bytes[offset_in_file + 8 : offset_in_file + 8 + 8 * gap_count]
        starts, sizes = np.frombuffer(gap_bytes, f"{self._byte_order}u4").reshape(2, gap_count)
        (mask_count,) = self._unpack_numbers("I", offset_in_file + 8 + 8 * gap_count)
        offset = offset_in_file + 16 + 8 * (gap_count + mask_count)
        if name in self.lengths or offset + (length + 3) // 4 > len(self._bytes):
            raise ValueError(name)
        self.lengths[name] = length
        self._records[name] = _Record(offset, starts.astype(np.int64), sizes.astype(np.int64))

    def read_codes(self, chrom: str, start: int, end: int) -> Codes:
        """Return the base codes of the 0-based interval [start, end), which lies inside `chrom`."""
        offset, gap_starts, gap_sizes = self._records[chrom]
        packed = np.frombuffer(self._bytes[offset + start // 4 : offset + (end + 3) // 4], np.uint8)
        codes: Codes = _CODES_BY_BYTE[packed].view(np.uint8)[start % 4 :][: end - start]
        for gap in np.flatnonzero((gap_starts < end) & (gap_starts + gap_sizes > start)):
            codes[max(gap_starts[gap] - start, 0) : gap_starts[gap] + gap_sizes[gap] - start] = N
        return codes
