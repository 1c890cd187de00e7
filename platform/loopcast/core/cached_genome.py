"""A genome that keeps its recently read tiles decoded, for the many overlapping reads near variants."""

from functools import lru_cache
from typing import Any

import numpy as np

from loopcast.core.genome import Genome
from loopcast.core.types import Codes

_TILE_LENGTH = 2**18
_MAX_TILE_COUNT = 1_024  # 256 MB


class CachedGenome(Genome):
    """The bases of `source`, through a cache of bounded size that a pickle omits."""

    def __init__(self, source: Genome) -> None:
        self.name = source.name
        self.lengths = source.lengths
        self._source = source

        @lru_cache(_MAX_TILE_COUNT)
        def read_tile(chrom: str, start: int) -> Codes:
            return source.read_codes(chrom, start, min(start + _TILE_LENGTH, source.lengths[chrom]))

        self._read_tile = read_tile

    def __reduce__(self) -> tuple[Any, ...]:
        return CachedGenome, (self._source,)

    def read_codes(self, chrom: str, start: int, end: int) -> Codes:
        tile_starts = range(start // _TILE_LENGTH * _TILE_LENGTH, end, _TILE_LENGTH)
        return np.concatenate(
            [self._read_tile(chrom, at)[max(start - at, 0) : end - at] for at in tile_starts]
        )
