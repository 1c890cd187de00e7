import numpy as np
import pytest
from sklearn.svm import SVC

from loopcast.core.samples import Samples
from loopcast.core.sequences import Sequences
from loopcast.core.state import FeatureCache
from loopcast.kernels.kernel import compute_kernel
from loopcast.models import smo
from loopcast.models.base import ModelOptions, SavedFit
from loopcast.models.registry import make_model

RULES = {
    ("odh2-svm", "locus"): lambda k, a, b, c, d: k[b, d],
    ("odh2-mtl", "locus"): lambda k, a, b, c, d: k[a, c] * k[b, d],
    ("odh2-svm", "pairs"): lambda k, a, b, c, d: k[a, c] * k[b, d] + k[a, d] * k[b, c],
}


def fit_libsvm(matrix, label, cost):
    return SVC(kernel="precomputed", C=cost, class_weight="balanced", tol=1e-6).fit(matrix, label)


@pytest.mark.parametrize("seed", range(4))
def test_every_cost_on_the_path_agrees_with_libsvm(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(90, 5))
    x[-5:] = x[:5]  # repeated samples make the kernel singular
    label = (x[:, 0] + rng.normal(size=90) > 0.8).astype(int)
    matrix = np.exp(-0.2 * np.square(x[:, None] - x).sum(axis=2))
    costs = 10.0 ** np.arange(-3, 4)
    for cost, coef, intercept in zip(costs, *smo.solve_cost_path(matrix, label, costs), strict=True):
        expected = fit_libsvm(matrix, label, cost)
        products = expected.decision_function(matrix) - expected.intercept_
        np.testing.assert_allclose(matrix @ coef, products, atol=0.01 * min(cost, 1))
        bounds = cost * 45 / np.bincount(label)[label]
        if ((coef != 0) & (np.abs(coef) < 0.999 * bounds)).any():  # else a range of intercepts is optimal
            assert intercept == pytest.approx(expected.intercept_[0], abs=0.01)
        assert abs(coef.sum()) < 1e-6 * cost


def make_random_samples(kind, first_sequence_count):
    rng = np.random.default_rng(1)
    sequences = Sequences.from_codes(
        [rng.integers(4, size=n, dtype=np.uint8) for n in rng.integers(30, 90, 50)]
    )
    first = rng.integers(first_sequence_count, size=80)
    second = rng.integers(50, size=80)
    label = rng.random(80) < 0.3
    return Samples.from_rows(kind, sequences, first, second, label)


@pytest.mark.parametrize("first_sequence_count", [3, 50])
@pytest.mark.parametrize(("name", "kind"), RULES)
def test_each_rule_scores_as_its_definition_in_training_and_when_saved(name, kind, first_sequence_count):
    samples = make_random_samples(kind, first_sequence_count)
    model = make_model(name, kind, ModelOptions(odh_distance=8))
    train = samples.take(slice(60))
    test = samples.take(slice(60, None))
    k = compute_kernel(samples.sequences, None, model.odh)
    full = RULES[name, kind](k, samples.first[:, None], samples.second[:, None], train.first, train.second)
    (fit,) = model.fit(train, [{"C": 10.0}], FeatureCache())
    scores = fit.score(test)
    np.testing.assert_allclose(
        scores, fit_libsvm(full[:60], train.label, 10).decision_function(full[60:]), atol=0.01
    )
    saved = model.load([SavedFit(samples.tasks, fit.to_state())], samples.sequences.take)
    np.testing.assert_allclose(saved.score(test.drop_unused_sequences()), scores, atol=1e-4)


@pytest.mark.parametrize(("name", "kind"), list(RULES)[1:])
def test_either_side_has_a_linear_view(name, kind):
    samples = make_random_samples(kind, 50)
    model = make_model(name, kind, ModelOptions(odh_distance=8))
    (fit,) = model.fit(samples, [{"C": 1.0}], FeatureCache())
    saved = model.load([SavedFit(samples.tasks, fit.to_state())], samples.sequences.take)
    for varying, rows in ((1, samples.first), (2, samples.second)):
        view, column = saved.make_view(samples, varying)
        np.testing.assert_allclose(view.score(samples.sequences)[rows, column], fit.score(samples), atol=1e-4)


@pytest.mark.parametrize("k", range(1, 7))
def test_a_pair_scores_the_same_alone_as_among_others(k):
    samples = make_random_samples("pairs", 50)
    model = make_model(f"odh{k}-svm", "pairs", ModelOptions(odh_distance=8))
    (fit,) = model.fit(samples, [{"C": 1.0}], FeatureCache())
    saved = model.load([SavedFit(samples.tasks, fit.to_state())], samples.sequences.take)
    alone = [saved.score(samples.take(slice(row, row + 1)))[0] for row in range(5)]
    np.testing.assert_allclose(alone, saved.score(samples)[:5], atol=1e-6)
