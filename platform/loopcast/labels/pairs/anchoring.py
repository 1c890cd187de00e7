"""The probability that a window anchors any loop. Rewired negatives are all anchors, so cannot teach it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from loopcast.core.genome import Genome
from loopcast.core.intervals import compute_midpoints
from loopcast.core.motif import Motif
from loopcast.core.sequences import Sequences
from loopcast.core.types import Floats, Ints
from loopcast.motifs.genome import find_chromosome_hits
from loopcast.motifs.occupancy import Occupancy, OccupancyExamples

_FOLD_COUNT = 4
_BLOCK_LENGTH = 1_000_000  # bp; consecutive blocks go to the folds in rotation


def fit_anchoring(
    loops: pd.DataFrame, genome: Genome, motifs: Sequence[Motif], excluded_fold: int | None = None
) -> tuple[Occupancy, ...]:
    """Fit each motif's occupancy to all its hits on the chromosomes of `loops`.

    Parameters
    ----------
    loops : DataFrame with chrom1 ... end2; a hit inside one of these anchors is a positive
    excluded_fold : if given, the hits in that fold's 1 Mb blocks are not used
    """
    if not motifs:
        return ()
    examples_by_motif: list[list[OccupancyExamples]] = [[] for _ in motifs]
    for chrom, chrom_loops in loops.groupby("chrom1"):
        starts = chrom_loops[["start1", "start2"]].to_numpy().ravel()
        ends = chrom_loops[["end1", "end2"]].to_numpy().ravel()
        for examples, hits in zip(
            examples_by_motif, find_chromosome_hits(genome, chrom, motifs), strict=True
        ):
            examples.append(
                OccupancyExamples.from_hits(hits, _assign_folds(hits.centre) != excluded_fold, starts, ends)
            )
    return tuple(map(Occupancy.fit, motifs, examples_by_motif, strict=True))


def score_anchoring(occupancies: Sequence[Occupancy], windows: Sequences) -> Floats:
    """Return the log probability that each window's best site, on either strand, is an anchor.

    The result has shape (window_count,), and is 0 if there are no `occupancies`.
    """
    if not occupancies:
        return np.zeros(len(windows))
    log_odds = np.hstack([occupancy.score_sequences(windows) for occupancy in occupancies]).max(axis=1)
    return np.asarray(-np.logaddexp(0, -log_odds), np.float64)


def score_held_out_anchoring(
    loops: pd.DataFrame, genome: Genome, motifs: Sequence[Motif], windows: Sequences
) -> Floats:
    """Score `windows` on the chromosomes of `loops`, each by a fit that excluded its 1 Mb block."""
    assert windows.regions is not None
    folds = _assign_folds(compute_midpoints(windows.regions))
    log_probabilities = np.zeros(len(windows))
    for fold in np.unique(folds):
        occupancies = fit_anchoring(loops, genome, motifs, fold)
        log_probabilities[folds == fold] = score_anchoring(occupancies, windows.take(folds == fold))
    return log_probabilities


def _assign_folds(positions: Ints) -> Ints:
    return positions // _BLOCK_LENGTH % _FOLD_COUNT
