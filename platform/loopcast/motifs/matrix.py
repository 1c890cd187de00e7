"""A motif's log-odds matrix, the null distribution of its scores, and its stored form."""

from collections.abc import Callable, Sequence
from functools import wraps
from weakref import WeakKeyDictionary

import numpy as np

from loopcast.core.motif import Motif
from loopcast.core.state import State
from loopcast.core.types import Floats

_STEPS_PER_BIT = 128  # scores are multiples of 1/128 bit, so float32 adds them exactly in any order


def cache_by_motif[T](compute: Callable[[Motif], T]) -> Callable[[Motif], T]:
    """Keep the result of `compute` for as long as its motif exists, however many motifs there are."""
    results: WeakKeyDictionary[Motif, T] = WeakKeyDictionary()

    @wraps(compute)
    def get_result(motif: Motif) -> T:
        if motif not in results:
            results[motif] = compute(motif)
        return results[motif]

    return get_result


@cache_by_motif
def compute_log_odds_matrix(motif: Motif) -> Floats:
    """Return the score in bits of each position and base against a uniform background, shape (width, 4)."""
    return np.asarray(np.round(np.log2(4 * motif.probabilities) * _STEPS_PER_BIT) / _STEPS_PER_BIT)


@cache_by_motif
def _compute_survival_function(motif: Motif) -> tuple[float, Floats]:
    """Return the minimum score, and P(score >= each step from it) in uniform random sequence."""
    steps = np.rint(compute_log_odds_matrix(motif) * _STEPS_PER_BIT).astype(np.int64)
    probabilities = np.ones(1)
    for column in steps - steps.min(axis=1, keepdims=True):
        convolved = np.zeros(len(probabilities) + column.max())
        for step in column:
            convolved[step : step + len(probabilities)] += probabilities / 4
        probabilities = convolved
    return steps.min(axis=1).sum() / _STEPS_PER_BIT, np.cumsum(probabilities[::-1])[::-1]


def compute_significance(motif: Motif, scores: Floats) -> Floats:
    """Return -log10 p of `scores` in bits, for one position and strand; 0 for a score of -inf."""
    min_score, survival = _compute_survival_function(motif)
    steps = np.clip((scores - min_score) * _STEPS_PER_BIT, 0, len(survival) - 1).astype(np.int64)
    return np.asarray(-np.log10(np.maximum(survival[steps], 1e-300)))


def compute_score_threshold(motif: Motif, p_value: float) -> float:
    """Return the lowest score in bits whose p-value is at most `p_value`, or else the maximum score."""
    min_score, survival = _compute_survival_function(motif)
    return min_score + min(int((survival > p_value).sum()), len(survival) - 1) / _STEPS_PER_BIT


def serialize_motifs(motifs: Sequence[Motif], role: str = "motif") -> State:
    """Return the stored form of `motifs`, under keys that begin with `role`."""
    return {
        f"{role}_names": [motif.name for motif in motifs],
        f"{role}_widths": [motif.width for motif in motifs],
        f"{role}_probabilities": np.concatenate(
            [np.empty((0, 4)), *(motif.probabilities for motif in motifs)]
        ),
    }


def deserialize_motifs(state: State, role: str = "motif") -> tuple[Motif, ...]:
    """Restore the first motifs that `serialize_motifs` wrote under any prefix of `state`, if any."""
    for key in state:
        if key.endswith(f"{role}_names"):
            prefix = key.removesuffix("names")
            matrices = np.split(
                state[f"{prefix}probabilities"], np.cumsum(state[f"{prefix}widths"], dtype=int)
            )
            return tuple(map(Motif, state[key], matrices, strict=False))
    return ()
