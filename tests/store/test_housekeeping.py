"""`delete` and `clean`, also while jobs are running."""

import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from loopcast.core.errors import InputError, LoopcastError
from loopcast.store import heartbeat
from loopcast.store.manifest import MANIFEST_FILE_NAME
from loopcast.store.store import Store
from loopcast.store.uploads import upload_bytes
from support.cli import run_cli
from support.leases import finish_run, start_run


@pytest.fixture
def empty_store(tmp_path):
    return Store(tmp_path)


def write_cache_entry(store, letter):
    name = f"{letter * 32}-odh3-d100-forward-b224-v1"
    store.directory.write(f"cache/{name}/done/features-0", b"0123456789")
    return name


def run_clean(store, *options):
    return run_cli("clean", "--store", store.directory.url, *options).table["path"].tolist()


def test_clean_removes_only_what_no_run_lists(empty_store):
    finished, running, orphan = (write_cache_entry(empty_store, letter) for letter in "abc")
    finish_run(empty_store, "finished", caches=[finished])
    start_run(empty_store, "running", caches=[running])
    empty_store.directory.write("cache/mine/notes.txt", b"not loopcast's")
    assert run_clean(empty_store, "--dry-run") == [f"cache/{orphan}"]
    assert orphan in (empty_store.directory / "cache").list_names()
    assert run_clean(empty_store) == [f"cache/{orphan}"]
    assert run_clean(empty_store, "--finished") == [f"cache/{finished}"]
    assert (empty_store.directory / "cache").list_names() == [running, "mine"]


def test_a_resumed_run_keeps_its_caches_from_the_start(empty_store):
    name = write_cache_entry(empty_store, "a")
    with pytest.raises(KeyboardInterrupt), start_run(empty_store, "run", caches=[name]).keep_alive():
        raise KeyboardInterrupt
    start_run(empty_store, "run")
    assert run_clean(empty_store) == []


def test_uploads_are_removed_once_unused_for_a_day(empty_store, monkeypatch):
    with monkeypatch.context() as past:
        past.setattr(time, "time", lambda: 0.0)
        used, unused = (
            upload_bytes(empty_store.directory, "loops.bedpe", data) for data in (b"used", b"unused")
        )
    upload_bytes(empty_store.directory, "job.yaml", b"still waiting")
    finish_run(empty_store, "run", loops=[used])
    assert [(empty_store.directory / path / "loops.bedpe").url for path in run_clean(empty_store)] == [unused]
    assert len((empty_store.directory / "uploads").list_names()) == 2


def test_a_job_waits_for_a_cleaner_before_it_trusts_a_cache(empty_store, monkeypatch):
    lease = start_run(empty_store, "run")
    waiting = threading.Event()
    lease.manifest.caches = [write_cache_entry(empty_store, "a")]
    monkeypatch.setattr(time, "sleep", lambda _: waiting.set())
    with ThreadPoolExecutor() as pool:
        with heartbeat.acquire_cleanup_lock(empty_store.directory):
            saving = pool.submit(lease.save)
            assert waiting.wait(60)
            assert not saving.done()
        saving.result(60)


def test_expired_cleanup_lock_blocks_no_job_and_stops_the_cleaner(empty_store, monkeypatch):
    with heartbeat.acquire_cleanup_lock(empty_store.directory) as require_lock:
        monkeypatch.setattr(heartbeat, "HEARTBEAT_TIMEOUT_SECONDS", 0.0)
        start_run(empty_store, "run", caches=[write_cache_entry(empty_store, "a")])
        with pytest.raises(LoopcastError, match="lock expired"):
            require_lock()


def test_a_finished_run_predicts_without_its_cache(empty_store, locus_run, simulated, store):
    shutil.copytree(locus_run.directory.url, empty_store.locate_run("demo").directory.url)
    (name,) = locus_run.manifest.caches
    empty_store.directory.write(f"cache/{name}/done/features-0", b"")
    assert run_clean(empty_store, "--finished") == [f"cache/{name}"]
    command = ["predict", "demo", simulated.loci, "--genome", simulated.genome, "--task", "all", "--store"]
    pd.testing.assert_frame_equal(
        run_cli(*command, empty_store.directory.url).table, run_cli(*command, store).table
    )


def test_delete_removes_one_run_even_a_damaged_one(empty_store):
    for name in ("kept", "gone", "damaged"):
        finish_run(empty_store, name)
    empty_store.locate_run("damaged").directory.write(MANIFEST_FILE_NAME, b"{")
    for name in ("gone", "damaged"):
        assert run_cli("delete", name, "--store", empty_store.directory.url).code == 0
    assert (empty_store.directory / "runs").list_names() == ["kept"]


@pytest.mark.parametrize("name", ["absent", "..", "../runs", "", "*"])
def test_delete_needs_a_run(empty_store, name):
    finish_run(empty_store, "kept")
    assert run_cli("delete", name, "--store", empty_store.directory.url).code == 2
    assert empty_store.run("kept")


def test_deleted_run_is_not_recreated_by_its_stalled_driver(empty_store, monkeypatch):
    monkeypatch.setattr("loopcast.store.lease.HEARTBEAT_TIMEOUT_SECONDS", 0.1)
    lease = start_run(empty_store, "run")
    assert run_cli("delete", "run", "--store", empty_store.directory.url).code == 0
    for act in (lease.save, lambda: lease.report_progress("half way")):
        with pytest.raises(LoopcastError, match="taken over or deleted"):
            act()
    assert empty_store.runs().empty


def test_user_directory_is_never_deleted(empty_store):
    empty_store.directory.write("runs/experiment/results.txt", b"precious")
    assert run_cli("delete", "experiment", "--store", empty_store.directory.url).code == 2
    with pytest.raises(InputError, match="not a run's"):
        start_run(empty_store, "experiment")
    assert empty_store.directory.read("runs/experiment/results.txt") == b"precious"
