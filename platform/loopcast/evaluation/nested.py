"""Nested cross-validation of any model, one outer fold at a time."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from loopcast.core.groups import group_rows_by_key
from loopcast.core.samples import Samples
from loopcast.core.state import FeatureCache
from loopcast.core.types import Floats, Ints
from loopcast.evaluation.folds import Folds, assign_folds
from loopcast.evaluation.metrics import compute_aucs
from loopcast.models.base import FittedModel, Model

_MIN_REUSED_FIT_SAMPLE_COUNT = 2_000  # with fewer, leaving out the inner fold would cost accuracy


@dataclass(frozen=True)
class InnerFoldSettings:
    """How the inner folds are assigned: the split rule, the fold count and the seed."""

    split: str = "blocked"
    folds: int = 5
    seed: int = 0


@dataclass(frozen=True)
class OuterFold:
    """The result of one outer fold.

    `scores` has shape (grid_size, len(test)). The best grid entry was selected without `test`, and `fitted`
    is the model at that entry. `inner_auc` is its mean AUC on the inner folds, or NaN if there were none.
    """

    test: Samples
    scores: Floats
    best_grid_index: int
    fitted: FittedModel
    inner_auc: float


def evaluate_outer_fold(
    model: Model,
    samples: Samples,
    folds: Folds,
    fold: int,
    tuning: InnerFoldSettings,
    feature_cache: FeatureCache,
) -> OuterFold | None:
    """Tune, fit and score fold number `fold` of `folds`.

    Return None if the fold holds nothing out, or if its training samples have only one class.
    """
    train = samples.take(folds.get_training_mask(fold))
    test = samples.take(folds.get_test_mask(fold))
    if not len(test) or not has_both_classes(train):
        return None
    best_index, inner_auc, fits = _select_grid_entry(model, train, tuning, feature_cache)
    if not fits or not is_inner_fit_reused(model, len(train)):
        fits = model.fit(train, model.grid, feature_cache)
    scores = _score_grid(model, fits, test, feature_cache)
    return OuterFold(test, scores, best_index, fits[best_index], inner_auc)


def is_inner_fit_reused(model: Model, training_sample_count: int) -> bool:
    """Return whether an outer fold is scored by its inner fit, as in early stopping on a validation set."""
    return model.tags.reuses_inner_fit and training_sample_count >= _MIN_REUSED_FIT_SAMPLE_COUNT


def _select_grid_entry(
    model: Model, train: Samples, tuning: InnerFoldSettings, feature_cache: FeatureCache
) -> tuple[int, float, Sequence[FittedModel]]:
    """Return the grid index with the best mean AUC on inner folds of `train`, that AUC, and the last fits."""
    if len(model.grid) == 1:
        return 0, np.nan, ()
    inner_folds = assign_folds(train, tuning.split, tuning.folds, tuning.seed, feature_cache)
    results = []
    fits: Sequence[FittedModel] = ()
    for fold in range(tuning.folds):
        inner_train = train.take(inner_folds.get_training_mask(fold))
        inner_test = train.take(inner_folds.get_test_mask(fold))
        if has_both_classes(inner_train) and has_both_classes(inner_test):
            fits = model.fit(inner_train, model.grid, feature_cache)
            scores = _score_grid(model, fits, inner_test, feature_cache)
            results.append((inner_test.task, inner_test.label, scores))
            if len(results) == model.tags.inner_fold_count:
                break
    return *find_best_grid_entry(results, len(model.grid)), fits


def find_best_grid_entry(folds: Iterable[tuple[Ints, Ints, Floats]], grid_size: int) -> tuple[int, float]:
    """Return the index of the grid entry with the best mean AUC over tasks and folds, and that AUC.

    Parameters
    ----------
    folds : for each fold, `task` and `label` of shape (n,), and scores of shape (grid_size, n)

    A tie goes to the first, simplest entry. If no AUC is defined, the middle entry is returned, with NaN.
    """
    auc_rows = [
        compute_aucs(label[rows], scores[:, rows])
        for task, label, scores in folds
        for rows in group_rows_by_key(task)
    ]
    valid_rows = [row for row in auc_rows if not np.isnan(row[0])]
    if not valid_rows:
        return grid_size // 2, np.nan
    mean_aucs = np.mean(valid_rows, axis=0).round(12)
    return int(mean_aucs.argmax()), float(mean_aucs.max())


def has_both_classes(samples: Samples) -> bool:
    """Return whether `samples` has both positives and negatives."""
    return 0 < int(np.count_nonzero(samples.label)) < len(samples)


def _score_grid(
    model: Model, fits: Sequence[FittedModel], test: Samples, feature_cache: FeatureCache
) -> Floats:
    scores = np.array([fit.score(test, feature_cache) for fit in fits], np.float64)
    if not np.isfinite(scores).all():
        raise ArithmeticError(f"{model.name} gave scores that are not finite")
    return scores
