"""`variants` with loop models. The run trains on chr2, and the variants lie on chr3."""

import re
from functools import cache

import numpy as np
import pandas as pd
import pytest

import loopcast
from loopcast.core.intervals import PAIR_COLUMNS, format_region_names, get_pair_side
from loopcast.core.notes import Notes
from loopcast.core.odds import sigmoid
from loopcast.core.sequences import to_codes
from loopcast.runs.trained_run import TrainedRun
from loopcast.workflows.simulation import MOTIF
from loopcast.workflows.variants import loop_scorer
from support.bound_loops import simulate_bound_loops
from support.edited_genomes import (
    VARIANT_TYPES,
    make_replacement,
    make_snv,
    read_chromosomes,
    reverse_complement_text,
    simulate_variant,
    write_fasta,
    write_loops,
    write_vcf,
)
from support.genomes import MemoryGenome

read_chromosomes = cache(read_chromosomes)
MODELS = ["extrusion-ridge", "motif-xgboost", "odh2-svm"]
MAX_DISTANCE = 40_000
HALF_WIDTH = 250


@pytest.fixture(scope="module")
def loop_run(simulated, store):
    options = {"genome": simulated.genome, "loops": simulated.loops, "motif": simulated.motif, "store": store}
    job = loopcast.PairsJob(
        name="variant-pairs",
        model=MODELS,
        odh_distance=10,
        test_chrom="chr3",
        folds=2,
        engine="inline",
        **options,
    )
    return loopcast.run(job, quiet=True)


def scan_chr3(run, genome, store, name):
    options = {"genome": genome, "chrom": "chr3", "max_distance": MAX_DISTANCE, "store": store}
    return loopcast.run(loopcast.ScanJob(name=name, run=run.name, engine="inline", **options), quiet=True)


@pytest.fixture(scope="module")
def loop_scan(loop_run, simulated, store):
    return scan_chr3(loop_run, simulated.genome, store, "variant-pair-scan")


@pytest.fixture(autouse=True)
def use_small_background(monkeypatch):
    monkeypatch.setattr(loop_scorer, "_BACKGROUND_SIZE", 100)


@pytest.fixture
def chromosomes(simulated):
    return read_chromosomes(simulated.genome)


@pytest.fixture
def loop(loop_scan):
    """A probable loop with over 3 kb between its windows, away from the chromosome's ends."""
    scores = loop_scan.table("scores").query("start2 - end1 > 3_000 and 200_000 < start1 < 700_000")
    return scores.nlargest(1, "probability").iloc[0]


@pytest.fixture
def score_records(simulated, tmp_path):
    def score_records(run, records, genotypes=None, **options):
        vcf = write_vcf(tmp_path / "v.vcf", records, genotypes)
        return loopcast.variants(run, vcf, genome=simulated.genome, **options)

    return score_records


def select_loop(table, loop):
    return table[(table["start1"] == loop.start1) & (table["start2"] == loop.start2)]


def find_copies(text, edited_text, centre):
    """Locate a window's centre in an edited chromosome, on either strand, by the bases around it."""
    probe = text[centre - 20 : centre + 21]
    return [
        match.start() + 20 for match in re.finditer(f"{probe}|{reverse_complement_text(probe)}", edited_text)
    ]


@cache
def load_model(run, model):
    return TrainedRun(run).load_predictor(model), TrainedRun(run).load_distance_prior(model)


def predict_best_copy(run, model, text, edited_text, loop):
    """The score and scan probability of a loop's best copy on an edited chromosome."""
    first, second = (
        find_copies(text, edited_text, start + HALF_WIDTH) for start in (loop.start1, loop.start2)
    )
    rows = [
        ("c", left - HALF_WIDTH, left + HALF_WIDTH, "c", right - HALF_WIDTH, right + HALF_WIDTH)
        for left in first
        for right in second
    ]
    if not rows:
        return np.nan, 0.0
    predictor, prior = load_model(run, model)
    samples = predictor.make_pair_samples(
        pd.DataFrame(rows, columns=PAIR_COLUMNS), MemoryGenome({"c": to_codes(edited_text)})
    )
    scores = predictor.score(samples)
    logits = predictor.compute_logits(samples, scores)
    if prior is not None:
        logits = prior.correct_logits(logits, samples)
    return scores[logits.argmax()], sigmoid(logits).max()


