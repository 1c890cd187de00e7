"""DeepYY1's labels: confident loops with one peak in each anchor, against pairs of zero confidence."""

import numpy as np
import pandas as pd

from loopcast.core.errors import InputError
from loopcast.core.intervals import PAIR_COLUMNS, find_overlaps, get_pair_side
from loopcast.core.notes import Notes
from loopcast.labels.pairs.called import MIN_CONFIDENCE, get_confidence

PAPER_FLANK = 250  # bp on each side of the motif


def label_by_paper_rule(loops: pd.DataFrame, peaks: pd.DataFrame | None, notes: Notes) -> pd.DataFrame:
    """Return chrom1 ... end2 and `label` for the rows of `loops` that are positive or negative.

    Parameters
    ----------
    loops : DataFrame with chrom1 ... end2 and `confidence`
    peaks : DataFrame with chrom, start, end; None skips the requirement of one peak in each anchor
    """
    confidences = get_confidence(loops)
    is_positive = confidences >= MIN_CONFIDENCE
    is_negative = confidences == 0
    if not is_positive.any() or not is_negative.any():
        raise InputError(
            f"--labels paper needs loops with a confidence of {MIN_CONFIDENCE} or more and loops with a "
            f"confidence of 0, and --loops has {is_positive.sum():,} and {is_negative.sum():,}. Give tables "
            "with a 'Bayes mixture 1' column that hold both, or leave out --labels."
        )
    is_unused = ~is_positive & ~is_negative
    notes.add(f"loops skipped: confidence between 0 and {MIN_CONFIDENCE}", is_unused.sum())
    if peaks is None:
        notes.add("loops not checked for one peak in each anchor: no --sites", is_positive.sum())
    else:
        has_single_peaks = np.ones(len(loops), np.bool_)
        for anchors in (get_pair_side(loops, 1), get_pair_side(loops, 2)):
            has_single_peaks &= np.bincount(find_overlaps(anchors, peaks)[0], minlength=len(loops)) == 1
        if not (is_positive & has_single_peaks).any():
            raise InputError(
                "No confident loop has exactly one peak of --sites in each anchor, as --labels paper needs. "
                "Check that the peaks are of the same factor and assembly as the loops."
            )
        skipped_count = (is_positive & ~has_single_peaks).sum()
        notes.add("loops skipped: not exactly one peak in each anchor", skipped_count)
        is_positive &= has_single_peaks
    return loops[PAIR_COLUMNS].assign(label=is_positive.astype(np.int8))[is_positive | is_negative]
