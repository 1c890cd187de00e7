"""Gaussian naive Bayes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from loopcast.core.state import State
from loopcast.core.types import Floats, Ints
from loopcast.models.base import Params
from loopcast.models.vector.classifier import Classifier, IndependentFits


@dataclass(frozen=True)
class GaussianNaiveBayes:
    """`means` and `variances` have shape (2, columns): negatives, then positives."""

    means: Floats
    variances: Floats
    prior: float  # log odds

    def to_state(self) -> State:
        return {"means": self.means, "variances": self.variances, "prior": self.prior}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(means=state["means"], variances=state["variances"], prior=state["prior"])

    def score(self, x: Floats) -> Floats:
        """Return the arcsinh of the log odds, which reach thousands when columns are correlated."""
        negative, positive = (
            np.square(x - mean) @ (1 / variance) + np.log(variance).sum()
            for mean, variance in zip(self.means, self.variances, strict=True)
        )
        return np.asarray(np.arcsinh((negative - positive) / 2 + self.prior))


def _fit_naive_bayes(x: Floats, y: Ints, grid: Sequence[Params], seed: int) -> IndependentFits:
    classes = [x[y == label] for label in (0, 1)]
    means = np.stack([rows.mean(axis=0, dtype=np.float64) for rows in classes])
    variances = np.stack([rows.var(axis=0, dtype=np.float64) for rows in classes])
    prior = float(np.log(len(classes[1]) / len(classes[0])))
    return IndependentFits(
        [GaussianNaiveBayes(means, variances + params["smoothing"], prior) for params in grid]
    )


NAIVE_BAYES = Classifier(
    grid=[{"smoothing": smoothing} for smoothing in (10.0, 1.0, 0.01)],
    fit=_fit_naive_bayes,
    load=lambda state: IndependentFits([GaussianNaiveBayes.from_state(state)]),
    estimate_seconds=lambda rows, columns: 2e-8 * rows * columns,
)
