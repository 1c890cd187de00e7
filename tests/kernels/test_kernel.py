import os
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loopcast.core.errors import InputError
from loopcast.core.sequences import Sequences
from loopcast.kernels import blocks, dense_products, matching
from loopcast.kernels import kernel as kernel_module
from loopcast.kernels.counts import count_sparse_features
from loopcast.kernels.kernel import compute_kernel
from loopcast.kernels.params import OdhParams
from support.odh import (
    compute_kernel_reference,
    count_features_reference,
    dna,
    make_odh_strategy,
    make_random_dna,
    reverse_complement,
)

parametrize_k = pytest.mark.parametrize("k", range(1, 7))
to_sequences = Sequences.from_strings


def compute_raw_kernel(texts, others, odh, threads=1):
    """Compute the kernel with each algorithm that `odh.k` allows, and require that they agree."""
    columns = None if others is None else to_sequences(others)
    results = []
    for prefers_matching, seconds_per_match in ((False, 0.0), (True, 0.0), (True, 1.0)):
        with (
            mock.patch.object(blocks, "is_matching_faster", return_value=prefers_matching and odh.k >= 3),
            mock.patch.object(matching, "estimate_seconds_per_match", return_value=seconds_per_match),
        ):
            result = compute_kernel(to_sequences(texts), columns, odh, normalize=False, threads=threads)
        assert result.dtype == np.int64
        results.append(result.tolist())
    assert results[0] == results[1] == results[2]
    return results[0]


def make_repeats():
    rng = np.random.default_rng(0)
    return [
        "A" * 700,
        "CA" * 400 + "N" * 30 + "A" * 200,
        make_random_dna(rng, 300) + "T" * 300,
        "",
        "N" * 9,
        "GT",
    ]


def test_check_values():
    texts = ["ACGTACGT", "acgNNacgt", "AAAAAAAAAA", "GT", "NNNN", "TTGACCAGTNCA"]
    assert compute_raw_kernel(texts, None, OdhParams(2, 3)) == [
        [34, 18, 0, 2, 0, 4],
        [18, 15, 0, 1, 0, 3],
        [0, 0, 230, 0, 0, 0],
        [2, 1, 0, 1, 0, 1],
        [0, 0, 0, 0, 0, 0],
        [4, 3, 0, 1, 0, 30],
    ]


@parametrize_k
@settings(max_examples=25)
@given(st.data(), st.lists(dna, max_size=4), st.lists(dna, max_size=3))
def test_raw_kernel_equals_the_definition(k, data, texts, others):
    odh = data.draw(make_odh_strategy(k, (0, 1, 7, 8, 51, 52, 100, 104)))
    assert compute_raw_kernel(texts, None, odh) == compute_kernel_reference(texts, texts, odh)
    assert compute_raw_kernel(texts, others, odh) == compute_kernel_reference(texts, others, odh)


@parametrize_k
@pytest.mark.parametrize("strand", ["forward", "both"])
def test_repeats_that_overflow_a_byte(k, strand):
    texts = make_repeats()
    odh = OdhParams(k, 20, strand)
    expected = compute_kernel_reference(texts, texts, odh)
    assert compute_raw_kernel(texts, None, odh) == compute_raw_kernel(texts, texts, odh) == expected
    assert blocks.encode_block(to_sequences(texts), odh)["squares"].tolist() == np.diag(expected).tolist()


@pytest.mark.parametrize("k", [2, 5])
def test_the_largest_distance(k):
    unit = make_random_dna(np.random.default_rng(1), 350)
    texts = [unit * 3, unit[40:] + "N" + unit]
    odh = OdhParams(k, 1000)
    counts = count_sparse_features(to_sequences(texts), odh).tocoo()
    columns = np.zeros((2, counts.nnz), np.int64)
    columns[counts.row, np.unique(counts.col, return_inverse=True)[1]] = counts.data
    assert compute_raw_kernel(texts, None, odh) == (columns @ columns.T).tolist()


@parametrize_k
def test_fifty_kb_of_poly_a(k):
    square = sum((50_000 - k + 1 - d) ** 2 for d in range(101))
    assert square > 2**31
    texts = ["A" * 50_000, "t" * 50_000]
    assert compute_raw_kernel(texts, None, OdhParams(k)) == [[square, 0], [0, square]]
    assert compute_raw_kernel(texts[:1], texts, OdhParams(k, strand="both")) == [[2 * square, 2 * square]]


