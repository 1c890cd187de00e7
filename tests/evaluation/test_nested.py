from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from loopcast.core.composition import compute_gc_content
from loopcast.core.state import FeatureCache
from loopcast.evaluation.folds import assign_folds
from loopcast.evaluation.nested import InnerFoldSettings, evaluate_outer_fold
from loopcast.kernels.kernel import compute_kernel
from loopcast.models.base import ModelOptions
from loopcast.models.registry import make_model
from support.nested import run_loopcast_cv, run_sklearn_cv
from support.nulls import make_drifting_genome, make_unlabelled_samples

MODEL = make_model("odh3-svm", "locus", ModelOptions())


@pytest.fixture(scope="module")
def samples():
    samples = make_unlabelled_samples(make_drifting_genome(210_000), 1, 200, 1_000)
    noisy = compute_gc_content(samples.sequences)[samples.second] + np.random.default_rng(0).normal(
        0, 0.1, 200
    )
    return replace(samples, label=(noisy > np.quantile(noisy, 0.65)).astype(np.int8))


@pytest.mark.parametrize("split", ["blocked", "random"])
def test_nested_cv_agrees_with_scikit_learns_on_the_same_folds(samples, split):
    cosines = compute_kernel(samples.sequences, None, MODEL.odh)
    actual, expected = (
        np.array(run_cv(MODEL, samples, cosines, split)) for run_cv in (run_loopcast_cv, run_sklearn_cv)
    )
    np.testing.assert_allclose(actual[:, 0], expected[:, 0], atol=0.005)
    assert np.array_equal(actual[:, 1], expected[:, 1])


def test_held_out_labels_change_neither_the_choice_nor_the_scores(samples):
    folds = assign_folds(samples, "blocked", 5, 0)
    feature_cache = FeatureCache()
    flipped = replace(samples, label=np.where(folds.get_test_mask(2), 1 - samples.label, samples.label))
    original, with_flipped_labels = (
        evaluate_outer_fold(MODEL, s, folds, 2, InnerFoldSettings(), feature_cache)
        for s in (samples, flipped)
    )
    assert original.best_grid_index == with_flipped_labels.best_grid_index
    assert np.array_equal(original.scores, with_flipped_labels.scores)


@pytest.mark.parametrize(("min_sample_count", "is_reused"), [(100, True), (1_000, False)])
def test_only_a_large_outer_fold_reuses_its_inner_fit(samples, monkeypatch, min_sample_count, is_reused):
    monkeypatch.setattr("loopcast.evaluation.nested._MIN_REUSED_FIT_SAMPLE_COUNT", min_sample_count)
    training_sets = []

    def record_fit(train, grid, feature_cache):
        training_sets.append(set(train.sample))
        return MODEL.fit(train, grid, feature_cache)

    tags = replace(MODEL.tags, inner_fold_count=1, reuses_inner_fit=True)
    model = SimpleNamespace(grid=MODEL.grid, tags=tags, fit=record_fit)
    folds = assign_folds(samples, "blocked", 5, 0)
    outer = evaluate_outer_fold(model, samples, folds, 2, InnerFoldSettings(), FeatureCache())
    outer_training_set = set(samples.sample[folds.get_training_mask(2)])
    assert training_sets[0] < outer_training_set
    assert training_sets[1:] == ([] if is_reused else [outer_training_set])
    assert outer.scores.shape == (len(MODEL.grid), folds.get_test_mask(2).sum())
