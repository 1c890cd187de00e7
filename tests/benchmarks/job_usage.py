"""The time, memory and storage of commands on the stand-in genome, and their limits."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from io import StringIO
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import psutil

from benchmarks import stand_in
from benchmarks.harness import Result, measure_command

MEMORY_LIMIT_GB = 8
MAX_SERIAL_FRACTION = 0.05
MAX_ESTIMATE_FACTOR = 1.5
_SAMPLE_INTERVAL_SECONDS = 0.5
_SAMPLES_PER_WINDOW = 4  # over which the use of cores is averaged
_MAX_SERIAL_CORE_COUNT = 1.2


class JobUsage(NamedTuple):
    """One command's usage. Sizes are peaks in bytes, and memory is the proportional set size.

    Attributes
    ----------
    serial_seconds : the longest interval in which the command used only one core
    memory : the sum over all processes
    storage : the growth of the store
    estimate : the output of --dry-run, or None for `export`
    """

    wall_seconds: float
    cpu_seconds: float
    serial_seconds: float
    driver_cpu_seconds: float
    memory: int
    worker_memory: int
    storage: int
    estimate: pd.Series | None


def measure_job(*arguments, store):
    """Run a loopcast command on the local `store`, sampling all its processes and the store's size."""
    arguments = [*map(str, arguments), f"--store={store}"]
    initial_storage = _measure_directory(store)
    cpu_seconds = {}
    samples = []
    start_time = time.perf_counter()
    with tempfile.TemporaryFile("w+") as log:
        command = [sys.executable, "-m", "loopcast", *arguments]
        driver = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=log)
        while driver.poll() is None:
            memory = {}
            with suppress(psutil.Error):
                for process in [driver, *driver.children(recursive=True)]:
                    with suppress(psutil.Error):
                        cpu_seconds[process.pid] = sum(process.cpu_times()[:2])
                        memory[process.pid] = process.memory_full_info().pss
            samples.append(
                {
                    "time": time.perf_counter() - start_time,
                    "cpu": sum(cpu_seconds.values()),
                    "memory": sum(memory.values()),
                    "worker": max((size for pid, size in memory.items() if pid != driver.pid), default=0),
                    "storage": 0 if len(samples) % 20 else _measure_directory(store),
                }
            )
            time.sleep(_SAMPLE_INTERVAL_SECONDS)
        if driver.returncode:
            log.seek(0)
            raise RuntimeError(log.read())
    samples = pd.DataFrame(samples)
    return JobUsage(
        wall_seconds=time.perf_counter() - start_time,
        cpu_seconds=samples["cpu"].max(),
        serial_seconds=_find_longest_serial_seconds(samples),
        driver_cpu_seconds=cpu_seconds[driver.pid],
        memory=samples["memory"].max(),
        worker_memory=samples["worker"].max(),
        storage=max(samples["storage"].max(), _measure_directory(store)) - initial_storage,
        estimate=None if arguments[0] == "export" else _read_estimate(arguments),
    )


def _read_estimate(arguments):
    return pd.read_table(StringIO(measure_command(*arguments, "--dry-run").output)).iloc[0]


def _find_longest_serial_seconds(samples):
    windows = samples[::_SAMPLES_PER_WINDOW].diff().dropna()
    is_parallel = windows["cpu"] > _MAX_SERIAL_CORE_COUNT * windows["time"]
    return max(windows["time"][~is_parallel].groupby(np.cumsum(is_parallel)).sum(), default=0.0)


def _measure_directory(directory):
    size = 0
    for parent, _, file_names in Path(directory).walk():
        for file_name in file_names:
            with suppress(FileNotFoundError):
                size += (parent / file_name).stat().st_size
    return size


def compare_with_limits(measure_jobs, time_limit_seconds):
    """Call `measure_jobs(directory, lengths)` on the stand-in genome and on a tenth of it, and yield rows.

    It returns the `JobUsage` of each command. In each row `ours` is a measurement and `baseline` its limit.
    The limits on time cover the commands other than `export`, and shrink with $LOOPCAST_BENCH_SCALE.
    A `--dry-run` row holds the factor between estimate and measurement, in either direction.
    The generator returns the usages on the whole stand-in.
    """
    scale = stand_in.get_scale()
    tenths, usages = (_measure_at_scale(measure_jobs, fraction * scale) for fraction in (0.1, 1))
    jobs = {name: usage for name, usage in usages.items() if usage.estimate is not None}
    wall_seconds = sum(usage.wall_seconds for usage in jobs.values())
    yield Result("wall seconds", wall_seconds, time_limit_seconds * scale, 1)
    linear_seconds = 10 * sum(tenths[name].wall_seconds for name in jobs)
    yield Result("wall seconds, against ten times a tenth", wall_seconds, linear_seconds, 0.9, 1)
    cpu_seconds = sum(usage.cpu_seconds for usage in jobs.values())
    linear_cpu_seconds = 10 * sum(tenths[name].cpu_seconds for name in jobs)
    yield Result("CPU seconds, against ten times a tenth", cpu_seconds, linear_cpu_seconds, 0.9, 1)
    serial_seconds = max(usage.serial_seconds for usage in jobs.values())
    yield Result("the longest serial step", serial_seconds, MAX_SERIAL_FRACTION * wall_seconds, 1)
    for name, usage in usages.items():
        note = "{:,.0f} s, {:,.0f} CPU s, longest serial step {:.0f} s".format(*usage[:3])
        yield Result(f"{name}: GB of all processes", usage.memory / 1e9, MEMORY_LIMIT_GB, 1, note=note)
    for name, usage in jobs.items():
        for column, measured in (
            ("cpu_hours", usage.cpu_seconds / 3600),
            ("memory_gb", usage.worker_memory / 1e9),
            ("storage_gb", usage.storage / 1e9),
        ):
            estimated = usage.estimate[column]
            factor = max(estimated / measured, measured / estimated)
            note = f"{estimated:.3f} for {measured:.3f}"
            yield Result(f"{name} --dry-run: {column}", factor, MAX_ESTIMATE_FACTOR, 1, note=note)
    return usages


def _measure_at_scale(measure_jobs, scale):
    with tempfile.TemporaryDirectory() as directory:
        return measure_jobs(Path(directory), stand_in.get_lengths(scale))
