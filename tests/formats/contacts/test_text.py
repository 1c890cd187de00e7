from pathlib import Path

import numpy as np
import pytest

from loopcast.core.errors import InputError
from loopcast.core.notes import Notes
from loopcast.formats.contacts.balance import load_or_compute_balance
from loopcast.formats.contacts.open import find_companion_files, open_contacts
from support.contacts import SIZE, count_notes, simulate_map, to_dense, write_rao, write_rows

MATRIX, WEIGHTS = simulate_map(30)
BINS = [("chr1", i * SIZE, (i + 1) * SIZE, i + 1) for i in range(30)]


def to_hicpro_rows(matrix):
    return [(i + 1, j + 1, matrix[i, j]) for i, j in zip(*np.nonzero(matrix), strict=True)]


@pytest.mark.parametrize("select_triangle", [np.triu, np.tril, np.asarray])
def test_upper_lower_and_complete_matrices_are_the_same(tmp_path, select_triangle):
    bed = write_rows(tmp_path / "x_abs.bed", [*BINS, ("chr2", 0, 700, 31)])
    path = write_rows(tmp_path / "x.matrix", [*to_hicpro_rows(select_triangle(MATRIX)), (1, 31, 5)])
    notes = Notes()
    contacts = open_contacts(path, notes)
    assert np.array_equal(to_dense(contacts, "chr1"), MATRIX)
    assert dict(notes) == {"rows of x.matrix skipped: trans pairs": 1}
    assert contacts.declared_lengths == {"chr2": 700}
    assert find_companion_files(path) == [path, bed]


def test_iced_values_are_not_balanced_again(tmp_path):
    for directory in ("raw", "iced"):
        (tmp_path / directory / "10000").mkdir(parents=True)
    write_rows(tmp_path / "raw/10000/x_10000_abs.bed", BINS)
    iced = np.triu(MATRIX) * 0.75
    iced[4] = iced[:, 4] = 0
    contacts = open_contacts(
        write_rows(tmp_path / "iced/10000/x_10000_iced.matrix", to_hicpro_rows(iced)), Notes()
    )
    assert np.array_equal(np.triu(to_dense(contacts, "chr1")), iced)
    weights = load_or_compute_balance(contacts, "chr1", Notes()).weights
    assert np.array_equal(weights, np.where(np.arange(30) == 4, np.nan, 1), equal_nan=True)


def test_a_matrix_needs_its_bins_and_their_ids(tmp_path):
    path = write_rows(tmp_path / "x.matrix", [(1, 2, 5), (0, 1, 3)])
    with pytest.raises(InputError, match=r"Put x_abs\.bed beside it"):
        open_contacts(path, Notes())
    write_rows(tmp_path / "x_abs.bed", BINS)
    with pytest.raises(InputError, match=r"x\.matrix:2: '0' in column 1 is no id of .*x_abs\.bed"):
        open_contacts(path, Notes())


def test_counts_spread_over_both_triangles_are_summed(tmp_path):
    notes = Notes()
    path = write_rows(tmp_path / "chr1.RAWobserved", [(0, 5000, 2), (5000, 0, 3)])
    assert to_dense(open_contacts(path, notes), "chr1")[0, 1] == 5
    assert count_notes(notes, "repeated") == 1


def test_rao_vectors_keep_indices_of_missing_bins(tmp_path):
    path = write_rao(tmp_path / "chr1_10kb.RAWobserved", MATRIX)
    norm = write_rows(tmp_path / "chr1_10kb.KRnorm", [["NaN"], *zip(1 / WEIGHTS[1:]), ["NaN"]])
    contacts = open_contacts(path, Notes())
    weights = load_or_compute_balance(contacts, "chr1", Notes()).weights
    assert np.allclose(weights, [np.nan, *WEIGHTS[1:], np.nan], equal_nan=True)
    assert np.array_equal(to_dense(contacts, "chr1"), MATRIX)
    assert find_companion_files(path) == [path, norm]


@pytest.mark.parametrize(
    ("vector", "problem"),
    [("1\n" * 29, "has 29 lines, but"), ("", "balancing failed for"), ("NaN\n" * 30, "balancing failed for")],
)
def test_a_bad_vector_names_both_files(tmp_path, vector, problem):
    path = write_rao(tmp_path / "chr1_10kb.RAWobserved", MATRIX)
    Path(tmp_path / "chr1_10kb.KRnorm").write_text(vector)
    with pytest.raises(InputError, match=rf"KRnorm: .*{problem} .*RAWobserved"):
        open_contacts(path, Notes())
    notes = Notes()
    load_or_compute_balance(open_contacts(path, notes, normalization="cooler"), "chr1", notes)
    assert count_notes(notes, "balanced by cooler") == 1


@pytest.mark.parametrize("name", ["chr1_5kb.RAWobserved", "chr1.RAWobserved"])
def test_starts_must_be_multiples_of_the_resolution(tmp_path, name):
    rows = [(0, 5000, 1), (5000, 10_000, 1), (10_000, 15_001, 1), (15_000, 20_000, 1)]
    with pytest.raises(InputError, match=r":3: '15001' .* not a multiple of the resolution, 5,000"):
        open_contacts(write_rows(tmp_path / name, rows), Notes())


@pytest.mark.parametrize(
    ("name", "rows", "problem"),
    [
        ("chr1_2_5kb.RAWobserved", [(0, 5000, 1)], "trans contacts"),
        ("chr1_5kb.RAWobserved", [(0, 5000, 1), (0, 0, -1)], ":2: '-1' .* is not a count"),
        ("x.tsv", [("1", 0, 0, 4, 5), ("1", 0, 5000, 4, 5)], "several columns of counts"),
        ("x.bedpe", [("1", 0, 10, "1", 50, 60)], "Called loops go to --loops"),
        ("x.bed", [("chr1", 0, 10)], "contact counts is needed here"),
    ],
)
def test_invalid_maps_are_rejected(tmp_path, name, rows, problem):
    with pytest.raises(InputError, match=problem):
        open_contacts(write_rows(tmp_path / name, rows), Notes())
