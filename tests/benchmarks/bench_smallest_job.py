"""Wall seconds of one locus with 200 candidates, start-up included: medians, in turns with release 0.1.0."""

import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path

from benchmarks.bench_commands import Inputs
from benchmarks.harness import Result, UnavailableError, measure_command

BASELINE_COMMIT = "1780517"
ROUND_COUNT = 7


def extract_baseline(directory):
    """Extract the source of release 0.1.0 from this repository, and return its import path."""
    archive = directory / "baseline.zip"
    command = ["git", "archive", f"--output={archive}", BASELINE_COMMIT, "platform"]
    if subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True).returncode:
        raise UnavailableError(f"it needs a git checkout with commit {BASELINE_COMMIT}")
    shutil.unpack_archive(archive, directory)
    return directory / "platform"


def measure_wall_seconds(arguments, environment):
    with tempfile.TemporaryDirectory() as store:
        return measure_command(*arguments, f"--store={store}", **environment).wall


def run_benchmark():
    with tempfile.TemporaryDirectory() as directory:
        environments = [{}, {"PYTHONPATH": str(extract_baseline(Path(directory)))}]
        inputs = Inputs(Path(directory))
        options = [f"--genome={inputs.genome}", *inputs.write_locus_files(1, 200), "--max-distance=20Mb"]
        for engine in ("inline", "ray"):
            arguments = ["locus", *options, "--all", f"--engine={engine}"]
            rounds = [
                [measure_wall_seconds(arguments, environment) for environment in environments]
                for _ in range(1 + ROUND_COUNT)
            ]
            medians = map(statistics.median, zip(*rounds[1:], strict=True))  # the first round compiles
            yield Result(f"--engine {engine}", *medians, 2, 3)
