"""One job on a private Ray: stopped by Ctrl-C, SIGTERM and kill -9 in turn, and then finished."""

import os
import shutil
import signal
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from loopcast.store.manifest import MANIFEST_FILE_NAME
from loopcast.store.store import Store
from support.processes import (
    IMPORTABLE,
    TIMEOUT_SECONDS,
    filter_alive,
    list_process_tree,
    start_process,
    wait_until,
)
from support.units import Gates, assert_same_tables, list_finished_units, write_job_file

STOP_SIGNALS = {
    "Kernel": signal.SIGINT,
    "Cross-validation": signal.SIGTERM,
    "Final": signal.SIGKILL,
    "Verdicts": None,
}
LOOPBACK = {"127.0.0.1", "::1", "::ffff:127.0.0.1", "localhost"}


def list_listening_hosts(processes):
    hosts = set()
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            hosts |= {connection.laddr.ip for connection in process.net_connections() if not connection.raddr}
    return hosts


@pytest.fixture(scope="module")
def scenario(simulated, locus_run, tmp_path_factory):
    directory = tmp_path_factory.mktemp("story")
    store = Store(directory / "store")
    gates = Gates(directory / "gates")
    home = directory / "home"
    home.mkdir()
    gates.close(*STOP_SIGNALS)
    path = os.pathsep.join([IMPORTABLE["PYTHONPATH"], str(Path(__file__).parent / "audit")])
    env = {"HOME": str(home), "PYTHONPATH": path, "AUDIT_JOURNAL": str(directory / "journal")}
    command = [
        gates.directory,
        "run",
        write_job_file(simulated, directory),
        "--store",
        store.directory.url,
        "--cpus",
        2,
    ]
    attempts = []
    for stage, stop in STOP_SIGNALS.items():
        with start_process(*command, module="support.units", env=env) as driver:
            worker = gates.wait_for_blocked_process(stage, driver)
            scratch = Path(worker.environ()["HOME"])
            processes = list_process_tree(driver)
            hosts = list_listening_hosts(processes)
            if stop == signal.SIGINT:
                os.killpg(driver.pid, stop)  # as a terminal does
            elif stop:
                driver.send_signal(stop)
            else:
                gates.open(stage)
            out, err = driver.communicate(timeout=TIMEOUT_SECONDS)
            wait_until(lambda processes=processes: not filter_alive(processes), "the end of Ray's processes")
        manifest = store.locate_run("demo").manifest
        attempts.append(
            SimpleNamespace(
                code=driver.returncode,
                said=out + err,
                state=manifest.state,
                pids={driver.pid, worker.pid},
                hosts=hosts,
                scratch_left=scratch.exists(),
                marked=list_finished_units(store),
                starts=gates.count_starts(),
            )
        )
        if stop:
            gates.open(stage)
        if stop == signal.SIGKILL:
            shutil.rmtree(scratch)
            manifest.state = "interrupted"  # instead of waiting for the heartbeat timeout
            store.locate_run("demo").directory.write(MANIFEST_FILE_NAME, manifest.dump())
    journal = [line.split(" ", 1) for line in (directory / "journal").read_text().splitlines()]
    return SimpleNamespace(attempts=attempts, run=store.run("demo"), home=home, journal=journal)


def test_ray_equals_inline_after_three_interruptions(scenario, locus_run):
    assert [attempt.code for attempt in scenario.attempts] == [130, 143, -9, 0]
    assert [attempt.state for attempt in scenario.attempts] == [
        "interrupted",
        "interrupted",
        "running",
        "finished",
    ]
    assert_same_tables(scenario.run, locus_run)


def test_finished_units_are_not_redone(scenario):
    *stopped, last = scenario.attempts
    for attempt in stopped:
        watched = attempt.marked & set(attempt.starts)
        assert watched
        assert {name: last.starts[name] for name in watched} == {
            name: attempt.starts[name] for name in watched
        }


def test_every_listener_is_on_loopback(scenario):
    for attempt in scenario.attempts:
        assert attempt.hosts
        assert attempt.hosts <= LOOPBACK


def test_no_outside_host_is_tried(scenario):
    audited = {int(value) for event, value in scenario.journal if event == "process"}
    assert all(attempt.pids <= audited for attempt in scenario.attempts)
    hosts = {value for event, value in scenario.journal if event != "process"}
    assert hosts
    assert hosts <= LOOPBACK


def test_no_file_is_left_in_home_or_temp_directory(scenario):
    assert not list(scenario.home.iterdir())
    assert not any(attempt.scratch_left for attempt in scenario.attempts if attempt.code != -9)


def test_ray_messages_go_only_to_the_log(scenario):
    for attempt in scenario.attempts:
        assert not [
            word for word in ("Traceback", "INFO", "WARNING", "raylet", "Trial") if word in attempt.said
        ]
    logs = scenario.run.directory / "logs"
    assert {"ray-1.log", "ray-2.log", "ray-4.log"} <= set(logs.list_names())
    assert b"through dask" in logs.read("ray-1.log")
