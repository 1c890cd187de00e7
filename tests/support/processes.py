"""loopcast in other processes, and waiting on them."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[2]
TIMEOUT_SECONDS = 600  # seconds; generous, for a loaded machine
IMPORTABLE = {"PYTHONPATH": str(ROOT / "tests")}  # so that workers can load the tests' own units


def wait_until(condition, what, process=None):
    """The first true value of `condition()`. It fails if `process` ends first."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (value := condition()):
        assert process is None or process.poll() is None, f"ended before {what}:\n{process.stderr.read()}"
        assert time.monotonic() < deadline, f"timed out before {what}"
        time.sleep(0.1)
    return value


@contextmanager
def start_process(*arguments, module="loopcast", env=None, under=()):
    """A command line in a session of its own, which is ended with the block. Its output must be short."""
    process = psutil.Popen(
        [*map(str, under), sys.executable, "-m", module, *map(str, arguments)],
        env=os.environ | IMPORTABLE | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL),  # a shell's `&` has it ignored
    )
    with process:
        try:
            yield process
        finally:
            if process.poll() is None:
                kill_processes(list_process_tree(process))


def run_process(*arguments, **options):
    with start_process(*arguments, **options) as process:
        out, err = process.communicate(timeout=TIMEOUT_SECONDS)
    return subprocess.CompletedProcess(arguments, process.returncode, out, err)


def list_process_tree(process):
    return [process, *process.children(recursive=True)]


def kill_processes(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def filter_alive(processes):
    living = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            living += [process] * (process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    return living
