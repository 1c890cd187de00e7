"""SVMs on the ODH kernel: single-locus, multitask and pairwise."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from loopcast.core.input_regions import get_sequence_regions
from loopcast.core.samples import Samples
from loopcast.core.state import FeatureCache, SequenceLoader, State
from loopcast.core.types import Floats
from loopcast.kernels.kernel import compute_kernel
from loopcast.kernels.params import OdhParams
from loopcast.models import smo
from loopcast.models.base import InputRequirements, ModelTags, Params, SavedFit
from loopcast.models.dual_scorer import DualScorer, get_kernel_requirements
from loopcast.models.kernel_rules import MULTITASK, compute_sample_kernel

COSTS = tuple({"C": 10.0**power} for power in range(-3, 4))
MAX_MULTITASK_SAMPLE_COUNT = 8_000  # one matrix over this many is 256 MB


@dataclass(eq=False)
class _CostPath:
    """The solutions of one training set at every cost, which score samples in one matrix product."""

    model: KernelSVM
    train: Samples
    cosines: Floats
    coefs: Floats
    intercepts: Floats
    _cached_scores: tuple[Samples, Floats] | None = field(default=None, init=False)

    def score_grid(self, samples: Samples) -> Floats:
        if self._cached_scores is None or self._cached_scores[0] is not samples:
            between = self.model.compute_sample_kernel(self.cosines, samples, self.train)
            self._cached_scores = samples, self.coefs @ between.T + self.intercepts[:, None]
        return self._cached_scores[1]


@dataclass(frozen=True)
class _FittedSVM:
    path: _CostPath
    entry: int

    @property
    def requirements(self) -> InputRequirements:
        return get_kernel_requirements(self.path.model.odh, self.path.model.rule)

    def get_input_regions(self, samples: Samples) -> pd.DataFrame:
        return get_sequence_regions(samples, include_first=self.requirements.reads_first_sequence)

    def score(self, samples: Samples, feature_cache: FeatureCache | None = None) -> Floats:
        train = self.path.train
        if samples.sequences is train.sequences:
            return np.asarray(self.path.score_grid(samples)[self.entry])
        sequences = train.sequences
        saved = SavedFit(samples.tasks, self.to_state())
        scorer = self.path.model.load([saved], lambda ids: sequences.take(np.isin(sequences.ids, ids)))
        return scorer.score(samples)

    def to_state(self) -> State:
        train = self.path.train
        coef = self.path.coefs[self.entry]
        support = coef != 0
        ids = train.sequences.ids
        return {
            "first": ids[train.first[support]],
            "second": ids[train.second[support]],
            "coef": coef[support],
            "intercept": float(self.path.intercepts[self.entry]),
        }


@dataclass(frozen=True)
class KernelSVM:
    """A C-SVM whose sample kernel is `rule` applied to the cosine ODH kernel."""

    name: str
    odh: OdhParams
    rule: int
    grid: Sequence[Params] = COSTS

    @property
    def tags(self) -> ModelTags:
        joint = MAX_MULTITASK_SAMPLE_COUNT if self.rule == MULTITASK else None
        return ModelTags(max_joint_sample_count=joint, kernel=self.odh, min_length=self.odh.k, is_linear=True)

    def compute_sample_kernel(self, cosines: Floats, rows: Samples, columns: Samples) -> Floats:
        """Compute the kernel between two sets of samples from their sequences' `cosines`."""
        return compute_sample_kernel(
            self.rule, cosines, rows.first, rows.second, columns.first, columns.second
        )

    def fit(self, train: Samples, grid: Sequence[Params], feature_cache: FeatureCache) -> list[_FittedSVM]:
        cosines = feature_cache.get(
            self.odh.key, lambda: compute_kernel(train.sequences, None, self.odh).astype(np.float32)
        )
        costs = np.array([params["C"] for params in grid], np.float64)
        coefs, intercepts = smo.solve_cost_path(
            self.compute_sample_kernel(cosines, train, train), train.label, costs
        )
        path = _CostPath(self, train, cosines, coefs, intercepts)
        return [_FittedSVM(path, entry) for entry in range(len(grid))]

    def load(self, saved: Sequence[SavedFit], sequence_loader: SequenceLoader) -> DualScorer:
        return DualScorer(self.odh, self.rule, saved, sequence_loader)

    def estimate_seconds(self, sample_count: int, base_count: int) -> float:
        return 2.5e-4 + 8e-9 * sample_count**2
