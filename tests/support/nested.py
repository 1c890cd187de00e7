"""Nested cross-validation of one task on a given kernel: loopcast's, and scikit-learn's on the same folds."""

import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from loopcast.core.state import FeatureCache
from loopcast.evaluation.folds import assign_folds
from loopcast.evaluation.metrics import compute_auc
from loopcast.evaluation.nested import InnerFoldSettings, evaluate_outer_fold


def run_loopcast_cv(model, samples, cosines, split):
    """Each outer fold's AUC and C."""
    feature_cache = FeatureCache({model.odh.key: cosines.astype(np.float32)})
    folds = assign_folds(samples, split, 5, 0, feature_cache)
    outers = [
        evaluate_outer_fold(model, samples, folds, fold, InnerFoldSettings(split), feature_cache)
        for fold in range(5)
    ]
    return [
        (compute_auc(o.test.label, o.scores[o.best_grid_index]), model.grid[o.best_grid_index]["C"])
        for o in outers
    ]


def make_index_pairs(samples, split):
    folds = assign_folds(samples, split, 5, 0)
    return [
        (np.flatnonzero(folds.get_training_mask(fold)), np.flatnonzero(folds.get_test_mask(fold)))
        for fold in range(5)
    ]


def run_sklearn_cv(model, samples, cosines, split):
    matrix = cosines[np.ix_(samples.second, samples.second)]
    results = []
    for train, test in make_index_pairs(samples, split):
        search = GridSearchCV(
            SVC(kernel="precomputed", class_weight="balanced"),
            {"C": [params["C"] for params in model.grid]},
            scoring="roc_auc",
            cv=make_index_pairs(samples.take(train), split),
        ).fit(matrix[np.ix_(train, train)], samples.label[train])
        results.append(
            (search.score(matrix[np.ix_(test, train)], samples.label[test]), search.best_params_["C"])
        )
    return results
