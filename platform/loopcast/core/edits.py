"""Variants as edits of a reference genome. All coordinates are 0-based and half-open."""

from typing import Literal, NamedTuple

import numpy as np

from loopcast.core.types import Codes

MIN_STRUCTURAL_LENGTH = 50  # bp, the conventional boundary between an indel and a structural variant
NO_BASES: Codes = np.empty(0, np.uint8)


class Edit(NamedTuple):
    """A change to `[start, end)` of one chromosome.

    A replacement substitutes `codes` for the interval, which covers SNVs, insertions and deletions. A
    duplication adds a tandem copy, with `codes` between the two copies. An inversion has no `codes`.
    """

    kind: Literal["replacement", "inversion", "duplication"]
    chrom: str
    start: int
    end: int
    codes: Codes = NO_BASES

    @property
    def is_structural(self) -> bool:
        """Whether the edit breaks the alignment to the reference. A substitution of any length does not."""
        reference_length = self.end - self.start
        if self.kind != "replacement":
            return True
        if reference_length == len(self.codes):
            return False
        return max(reference_length, len(self.codes)) >= MIN_STRUCTURAL_LENGTH


class Breakend(NamedTuple):
    """One side of a junction: the sequence to the left or to the right of the boundary `position`."""

    chrom: str
    position: int
    keeps_left: bool


class Junction(NamedTuple):
    """Two breakends joined, with the bases `codes` inserted between them, read from `first` to `second`."""

    first: Breakend
    second: Breakend
    codes: Codes = NO_BASES

    @property
    def is_structural(self) -> bool:
        return True


type Variant = Edit | Junction


def get_breakpoints(variant: Variant) -> list[tuple[str, int]]:
    """Return the chromosome and boundary position of both ends of `variant`."""
    if isinstance(variant, Junction):
        return [(breakend.chrom, breakend.position) for breakend in (variant.first, variant.second)]
    return [(variant.chrom, variant.start), (variant.chrom, variant.end)]
