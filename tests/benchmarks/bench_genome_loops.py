"""Loops on the stand-in genome, with two Ray workers: train, scan with validation, and export.

Loops and peaks are K562's of chr20, copied with the sequence. The scan is validated against those loops moved
by 30 kb, so that they are not left out as training data. `job_usage.compare_with_limits` describes the rows.
"""

from dataclasses import replace
from functools import partial

from benchmarks.harness import get_data_path
from benchmarks.job_usage import compare_with_limits, measure_job
from benchmarks.stand_in import copy_rows, write_genome

TIME_LIMIT_SECONDS = 1_200
VALIDATION_OFFSET = 30_000


def measure_jobs(track_names, directory, lengths):
    store = directory / "store"
    loop_file = get_data_path("pairs/loops/K562_CTCF_ChIAPET.hg19.bedpe.gz")
    loops = copy_rows(loop_file, directory / "loops.bedpe", lengths, 2)
    moved_loops = copy_rows(loop_file, directory / "moved.bedpe", lengths, 2, VALIDATION_OFFSET)
    inputs = [f"--genome={write_genome(directory / 'genome.fa', lengths)}", "--cpus=2"]
    for name in track_names:
        peak_file = get_data_path(f"pairs/peaks/K562_{name}.hg19.narrowPeak.gz")
        inputs.append(f"--track={name}={copy_rows(peak_file, directory / name, lengths)}")
    motif = get_data_path("pairs/motifs/MA0139.1.jaspar")
    commands = [
        ["pairs", f"--loops={loops}", f"--motif={motif}", "--name=trained", *inputs],
        ["scan", "trained", f"--loops={moved_loops}", "--name=scanned", *inputs],
        ["export", "scanned", f"--out={directory / 'all.bedpe'}"],
    ]
    return {arguments[0]: measure_job(*arguments, store=store) for arguments in commands}


def run_benchmark():
    for title, track_names in (("sequence", ()), ("two tracks", ("CTCF", "RAD21"))):
        for result in compare_with_limits(partial(measure_jobs, track_names), TIME_LIMIT_SECONDS):
            yield replace(result, work=f"{title}, {result.work}")
