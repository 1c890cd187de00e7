"""Whether variant effects on chr21 single out anchors and boundaries, and whether random edits go both ways.

Both models are trained on GM12878's chr20. The figures are in the notes.
"""

import tempfile
from functools import partial

import numpy as np
import pandas as pd

import loopcast
from benchmarks.bench_variants import get_genome_files, train_runs
from benchmarks.harness import Result, get_data_path, measure_cpu_seconds
from benchmarks.map_inputs import get_tracks, run_inline
from loopcast.api.reference_data import open_reference
from loopcast.core.intervals import PAIR_COLUMNS, compute_midpoints, get_pair_side
from loopcast.core.samples import Samples
from loopcast.core.sequences import N
from loopcast.evaluation.metrics import compute_auc
from loopcast.interpret.background import sample_substitutions
from loopcast.interpret.effects import compute_effects, compute_held_out_effects
from loopcast.runs.map_run import load_map_model
from loopcast.runs.trained_run import TrainedRun
from loopcast.workflows.variants.request import PairRequest

INVERSION_LENGTH = 2_000
DELETION_LENGTH = 100_000
LOOP_COUNT = 100


def make_intervals(centres, length, variant_type):
    starts = np.asarray(centres) - length // 2
    table = pd.DataFrame({"chrom": "chr21", "start": starts, "end": starts + length, "type": variant_type})
    return table.assign(id=range(len(table)))


def compare_groups(cases, controls):
    labels = np.repeat([1, 0], [len(cases), len(controls)])
    auc = compute_auc(labels, np.append(cases, controls))
    medians = f"medians {np.median(cases):.2g} and {np.median(controls):.2g}"
    return f"{medians}, AUC {auc:.3f}, n = {len(cases)} and {len(controls)}"


def measure_inversions(options, reference):
    """Invert the left anchor of the most probable loops, and the nearest stretch inside that has no site."""
    scan = run_inline(
        loopcast.ScanJob,
        options["store"],
        run="loops",
        chrom="chr21",
        genome=options["genome"],
        track=options["track"],
    )
    loops = scan.table("scores").query("start2 - end1 > 20_000").sort_values("probability", ascending=False)
    loops = loops.drop_duplicates("start1").head(LOOP_COUNT).reset_index(drop=True)
    anchors = compute_midpoints(get_pair_side(loops, 1))
    site_model = load_map_model(loopcast.Store(options["store"]).run("map")).site_model
    sites = site_model.find_sites(
        reference, "chr21", 0, reference.genome.lengths["chr21"], list(reference.tracks)
    )
    occupied = sites.positions[(sites.occupancies > 0.02) | sites.signals.any(axis=1)]
    blocks = anchors[:, None] + INVERSION_LENGTH * np.arange(1, 10)
    is_free = np.abs(blocks[..., None] - occupied).min(axis=2) > INVERSION_LENGTH // 2 + 100
    site_free = blocks[np.arange(len(anchors)), is_free.argmax(axis=1)]
    ratios = []
    map_changes = []
    for centres in (anchors, site_free):
        variants = make_intervals(centres, INVERSION_LENGTH, "INV")
        rows = loopcast.variants(scan, variants, loops=loops[PAIR_COLUMNS], **options).astype({"id": int})
        selected = rows.merge(loops[PAIR_COLUMNS].assign(id=loops.index))
        ratios.append(selected["alt_probability"] / selected["ref_probability"])
        print(f"  effects on the loop: {selected['effect'].value_counts().to_dict()}")
        map_changes.append(loopcast.variants("map", variants, **options)["map_mse"].dropna())
    medians = f"{ratios[0].median():.2f} and {ratios[1].median():.2f}"
    return f"probability ratio {medians}; map_mse {compare_groups(*map_changes)}"


