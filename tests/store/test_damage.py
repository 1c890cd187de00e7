"""Damaged runs and caches, and a full disk."""

import errno
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from fsspec.implementations.local import LocalFileSystem

import loopcast
from loopcast.store.arrays import read_array, write_array
from loopcast.store.directory import Directory
from loopcast.store.errors import DamagedDataError
from loopcast.store.store import Store
from support.cli import run_cli as run_cli
from support.leases import finish_run, query_notes
from support.units import assert_same_tables

TABLE_PATH = "tables/notes/bad.parquet"


def truncate_file(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def overwrite_file(path):
    path.write_bytes(bytes(path.stat().st_size))


def update_manifest(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("damage_file", [Path.unlink, truncate_file, overwrite_file])
@pytest.mark.parametrize("name", ["c/1", "zarr.json"])
def test_damaged_array_raises(tmp_path, name, damage_file):
    directory = Directory.from_location(str(tmp_path))
    write_array(directory, np.zeros(1000), chunk_bytes=4000)
    assert not read_array(directory).any()
    damage_file(tmp_path / name)
    with pytest.raises(DamagedDataError, match="is damaged"):
        read_array(directory)


@pytest.mark.parametrize("format_version", [1, 2])
def test_predict_fails_on_a_missing_chunk(locus_run, simulated, tmp_path, format_version):
    directory = Path(shutil.copytree(locus_run.directory.url, tmp_path / "runs/demo"))
    (directory / "sequences/codes/c/0").unlink()
    if format_version == 1:
        update_manifest(directory / "run.json", format_version=1, file_sizes={})
    result = run_cli(
        "predict", "demo", simulated.loci, "--genome", simulated.genome, "--task", "all", "--store", tmp_path
    )
    assert result.code != 0
    assert result.out == ""
    assert "is damaged" in result.err


def test_damaged_cache_is_recomputed(simulated, tmp_path):
    def run_job(name):
        inputs = {"genome": simulated.genome, "loops": simulated.peaks, "candidates": simulated.fragments}
        job = loopcast.LocusJob(name=name, model="odh1-svm", top=1, store=tmp_path, engine="inline", **inputs)
        return loopcast.run(job, quiet=True)

    expected_run = run_job("intact")
    (entry,) = (tmp_path / "cache").iterdir()
    (entry / "kernel/c/0/0").unlink()
    assert_same_tables(run_job("missing-kernel-chunk"), expected_run)
    truncate_file(entry / "kernel/c/0/0")
    assert_same_tables(run_job("truncated-kernel-chunk"), expected_run)


@pytest.mark.parametrize(
    ("name", "damage_file", "expected_state"),
    [
        ("run.json", truncate_file, "damaged"),
        ("run.json", Path.unlink, "damaged"),
        ("run.json", lambda path: update_manifest(path, created="yesterday"), "damaged"),
        ("run.json", lambda path: update_manifest(path, format_version=99), "unsupported"),
        (TABLE_PATH, Path.unlink, "damaged"),
        (TABLE_PATH, truncate_file, "damaged"),
    ],
)
def test_unreadable_run_is_marked_and_others_are_served(tmp_path, caplog, name, damage_file, expected_state):
    store = Store(tmp_path)
    finish_run(store, "good")
    finish_run(store, "bad", "bad")
    damage_file(tmp_path / "runs/bad" / name)
    rows = run_cli("runs", "--store", tmp_path).table.set_index("run")
    assert rows["state"].to_dict() == {"good": "finished", "bad": expected_state}
    assert "runs/bad" in rows.loc["bad", "error"]
    assert query_notes(store) == ["original"]
    assert "leaves out the run 'bad'" in caplog.text
    assert run_cli("clean", "--store", tmp_path).code == 0
    with pytest.raises(loopcast.InputError, match="runs/bad"):
        store.run("bad")


def test_query_leaves_out_a_corrupt_table_and_force_replaces_a_damaged_run(tmp_path, caplog):
    store = Store(tmp_path)
    finish_run(store, "good")
    finish_run(store, "bad", "bad")
    overwrite_file(tmp_path / "runs/bad" / TABLE_PATH)
    assert query_notes(store) == ["original"]
    assert "is not valid Parquet" in caplog.text
    truncate_file(tmp_path / "runs/bad/run.json")
    finish_run(store, "bad", "repaired", force=True)
    assert query_notes(store) == ["original", "repaired"]


def test_clean_keeps_the_cache_of_a_newer_run(tmp_path):
    store = Store(tmp_path)
    cache_name = f"{'a' * 32}-odh3-v9"
    store.directory.write(f"cache/{cache_name}/done/features-0", b"")
    finish_run(store, "newer", caches=[cache_name])
    update_manifest(tmp_path / "runs/newer/run.json", format_version=99)
    assert loopcast.clean(store=tmp_path, finished=True).empty


def test_clean_and_delete_work_on_a_full_disk(tmp_path, monkeypatch):
    def fail_write(*arguments, **options):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    store = Store(tmp_path)
    used_name, *unused_names = (f"{letter * 32}-odh3-v2" for letter in "abc")
    for name in (used_name, *unused_names):
        store.directory.write(f"cache/{name}/kernel/c/0", b"data")
    finish_run(store, "run", caches=[used_name])
    monkeypatch.setattr(LocalFileSystem, "pipe_file", fail_write)
    assert loopcast.clean(store=tmp_path)["path"].tolist() == [f"cache/{name}" for name in unused_names]
    assert (store.directory / "cache").list_names() == [used_name]
    loopcast.delete("run", store=tmp_path)
    assert store.runs().empty


def test_other_files_among_the_runs_are_ignored(tmp_path):
    store = Store(tmp_path)
    finish_run(store, "good")
    store.directory.write("runs/notes.txt", b"text")
    store.directory.write("runs/experiment/results.txt", b"text")
    assert store.runs()["run"].tolist() == ["good"]
    assert loopcast.clean(store=tmp_path).empty
