import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopcast.core.samples import Samples
from loopcast.core.sequences import Sequences
from loopcast.core.state import FeatureCache
from loopcast.features import anchors
from loopcast.features.anchors import AnchorEncoder
from loopcast.features.compositions import Eiip, KmerFrequencies, NaturalVector
from loopcast.features.kmers import compute_mean_vectors

texts = st.lists(st.text("ACGTN", max_size=40), min_size=1, max_size=4)


def list_kmers_reference(text, k):
    return [text[i : i + k] for i in range(len(text) - k + 1) if "N" not in text[i : i + k]]


@given(texts, st.integers(1, 3))
def test_kmer_frequencies_match_their_definition(texts, k):
    for text, row in zip(texts, KmerFrequencies(k).encode(Sequences.from_strings(texts)), strict=True):
        kmers = list_kmers_reference(text, k)
        assert row == pytest.approx(
            [kmers.count(name) / max(len(kmers), 1) for name in KmerFrequencies(k).names]
        )


@given(texts, st.sampled_from([1, 2, 3, 8]))
def test_mean_vectors_match_a_loop_over_words(texts, k):
    table = np.random.default_rng(0).random((4**k, 3), np.float32)
    for text, row in zip(texts, compute_mean_vectors(Sequences.from_strings(texts), k, table), strict=True):
        codes = [
            int(word.translate(str.maketrans("ACGT", "0123")), 4) for word in list_kmers_reference(text, k)
        ]
        assert row == pytest.approx(table[codes].mean(axis=0) if codes else 0, abs=1e-5)


@given(st.text("ACGTN", max_size=40))
def test_natural_vector_matches_its_definition(text):
    expected = []
    for base in "ACGT":
        positions = np.array([i + 1 for i, letter in enumerate(text) if letter == base])
        expected += (
            [len(positions), positions.mean(), positions.var() / len(text)] if len(positions) else [0, 0, 0]
        )
    assert NaturalVector().encode(Sequences.from_strings([text]))[0] == pytest.approx(expected, abs=1e-4)


def test_eiip_is_by_base_at_the_usual_length_and_resampled_at_others():
    sequences = Sequences.from_strings(["ACGT", "AACCGGTT", "AG", "AGAGAGAG"])
    eiip = Eiip().fit(sequences, np.arange(3), FeatureCache())
    a = 0.1260
    c = 0.1340
    g = 0.0806
    t = 0.1335
    expected = [[a, c, g, t], [a, c, g, t], [a, a, g, g], [(a + g) / 2] * 4]
    np.testing.assert_allclose(eiip.encode(sequences), expected, rtol=1e-6)


@pytest.mark.parametrize("max_cached_count", [0, 1000])
def test_a_pair_joins_its_anchors_and_a_locus_sample_is_its_candidate(monkeypatch, max_cached_count):
    monkeypatch.setattr(anchors, "_MAX_CACHED_VALUE_COUNT", max_cached_count)
    sequences = Sequences.from_strings(["AA", "CC", "GG"])
    first = np.array([2, 2])
    second = np.array([1, 0])
    for kind, names in (
        ("pairs", [["anchor1:G", "anchor2:C"], ["anchor1:G", "anchor2:A"]]),
        ("locus", [["C"], ["A"]]),
    ):
        samples = Samples.from_rows(kind, sequences, first, second)
        feature_cache = FeatureCache()
        encoding = AnchorEncoder(KmerFrequencies(1)).fit(samples, feature_cache)
        x = encoding.transform(samples, feature_cache)
        assert [[encoding.names[i] for i in np.flatnonzero(row)] for row in x] == names
