"""Loop models that learn from one of chr20 and chr21 and scan the other, beside rules and Lollipop.

`ours` is average precision over all called loops, or a fraction, and not a time. Notes give 95%
block-bootstrap intervals. `baseline` is absent, or 0 where a floor is missed.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

import loopcast
from benchmarks.harness import Result, get_data_path
from loopcast.core.intervals import PAIR_COLUMNS, order_left_first
from loopcast.core.odds import sigmoid
from loopcast.core.reference import ReferenceData
from loopcast.core.samples import Samples
from loopcast.core.sequences import Sequences, to_codes
from loopcast.core.state import FeatureCache
from loopcast.evaluation.loop_ranking import (
    BLOCK_COUNT,
    evaluate_rankings,
    match_called_loops,
    sketch_ranking,
)
from loopcast.formats.genome import open_genome
from loopcast.formats.loops import read_loops
from loopcast.formats.signal_tracks import open_tracks
from loopcast.labels.pairs.candidates import SCAN_DISTANCE
from loopcast.motifs.scan import find_strongest_match
from loopcast.motifs.site_training import get_whole_chromosomes
from loopcast.motifs.sites import NO_MOTIF_LOG_ODDS
from loopcast.workflows.jobs import prepare_job

K562_TRACKS = {name.lower(): f"pairs/peaks/K562_{name}.hg19.narrowPeak.gz" for name in ("CTCF", "RAD21")}
GM12878_TRACKS = {name.lower(): f"tracks/GM12878_{name}.hg19.narrowPeak.gz" for name in ("CTCF", "RAD21")}
ENHANCER_TRACKS = {
    "dnase": "tracks/GM12878_DNase.hg19.narrowPeak.gz",
    "h3k27ac": "tracks/GM12878_H3K27ac.hg19.broadPeak.gz",
}
K562_LOOPS = "K562_CTCF_ChIAPET.hg19.bedpe.gz"
CASES = {  # loops, tracks, and the floor on chr21
    "K562 CTCF, tracks": (K562_LOOPS, K562_TRACKS, 0.32),
    "K562 CTCF, sequence": (K562_LOOPS, {}, 0.15),
    "GM12878 RAD21, tracks": ("GM12878_RAD21_ChIAPET.hg19.bedpe.gz", GM12878_TRACKS, 0),
    "GM12878 HiCCUPS, tracks": ("GM12878_HiCCUPS_looplist.hg19.txt.gz", GM12878_TRACKS, 0),
    "GM12878 HiChIP, no CTCF": ("GM12878_H3K27ac_HiChIP.hg19.bedpe.gz", ENHANCER_TRACKS, 0),
}
MODEL = "extrusion-ridge"


def fit_scorers(loop_file, tracks, chrom):
    """Return the final fits of a default pair job on `chrom` by name, and its window width."""
    motif = None if tracks is ENHANCER_TRACKS else get_data_path("pairs/motifs/MA0139.1.jaspar")
    track = {name: get_data_path(path) for name, path in tracks.items()}
    genome = get_data_path(f"hg19/{chrom}.fa.gz")
    plan = prepare_job(
        loopcast.PairsJob(
            genome=genome, loops=get_data_path(f"pairs/loops/{loop_file}"), motif=motif, track=track
        )
    )
    samples = plan.sample_splits.training_samples
    models = [*plan.models, *plan.extra_controls]
    return {
        model.name: model.fit(samples, model.grid, FeatureCache())[0] for model in models
    }, plan.windows.width


def read_lollipop(chrom):
    columns = ["chrom1", "start1", "start2", "score"]
    table = pd.read_table(get_data_path("peers/Lollipop_K562.hg19.txt.gz"), names=columns, usecols=range(4))
    table = table[table["chrom1"] == chrom].reset_index(drop=True)
    return table.assign(chrom2=chrom, end1=table["start1"] + 1, end2=table["start2"] + 1)


def make_sketch(pairs, loops, length):
    blocks = pairs["start1"].to_numpy().clip(0) * BLOCK_COUNT // length
    sketch = sketch_ranking(pairs["score"].to_numpy(), blocks, *match_called_loops(pairs, loops))
    return sketch.assign(block=blocks[sketch["candidate"]])


def describe_calibration(title, pairs, loops):
    """Yield the hits among predictions above 0.2 over the sum of their probabilities."""
    confident = pairs[sigmoid(pairs["score"]) > 0.2].sort_values("score", ascending=False)
    probabilities = sigmoid(confident["score"])
    matches = pd.DataFrame(dict(zip(("pair", "loop"), match_called_loops(confident, loops), strict=True)))
    hit_count = matches.drop_duplicates("loop")["pair"].nunique()
    error = np.sqrt((probabilities * (1 - probabilities)).sum())
    note = f"{len(confident)} pairs, sum {probabilities.sum():.1f} +- {error:.1f}, {hit_count} hits"
    if len(confident):
        yield Result(f"{title}: hits / sum above 0.2", hit_count / probabilities.sum(), note=note)


def measure_case(name, scorers, width, test_chrom):
    loop_file, tracks, floor = CASES[name]
    notes = loopcast.Notes()
    genome = open_genome([get_data_path(f"hg19/{test_chrom}.fa.gz")], notes)
    reference = ReferenceData(
        genome, open_tracks({key: get_data_path(path) for key, path in tracks.items()}, genome, notes)
    )
    length = genome.lengths[test_chrom]
    loops = read_loops(get_data_path(f"pairs/loops/{loop_file}"), notes, genome=genome)
    loops = order_left_first(loops[PAIR_COLUMNS]).drop_duplicates().reset_index(drop=True)
    pairs = scorers[MODEL].score_candidates(reference, test_chrom, 0, length, width, SCAN_DISTANCE)
    samples = Samples.from_regions("pairs", pairs[PAIR_COLUMNS], reference)
    rankings = {key: pairs.assign(score=scorer.score(samples)) for key, scorer in scorers.items()}
    if "ctcf" in tracks:
        formula = replace(scorers["control-formula"], track_names=("ctcf",))
        formula = formula.fit_mean_signal(reference, get_whole_chromosomes(genome, [test_chrom]))
        rankings["formula on CTCF"] = pairs.assign(score=formula.score(samples))
    if tracks is K562_TRACKS:
        rankings["Lollipop"] = read_lollipop(test_chrom)
    sketches = {key: make_sketch(table, loops, length) for key, table in rankings.items()}
    summary, verdicts = evaluate_rankings(
        sketches, [MODEL], loops["start1"].to_numpy() * BLOCK_COUNT // length, 0
    )
    title = f"{name}, {test_chrom}"
    for row in summary.itertuples():
        note = f"{row.average_precision_low:.2f} to {row.average_precision_high:.2f}"
        note += f"; {row.hits_top_100} of the best 100"
        missed = {}
        if row.model == MODEL:
            note += f"; recall {row.recall:.2f} of {row.n_loops}; p {verdicts['p'].item():.1g}"
            if test_chrom == "chr21" and row.average_precision < floor:
                missed = {"baseline": 0, "floor": 1}
        yield Result(f"{title}: {row.model}", row.average_precision, note=note, **missed)
    yield from describe_calibration(title, pairs, loops)


def read_alleles(kind):
    with open(get_data_path(f"variants/GM12878_CTCF_{kind}_alleles.fa")) as stream:
        return [to_codes(line.strip()) for line in stream if not line.startswith(">")]


def score_allele(site_model, codes):
    """Return the log odds of the best site, as inside a peak. N stands for the unknown flanks."""
    padded = np.pad(codes, 400, constant_values=4)
    return site_model.score_hits(padded, summits=np.array([len(padded) // 2])).log_odds.max(
        initial=NO_MOTIF_LOG_ODDS
    )


def measure_alleles(site_models):
    alleles = [read_alleles(kind) for kind in ("binding", "nonbinding")]
    motif = next(iter(site_models.values())).motif
    scores = {
        "plain motif": [find_strongest_match(Sequences.from_codes(rows), motif).score for rows in alleles]
    }
    for name, model in site_models.items():
        scores[f"site model of {name}"] = [
            np.array([score_allele(model, codes) for codes in rows]) for rows in alleles
        ]
    for name, (binding, nonbinding) in scores.items():
        counts = [int(np.count_nonzero(np.sign(binding - nonbinding) == sign)) for sign in (1, -1, 0)]
        note = "{} better, {} worse, {} tied".format(*counts)
        yield Result(f"alleles, {name}", counts[0] / len(binding), note=note)


def run_benchmark():
    site_models = {}
    for name, (loop_file, tracks, _) in CASES.items():
        for training_chrom, test_chrom in (("chr20", "chr21"), ("chr21", "chr20")):
            scorers, width = fit_scorers(loop_file, tracks, training_chrom)
            yield from measure_case(name, scorers, width, test_chrom)
            if training_chrom == "chr20" and loop_file == K562_LOOPS:
                site_models[name] = scorers[MODEL].site_model
    yield from measure_alleles(site_models)
