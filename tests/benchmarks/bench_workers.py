"""WALL seconds of a whole job, Ray's start included, on two workers against one. It needs two idle cores."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import loopcast
from benchmarks.harness import Result, sample_windows
from loopcast.core.sequences import to_text

_WIDTH = 5_000
_REACH = 400
_POSITIVES = 40
_LOCI = 48
_MODELS = ["odh3-svm", "tnc-xgboost"]


def make_tiled_job(directory, loci, **options):
    """Neighbouring 5 kb loci, each with every window within 2 Mb as a candidate and 40 random positives."""
    count = loci + 2 * _REACH
    rng = np.random.default_rng(0)
    starts = np.arange(count) * _WIDTH
    tiles = pd.DataFrame({"chrom": "chr1", "start": starts, "end": starts + _WIDTH})
    chosen = np.arange(loci) + _REACH
    offsets = np.setdiff1d(np.arange(1 - _REACH, _REACH), [0])
    # Partners lie outside the loci, so that no locus gains positives from another's loops.
    pairs = np.array(
        [
            (locus, partner)
            for locus in chosen
            for partner in rng.choice(np.setdiff1d(locus + offsets, chosen), _POSITIVES, replace=False)
        ]
    )
    loops = pd.concat([tiles.iloc[side].reset_index(drop=True) for side in pairs.T], axis=1)
    files = {name: Path(directory, name) for name in ("genome", "candidates", "loci", "loops")}
    files["genome"].write_text(f">chr1\n{''.join(map(to_text, sample_windows(count, _WIDTH)))}\n")
    for name, table in {"candidates": tiles, "loci": tiles.iloc[chosen], "loops": loops}.items():
        table.to_csv(files[name], sep="\t", header=False, index=False)
    return loopcast.LocusJob(**files, all=True, **options)


def measure_wall_seconds(loci, **options):
    with tempfile.TemporaryDirectory() as directory:
        job = make_tiled_job(directory, loci, store=f"{directory}/store", model=_MODELS, **options)
        start = time.perf_counter()
        run = loopcast.run(job, quiet=True)
        return time.perf_counter() - start, run.table("predictions")


def run_benchmark():
    measure_wall_seconds(1, engine="inline")
    (one, one_worker_table), (two, two_worker_table) = (
        measure_wall_seconds(_LOCI, cpus=cpus) for cpus in (1, 2)
    )
    pd.testing.assert_frame_equal(one_worker_table, two_worker_table, check_exact=True)
    yield Result(f"{_LOCI} loci, {' and '.join(_MODELS)}", two, one, 1.8, 1.9)
