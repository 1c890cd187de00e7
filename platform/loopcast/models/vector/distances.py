"""Classifiers that compare a row with the training rows: nearest neighbours and the RBF SVM."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from loopcast.core.state import State
from loopcast.core.types import Floats, Ints
from loopcast.models.base import Params
from loopcast.models.vector.classifier import Classifier, compute_vote_log_odds, iter_row_blocks

_MAX_PRECOMPUTED_ROW_COUNT = 8_000  # rows whose kernel is held whole, in 512 MB


def _iter_distance_blocks(x: Floats, reference_rows: Floats) -> Iterator[Floats]:
    """Yield the mean squared differences between each block of `x` and all of `reference_rows`."""
    reference_rows = reference_rows.astype(np.float64)
    norms = np.einsum("ij,ij->i", reference_rows, reference_rows)
    for block in iter_row_blocks(len(x), len(reference_rows)):
        rows = x[block].astype(np.float64)
        distances = (-2 * rows) @ reference_rows.T
        distances += norms
        distances += np.einsum("ij,ij->i", rows, rows)[:, None]
        distances /= reference_rows.shape[1]
        yield distances


@dataclass(frozen=True)
class Neighbours:
    """k-nearest-neighbour voting for each k in `counts`. Rows tied with the k-th neighbour also vote."""

    known: Floats
    labels: Ints
    counts: Sequence[int]

    def score_grid(self, x: Floats) -> Floats:
        return np.concatenate(
            [self._count_votes(distances) for distances in _iter_distance_blocks(x, self.known)]
        )

    def _count_votes(self, distances: Floats) -> Floats:
        last = np.minimum(self.counts, len(self.known)) - 1
        nearest = np.sort(np.partition(distances, last.max(), axis=1)[:, : last.max() + 1], axis=1)
        positive = self.labels == 1
        scores = []
        for radius in nearest[:, last].T:
            is_neighbour = distances <= radius[:, None] + 1e-9
            votes = np.count_nonzero(is_neighbour, axis=1)
            scores.append(
                compute_vote_log_odds(np.count_nonzero(is_neighbour & positive, axis=1) / votes, votes)
            )
        return np.stack(scores, axis=1)

    def to_state(self, entry: int) -> State:
        return {"known": self.known, "labels": self.labels, "neighbours": self.counts[entry]}


NEAREST_NEIGHBOURS = Classifier(
    grid=[{"neighbours": count} for count in (45, 15, 5)],
    fit=lambda x, y, grid, seed: Neighbours(x, y, [params["neighbours"] for params in grid]),
    load=lambda state: Neighbours(state["known"], state["labels"], [state["neighbours"]]),
    estimate_seconds=lambda rows, columns: rows**2 * (3e-9 + 2e-11 * columns),
)


@dataclass(frozen=True)
class RadialSvms:
    """The kernel is exp(-mean squared difference); `coefs` has shape (support, entries)."""

    support: Floats
    coefs: Floats
    intercepts: Floats

    def score_grid(self, x: Floats) -> Floats:
        sums = [np.exp(-distances) @ self.coefs for distances in _iter_distance_blocks(x, self.support)]
        return np.asarray(np.concatenate(sums) + self.intercepts)

    def to_state(self, entry: int) -> State:
        used = self.coefs[:, entry] != 0
        coefs = self.coefs[used][:, [entry]]
        intercepts = self.intercepts[[entry]]
        return {"support": self.support[used], "coefs": coefs, "intercepts": intercepts}


def _fit_svms(x: Floats, y: Ints, grid: Sequence[Params], seed: int) -> RadialSvms:
    from sklearn.svm import SVC

    kernel = "rbf"
    rows = x
    if len(x) <= _MAX_PRECOMPUTED_ROW_COUNT:
        kernel = "precomputed"
        rows = np.empty((len(x), len(x)))
        for block, distances in zip(
            iter_row_blocks(len(x), len(x)), _iter_distance_blocks(x, x), strict=True
        ):
            np.exp(-distances, out=rows[block])
    coefs = np.zeros((len(x), len(grid)))
    intercepts = np.zeros(len(grid))
    for entry, params in enumerate(grid):
        svc = SVC(C=params["C"], kernel=kernel, gamma="auto", class_weight="balanced").fit(rows, y)
        coefs[svc.support_, entry] = svc.dual_coef_[0]
        intercepts[entry] = svc.intercept_[0]
    used = coefs.any(axis=1)
    return RadialSvms(x[used], coefs[used], intercepts)


RADIAL_SVM = Classifier(
    grid=[{"C": cost} for cost in (0.1, 1.0, 10.0)],
    fit=_fit_svms,
    load=lambda state: RadialSvms(state["support"], state["coefs"], state["intercepts"]),
    estimate_seconds=lambda rows, columns: 0.005 + rows**2 * (4e-8 + 5e-11 * columns),
)
