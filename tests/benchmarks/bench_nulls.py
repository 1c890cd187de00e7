"""Null jobs on real sequence: 20 runs of each kind of job and each way of sampling negatives.

`ours` is the mean AUC, not a time. A row is below the floor if that is over three standard errors from 0.5,
or if more runs beat their controls than a true rate of 5% would give in 99% of studies.
"""

import tempfile
from pathlib import Path

import pandas as pd
from scipy.stats import binom

from benchmarks.harness import Result, get_data_path
from support.null_jobs import NullJobs

RUN_COUNT = 20


def run_benchmark():
    with tempfile.TemporaryDirectory() as output_directory:
        jobs = NullJobs(Path(get_data_path("")), Path(output_directory))
        for name in jobs.scenarios:
            verdicts = pd.DataFrame(jobs.run_scenario(name, seed) for seed in range(RUN_COUNT))
            aucs = verdicts["auc"].astype(float)
            false_count = (verdicts["verdict"] == "beats controls").sum()
            is_biased = abs(aucs.mean() - 0.5) > 3 * aucs.sem()
            has_failed = is_biased or false_count > binom.ppf(0.99, RUN_COUNT, 0.05)
            note = f"standard error {aucs.sem():.3f}; {false_count} of {RUN_COUNT} beat controls"
            yield Result(
                name, float(aucs.mean()), 0 if has_failed else None, 1 if has_failed else None, note=note
            )
