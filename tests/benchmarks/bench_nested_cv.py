"""Nested cross-validation of one task, against scikit-learn's grid search on the same kernel and folds."""

from functools import partial

import numpy as np

from benchmarks.harness import Result, measure_cpu_seconds, sample_windows
from loopcast.core.composition import compute_gc_content
from loopcast.core.samples import Samples
from loopcast.kernels.kernel import compute_kernel
from loopcast.models.base import ModelOptions
from loopcast.models.registry import make_model
from support.nested import run_loopcast_cv, run_sklearn_cv


def run_benchmark():
    sequences = sample_windows(200)
    model = make_model("odh3-svm", "locus", ModelOptions())
    noisy = compute_gc_content(sequences) + np.random.default_rng(0).normal(0, 0.1, 200)
    samples = Samples.from_rows(
        "locus", sequences, np.zeros(200, int), np.arange(200), noisy > np.quantile(noisy, 0.8)
    )
    arguments = model, samples, compute_kernel(sequences, None, model.odh), "random"
    (seconds, actual), (baseline_seconds, expected) = (
        measure_cpu_seconds(partial(nested, *arguments), 3) for nested in (run_loopcast_cv, run_sklearn_cv)
    )
    np.testing.assert_allclose(np.array(actual)[:, 0], np.array(expected)[:, 0], atol=0.01)
    yield Result("nested CV, 200 samples", seconds, baseline_seconds, 3, 6)
