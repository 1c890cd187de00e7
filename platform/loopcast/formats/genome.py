"""A genome in one or more files."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from loopcast.core.chromosomes import format_name_list
from loopcast.core.errors import ErrorCollector, InputError
from loopcast.core.genome import Genome
from loopcast.core.locations import split_format_suffix
from loopcast.core.notes import Notes
from loopcast.core.types import Codes
from loopcast.formats.fasta_access import IndexedFasta, UnpackedFasta, open_fasta
from loopcast.formats.files import get_file_name, make_absolute, read_first_bytes
from loopcast.formats.twobit import BYTE_ORDERS, TwoBit

# The last read of such a length is kept, because a map reads a span's composition and then its motif sites.
_CACHED_SPAN_LENGTHS = range(1_000_000, 10_000_000)
_NO_SPAN: tuple[str, int, Codes] = ("", 0, np.empty(0, np.uint8))

type _Reader = IndexedFasta | UnpackedFasta | TwoBit


def _open_reader(location: str, notes: Notes) -> _Reader:
    return TwoBit(location) if read_first_bytes(location, 4) in BYTE_ORDERS else open_fasta(location, notes)


class FileGenome(Genome):
    """A genome that is read from files. It is thread-safe; after unpickling, files reopen on first use."""

    def __init__(self, readers: dict[str, _Reader]) -> None:
        self.locations = tuple(readers)
        self.name = format_name_list(map(get_file_name, readers), 3)
        self.lengths = {chrom: size for reader in readers.values() for chrom, size in reader.lengths.items()}
        self._readers = readers
        self._last_span = _NO_SPAN
        self._locations_by_chrom: dict[str, str] = {}
        for location, reader in readers.items():
            for chrom in reader.lengths:
                if self._locations_by_chrom.setdefault(chrom, location) != location:
                    message = (
                        f"{chrom} is also in {self._locations_by_chrom[chrom]}. Give each chromosome once."
                    )
                    raise InputError.from_location(location, None, message)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_readers": {}, "_last_span": _NO_SPAN}

    def read_codes(self, chrom: str, start: int, end: int) -> Codes:
        span_chrom, span_start, span_codes = self._last_span
        if chrom == span_chrom and span_start <= start and end <= span_start + len(span_codes):
            return span_codes[start - span_start : end - span_start].copy()
        location = self._locations_by_chrom[chrom]
        if location not in self._readers:
            self._readers[location] = _open_reader(location, Notes())
        codes = self._readers[location].read_codes(chrom, start, end)
        if len(codes) in _CACHED_SPAN_LENGTHS:  # `in range` is a linear search for a NumPy integer
            self._last_span = (chrom, start, codes.copy())
        return codes


def open_genome(locations: Sequence[str], notes: Notes) -> Genome:
    """Open one genome from FASTA and 2bit files, which may not share a chromosome.

    Nothing is written beside the files. `notes` records any that are copied to the cache.
    """
    if not locations:
        raise InputError("A genome is needed. Give a FASTA or 2bit file with --genome.")
    readers = {}
    with ErrorCollector() as problems:
        for location in dict.fromkeys(split_format_suffix(location)[0] for location in locations):
            with problems.collect():
                readers[make_absolute(location)] = _open_reader(location, notes)
    return FileGenome(readers)
