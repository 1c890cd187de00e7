"""`variants` with models of whole fragments: locus runs, and pair runs trained on bare sequences."""

import gzip
import json
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest

import loopcast
from loopcast.core.errors import InputError
from loopcast.core.intervals import PAIR_COLUMNS, get_pair_side
from loopcast.core.reference import ReferenceData
from loopcast.core.samples import Samples
from loopcast.core.sequences import to_codes
from loopcast.interpret import effects
from loopcast.runs.trained_run import TrainedRun
from loopcast.workflows.variants import execution, fragment_scorer
from support import cli
from support.edited_genomes import (
    VARIANT_TYPES,
    make_replacement,
    make_snv,
    read_chromosomes,
    simulate_variant,
    write_loops,
    write_vcf,
)
from support.genomes import MemoryGenome

read_chromosomes = cache(read_chromosomes)
SCORE_COLUMNS = ["ref_score", "alt_score", "delta", "percentile"]


@pytest.fixture(scope="module")
def one_locus_run(simulated, store):
    job = loopcast.LocusJob(
        name="variant-loci",
        genome=simulated.genome,
        loops=simulated.peaks,
        candidates=simulated.fragments,
        locus=simulated.tasks[0],
        model=["odh4-svm", "tnc-ridge", "context-ridge"],
        strand="both",
        odh_distance=8,
        folds=2,
        store=store,
        engine="inline",
    )
    return loopcast.run(job, quiet=True)


@pytest.fixture(autouse=True)
def use_small_background(monkeypatch):
    monkeypatch.setattr(fragment_scorer, "get_background_size", lambda task_count: 400)


@pytest.fixture
def chromosomes(simulated):
    return read_chromosomes(simulated.genome)


@pytest.fixture
def score_records(simulated, tmp_path):
    def score_records(run, records, genotypes=None, **options):
        vcf = write_vcf(tmp_path / "v.vcf", records, genotypes)
        return loopcast.variants(run, vcf, genome=simulated.genome, **options)

    return score_records


@pytest.fixture
def snv(chromosomes):
    return partial(make_snv, chromosomes)


def get_positive(run, index=0):
    return run.table("samples", label=1).iloc[index]


def score_on_text(predictor, text, pair):
    genome = MemoryGenome({"chr1": to_codes(text)})
    table = pd.DataFrame([pair], columns=[*PAIR_COLUMNS, "task"])
    return predictor.score(Samples.from_regions("locus", table, ReferenceData(genome)))[0]


def load_held_out_predictor(run, model, pair, varies_locus, chromosomes):
    predictor = TrainedRun(run).load_predictor(model)
    genome = MemoryGenome({"chr1": to_codes(chromosomes["chr1"])})
    table = pd.DataFrame([pair[[*PAIR_COLUMNS, "task"]]])
    samples = Samples.from_regions("locus", table, ReferenceData(genome))
    ((_, held_out),) = predictor.split_by_held_out_fit(samples, np.array([varies_locus]))
    return held_out


@pytest.mark.parametrize(
    ("run", "model", "side"),
    [
        ("locus_run", "odh3-svm", 2),
        ("locus_run", "odh3-mtl", 1),
        ("one_locus_run", "odh4-svm", 2),
        ("one_locus_run", "tnc-ridge", 2),
        ("one_locus_run", "context-ridge", 2),
    ],
)
def test_scores_equal_the_model_on_the_edited_chromosome(
    run, model, side, request, score_records, chromosomes, tmp_path
):
    run = request.getfixturevalue(run)
    pair = get_positive(run)
    rng = np.random.default_rng(0)
    variants = [
        simulate_variant(
            variant_type, rng, chromosomes, "chr1", pair[f"start{side}"] + rng.integers(1, 1_500), 400
        )
        for variant_type in VARIANT_TYPES
        if "p" not in variant_type
    ]
    loops = write_loops(tmp_path / "loops.bedpe", pair[PAIR_COLUMNS])
    records = [variant.record for variant in variants] + [variant.spelt_out_record for variant in variants]
    table = score_records(run, records, model=model, loops=loops)
    assert set(table["status"]) == {"scored"}
    assert set(table["anchor"]) == {["first", "second"][side - 1]}
    predictor = load_held_out_predictor(run, model, pair, side == 1, chromosomes)
    reference_score = score_on_text(predictor, chromosomes["chr1"], pair[[*PAIR_COLUMNS, "task"]].tolist())
    assert table["ref_score"].tolist() == pytest.approx([reference_score] * len(records), abs=1e-5)
    expected = []
    for variant in variants:
        shift = len(variant.edited_text) - len(chromosomes["chr1"])
        edges = [
            edge + shift * (edge > variant.record[1]) for edge in pair[["start1", "end1", "start2", "end2"]]
        ]
        expected.append(
            score_on_text(predictor, variant.edited_text, ["chr1", *edges[:2], "chr1", *edges[2:], pair.task])
        )
    assert table["alt_score"].tolist() == pytest.approx(expected * 2, abs=1e-5)


