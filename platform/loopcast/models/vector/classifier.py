"""The interface of classifiers of feature vectors."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from loopcast.core.state import State
from loopcast.core.types import Floats, Ints
from loopcast.models.base import Params

_MAX_BLOCK_VALUE_COUNT = 2**21  # values in one temporary array


class GridFit(Protocol):
    """A classifier fitted at each entry of a grid. The entries share computation when scoring."""

    def score_grid(self, x: Floats) -> Floats:
        """Score each row of `x` on a logit-like scale; shape (row_count, entry_count)."""

    def to_state(self, entry: int) -> State: ...


@dataclass(frozen=True)
class Classifier:
    """`fit(x, y, grid, seed)` takes standardised float32 rows and labels of 0 and 1."""

    grid: Sequence[Params]  # simplest first
    fit: Callable[[Floats, Ints, Sequence[Params], int], GridFit]
    load: Callable[[State], GridFit]  # one entry
    estimate_seconds: Callable[[int, int], float]  # of a fit to so many rows and columns, roughly
    uses_gpu: bool = False


class DecisionFunction(Protocol):
    def score(self, x: Floats) -> Floats: ...

    def to_state(self) -> State: ...


@dataclass(frozen=True)
class IndependentFits:
    """A `GridFit` whose entries are scored independently."""

    functions: Sequence[DecisionFunction]

    def score_grid(self, x: Floats) -> Floats:
        return np.stack([rule.score(x) for rule in self.functions], axis=1)

    def to_state(self, entry: int) -> State:
        return self.functions[entry].to_state()


def iter_row_blocks(row_count: int, width: int) -> Iterator[slice]:
    """Yield at least one row slice, each small enough for a temporary array with `width` columns."""
    step = max(_MAX_BLOCK_VALUE_COUNT // max(width, 1), 1)
    return (slice(start, start + step) for start in range(0, max(row_count, 1), step))


def compute_vote_log_odds(positive_fraction: Floats, vote_count: int | Ints) -> Floats:
    """Compute the logit of a vote fraction, with half a vote added to each class to keep it finite."""
    return np.asarray(
        np.log((positive_fraction * vote_count + 0.5) / ((1 - positive_fraction) * vote_count + 0.5))
    )
