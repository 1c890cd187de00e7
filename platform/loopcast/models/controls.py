"""Controls: models that read only covariates such as distance. Each is a per-task logistic regression."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from loopcast.core.composition import compute_gc_content
from loopcast.core.input_regions import get_sequence_regions
from loopcast.core.intervals import compute_midpoints
from loopcast.core.samples import SampleKind, Samples
from loopcast.core.state import FeatureCache, SequenceLoader, State
from loopcast.core.types import Floats, Ints
from loopcast.models.base import CONTROL_TAGS, InputRequirements, ModelTags, Params, PerTaskScorer, SavedFit
from loopcast.models.logistic import fit_logistic
from loopcast.models.loops.rules import RULES, RuleControl
from loopcast.models.position import PositionControl

type _Covariate = Callable[[Samples, FeatureCache], list[Floats]]
_RIDGE = 1.0


def _get_varying_sides(samples: Samples) -> list[Ints]:
    """Get the sequence rows of the sides that vary within a task."""
    return [samples.second] if samples.kind == "locus" else [samples.first, samples.second]


def _get_sorted_side_values(samples: Samples, values: Floats) -> list[Floats]:
    """Look up per-sequence `values` for each varying side, sorted so that anchor order has no effect."""
    return list(np.sort([values[side] for side in _get_varying_sides(samples)], axis=0))


def _compute_log_distance(samples: Samples, feature_cache: FeatureCache) -> list[Floats]:
    centres = feature_cache.get("midpoints", lambda: compute_midpoints(samples.sequences.regions))
    return [np.log1p(np.abs(centres[samples.second] - centres[samples.first]))]


def _compute_log_lengths(samples: Samples, feature_cache: FeatureCache) -> list[Floats]:
    return _get_sorted_side_values(samples, np.log1p(samples.sequences.lengths))


def _compute_gc_contents(samples: Samples, feature_cache: FeatureCache) -> list[Floats]:
    return _get_sorted_side_values(
        samples, feature_cache.get("gc", lambda: compute_gc_content(samples.sequences))
    )


_COVARIATES: dict[str, _Covariate] = {
    "distance": _compute_log_distance,
    "length": _compute_log_lengths,
    "gc": _compute_gc_contents,
}


@dataclass(frozen=True)
class _LabelMemory:
    """For each sequence: the sum of its training label residuals, and its number of occurrences."""

    surplus: Floats
    seen: Ints

    def recall(self, samples: Samples, own_residuals: Floats | None = None) -> Floats:
        """Sum the shrunken mean residuals of each sample's sequences, excluding any `own_residuals`."""
        excluded_residual = 0.0 if own_residuals is None else own_residuals
        excluded_count = 0 if own_residuals is None else 1
        return np.asarray(
            sum(
                (self.surplus[s] - excluded_residual) / (self.seen[s] - excluded_count + 1)
                for s in _get_varying_sides(samples)
            )
        )


class _CovariateScorer:
    """The input requirements that all covariates share."""

    @property
    def requirements(self) -> InputRequirements:
        return InputRequirements()

    def get_input_regions(self, samples: Samples) -> pd.DataFrame:
        return get_sequence_regions(samples, include_first=samples.kind == "pairs")


@dataclass(frozen=True)
class _FittedControl(_CovariateScorer):
    control: Control
    weights: Floats  # a row for each of the samples' tasks
    memory: _LabelMemory

    def score(self, samples: Samples, feature_cache: FeatureCache | None = None) -> Floats:
        if self.control.confounders == ("memory",):
            return self.memory.recall(samples)
        return _apply_weights(
            self.control.compute_features(samples, feature_cache, self.memory.recall(samples)),
            self.weights[samples.task],
        )

    def to_state(self) -> State:
        return {"weights": self.weights}


def _apply_weights(x: Floats, weights: Floats) -> Floats:
    return np.asarray((x * weights[..., :-1]).sum(axis=1) + weights[..., -1])


@dataclass(frozen=True)
class _LoadedControl(_CovariateScorer):
    """A restored control. It scores new regions, so its memory covariate is zero."""

    control: Control
    weights: Floats

    def score(self, samples: Samples, feature_cache: FeatureCache | None = None) -> Floats:
        return _apply_weights(
            self.control.compute_features(samples, feature_cache, np.zeros(len(samples))), self.weights
        )