@pytest.mark.parametrize("multiply", ["_multiply_with_vnni", "_multiply_with_avx2", "_multiply_with_blas"])
@pytest.mark.parametrize("large", [0, 0.001, 0.01, 0.1, 1])
def test_every_dense_product_is_exact_with_any_share_of_the_largest_bytes(multiply, large):
    rng = np.random.default_rng(2)
    shape = (15, 1301, 16, 4)
    heavy = rng.random((1, shape[1], 1, 1)) < large
    heavy = heavy & (rng.random((shape[0], 1, shape[2], 1)) < max(large, 0.1))
    low = (rng.integers(0, 4, shape) + 124 * heavy).astype(np.uint8)
    low.flags.writeable = False
    rows = low.transpose(0, 2, 1, 3).reshape(240, -1).astype(np.float64)
    partial_product = np.zeros((48, 240), np.int64)
    upper = np.zeros((240, 240), np.int64)
    getattr(dense_products, multiply)(low[:3], low, False, partial_product)
    getattr(dense_products, multiply)(low, low, True, upper)
    assert np.array_equal(partial_product, rows[:48] @ rows.T)
    assert np.array_equal(np.triu(upper), np.triu(rows @ rows.T))


def test_a_plain_cpu_shares_the_disk_cache_and_gets_the_same_integers():
    script = (
        "import sys, loopcast; from loopcast.kernels.simd import has_cpu_feature;"
        "raw = [loopcast.odh_kernel(sys.argv[1:], k=k, odh_distance=20, normalize=False) for k in (3, 5)];"
        "print([has_cpu_feature('avx2'), *(kernel.tolist() for kernel in raw)])"
    )
    expected = [compute_raw_kernel(make_repeats(), None, OdhParams(k, 20)) for k in (3, 5)]
    env = {**os.environ, "NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    process = subprocess.run(
        [sys.executable, "-c", script, *make_repeats()], env=env, capture_output=True, text=True
    )
    assert process.stdout.strip() == str([False, *expected]), process.stderr


@pytest.mark.parametrize("k", [2, 4])
@pytest.mark.parametrize("threads", [1, 3])
def test_blocks_batches_and_threads_change_nothing(k, threads, monkeypatch):
    rng = np.random.default_rng(3)
    texts = [make_random_dna(rng, n) for n in rng.integers(0, 60, 70)] + ["A" * 400]
    odh = OdhParams(k, 4)
    expected = compute_kernel_reference(texts, texts, odh)
    assert compute_raw_kernel(texts, None, odh, threads) == expected
    monkeypatch.setattr(blocks, "_MAX_ROW_COUNT", 20)
    monkeypatch.setattr(
        kernel_module, "_MAX_RESIDENT_BYTES", 2 * blocks.estimate_block_bytes(odh, np.full(20, 60))
    )
    assert (
        compute_raw_kernel(texts, None, odh, threads)
        == compute_raw_kernel(texts, texts, odh, threads)
        == expected
    )


@pytest.mark.parametrize("k", [3, 5])
def test_cosines_of_stored_blocks(k):
    text = make_random_dna(np.random.default_rng(4), 200)
    odh = OdhParams(k, strand="both")
    block = blocks.encode_block(to_sequences([text, reverse_complement(text), "NN", "A" * 300]), odh)
    stored = {name: np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape) for name, x in block.items()}
    cosines = blocks.compute_cosine_matrix(stored, block, odh)
    assert cosines[:3, :3].tolist() == [[1, 1, 0], [1, 1, 0], [0, 0, 0]]
    assert np.array_equal(cosines, blocks.compute_cosine_matrix(stored, stored, odh))


@parametrize_k
@pytest.mark.parametrize("length", [42, 5_000, 50_000, 1_000_000])
def test_planned_blocks_fit_in_memory(k, length):
    rows = blocks.choose_block_row_count(OdhParams(k), np.full(20_000, length))
    assert 0 < blocks.estimate_block_bytes(OdhParams(k), np.full(rows, length)) < 140e6


@parametrize_k
@settings(max_examples=10)
@given(st.data(), st.lists(dna, max_size=3))
def test_sparse_counts_are_indexed_by_distance_then_left_then_right(k, data, texts):
    odh = data.draw(make_odh_strategy(k))
    matrix = count_sparse_features(to_sequences(texts), odh)
    assert matrix.shape == (len(texts), (odh.distance + 1) * 16**k)
    digits = str.maketrans("ACGT", "0123")
    for row, text in zip(matrix, texts, strict=True):
        counts = count_features_reference(text, odh).items()
        expected = {d * 16**k + int((a + b).translate(digits), 4): n for (d, a, b), n in counts}
        assert dict(zip(row.indices.tolist(), row.data.tolist(), strict=True)) == expected


def test_threads_must_be_positive():
    with pytest.raises(InputError, match="threads is 0"):
        compute_kernel(to_sequences(["ACGT"]), None, OdhParams(), threads=0)


@pytest.mark.parametrize("k", [3, 5])
def test_several_panels_with_rows_at_the_occurrence_limit(k):
    rng = np.random.default_rng(5)
    texts = [make_random_dna(rng, 25) + "A" * (k + 55 + row % 12) for row in range(140)]
    odh = OdhParams(k, 6)
    expected = compute_kernel_reference(texts, texts, odh)
    assert compute_raw_kernel(texts, None, odh) == compute_raw_kernel(texts, texts, odh) == expected
