"""Conversion of bands, loops, sites, tracks and genes to the compact forms that the Browse page draws."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from loopcast.core.haplotypes import HaplotypeData
from loopcast.core.reference import ReferenceData
from loopcast.core.regions import Region
from loopcast.core.types import Floats
from loopcast.motifs.sites import SiteModel, Sites
from loopcast.web.browse_messages import Band, BindingSite, Gene, Loop, Track

_MAX_BIN_COUNT = 600
_MAX_LOOP_COUNT = 150
_MIN_LOOP_PROBABILITY = 0.02
_MAX_SITE_COUNT = 200
_MIN_SITE_STRENGTH = 0.1
_TRACK_BIN_COUNT = 1_200


def make_band(values: Floats, region: Region, resolution: int, diagonal_count: int) -> Band:
    """Encode the first `diagonal_count` diagonals of a band whose row 0 is the bin of `region.start`.

    A band of over `_MAX_BIN_COUNT` rows is averaged over squares of pixels.
    """
    values = values[:, :diagonal_count]
    factor = math.ceil(len(values) / _MAX_BIN_COUNT)
    if factor > 1:
        values = _coarsen_band(values, factor)
    rounded = np.where(np.isnan(values), None, values.astype(np.float64).round(3))  # type: ignore[call-overload]
    start = region.start // resolution * resolution
    return Band.model_construct(start=start, resolution=factor * resolution, values=rounded.tolist())


def _coarsen_band(values: Floats, factor: int) -> Floats:
    rows, diagonals = np.nonzero(np.isfinite(values))
    coarse_rows = rows // factor
    coarse_diagonals = (rows + diagonals) // factor - coarse_rows
    shape = (math.ceil(len(values) / factor), math.ceil((values.shape[1] - 1) / factor) + 1)
    pixels = np.ravel_multi_index((coarse_rows, coarse_diagonals), shape)
    sums = np.bincount(pixels, values[rows, diagonals], math.prod(shape))
    counts = np.bincount(pixels, minlength=math.prod(shape))
    return np.where(counts > 0, sums / np.maximum(counts, 1), np.nan).reshape(shape)


def select_visible_loops(loops: pd.DataFrame, region: Region) -> pd.DataFrame:
    """Select the rows of chrom1 ... end2, left anchor first, whose span overlaps `region`."""
    on_chrom = (loops["chrom1"] == region.chrom) & (loops["chrom2"] == region.chrom)
    return loops[on_chrom & (loops["start1"] < region.end) & (loops["end2"] > region.start)]


def select_probable_loops(loops: pd.DataFrame) -> pd.DataFrame:
    """Select the rows that are drawn, by descending `probability`."""
    return loops[loops["probability"] >= _MIN_LOOP_PROBABILITY].nlargest(_MAX_LOOP_COUNT, "probability")


def make_loops(loops: pd.DataFrame) -> list[Loop]:
    """Encode rows of start1 ... end2, with `probability` unless they are called loops."""
    return [Loop(**row) for row in loops.filter(list(Loop.model_fields)).to_dict("records")]


def make_sites(
    site_models: Sequence[SiteModel], reference: ReferenceData, region: Region
) -> list[BindingSite]:
    """Encode the strongest sites of `region`.

    A haplotype's sites get reference positions, and keep their strands on the haplotype.
    """
    find_sites = _find_haplotype_sites if isinstance(reference, HaplotypeData) else _find_reference_sites
    parts = [part for site_model in site_models for part in find_sites(site_model, reference, region)]
    if not parts:
        return []
    sites = Sites.concatenate(parts)
    if any(site_model.motif for site_model in site_models):
        sites = sites.take(sites.strands != 0)
    strengths = sites.occupancies
    if reference.tracks:
        signals = sites.signals.max(axis=1)  # in units of the median peak
        strengths = signals / (signals + 1)
    return [
        BindingSite(position=sites.positions[row], strand=sites.strands[row], strength=strengths[row])
        for row in np.argsort(-strengths)[:_MAX_SITE_COUNT]
        if strengths[row] >= _MIN_SITE_STRENGTH
    ]


def _find_reference_sites(site_model: SiteModel, reference: ReferenceData, region: Region) -> list[Sites]:
    return [site_model.find_sites(reference, *region, list(reference.tracks))]


def _find_haplotype_sites(site_model: SiteModel, haplotype: ReferenceData, region: Region) -> list[Sites]:
    assert isinstance(haplotype, HaplotypeData)
    parts = []
    for contig in haplotype.genome.contigs.values():
        for offset, segment in zip(contig.offsets, contig.segments, strict=False):
            start = max(segment.start, region.start)
            end = min(segment.end, region.end)
            if segment.is_inserted or segment.chrom != region.chrom or start >= end:
                continue
            first, last = np.sort(offset + segment.lift_positions(np.array([start, end - 1]))).tolist()
            sites = site_model.find_sites(haplotype, contig.name, first, last + 1, list(haplotype.tracks))
            parts.append(sites._replace(positions=segment.unlift_offsets(sites.positions - offset)))
    return parts


def make_tracks(reference: ReferenceData, region: Region) -> list[Track]:
    """Bin every track of `reference` over `region`."""
    edges = np.linspace(region.start, region.end, _TRACK_BIN_COUNT + 1).astype(np.int64)
    return [
        Track(
            **region._asdict(),
            name=name,
            values=track.compute_signal_in_bins(region.chrom, edges).round(3).tolist(),
        )
        for name, track in reference.tracks.items()
    ]


def make_genes(genes: pd.DataFrame, region: Region) -> list[Gene]:
    """Encode the rows of chrom, start, end and name that overlap `region`."""
    overlaps = (
        (genes["chrom"] == region.chrom) & (genes["start"] < region.end) & (genes["end"] > region.start)
    )
    return [Gene(**row) for row in genes[overlaps].to_dict("records")]
