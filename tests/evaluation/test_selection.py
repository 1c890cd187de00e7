from dataclasses import replace

import numpy as np
import pytest

from loopcast.core.errors import InputError
from loopcast.core.state import FeatureCache
from loopcast.evaluation.selection import compute_f_scores, get_feature_counts, has_features, select_features
from loopcast.models.base import ModelOptions
from loopcast.models.registry import make_model
from support.vectors import make_planted_samples, split_in_halves

MODEL = make_model("tnc-nb", "pairs", ModelOptions())


def test_f_score_of_a_worked_example_and_of_a_constant():
    x = np.array([[0, 7], [2, 7], [4, 7], [6, 7]], np.float32)
    assert compute_f_scores(x, np.array([0, 0, 1, 1])).tolist() == [(4 + 4) / (2 + 2), 0]


def test_feature_counts_double_up_to_all_columns():
    assert [get_feature_counts(n) for n in (1, 4, 5)] == [[1], [1, 2, 4], [1, 2, 4, 5]]


def test_the_planted_anchor_ranks_first():
    train, test = split_in_halves(make_planted_samples())
    table = select_features(MODEL, train, test, FeatureCache())
    assert table["n_features"].tolist() == get_feature_counts(128)
    assert table["feature"][:4].str.startswith("anchor2:").all()
    assert table["f_score"].is_monotonic_decreasing
    assert table["auc"].iloc[-1] > 0.95


def test_the_ranking_never_sees_held_out_labels():
    train, test = split_in_halves(make_planted_samples())
    original, flipped = (
        select_features(MODEL, train, replace(test, label=label), FeatureCache())
        for label in (test.label, 1 - test.label)
    )
    assert original["feature"].tolist() == flipped["feature"].tolist()
    np.testing.assert_allclose(original["auc"], 1 - flipped["auc"])


def test_a_kernel_svm_has_no_features_to_select():
    model = make_model("odh3-svm", "pairs", ModelOptions())
    assert has_features(MODEL)
    assert not has_features(model)
    with pytest.raises(InputError, match="odh3-svm has no feature vectors"):
        select_features(model, *split_in_halves(make_planted_samples()), FeatureCache())
