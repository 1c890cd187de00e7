"""Logistic regression for the controls, and calibration of scores to probabilities."""

from typing import NamedTuple, Self

import numpy as np

from loopcast.core.logistic import solve_logistic
from loopcast.core.types import Floats, Ints

_INTERCEPT_PENALTY = 1e-3


def fit_logistic(
    x: Floats, target: Floats, sizes: Ints, ridge: float, offset: Floats | float = 0.0
) -> Floats:
    """Fit one logistic regression on standardized columns to each group of consecutive rows.

    Parameters
    ----------
    x : float array, shape (row_count, column_count)
    target : float array in [0, 1], shape (row_count,)
    sizes : positive row count of each group
    ridge : L2 penalty on the slopes of the standardized columns
    offset : fixed term of each row's log odds

    Returns
    -------
    float64 array, shape (group_count, column_count + 1): slopes on the scale of `x`, then the intercept
    """
    starts = np.cumsum(sizes) - sizes
    mean = np.add.reduceat(x, starts) / sizes[:, None]
    centred = x - mean.repeat(sizes, axis=0)
    deviation = np.sqrt(np.add.reduceat(centred**2, starts) / sizes[:, None])
    deviation[deviation <= 1e-12 * np.abs(mean)] = np.inf  # a constant column gets slope 0
    columns = np.vstack([(centred / deviation.repeat(sizes, axis=0)).T, np.ones(len(x))]).T
    penalty = np.append(np.full(x.shape[1], ridge), _INTERCEPT_PENALTY)
    coefs = solve_logistic(columns, target, penalty, offset=offset, group_sizes=sizes)
    slopes = coefs[:, :-1] / deviation
    return np.column_stack([slopes, coefs[:, -1] - (slopes * mean).sum(axis=1)])


class Calibration(NamedTuple):
    """The log odds of a contact as `slope * score + intercept`."""

    slope: float
    intercept: float

    @classmethod
    def fit(cls, score: Floats, label: Ints) -> Self:
        """Fit Platt scaling to held-out scores. A slope that is not positive gives the base rate instead."""
        positives = int((label == 1).sum())
        negatives = int((label == 0).sum())
        if positives and negatives:
            target = np.where(label == 1, (positives + 1) / (positives + 2), 1 / (negatives + 2))
            slope, intercept = fit_logistic(score[:, None], target, np.array([len(score)]), 0.1)[0]
            if slope > 0:
                return cls(float(slope), float(intercept))
        return cls(0.0, float(np.log((positives + 1) / (negatives + 1))))

    def compute_logits(self, score: Floats) -> Floats:
        return self.slope * score + self.intercept
