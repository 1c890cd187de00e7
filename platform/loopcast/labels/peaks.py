"""Locus samples from called peaks, and the consensus of replicates."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from loopcast.core.intervals import (
    compute_midpoints,
    expand_ranges,
    find_matches,
    get_pair_side,
    make_region_pairs,
)
from loopcast.core.notes import Notes
from loopcast.core.samples import UNLABELLED
from loopcast.core.types import Ints, Mask
from loopcast.labels.pairs.called import NO_LOOP, is_loop


def compute_consensus_labels(peaks: Sequence[Mask]) -> Ints:
    """Return int8 labels from one mask per replicate: 1 if all are true, 0 if none is, else UNLABELLED."""
    peak_counts = np.sum(peaks, axis=0)
    return np.where(peak_counts == len(peaks), 1, np.where(peak_counts == 0, 0, UNLABELLED)).astype(np.int8)


def select_consistent_labels(label: Ints, notes: Notes) -> Mask:
    """Return a mask of the labels on which the replicates agree. `notes` counts the others."""
    notes.add("pairs unused: a peak in some replicates only", np.count_nonzero(label == UNLABELLED))
    return np.asarray(label != UNLABELLED)


def label_peaks(
    replicates: Sequence[pd.DataFrame],
    loci: pd.DataFrame,
    candidates: pd.DataFrame,
    max_distance: int | None,
    notes: Notes,
) -> pd.DataFrame:
    """Label each locus against the candidates on its chromosome.

    Parameters
    ----------
    replicates : tables of loops, with the anchors in either order
    loci, candidates : tables of chrom, start, end
    max_distance : the largest distance between midpoints in bp, or None for no limit
    notes : counts the unused loops and pairs

    Returns
    -------
    DataFrame with chrom1 ... end2 and `label`. Region 1 is the locus. Rows follow the order of `loci`,
    and then the chromosome.
    """
    locus_indices, candidate_indices = _find_nearby_pairs(loci, candidates, max_distance)
    keys = pd.Index(locus_indices * len(candidates) + candidate_indices)
    peaks = []
    for rows in replicates:
        is_positive = is_loop(rows)
        notes.add(f"loops skipped: {NO_LOOP}", (~is_positive).sum())
        loops = rows[is_positive]
        loop_indices, called_keys = _match_loops(loops, loci, candidates)
        pair_indices = keys.get_indexer(called_keys)
        matched_count = len(np.unique(loop_indices))
        used_count = len(np.unique(loop_indices[pair_indices >= 0]))
        notes.add("loops unused: they do not join a locus to a candidate", len(loops) - matched_count)
        notes.add("loops unused: beyond --max-distance, or within one fragment", matched_count - used_count)
        peaks.append(np.bincount(pair_indices[pair_indices >= 0], minlength=len(keys)) > 0)
    labels = compute_consensus_labels(peaks)
    is_consistent = select_consistent_labels(labels, notes)
    return make_region_pairs(
        loci.iloc[locus_indices[is_consistent]], candidates.iloc[candidate_indices[is_consistent]]
    ).assign(label=labels[is_consistent])


def _find_nearby_pairs(
    loci: pd.DataFrame, candidates: pd.DataFrame, max_distance: int | None
) -> tuple[Ints, Ints]:
    """Return the locus and candidate indices of all pairs within `max_distance`, except self pairs."""
    chrom = pd.factorize(pd.concat([loci["chrom"], candidates["chrom"]]))[0].astype(np.int64) << 42
    locus_positions = chrom[: len(loci)] + compute_midpoints(loci)
    candidate_positions = chrom[len(loci) :] + compute_midpoints(candidates)
    radius = 1 << 40 if max_distance is None else min(max_distance, 1 << 40)
    order = np.argsort(candidate_positions, kind="stable")
    candidate_positions = candidate_positions[order]
    locus_indices, ranks = expand_ranges(
        np.searchsorted(candidate_positions, locus_positions - radius),
        np.searchsorted(candidate_positions, locus_positions + radius, "right"),
    )
    candidate_indices = order[ranks]
    overlapping_loci, overlapping_candidates = find_matches(loci, candidates)
    is_distinct = ~pd.Index(locus_indices * len(candidates) + candidate_indices).isin(
        overlapping_loci * len(candidates) + overlapping_candidates
    )
    return locus_indices[is_distinct], candidate_indices[is_distinct]


def _match_loops(loops: pd.DataFrame, loci: pd.DataFrame, candidates: pd.DataFrame) -> tuple[Ints, Ints]:
    """Return loop indices, and `locus * len(candidates) + candidate` for every pair that each loop joins."""
    matches = []
    for locus_side, candidate_side in ((1, 2), (2, 1)):
        loop, locus = find_matches(get_pair_side(loops, locus_side), loci)
        candidate_loop, candidate = find_matches(get_pair_side(loops, candidate_side), candidates)
        i, j = expand_ranges(
            np.searchsorted(candidate_loop, loop), np.searchsorted(candidate_loop, loop, "right")
        )
        matches.append(np.stack([loop[i], locus[i] * len(candidates) + candidate[j]]))
    loop, key = np.concatenate(matches, axis=1)
    return loop, key