@dataclass(frozen=True)
class Control:
    name: str
    confounders: tuple[str, ...]
    grid: Sequence[Params] = ({},)
    tags: ModelTags = CONTROL_TAGS

    def compute_features(
        self, samples: Samples, feature_cache: FeatureCache | None, memory_scores: Floats
    ) -> Floats:
        """Compute the covariate matrix, shape (sample_count, column_count), given the memory covariate."""
        feature_cache = feature_cache or FeatureCache()
        parts = (
            [memory_scores] if name == "memory" else _COVARIATES[name](samples, feature_cache)
            for name in self.confounders
        )
        return np.column_stack([column for part in parts for column in part])

    def fit(
        self, train: Samples, grid: Sequence[Params], feature_cache: FeatureCache
    ) -> list[_FittedControl]:
        train = train.take(np.argsort(train.task, kind="stable"))
        sizes = np.bincount(train.task, minlength=len(train.tasks))
        surplus = train.label - train.label.mean()
        n = len(train.sequences)
        sides = _get_varying_sides(train)
        memory = _LabelMemory(
            np.sum([np.bincount(side, surplus, n) for side in sides], axis=0),
            np.sum([np.bincount(side, minlength=n) for side in sides], axis=0),
        )
        x = self.compute_features(train, feature_cache, memory.recall(train, surplus).round(12))
        weights = np.zeros((len(sizes), x.shape[1] + 1))
        weights[sizes > 0] = self._fit_weights(x, train.label.astype(float), sizes[sizes > 0])
        return [_FittedControl(self, weights, memory)]

    def _fit_weights(self, x: Floats, label: Floats, sizes: Ints) -> Floats:
        """Fit each task's weights, with one distance slope shared by all tasks.

        Where negatives are matched for distance, a per-task slope would be anticorrelated with that of the
        held-out fold, and the control would score below chance.
        """
        if self.confounders[0] != "distance":
            return fit_logistic(x, label, sizes, _RIDGE)
        means = np.add.reduceat(x[:, 0], np.cumsum(sizes) - sizes) / sizes
        centred = x[:, 0] - means.repeat(sizes)
        slope = fit_logistic(centred[:, None], label, np.array([len(label)]), _RIDGE)[0, 0]
        other_weights = fit_logistic(x[:, 1:], label, sizes, _RIDGE, slope * centred)
        other_weights[:, -1] -= slope * means
        return np.column_stack([np.full(len(sizes), slope), other_weights])

    def load(self, saved: Sequence[SavedFit], sequence_loader: SequenceLoader) -> PerTaskScorer:
        rows = (row for tasks, state in saved for row in zip(tasks, state["weights"], strict=True))
        return PerTaskScorer({task: _LoadedControl(self, weights) for task, weights in rows})

    def to_definition(self) -> State:
        """Return the JSON definition that `build_control` reads."""
        return {"type": "logistic", "covariates": list(self.confounders)}

    def estimate_seconds(self, sample_count: int, base_count: int) -> float:
        return 1e-3 + 4e-7 * sample_count * len(self.confounders)


type AnyControl = Control | PositionControl | RuleControl


def build_control(name: str, definition: State) -> AnyControl:
    """Rebuild a control from the result of its `to_definition`.

    A run stores these definitions because the order of `covariates` is the column order of its saved weights.
    """
    if definition["type"] == "position":
        return PositionControl(name)
    if definition["type"] in RULES:
        return RuleControl(definition["type"])
    return Control(name, tuple(definition["covariates"]))


def make_controls(kind: SampleKind, has_coordinates: bool) -> list[Control | PositionControl]:
    """Build the controls for a run: distance needs coordinates, and position also needs a locus task."""
    names = tuple(name for name in (*_COVARIATES, "memory") if has_coordinates or name != "distance")
    single_covariate_controls = [Control(f"control-{name}", (name,)) for name in names]
    return [
        *single_covariate_controls,
        Control("control-all", names),
        *([PositionControl()] if has_coordinates and kind == "locus" else []),
    ]
