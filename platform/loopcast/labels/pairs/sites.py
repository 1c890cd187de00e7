"""Sites: the positions where an anchor could be, from peaks or from motif hits."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from loopcast.core.genome import Genome
from loopcast.core.intervals import compute_midpoints
from loopcast.core.jit import jit
from loopcast.core.motif import Motif
from loopcast.core.types import Floats, Ints
from loopcast.motifs.genome import find_chromosome_hits
from loopcast.motifs.matrix import compute_significance

# A chromosome keeps its strongest hits: one for every HIT_SPACING bp, or _MIN_HIT_LIMIT if that is more.
HIT_SPACING = 10_000
_MIN_HIT_LIMIT = 2_000


class Sites(NamedTuple):
    """Sorted positions in bp on one chromosome, each with a strength that ranks it."""

    position: Ints
    strength: Floats


@jit()
def _assign_representatives(low: Ints, high: Ints, order: Ints) -> Ints:
    representatives = np.zeros(len(order), np.int64) - 1
    for i in order:
        if representatives[i] < 0:
            for j in range(low[i], high[i]):
                if representatives[j] < 0:
                    representatives[j] = i
    return representatives


def merge_nearby_positions(positions: Ints, strengths: Floats, gap: int) -> Ints:
    """Return the index of the position that represents each of the sorted `positions`.

    In order of decreasing strength, each unmerged position absorbs all others less than `gap` bp away.
    """
    low = np.searchsorted(positions, positions - gap, "right")
    high = np.searchsorted(positions, positions + gap)
    return _assign_representatives(low, high, np.argsort(-strengths, kind="stable"))


def get_summits(peaks: pd.DataFrame) -> Ints:
    """Return the `summit` column of `peaks`, or else their midpoints."""
    return np.asarray(peaks["summit"], np.int64) if "summit" in peaks else compute_midpoints(peaks)


def find_sites(
    genome: Genome, chrom: str, width: int, peaks: pd.DataFrame | None, motifs: Sequence[Motif]
) -> Sites:
    """Find the sites of `chrom`, merged until windows of `width` bp on them cannot overlap.

    Parameters
    ----------
    peaks : DataFrame with chrom, start, end and perhaps summit. The widest of nearby peaks is kept.
    motifs : used if `peaks` is None. The most significant of nearby hits is kept.
    """
    if peaks is not None:
        chrom_peaks = peaks[peaks["chrom"] == chrom]
        peak_widths = (chrom_peaks["end"] - chrom_peaks["start"]).to_numpy(float)
        return _merge_sites(get_summits(chrom_peaks), peak_widths, width)
    hits_by_motif = list(zip(motifs, find_chromosome_hits(genome, chrom, motifs), strict=True))
    positions = np.concatenate([hits.centre for _, hits in hits_by_motif])
    strengths = np.concatenate([compute_significance(motif, hits.score) for motif, hits in hits_by_motif])
    sites = _merge_sites(positions, strengths, width)
    max_count = max(_MIN_HIT_LIMIT, genome.lengths[chrom] // HIT_SPACING)
    # A short motif has many equal hits. Without random ties, only the leftmost would be kept.
    tie_breakers = np.random.default_rng(0).random(len(sites.position))
    kept = np.sort(np.lexsort((tie_breakers, -sites.strength))[:max_count])
    return Sites(sites.position[kept], sites.strength[kept])


def _merge_sites(positions: Ints, strengths: Floats, width: int) -> Sites:
    order = np.argsort(positions, kind="stable")
    kept = order[np.unique(merge_nearby_positions(positions[order], strengths[order], width))]
    return Sites(positions[kept], strengths[kept])
