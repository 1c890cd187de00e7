"""The Browse page's 2 Mb views through HTTP, on loaded models. Median wall time, against one second."""

import statistics
import tempfile
import time

import loopcast
from benchmarks.harness import Result, get_data_path
from support.serving import start_server

MAX_LATENCY_SECONDS = 1.0
VIEW_WIDTH = 2_000_000
VIEW_STARTS = range(16_000_000, 46_000_000, 3_000_000)  # on chr21; views do not overlap
TRACK_FILES = {
    "ctcf": "tracks/GM12878_CTCF.hg19.narrowPeak.gz",
    "rad21": "tracks/GM12878_RAD21.hg19.narrowPeak.gz",
    "h3k27ac": "tracks/GM12878_H3K27ac.hg19.broadPeak.gz",
}


def measure_views(client, run_names, variant_type=None):
    """Return the median wall and CPU seconds of a view. The first view loads the models and is left out."""
    timings = []
    for start in VIEW_STARTS:
        parameters = {"run": run_names, "region": f"chr21:{start + 1}-{start + VIEW_WIDTH}"}
        if variant_type:
            parameters["variant"] = f"chr21:{start + 950_001}-{start + 1_050_000}:{variant_type}"
        wall_start = time.perf_counter()
        cpu_start = time.process_time()
        client.get("/api/browse", params=parameters).raise_for_status()
        timings.append((time.perf_counter() - wall_start, time.process_time() - cpu_start))
    return [statistics.median(column) for column in zip(*timings[1:], strict=True)]


def measure_store(store, run_names):
    files = {
        "genome": [get_data_path("hg19/chr21.fa.gz")],
        "tracks": {name: get_data_path(path) for name, path in TRACK_FILES.items()},
        "contacts": [get_data_path("maps/GM12878.25kb.cool")],
        "genes": get_data_path("annotations/TSS500bp.hg19.bed.gz"),
    }
    with start_server(store, **files) as client:
        for title, variant_type in (("map and loops", None), ("both alleles of a 100 kb inversion", "INV")):
            wall_seconds, cpu_seconds = measure_views(client, run_names, variant_type)
            yield Result(title, wall_seconds, MAX_LATENCY_SECONDS, 1, note=f"{cpu_seconds:.2f} CPU seconds")


def run_benchmark():
    with tempfile.TemporaryDirectory() as store:
        options = {
            "genome": get_data_path("hg19/chr20.fa.gz"),
            "motif": get_data_path("pairs/motifs/MA0139.1.jaspar"),
            "track": {name: get_data_path(path) for name, path in TRACK_FILES.items()},
            "folds": 2,
            "store": store,
            "engine": "inline",
        }
        loops = get_data_path("pairs/loops/GM12878_RAD21_ChIAPET.hg19.bedpe.gz")
        jobs = [
            loopcast.MapJob(name="map", contacts=get_data_path("maps/GM12878.25kb.cool"), **options),
            loopcast.PairsJob(name="loops", loops=loops, **options),
        ]
        yield from measure_store(store, [loopcast.run(job, quiet=True).name for job in jobs])
