"""Differences between the predicted loops of two scans.

Two cell types have different peaks, so their candidates rarely have equal coordinates. Pairs whose midpoints
are within `MERGE_DISTANCE` at both ends count as one loop, with the highest of their probabilities.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from loopcast.core.intervals import compute_midpoints, get_pair_side
from loopcast.core.types import Floats, Ints
from loopcast.evaluation.loop_ranking import match_called_loops

MERGE_DISTANCE = 5_000  # bp
MIN_FOLD_CHANGE = 3.0
_NOISE_MULTIPLE = 3.0  # robust standard deviations
_MAD_TO_STANDARD_DEVIATION = 1.4826
_MIN_SHARED_LOOP_COUNT = 10


class RatioThreshold(NamedTuple):
    """A loop differs if its log2 ratio is more than `half_width` away from `center`."""

    center: float
    half_width: float


def merge_nearby_loops(loops: pd.DataFrame) -> pd.DataFrame:
    """Keep each row of chrom1 ... end2 and `probability` that is not near a more probable, kept row."""
    loops = loops.sort_values("probability", ascending=False, kind="stable", ignore_index=True)
    is_kept = np.ones(len(loops), np.bool_)
    rows, neighbours = _find_neighbours(loops, loops)
    is_later = neighbours > rows
    for row, neighbour in zip(rows[is_later].tolist(), neighbours[is_later].tolist(), strict=True):
        if is_kept[row]:
            is_kept[neighbour] = False
    return loops[is_kept].reset_index(drop=True)


def find_max_probabilities(loops: pd.DataFrame, parts: Iterable[pd.DataFrame]) -> Floats:
    """Return the highest `probability` in `parts` near each of `loops`, or 0; shape (loop_count,)."""
    probabilities = np.zeros(len(loops))
    for part in parts:
        rows, loop_indices = _find_neighbours(part, loops)
        np.fmax.at(probabilities, loop_indices, part["probability"].to_numpy()[rows])
    return probabilities


def estimate_threshold(log2_ratios: Floats) -> RatioThreshold:
    """Estimate the variation between two trainings from the log2 ratios of loops that both scans have.

    The median is the effect of the training lists' depths. The spread includes any real differences that most
    loops share, so it errs towards calling too few. With too few ratios, only MIN_FOLD_CHANGE applies.
    """
    min_half_width = float(np.log2(MIN_FOLD_CHANGE))
    if len(log2_ratios) < _MIN_SHARED_LOOP_COUNT:
        return RatioThreshold(0.0, min_half_width)
    center = float(np.median(log2_ratios))
    deviation = _MAD_TO_STANDARD_DEVIATION * float(np.median(np.abs(log2_ratios - center)))
    return RatioThreshold(center, max(min_half_width, _NOISE_MULTIPLE * deviation))


def _find_neighbours(pairs: pd.DataFrame, loops: pd.DataFrame) -> tuple[Ints, Ints]:
    first, second = (compute_midpoints(get_pair_side(loops, side_number)) for side_number in (1, 2))
    points = loops.assign(start1=first, end1=first + 1, start2=second, end2=second + 1)
    return match_called_loops(pairs, points, MERGE_DISTANCE)
