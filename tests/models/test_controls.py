from dataclasses import replace

import numpy as np
import pytest

from loopcast.core.composition import compute_gc_content
from loopcast.core.intervals import compute_pair_distances
from loopcast.core.state import FeatureCache
from loopcast.evaluation.verdicts import compare_with_controls
from loopcast.models.base import SavedFit
from loopcast.models.controls import make_controls
from loopcast.models.logistic import Calibration
from support.nulls import (
    assign_null_labels,
    make_drifting_genome,
    make_unlabelled_samples,
    run_cross_validation,
)


@pytest.fixture(scope="module")
def samples():
    return make_unlabelled_samples(
        make_drifting_genome(160_000), task_count=4, candidate_count=150, width=1_000
    )


def compute_mean_aucs(samples, split):
    held_out = run_cross_validation(samples, [], FeatureCache(), split)
    return compare_with_controls(held_out, 0)[0].groupby("model")["auc"].mean()


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("covariate", ["distance", "length", "gc"])
def test_a_control_learns_its_covariate_in_either_direction(samples, covariate, sign):
    value = (
        sign
        * {
            "distance": compute_pair_distances(samples.get_coordinates()),
            "length": samples.sequences.lengths[samples.second],
            "gc": compute_gc_content(samples.sequences)[samples.second],
        }[covariate]
    )
    aucs = compute_mean_aucs(replace(samples, label=(value > np.median(value)).astype(np.int8)), "random")
    assert aucs[f"control-{covariate}"] > 0.99
    assert aucs["control-all"] > 0.95


def test_memory_and_position_predict_random_folds_but_memory_fails_on_blocked_ones(samples):
    labelled = assign_null_labels(samples, seed=0, positive_fraction=0.3)
    random = compute_mean_aucs(labelled, "random")
    blocked = compute_mean_aucs(labelled, "blocked")
    assert min(random["control-memory"], random["control-position"]) > 0.8
    assert blocked["control-memory"] == 0.5


def test_saved_controls_score_new_regions_as_they_did_in_training(samples):
    labelled = assign_null_labels(samples, seed=0)
    train = labelled.take(labelled.second % 2 == 0)
    test = labelled.take(labelled.second % 2 == 1)
    for control in make_controls("locus", has_coordinates=True):
        (fit,) = control.fit(train, control.grid, FeatureCache())
        saved = control.load([SavedFit(train.tasks, fit.to_state())], None)
        np.testing.assert_allclose(np.diff(saved.score(test)[:50]), np.diff(fit.score(test)[:50]), atol=1e-9)


def test_calibration_recovers_the_true_odds_at_any_scale_of_score():
    rng = np.random.default_rng(0)
    logit = rng.normal(-1, 2, 20_000)
    label = (rng.random(len(logit)) < 1 / (1 + np.exp(-logit))).astype(np.int8)
    score = 1e-5 * logit + 0.3
    np.testing.assert_allclose(Calibration.fit(score, label).compute_logits(score), logit, atol=0.25)
    inverted = Calibration.fit(-score, label)
    assert inverted.slope == 0
    assert inverted.intercept == pytest.approx(np.log(label.mean() / (1 - label.mean())), abs=0.01)
