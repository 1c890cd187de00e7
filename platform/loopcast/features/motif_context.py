"""Motif features that need a genome: hit occupancy, and competing hits between the anchors."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from loopcast.core.genome import Genome
from loopcast.core.jit import jit
from loopcast.core.motif import Motif
from loopcast.core.odds import sigmoid
from loopcast.core.types import Floats, Ints, Mask
from loopcast.motifs.genome import GenomeHits, find_hits_in_intervals
from loopcast.motifs.occupancy import MIN_LOG_ODDS, OccupancyExamples, is_inside_intervals
from loopcast.motifs.scan import FORWARD, REVERSE

COMPETITION_COLUMNS = (
    "between_forward",
    "between_reverse",
    "best_between_forward",
    "best_between_reverse",
    "forward_beating_left",
    "reverse_beating_right",
    "left_lead",
    "right_lead",
    "both_used",
    "both_used_unblocked",
)
_FIXED_POINT_SCALE = (
    2**16
)  # chances are summed as integers, so a sum does not depend on what else was scanned


class PairSpans(NamedTuple):
    """One chromosome's pairs: sample rows, left and right anchor rows, and all anchors' bounds in bp."""

    rows: Ints
    left: Ints
    right: Ints
    starts: Ints  # of all anchors
    ends: Ints


def iter_spanned_hits(
    genome: Genome, motifs: Sequence[Motif], anchors: pd.DataFrame, left: Ints, right: Ints
) -> Iterator[tuple[PairSpans, list[GenomeHits]]]:
    """Yield each chromosome's cis pairs, with each motif's hits inside their spans.

    `anchors` has chrom, start, end; `left` and `right`, shape (pair_count,), are its rows.
    """
    starts = anchors["start"].to_numpy(np.int64)
    ends = anchors["end"].to_numpy(np.int64)
    chrom_indices, chroms = anchors["chrom"].factorize()
    cis = np.where(chrom_indices[left] == chrom_indices[right], chrom_indices[left], -1)
    for chrom_index, chrom in enumerate(chroms):
        if len(rows := np.flatnonzero(cis == chrom_index)):
            spans = PairSpans(rows, left[rows], right[rows], starts, ends)
            yield spans, find_hits_in_intervals(genome, chrom, motifs, starts[spans.left], ends[spans.right])


def collect_occupancy_examples(spans: PairSpans, hits: GenomeHits, positive: Mask) -> OccupancyExamples:
    """Label the hits inside `spans` by whether they lie in an anchor of a sample marked `positive`."""
    spanned = is_inside_intervals(hits.centre, spans.starts[spans.left], spans.ends[spans.right])
    anchors = np.stack([spans.left, spans.right])[:, positive[spans.rows]].ravel()
    return OccupancyExamples.from_hits(hits, spanned, spans.starts[anchors], spans.ends[anchors])


def compute_competition_features(
    spans: PairSpans, hits: GenomeHits, log_odds: Floats, anchor_log_odds: Floats
) -> Floats:
    """Compute COMPETITION_COLUMNS for one chromosome's pairs.

    `between_*` are the expected numbers of occupied hits between the anchors. The left anchor is compared
    with the forward hits there, and the right anchor with the reverse hits.

    Parameters
    ----------
    log_odds : float array, shape (hit_count,), log odds that each hit is occupied
    anchor_log_odds : float array, shape (anchor_count, 2), the same for each anchor's best site per strand

    Returns
    -------
    float array, shape (pair_count, len(COMPETITION_COLUMNS))
    """
    on_strand = hits.strand == np.array([[FORWARD], [REVERSE]])
    weight = np.rint(_FIXED_POINT_SCALE * sigmoid(log_odds)).astype(np.int64)
    total = np.pad(np.cumsum(weight * on_strand, axis=1), ((0, 0), (1, 0)))
    first = np.searchsorted(hits.centre, spans.ends)[spans.left]
    last = np.maximum(np.searchsorted(hits.centre, spans.starts)[spans.right], first)
    between = ((total[:, last] - total[:, first]) / _FIXED_POINT_SCALE).astype(np.float32)
    anchor_odds = np.stack([anchor_log_odds[spans.left, FORWARD], anchor_log_odds[spans.right, REVERSE]])
    max_odds = np.full_like(anchor_odds, MIN_LOG_ODDS)
    stronger_counts = np.zeros_like(anchor_odds)
    for strand in (FORWARD, REVERSE):
        before = np.append(0, np.cumsum(on_strand[strand]))
        competitor_odds = log_odds[on_strand[strand]]
        _compare_with_competitors(
            competitor_odds,
            before[first],
            before[last],
            anchor_odds[strand],
            max_odds[strand],
            stronger_counts[strand],
        )
    log_probability = -np.logaddexp(0, -anchor_log_odds)
    both = log_probability[spans.left, FORWARD] + log_probability[spans.right, REVERSE]
    return np.vstack(
        [
            between,
            max_odds,
            stronger_counts,
            anchor_odds - max_odds,
            both,
            both - np.log1p(between.sum(axis=0)),
        ]
    ).T


@jit()
def _compare_with_competitors(
    competitor_odds: Floats,
    first: Ints,
    last: Ints,
    anchor_odds: Floats,
    max_odds: Floats,
    stronger_counts: Floats,
) -> None:
    for row in range(len(first)):
        between = competitor_odds[first[row] : last[row]]
        highest = max_odds[row]
        count = 0
        for i in range(len(between)):
            highest = max(highest, between[i])
            count += between[i] > anchor_odds[row]
        max_odds[row] = highest
        stronger_counts[row] = count
