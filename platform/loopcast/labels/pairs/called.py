"""Which rows of a loop table are loops, and which pairs overlap them."""

import numpy as np
import pandas as pd

from loopcast.core.jit import jit
from loopcast.core.types import Floats, Ints, Mask

BOUND_COLUMNS = ["start1", "end1", "start2", "end2"]
HIT_TOLERANCE = 500  # bp around a called anchor within which a predicted one matches it
MIN_CONFIDENCE = 0.9
NO_LOOP = f"marked as non-loops, or with a confidence under {MIN_CONFIDENCE}"


def get_confidence(loops: pd.DataFrame) -> Floats:
    """Return each row's confidence: 0 if its file labels it a non-loop, and 1 if its file gives none."""
    columns = loops.reindex(columns=["confidence", "label"]).astype(float).fillna(1.0)
    return np.asarray(columns["confidence"].where(columns["label"] > 0, 0.0))


def is_loop(loops: pd.DataFrame) -> Mask:
    """Return whether each row is confident enough to be a positive."""
    return get_confidence(loops) >= MIN_CONFIDENCE


@jit()
def _has_overlap(start: int, end: int, other_start: int, other_end: int, min_fraction: float) -> bool:
    overlap = min(end, other_end) - max(start, other_start)
    return overlap > 0 and overlap >= min_fraction * min(end - start, other_end - other_start)


@jit()
def _match_loops(pairs: Ints, loops: Ints, low: Ints, high: Ints, min_fraction: float) -> Mask:
    is_matched = np.zeros(len(pairs), np.bool_)
    for i in range(len(pairs)):
        for j in range(low[i], high[i]):
            if not _has_overlap(pairs[i, 2], pairs[i, 3], loops[j, 2], loops[j, 3], min_fraction):
                continue
            if _has_overlap(pairs[i, 0], pairs[i, 1], loops[j, 0], loops[j, 1], min_fraction):
                is_matched[i] = True
                break
    return is_matched


class LoopIndex:
    """An interval index of one chromosome's loops.

    Parameters
    ----------
    bounds : int array, shape (loop_count, 4): start1, end1, start2, end2, with the left anchor first
    """

    def __init__(self, bounds: Ints) -> None:
        self._bounds = np.ascontiguousarray(bounds[np.argsort(bounds[:, 0])], np.int64)
        self._starts = self._bounds[:, 0].copy()
        self._max_ends = np.maximum.accumulate(self._bounds[:, 1])

    def contains(self, pairs: Ints, min_fraction: float = 0.0) -> Mask:
        """Return whether both anchors of each pair overlap those of one loop.

        Parameters
        ----------
        pairs : int array, shape (pair_count, 4), laid out as `bounds`
        min_fraction : the fraction of the shorter interval that an overlap must cover
        """
        low = np.searchsorted(self._max_ends, pairs[:, 0], "right")
        high = np.searchsorted(self._starts, pairs[:, 1])
        return _match_loops(np.array(pairs, np.int64, order="C"), self._bounds, low, high, min_fraction)
