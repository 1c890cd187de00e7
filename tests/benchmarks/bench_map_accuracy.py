"""The accuracy of map models that learn from chr20 and are tested on chr21, and of two yeast maps.

`ours` is a correlation or a fraction, not a time. `baseline` is absent, or 0 where a floor is missed.
"""

import tempfile

import numpy as np
import pandas as pd

import loopcast
from benchmarks.harness import Result, get_data_path
from benchmarks.map_inputs import get_tracks, get_training_options, run_inline
from loopcast.models.contact_map.insulation import find_boundaries
from loopcast.runs.map_run import StoredMap


def describe_metrics(title, run, floors=(-1, -1)):
    metrics = run.table("map_metrics", chrom="all").set_index("model")
    for name, floor in zip(("pearson", "window_spearman", "insulation_pearson"), (*floors, -1), strict=True):
        values = metrics[name].drop("half-reads", errors="ignore")
        note = ", ".join(f"{model} {value:.3f}" for model, value in values[1:].items())
        missed = {} if values["extrusion"] >= floor else {"baseline": 0, "floor": 1}
        yield Result(f"{title}: {name}", values["extrusion"], note=note, **missed)


def describe_arrowhead_recall(cell, scan):
    """Yield the fraction of domain ends within one bin of a boundary, where both maps have insulation."""
    stored = StoredMap.open(scan)
    insulations = {name: stored.read_insulation("chr21", name) for name in ("predicted", "observed")}
    is_defined = np.isfinite(insulations["predicted"] + insulations["observed"])
    domains = pd.read_table(
        get_data_path(f"annotations/{cell}_Arrowhead_domains.hg19.txt.gz"), dtype={"chr1": str}
    )
    ends = np.unique(domains.loc[domains["chr1"].str.removeprefix("chr") == "21", ["x1", "x2"]])
    end_bins = ends // stored.resolution
    end_bins = end_bins[is_defined[end_bins]]
    for name, insulation in insulations.items():
        bins = find_boundaries(np.where(is_defined, insulation, np.nan))[0]
        is_near = np.isin(np.arange(len(insulation)), [bins - 1, bins, bins + 1])
        note = f"{len(end_bins)} ends, {len(bins)} boundaries; chance {is_near[is_defined].mean():.3f}"
        yield Result(f"{cell} Arrowhead ends near {name} boundaries", is_near[end_bins].mean(), note=note)


def scan_chr21(store, run_name, cell, tracks):
    inputs = {
        "genome": get_data_path("hg19/chr21.fa.gz"),
        "contacts": get_data_path(f"maps/{cell}.25kb.cool"),
        "track": tracks,
    }
    return run_inline(loopcast.ScanJob, store, run=run_name, **inputs)


def measure_human_maps(store):
    run = run_inline(loopcast.MapJob, store, name="tracks", **get_training_options())
    yield from describe_metrics("chr20 folds, three tracks", run)
    for cell, floors in (("GM12878", (0.69, 0.60)), ("K562", (0.57, 0.51))):
        scan = scan_chr21(store, "tracks", cell, get_tracks(cell))
        yield from describe_metrics(f"chr21, {cell}'s tracks and map", scan, floors)
        yield from describe_arrowhead_recall(cell, scan)
    run = run_inline(loopcast.MapJob, store, name="sequence", **get_training_options() | {"track": {}})
    yield from describe_metrics("chr20 folds, sequence alone", run)
    yield from describe_metrics(
        "chr21, sequence alone", scan_chr21(store, "sequence", "GM12878", {}), (0.38, 0.36)
    )

    options = get_training_options() | {"track": {}, "sites": get_tracks("GM12878")["ctcf"]}
    run_inline(loopcast.MapJob, store, name="sites", **options)
    yield from describe_metrics(
        "chr21, sequence alone after --sites", scan_chr21(store, "sites", "GM12878", {})
    )


def measure_yeast_maps(store):
    for title, contacts in (("10 kb", "yeast/yeast.10kb.cool"), ("2 kb", "yeast/mitotic_AT147.2kb.cool")):
        run = run_inline(
            loopcast.MapJob,
            store,
            genome=get_data_path("yeast/sacCer3.fa.gz"),
            contacts=get_data_path(contacts),
        )
        yield from describe_metrics(f"yeast folds, {title}", run)
        yield Result(
            f"yeast folds, {title}: p", run.verdicts["p"].item(), note=run.verdicts["verdict"].item()
        )


def run_benchmark():
    with tempfile.TemporaryDirectory() as store:
        yield from measure_human_maps(store)
        yield from measure_yeast_maps(store)
