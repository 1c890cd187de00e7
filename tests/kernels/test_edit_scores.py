import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loopcast.core.sequences import Sequences
from loopcast.kernels import edit_features, edit_scores, slabs
from loopcast.kernels.edit_scores import score_edits
from loopcast.kernels.params import OdhParams
from support.odh import (
    compute_scores_reference,
    count_features_reference,
    dna,
    make_odh_strategy,
    make_random_dna,
    make_random_view,
)

to_sequences = Sequences.from_strings


def check_edit_scores(view, support, texts, edits, threads=1):
    row, column, offset, length, alts = zip(*edits, strict=True)
    ref_score, alt_score, is_unchanged = score_edits(
        view, to_sequences(texts), row, column, offset, length, to_sequences(alts), threads
    )
    before = [texts[r] for r in row]
    after = [texts[r][:start] + alt + texts[r][start + n :] for r, _, start, n, alt in edits]
    for scores, versions in ((ref_score, before), (alt_score, after)):
        expected = compute_scores_reference(support, view.coefs, view.intercepts, versions, view.odh)
        np.testing.assert_allclose(scores, expected[np.arange(len(edits)), column], rtol=0, atol=1e-6)
    expected_unchanged = [
        count_features_reference(x, view.odh) == count_features_reference(y, view.odh)
        for x, y in zip(before, after, strict=True)
    ]
    assert is_unchanged.tolist() == expected_unchanged
    return is_unchanged.tolist()


@st.composite
def draw_edit(draw, texts):
    row = draw(st.integers(0, len(texts) - 1))
    offset = draw(st.integers(0, len(texts[row])))
    length = min(draw(st.sampled_from([0, 1, 1, 2, 5, 40])), len(texts[row]) - offset)
    alt = draw(st.text("ACGTN", min_size=length, max_size=length) | st.text("ACGTN", max_size=8))
    return row, draw(st.integers(0, 2)), offset, length, alt


@pytest.mark.parametrize("k", range(1, 7))
@settings(max_examples=20)
@given(st.data(), st.lists(dna, min_size=1, max_size=3))
def test_updates_equal_rescoring(k, data, texts):
    support = [*texts, make_random_dna(np.random.default_rng(0), 60), "A" * 20]
    view = make_random_view(support, data.draw(make_odh_strategy(k)), 3)
    check_edit_scores(view, support, texts, data.draw(st.lists(draw_edit(texts), min_size=1, max_size=6)))


@pytest.mark.parametrize("k", [3, 5])
def test_many_columns_batches_and_threads(k, monkeypatch):
    monkeypatch.setattr(edit_scores, "_CHANGE_BATCH_SIZE", 500)
    monkeypatch.setattr(edit_scores, "_POSITIONS_PER_PASS", 400)
    monkeypatch.setattr(slabs, "_WEIGHT_BATCH_SIZE", 1_200)
    rng = np.random.default_rng(1)
    texts = [make_random_dna(rng, 100) for _ in range(3)] + ["A" * 300]
    edits = [(i % 4, i % 19, rng.integers(90), i % 3, make_random_dna(rng, i % 2)) for i in range(60)]
    check_edit_scores(make_random_view(texts, OdhParams(k, 8, "both"), 20), texts, texts, edits, threads=2)


@pytest.mark.parametrize("k", [3, 5])
def test_whole_windows_may_be_replaced(k):
    genome = make_random_dna(np.random.default_rng(2), 600)
    window = genome[:506]
    refilled = genome[:250] + genome[253:509]
    edits = [(0, 0, 0, 506, refilled), (0, 0, 250, 256, refilled[250:]), (0, 0, 0, 506, window)]
    assert check_edit_scores(make_random_view([genome], OdhParams(k), 1, 1), [genome], [window], edits) == [
        False,
        False,
        True,
    ]


@pytest.mark.parametrize("k", [3, 5])
def test_an_edit_that_leaves_little_of_a_long_repeat(k):
    texts = ["ACGTTGCA" + "A" * 5_000]
    support = [*texts, "ACGTTGCAAA"]
    check_edit_scores(
        make_random_view(support, OdhParams(k, 20), 1, 1),
        support,
        texts,
        [(0, 0, 8, 5_000, ""), (0, 0, 0, 5_008, "N")],
    )


def test_a_base_in_no_valid_kmer_changes_no_feature():
    texts = ["ACGTANCNGGTA"]
    assert check_edit_scores(
        make_random_view(texts, OdhParams(), 1), texts, texts, [(0, 0, 6, 1, "T"), (0, 0, 2, 1, "T")]
    ) == [
        True,
        False,
    ]


def test_no_edits():
    assert [
        len(x)
        for x in score_edits(
            make_random_view(["ACGT"], OdhParams(), 1), to_sequences([]), *[[]] * 4, to_sequences([])
        )
    ] == [0] * 3


def test_an_edit_past_the_end_is_refused():
    with pytest.raises(ValueError, match="outside"):
        score_edits(
            make_random_view(["ACGT"], OdhParams(), 1),
            to_sequences(["ACGT"]),
            [0],
            [0],
            [3],
            [2],
            to_sequences(["A"]),
        )


@pytest.mark.parametrize("lookup_cost", [0, 10**9])
def test_dense_and_sparse_counts_of_edited_sequences_agree(lookup_cost, monkeypatch):
    monkeypatch.setattr(edit_features, "_LOOKUP_COST", lookup_cost)
    rng = np.random.default_rng(3)
    texts = [make_random_dna(rng, 30) + "A" * 10 * i for i in range(35)]
    edits = [(i % 35, 0, rng.integers(len(texts[i % 35])), 1, make_random_dna(rng, i % 3)) for i in range(70)]
    check_edit_scores(make_random_view(texts[::9], OdhParams(3, 8, "both"), 1), texts[::9], texts, edits)


@pytest.mark.parametrize("seconds_per_pair", [0, 1])
def test_updated_and_recounted_norms_agree(seconds_per_pair, monkeypatch):
    monkeypatch.setattr(edit_scores, "_SECONDS_PER_LISTED_PAIR", seconds_per_pair)
    texts = ["ACGTAGCTTGCANCNGGTAC"]
    edits = [(0, 0, 13, 1, "T"), (0, 0, 2, 1, "T"), (0, 0, 5, 2, "")]
    assert check_edit_scores(make_random_view(texts, OdhParams(4, 8), 1, 1), texts, texts, edits) == [
        True,
        False,
        False,
    ]
