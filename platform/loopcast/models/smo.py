"""A C-SVM on a precomputed kernel, solved by SMO along an increasing path of costs.

The dual is: maximise y.b - b.K.b / 2 with sum(b) = 0, where b[i] lies between 0 and y[i] * C * weight[i].
Each step uses second-order working set selection. libsvm cannot warm-start a cost from the previous
solution, which is why this solver exists.
"""

import numpy as np

from loopcast.core.jit import jit
from loopcast.core.types import Floats, Ints

_TOLERANCE = 1e-3  # on the optimality gap, as in scikit-learn
_ROW_MASK = (1 << 20) - 1
_MIN_KEY = -(1 << 63)
_STEPS_PER_SAMPLE = 2_000


@jit(inline="always")
def _pack_sort_key(value: float, row: int) -> int:
    """Pack `value` and `row` into an integer that sorts like `value`, so that argmax is a vectorised max."""
    bits = np.float64(value).view(np.int64)
    return ((bits ^ ((bits >> 63) & ~_MIN_KEY)) & ~_ROW_MASK) | row  # type: ignore[return-value]


@jit()
def _optimize_dual(
    kernel: Floats, diagonal: Floats, low: Floats, high: Floats, b: Floats, gradient: Floats
) -> None:
    """Optimise `b` in place, keeping `gradient` equal to y - K.b."""
    n = len(b)
    i = 0
    j = 0
    step = 0.0
    for _ in range(_STEPS_PER_SAMPLE * n):
        row_i = kernel[i]
        row_j = kernel[j]
        best = _MIN_KEY
        for t in range(n):
            gradient[t] -= step * (np.float64(row_i[t]) - row_j[t])
            key = _pack_sort_key(gradient[t], t)
            best = max(best, key if b[t] < high[t] else _MIN_KEY)
        if best == _MIN_KEY:
            return
        i = best & _ROW_MASK
        row_i = kernel[i]
        gradient_i = gradient[i]
        diagonal_i = diagonal[i]
        best = _MIN_KEY
        violation_count = 0
        for t in range(n):
            gap = gradient_i - gradient[t]
            key = _pack_sort_key(gap * gap / max(diagonal_i + diagonal[t] - 2 * row_i[t], 1e-12), t)
            free = b[t] > low[t]
            best = max(best, key if free & (gap > 0) else _MIN_KEY)
            violation_count += free & (gap > _TOLERANCE)
        if violation_count == 0:
            return
        j = best & _ROW_MASK
        slack_i = high[i] - b[i]
        slack_j = b[j] - low[j]
        step = min(
            (gradient_i - gradient[j]) / max(diagonal_i + diagonal[j] - 2 * row_i[j], 1e-12), slack_i, slack_j
        )
        b[i] = high[i] if step == slack_i else b[i] + step
        b[j] = low[j] if step == slack_j else b[j] - step


@jit()
def _compute_intercept(low: Floats, high: Floats, b: Floats, gradient: Floats) -> float:
    total = 0.0
    free = 0
    floor = -np.inf
    ceiling = np.inf
    for t in range(len(b)):
        if low[t] < b[t] < high[t]:
            total = total + gradient[t]
            free = free + 1
        elif b[t] < high[t]:
            floor = max(floor, gradient[t])
        else:
            ceiling = min(ceiling, gradient[t])
    return total / free if free else (floor + ceiling) / 2


@jit()
def _solve_path(kernel: Floats, y: Floats, weight: Floats, costs: Floats) -> tuple[Floats, Floats]:
    n = len(y)
    coefs = np.empty((len(costs), n))
    intercepts = np.empty(len(costs))
    low = np.empty(n)
    high = np.empty(n)
    diagonal = np.empty(n)
    gradient = y.copy()
    b = y * weight * costs[0]  # balanced weights make this corner feasible, and optimal for a small cost
    for s in range(n):
        diagonal[s] = kernel[s, s]
        for t in range(n):
            gradient[t] -= b[s] * kernel[s, t]
    for c in range(len(costs)):
        linear = 0.0
        quadratic = 1e-300
        for t in range(n):
            linear = linear + y[t] * b[t]
            quadratic = quadratic + b[t] * (y[t] - gradient[t])
        ratio = costs[c] / costs[max(c - 1, 0)]
        scale = min(ratio, linear / quadratic) if quadratic > 0 else ratio  # the best feasible multiple of b
        for t in range(n):
            bound = y[t] * weight[t] * costs[c]
            low[t] = min(bound, 0.0)
            high[t] = max(bound, 0.0)
            b[t] = bound if abs(b[t] * scale) > abs(bound) * (1 - 1e-12) else b[t] * scale
            gradient[t] = y[t] - scale * (y[t] - gradient[t])
        _optimize_dual(kernel, diagonal, low, high, b, gradient)
        intercepts[c] = _compute_intercept(low, high, b, gradient)
        for t in range(n):
            coefs[c, t] = b[t]
    return coefs, intercepts


def solve_cost_path(kernel: Floats, label: Ints, costs: Floats) -> tuple[Floats, Floats]:
    """Solve the SVM at each cost, with class weights inversely proportional to class size.

    Parameters
    ----------
    kernel : float array, shape (n, n)
    label : int array of 0 and 1, shape (n,), containing both classes
    costs : increasing float array, shape (cost_count,)

    Returns
    -------
    coefs, shape (cost_count, n), and intercepts, shape (cost_count,); a score is K @ coef + intercept
    """
    positive = label == 1
    positive_fraction = np.count_nonzero(positive) / len(label)
    weight = np.where(positive, 0.5 / positive_fraction, 0.5 / (1 - positive_fraction))
    return _solve_path(np.ascontiguousarray(kernel, np.float32), np.where(positive, 1.0, -1.0), weight, costs)
