"""The interface to genome sequence, independent of the file format."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pandas as pd

from loopcast.core.chromosomes import ChromNames
from loopcast.core.sequences import N, Sequences, check_length
from loopcast.core.types import Codes

_MAX_MERGE_GAP = 20_000  # regions closer than this are read in one piece


class Genome(ABC):
    """Random access to chromosomes. Genomes are picklable, so a unit can hold one."""

    name: str  # for messages
    lengths: Mapping[str, int]

    @abstractmethod
    def read_codes(self, chrom: str, start: int, end: int) -> Codes:
        """Read [start, end) of `chrom`, which must lie inside the chromosome, into a new uint8 array."""

    @cached_property
    def names(self) -> ChromNames:
        return ChromNames(self.lengths)

    def fetch(self, chrom: str, start: int, end: int) -> Codes:
        """Read [start, end) of `chrom`, padded with N beyond its ends; uint8 array, shape (end - start,)."""
        clipped_start = max(start, 0)
        clipped_end = min(end, self.lengths[chrom])
        if (clipped_start, clipped_end) == (start, end) and clipped_start < clipped_end:
            return self.read_codes(chrom, start, end)
        codes = np.full(end - start, N, np.uint8)
        if clipped_start < clipped_end:
            codes[clipped_start - start : clipped_end - start] = self.read_codes(
                chrom, clipped_start, clipped_end
            )
        return codes

    def read_sequences(self, regions: pd.DataFrame) -> Sequences:
        """Read one sequence for each row of `regions` (chrom, start, end), in row order.

        Regions that overhang a chromosome end are padded with N. Overlapping regions share memory.
        """
        regions = regions[["chrom", "start", "end"]].reset_index(drop=True)
        start = regions["start"].to_numpy(np.int64)
        end = regions["end"].to_numpy(np.int64)
        check_length(int((end - start).max(initial=0)))
        spans = [np.empty(0, np.uint8)]
        offsets = np.zeros(len(regions), np.int64)
        buffer_length = 0
        for chrom, rows in regions.groupby("chrom", sort=False).indices.items():
            rows = rows[np.argsort(start[rows], kind="stable")]
            gaps = start[rows][1:] - np.maximum.accumulate(end[rows])[:-1]
            for nearby_rows in np.split(rows, np.flatnonzero(gaps > _MAX_MERGE_GAP) + 1):
                span_start = int(start[nearby_rows[0]])
                spans.append(self.fetch(chrom, span_start, int(end[nearby_rows].max())))
                offsets[nearby_rows] = start[nearby_rows] - span_start + buffer_length
                buffer_length += len(spans[-1])
        codes = np.concatenate(spans)
        return Sequences(codes, offsets, offsets + end - start, np.arange(len(regions)), regions)


class UnknownSequenceGenome(Genome):
    """Chromosome names and lengths without sequence, for validating coordinates. Every base reads as N."""

    def __init__(self, name: str, lengths: Mapping[str, int]) -> None:
        self.name = name
        self.lengths = lengths

    def read_codes(self, chrom: str, start: int, end: int) -> Codes:
        return np.full(end - start, N, np.uint8)