def measure_deletions(options):
    """Delete each predicted boundary, and as much midway between two that are far enough apart."""
    scan = run_inline(
        loopcast.ScanJob,
        options["store"],
        run="map",
        chrom="chr21",
        genome=options["genome"],
        track=options["track"],
    )
    boundaries = np.sort(compute_midpoints(scan.table("boundaries")))
    gaps = np.diff(boundaries)
    interiors = (boundaries[:-1] + gaps // 2)[gaps > 3 * DELETION_LENGTH]
    at_boundary, inside = (
        loopcast.variants("map", make_intervals(centres, DELETION_LENGTH, "DEL"), **options).dropna(
            subset="insulation_change"
        )
        for centres in (boundaries, interiors)
    )
    columns = ("map_mse", "insulation_change", "percentile")
    return "; ".join(f"{name} {compare_groups(at_boundary[name], inside[name])}" for name in columns)


def get_lowered_share(deltas):
    return np.sum(deltas < 0) / np.sum(np.abs(deltas) > 0)


def measure_bias(run, model, reference, count):
    trained_run = TrainedRun(run)
    predictor = trained_run.load_predictor(model)
    positives = Samples.from_regions(predictor.kind, run.table("samples", label=1), reference)
    edited = sample_substitutions(
        positives, pd.Series(["all"] * len(positives)), predictor.kind == "pairs", count, 0
    )
    results = [compute(predictor, edited) for compute in (compute_effects, compute_held_out_effects)]
    shares = [get_lowered_share(result.alt_score - result.ref_score) for result in results]
    return "lowered: {:.1%} by the final fit, {:.1%} held out".format(*shares)


def measure_loop_bias(options, reference):
    """The final loop model on the loops that it was trained on, and on those of the other chromosome."""
    loops = [get_data_path("pairs/loops/GM12878_RAD21_ChIAPET.hg19.bedpe.gz")]
    scorer = PairRequest.prepare(
        loopcast.Store(options["store"]).run("loops"), reference, loopcast.Notes(), loops=loops
    ).load_scorer()
    notes = []
    for chrom, pairs in scorer.pairs.groupby("chrom1"):
        edited = sample_substitutions(
            Samples.from_regions("pairs", pairs, reference), pairs["task"], True, 3_000, 0
        )
        deltas = scorer.effects.compute_substitution_deltas(edited)
        notes.append(f"{chrom} {get_lowered_share(deltas):.1%} of {np.count_nonzero(deltas)}")
    return "lowered: " + ", ".join(notes)


def measure_map_bias(options, reference):
    """The share of random substitutions in sites that strengthen insulation, on each chromosome."""
    rng = np.random.default_rng(0)
    notes = []
    for chrom, length in reference.genome.lengths.items():
        summits = reference.tracks["ctcf"].read_peaks(chrom, 0, length).summits
        positions = np.sort(rng.choice(summits, 1_500) + rng.integers(-30, 31, 1_500))
        codes = reference.genome.fetch(chrom, 0, length)[positions]
        alleles = np.array(list("ACGTN"))[[codes, (codes + rng.integers(1, N, len(codes))) % N]]
        table = pd.DataFrame({"chrom": chrom, "pos": positions + 1, "ref": alleles[0], "alt": alleles[1]})
        changes = loopcast.variants("map", table, **options)["insulation_change"].dropna()
        notes.append(f"{chrom} {get_lowered_share(-changes):.1%} of {len(changes)}")
    return "weaker insulation: " + ", ".join(notes)


def run_benchmark():
    with tempfile.TemporaryDirectory() as store:
        train_runs(store)
        options = {
            "genome": get_genome_files(),
            "track": get_tracks("GM12878"),
            "store": store,
            "engine": "inline",
        }
        reference = open_reference(options["genome"], options["track"], loopcast.Notes())
        measurements = {
            "inverting an anchor, and a site-free stretch": partial(measure_inversions, options, reference),
            "deleting a boundary, and inside a domain": partial(measure_deletions, options),
            "substitutions in anchors, loop model": partial(measure_loop_bias, options, reference),
            "substitutions at peaks, map model": partial(measure_map_bias, options, reference),
        }
        locus_genome = get_data_path("hg19/encode_regions.fa.gz")
        locus_run = run_inline(
            loopcast.LocusJob,
            store,
            genome=locus_genome,
            loops=get_data_path("sanyal2012_5c/GM12878.peaks.bedpe"),
            candidates=get_data_path("sanyal2012_5c/fragments.bed"),
            loci=get_data_path("sanyal2012_5c/tss_fragments.bed"),
            top=10,
            model=["odh5-svm", "odh3-svm", "odh3-mtl"],
        )
        for model in ("odh5-svm", "odh3-svm", "odh3-mtl"):
            arguments = (locus_run, model, open_reference(locus_genome, (), loopcast.Notes()), 1_500)
            measurements[f"substitutions in 5C positives, {model}"] = partial(measure_bias, *arguments)
        for label, measure in measurements.items():
            seconds, note = measure_cpu_seconds(measure)
            yield Result(label, seconds, note=note)
