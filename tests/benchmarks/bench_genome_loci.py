"""A model for every 25 kb locus within 2 Mb, on the stand-in genome, with two Ray workers.

Labels are random, so nearly every sample is a support vector: the slowest case for the weights.
$LOOPCAST_BENCH_SCALE must be 0.03 or more. `job_usage.compare_with_limits` describes the rows.
"""

import numpy as np
import pandas as pd

from benchmarks import stand_in
from benchmarks.harness import Result
from benchmarks.job_usage import compare_with_limits, measure_job
from loopcast.core.intervals import make_region_pairs

BIN_SIZE = 25_000
MAX_DISTANCE = 2_000_000
PARTNER_COUNT = 10
TIME_LIMIT_SECONDS = 3_600


def write_inputs(directory, lengths):
    """Make every bin a locus and a candidate, and give each PARTNER_COUNT random partners on its right."""
    rng = np.random.default_rng(0)
    bin_tables = []
    loop_tables = []
    for chrom, length in lengths.items():
        starts = np.arange(0, length, BIN_SIZE)
        bins = pd.DataFrame({"chrom": chrom, "start": starts, "end": starts + BIN_SIZE})
        left_rows = np.arange(len(bins)).repeat(PARTNER_COUNT)
        right_rows = left_rows + rng.integers(
            1, max(min(MAX_DISTANCE, length // 2) // BIN_SIZE, 2), len(left_rows)
        )
        is_inside = right_rows < len(bins)
        bin_tables.append(bins)
        loop_tables.append(
            make_region_pairs(bins.iloc[left_rows[is_inside]], bins.iloc[right_rows[is_inside]])
        )
    paths = {name: directory / f"{name}.tsv" for name in ("candidates", "loops")}
    for path, tables in zip(paths.values(), (bin_tables, loop_tables), strict=True):
        pd.concat(tables).drop_duplicates().to_csv(path, sep="\t", header=False, index=False)
    return paths | {"genome": stand_in.write_genome(directory / "genome.fa", lengths)}


def measure_jobs(directory, lengths):
    options = [f"--{name}={path}" for name, path in write_inputs(directory, lengths).items()]
    return {"locus": measure_job("locus", *options, "--all", "--cpus=2", store=directory / "store")}


def run_benchmark():
    usage = (yield from compare_with_limits(measure_jobs, TIME_LIMIT_SECONDS))["locus"]
    yield Result(
        "the driver's CPU seconds, against 5% of all", usage.driver_cpu_seconds, usage.cpu_seconds / 20, 1
    )
