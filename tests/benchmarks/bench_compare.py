"""`compare` on chr21, with models trained on chr20: two seeds, and GM12878 against K562.

`ours` holds fractions and correlations, not seconds. The observed change is that of ln(observed / expected)
between the two cells' 25 kb Hi-C maps, which the loop model never sees.
"""

import math
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from scipy.stats import binomtest

import loopcast
from benchmarks.harness import Result, get_data_path
from loopcast.core.intervals import compute_midpoints, get_pair_side
from loopcast.evaluation.map_comparison import compare_map_regions
from loopcast.evaluation.map_metrics import count_compared_diagonals
from loopcast.formats.genome import open_genome
from loopcast.labels.contact_bands import open_observed_map
from loopcast.workflows.maps.inputs import read_excluded_regions
from support.mapped import run_without_report

RESOLUTION = 25_000
TRACK_FILES = {
    "GM12878": "tracks/GM12878_{}.hg19.narrowPeak.gz",
    "K562": "pairs/peaks/K562_{}.hg19.narrowPeak.gz",
}


def get_tracks(cell):
    return {name: get_data_path(TRACK_FILES[cell].format(name)) for name in ("CTCF", "RAD21")}


def run_job(store, job_class, chrom, **options):
    genome = get_data_path(f"hg19/{chrom}.fa.gz")
    return run_without_report(job_class(genome=genome, store=store, engine="inline", **options))


def measure_loop_seeds(run_in_store, name, **options):
    """Yield the fraction of the best 100 loops that differ between two seeds, and return the first run."""
    loops = get_data_path("pairs/loops/K562_CTCF_ChIAPET.hg19.bedpe.gz")
    motif = get_data_path("pairs/motifs/MA0139.1.jaspar")
    trained = [
        run_in_store(loopcast.PairsJob, "chr20", loops=loops, motif=motif, seed=seed, folds=2, **options)
        for seed in (0, 1)
    ]
    scans = [run_in_store(loopcast.ScanJob, "chr21", run=source.name, **options) for source in trained]
    table = loopcast.compare(*scans, min_probability=0.01, all=True)
    best = table.nlargest(100, "first_probability")
    fraction = (best["effect"] != "unchanged").mean()
    shared_count = len(best.index.intersection(table.nlargest(100, "second_probability").index))
    note = f"{shared_count} of the best 100 are shared"
    yield Result(
        f"loops, {name}: best 100 that differ by seed", max(float(fraction), 1e-3), 0.05, 1, note=note
    )
    return trained[0]


def read_observed_band(cell):
    """Return ln(observed / expected) of chr21 within 2 Mb."""
    notes = loopcast.Notes()
    genome = open_genome([get_data_path("hg19/chr21.fa.gz")], notes)
    excluded = read_excluded_regions(get_data_path("maps/exclude.hg19.bed"), notes)
    contacts = [get_data_path(f"maps/{cell}.25kb.cool")]
    observed = open_observed_map(contacts, genome, excluded, notes, resolution=RESOLUTION)
    bin_count = math.ceil(genome.lengths["chr21"] / RESOLUTION)
    return observed.read_counts("chr21", bin_count, 81, notes).compute_log_ratios()[0]


def scan_both_cells(run_in_store, source):
    return [
        run_in_store(loopcast.ScanJob, "chr21", run=source.name, track=get_tracks(cell))
        for cell in TRACK_FILES
    ]


def measure_loop_support(scans, observed):
    """Yield the fraction of differing loops whose pixel changes in the same direction in Hi-C."""
    table = loopcast.compare(*scans)
    left, right = (compute_midpoints(get_pair_side(table, side)) // RESOLUTION for side in (1, 2))
    is_in_band = (right - left >= 2) & (right - left < observed[0].shape[1])
    changes = (observed[1] - observed[0])[left[is_in_band], (right - left)[is_in_band]]
    signed_changes = (changes * np.sign(table["log2_ratio"][is_in_band])).dropna()
    agreement = int((signed_changes > 0).sum())
    p_value = binomtest(agreement, len(signed_changes)).pvalue
    note = (
        f"{agreement} of {len(signed_changes)}, p = {p_value:.1g}; "
        f"mean change {signed_changes.mean():.2f} in the called direction; {len(table)} calls"
    )
    yield Result("loops, two cells: calls that Hi-C agrees with", agreement / len(signed_changes), note=note)


def measure_map_support(scans, observed):
    """Yield the observed mean squared difference in the changed regions, and in the others."""
    diagonal_count = count_compared_diagonals(RESOLUTION)
    regions = compare_map_regions(*(band[:, :diagonal_count] for band in observed), RESOLUTION)
    table = loopcast.compare(*scans, all=True).merge(regions, on="start", suffixes=("", "_observed"))
    for effect, rows in table.groupby("effect"):
        agreement = (rows["mean_change"] * rows["mean_change_observed"] > 0).sum()
        note = f"{len(rows)} regions; the mean changes have one sign in {agreement}"
        yield Result(
            f"map, two cells: observed MSE where {effect}", rows["map_mse_observed"].mean(), note=note
        )


def measure_maps(run_in_store, observed):
    files = {"motif": "pairs/motifs/MA0139.1.jaspar", "exclude": "maps/exclude.hg19.bed"}
    files["contacts"] = "maps/GM12878.25kb.cool"
    options = {option: get_data_path(name) for option, name in files.items()}
    tracks = get_tracks("GM12878")
    sources = [
        run_in_store(loopcast.MapJob, "chr20", seed=seed, track=tracks, folds=2, **options) for seed in (0, 1)
    ]
    scans = scan_both_cells(run_in_store, sources[0])
    yield from measure_map_support(scans, observed)
    table = loopcast.compare(
        scans[0], run_in_store(loopcast.ScanJob, "chr21", run=sources[1].name, track=tracks), all=True
    )
    fraction = (table["effect"] == "changed").mean()
    note = f"the largest map_mse is {table['map_mse'].max():.4f}"
    yield Result("map: regions that differ by seed", max(float(fraction), 1e-3), 0.05, 1, note=note)


def run_benchmark():
    observed = [read_observed_band(cell) for cell in TRACK_FILES]
    with tempfile.TemporaryDirectory() as scratch:
        run_in_store = partial(run_job, Path(scratch))
        source = yield from measure_loop_seeds(run_in_store, "two tracks", track=get_tracks("K562"))
        yield from measure_loop_support(scan_both_cells(run_in_store, source), observed)
        yield from measure_maps(run_in_store, observed)
        yield from measure_loop_seeds(run_in_store, "sequence")
