"""The per-bin and per-site inputs of the contact map model, read from a genome and its tracks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse import csc_array

from loopcast.core.genome import Genome
from loopcast.core.jit import jit
from loopcast.core.reference import ReferenceData
from loopcast.core.regions import Region
from loopcast.core.types import Codes, Floats, Ints, Mask
from loopcast.motifs.sites import SiteModel

COMPOSITION_COLUMNS = ("a", "c", "g", "t", "cpg", "island_cpg")
COMPOSITION_CONTEXT = 202  # bp on each side of a bin that its composition depends on
_ISLAND_NEIGHBOUR_COUNT = 5  # an island CpG has this many CpGs on each side, within _ISLAND_SPAN bp in all
_ISLAND_SPAN = 200
_READ_LENGTH = 8_000_000  # bp decoded at a time


@jit()
def _count_bin_bases(codes: Codes, edges: Ints, counts: Floats, is_cpg: Mask) -> None:
    """Fill `counts[:, :4]` with each bin's base counts, and `is_cpg` with the positions where CG starts."""
    next_codes = codes[1:]
    for i in range(len(next_codes)):
        is_cpg[i] = (codes[i] == 1) & (next_codes[i] == 2)
    for row in range(len(edges) - 1):
        for start in range(edges[row], edges[row + 1], 1 << 15):
            bases = codes[start : min(start + (1 << 15), edges[row + 1])]
            a_count = c_count = g_count = t_count = np.uint16(0)
            for i in range(len(bases)):  # 16-bit sums keep the vector lanes narrow
                a_count = np.uint16(a_count + (bases[i] == 0))
                c_count = np.uint16(c_count + (bases[i] == 1))
                g_count = np.uint16(g_count + (bases[i] == 2))
                t_count = np.uint16(t_count + (bases[i] == 3))
            for base, count in enumerate((a_count, c_count, g_count, t_count)):
                counts[row, base] += count


def count_composition(genome: Genome, chrom: str, edges: Ints) -> Floats:
    """Count the `COMPOSITION_COLUMNS` of consecutive bins.

    Every count is a sum over bases, so bins can be split and merged. A CpG that crosses an edge counts half
    in each bin.

    Parameters
    ----------
    genome : Genome
    chrom : str
    edges : int array, shape (bin_count + 1,), increasing positions in bp, which may pass the ends

    Returns
    -------
    float32 array, shape (bin_count, 6)
    """
    start = int(edges[0]) - COMPOSITION_CONTEXT
    codes = genome.fetch(chrom, start, int(edges[-1]) + COMPOSITION_CONTEXT)
    local_edges = edges - start
    counts = np.zeros((len(edges) - 1, len(COMPOSITION_COLUMNS)), np.float32)
    is_cpg = np.zeros(len(codes), np.bool_)
    _count_bin_bases(codes, local_edges, counts, is_cpg)
    cpgs = np.flatnonzero(is_cpg)
    spans = cpgs[2 * _ISLAND_NEIGHBOUR_COUNT :] - cpgs[: -2 * _ISLAND_NEIGHBOUR_COUNT]
    island_cpgs = cpgs[_ISLAND_NEIGHBOUR_COUNT:-_ISLAND_NEIGHBOUR_COUNT][spans <= _ISLAND_SPAN]
    for column, positions in ((4, cpgs), (5, island_cpgs)):
        base_counts = np.searchsorted(positions, local_edges) + np.searchsorted(positions, local_edges - 1)
        counts[:, column] = np.diff(base_counts) / 2
    return counts


@jit()
def _count_bin_pairs(codes: Codes, edges: Ints) -> Floats:
    """Count the pairs of codes around each bin's bases; shape (bin_count, 5, 5). `edges[0]` is at least 1."""
    counts = np.zeros((len(edges) - 1, 25), np.float32)
    for row in range(len(edges) - 1):
        bases = codes[edges[row] - 1 : edges[row + 1] + 1]
        pairs = bases[:-1] * np.uint8(5) + bases[1:]
        histogram = np.zeros(256, np.uint32)
        for pair in pairs:
            histogram[pair] += 1
        for pair in range(25):
            counts[row, pair] = histogram[pair]
        counts[row, pairs[0]] -= 0.5
        counts[row, pairs[-1]] -= 0.5
    return counts.reshape(-1, 5, 5)


def count_dinucleotides(genome: Genome, chrom: str, edges: Ints) -> Floats:
    """Count AA, AC, ... TT in the bins of `count_composition`; float32 array, shape (bin_count, 16)."""
    start = int(edges[0]) - 1
    counts = _count_bin_pairs(genome.fetch(chrom, start, int(edges[-1]) + 1), edges - start)
    return counts[:, :4, :4].reshape(-1, 16)


