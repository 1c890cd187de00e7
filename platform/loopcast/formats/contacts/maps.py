"""The interface of a binned contact map, independent of its file format."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from loopcast.core.errors import InputError
from loopcast.core.types import Floats, Ints

STRIPE_ROW_COUNT = 512  # matrix rows that are read at a time
REBALANCE = "cooler"  # the normalization that ignores stored weights


class Pixels(NamedTuple):
    """Raw counts of the bin pairs `i <= j`, with bins numbered from 0 on their chromosome."""

    i: Ints
    j: Ints
    value: Floats

    def sum_duplicates(self) -> Pixels:
        """Return each bin pair once, with its values summed, sorted by `i` and then `j`."""
        keys, key_indices = np.unique(self.i.astype(np.int64) << 32 | self.j, return_inverse=True)
        return Pixels(keys >> 32, keys & 0xFFFFFFFF, np.bincount(key_indices, self.value).astype(float))


class Balance(NamedTuple):
    """A chromosome's balancing weights.

    Attributes
    ----------
    weights : shape (bin_count,), NaN for a missing bin; they balance as `count * weights[i] * weights[j]`.
    expected : the balanced count by distance in bins, if the user's files give it
    reverse : the `--normalization` value with the opposite direction, if the direction was inferred
    """

    weights: Floats
    expected: Floats | None = None
    reverse: str | None = None


def mask_nonpositive(values: Floats) -> Floats:
    """Return `values` with NaN in place of all that are not finite and positive."""
    return np.where(np.isfinite(values) & (values > 0), values, np.nan)


def choose_source_resolution(location: str, available: Sequence[int], requested: int | None) -> int:
    """Return the coarsest of the `available` resolutions, in bp, that divides the `requested` one.

    Without a request there must be only one. Otherwise an `InputError` for `location` lists them.
    """
    choices = ", ".join(map(str, sorted(available)))
    if requested is None:
        if len(available) > 1:
            message = f"has resolutions {choices}. Choose one with --resolution."
            raise InputError.from_location(location, None, message)
        return available[0]
    divisors = [resolution for resolution in available if requested % resolution == 0]
    if not divisors:
        problem = f"has no resolution {requested}, nor one that divides it: it has {choices}."
        raise InputError.from_location(
            location, None, f"{problem} Give --resolution one of these, or a multiple."
        )
    return max(divisors)


@dataclass(frozen=True, eq=False)
class ContactMap(ABC):
    """The cis contacts of a Hi-C experiment. It can be pickled, and holds no open file.

    Attributes
    ----------
    location : the file, for messages
    resolution : bin size in bp, a multiple of `stored_resolution`
    stored_resolution : bin size in bp of the pixels that are read from the file
    extents : for each chromosome, a position in bp after the start of its last bin
    declared_lengths : the chromosome lengths in bp that the file states
    """

    location: str
    resolution: int
    stored_resolution: int
    extents: Mapping[str, int]
    declared_lengths: Mapping[str, int]

    @abstractmethod
    def _iter_stored_stripes(self, chrom: str, row_count: int) -> Iterator[Pixels]:
        """Yield the sorted pixels at `stored_resolution`, split at multiples of `row_count` rows."""

    @abstractmethod
    def _read_file_balance(self, chrom: str) -> Balance | None:
        """Return the file's weights at `stored_resolution`, if it has any."""

    @property
    def length_tolerance(self) -> int:
        """The bp by which a chromosome's length may differ from the genome's, as in a related strain."""
        return min(self.stored_resolution // 500, 100)

    def has_contacts(self, chrom: str) -> bool:
        """Return whether `chrom`, in the file's naming, has a cis pixel."""
        return chrom in self.extents

    def to_resolution(self, resolution: int) -> Self:
        """Return the same map in bins of `resolution` bp."""
        choose_source_resolution(self.location, [self.stored_resolution], resolution)
        return replace(self, resolution=resolution)

    def count_bins(self, chrom: str) -> int:
        """Return the number of bins of `chrom` at `resolution`."""
        return -(-self.extents[chrom] // self.resolution)

    def iter_pixels(self, chrom: str) -> Iterator[Pixels]:
        """Yield the sorted upper triangle of `chrom`, in non-empty stripes of complete rows."""
        factor = self.resolution // self.stored_resolution
        for stripe in self._iter_stored_stripes(chrom, max(STRIPE_ROW_COUNT // factor, 1) * factor):
            i, j, counts = stripe
            if len(i):
                yield stripe if factor == 1 else Pixels(i // factor, j // factor, counts).sum_duplicates()

    def read_stored_balance(self, chrom: str) -> Balance | None:
        """Return the file's weights for `chrom`, or None if it has no finite one at `resolution`."""
        balance = self._read_file_balance(chrom) if self.resolution == self.stored_resolution else None
        return balance if balance is not None and np.isfinite(balance.weights).any() else None
