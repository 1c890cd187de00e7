from dataclasses import replace

import numpy as np
import pytest

from loopcast.core.samples import Samples
from loopcast.core.sequences import Sequences
from loopcast.core.state import FeatureCache
from loopcast.evaluation.metrics import compute_auc
from loopcast.models.base import ModelOptions, SavedFit
from loopcast.models.vector import model as vector
from loopcast.models.vector.catalogue import CLASSIFIERS
from loopcast.specs import models as names
from support.vectors import make_planted_samples, save_and_load_state, split_in_halves

OPTIONS = ModelOptions(odh_distance=5, word2vec_epochs=5)
parametrize_features = pytest.mark.parametrize("features", ["word2vec3", "tnc", "eiip", "nv", "odh2"])


def fit_model(features, train, classifier="ridge"):
    model = vector.make_vector_model(features, classifier, OPTIONS)
    return model, model.fit(train, model.grid, FeatureCache())


def test_every_name_makes_a_model():
    assert set(CLASSIFIERS) == set(names.CLASSIFIERS) - {"mtl"}
    for features in names.FEATURES:
        for classifier in CLASSIFIERS:
            model = vector.make_vector_model(features, classifier, OPTIONS)
            assert model.name == f"{features}-{classifier}"
            assert 0 < model.estimate_seconds(100, 10**5) < model.estimate_seconds(10_000, 10**7)


@pytest.mark.parametrize("features", ["word2vec3", "tnc", "eiip", "nv", "odh2", "context"])
@pytest.mark.parametrize("kind", ["pairs", "locus"])
def test_a_model_learns_and_scores_alike_once_saved(features, kind):
    train, test = split_in_halves(make_planted_samples(200, kind))
    model, fits = fit_model(features, train)
    scores = fits[0].score(test)
    assert compute_auc(test.label, scores) > 0.8
    loaded = model.load(
        [SavedFit(train.tasks, save_and_load_state(fits[0].to_state()))], train.sequences.take
    )
    np.testing.assert_allclose(loaded.score(test.drop_unused_sequences()), scores, atol=1e-3)
    assert fits[0].score(test.take(slice(0))).shape == (0,)


@parametrize_features
def test_held_out_sequences_do_not_affect_the_fit(features):
    train, _ = split_in_halves(make_planted_samples())
    used = train.second.max() + 1
    others = [np.zeros(33, np.uint8)] * (len(train.sequences) - used)
    altered = replace(train, sequences=Sequences.from_codes([*list(train.sequences)[:used], *others]))
    first, second = (fit_model(features, samples)[1][0].to_state() for samples in (train, altered))
    np.testing.assert_equal(first, second)


@parametrize_features
def test_shuffled_labels_give_chance_auc(features):
    samples = make_planted_samples(600)
    train, test = split_in_halves(replace(samples, label=np.random.default_rng(0).permutation(samples.label)))
    assert compute_auc(test.label, fit_model(features, train)[1][0].score(test)) == pytest.approx(
        0.5, abs=0.1
    )


@parametrize_features
def test_sequences_of_only_n_do_not_affect_other_scores(features):
    _, fits = fit_model(features, make_planted_samples())
    scores = fits[0].score(Samples.from_strings(["ACGTTGCA", "NNNN"], ["GGCCGGCC", ""]))
    assert scores[0] == pytest.approx(
        fits[0].score(Samples.from_strings(["ACGTTGCA"], ["GGCCGGCC"]))[0], 1e-4
    )
    assert np.isfinite(scores).all()


def test_blockwise_scoring_matches_and_cached_scores_are_not_reused_for_other_samples(monkeypatch):
    train, test = split_in_halves(make_planted_samples())
    _, fits = fit_model("dnc", train, "knn")
    expected = fits[0].score(test)
    monkeypatch.setattr(vector, "_MAX_BLOCK_VALUE_COUNT", 32 * 7)
    np.testing.assert_array_equal(fits[0].score(test.take(slice(None, None, -1))), expected[::-1])


def test_each_saved_task_is_scored_by_its_fit():
    samples = make_planted_samples(kind="locus")
    model, fits = fit_model("nac", samples)
    flipped = fit_model("nac", replace(samples, label=1 - samples.label))[1]
    saved = [SavedFit(("a",), fits[0].to_state()), SavedFit(("b",), flipped[0].to_state())]
    mixed = replace(samples, tasks=("b", "a"), task=np.arange(len(samples)) // 60)
    scores = model.load(saved, samples.sequences.take).score(mixed)
    np.testing.assert_allclose(scores, fits[0].score(samples) * (2 * mixed.task - 1), atol=1e-9)
