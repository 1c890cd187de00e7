"""Ridge regression on the labels, which is a regularised linear discriminant."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from loopcast.core.state import State
from loopcast.core.types import Floats, Ints
from loopcast.models.base import Params
from loopcast.models.vector.classifier import Classifier, IndependentFits


@dataclass(frozen=True)
class LinearFunction:
    slopes: Floats
    intercept: float

    def to_state(self) -> State:
        return {"slopes": self.slopes, "intercept": self.intercept}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(slopes=state["slopes"], intercept=state["intercept"])

    def score(self, x: Floats) -> Floats:
        return np.asarray(x @ self.slopes + self.intercept)


def _fit_ridge(x: Floats, y: Ints, grid: Sequence[Params], seed: int) -> IndependentFits:
    """The penalty is per column. Scores approximate the log odds to first order around the base rate."""
    x = x.astype(np.float64)
    positive_fraction = y.mean()
    target = (y - positive_fraction) / (positive_fraction * (1 - positive_fraction))
    is_wide = x.shape[1] > len(x)
    gram, right_hand_side = (x @ x.T, target) if is_wide else (x.T @ x, x.T @ target)
    functions = []
    for params in grid:
        solution = np.linalg.solve(gram + params["penalty"] * x.shape[1] * np.eye(len(gram)), right_hand_side)
        functions.append(
            LinearFunction(
                x.T @ solution if is_wide else solution,
                float(np.log(positive_fraction / (1 - positive_fraction))),
            )
        )
    return IndependentFits(functions)


RIDGE = Classifier(
    grid=[{"penalty": 5.0}],  # on Hi-C loci, choosing it on inner folds does worse than fixing it
    fit=_fit_ridge,
    load=lambda state: IndependentFits([LinearFunction.from_state(state)]),
    estimate_seconds=lambda rows, columns: 0.001 + 1e-10 * rows * columns * min(rows, columns),
)
