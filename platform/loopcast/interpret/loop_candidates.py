"""The candidate loops near a variant: those of the reference, and those that only its haplotype has."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
import pandas as pd

from loopcast.core.haplotypes import Contig, HaplotypeData
from loopcast.core.intervals import compute_midpoints, make_region_pairs
from loopcast.core.motif import Motif
from loopcast.core.reference import ReferenceData
from loopcast.core.regions import Region
from loopcast.core.types import Ints
from loopcast.labels.pairs.sites import merge_nearby_positions
from loopcast.labels.pairs.windows import AnchorWindows
from loopcast.models.loops.scorer import enumerate_pairs
from loopcast.motifs.genome import HIT_P_VALUE
from loopcast.motifs.matrix import compute_score_threshold, compute_significance
from loopcast.motifs.scan import find_hits

type SiteFinder = Callable[[ReferenceData, str, int, int], Ints]
"""Returns the sorted centres of the candidate windows in `[start, end)` of a chromosome."""

TILE_LENGTH = 1_000_000  # bp of the reference whose candidates are found together
MAX_CACHED_TILE_COUNT = 512
_MERGE_MARGIN = 3  # window widths searched beyond a region, so that hits at its edges merge as in a scan
_MIN_LONG_RANGE_LENGTH = 1_000  # bp; across a shorter deletion or insertion, no improbable pair is scored


@dataclass(eq=False)
class CandidateFinder:
    """Pairs sites as a scan does.

    Attributes
    ----------
    find_sites : the scan's rule for sites
    finds_new_sites : False where the sites are given, so that an edit moves them and makes none
    max_distance : bp between the centres of a candidate
    """

    reference: ReferenceData
    windows: AnchorWindows
    find_sites: SiteFinder
    finds_new_sites: bool
    max_distance: int
    _read_tile: Callable[[str, int], Ints] = field(init=False)

    def __post_init__(self) -> None:
        self._read_tile = lru_cache(MAX_CACHED_TILE_COUNT)(
            lambda chrom, tile: self.find_sites(
                self.reference, chrom, tile * TILE_LENGTH, (tile + 1) * TILE_LENGTH
            )
        )

    def get_reference_sites(self, chrom: str, start: int, end: int) -> Ints:
        """Return the sorted centres in `[start, end)` of a reference chromosome."""
        end = min(end, self.reference.require_genome().lengths[chrom])
        tiles = range(max(start, 0) // TILE_LENGTH, -(-end // TILE_LENGTH))
        centres = np.concatenate([np.empty(0, np.int64), *(self._read_tile(chrom, tile) for tile in tiles)])
        return centres[(centres >= start) & (centres < end)]

    def list_reference_pairs(self, left_region: Region, end: int) -> pd.DataFrame:
        """Return chrom1 ... end2 of the candidates with one centre in `left_region` and one before `end`."""
        centres = self.get_reference_sites(left_region.chrom, left_region.start, end)
        left, right = enumerate_pairs(centres, self.windows.width, self.max_distance)
        is_inside = centres[left] < left_region.end
        return self.make_pairs(left_region.chrom, centres[left[is_inside]], centres[right[is_inside]])

    def make_pairs(self, chroms: str | pd.Series, left: Ints, right: Ints) -> pd.DataFrame:
        """Return chrom1 ... end2 of the windows on two arrays of centres."""
        return make_region_pairs(
            self.windows.make_windows(chroms, left), self.windows.make_windows(chroms, right)
        )

    def find_new_pairs(
        self, haplotypes: HaplotypeData, contig: Contig, edited_positions: Ints
    ) -> tuple[Ints, Ints]:
        """Find a contig's candidates that have an anchor at an edit, or that span a long-range junction.

        Parameters
        ----------
        edited_positions : the contig positions of small variants that change a site

        Returns
        -------
        The left and the right centre of each pair, on the contig.
        """
        width = self.windows.width
        junctions = np.array(contig.offsets[1:-1], np.int64)
        zones = [(position - width, position + width) for position in [*junctions, *edited_positions]]
        zones += [
            (contig.offsets[index], contig.offsets[index + 1])
            for index, segment in enumerate(contig.segments)
            if segment.is_inserted
        ]
        if not zones:
            return junctions, junctions
        lifted = np.unique(np.concatenate([self._lift_sites(contig, *zone) for zone in zones]))
        is_edited = np.any([(lifted >= start) & (lifted < end) for start, end in zones], axis=0)
        edited = lifted[is_edited]
        if self.finds_new_sites:
            zone_sites = [
                self.find_sites(haplotypes, contig.name, max(start, 0), end) for start, end in zones
            ]
            edited = np.unique(np.concatenate(zone_sites))
        centres = np.union1d(lifted[~is_edited], edited)
        left, right = enumerate_pairs(centres, self.windows.width, self.max_distance)
        has_edit = np.isin(centres, edited)
        sides = np.searchsorted(_find_long_range_junctions(contig), centres, "right")
        is_new = has_edit[left] | has_edit[right] | (sides[left] != sides[right])
        return centres[left[is_new]], centres[right[is_new]]

    def _lift_sites(self, contig: Contig, zone_start: int, zone_end: int) -> Ints:
        """The contig positions of the reference sites within `max_distance` of a zone."""
        parts: list[Ints] = [np.empty(0, np.int64)]
        covered = contig.iter_segments(zone_start - self.max_distance, zone_end + self.max_distance)
        for segment, position, start_offset, end_offset in covered:
            if not segment.is_inserted:
                span = segment.get_reference_span(start_offset, end_offset)
                parts.append(
                    position + segment.lift_positions(self.get_reference_sites(segment.chrom, *span))
                )
        return np.concatenate(parts)


def _find_long_range_junctions(contig: Contig) -> Ints:
    """The contig positions at which the distance or the orientation between reference sites changes much."""
    junctions = []
    previous_index = None
    for index, segment in enumerate(contig.segments):
        if segment.is_inserted:
            continue
        if previous_index is not None:
            previous = contig.segments[previous_index]
            inserted_length = contig.offsets[index] - contig.offsets[previous_index + 1]
            length = max(segment.start - previous.end, inserted_length)
            if not segment.is_continuation_of(previous) or length >= _MIN_LONG_RANGE_LENGTH:
                junctions.append(contig.offsets[index])
        previous_index = index
    return np.array(junctions, np.int64)


def find_motif_sites(
    motifs: Sequence[Motif],
    windows: AnchorWindows,
    reference: ReferenceData,
    chrom: str,
    start: int,
    end: int,
) -> Ints:
    """Find merged motif hits, without a scan's cap. With its first two arguments, it is a `SiteFinder`."""
    genome = reference.require_genome()
    offset = start - _MERGE_MARGIN * windows.width
    codes = genome.fetch(chrom, offset, end + _MERGE_MARGIN * windows.width)
    positions = []
    strengths = []
    for motif in motifs:
        hits = find_hits(codes, motif, compute_score_threshold(motif, HIT_P_VALUE))
        positions.append(offset + hits.start + motif.width // 2)
        strengths.append(compute_significance(motif, hits.score))
    order = np.argsort(np.concatenate(positions), kind="stable")
    centres = np.concatenate(positions)[order]
    centres = centres[
        np.unique(merge_nearby_positions(centres, np.concatenate(strengths)[order], windows.width))
    ]
    if windows.motif is not None and len(centres):
        centres = np.unique(
            compute_midpoints(windows.make_anchor_windows(windows.make_windows(chrom, centres), genome))
        )
    return centres[(centres >= start) & (centres < end)]
