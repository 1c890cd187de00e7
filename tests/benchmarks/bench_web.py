"""One pair through HTTP, on a loaded model. The median wall time of 19 pairs, against 50 ms."""

import statistics
import tempfile
import time

import loopcast
from benchmarks.harness import Result, get_data_path
from support.serving import start_server

MAX_LATENCY_SECONDS = 0.05


def iter_jobs(**options):
    yield loopcast.LocusJob(
        name="5C locus",
        genome=get_data_path("hg19/encode_regions.fa.gz"),
        loops=get_data_path("sanyal2012_5c/GM12878.peaks.bedpe"),
        candidates=get_data_path("sanyal2012_5c/fragments.bed"),
        loci=get_data_path("sanyal2012_5c/tss_fragments.bed"),
        top=1,
        model="odh3-svm",
        **options,
    )
    yield loopcast.PairsJob(
        name="CTCF loops",
        genome=get_data_path("hg19/chr20.fa.gz"),
        loops=get_data_path("pairs/loops/K562_CTCF_ChIAPET.hg19.bedpe.gz"),
        motif=get_data_path("pairs/motifs/MA0139.1.jaspar"),
        model="motif-xgboost",
        **options,
    )
    yield loopcast.PairsJob(
        name="DeepYY1 pairs",
        sequences=get_data_path("pairs/deepyy1/HCT116_test.tsv.gz"),
        model=["word2vec-cnn", "odh3-svm"],
        **options,
    )


def measure_latency(client, **selection):
    """The run's examples in turn. The first warms the model up."""
    seconds = []
    for number in range(20):
        pair = client.get("/api/example", params={**selection, "number": number}).json()
        start = time.perf_counter()
        client.post("/api/predict", json={**selection, "pairs": [pair]}).raise_for_status()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[1:])


def run_benchmark():
    genome = [str(get_data_path("hg19/chr20.fa.gz"))]
    with tempfile.TemporaryDirectory() as store, start_server(store, genome=genome) as client:
        for job in iter_jobs(store=store, engine="inline", folds=3):
            loopcast.run(job, quiet=True)
            for model in job.model:
                yield Result(
                    f"{job.name}, {model}",
                    measure_latency(client, run=job.name, model=model),
                    MAX_LATENCY_SECONDS,
                    1,
                )
