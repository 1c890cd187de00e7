"""A vector model: an encoder, a scaling and a classifier, each learned from the training samples alone."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from loopcast.core.samples import Samples
from loopcast.core.state import FeatureCache, SequenceLoader, State, add_state_prefix, extract_substate
from loopcast.core.types import Floats, Ints
from loopcast.features.encoder import Encoding
from loopcast.models.base import (
    InputRequirements,
    ModelOptions,
    ModelTags,
    Params,
    PerTaskScorer,
    SavedFit,
    Scorer,
)
from loopcast.models.vector.catalogue import CLASSIFIERS, FeatureSet, make_feature_set
from loopcast.models.vector.classifier import Classifier, GridFit

_MAX_BLOCK_VALUE_COUNT = 2**23  # feature values encoded at once when scoring


@dataclass(frozen=True)
class StandardScaler:
    """Standardizes columns to zero mean and unit variance. A constant training column becomes zero."""

    centre: Floats
    factor: Floats

    @classmethod
    def fit(cls, x: Floats) -> Self:
        centre = x.mean(axis=0, dtype=np.float64)
        deviation = x.std(axis=0, dtype=np.float64)
        factor = 1 / np.where(deviation > 1e-6 * np.abs(centre), deviation, np.inf)
        return cls(centre.astype(np.float32), factor.astype(np.float32))

    def to_state(self) -> State:
        return {"centre": self.centre, "factor": self.factor}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(centre=state["centre"], factor=state["factor"])

    def __call__(self, x: Floats) -> Floats:
        return np.ascontiguousarray((x - self.centre) * self.factor, np.float32)


@dataclass
class _Pipeline:
    """All grid entries of one fit. Scores are cached, since each entry is asked for the same samples."""

    encoding: Encoding
    scaling: StandardScaler
    fits: GridFit
    _cached_scores: tuple[Samples, Floats] | None = field(default=None, repr=False)

    def score_grid(self, samples: Samples, feature_cache: FeatureCache) -> Floats:
        last = self._cached_scores
        if last is not None and last[0] is samples:
            return last[1]
        step = _MAX_BLOCK_VALUE_COUNT // len(self.scaling.centre)
        parts = []
        for start in range(0, len(samples), step):
            x = self.encoding.transform(samples.take(slice(start, start + step)), feature_cache)
            parts.append(self.fits.score_grid(self.scaling(x)))
        scores = np.concatenate(parts)
        if scores.shape[1] > 1:
            self._cached_scores = samples, scores
        return scores


@dataclass(frozen=True)
class VectorFit:
    pipeline: _Pipeline
    entry: int
    min_length: int

    @property
    def requirements(self) -> InputRequirements:
        encoding = self.pipeline.encoding
        return InputRequirements(
            needs_genome=encoding.needs_genome,
            reads_first_sequence=encoding.paired,
            min_length=self.min_length,
        )

    def get_input_regions(self, samples: Samples) -> pd.DataFrame:
        return self.pipeline.encoding.get_input_regions(samples)

    def encode_samples(self, samples: Samples) -> Floats:
        return self.pipeline.encoding.transform(samples, FeatureCache())

    def score(self, samples: Samples, feature_cache: FeatureCache | None = None) -> Floats:
        if not len(samples):
            return np.empty(0)
        return self.pipeline.score_grid(samples, feature_cache or FeatureCache())[:, self.entry].astype(
            np.float64
        )

    def to_state(self) -> State:
        return (
            add_state_prefix("encoding", self.pipeline.encoding.to_state())
            | add_state_prefix("scaling", self.pipeline.scaling.to_state())
            | add_state_prefix("classifier", self.pipeline.fits.to_state(self.entry))
        )


@dataclass(frozen=True)
class VectorModel:
    features: FeatureSet
    classifier_name: str
    seed: int

    @property
    def name(self) -> str:
        return f"{self.features.name}-{self.classifier_name}"

    @property
    def classifier(self) -> Classifier:
        return CLASSIFIERS[self.classifier_name]

    @property
    def tags(self) -> ModelTags:
        return replace(self.features.tags, uses_gpu=self.classifier.uses_gpu)

    @property
    def grid(self) -> Sequence[Params]:
        return self.classifier.grid

    def fit_classifier(
        self, x: Floats, label: Ints, grid: Sequence[Params]
    ) -> tuple[StandardScaler, GridFit]:
        """Fit the scaler and the classifier to encoded rows `x`, shape (sample_count, column_count)."""
        scaling = StandardScaler.fit(x)
        return scaling, self.classifier.fit(scaling(x), label, grid, self.seed % 2**32)

    def fit(self, train: Samples, grid: Sequence[Params], feature_cache: FeatureCache) -> list[VectorFit]:
        encoding = self.features.encoder.fit(train, feature_cache)
        pipeline = _Pipeline(
            encoding, *self.fit_classifier(encoding.transform(train, feature_cache), train.label, grid)
        )
        return [VectorFit(pipeline, entry, self.tags.min_length) for entry in range(len(grid))]

    def load(self, saved: Sequence[SavedFit], sequence_loader: SequenceLoader) -> Scorer:
        fits: dict[str, Scorer] = {}
        for tasks, state in saved:
            encoding = self.features.encoder.load(extract_substate("encoding", state), sequence_loader)
            scaling = StandardScaler.from_state(extract_substate("scaling", state))
            pipeline = _Pipeline(
                encoding, scaling, self.classifier.load(extract_substate("classifier", state))
            )
            fits |= dict.fromkeys(tasks, VectorFit(pipeline, 0, self.tags.min_length))
        return PerTaskScorer(fits)

    def estimate_seconds(self, sample_count: int, base_count: int) -> float:
        return self.features.estimate_seconds(sample_count, base_count) + self.classifier.estimate_seconds(
            sample_count, self.features.column_count
        )


def make_vector_model(features: str, classifier: str, options: ModelOptions) -> VectorModel:
    """Build the model `<features>-<classifier>` from names that a job spec has validated."""
    return VectorModel(make_feature_set(features, options), classifier, options.seed)