def test_incremental_and_whole_scoring_agree(locus_run, score_records, snv, chromosomes, monkeypatch):
    start = get_positive(locus_run).start2
    records = [snv("chr1", start + 5), make_replacement(chromosomes, "chr1", start + 51, start + 54, "")]
    tables = []
    for edit_count in (0, 10**9):
        monkeypatch.setattr(effects, "_MAX_RESCORED_EDIT_COUNT", edit_count)
        tables.append(
            score_records(locus_run, records, task=get_positive(locus_run).task).drop(columns="percentile")
        )
    assert set(tables[0]["status"]) == {"scored"}
    pd.testing.assert_frame_equal(*tables, atol=1e-5)


def test_default_pairs_are_the_positives_of_the_run(locus_run, score_records, snv):
    positives = locus_run.table("samples", label=1)
    start = positives["start2"].value_counts().index[0]
    table = score_records(locus_run, [snv("chr1", start + 500)])
    assert len(table) > 1
    assert table["task"].tolist() == positives["task"][positives["start2"] == start].tolist()
    assert table["in_training"].all()
    one_task = score_records(locus_run, [snv("chr1", start + 500)], task=table["task"][1])
    pd.testing.assert_frame_equal(one_task, table.iloc[[1]].reset_index(drop=True), atol=1e-5)


def test_single_task_model_is_blind_to_its_locus(locus_run, score_records, snv):
    table = score_records(locus_run, [snv("chr1", get_positive(locus_run).start1 + 900)])
    assert len(table) == 40
    assert set(table["status"]) == {"model-blind"}
    assert set(table["effect"]) == {"unchanged"}
    assert table["percentile"].isna().all()


def test_unscored_allele_has_a_row_a_status_and_no_effect(one_locus_run, score_records, snv):
    _, pos, ref, alt = snv("chr1", get_positive(one_locus_run).start2 + 10)
    records = [
        ("chr1", pos, ref, f"<NON_REF>,{alt},*"),
        ("chr1", pos, ref, "."),
        ("chr1", pos, ref, f"{ref}."),
        ("chr1", pos, alt, ref),
        ("chrUn", 5, "A", "C"),
        snv("chr2", 100),
    ]
    table = score_records(one_locus_run, records)
    assert table["status"].tolist() == [
        *("symbolic-allele", "scored", "overlapping-deletion", "no-alt", "breakend"),
        *("ref-mismatch", "unknown-chromosome", "outside"),
    ]
    assert table.drop(1)[[*SCORE_COLUMNS, "task", "start1", "in_training", "effect"]].isna().all(axis=None)
    assert table.loc[5, ["ref", "genome_ref"]].tolist() == [alt, ref]
    for alone in ([snv("chr2", 100)], records[1:2]):
        assert score_records(one_locus_run, alone).dtypes.equals(table.dtypes)


