"""The position control: kernel smoothing of a locus's training labels along the genome."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from loopcast.core.input_regions import get_sequence_regions
from loopcast.core.intervals import compute_midpoints
from loopcast.core.jit import jit
from loopcast.core.samples import Samples
from loopcast.core.state import FeatureCache, SequenceLoader, State
from loopcast.core.types import Floats, Ints
from loopcast.models.base import CONTROL_TAGS, InputRequirements, ModelTags, Params, PerTaskScorer, SavedFit

_BANDWIDTH_DIVISOR = 50  # the bandwidth is a task's range of offsets divided by this


@jit()
def _smooth_residuals(
    query_offsets: Floats, task: Ints, training_offsets: Floats, residuals: Floats, ends: Ints
) -> Floats:
    """Per query, sum `residuals * exp(-distance / bandwidth)` over its task's sorted training offsets."""
    left_sums = residuals.copy()
    right_sums = residuals.copy()
    bandwidths = np.ones(len(ends))
    for t in range(len(ends)):
        low = ends[t - 1] if t else 0
        high = ends[t]
        if high > low:
            bandwidths[t] = max(
                (training_offsets[high - 1] - training_offsets[low]) / _BANDWIDTH_DIVISOR, 1.0
            )
        for i in range(low + 1, high):
            left_sums[i] += left_sums[i - 1] * np.exp(
                (training_offsets[i - 1] - training_offsets[i]) / bandwidths[t]
            )
        for i in range(high - 2, low - 1, -1):
            right_sums[i] += right_sums[i + 1] * np.exp(
                (training_offsets[i] - training_offsets[i + 1]) / bandwidths[t]
            )
    total = np.zeros(len(query_offsets))
    for s in range(len(query_offsets)):
        t = task[s]
        low = ends[t - 1] if t else 0
        high = ends[t]
        i = low + np.searchsorted(training_offsets[low:high], query_offsets[s])
        if i > low:
            total[s] += left_sums[i - 1] * np.exp(
                (training_offsets[i - 1] - query_offsets[s]) / bandwidths[t]
            )
        if i < high:
            total[s] += right_sums[i] * np.exp((query_offsets[s] - training_offsets[i]) / bandwidths[t])
    return total


def _compute_offsets(samples: Samples, feature_cache: FeatureCache | None) -> Floats:
    centres = (feature_cache or FeatureCache()).get(
        "midpoints", lambda: compute_midpoints(samples.sequences.regions)
    )
    return np.asarray(centres[samples.second] - centres[samples.first], np.float64)


@dataclass(frozen=True)
class _FittedPositionControl:
    """Training candidates sorted by task and offset from the locus, with labels minus their task's mean."""

    tasks: tuple[str, ...]
    offsets: Floats
    surplus: Floats
    ends: Ints

    @property
    def requirements(self) -> InputRequirements:
        return InputRequirements(reads_first_sequence=False)

    def get_input_regions(self, samples: Samples) -> pd.DataFrame:
        return get_sequence_regions(samples.take(slice(0)), include_first=False)  # it reads no bases

    def score(self, samples: Samples, feature_cache: FeatureCache | None = None) -> Floats:
        task = samples.task
        if samples.tasks != self.tasks:
            task = pd.Index(self.tasks).get_indexer(samples.tasks)[task]
        return _smooth_residuals(
            _compute_offsets(samples, feature_cache), task, self.offsets, self.surplus, self.ends
        )

    def to_state(self) -> State:
        return {"offsets": self.offsets, "surplus": self.surplus, "ends": self.ends}


@dataclass(frozen=True)
class PositionControl:
    name: str = "control-position"
    grid: Sequence[Params] = ({},)
    tags: ModelTags = CONTROL_TAGS

    def fit(
        self, train: Samples, grid: Sequence[Params], feature_cache: FeatureCache
    ) -> list[_FittedPositionControl]:
        offsets = _compute_offsets(train, feature_cache)
        sizes = np.bincount(train.task, minlength=len(train.tasks))
        rate = np.bincount(train.task, train.label, len(sizes)) / np.maximum(sizes, 1)
        order = np.lexsort((offsets, train.task))
        return [
            _FittedPositionControl(
                train.tasks, offsets[order], (train.label - rate[train.task])[order], np.cumsum(sizes)
            )
        ]

    def load(self, saved: Sequence[SavedFit], sequence_loader: SequenceLoader) -> PerTaskScorer:
        fits = [
            _FittedPositionControl(tasks, state["offsets"], state["surplus"], state["ends"])
            for tasks, state in saved
        ]
        return PerTaskScorer({task: fit for fit in fits for task in fit.tasks})

    def to_definition(self) -> State:
        """Return the JSON definition that `build_control` reads."""
        return {"type": "position"}

    def estimate_seconds(self, sample_count: int, base_count: int) -> float:
        return 2e-4 + 3e-7 * sample_count
