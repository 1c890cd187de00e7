"""Logistic regression as a correction to known log odds, which it changes little where examples are few."""

import numpy as np

from loopcast.core.logistic import solve_logistic
from loopcast.core.types import Floats, Mask

_INTERCEPT_PENALTY = 0.1


def fit_log_odds_correction(
    features: Floats,
    labels: Mask,
    prior_log_odds: Floats,
    slope_penalty: float,
    row_weights: Floats | float = 1.0,
) -> Floats:
    """Fit an intercept and slopes to add to `prior_log_odds`.

    Parameters
    ----------
    features : float array, shape (row_count, column_count)
    labels, prior_log_odds : arrays, shape (row_count,)
    slope_penalty : L2 penalty on the slopes
    row_weights : the number of examples that each row represents

    Returns
    -------
    float64 array, shape (column_count + 1,), with the intercept first
    """
    columns = np.column_stack([np.ones(len(labels)), features])
    penalty = np.append(_INTERCEPT_PENALTY, np.full(features.shape[1], slope_penalty))
    return np.asarray(
        solve_logistic(columns, labels, penalty, offset=prior_log_odds, row_weights=row_weights)[0]
    )
