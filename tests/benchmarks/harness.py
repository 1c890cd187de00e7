"""Measurement and test data. Each bench_*.py has a `run_benchmark()` that yields `Result`s."""

import gzip
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from loopcast.core.composition import count_bases
from loopcast.core.sequences import Sequences, to_codes

# An intermediate process, because a child's peak memory starts at its parent's.
MEASUREMENT_SCRIPT = """import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, time.perf_counter() - start, used.ru_maxrss / 1e6)"""


@dataclass(frozen=True)
class Result:
    """Seconds of loopcast and a baseline on the same work. Their ratio must reach `floor`."""

    work: str
    ours: float
    baseline: float | None = None
    floor: float | None = None
    goal: float | None = None
    note: str = ""

    @property
    def ratio(self):
        return self.baseline / self.ours

    @property
    def missed(self):
        return self.floor is not None and self.ratio < self.floor


class UnavailableError(Exception):
    """A benchmark lacks its data or its peer."""


def measure_cpu_seconds(work, repeats=1):
    """Return the minimum CPU time of `repeats` calls, and the last result. Compile beforehand."""
    best = float("inf")
    for _ in range(repeats):
        start = time.process_time()
        result = work()
        best = min(best, time.process_time() - start)
    return best, result


class Usage(NamedTuple):
    cpu: float
    wall: float
    gigabytes: float
    output: str


def measure_python(*arguments, **environment):
    """Run Python with `arguments`, and return its usage, start-up included."""
    arguments = [sys.executable, "-c", MEASUREMENT_SCRIPT, sys.executable, *map(str, arguments)]
    process = subprocess.run(arguments, capture_output=True, text=True, env=os.environ | environment)
    if process.returncode:
        raise RuntimeError(process.stderr)
    output, _, figures = process.stdout.rstrip().rpartition("\n")
    return Usage(*map(float, figures.split()), output)


def measure_command(*arguments, **environment):
    """Run a loopcast command, and return its usage."""
    return measure_python("-m", "loopcast", *arguments, **environment)


def get_data_path(name):
    """Return the path of `name` under $LOOPCAST_TEST_DATA."""
    if not (directory := os.environ.get("LOOPCAST_TEST_DATA")):
        raise UnavailableError("it needs real labels, and LOOPCAST_TEST_DATA is not set")
    return str(Path(directory, name))


def get_chr20_path():
    """hg19's chr20 under $LOOPCAST_TEST_DATA, or None."""
    directory = os.environ.get("LOOPCAST_TEST_DATA")
    return Path(directory, "hg19", "chr20.fa.gz") if directory else None


@cache
def read_chromosome():
    """The codes of chr20, or of random sequence where there is no test data."""
    if path := get_chr20_path():
        return to_codes(gzip.decompress(path.read_bytes()).split(b"\n", 1)[1].replace(b"\n", b""))
    return np.random.default_rng(0).choice(np.array([0, 0, 0, 1, 1, 2, 2, 3, 3, 3], np.uint8), 63_000_000)


def sample_windows(count, width=5_000, seed=0):
    """`count` of the chromosome's windows that hold no N, drawn at random."""
    codes = read_chromosome()
    starts = np.arange(0, len(codes) - width + 1, width)
    tiles = Sequences(codes, starts, starts + width, np.arange(len(starts)))
    known = np.flatnonzero(count_bases(tiles).sum(axis=1) == width)
    return Sequences.from_codes(
        [tiles[row] for row in np.random.default_rng(seed).choice(known, count, False)]
    )