@pytest.mark.parametrize("model", ["odh4-svm", "tnc-ridge", "context-ridge"])
def test_deleted_or_separated_partner_is_lost(one_locus_run, model, score_records, chromosomes):
    pair = get_positive(one_locus_run)
    records = [
        make_replacement(chromosomes, "chr1", pair.start2, pair.end2, ""),
        ("chr1", (pair.start1 + pair.start2) // 2 + 1_000, "N", "N[chr2:5000["),
        make_replacement(chromosomes, "chr1", pair.start2, pair.start2 + 1_500, "N" * 1_500),
    ]
    table = score_records(one_locus_run, records, model=model).query("start2 == @pair.start2")
    assert table["effect"].fillna("").tolist() == ["lost", "lost", ""]
    assert table["status"].tolist() == ["unscorable"] * 3
    assert table["ref_score"].notna().all()
    assert table[SCORE_COLUMNS[1:]].isna().all(axis=None)


def test_haplotype_applies_its_variants_together(one_locus_run, score_records, snv, chromosomes):
    start = get_positive(one_locus_run).start2
    records = [snv("chr1", start + 10), snv("chr1", start + 12), snv("chr1", start + 900)]
    table = score_records(one_locus_run, records, ["1|1", "0|1", "0|0"], sample="S")
    both = records[0][3] + chromosomes["chr1"][start + 11] + records[1][3]
    alone = score_records(
        one_locus_run, [records[0], make_replacement(chromosomes, "chr1", start + 10, start + 13, both)]
    )
    assert table["haplotype"].tolist() == [1, 2]
    assert table["alt_score"].tolist() == pytest.approx(alone["alt_score"].tolist(), abs=1e-5)
    assert score_records(one_locus_run, records, ["0|0"] * 3, sample="S").empty


def test_case_order_compression_and_names_change_nothing(
    one_locus_run, score_records, snv, simulated, tmp_path
):
    records = [snv("chr1", get_positive(one_locus_run, index).start2 + 77) for index in range(3)]
    plain = write_vcf(
        tmp_path / "odd.vcf", [("1", pos, ref.lower(), alt.lower()) for _, pos, ref, alt in records[::-1]]
    )
    (tmp_path / "odd.vcf.gz").write_bytes(gzip.compress(plain.read_bytes()))
    table = loopcast.variants(one_locus_run, tmp_path / "odd.vcf.gz", genome=simulated.genome)
    table = table.sort_values("pos", kind="stable", ignore_index=True)
    pd.testing.assert_frame_equal(
        table.drop(columns="id"), score_records(one_locus_run, records).drop(columns="id")
    )


def test_gwas_table_is_oriented_and_keeps_its_columns(one_locus_run, score_records, snv, simulated, tmp_path):
    record = snv("chr1", get_positive(one_locus_run).start2 + 5)
    _, pos, ref, alt = record
    (tmp_path / "gwas.tsv").write_text(
        f"SNP\tCHR\tBP\tA1\tA2\tP\tdelta\nrs1\t1\t{pos}\t{ref}\t{alt}\t1e-9\tx\n"
    )
    table = loopcast.variants(one_locus_run, tmp_path / "gwas.tsv", genome=simulated.genome)
    pd.testing.assert_frame_equal(table[SCORE_COLUMNS], score_records(one_locus_run, [record])[SCORE_COLUMNS])
    assert table.loc[0, ["id", "ref", "swapped", "P", "delta_input"]].tolist() == [
        "rs1",
        ref,
        True,
        "1e-9",
        "x",
    ]


def test_percentiles_of_random_variants_are_uniform_and_independent(one_locus_run, score_records, snv):
    rng = np.random.default_rng(0)
    partners = get_pair_side(one_locus_run.table("samples", label=1), 2).sample(
        400, replace=True, random_state=0
    )
    records = [snv(chrom, int(rng.integers(start, end))) for chrom, start, end in partners.to_numpy()]
    table = score_records(one_locus_run, records)
    assert table["percentile"].quantile([0.25, 0.5, 0.75]).tolist() == pytest.approx([25, 50, 75], abs=8)
    assert table.sort_values("delta", key=abs)["percentile"].is_monotonic_increasing
    assert (
        score_records(one_locus_run, records[:5])["percentile"].tolist() == table["percentile"][:5].tolist()
    )


def test_scan_gives_its_most_probable_pairs(locus_run, score_records, snv, simulated, store):
    options = {"genome": simulated.genome, "store": store, "engine": "inline", "resolution": 4_000}
    job = loopcast.ScanJob(name="variant-scan", run="demo", model="odh3-mtl", locus="chr1:1-2000", **options)
    scan = loopcast.run(job, quiet=True)
    best = scan.table("scores").nlargest(3, "probability")
    records = [snv("chr1", start + 9) for start in best["start2"]]
    table = score_records(scan, records, top=2)
    assert table["status"].tolist() == ["scored", "scored", "outside"]
    assert table["start2"][:2].tolist() == best["start2"][:2].tolist()
    assert not table["in_training"].any()
    with pytest.raises(InputError, match="no scores of 'odh3-svm'"):
        score_records(scan, records, model="odh3-svm")


def test_invalid_requests_name_the_remedy(locus_run, score_records, snv, simulated, tmp_path):
    for options, message in [
        ({"model": "control-gc"}, "is a control"),
        ({"top": 5}, "--top"),
        ({"loops": simulated.loops}, "has an anchor at a locus"),
        ({"sample": "S"}, "no genotypes of 'S'"),
    ]:
        with pytest.raises(InputError, match=message):
            score_records(locus_run, [snv("chr1", 5)], **options)
    (tmp_path / "other.fa").write_text(">chr1\nACGTACGT\n")
    with pytest.raises(InputError, match=r"builds differ.*--loops"):
        loopcast.variants(locus_run, tmp_path / "v.vcf", genome=tmp_path / "other.fa")


def test_command_prints_its_units_as_one_table(one_locus_run, snv, simulated, store, tmp_path, monkeypatch):
    vcf = write_vcf(tmp_path / "v.vcf", [snv("chr1", get_positive(one_locus_run).start2), snv("chr3", 0)])
    arguments = ["variants", one_locus_run.name, vcf, "--store", store]
    whole = cli.run_cli(*arguments, "--genome", simulated.genome)
    assert {"chrom", "pos", "id", "ref", "alt", *PAIR_COLUMNS, *SCORE_COLUMNS, "effect"} <= set(whole.table)
    assert whole.table["status"].tolist() == ["scored", "outside"]
    assert "1 variants not scored: outside" in whole.err
    monkeypatch.setattr(execution, "UNIT_SECONDS", 1e-5)
    assert cli.run_cli(*arguments, "--genome", simulated.genome).out == whole.out
    rows = json.loads(cli.run_cli(*arguments, "--genome", simulated.genome, "--format", "json").out)
    assert [row["status"] for row in rows] == ["scored", "outside"]
    assert cli.run_cli(*arguments).code == 2


def test_interrupted_file_resumes_at_its_unfinished_units(one_locus_run, score_records, snv, monkeypatch):
    records = [snv("chr1", get_positive(one_locus_run, index).start2) for index in range(3)]
    expected = score_records(one_locus_run, records, model="tnc-ridge")
    build_allele_table = execution.build_allele_table
    scored_ids = []

    def interrupt_once(scorer, alleles, *arguments):
        scored_ids.extend(alleles["id"])
        if len(scored_ids) == 2:
            raise KeyboardInterrupt
        return build_allele_table(scorer, alleles, *arguments)

    monkeypatch.setattr(execution, "UNIT_SECONDS", 1e-5)
    monkeypatch.setattr(execution, "build_allele_table", interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        score_records(one_locus_run, records, model="tnc-ridge")
    pd.testing.assert_frame_equal(score_records(one_locus_run, records, model="tnc-ridge"), expected)
    assert scored_ids == ["v0", "v1", "v1", "v2"]
    assert not any("variants" in name for name in (one_locus_run.store / "cache").list_names())


def test_run_of_bare_sequences_needs_loops(score_records, snv, simulated, chromosomes, store, tmp_path):
    loops = pd.read_csv(simulated.loops, sep="\t", names=PAIR_COLUMNS)[:40]
    rows = [
        (
            index % 2,
            *(
                chromosomes[loop.chrom1][start : start + 60]
                for start in (loop.start1 + index, loop.start2 + index)
            ),
        )
        for index, loop in enumerate(loops.itertuples())
    ]
    pd.DataFrame(rows, columns=["label", "seq1", "seq2"]).to_csv(tmp_path / "pairs.csv", index=False)
    options = {"store": store, "engine": "inline", "model": "dnc-ridge", "folds": 2, "split": "random"}
    run = loopcast.run(
        loopcast.PairsJob(name="variant-bare", sequences=tmp_path / "pairs.csv", **options), quiet=True
    )
    records = [snv("chr2", loops["start1"][0] + 5)]
    with pytest.raises(InputError, match="Give --loops"):
        score_records(run, records)
    table = score_records(run, records, loops=simulated.loops)
    assert set(table["status"]) == {"scored"}
    assert table["in_training"].isna().all()
