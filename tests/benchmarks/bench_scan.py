"""Scans at 5 kb from the command line: ten tasks against one, and 250 Mb against 25 Mb.

Each is a process of its own, so start-up counts. The last row holds gigabytes at the peak, not seconds.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import loopcast
from benchmarks.harness import Result, measure_command, read_chromosome
from loopcast.core.intervals import make_region_pairs
from loopcast.core.sequences import to_text

WINDOW = 5_000
TASKS = 10
CANDIDATES = 200
LINE = 1_000


def write_genome(path, length):
    """A chromosome that repeats chr20 up to a length."""
    text = to_text(read_chromosome()[: len(read_chromosome()) // LINE * LINE])
    with path.open("w") as stream:
        stream.write(">chr20\n")
        stream.writelines(text[i % len(text) : i % len(text) + LINE] + "\n" for i in range(0, length, LINE))
    return str(path)


def train_loci(directory, genome):
    starts = 1_000_000 + WINDOW * np.arange(CANDIDATES + TASKS)
    bins = pd.DataFrame({"chrom": "chr20", "start": starts, "end": starts + WINDOW})
    partners = np.random.default_rng(0).integers(TASKS, len(bins), 30 * TASKS)
    peaks = make_region_pairs(bins.iloc[np.arange(len(partners)) % TASKS], bins.iloc[partners])
    tables = {"loops": peaks, "loci": bins[:TASKS], "candidates": bins[TASKS:]}
    for name, table in tables.items():
        table.to_csv(directory / name, sep="\t", header=False, index=False)
    paths = {name: directory / name for name in tables}
    job = loopcast.LocusJob(
        genome=genome, **paths, name="trained", store=directory / "store", engine="inline"
    )
    return loopcast.run(job, quiet=True).table("tasks")["task"][0]


def measure_scan(directory, genome, task):
    """CPU seconds and peak gigabytes."""
    options = ["--genome", genome, "--task", task, "--store", str(directory / "store"), "--engine", "inline"]
    usage = measure_command("scan", "trained", *options, "--force")
    return usage.cpu, usage.gigabytes


def run_benchmark():
    with tempfile.TemporaryDirectory() as scratch:
        directory = Path(scratch)
        short, whole, long = (write_genome(directory / f"{mb}.fa", mb * 10**6) for mb in (25, 63, 250))
        task = train_loci(directory, short)
        measure_scan(directory, short, task)
        (one, _) = measure_scan(directory, whole, task)
        (ten, _) = measure_scan(directory, whole, "all")
        yield Result("scan of 63 Mb, one task, against 30 s", one, 30, 1, 3)
        yield Result("scan of ten tasks, against three times one", ten, 3 * one, 1, 2)
        (short_seconds, short_gigabytes) = measure_scan(directory, short, task)
        (long_seconds, long_gigabytes) = measure_scan(directory, long, task)
        yield Result("scan of 250 Mb, against ten times 25 Mb", long_seconds, 10 * short_seconds, 0.9, 1)
        yield Result("peak GB of 250 Mb, against 25 Mb", long_gigabytes, short_gigabytes, 0.85, 1)
