from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loopcast.core.sequences import Sequences
from loopcast.kernels import blocks, linear, slabs
from loopcast.kernels.linear import LinearView
from loopcast.kernels.params import OdhParams
from support.odh import compute_scores_reference, dna, make_odh_strategy, make_random_dna, make_random_view


def check_scoring_paths(view, support, texts, threads=1):
    expected = compute_scores_reference(support, view.coefs, view.intercepts, texts, view.odh)
    queries = Sequences.from_strings(texts)
    np.testing.assert_allclose(view.score(queries, threads), expected, rtol=0, atol=1e-6)
    results = [view._score_by_kernel(queries, threads)]
    for uses_lookup in {False, view.odh.k == 3}:
        with mock.patch.object(linear, "_is_lookup_faster", return_value=uses_lookup):
            results.append(view._score_by_weights(queries, threads))
    for result in results:
        np.testing.assert_allclose(result + view.intercepts, expected, rtol=0, atol=1e-6)


@pytest.mark.parametrize("k", range(1, 7))
@settings(max_examples=15)
@given(st.data(), st.lists(dna, max_size=6), st.lists(dna, min_size=1, max_size=3), st.integers(1, 4))
def test_scores_equal_the_definition(k, data, support, texts, column_count):
    view = make_random_view(support, data.draw(make_odh_strategy(k)), column_count)
    check_scoring_paths(view, support, texts + support[:1])


@pytest.mark.parametrize("k", [3, 4])
@pytest.mark.parametrize("is_memory_limited", [False, True])
def test_many_columns_long_repeats_threads_and_little_memory(k, is_memory_limited, monkeypatch):
    if is_memory_limited:
        monkeypatch.setattr(linear, "_MAX_RESIDENT_BYTES", 200_000)
        monkeypatch.setattr(linear, "_POSITIONS_PER_PASS", 3_000)
        monkeypatch.setattr(slabs, "_COUNT_BYTES", 50_000)
        monkeypatch.setattr(blocks, "_MAX_ROW_COUNT", 16)
    rng = np.random.default_rng(0)
    support = [make_random_dna(rng, 80) for _ in range(20)] + ["A" * 900, "CA" * 300]
    texts = [make_random_dna(rng, 30) for _ in range(70)] + ["A" * 400 + "CA" * 200, "NN"]
    check_scoring_paths(make_random_view(support, OdhParams(k, 3), 17), support, texts, threads=2)


def test_tables_are_kept_for_many_queries_and_never_made_for_one():
    rng = np.random.default_rng(1)
    view = make_random_view([make_random_dna(rng, 50) for _ in range(100)], OdhParams(3, 10), 1)
    queries = Sequences.from_strings(make_random_dna(rng, 20) for _ in range(5_000))
    view.score(queries.take(slice(1)))
    assert "tables" not in vars(view)
    view.score(queries)
    assert "tables" in vars(view)


def test_no_queries():
    assert make_random_view(["ACGT"], OdhParams(), 2).score(Sequences.from_strings([])).shape == (0, 2)


def test_coefficients_must_match_the_support():
    with pytest.raises(ValueError, match="shape"):
        LinearView(OdhParams(), Sequences.from_strings(["ACGT"]), np.zeros((2, 1)), np.zeros(1))


def test_weights_far_larger_than_the_cache_are_not_chosen_for_a_megabase_of_queries():
    sequences = Sequences.from_codes([np.zeros(5_000, np.uint8)] * 100)
    view = LinearView(OdhParams(6, 1_000), sequences, np.ones((100, 1)), np.zeros(1))
    lengths = np.full(200, 5_000)
    assert view._estimate_kernel_path_seconds(lengths) < view._estimate_weight_path_seconds(lengths) / 2
