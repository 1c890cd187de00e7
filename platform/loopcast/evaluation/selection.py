"""Incremental feature selection in order of F-score."""

from collections.abc import Sequence
from typing import Protocol, TypeGuard, runtime_checkable

import numpy as np
import pandas as pd

from loopcast.core.errors import InputError
from loopcast.core.samples import Samples
from loopcast.core.state import FeatureCache
from loopcast.core.types import Floats, Ints
from loopcast.evaluation.metrics import compute_auc
from loopcast.models.base import Model, Params
from loopcast.models.vector.catalogue import FeatureSet
from loopcast.models.vector.classifier import GridFit
from loopcast.models.vector.model import StandardScaler


@runtime_checkable
class HasFeatureVectors(Model, Protocol):
    """An optional protocol of a `Model` that encodes samples as vectors, and classifies those."""

    @property
    def features(self) -> FeatureSet: ...

    def fit_classifier(
        self, x: Floats, label: Ints, grid: Sequence[Params]
    ) -> tuple[StandardScaler, GridFit]:
        """Fit a scaler and the classifier to encoded rows `x`, shape (sample_count, column_count)."""


def has_features(model: Model) -> TypeGuard[HasFeatureVectors]:
    """Return whether a model has feature vectors to select and embed. Kernel SVMs and controls have none."""
    return isinstance(model, HasFeatureVectors)


def require_features(model: Model) -> HasFeatureVectors:
    """Return `model`, or raise `InputError` if it has no feature vectors."""
    if not has_features(model):
        raise InputError(
            f"{model.name} has no feature vectors. Choose a model such as word2vec-cnn or tnc-rf."
        )
    return model


def compute_f_scores(features: Floats, label: Ints) -> Floats:
    """Return the F-score of each column of `features`, shape (sample_count, feature_count).

    That is the squared distances of the two class means from the overall mean, over the sum of the variances.
    """
    between_class, within_class = np.zeros((2, features.shape[1]))
    overall_mean = features.mean(axis=0, dtype=np.float64)
    for rows in (features[label == 0], features[label == 1]):
        between_class += np.square(rows.mean(axis=0, dtype=np.float64) - overall_mean)
        within_class += rows.var(axis=0, dtype=np.float64, ddof=min(len(rows) - 1, 1))
    return np.asarray(between_class / np.maximum(within_class, 1e-20))


def get_feature_counts(column_count: int) -> list[int]:
    """Return 1, 2, 4, 8 and so on, ending with `column_count`."""
    return [2**power for power in range((column_count - 1).bit_length())] + [column_count]


def select_features(model: Model, train: Samples, test: Samples, feature_cache: FeatureCache) -> pd.DataFrame:
    """Return n_features, auc, feature (the last one added) and its f_score, for one outer fold.

    The encoder and the ranking see `train` alone. Each feature count refits the model's classifier at the
    middle entry of its grid, and is scored on `test`. The feature cache belongs to `train.sequences`.
    """
    vector_model = require_features(model)
    encoding = vector_model.features.encoder.fit(train, feature_cache)
    training_features = encoding.transform(train, feature_cache)
    test_features = encoding.transform(
        test, feature_cache if test.sequences is train.sequences else FeatureCache()
    )
    scores = compute_f_scores(training_features, train.label)
    ranking = np.argsort(-scores, kind="stable")
    rows = []
    for feature_count in get_feature_counts(len(ranking)):
        columns = np.sort(ranking[:feature_count])  # a CNN reads neighbouring columns
        last_column = ranking[feature_count - 1]
        scaler, fits = vector_model.fit_classifier(
            training_features[:, columns], train.label, [vector_model.grid[len(vector_model.grid) // 2]]
        )
        score = fits.score_grid(scaler(test_features[:, columns]))[:, 0]
        rows.append(
            (feature_count, compute_auc(test.label, score), encoding.names[last_column], scores[last_column])
        )
    return pd.DataFrame(rows, columns=["n_features", "auc", "feature", "f_score"])
