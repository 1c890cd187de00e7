"""A 10 kb map of the stand-in genome, with two Ray workers: train, scan and export.

The map and three tracks are chr20's, repeated like the sequence.
`job_usage.compare_with_limits` describes the rows.
"""

import cooler
import numpy as np

from benchmarks.harness import Result, get_data_path
from benchmarks.job_usage import compare_with_limits, measure_job
from benchmarks.map_inputs import get_tracks, to_arguments
from benchmarks.stand_in import COPY_LENGTH, copy_rows, write_genome
from loopcast.formats.contacts.cool_writer import write_cooler

TIME_LIMIT_SECONDS = 1_800
RESOLUTION = 10_000
DIAGONAL_COUNT = 201
_NEAREST_MEAN_COUNT = 1_000


def write_map(path, lengths):
    """Write Poisson counts whose means are chr20's 25 kb map, sampled at 10 kb."""
    matrix = np.nan_to_num(cooler.Cooler(get_data_path("maps/GM12878.25kb.cool")).matrix().fetch("chr20"))
    matrix *= _NEAREST_MEAN_COUNT / np.median(matrix.diagonal())
    generator = np.random.default_rng(0)

    def read_counts(region):
        starts = np.arange(region.start, region.end, RESOLUTION)[:, None]
        ends = starts + np.arange(DIAGONAL_COUNT) * RESOLUTION
        counts = generator.poisson(matrix[starts % COPY_LENGTH // 25_000, ends % COPY_LENGTH // 25_000])
        return np.where((counts > 0) & (ends < lengths[region.chrom]), counts, np.nan)

    write_cooler(str(path), read_counts, lengths, RESOLUTION, DIAGONAL_COUNT)
    return path


def measure_jobs(directory, lengths):
    store = directory / "store"
    tracks = {
        name: copy_rows(path, directory / name, lengths) for name, path in get_tracks("GM12878").items()
    }
    inputs = to_arguments(
        {"genome": write_genome(directory / "genome.fa", lengths), "track": tracks, "cpus": 2}
    )
    labels = [
        f"--contacts={write_map(directory / 'map.cool', lengths)}",
        f"--motif={get_data_path('pairs/motifs/MA0139.1.jaspar')}",
    ]
    return {
        "map": measure_job("map", *inputs, *labels, "--name=map", store=store),
        "scan": measure_job("scan", "map", *inputs, "--name=scan", store=store),
        # Without an estimate, a command does not count towards the limits on time.
        "scan of chr21": measure_job("scan", "map", *inputs, "--chrom=chr21", store=store)._replace(
            estimate=None
        ),
        "export": measure_job("export", "scan", f"--out={directory / 'scan.mcool'}", store=store),
    }


def run_benchmark():
    usages = yield from compare_with_limits(measure_jobs, TIME_LIMIT_SECONDS)
    sizes = (usages[name].worker_memory / 1e9 for name in ("scan", "scan of chr21"))
    yield Result("a worker's GB, against the scan of chr21", *sizes, 0.67)
