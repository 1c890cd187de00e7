"""A haplotype's predicted map beside the reference map of the same sequence.

Each bin of a contig is traced to its position on the reference. So inverted bins meet their originals,
both copies of a duplication meet the one original, and bins across a junction meet their former contact.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd

from loopcast.core.haplotypes import Contig, HaplotypeData
from loopcast.core.reference import ReferenceData
from loopcast.core.regions import Region
from loopcast.core.types import Array, Floats, Ints, Mask
from loopcast.models.contact_map.extrusion import MIN_DIAGONAL
from loopcast.models.contact_map.model import ContactMapModel

_TILE_BIN_COUNT = 160
_MAX_CACHED_TILE_COUNT = 256


class BandReader:
    """Reads the predicted map of a genome at arbitrary positions, from tiles that it predicts on demand."""

    def __init__(self, model: ContactMapModel, reference: ReferenceData, diagonal_count: int) -> None:
        self.model = model
        self.reference = reference
        self.diagonal_count = diagonal_count
        self._get_tile = lru_cache(_MAX_CACHED_TILE_COUNT)(self._predict_tile)

    def _predict_tile(self, chrom: str, tile: int) -> Floats:
        length = _TILE_BIN_COUNT * self.model.resolution
        return self.model.predict_band(
            Region(chrom, tile * length, (tile + 1) * length), self.reference, self.diagonal_count
        )

    def read_matrix(self, chroms: Array, centres: Ints) -> Floats:
        """Interpolate ln(observed / expected) between bins that are centred on any positions, in bp.

        Returns
        -------
        float64 array, shape (len(centres), len(centres)). It is NaN for two chromosomes, for a distance
        outside the band or in its first two diagonals, and where the map has no prediction.
        """
        resolution = self.model.resolution
        matrix = np.full((len(centres), len(centres)), np.nan)
        for chrom in set(chroms):
            rows = np.flatnonzero(chroms == chrom)
            left_bins, remainders = np.divmod(np.maximum(centres[rows] - resolution // 2, 0), resolution)
            bins, columns = np.unique([left_bins, left_bins + 1], return_inverse=True)
            weights = np.zeros((len(rows), len(bins)))
            weights[np.arange(len(rows)), columns[0]] = 1 - remainders / resolution
            weights[np.arange(len(rows)), columns[1]] = remainders / resolution
            values = self._read_bins(chrom, bins)
            coverage = weights @ np.isfinite(values) @ weights.T
            totals = weights @ np.nan_to_num(values) @ weights.T
            matrix[np.ix_(rows, rows)] = totals / np.where(coverage > 0.5, coverage, np.nan)
        return matrix

    def _read_bins(self, chrom: str, bins: Ints) -> Floats:
        tiles, offsets = np.divmod(bins, _TILE_BIN_COUNT)
        band = np.concatenate(
            [self._get_tile(chrom, tile)[offsets[tiles == tile]] for tile in np.unique(tiles).tolist()]
        )
        indices = np.arange(len(bins))
        diagonals = np.abs(bins[:, None] - bins)
        values = band[np.minimum(indices[:, None], indices), np.minimum(diagonals, self.diagonal_count - 1)]
        return np.where((diagonals >= MIN_DIAGONAL) & (diagonals < self.diagonal_count), values, np.nan)


def convert_to_band(matrix: Floats, diagonal_count: int) -> Floats:
    """Convert a symmetric matrix to a band of shape (len(matrix), diagonal_count), NaN beyond its edge."""
    rows = np.arange(len(matrix))[:, None]
    columns = rows + np.arange(diagonal_count)
    return np.where(columns < len(matrix), matrix[rows, np.minimum(columns, len(matrix) - 1)], np.nan)


@dataclass(frozen=True, eq=False)
class AlignedMaps:
    """Consecutive bins of a contig. Both bands have shape (bin_count, diagonal_count) and one NaN mask.

    Attributes
    ----------
    alternative : the haplotype's ln(observed / expected)
    reference : that of the same two pieces of sequence on the reference, or 0, the expected contact, where
        they were out of each other's reach or one is new
    chroms, centres : each bin's centre on the reference, shape (bin_count,)
    is_inserted : whether a bin is new sequence, whose centre is its point of insertion
    """

    contig: Contig
    first_bin: int
    alternative: Floats
    reference: Floats
    chroms: Array
    centres: Ints
    is_inserted: Mask

    @classmethod
    def predict(
        cls, reader: BandReader, haplotypes: HaplotypeData, contig: Contig, bins: range
    ) -> AlignedMaps:
        """Predict the non-empty `bins` of a contig, and read the reference through `reader`."""
        model = reader.model
        resolution = model.resolution
        diagonal_count = min(reader.diagonal_count, len(bins))
        region = Region(contig.name, bins.start * resolution, bins.stop * resolution)
        alternative = model.predict_band(region, haplotypes, diagonal_count).astype(np.float64)
        positions = np.minimum(np.array(bins) * resolution + resolution // 2, contig.length - 1)
        segment_indices, centres = contig.unlift_positions(positions)
        segments = [contig.segments[index] for index in segment_indices]
        chroms = np.array([segment.chrom for segment in segments], object)
        centres += [segment.is_reverse for segment in segments]  # a centre is the boundary left of its base
        is_inserted = np.array([segment.is_inserted and segment.length >= resolution for segment in segments])
        matrix = np.nan_to_num(reader.read_matrix(chroms, centres))
        matrix[is_inserted[:, None] | is_inserted] = 0
        reference = convert_to_band(matrix, diagonal_count)
        is_missing = np.isnan(alternative + reference)
        is_missing[:, :MIN_DIAGONAL] = True
        alternative[is_missing] = np.nan
        reference[is_missing] = np.nan
        return cls(contig, bins.start, alternative, reference, chroms, centres, is_inserted)

    @cached_property
    def reference_span(self) -> tuple[str, int, int]:
        """The chromosome of most bins, and the lowest and highest of their centres on it."""
        chrom = pd.Series(self.chroms).mode()[0]
        centres = self.centres[self.chroms == chrom]
        return chrom, int(centres.min()), int(centres.max())