@dataclass(frozen=True)
class BinInputs:
    """Everything that the model reads about consecutive bins.

    Attributes
    ----------
    composition : float32 array, shape (bin_count, 6), the counts of `count_composition`. Without tracks, the
        16 columns of `count_dinucleotides` follow; beside tracks they add no accuracy.
    coverage : float32 array, shape (bin_count, track_count), in units of each track's median peak area
    site_positions : float64 array, shape (site_count,), sorted, in bins from the start of the first bin
    site_strands : float32 array, shape (site_count,): +1, -1, or 0 for a peak without a motif match
    site_log_odds : float32 array, shape (site_count,), log odds of occupancy from sequence alone
    site_signals : float32 array, shape (site_count, track_count), in units of each track's median peak
    """

    composition: Floats
    coverage: Floats
    site_positions: Floats
    site_strands: Floats
    site_log_odds: Floats
    site_signals: Floats

    @property
    def bin_count(self) -> int:
        return len(self.composition)

    @property
    def track_count(self) -> int:
        return int(self.coverage.shape[1])

    @property
    def gc_fractions(self) -> Floats:
        """The GC fraction of each bin's known bases; NaN where it has none."""
        with np.errstate(invalid="ignore"):
            return np.asarray(self.composition[:, 1:3].sum(axis=1) / self.composition[:, :4].sum(axis=1))

    @cached_property
    def site_to_bin_matrix(self) -> Any:
        """Sparse (bin_count, site_count) weights that share each site between the two nearest bin centres."""
        offsets = self.site_positions - 0.5
        left_bins = np.floor(offsets)
        right_weights = offsets - left_bins
        weights = np.column_stack([1 - right_weights, right_weights]).astype(np.float32)
        rows = np.clip(left_bins.astype(np.int32)[:, None] + np.arange(2), 0, self.bin_count - 1)
        column_starts = np.arange(0, weights.size + 1, 2)
        return csc_array((weights.ravel(), rows.ravel(), column_starts), (self.bin_count, len(offsets)))

    def slice_bins(self, start: int, end: int) -> Self:
        """Return the inputs of the bins [start, end). Bins outside the present ones are empty."""
        bins = np.arange(start, end)
        is_present = ((bins >= 0) & (bins < self.bin_count))[:, None]
        rows = np.clip(bins, 0, self.bin_count - 1)
        sites = slice(*np.searchsorted(self.site_positions, (start, end)))
        return type(self)(
            np.where(is_present, self.composition[rows], 0),
            np.where(is_present, self.coverage[rows], 0),
            self.site_positions[sites] - start,
            self.site_strands[sites],
            self.site_log_odds[sites],
            self.site_signals[sites],
        )

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Join inputs end to end."""
        first_bins = np.cumsum([0, *(part.bin_count for part in parts[:-1])])
        return cls(
            np.concatenate([part.composition for part in parts]),
            np.concatenate([part.coverage for part in parts]),
            np.concatenate([p.site_positions + first for p, first in zip(parts, first_bins, strict=True)]),
            np.concatenate([part.site_strands for part in parts]),
            np.concatenate([part.site_log_odds for part in parts]),
            np.concatenate([part.site_signals for part in parts]),
        )


def read_bin_inputs(
    reference: ReferenceData,
    region: Region,
    resolution: int,
    site_model: SiteModel,
    track_names: Sequence[str],
) -> BinInputs:
    """Read the inputs of the bins that tile a region.

    Parameters
    ----------
    reference : the genome, and the tracks `track_names`
    region : a whole number of bins, which may extend beyond the chromosome's ends; such bins are empty
    resolution : bin size in bp
    site_model : finds the sites and scores their occupancy
    track_names : the order of the track columns
    """
    step = max(_READ_LENGTH // resolution, 1) * resolution
    parts = []
    for start in range(region.start, region.end, step):
        edges = np.arange(start, min(start + step, region.end) + 1, resolution)
        parts.append(_read_bins(reference, region.chrom, edges, site_model, track_names))
    return BinInputs.concatenate(parts)


def _read_bins(
    reference: ReferenceData, chrom: str, edges: Ints, site_model: SiteModel, track_names: Sequence[str]
) -> BinInputs:
    coverage = np.zeros((len(edges) - 1, len(track_names)), np.float32)
    for column, name in enumerate(track_names):
        coverage[:, column] = np.maximum(reference.tracks[name].compute_signal_in_bins(chrom, edges), 0)
    genome = reference.require_genome()
    composition = count_composition(genome, chrom, edges)
    if not track_names:
        composition = np.hstack([composition, count_dinucleotides(genome, chrom, edges)])
    sites = site_model.find_sites(reference, chrom, int(edges[0]), int(edges[-1]), track_names)
    return BinInputs(
        composition,
        coverage,
        (sites.positions + 0.5 - edges[0]) / (edges[1] - edges[0]),
        sites.strands.astype(np.float32),
        sites.log_odds.astype(np.float32),
        sites.signals.astype(np.float32),
    )
