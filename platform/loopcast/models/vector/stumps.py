"""Discrete AdaBoost on stumps. Columns are sorted once, where scikit-learn sorts them in every round."""

import numpy as np

from loopcast.core.jit import jit
from loopcast.core.types import Floats, Ints
from loopcast.models.vector.trees import LEAF, Tree

_STUMP_CHILDREN = np.array([[1, 2], [LEAF, LEAF], [LEAF, LEAF]])
_MIN_WEIGHT = float(np.finfo(np.float64).eps)


@jit()
def _find_best_split(values: Floats, order: Ints, signed_weights: Floats) -> tuple[int, float]:
    """Return the column and the threshold with the lowest weighted Gini impurity.

    `values[column]` is sorted, and `order[column]` has its rows. A weight has the sign of its row's class.
    If every column is constant, all rows are at the threshold.
    """
    total = signed_total = 0.0
    for weight in signed_weights:
        total += abs(weight)
        signed_total += weight
    best_column, best_threshold, best_purity = 0, np.float64(values[0, 0]), -1.0
    for column in range(len(values)):
        left = signed_left = 0.0
        for i in range(values.shape[1] - 1):
            weight = signed_weights[order[column, i]]
            left += abs(weight)
            signed_left += weight
            right = max(total - left, _MIN_WEIGHT)
            purity = signed_left**2 / left + min((signed_total - signed_left) ** 2 / right, right)
            if purity > best_purity and values[column, i] < values[column, i + 1]:
                best_column, best_purity = column, purity
                best_threshold = (np.float64(values[column, i]) + values[column, i + 1]) / 2
    return best_column, best_threshold


def boost_stumps(x: Floats, y: Ints, round_count: int) -> list[Tree]:
    """Fit at most `round_count` stumps. A leaf's value is its stump's weight, signed by its class.

    Boosting stops at a stump without errors, or at one that is no better than chance, whose weight is 0.
    """
    order = np.argsort(x.T, axis=1).astype(np.uint32, order="C")
    values = np.ascontiguousarray(np.take_along_axis(x.T, order, axis=1))
    signs = np.where(y > 0, 1.0, -1.0)
    weights = np.ones(len(y))
    stumps = []
    for _ in range(round_count):
        weights = np.maximum(weights / weights.sum(), _MIN_WEIGHT)
        column, threshold = _find_best_split(values, order, signs * weights)
        leaves = 1 + (x[:, column] > np.float64(threshold))
        votes = np.where(np.bincount(leaves, signs * weights, 3) > 0, 1.0, -1.0)
        is_wrong = votes[leaves] != signs
        error = min(weights[is_wrong].sum() / weights.sum(), 0.5)
        stump_weight = np.log((1 - error) / error) if error else 1.0
        stumps.append(Tree(_STUMP_CHILDREN, np.full(3, column), np.full(3, threshold), stump_weight * votes))
        if error in (0, 0.5):
            break
        weights[is_wrong] *= (1 - error) / error
    return stumps
