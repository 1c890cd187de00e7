import pickle
import subprocess
import sys
from pathlib import Path

import fsspec
import h5py
import numpy as np
import pandas as pd
import pytest

from loopcast.core.errors import InputError
from loopcast.core.notes import Notes
from loopcast.formats.contacts import maps
from loopcast.formats.contacts.balance import BalanceError, load_or_compute_balance
from loopcast.formats.contacts.hic import load_hictkpy
from loopcast.formats.contacts.open import find_companion_files, list_resolutions, open_contacts
from support.contacts import SIZE, count_notes, simulate_map, to_dense, to_triplets, write_cool

MATRIX, WEIGHTS = simulate_map()


def coarsen_matrix(matrix, factor):
    n = len(matrix) // factor
    upper = np.triu(matrix).reshape(n, factor, n, factor).sum(axis=(1, 3))
    return upper + np.triu(upper, 1).T


@pytest.fixture(scope="module")
def mcool(tmp_path_factory):
    path = tmp_path_factory.mktemp("maps") / "x.mcool"
    write_cool(f"{path}::/resolutions/{SIZE}", MATRIX, weight=WEIGHTS)
    write_cool(f"{path}::/resolutions/{2 * SIZE}", coarsen_matrix(MATRIX, 2), 2 * SIZE, mode="a")
    return str(path)


@pytest.mark.parametrize(
    ("suffix", "resolution"),
    [("", SIZE), ("::/resolutions/10000", None), ("::resolutions/10000", None), ("::10000", SIZE)],
)
def test_every_way_to_name_a_resolution(mcool, suffix, resolution):
    contacts = pickle.loads(pickle.dumps(open_contacts(mcool + suffix, Notes(), resolution=resolution)))
    assert np.array_equal(to_dense(contacts, "chr1"), MATRIX)
    assert find_companion_files(mcool + suffix) == [mcool]
    assert list_resolutions(mcool + suffix) == ([SIZE] if suffix else [SIZE, 2 * SIZE])


@pytest.mark.parametrize(("suffix", "resolution"), [("", None), ("", 25_000), ("::/resolutions/5000", None)])
def test_a_missing_resolution_lists_those_present(mcool, suffix, resolution):
    with pytest.raises(InputError, match="10000, 20000"):
        open_contacts(mcool + suffix, Notes(), resolution=resolution)


def test_a_resolution_that_contradicts_a_cool(tmp_path):
    with pytest.raises(InputError, match=r"no resolution 5000.*it has 10000"):
        open_contacts(write_cool(tmp_path / "x.cool", MATRIX), Notes(), resolution=5000)


@pytest.mark.parametrize("factor", [1, 3, 4])
def test_coarser_bins_are_summed_across_stripes(mcool, monkeypatch, factor):
    monkeypatch.setattr(maps, "STRIPE_ROW_COUNT", 7)
    contacts = open_contacts(mcool, Notes(), resolution=factor * SIZE)
    assert np.array_equal(to_dense(contacts, "chr1"), coarsen_matrix(MATRIX, factor))


def test_a_hic_file_equals_the_cool(tmp_path, monkeypatch):
    monkeypatch.setattr(maps, "STRIPE_ROW_COUNT", 16)
    writer = load_hictkpy().hic.FileWriter(tmp_path / "x.hic", {"a": 60 * SIZE, "b": 60 * SIZE}, SIZE)
    with monkeypatch.context() as patch:  # the writer takes only writable arrays
        patch.setattr(pd.Series, "to_numpy", lambda column, **_: np.array(column.array))
        writer.add_pixels(to_triplets(MATRIX))
    writer.finalize()
    for path in (str(tmp_path / "x.hic"), write_cool(tmp_path / "x.cool", MATRIX, chroms=("a", "b"))):
        assert np.array_equal(to_dense(open_contacts(path, Notes()), "b"), MATRIX[60:, 60:])


def test_process_can_fork_after_loading_hictkpy():
    program = """
import subprocess
from loopcast.formats.contacts.hic import load_hictkpy
load_hictkpy()
for _ in range(50):
    subprocess.run(["true"], preexec_fn=int)
"""
    assert subprocess.run([sys.executable, "-c", program], timeout=120).returncode == 0


def test_a_remote_map_with_a_group(mcool):
    fsspec.filesystem("memory").pipe("/maps/x.mcool", Path(mcool).read_bytes())
    contacts = open_contacts("memory://maps/x.mcool::/resolutions/10000", Notes())
    assert np.array_equal(to_dense(contacts, "chr1"), MATRIX)


@pytest.mark.parametrize(
    ("columns", "normalization", "note"),
    [
        ({"weight": WEIGHTS, "KR": WEIGHTS * 0 + 1}, None, None),
        ({"VC": WEIGHTS * 0 + 1, "KR": 1 / WEIGHTS}, None, "divided by its KR"),
        ({"VC_SQRT": 1 / WEIGHTS}, None, "divided by its VC_SQRT"),
        ({"weight": WEIGHTS * 0 + 1, "VC": 1 / WEIGHTS}, "VC", "divided by its VC"),
        ({"KR": WEIGHTS}, "KR:multiply", "multiplied by its KR"),
    ],
)
def test_stored_weights_divide_or_multiply(tmp_path, columns, normalization, note):
    notes = Notes()
    contacts = open_contacts(
        write_cool(tmp_path / "x.cool", MATRIX, **columns), notes, normalization=normalization
    )
    assert np.allclose(load_or_compute_balance(contacts, "chr1", notes).weights, WEIGHTS)
    assert count_notes(notes, note) == 1 if note else not list(notes)


def test_divisive_weights_attribute_overrides_column_name(tmp_path):
    path = write_cool(tmp_path / "x.cool", MATRIX, KR=WEIGHTS)
    with h5py.File(path, "r+") as file:
        file["bins/KR"].attrs["divisive_weights"] = False
    assert np.allclose(
        load_or_compute_balance(open_contacts(path, Notes()), "chr1", Notes()).weights, WEIGHTS
    )


def test_an_unknown_normalization_lists_those_present(mcool):
    with pytest.raises(InputError, match="Choose from weight, cooler"):
        open_contacts(mcool, Notes(), resolution=SIZE, normalization="KR")


@pytest.mark.parametrize("columns", [{}, {"KR": np.nan}])
def test_cooler_balances_a_map_without_weights(tmp_path, columns):
    notes = Notes()
    weights = load_or_compute_balance(
        open_contacts(write_cool(tmp_path / "x.cool", MATRIX, **columns), notes), "chr1", notes
    ).weights
    sums = np.nansum(np.triu(MATRIX, 2) * np.outer(weights, weights), axis=0)
    sums += np.nansum(np.tril(MATRIX, -2) * np.outer(weights, weights), axis=0)
    assert np.allclose(sums[np.isfinite(weights)], 1, atol=0.01)
    assert count_notes(notes, "balanced by cooler") == 1


def test_failed_balancing_is_an_error(tmp_path):
    with pytest.raises(BalanceError, match="could not balance chr1"):
        load_or_compute_balance(
            open_contacts(write_cool(tmp_path / "x.cool", np.eye(30, dtype=int)), Notes()), "chr1", Notes()
        )


def test_truncated_map_is_rejected(mcool, tmp_path):
    (tmp_path / "cut.mcool").write_bytes(Path(mcool).read_bytes()[:5000])
    with pytest.raises(InputError, match=r"cut\.mcool: cannot be read as a contact map"):
        open_contacts(str(tmp_path / "cut.mcool"), Notes())
