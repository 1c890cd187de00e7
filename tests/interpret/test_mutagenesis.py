from dataclasses import replace

import numpy as np
import pytest

from loopcast.core.motif import Motif
from loopcast.core.samples import PAIR_TASK, Samples
from loopcast.core.sequences import to_codes
from loopcast.core.state import FeatureCache
from loopcast.interpret import mutagenesis as module
from loopcast.models.base import ModelOptions, PerTaskScorer
from loopcast.models.predictor import Predictor
from loopcast.models.registry import make_model
from support.odh import make_random_dna

SITE = "CCAGCAGGTG"


def fit_predictor(name):
    rng = np.random.default_rng(0)
    label = np.arange(40) % 2
    first, second = (
        [make_random_dna(rng, 30) + SITE * y + make_random_dna(rng, 30) for y in label] for _ in "12"
    )
    motif = Motif("site", np.eye(4)[to_codes(SITE)] * 0.88 + 0.03)
    model = make_model(name, "pairs", replace(ModelOptions(), motifs=(motif,)))
    (fit,) = model.fit(Samples.from_strings(first, second, label), model.grid[:1], FeatureCache())
    return Predictor("pairs", model, (PAIR_TASK,), PerTaskScorer({PAIR_TASK: fit}), {})


def run_mutagenesis_reference(predictor, text, other, side):
    def score_texts(texts):
        return predictor.score(
            Samples.from_strings(*(texts, [other] * len(texts))[:: 1 if side == 1 else -1])
        )

    mutants = [text[:i] + new + text[i + 1 :] for i in range(len(text)) for new in "ACGT"]
    drops = (score_texts([text])[0] - score_texts(mutants)).reshape(-1, 4).sum(axis=1) / 3
    return np.where([base == "N" for base in text], 0, drops)


@pytest.mark.parametrize("side", [1, 2])
@pytest.mark.parametrize("name", ["nac-ridge", "tnc-ridge", "motif-ridge"])
def test_each_base_is_compared_with_the_other_three(name, side, monkeypatch):
    monkeypatch.setattr(module, "_MAX_BATCH_BASE_COUNT", 2_000)
    predictor = fit_predictor(name)
    rng = np.random.default_rng(1)
    text = f"{make_random_dna(rng, 20)}{SITE}N{make_random_dna(rng, 20)}"
    other = make_random_dna(rng, 70)
    sample = Samples.from_strings(*([text], [other])[:: 1 if side == 1 else -1])
    expected = run_mutagenesis_reference(predictor, text, other, side)
    assert np.abs(expected).max() > 1e-3
    assert module.run_mutagenesis(predictor, sample, side) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("name", "max_scored_count"), [("nac-ridge", 12_001), ("motif-ridge", 2_000)])
def test_pooling_skips_only_substitutions_that_change_no_feature(name, max_scored_count, monkeypatch):
    predictor = fit_predictor(name)
    rng = np.random.default_rng(2)
    scored = []
    score = Predictor.score
    text = make_random_dna(rng, 2_000) + SITE + make_random_dna(rng, 1_990)
    other = make_random_dna(rng, 70)
    expected = run_mutagenesis_reference(predictor, text, other, 2)
    monkeypatch.setattr(Predictor, "score", lambda own, rows: (scored.append(len(rows)), score(own, rows))[1])
    attributions = module.run_mutagenesis(predictor, Samples.from_strings([other], [text]), 2)
    assert attributions == pytest.approx(expected, abs=1e-5)
    assert 0 < sum(scored) <= max_scored_count
