"""Null runs of extrusion-ridge on chr20: K562's loops at random positions, or all shifted by one offset.

`ours` is the mean AUC, not a time. A row is below the floor if that is over three standard errors from 0.5,
or if more than one run beats its controls.
"""

from pathlib import Path

import numpy as np
import pandas as pd

import loopcast
from benchmarks.bench_loop_accuracy import K562_TRACKS
from benchmarks.harness import Result, get_data_path
from loopcast.core.reference import ReferenceData
from loopcast.core.samples import Samples
from loopcast.core.state import FeatureCache
from loopcast.evaluation.verdicts import compare_with_controls
from loopcast.formats.signal_tracks import open_tracks
from loopcast.labels.pairs.build import PairRules, label_pairs
from loopcast.labels.pairs.candidates import SCAN_DISTANCE
from loopcast.models.loops.model import ExtrusionModel
from loopcast.models.loops.training_data import LoopTrainingData
from loopcast.workflows.loop_inputs import pool_track_peaks
from support.null_jobs import CHROM, NullJobs
from support.nulls import run_cross_validation

RUN_COUNT = 6


def run_null_job(jobs, reference, seed):
    loops = jobs.make_loops(("random", "shifted")[seed % 2], seed)
    peaks = pool_track_peaks(reference, [CHROM]) if reference.tracks else None
    labelled = label_pairs(
        loops, jobs.genome, PairRules(seed=seed), loopcast.Notes(), sites=peaks, motifs=jobs.motifs
    )
    samples = Samples.from_regions("pairs", labelled.table, reference)
    loop_data = LoopTrainingData(
        loops, labelled.table, np.arange(len(samples)), None, labelled.windows.width, SCAN_DISTANCE
    )
    held_out = run_cross_validation(
        samples, [ExtrusionModel(jobs.motifs, loop_data)], FeatureCache(), seed=seed
    )
    return compare_with_controls(held_out, seed)[1].iloc[0]


def run_benchmark():
    jobs = NullJobs(Path(get_data_path("")), Path())
    tracks = open_tracks(
        {name: get_data_path(path) for name, path in K562_TRACKS.items()}, jobs.genome, loopcast.Notes()
    )
    for title, reference in (
        ("sequence alone", ReferenceData(jobs.genome)),
        ("tracks", ReferenceData(jobs.genome, tracks)),
    ):
        verdicts = pd.DataFrame(run_null_job(jobs, reference, seed) for seed in range(RUN_COUNT))
        aucs = verdicts["auc"].astype(float)
        false_count = (verdicts["verdict"] == "beats controls").sum()
        missed = (
            {"baseline": 0, "floor": 1} if abs(aucs.mean() - 0.5) > 3 * aucs.sem() or false_count > 1 else {}
        )
        note = f"standard error {aucs.sem():.3f}; {false_count} of {RUN_COUNT} beat controls"
        yield Result(title, aucs.mean(), note=note, **missed)