@pytest.mark.parametrize("model", MODELS)
def test_scores_equal_the_model_on_the_edited_chromosome(
    loop_run, model, loop, score_records, chromosomes, tmp_path
):
    rng = np.random.default_rng(0)
    text = chromosomes["chr3"]
    starts_and_lengths = [
        (loop.start1 + 30, 150),
        (loop.start2 + 100, 700),
        (loop.start1 - 900, 2_500),
        (loop.end1 + 500, 1_500),
    ]
    variants = [
        simulate_variant(variant_type, rng, chromosomes, "chr3", start, length)
        for variant_type in VARIANT_TYPES
        if "p" not in variant_type
        for start, length in starts_and_lengths[: 4 if variant_type in ("DEL", "INS", "INV", "DUP") else 2]
        if start != loop.start1 - 900 or variant_type != "INS"
    ]
    loops = write_loops(tmp_path / "loops.bedpe", loop[PAIR_COLUMNS])
    records = [variant.record for variant in variants] + [variant.spelt_out_record for variant in variants]
    table = score_records(loop_run, records, model=model, loops=loops).drop(columns=["id", "ref", "alt"])
    symbolic = table[: len(table) // 2]
    pd.testing.assert_frame_equal(symbolic, table[len(symbolic) :].reset_index(drop=True), atol=1e-6)
    expected = [predict_best_copy(loop_run, model, text, variant.edited_text, loop) for variant in variants]
    rows = select_loop(symbolic, loop)
    np.testing.assert_allclose(rows[["alt_score", "alt_probability"]], expected, atol=1e-5)
    reference = predict_best_copy(loop_run, model, text, text, loop)
    np.testing.assert_allclose(rows[["ref_score", "ref_probability"]], [reference] * len(rows), atol=1e-5)


@pytest.mark.parametrize("orientation", [name for name in VARIANT_TYPES if "p" in name])
def test_breakend_gains_the_loops_that_a_scan_finds_across_it(
    orientation, loop_run, loop_scan, loop, score_records, chromosomes, tmp_path
):
    # The mate's nearest site faces the junction.
    site, offset = (MOTIF, 1_000) if "]" in orientation else (reverse_complement_text(MOTIF), -1_000)
    mate = ("chr3", chromosomes["chr3"].index(site, 800_000) + offset)
    variant = simulate_variant(
        orientation, np.random.default_rng(0), chromosomes, "chr3", loop.end1 + 900, 0, mate
    )
    table = score_records(loop_scan, [variant.record])
    gained = table[(table["start2"] - table["start1"] > MAX_DISTANCE) & (table["effect"] == "gained")]
    assert (gained["ref_probability"] == 0).all()
    text = variant.edited_text
    expected = [
        max(
            predict_best_copy(loop_run, MODELS[0], chromosomes["chr3"], strand, row)[1]
            for strand in (text, reverse_complement_text(text))
        )
        for row in gained.itertuples()
    ]
    assert len(gained) > 0
    assert gained["alt_probability"].tolist() == pytest.approx(expected, abs=1e-5)


def test_translocation_loses_the_loop_across_it_and_gains_one_between_chromosomes(
    loop_scan, loop, score_records, chromosomes
):
    mate_position = chromosomes["chr2"].index(reverse_complement_text(MOTIF), 300_000) - 1_000
    records = [
        ("chr3", loop.end1 + 100, "N", f"N[chr2:{mate_position}["),
        ("chr2", mate_position, "N", f"]chr3:{loop.end1 + 100}]N"),
    ]
    table = score_records(loop_scan, records)
    assert select_loop(table, loop)["effect"].tolist() == ["lost", "lost"]
    trans = table[table["chrom1"] != table["chrom2"]]
    assert set(trans["effect"]) == {"gained"}
    assert loop.start1 in trans["start2"].tolist()
    first, second = (rows.loc[:, "task":"effect"].reset_index(drop=True) for _, rows in table.groupby("id"))
    pd.testing.assert_frame_equal(first, second)


def test_deleted_or_inverted_anchor_loses_its_loop(loop_scan, loop, score_records, chromosomes):
    next_site = re.compile(MOTIF).search(chromosomes["chr3"], loop.end1).start()
    records = [
        ("chr3", loop.start1, "N", "<DEL>", f"END={next_site + len(MOTIF) // 2 - HALF_WIDTH}"),
        ("chr3", loop.start1, "N", "<DEL>", f"END={loop.end1}"),
        ("chr3", loop.start1, "N", "<INV>", f"END={loop.end1}"),
        ("chr3", loop.end1 + 300, "N", "<INV>", f"END={loop.end1 + 800}"),
        make_snv(chromosomes, "chr3", loop.end1 + 100),
    ]
    table = score_records(loop_scan, records)
    rows = select_loop(table, loop)
    assert rows["effect"].tolist() == ["lost", "lost", "lost", "unchanged"]
    assert rows["anchor"].tolist()[1:] == ["first", "first", "neither"]
    assert rows["alt_probability"].tolist()[:2] == [0, 0]
    assert rows["ref_probability"].tolist() == pytest.approx([loop.probability] * 4, abs=1e-5)
    assert table["status"].iloc[-1] == "outside"


def test_new_site_gains_the_loops_of_a_scan_of_the_edited_fasta(
    loop_run, loop_scan, loop, score_records, chromosomes, store, tmp_path
):
    start = loop.end1 + 2_400
    text = chromosomes["chr3"]
    site = text[loop.start2 + HALF_WIDTH - 20 : loop.start2 + HALF_WIDTH + 20]
    record = make_replacement(chromosomes, "chr3", start, start + len(site), site)
    genome = write_fasta(tmp_path / "edited.fa", {"chr3": text[:start] + site + text[start + len(site) :]})
    edited_scores = scan_chr3(loop_run, genome, store, "variant-edited-scan").table("scores")
    genes = write_loops(
        tmp_path / "genes.bed",
        ("chr3", loop.start1, loop.start1 + 9, "OLD"),
        ("chr3", start, start + 9, "NEW"),
    )
    table = score_records(loop_scan, [record], genes=genes)
    compared = table.merge(
        edited_scores.filter([*PAIR_COLUMNS, "model_score", "probability"]), on=PAIR_COLUMNS
    )
    np.testing.assert_allclose(
        compared[["alt_score", "alt_probability"]], compared[["model_score", "probability"]], atol=1e-5
    )
    gained = compared[compared["effect"] == "gained"]
    new_loops = edited_scores.query("start2 <= @start < end2 and probability >= 0.1")
    assert sorted(gained["start1"]) == sorted(new_loops["start1"]) != []
    assert gained.loc[gained["start1"] == loop.start1, ["genes1", "genes2", "genes"]].to_numpy().tolist() == [
        ["OLD", "NEW", "NEW,OLD"]
    ]
    assert table["genes"][table["effect"] == "unchanged"].isna().all()


def test_each_haplotype_gets_its_own_variants(loop_scan, loop, score_records, chromosomes):
    centre = loop.start1 + HALF_WIDTH
    records = [
        make_snv(chromosomes, "chr3", loop.start2 + 10),
        make_replacement(chromosomes, "chr3", centre - 8, centre + 8, ""),
        make_snv(chromosomes, "chr3", centre),
        ("chr3", loop.start2, "N", "<DEL>", f"END={loop.end2}"),
        ("chr3", loop.start2, "N", "<INV>", f"END={loop.end2}"),
    ]
    notes = Notes()
    table = score_records(loop_scan, records, ["1/1", "0|1", "0|1", "0|0", "0/1"], sample="S", notes=notes)
    assert select_loop(table, loop)[["haplotype", "effect"]].to_numpy().tolist() == [
        [1, "unchanged"],
        [2, "lost"],
    ]
    assert ("variants of haplotype 2 not applied: they overlap another", 1) in notes
    assert "1 variants of v.vcf not scored: unphased" in notes.format_lines()


def test_site_loss_ranks_high_and_training_pairs_are_marked(loop_run, score_records, chromosomes):
    trained, loop = loop_run.table("samples", label=1).sort_values("chrom1").iloc[[0, -1]].itertuples()
    records = [
        make_replacement(
            chromosomes, pair.chrom1, pair.start1 + HALF_WIDTH - 8, pair.start1 + HALF_WIDTH + 8, ""
        )
        for pair in (trained, loop)
    ]
    table = score_records(loop_run, records)
    rows = pd.concat([select_loop(table, trained), select_loop(table, loop)])
    assert rows["in_training"].tolist() == [True, False]
    assert (rows["percentile"] > 90).all()
    assert (rows["delta"] < 0).all()


def test_broken_motif_weakens_its_peak_and_loses_its_loops(store, tmp_path):
    options = simulate_bound_loops(site_count=200).write_files(tmp_path) | {
        "store": store,
        "engine": "inline",
    }
    run = loopcast.run(
        loopcast.PairsJob(name="variant-tracks", folds=2, max_distance=60_000, anchor_width=100, **options),
        quiet=True,
    )
    chromosomes = read_chromosomes(options["genome"])
    pair = run.table("samples", PAIR_COLUMNS, label=1)[20:21]
    loop = pair.iloc[0]
    centre = (loop.start1 + loop.end1) // 2
    records = [
        make_replacement(chromosomes, loop.chrom1, centre - 4, centre + 4, "T" * 8),
        (loop.chrom1, loop.start1 - 500, "N", "<INS>", "SVLEN=100"),
    ]
    vcf = write_vcf(tmp_path / "v.vcf", records)
    table = loopcast.variants(run, vcf, genome=options["genome"], track=options["track"])
    assert select_loop(table, loop)["effect"].tolist() == ["lost", "unchanged"]
    with pytest.raises(loopcast.InputError, match="--track factor="):
        loopcast.variants(run, vcf, genome=options["genome"])
    regions = format_region_names(pd.concat([get_pair_side(pair, side) for side in (1, 2)]))
    bases = loopcast.explain(
        run, genome=options["genome"], track=options["track"], region=regions[0], partner=regions[1]
    )
    assert abs(bases["start"][bases["attribution"].idxmax()] - centre) < 8
    bases = bases[::9]
    substitutions = [
        (row.chrom, row.end, row.base, ",".join(set("ACGT") - {row.base})) for row in bases.itertuples()
    ]
    loops = write_loops(tmp_path / "loop.bedpe", loop)
    table = loopcast.variants(
        run, write_vcf(vcf, substitutions), genome=options["genome"], track=options["track"], loops=loops
    )
    drops = -select_loop(table, loop).groupby("pos")["delta"].mean()
    assert bases["attribution"].tolist() == pytest.approx(drops.tolist(), abs=1e-5)
