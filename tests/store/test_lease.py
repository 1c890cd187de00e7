"""Replacing a run with --force, and telling a live driver from a dead one."""

import itertools
import os
import shutil
import time
from types import SimpleNamespace

import pytest

import loopcast
from loopcast.core.errors import InputError, LoopcastError
from loopcast.store import heartbeat
from loopcast.store import lease as lease_module
from loopcast.store.directory import Directory
from loopcast.store.store import Store
from support.leases import finish_run, query_notes, start_run, write_note


@pytest.fixture
def empty_store(tmp_path, monkeypatch):
    monkeypatch.setattr(lease_module, "HEARTBEAT_TIMEOUT_SECONDS", 0.01)
    monkeypatch.setattr(lease_module, "HEARTBEAT_INTERVAL_SECONDS", 0.01)
    return Store(tmp_path)


@pytest.mark.parametrize("error", [KeyboardInterrupt(), InputError("bad input")], ids=repr)
def test_force_keeps_the_run_until_its_replacement_finishes(empty_store, error):
    finish_run(empty_store, "run", seed=0)
    lease = start_run(empty_store, "run", force=True, seed=1)
    with pytest.raises(type(error)), lease.keep_alive():
        write_note(lease.run, "partial")
        assert query_notes(empty_store) == ["original"]
        assert empty_store.runs()["progress"].tolist() == ["replacement running"]
        raise error
    assert query_notes(empty_store) == ["original"]
    assert empty_store.runs()[["state", "error"]].to_numpy().tolist() == [["finished", str(error)]]
    assert start_run(empty_store, "run", seed=0) is None

    run = finish_run(empty_store, "run", "new", force=True, seed=2)
    assert query_notes(empty_store) == run.table("notes")["reason"].tolist() == ["new"]
    assert run.directory.list_names() == ["drivers", "run.json", "tables"]


@pytest.mark.parametrize("force", [False, True])
def test_interrupted_replacement_resumes_and_keeps_its_cache(empty_store, force):
    cache_name = f"{'a' * 32}-odh3-v2"
    empty_store.directory.write(f"cache/{cache_name}/done/features-0", b"")
    finish_run(empty_store, "run", seed=0)
    lease = start_run(empty_store, "run", force=True, seed=1, caches=[cache_name])
    with pytest.raises(KeyboardInterrupt), lease.keep_alive():
        write_note(lease.run, "first")
        raise KeyboardInterrupt
    assert loopcast.clean(store=empty_store.directory.url, finished=True).empty
    finish_run(empty_store, "run", "second", force=force, seed=1)
    assert query_notes(empty_store) == ["first", "second"]


def test_abandoned_replacement_is_deleted_without_its_run(empty_store):
    finish_run(empty_store, "run", seed=0)
    write_note(start_run(empty_store, "run", force=True, seed=1).run, "partial")
    loopcast.delete("run/replacement", store=empty_store.directory.url)
    assert empty_store.run("run").directory.list_names() == ["drivers", "run.json", "tables"]
    assert query_notes(empty_store) == ["original"]
    with pytest.raises(InputError, match="has no replacement"):
        loopcast.delete("run/replacement", store=empty_store.directory.url)


def test_one_complete_run_is_readable_wherever_a_replacement_is_killed(empty_store, monkeypatch):
    def kill_after(method, remaining_calls):
        def call_method(*arguments):
            if next(remaining_calls) <= 0:
                raise SystemExit
            return method(*arguments)

        return call_method

    observed_notes = []
    for call_count in itertools.count():
        finish_run(empty_store, "run", force=True, seed=0)
        lease = start_run(empty_store, "run", force=True, seed=1)
        write_note(lease.run, "new")
        remaining_calls = itertools.count(call_count, -1)
        with monkeypatch.context() as patch:
            for name in ("write", "remove", "copy_files"):
                patch.setattr(Directory, name, kill_after(getattr(Directory, name), remaining_calls))
            try:
                with lease.keep_alive():
                    pass
                break
            except SystemExit:
                pass
        (note,) = empty_store.run("run").table("notes")["reason"]
        assert query_notes(empty_store) == [note]
        observed_notes.append(note)
        if resumed_lease := start_run(empty_store, "run", seed=1):
            with resumed_lease.keep_alive():
                pass
        assert empty_store.locate_run("run").table("notes")["reason"].tolist() == ["new"]
    assert set(observed_notes) == {"original", "new"}


def test_scan_cannot_replace_its_own_source(locus_run, simulated, tmp_path):
    shutil.copytree(locus_run.directory.url, tmp_path / "runs/demo")
    job = loopcast.ScanJob(
        run="demo", name="demo", force=True, genome=simulated.genome, store=tmp_path, engine="inline"
    )
    with pytest.raises(InputError, match="would replace the run that this job reads"):
        loopcast.run(job, quiet=True)
    assert Store(tmp_path).run("demo").manifest.kind == "locus"


@pytest.mark.parametrize("is_replacement", [False, True])
def test_live_driver_with_a_slow_clock_keeps_its_run(tmp_path, monkeypatch, is_replacement):
    slow_clock = SimpleNamespace(time=lambda: time.time() - 3600, monotonic=time.monotonic, sleep=time.sleep)
    monkeypatch.setattr(lease_module, "time", slow_clock)
    for module in (heartbeat, lease_module):
        monkeypatch.setattr(module, "HEARTBEAT_INTERVAL_SECONDS", 0.05)
    store = Store(tmp_path)
    if is_replacement:
        finish_run(store, "run", seed=0)
    with start_run(store, "run", force=True, seed=1).keep_alive():
        assert "running" in store.runs().loc[0, "progress" if is_replacement else "state"]
        with pytest.raises(InputError, match="is running"):
            loopcast.delete("run", store=tmp_path)
        with pytest.raises(LoopcastError, match="Another process is running"):
            start_run(store, "run", force=True, seed=2)
    assert store.run("run").manifest.spec == {"seed": 1}


def test_dead_driver_with_a_fast_clock_is_listed_as_interrupted(empty_store):
    lease = start_run(empty_store, "run")
    lease.manifest.updated += 3600
    lease.run.directory.write("run.json", lease.manifest.dump())
    os.utime(lease.run.directory.get_path("run.json"), (time.time() - 20,) * 2)
    assert empty_store.runs()["state"].tolist() == ["interrupted"]
    assert finish_run(empty_store, "run").manifest.driver == 2
