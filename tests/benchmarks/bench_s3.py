"""WALL seconds of commands on a store in MinIO, on this machine, against the same on a folder."""

import shutil
import tempfile
from pathlib import Path

import loopcast
from benchmarks.bench_commands import BIN, JOB, Inputs
from benchmarks.harness import Result, UnavailableError, measure_command
from loopcast.store.manifest import MANIFEST_FILE_NAME
from support import s3
from support.deploy import deploy

RUNS = 1_000


def compare_stores(title, stores, *arguments):
    return Result(title, *(measure_command(*arguments, "--store", store).wall for store in stores))


def measure_commands(inputs, stores):
    genome = f"--genome={inputs.genome}"
    regions = inputs.write("regions.bed", inputs.sample_regions(50, BIN))
    for name, tasks in (("one", 1), ("many", 1_000)):
        job = "locus", genome, *inputs.write_locus_files(tasks, 200), "--max-distance=20Mb", "--all", *JOB
        if tasks == 1:
            measure_command(*job, "--store", inputs.directory / "warm")
        yield compare_stores(f"locus, {tasks:,} x 200 candidates", stores, *job, "--name", name)
        scoring = "predict", name, regions, genome, "--task=all"
        yield compare_stores(f"predict, {tasks:,} x 50 regions", stores, *scoring)
    yield compare_stores("scan, 20 Mb", stores, "scan", "one", genome, "--chrom=real", *JOB)
    yield compare_stores(
        "report, 1,000 tasks", stores, "report", "many", f"--out={inputs.directory}/report.html"
    )
    yield compare_stores("query, every prediction", stores, "query", "select avg(score) from predictions")
    for store in map(loopcast.Store, stores):
        manifest = store.run("one").directory.read(MANIFEST_FILE_NAME)
        for number in range(RUNS):
            store.locate_run(f"copy-{number}").directory.write(MANIFEST_FILE_NAME, manifest)
    yield compare_stores(f"runs, {RUNS:,} of them", stores, "runs")


def run_benchmark():
    if not shutil.which("minio"):
        raise UnavailableError("minio is not on the PATH")
    with tempfile.TemporaryDirectory() as scratch:
        server, settings = deploy.create_minio_server(Path(scratch, "s3"))
        with s3.set_s3_environment(settings), server:
            yield from measure_commands(
                Inputs(Path(scratch)), [f"s3://{deploy.BUCKET}/store", f"{scratch}/store"]
            )
