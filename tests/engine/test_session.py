"""Each runner of the Ray engine, on a Ray in this process."""

import os
import signal
import sys
from dataclasses import replace
from functools import partial
from unittest import mock

import psutil
import pytest

from loopcast.core.errors import LoopcastError
from loopcast.engine.base import Stage, Unit, read_unit_results
from loopcast.engine.session import EngineSession
from loopcast.engine.worker import issue_stage_token, run_unit
from loopcast.store.directory import Directory
from loopcast.store.errors import StoreError
from support.processes import IMPORTABLE, filter_alive, wait_until
from support.units import (
    count_calls,
    crash_once,
    fill_disk,
    get_worker_info,
    report_auc,
    run_functions,
    sleep_and_touch,
)

SECRET = "not-to-be-recorded"
parametrize_runners = pytest.mark.parametrize("runner", ["actors", "dask", "tune", "tasks"])


@pytest.fixture(scope="class")
def session():
    with pytest.MonkeyPatch.context() as patch, EngineSession("ray", 2) as session:
        for name, value in (IMPORTABLE | {"AWS_SECRET_ACCESS_KEY": SECRET}).items():
            patch.setenv(name, value)
        yield session


def read_log(session, directory):
    session.save_log(Directory(str(directory)), "log")
    return (directory / "log").read_text()


class TestRunners:
    @parametrize_runners
    def test_unit_is_retried_after_its_worker_dies(self, session, runner, tmp_path, capfd):
        functions = [partial(crash_once, tmp_path / "died"), get_worker_info]
        retried_result, worker = run_functions(session, runner, tmp_path, functions)
        assert retried_result == "survived"
        assert worker["actor"] == (runner in ("actors", "tune"))
        assert worker["task"].startswith("dask:") == (runner == "dask")
        assert worker["threads"] == 1
        assert SECRET not in str(worker["runtime_env"])
        assert capfd.readouterr() == ("", "")

    @parametrize_runners
    def test_full_disk_error_is_raised_and_logged(self, session, runner, tmp_path):
        with pytest.raises(StoreError, match=f"{tmp_path}: there is no space left"):
            run_functions(session, runner, tmp_path, [fill_disk])
        assert "in fill_disk" in read_log(session, tmp_path).rpartition(f"through {runner}) failed")[2]

    def test_failure_stops_queued_tasks_without_cancelling(self, session, tmp_path):
        paths = [tmp_path / f"ran-{index}" for index in range(8)]
        functions = [fill_disk, *(partial(sleep_and_touch, path, 0.3) for path in paths)]
        with mock.patch("ray.cancel") as cancel, pytest.raises(StoreError, match="no space left"):
            run_functions(session, "tasks", tmp_path, functions)
        cancel.assert_not_called()
        # These are scheduled after the failed stage's tasks, so those have all been attempted.
        run_functions(session, "tasks", tmp_path / "next", [partial(sleep_and_touch, tmp_path / "end", 1.5)])
        assert sum(path.exists() for path in paths) < len(paths)

    def test_actor_keeps_its_state_between_units(self, session, tmp_path):
        units = [Unit(Directory(str(tmp_path)), str(index), count_calls, 0.1) for index in range(3)]
        session.map(units, Stage("Test", "actors", make_state=list), lambda unit: None)
        assert read_unit_results(units) == [1, 2, 3]

    @pytest.mark.parametrize("runner", ["actors", "tune"])
    def test_single_short_unit_starts_no_actor(self, session, runner, tmp_path):
        stage = Stage("Test", runner, make_state=list if runner == "actors" else None)
        unit = Unit(Directory(str(tmp_path)), "only", lambda *state: (state, get_worker_info()["actor"]), 0.1)
        session.map([unit], stage, lambda unit: None)
        assert read_unit_results([unit]) == [[[[]] if runner == "actors" else [], False]]

    def test_idle_function_runs_once_after_the_first_stage(self, session, tmp_path):
        calls = []
        with session.call_when_idle(lambda: calls.append((tmp_path / "ran").exists())):
            run_functions(session, "tasks", tmp_path / "a", [partial(sleep_and_touch, tmp_path / "ran", 0)])
            run_functions(session, "tasks", tmp_path / "b", [os.getpid])
        assert calls == [True]

    def test_trial_has_the_units_config_and_metrics(self, session, tmp_path):
        config = {"model": "odh3-svm", "tasks": ["a"]}
        unit = Unit(Directory(str(tmp_path)), "folds-0", report_auc, seconds=3, config=config)
        session.map([unit], Stage("Test", "tune"), lambda unit: None)
        expected = "{'unit': 'folds-0', 'model': 'odh3-svm', 'tasks': ['a']} reported {'outer_auc': 0.75}"
        assert expected in read_log(session, tmp_path)


def get_process_settings():
    names = ("HOME", "RAY_AUTH_TOKEN", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "LOOPCAST_CPUS")
    return [*map(os.environ.get, names), signal.getsignal(signal.SIGTERM), sys.stdout]


def list_ray_processes():
    children = psutil.Process().children(recursive=True)
    return {child for child in children if "resource_tracker" not in " ".join(child.cmdline())}


def test_ray_restarts_in_one_process_and_restores_its_settings(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", IMPORTABLE["PYTHONPATH"])
    for attempt in ("first", "second"):
        settings = get_process_settings()
        existing_processes = list_ray_processes()
        with EngineSession("ray", 1) as session:
            for runner in ("dask", "tune"):  # both keep state in the driver
                assert run_functions(session, runner, tmp_path / attempt, [os.getpid]) != [os.getpid()]
            processes = list_ray_processes() - existing_processes
        wait_until(lambda processes=processes: not filter_alive(processes), "the end of Ray's processes")
        assert get_process_settings() == settings


def test_task_killed_for_memory_is_retried_alone_and_then_fails(tmp_path, monkeypatch):
    # With this threshold, Ray's monitor kills any of its workers that runs a task.
    settings = {"RAY_memory_usage_threshold": "0.001", "RAY_memory_monitor_refresh_ms": "100"}
    for name, value in (IMPORTABLE | settings).items():
        monkeypatch.setenv(name, value)
    functions = [partial(sleep_and_touch, tmp_path / "finished", 60)] * 2
    with EngineSession("ray", 2) as session:
        with pytest.raises(LoopcastError, match="out of memory"):
            run_functions(session, "tasks", tmp_path, functions)
        assert read_log(session, tmp_path).count("killed for memory, and will be run alone") == 2


def test_worker_rejects_another_version_an_unreachable_store_or_an_ended_stage(tmp_path, monkeypatch):
    monkeypatch.setattr("loopcast.engine.worker.WORKER_SETTINGS", {})
    directory = Directory(str(tmp_path))
    unit = Unit(directory, "unit", list)
    with issue_stage_token(directory) as token:
        with pytest.raises(LoopcastError, match=r"the job has 0\.0\.0\. Install one version"):
            run_unit(replace(token, version="0.0.0"), unit)
        with pytest.raises(StoreError, match=r"cannot see .*elsewhere"):
            run_unit(replace(token, directory=directory / "elsewhere"), unit)
    with pytest.raises(StoreError):
        run_unit(token, unit)
    assert not directory.contains("unit")
