from functools import partial
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loopcast.core.sequences import Sequences
from loopcast.kernels import blocks, dense_lookups, dense_products, lookup_kernel, simd
from loopcast.kernels.kernel import compute_kernel
from loopcast.kernels.kmer_buffer import KmerBuffer
from loopcast.kernels.params import OdhParams
from support.odh import compute_kernel_reference, dna, make_odh_strategy, make_random_dna


def compute_by_lookups(texts, others, odh):
    sequences = Sequences.from_strings(texts)
    a = blocks.encode_block(sequences, odh)
    b = a if others is None else blocks.encode_block(Sequences.from_strings(others), odh)
    return dense_lookups.compute_gram_matrix(KmerBuffer(sequences, odh), a, b)


def compute_by_products(texts, others, odh):
    a, b = (blocks.encode_block(Sequences.from_strings(part), odh) for part in (texts, others))
    return dense_products.compute_gram_matrix(a, b)


def make_texts_with_repeats():
    rng = np.random.default_rng(0)
    units = ["A", "CA", "GAT", "ANA", "ACGTN"]
    return [
        make_random_dna(rng, length) + units[row % 5] * (2 * row) + make_random_dna(rng, 40)
        for row, length in enumerate(rng.integers(0, 900, 150))
    ]


@settings(max_examples=30, deadline=None)
@given(st.data(), st.lists(dna, min_size=1, max_size=4), st.lists(dna, min_size=1, max_size=3))
def test_lookups_equal_the_definition(data, texts, others):
    odh = data.draw(make_odh_strategy(3, (0, 1, 2, 23, 24, 25, 26, 100)))
    assert compute_by_lookups(texts, others, odh).tolist() == compute_kernel_reference(texts, others, odh)
    expected = np.triu(compute_kernel_reference(texts, texts, odh))
    assert np.array_equal(np.triu(compute_by_lookups(texts, None, odh)), expected)


@pytest.mark.parametrize("strand", ["forward", "both"])
def test_lookups_are_exact_for_counts_of_every_size_in_several_column_groups(strand):
    texts = make_texts_with_repeats()
    odh = OdhParams(3, 30, strand)
    expected = compute_by_products(texts, texts, odh)
    assert np.array_equal(np.triu(compute_by_lookups(texts, None, odh)), np.triu(expected))
    assert np.array_equal(compute_by_lookups(texts[:37], texts, odh), expected[:37])
    assert np.array_equal(compute_by_lookups(texts, texts[80:], odh), expected[:, 80:])


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("normalize", [False, True])
def test_a_whole_kernel_by_lookups_equals_that_by_products(normalize, threads, monkeypatch):
    sequences = Sequences.from_strings([*make_texts_with_repeats(), "", "NNNN"])
    compute = partial(compute_kernel, sequences, None, OdhParams(3, 30), normalize=normalize, threads=threads)
    monkeypatch.setattr(lookup_kernel, "_MAX_INDEX_ROW_COUNT", 70)
    monkeypatch.setattr(blocks, "is_matching_faster", lambda *_: False)
    monkeypatch.setattr(blocks, "is_lookup_faster", lambda *_: False)
    expected = compute()
    monkeypatch.setattr(blocks, "is_lookup_faster", lambda *_: True)
    np.testing.assert_array_equal(compute(), expected, strict=True)


def test_the_longest_applicable_repeat_does_not_overflow():
    odh = OdhParams(3, 100)
    texts = ["A" * 2_581_000]
    assert dense_lookups.is_applicable(odh, np.array([2_581_000] + [0] * 400))
    assert not dense_lookups.is_applicable(odh, np.array([2_582_000] + [0] * 400))
    others = ["A" * length for length in range(10, 200)]
    assert np.array_equal(compute_by_lookups(texts, others, odh), compute_by_products(texts, others, odh))


@pytest.mark.parametrize(
    ("row_count", "length", "features", "is_expected"),
    [
        (300, 500, {"avx2"}, True),
        (300, 500, set(), True),
        (300, 500, {"avx2", "avx512vnni"}, False),
        (20, 500, {"avx2"}, False),
        (300, 13_000, {"avx2"}, False),
    ],
)
def test_lookups_serve_many_short_rows_without_vnni(row_count, length, features, is_expected):
    odh = OdhParams(3, 24)
    block = blocks.encode_block(Sequences.from_strings(["ACGTT" * (length // 5)] * row_count), odh)
    gram = np.zeros((row_count, row_count), np.int64)
    with (
        mock.patch.object(simd, "has_cpu_feature", features.__contains__),
        mock.patch.object(dense_products, "compute_gram_matrix", return_value=gram),
        mock.patch.object(dense_lookups, "compute_gram_matrix", return_value=gram) as lookups,
    ):
        blocks.compute_gram_matrix(block, block, odh)
    assert lookups.called == is_expected
