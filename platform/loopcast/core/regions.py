"""Parsing of regions and sizes. Text is 1-based and inclusive; `Region` is 0-based and half-open."""

import re
from decimal import Decimal
from typing import NamedTuple

from loopcast.core.errors import InputError

_UNITS = {"": 1, "bp": 1, "k": 10**3, "kb": 10**3, "m": 10**6, "mb": 10**6, "g": 10**9, "gb": 10**9}
_SIZE = re.compile(r"(\d{1,15}(?:\.\d{1,15})?(?:e\+?\d{1,2})?)([a-z]*)")
_THOUSANDS = re.compile(r"(?<=\d)[,_](?=\d{3}(?!\d))|\s")
_REGION = re.compile(r"(.+):([^:\-\u2010-\u2015\u2212]+)(?:[\-\u2010-\u2015\u2212]([^:]+))?")


class Region(NamedTuple):
    """A 0-based, half-open interval in bp."""

    chrom: str
    start: int
    end: int

    def __str__(self) -> str:
        """Format the region as 1-based, inclusive text."""
        return f"{self.chrom}:{self.start + 1}-{self.end}"


def parse_size(text: str) -> int:
    """Parse a size such as `25000`, `25,000`, `25kb` or `2Mb` into bp."""
    match = _SIZE.fullmatch(_THOUSANDS.sub("", text).lower())
    if match and match[2] in _UNITS:
        size = Decimal(match[1]) * _UNITS[match[2]]
        if size == int(size):
            return int(size)
    raise InputError(f"{text!r} is not a size. Write a whole number of bases, such as 25000, 25kb or 2Mb.")


def parse_region(text: str) -> Region:
    """Parse 1-based, inclusive text such as `chr1:101-200`. A single position gives a region of one base."""
    syntax_error = InputError(f"{text!r} is not a region. Write it as chr7:115,847,372-115,857,098.")
    match = _REGION.fullmatch(text.strip())
    if not match:
        raise syntax_error
    try:
        first = parse_size(match[2])
        last = parse_size(match[3] or match[2])
    except InputError:
        raise syntax_error from None
    if first < 1:
        raise InputError(f"{text!r} starts at 0, but typed regions are 1-based. Start it at 1.")
    if last < first:
        raise InputError(f"{text!r} ends before it starts. Swap the two positions.")
    return Region(match[1].strip(), first - 1, last)
