"""Whatever cooler opens with fixed bins is read with cooler's counts."""

from pathlib import Path

import cooler
import numpy as np
import pandas as pd
import pytest

import loopcast
from loopcast.core.errors import InputError
from loopcast.core.notes import Notes
from loopcast.formats.contacts import maps
from loopcast.formats.contacts.open import open_contacts
from loopcast.formats.loops import read_loops, read_pairs
from loopcast.labels.counts.read_counts import describe_transformation
from loopcast.labels.counts.source import CountRules, open_counts
from support.contacts import SIZE, simulate_map, to_dense, to_triplets, write_cool, write_rao

CASES = Path(__file__).parents[1] / "cases"
MATRIX, WEIGHTS = simulate_map(40)


def assert_counts_match_cooler(path):
    contacts = open_contacts(str(path), Notes())
    reference = cooler.Cooler(str(path))
    assert dict(contacts.declared_lengths) == reference.chromsizes.to_dict()
    for chrom in reference.chromnames:
        expected = reference.matrix(balance=False).fetch((chrom, None, None))
        np.testing.assert_allclose(to_dense(contacts, chrom), expected, rtol=1e-6)


def compute_labels(path, **rules):
    counts = open_counts([str(path)], None, Notes(), rules=CountRules(**rules))
    return counts.label(counts.chroms[0], Notes())


@pytest.mark.parametrize("name", ["whole", "split", "scaled", "no_format_attr", "square"])
def test_case_counts_match_cooler(monkeypatch, name):
    monkeypatch.setattr(maps, "STRIPE_ROW_COUNT", 7)
    assert_counts_match_cooler(CASES / f"{name}.cool")


@pytest.mark.parametrize("name", ["yeast.10kb.cool", "mitotic_AT147.2kb.cool"])
def test_yeast_counts_match_cooler(data, name):
    assert_counts_match_cooler(data / "yeast" / name)


def test_duplicate_pixels_are_summed():
    contacts = open_contacts(str(CASES / "split.cool"), Notes())
    assert to_dense(contacts, *contacts.extents)[15, 25] == 144
    expected = compute_labels(CASES / "whole.cool")
    assert expected["label"].sum() > 0
    pd.testing.assert_frame_equal(compute_labels(CASES / "split.cool"), expected)


def test_bins_may_start_inside_the_chromosome(tmp_path):
    bins = cooler.binnify(pd.Series({"chr1": 45 * SIZE}), SIZE)[5:].assign(weight=WEIGHTS)
    cooler.create_cooler(str(tmp_path / "x.cool"), bins.reset_index(drop=True), to_triplets(MATRIX))
    contacts = open_contacts(str(tmp_path / "x.cool"), Notes())
    np.testing.assert_array_equal(to_dense(contacts, "chr1"), np.pad(MATRIX, (5, 0)))
    np.testing.assert_array_equal(contacts.read_stored_balance("chr1").weights, [np.nan] * 5 + list(WEIGHTS))


def test_asymmetric_square_matrix_keeps_every_read(tmp_path):
    bins = cooler.binnify(pd.Series({"chr1": 2 * SIZE}), SIZE)
    pixels = pd.DataFrame({"bin1_id": [0, 0, 1], "bin2_id": [0, 1, 0], "count": [9, 2, 3]})
    cooler.create_cooler(str(tmp_path / "x.cool"), bins, pixels, symmetric_upper=False)
    assert to_dense(open_contacts(str(tmp_path / "x.cool"), Notes()), "chr1").tolist() == [[9, 5], [5, 0]]


@pytest.mark.parametrize(
    ("groups", "second_bin_size"),
    [(("a", "b"), SIZE), (("a", "b"), 2 * SIZE), (("1", "2"), SIZE), (("a/10000", "b/10000"), SIZE)],
)
def test_separate_coolers_in_one_file_need_a_group(tmp_path, groups, second_bin_size):
    path = f"{tmp_path}/x.cool"
    write_cool(f"{path}::/{groups[0]}", MATRIX)
    write_cool(f"{path}::/{groups[1]}", 2 * MATRIX, second_bin_size, mode="a")
    with pytest.raises(InputError, match=f"2 separate maps. Choose from ::/{groups[0]}, ::/{groups[1]}"):
        open_contacts(path, Notes(), resolution=SIZE)
    np.testing.assert_array_equal(to_dense(open_contacts(f"{path}::/{groups[0]}", Notes()), "chr1"), MATRIX)


def test_scaled_cooler_gets_no_poisson_test():
    with pytest.raises(InputError, match=r"scaled\.cool: has fractional .* Give the raw counts"):
        compute_labels(CASES / "scaled.cool")
    assert "need the raw counts" in loopcast.check(CASES / "scaled.cool")["read_as"][0]


