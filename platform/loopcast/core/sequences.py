"""DNA as arrays of base codes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from loopcast.core.errors import InputError
from loopcast.core.limits import MAX_SEQUENCE_LENGTH
from loopcast.core.types import Codes, Ints, Mask

BASES = "ACGT"
N = 4
_TO_CODES = bytes(BASES.index(chr(byte).upper()) if chr(byte) in "ACGTacgt" else N for byte in range(256))
_TO_LETTERS = bytes.maketrans(bytes(range(5)), b"ACGTN")
_COMPLEMENT = np.array([3, 2, 1, 0, N], np.uint8)


def to_codes(text: str | bytes) -> Codes:
    """Encode text in either case as a uint8 array: A, C, G, T = 0..3, and any other character N = 4."""
    raw = text.encode("ascii", "replace") if isinstance(text, str) else text
    return np.frombuffer(bytearray(raw).translate(_TO_CODES), np.uint8)


def to_text(codes: Codes) -> str:
    """Decode base codes as upper-case text."""
    return codes.tobytes().translate(_TO_LETTERS).decode()


def reverse_complement(codes: Codes) -> Codes:
    """Return a new array with the reverse complement of `codes`; N stays N."""
    return _COMPLEMENT[codes[::-1]]


def check_length(length: int) -> None:
    """Raise `InputError` if `length`, in bp, exceeds MAX_SEQUENCE_LENGTH."""
    if length > MAX_SEQUENCE_LENGTH:
        raise InputError(
            f"A sequence of {length:,} bp is past the limit of {MAX_SEQUENCE_LENGTH:,} bp. "
            "Cut it into windows, or use `loopcast scan` for a whole chromosome."
        )


@dataclass(frozen=True, eq=False)
class Sequences:
    """Sequences as slices of one buffer: row i is `codes[starts[i]:ends[i]]`. Slices may overlap.

    Attributes
    ----------
    codes : uint8 array
    starts, ends : int64 arrays, shape (n,)
    ids : int64 array, shape (n,), each row's number in the collection that it was first taken from
    regions : DataFrame of chrom, start, end with n rows, or None where coordinates are unknown
    """

    codes: Codes
    starts: Ints
    ends: Ints
    ids: Ints
    regions: pd.DataFrame | None = None

    @classmethod
    def from_packed_codes(cls, codes: Codes, lengths: Ints, regions: pd.DataFrame | None = None) -> Self:
        """Wrap `codes`, the concatenation of sequences with the given `lengths` in bp, without copying."""
        check_length(int(lengths.max(initial=0)))
        ends = np.cumsum(lengths, dtype=np.int64)
        return cls(codes, ends - lengths, ends, np.arange(len(ends)), regions)

    @classmethod
    def from_codes(cls, rows: Sequence[Codes], regions: pd.DataFrame | None = None) -> Self:
        """Copy code arrays into one buffer. `regions` has one row for each array."""
        lengths = np.fromiter(map(len, rows), np.int64, len(rows))
        return cls.from_packed_codes(np.concatenate([np.empty(0, np.uint8), *rows]), lengths, regions)

    @classmethod
    def from_strings(cls, texts: Iterable[str]) -> Self:
        """Encode strings into one buffer, without coordinates."""
        strings = list(texts)
        return cls.from_packed_codes(
            to_codes("".join(strings)), np.fromiter(map(len, strings), np.int64, len(strings))
        )

    @classmethod
    def concatenate(cls, parts: Sequence[Sequences]) -> Self:
        """Copy all rows of `parts` and assign new ids. Coordinates are kept only if every part has them."""
        region_tables = [part.regions for part in parts if part.regions is not None]
        regions = pd.concat(region_tables, ignore_index=True) if len(region_tables) == len(parts) else None
        return cls.from_codes([row for part in parts for row in part], regions)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, row: int) -> Codes:
        return self.codes[self.starts[row] : self.ends[row]]

    def __iter__(self) -> Iterator[Codes]:
        bounds = zip(self.starts.tolist(), self.ends.tolist(), strict=True)
        return (self.codes[start:end] for start, end in bounds)

    @cached_property
    def lengths(self) -> Ints:
        return self.ends - self.starts

    def take(self, rows: Ints | Mask | slice) -> Self:
        """Select rows by index, mask or slice. The result shares the buffer and keeps the ids."""
        regions = None if self.regions is None else self.regions.iloc[rows].reset_index(drop=True)
        return type(self)(self.codes, self.starts[rows], self.ends[rows], self.ids[rows], regions)
