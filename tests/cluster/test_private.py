"""The network system calls of a local job and of `make cluster`, and the files and processes they leave."""

import re
import shutil
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.processes import (
    ROOT,
    TIMEOUT_SECONDS,
    filter_alive,
    list_process_tree,
    run_process,
    start_process,
    wait_until,
)

pytestmark = pytest.mark.cluster


def build_strace_command(file):
    calls = "trace=bind,connect,sendto,sendmsg,sendmmsg"
    return [
        "strace",
        "--follow-forks",
        "--seccomp-bpf",
        "-qq",
        "-s0",
        "-e",
        calls,
        "-e",
        "signal=none",
        "-o",
        file,
    ]


def read_traced_hosts(file):
    """Return the address of every traced call, whether or not it succeeded."""
    return set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"(?:::ffff:)?([^"]+)"', file.read_text()))


def test_a_local_job_uses_loopback_alone(job, tmp_path):
    for attempt in range(5):  # strace itself can die when a stopped process is killed, as Ray's are
        store = tmp_path / f"store-{attempt}"
        result = run_process("run", job, "--store", store, under=build_strace_command(tmp_path / "trace"))
        assert read_traced_hosts(tmp_path / "trace") - {"::1"} == {"127.0.0.1"}
        if "strace: ptrace(PTRACE_LISTEN" not in result.stderr:
            break
    assert result.returncode == 0, result.stderr


@contextmanager
def start_busy_cluster(job, home, under=()):
    """Run `make cluster` until a job has reached its workers. Yield the process and its settings file."""
    home.mkdir()
    env = {"PYTHONPATH": str(ROOT / "deploy"), "HOME": str(home)}
    with start_process(module="local_cluster", env=env, under=under) as process:
        file = Path(next(line for line in process.stdout if line.startswith("  . ")).split()[1])
        client = ["sh", "-c", f'. {file} && exec "$@"', "sh"]
        result = run_process("submit", job, under=client)
        assert result.returncode == 0, result.stderr
        job_id = result.stdout.strip()
        wait_until(lambda: "Features: done" in run_process("logs", job_id, under=client).stdout, "work")
        yield process, file


def test_the_one_machine_cluster_uses_loopback_alone(job, tmp_path):
    with start_busy_cluster(job, tmp_path / "home", build_strace_command(tmp_path / "trace")) as (_, file):
        assert read_traced_hosts(tmp_path / "trace") - {"::1"} == {"127.0.0.1"}
    shutil.rmtree(file.parent, ignore_errors=True)  # a killed cluster leaves its folder


def test_the_one_machine_cluster_leaves_nothing(job, tmp_path):
    with start_busy_cluster(job, tmp_path / "home") as (cluster, file):
        processes = list_process_tree(cluster)
        cluster.send_signal(signal.SIGINT)
        assert cluster.wait(TIMEOUT_SECONDS) == 0, cluster.stderr.read()
    wait_until(lambda: not filter_alive(processes), "the cluster's processes had ended")
    assert not file.parent.exists()
    assert not list((tmp_path / "home").iterdir())