@pytest.mark.parametrize(
    "transform",
    [
        lambda counts, bias: counts * bias,
        lambda counts, bias: counts * 10,
        lambda counts, bias: np.rint(counts * bias * 100),
    ],
    ids=["balanced", "multiplied", "balanced and rounded"],
)
def test_transformed_counts_are_only_labelled_by_enrichment(tmp_path, transform):
    counts, weights = simulate_map(200, depth=8)
    compute_labels(write_rao(tmp_path / "chr1.raw.RAWobserved", counts))
    path = write_rao(tmp_path / "chr1.RAWobserved", transform(counts, np.outer(weights, weights)))
    with pytest.raises(InputError, match="Give the raw counts"):
        compute_labels(path)
    assert len(compute_labels(path, labels="paper"))


@pytest.mark.parametrize("depth", [100, 5_000])
def test_balanced_counts_that_are_rounded_at_the_raw_scale_get_no_poisson_test(tmp_path, depth):
    counts, weights = simulate_map(200, depth=depth)
    compute_labels(write_rao(tmp_path / "chr1.raw.RAWobserved", counts))
    for _ in range(30):
        sums = counts @ weights * weights
        weights /= np.sqrt(sums / sums.mean())
    path = write_rao(tmp_path / "chr1.RAWobserved", np.rint(counts * np.outer(weights, weights)))
    with pytest.raises(InputError, match="nearly the same total in every bin"):
        compute_labels(path)


def test_joined_dump_is_a_contact_map():
    path = str(CASES / "dump.bg2")
    matrix = to_dense(open_contacts(path, Notes()), "chr20")
    assert matrix[0, :3].tolist() == [50, 25, 16]
    assert np.triu(matrix).sum() == pd.read_table(path, header=None)[6].sum()
    with pytest.raises(InputError, match=r"contact map. Give it as --contacts"):
        read_loops(path, Notes())
    assert len(read_pairs(path, Notes())) == 210  # pixels can still be scored


def test_deep_raw_counts_with_many_missing_bins_are_accepted(tmp_path):
    counts, _ = simulate_map(200, depth=20_000)
    is_mappable = np.random.default_rng(0).random(200) < 0.3
    assert (
        describe_transformation(
            open_contacts(
                write_cool(tmp_path / "x.cool", counts * np.outer(is_mappable, is_mappable)), Notes()
            ),
            "chr1",
        )
        is None
    )


@pytest.mark.parametrize("seed", range(6))
def test_random_coolers_match_cooler(tmp_path, monkeypatch, seed):
    """Short last bins, empty rows and chromosomes, trans pixels, duplicates, and every count type."""
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(maps, "STRIPE_ROW_COUNT", int(rng.integers(1, 9)))
    lengths = pd.Series(rng.integers([9 * SIZE, 1, 1, 1], 20 * SIZE), ["2", "chr 1", "chrM", "10"])
    bins = cooler.binnify(lengths, SIZE)
    bin_ids = np.sort(rng.integers(len(bins), size=(3 * len(bins), 2)), axis=1)
    pixels = pd.DataFrame(bin_ids, columns=["bin1_id", "bin2_id"]).sort_values(["bin1_id", "bin2_id"])
    dtype = ["int32", "uint16", "float32"][seed % 3]
    pixels["count"] = rng.uniform(0, 50, len(pixels)).astype(dtype)
    cooler.create_cooler(str(tmp_path / "x.cool"), bins, pixels, dtypes={"count": dtype}, dupcheck=False)
    assert_counts_match_cooler(tmp_path / "x.cool")


def test_undeclared_lower_triangle_is_folded(tmp_path):
    bins = cooler.binnify(pd.Series({"chr1": 40 * SIZE}), SIZE)
    pixels = to_triplets(MATRIX).set_axis(["bin2_id", "bin1_id", "count"], axis=1)
    cooler.create_cooler(str(tmp_path / "x.cool"), bins, pixels, triucheck=False)
    np.testing.assert_array_equal(to_dense(open_contacts(str(tmp_path / "x.cool"), Notes()), "chr1"), MATRIX)


def test_single_cell_file_needs_a_cell(tmp_path):
    bins = cooler.binnify(pd.Series({"chr1": 40 * SIZE}), SIZE)
    cooler.create_scool(
        str(tmp_path / "x.scool"), bins, {"a": to_triplets(MATRIX), "b": to_triplets(2 * MATRIX)}
    )
    with pytest.raises(InputError, match="Choose from ::/cells/a, ::/cells/b"):
        open_contacts(str(tmp_path / "x.scool"), Notes())
    assert_counts_match_cooler(f"{tmp_path}/x.scool::/cells/b")
