"""How edits change the occupancy of sites: the screen for small variants, and the scaling of peaks."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from loopcast.core.genome import Genome
from loopcast.core.intervals import expand_ranges
from loopcast.core.reference import ReferenceData
from loopcast.core.sequences import to_codes
from loopcast.core.types import Codes, Floats, Ints, Mask
from loopcast.motifs.site_features import FEATURE_RADIUS
from loopcast.motifs.sites import PEAK_RADIUS, SiteModel

MOTIF_RADIUS = 40  # bp from a site's centre within which an edit counts as one of its motif
MIN_OCCUPANCY_CHANGE = 0.02
_MIN_PEAK_CHANGE = 0.02  # as a share of the peak's value
_BACKGROUND_OCCUPANCY = 0.02  # added to both sides of a ratio, so that a chance hit does not scale a peak
_MAX_PEAK_FACTOR = 2.0
_PEAK_FLANK = FEATURE_RADIUS + PEAK_RADIUS + MOTIF_RADIUS
_EDIT_FLANK = FEATURE_RADIUS + 2 * MOTIF_RADIUS
_VARIANTS_PER_BATCH = 10_000
_TILE_LENGTH = 4_000_000  # bp of the genome in memory at once


def compute_peak_occupancies(
    site_models: Sequence[SiteModel], genome: Genome, chrom: str, summits: Ints
) -> Floats:
    """Return the occupancy of the best hit within `PEAK_RADIUS` bp of each summit, or 0 without a hit."""
    width = 2 * _PEAK_FLANK + 1
    codes = np.concatenate(
        [genome.fetch(chrom, at - _PEAK_FLANK, at + _PEAK_FLANK + 1) for at in summits.tolist()]
    )
    occupancies = np.zeros(len(summits))
    for site_model in site_models:
        sites = site_model.score_hits(codes, summits=_PEAK_FLANK + width * np.arange(len(summits)))
        peak_indices, offsets = np.divmod(sites.positions, width)
        is_near = np.abs(offsets - _PEAK_FLANK) <= PEAK_RADIUS
        np.maximum.at(occupancies, peak_indices[is_near], sites.occupancies[is_near])
    return occupancies


def compute_peak_factors(reference_occupancies: Floats, edited_occupancies: Floats) -> Floats:
    """Return the factor, at most 2, by which each peak's signal is scaled when its motif is edited."""
    ratios = (edited_occupancies + _BACKGROUND_OCCUPANCY) / (reference_occupancies + _BACKGROUND_OCCUPANCY)
    return np.asarray(np.minimum(ratios, _MAX_PEAK_FACTOR), np.float32)


def find_site_changing_edits(
    site_models: Sequence[SiteModel], reference: ReferenceData, edits: pd.DataFrame
) -> Mask:
    """Screen small replacements, each applied alone, for those that create, destroy or alter a site.

    Parameters
    ----------
    site_models : models with a motif
    edits : DataFrame of chrom, start, end and `inserted`, the bases that replace the interval

    Returns
    -------
    bool array, shape (len(edits),): whether the summed occupancy of the sites at the edit changes by
    `MIN_OCCUPANCY_CHANGE` on either strand or, near a peak's summit, enough to scale the peak by 2%
    """
    is_changing = np.zeros(len(edits), np.bool_)
    starts = edits["start"].to_numpy(np.int64)
    ends = edits["end"].to_numpy(np.int64)
    tiles = pd.DataFrame({"chrom": edits["chrom"].array, "tile": starts // _TILE_LENGTH})
    for (chrom, _), tile_rows in tiles.groupby(["chrom", "tile"]).indices.items() if site_models else ():
        offset = int(starts[tile_rows].min()) - _EDIT_FLANK
        codes = reference.require_genome().fetch(chrom, offset, int(ends[tile_rows].max()) + _EDIT_FLANK)
        peaks = [track.read_peaks(chrom, offset, offset + len(codes)) for track in reference.tracks.values()]
        summits = np.sort(np.concatenate([np.empty(0, np.int64), *(part.summits for part in peaks)]))
        for rows in np.array_split(tile_rows, -(-len(tile_rows) // _VARIANTS_PER_BATCH)):
            inserted = edits["inserted"].array[rows]
            bounds = (starts[rows] - offset, ends[rows] - offset)
            reference_alleles = codes[expand_ranges(*bounds)[1]]
            before = _sum_occupancies(
                site_models, codes, *bounds, reference_alleles, ends[rows] - starts[rows]
            )
            inserted_lengths = np.fromiter(map(len, inserted), np.int64, len(rows))
            after = _sum_occupancies(
                site_models, codes, *bounds, to_codes("".join(inserted)), inserted_lengths
            )
            radius = PEAK_RADIUS + MOTIF_RADIUS
            has_peak = np.searchsorted(summits, ends[rows] + radius) > np.searchsorted(
                summits, starts[rows] - radius
            )
            changes_peak = (
                np.abs(compute_peak_factors(before.sum(axis=1), after.sum(axis=1)) - 1) >= _MIN_PEAK_CHANGE
            )
            is_changing[rows] = (np.abs(after - before) >= MIN_OCCUPANCY_CHANGE).any(axis=1) | (
                has_peak & changes_peak
            )
    return is_changing


def _sum_occupancies(
    site_models: Sequence[SiteModel], codes: Codes, starts: Ints, ends: Ints, alleles: Codes, lengths: Ints
) -> Floats:
    """Put each allele between its flanks, and sum the occupancies at it by model and strand.

    `alleles` holds the alleles end to end. The result has shape (len(starts), 2 * len(site_models)).
    """
    flanks = np.lib.stride_tricks.sliding_window_view(codes, _EDIT_FLANK)
    windows = np.hstack([flanks[starts - _EDIT_FLANK], flanks[ends]]).ravel()
    middles = _EDIT_FLANK * (2 * np.arange(len(starts)) + 1)
    joined = np.insert(windows, np.repeat(middles, lengths), alleles)
    allele_ends = middles + np.cumsum(lengths)
    sums = np.zeros((len(starts), len(site_models), 2))
    for model_index, site_model in enumerate(site_models):
        sites = site_model.score_hits(joined)
        first_sites = np.searchsorted(sites.positions, allele_ends - lengths - MOTIF_RADIUS)
        rows, site_rows = expand_ranges(
            first_sites, np.searchsorted(sites.positions, allele_ends + MOTIF_RADIUS)
        )
        strand_indices = np.where(sites.strands[site_rows] < 0, 1, 0)
        np.add.at(sums[:, model_index], (rows, strand_indices), sites.occupancies[site_rows])
    return sums.reshape(len(starts), -1)
