"""The demo: each main kind of job, on simulated data."""

from typing import Any

import pandas as pd

from loopcast.engine.session import EngineSession
from loopcast.specs.analyses import ScanJob
from loopcast.specs.base import Job
from loopcast.specs.maps import MapJob
from loopcast.specs.training import LocusJob, PairsJob
from loopcast.store.run import Run
from loopcast.store.store import Store
from loopcast.workflows.jobs import execute_job, prepare_job
from loopcast.workflows.maps.simulation import MAX_DISTANCE, MapSimulation, simulate_map_inputs
from loopcast.workflows.progress import ProgressDisplay
from loopcast.workflows.simulation import FRAGMENT, PLANTED, Simulation, simulate_inputs


def run_demo(quiet: bool = False, **options: Any) -> list[Run]:
    """Simulate inputs, then run a locus, a pair, a scan and a map job. `options` are those of every job."""
    common_options = Job.parse(options)
    display = ProgressDisplay(quiet)
    directory = Store(common_options.store).directory / "demo-inputs" / f"seed-{common_options.seed}"
    simulation = simulate_inputs(directory, common_options.seed)
    display.print_message(
        f"The genome and the contacts are simulated, not real data. They are in {directory.url}."
    )
    for task, (kmer1, kmer2, distance) in zip(simulation.tasks, PLANTED, strict=True):
        display.print_message(f"  Partners of {task} carry {kmer1}|{kmer2}, {distance} bp apart.")
    runs = []
    with EngineSession(common_options.engine, common_options.cpus) as session:
        map_job = make_demo_map_job(simulate_map_inputs(directory / "map", common_options.seed), **options)
        for job in [*make_demo_jobs(simulation, **options), map_job]:
            display.print_message(f"\n{job.name}: {job.__doc__}")
            runs.append(execute_job(job, prepare_job(job), display, session))
    return runs


def make_demo_jobs(simulation: Simulation, **options: Any) -> list[Job]:
    """Make the demo's jobs on the files of `simulation`, in dependency order. All get `options`."""
    options |= {"genome": simulation.genome}
    peak_options = {
        "loops": simulation.peaks,
        "candidates": simulation.fragments,
        "loci": simulation.loci,
        "all": True,
    }
    return [
        LocusJob.parse({"name": "demo", "model": ["odh3-svm", "odh3-mtl"], **peak_options, **options}),
        PairsJob.parse(
            {"name": "demo-pairs", "loops": simulation.loops, "motif": simulation.motif, **options}
        ),
        ScanJob.parse(
            {"name": "demo-scan", "run": "demo", "chrom": "chr1", "resolution": FRAGMENT, **options}
        ),
    ]


def make_demo_map_job(simulation: MapSimulation, **options: Any) -> Job:
    """Return the job `demo-map`, with one track. `options` are those that every job has."""
    inputs = {"genome": simulation.genome, "contacts": simulation.contacts, "motif": simulation.motif}
    settings = {"track": {"peaks": simulation.peaks}, "max_distance": MAX_DISTANCE, "folds": 2}
    return MapJob.parse({"name": "demo-map", **inputs, **settings, **options})


def summarize_demo_runs(runs: list[Run]) -> pd.DataFrame:
    """Concatenate the verdicts of `runs`, with a leading column `run`."""
    tables = {run.name: run.verdicts for run in runs}
    return pd.concat(tables, names=["run"]).reset_index("run").reset_index(drop=True)
