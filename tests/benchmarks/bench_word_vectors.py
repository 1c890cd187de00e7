"""Encoding pairs of 506 bp anchors as mean word vectors, against a Python loop over words."""

import numpy as np

from benchmarks.harness import Result, measure_cpu_seconds, sample_windows
from loopcast.core.samples import Samples
from loopcast.core.sequences import to_text
from loopcast.core.state import FeatureCache
from loopcast.features.anchors import AnchorEncoding
from loopcast.features.compositions import KmerFrequencies
from loopcast.features.word2vec import DIMENSIONS, WordVectors

PAIRS = 2_000
WIDTH = 506
K = 6


def compute_baseline_mean(text, vectors):
    return np.mean([vectors[text[i : i + K]] for i in range(len(text) - K + 1)], axis=0)


def run_benchmark():
    anchors = sample_windows(2 * PAIRS, WIDTH)
    samples = Samples.from_rows("pairs", anchors, *np.arange(2 * PAIRS).reshape(PAIRS, 2).T)
    table = np.random.default_rng(0).standard_normal((4**K, DIMENSIONS), np.float32)
    encoding = AnchorEncoding(WordVectors(K, table), paired=True)
    texts = [to_text(codes) for codes in anchors]
    vectors = dict(zip(KmerFrequencies(K).names, table, strict=True))
    encoding.transform(samples, FeatureCache())
    seconds, actual = measure_cpu_seconds(lambda: encoding.transform(samples, FeatureCache()), repeats=5)
    baseline, expected = measure_cpu_seconds(
        lambda: np.reshape([compute_baseline_mean(text, vectors) for text in texts], (PAIRS, -1))
    )
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4)
    yield Result(f"word vectors, {PAIRS:,} pairs", seconds, baseline, 20, 50)
