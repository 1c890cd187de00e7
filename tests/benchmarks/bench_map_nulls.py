"""Null map jobs: chr20's map is rotated against its sequence and tracks, by another offset each time.

Each job trains on its own rotation. The verdict is also computed for many more rotations of each job's map.
`ours` is the mean of a metric over the runs, not a time. A row is below the floor if that is over three
standard errors from 0, or if more runs beat their controls than a true rate of 5% gives in 99% of studies.
"""

import tempfile
from pathlib import Path

import cooler
import numpy as np
import pandas as pd
from scipy.stats import binom

import loopcast
from benchmarks.harness import Result, get_data_path
from benchmarks.map_inputs import get_tracks, get_training_options, run_inline
from loopcast.evaluation.map_metrics import METRIC_NAMES, compare_maps
from loopcast.evaluation.map_verdicts import compare_map_with_controls, shift_band
from loopcast.formats.contacts.cool_writer import write_cooler
from loopcast.runs.map_run import StoredMap

JOB_COUNT = 6
ROTATION_COUNT = 60
DIAGONAL_COUNT = 41
CENTROMERE_BINS = slice(1_020, 1_200)


def write_rotated_map(path, offset):
    """Write chr20's balanced map, without its centromere, with its rows rotated by `offset` bins."""
    source = cooler.Cooler(get_data_path("maps/GM12878.25kb.cool"))
    matrix = source.matrix().fetch("chr20")
    matrix[CENTROMERE_BINS] = matrix[:, CENTROMERE_BINS] = np.nan
    rotated = np.roll(matrix, (offset, offset), axis=(0, 1))
    band = np.column_stack([np.r_[rotated.diagonal(d), np.full(d, np.nan)] for d in range(DIAGONAL_COUNT)])
    rows, diagonals = np.indices(band.shape)
    band[(rows < offset) & (rows + diagonals >= offset)] = np.nan
    write_cooler(
        str(path), lambda _: band, {"chr20": source.chromsizes["chr20"]}, source.binsize, DIAGONAL_COUNT
    )
    return path


def run_null_job(directory, offset):
    options = get_training_options() | {
        "contacts": write_rotated_map(directory / f"{offset}.cool", offset),
        "track": {"rad21": get_tracks("GM12878")["rad21"]},
    }
    return run_inline(loopcast.MapJob, directory / "store", folds=2, max_distance="1Mb", **options)


def summarize_job(run):
    metrics = run.table("map_metrics", chrom="all", model="extrusion").iloc[0]
    return {**metrics[list(METRIC_NAMES)], "verdict": run.verdicts["verdict"].item()}


def iter_rotation_results(run, rotation_count):
    """Test a job's held-out prediction against further rotations of its map.

    There is no GC control here, which could only refuse more verdicts.
    """
    stored = StoredMap.open(run)
    region = stored.get_whole_chromosome("chr20")
    predicted = stored.read_band(region)
    observed = stored.read_band(region, "observed")
    for offset in np.linspace(100, len(observed) - 100, rotation_count).astype(int):
        rotated = np.roll(observed, offset, axis=0)
        model, control = (
            compare_maps(band, rotated, stored.distance_decay, stored.resolution)
            for band in (predicted, shift_band(predicted))
        )
        agreements = {"extrusion": model, "control-gc": control, "control-shifted": control}
        yield {**model.compute_metrics(), "verdict": compare_map_with_controls(agreements)["verdict"]}


def describe_results(title, rows):
    results = pd.DataFrame(rows)
    false_count = (results["verdict"] == "beats controls").sum()
    for name in METRIC_NAMES:
        values = results[name].astype(float)
        has_failed = abs(values.mean()) > 3 * values.sem() or false_count > binom.ppf(0.99, len(values), 0.05)
        note = f"standard error {values.sem():.3f}; {false_count} of {len(values)} beat controls"
        missed = {"baseline": 0, "floor": 1} if has_failed else {}
        yield Result(f"{title}: {name}", values.mean(), note=note, **missed)


def run_benchmark():
    with tempfile.TemporaryDirectory() as directory:
        runs = [
            run_null_job(Path(directory), offset) for offset in np.linspace(200, 2_300, JOB_COUNT).astype(int)
        ]
        yield from describe_results("jobs", map(summarize_job, runs))
        rows = [row for run in runs for row in iter_rotation_results(run, ROTATION_COUNT // JOB_COUNT)]
        yield from describe_results("rotations", rows)
