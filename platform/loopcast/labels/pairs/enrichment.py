"""A check that loop anchors are enriched for the given motifs and peaks, as the right inputs would be."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from loopcast.core.composition import is_mostly_unknown
from loopcast.core.genome import Genome
from loopcast.core.intervals import cluster_overlapping_regions, find_overlaps, get_pair_side
from loopcast.core.motif import Motif
from loopcast.core.notes import Notes
from loopcast.core.types import Array
from loopcast.motifs.scan import find_best_matches

_MIN_COMPARISON_COUNT = 50  # with fewer, real enrichment could go undetected
_MAX_BASE_COUNT = 5_000_000  # of anchors to compare; beyond it, they are subsampled
_MIN_WIN_FRACTION = 0.55
_SIGNIFICANCE_LEVEL = 0.01
_FLANK_OFFSET = 2  # in window widths, so that a flank misses the edge of a broad peak


def check_anchor_enrichment(
    loops: pd.DataFrame,
    genome: Genome,
    motifs: Sequence[Motif],
    peaks: pd.DataFrame | None,
    notes: Notes,
    peak_option: str = "--sites",
) -> None:
    """Add a warning to `notes` if anchors are no richer in `motifs` or `peaks` than their flanks.

    Each distinct anchor is compared with a window of equal width beside it, by its best motif score or by
    its number of peaks, in a sign test.

    Parameters
    ----------
    loops : DataFrame with chrom1 ... end2, the windows of the positives
    motifs : enrichment of any one of them suffices
    peaks : DataFrame with chrom, start, end, or None
    peak_option : the option that gave `peaks`, for the warning
    """
    anchors, flanks = _select_anchors_and_flanks(loops, genome)
    if len(anchors) < _MIN_COMPARISON_COUNT:
        return
    advice = "than the sequence beside them: the genome build or the factor is probably wrong"
    if motifs:
        sequences = [genome.read_sequences(regions) for regions in (anchors, flanks)]
        level = _SIGNIFICANCE_LEVEL / len(motifs)
        scores = ([find_best_matches(group, motif)[0].max(axis=1) for group in sequences] for motif in motifs)
        if not any(_is_enriched(in_anchors, in_flanks, level) for in_anchors, in_flanks in scores):
            notes.add(f"anchors are no richer in --motif {advice}", len(anchors), scope="warning")
    if peaks is not None:
        in_anchors, in_flanks = (
            np.bincount(find_overlaps(regions, peaks)[0], minlength=len(regions))
            for regions in (anchors, flanks)
        )
        if not _is_enriched(in_anchors, in_flanks, _SIGNIFICANCE_LEVEL):
            notes.add(f"anchors are no richer in {peak_option} {advice}", len(anchors), scope="warning")


def _select_anchors_and_flanks(loops: pd.DataFrame, genome: Genome) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return disjoint anchors, and for each a window of known sequence on a random side of it."""
    rng = np.random.default_rng(0)
    anchors = pd.concat([get_pair_side(loops, 1), get_pair_side(loops, 2)], ignore_index=True)
    width = int((anchors["end"] - anchors["start"]).max())
    distinct = rng.permutation(np.unique(cluster_overlapping_regions(anchors), return_index=True)[1])
    anchors = anchors.iloc[distinct[: max(_MAX_BASE_COUNT // width, 1_000)]]
    offsets = _FLANK_OFFSET * width * rng.choice([-1, 1], len(anchors))
    flanks = anchors.assign(start=anchors["start"] + offsets, end=anchors["end"] + offsets)
    is_known = ~is_mostly_unknown(genome.read_sequences(flanks))
    return anchors[is_known], flanks[is_known]


def _is_enriched(in_anchors: Array, in_flanks: Array, level: float) -> bool:
    win_count = int(np.count_nonzero(in_anchors > in_flanks))
    untied_count = int(np.count_nonzero(in_anchors != in_flanks))
    p_value = bdtrc(win_count - 1, untied_count, 0.5)
    return bool(win_count >= _MIN_WIN_FRACTION * untied_count and p_value <= level)
