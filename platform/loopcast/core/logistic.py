"""L2-penalized logistic regression by Newton's method.

scikit-learn's has no offset, and cannot fit thousands of small independent regressions in one call.
"""

import numpy as np

from loopcast.core.odds import sigmoid
from loopcast.core.types import Floats, Ints, Mask

_MAX_STEP_COUNT = 50
_MAX_HALVING_COUNT = 20
_TOLERANCE = 1e-4  # on the mean absolute change of the log odds in one step


def solve_logistic(
    x: Floats,
    target: Floats | Mask,
    penalty: Floats,
    *,
    offset: Floats | float = 0.0,
    row_weights: Floats | float = 1.0,
    group_sizes: Ints | None = None,
) -> Floats:
    """Fit one regression to each group of consecutive rows. No intercept column is added.

    Parameters
    ----------
    x : float array, shape (row_count, column_count)
    target : array in [0, 1], shape (row_count,)
    penalty : positive L2 penalty of each coefficient, shape (column_count,)
    offset : fixed term of each row's log odds
    row_weights : weight of each row in the log likelihood
    group_sizes : positive row count of each group; None is one group of all rows

    Returns
    -------
    float64 array, shape (group_count, column_count)
    """
    sizes = np.array([len(x)]) if group_sizes is None else group_sizes
    coefs = np.zeros((len(sizes), x.shape[1]))
    if not len(x):
        return coefs
    starts = np.cumsum(sizes) - sizes
    log_odds = np.zeros(len(x)) + offset

    def compute_losses(trial_coefs: Floats, trial_log_odds: Floats) -> Floats:
        row_losses = row_weights * (np.logaddexp(0, trial_log_odds) - target * trial_log_odds)
        return np.asarray(np.add.reduceat(row_losses, starts) + trial_coefs**2 @ penalty / 2)

    losses = compute_losses(coefs, log_odds)
    for _ in range(_MAX_STEP_COUNT):
        probability = sigmoid(log_odds)
        residual = row_weights * (target - probability)
        weighted = x.T * (row_weights * probability * (1 - probability))
        gradient = np.add.reduceat(x.T * residual, starts, axis=1).T - penalty * coefs
        if len(sizes) == 1:
            hessian = (weighted @ x)[None]
        else:
            hessian = np.stack([np.add.reduceat(x.T * row, starts, axis=1) for row in weighted]).T
        step = np.linalg.solve(hessian + np.diag(penalty), gradient[..., None])[..., 0]
        change = x @ step[0] if len(sizes) == 1 else np.einsum("ij,ij->i", x, step.repeat(sizes, axis=0))
        step_length = np.add.reduceat(np.abs(change), starts) / sizes
        damping = np.maximum(step_length, 1)  # a long Newton step can overshoot
        # With rare positives, steps of that length can still oscillate without end.
        max_losses = losses * (1 + 1e-9)
        for _ in range(_MAX_HALVING_COUNT):
            losses = compute_losses(
                coefs + step / damping[:, None], log_odds + change / damping.repeat(sizes)
            )
            if not (is_worse := losses > max_losses).any():
                break
            damping[is_worse] *= 2
        coefs += step / damping[:, None]
        log_odds += change / damping.repeat(sizes)
        if step_length.max() < _TOLERANCE:
            break
    return coefs
