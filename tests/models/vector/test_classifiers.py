"""One contract for all classifiers, and each against the library that defines it."""

import numpy as np
import pytest
import xgboost
from scipy.special import expit
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from loopcast.evaluation.metrics import compute_auc
from loopcast.models.vector import classifier, distances
from loopcast.models.vector.catalogue import CLASSIFIERS
from loopcast.models.vector.ensembles import FOREST_SIZE, XGBOOST_SETTINGS
from support.vectors import make_blobs, save_and_load_state

X, Y = make_blobs(200, 4)
NEW, NEW_Y = make_blobs(200, 4, seed=1)
parametrize_classifiers = pytest.mark.parametrize("name", CLASSIFIERS)


def fit_and_score(name, x=X, y=Y, new=NEW, seed=0, **params):
    return CLASSIFIERS[name].fit(x, y, [params], seed).score_grid(new)[:, 0]


@parametrize_classifiers
def test_an_entry_scores_alike_in_a_grid_alone_and_restored(name):
    chosen = CLASSIFIERS[name]
    fits = chosen.fit(X, Y, chosen.grid, 0)
    together = fits.score_grid(NEW)
    assert compute_auc(NEW_Y, together[:, len(chosen.grid) // 2]) > 0.8
    for entry in (0, len(chosen.grid) - 1):
        np.testing.assert_allclose(fit_and_score(name, **chosen.grid[entry]), together[:, entry], atol=1e-9)
        restored = chosen.load(save_and_load_state(fits.to_state(entry)))
        np.testing.assert_allclose(restored.score_grid(NEW)[:, 0], together[:, entry], atol=1e-9)


@parametrize_classifiers
@pytest.mark.parametrize(
    "x", [X[:2], X[:30, :1], np.zeros((7, 4), np.float32), (Y[:9, None] * np.float32(2) - 1)]
)
def test_tiny_constant_and_separable_tasks_give_finite_scores(name, x):
    x, new = np.ascontiguousarray(x), np.ascontiguousarray(NEW[:, : x.shape[1]])
    assert np.isfinite(fit_and_score(name, x, Y[: len(x)], new, **CLASSIFIERS[name].grid[0])).all()


@pytest.mark.parametrize("name", ["knn", "svm", "mlp"])
def test_scores_do_not_depend_on_the_block_size(monkeypatch, name):
    expected_scores = fit_and_score(name, **CLASSIFIERS[name].grid[0])
    monkeypatch.setattr(classifier, "_MAX_BLOCK_VALUE_COUNT", 1_500)
    np.testing.assert_allclose(fit_and_score(name, **CLASSIFIERS[name].grid[0]), expected_scores, atol=1e-5)


def to_vote_fraction(logit, votes):
    return (expit(logit) * (votes + 1) - 0.5) / votes


def test_knn_matches_scikit_learn():
    expected = KNeighborsClassifier(15).fit(X, Y).predict_proba(NEW)[:, 1]
    np.testing.assert_allclose(to_vote_fraction(fit_and_score("knn", neighbours=15), 15), expected, atol=1e-9)


def test_knn_ties_do_not_favour_the_first_rows():
    same = np.zeros((40, 4), np.float32)
    assert not fit_and_score("knn", same, np.sort(Y[:40]), neighbours=5).any()


def test_naive_bayes_matches_scikit_learn():
    joint = GaussianNB().fit(X[:151], Y[:151]).predict_joint_log_proba(NEW)
    actual = np.sinh(fit_and_score("nb", X[:151], Y[:151], smoothing=0))
    np.testing.assert_allclose(actual, joint[:, 1] - joint[:, 0], atol=1e-4)


@pytest.mark.parametrize("max_row_count", [0, 1_000])
def test_svm_matches_scikit_learn(monkeypatch, max_row_count):
    monkeypatch.setattr(distances, "_MAX_PRECOMPUTED_ROW_COUNT", max_row_count)
    expected = SVC(gamma="auto").fit(X, Y).decision_function(NEW)
    np.testing.assert_allclose(fit_and_score("svm", C=1.0), expected, atol=5e-3)


@pytest.mark.parametrize("columns", [4, 50])
def test_ridge_matches_scikit_learn(columns):
    x, y = make_blobs(30, columns)
    expected = 4 * (Ridge(2.0 * columns).fit(x, y).predict(x) - 0.5)
    np.testing.assert_allclose(fit_and_score("ridge", x, y, x, penalty=2.0), expected, atol=1e-4)


def test_forest_matches_scikit_learn_whole_and_cut():
    forest = RandomForestClassifier(FOREST_SIZE, max_depth=20, min_samples_leaf=2, random_state=0).fit(X, Y)
    actual = to_vote_fraction(fit_and_score("rf", depth=20), FOREST_SIZE)
    np.testing.assert_allclose(actual, forest.predict_proba(NEW)[:, 1], atol=1e-9)
    cut = [
        [
            tree.tree_.value[np.flatnonzero(path)[:3][-1], 0, 1]
            for path in tree.decision_path(NEW[:9]).toarray()
        ]
        for tree in forest.estimators_
    ]
    np.testing.assert_allclose(
        to_vote_fraction(fit_and_score("rf", depth=2)[:9], FOREST_SIZE), np.mean(cut, axis=0)
    )


def test_adaboost_matches_scikit_learn():
    boost = AdaBoostClassifier(n_estimators=30, random_state=0).fit(X, Y)
    expected = boost.decision_function(NEW) * boost.estimator_weights_.sum() / 2
    np.testing.assert_allclose(fit_and_score("adaboost", rounds=30), expected, atol=1e-6)


def test_adaboost_matches_scikit_learn_on_tied_values():
    x = np.round(2 * X)
    boost = AdaBoostClassifier(n_estimators=200, random_state=0).fit(x, Y)
    expected = boost.decision_function(x) * boost.estimator_weights_.sum() / 2
    np.testing.assert_allclose(fit_and_score("adaboost", x, new=x, rounds=200), expected, atol=1e-6)


def test_xgboost_matches_its_own_margins_even_on_the_split_values():
    booster = xgboost.train(XGBOOST_SETTINGS | {"max_depth": 5, "seed": 3}, xgboost.DMatrix(X, Y), 50)
    expected = booster.predict(xgboost.DMatrix(X), output_margin=True)
    np.testing.assert_allclose(
        fit_and_score("xgboost", new=X, seed=3, depth=5, rounds=50), expected, atol=1e-5
    )
