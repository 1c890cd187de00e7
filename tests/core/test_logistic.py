import numpy as np

from loopcast.core.logistic import solve_logistic
from loopcast.core.odds import sigmoid


def test_a_rare_strong_feature_converges():
    rng = np.random.default_rng(0)
    has_feature = rng.random(5_000) < 0.02
    labels = rng.random(5_000) < np.where(has_feature, 0.7, 0.002)
    x = np.column_stack([(has_feature - has_feature.mean()) / has_feature.std(), np.ones(5_000)])
    penalty = np.array([1.0, 0.01])
    (coefs,) = solve_logistic(x, labels, penalty, offset=-4.0)
    gradient = x.T @ (labels - sigmoid(x @ coefs - 4.0)) - penalty * coefs
    np.testing.assert_allclose(gradient, 0, atol=1e-4)
