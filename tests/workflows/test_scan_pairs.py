import numpy as np
import pandas as pd
import pytest

import loopcast
from loopcast.core.intervals import PAIR_COLUMNS, compute_midpoints, compute_pair_distances, get_pair_side
from loopcast.core.sequences import to_text
from loopcast.formats.genome import open_genome
from loopcast.runs.scan_scores import read_top_scores
from loopcast.workflows.scanning import loop_candidates, plan
from support.cli import run_cli
from support.contacts import count_notes, write_rows
from support.mapped import read_notes, run_without_report

SOURCE_RUN = "on-chr2"


@pytest.fixture(scope="module")
def run_scan(simulated, store):
    """Return a function that scans with a run trained on chr2 and tested on chr3."""
    shared = {"genome": simulated.genome, "store": store, "engine": "inline"}
    training = {"loops": simulated.loops, "motif": simulated.motif, "test_chrom": "chr3", "folds": 3}
    run_without_report(loopcast.PairsJob(name=SOURCE_RUN, model="motif-xgboost", **training, **shared))

    def run_scan(run=SOURCE_RUN, **options):
        return run_without_report(loopcast.ScanJob(run=run, **{"max_distance": "60kb"} | shared | options))

    return run_scan


@pytest.fixture(scope="module")
def all_scores(run_scan):
    """Every candidate of chr3, from a scan in one part."""
    return run_scan(chrom="chr3", min_probability=0).table("scores")


@pytest.fixture(scope="module")
def called_loops(simulated):
    return pd.read_csv(simulated.loops, sep="\t", names=PAIR_COLUMNS).query("chrom1 == 'chr3'")


@pytest.fixture(scope="module")
def validated_scan(run_scan, simulated):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(loop_candidates, "PAIRS_PER_PART", 2_000)
        return run_scan(chrom="chr3", loops=simulated.loops, min_probability=0.01)


@pytest.fixture
def peaks(called_loops):
    anchors = pd.concat([get_pair_side(called_loops, 1), get_pair_side(called_loops, 2)])
    return anchors.drop_duplicates().sort_values("start")[:12]


def test_top_pairs_of_held_out_chromosome_are_loops(validated_scan, called_loops):
    scores = validated_scan.table("scores")
    assert len(validated_scan.manifest.tables["scores"]) > 1
    assert not scores.duplicated(PAIR_COLUMNS).any()
    assert compute_pair_distances(scores).max() <= 60_000
    assert len(validated_scan.table("samples")) == len(called_loops) <= scores["label"].sum()
    best = read_top_scores(validated_scan, 50)
    assert best["score"].tolist() == scores["score"].nlargest(50).tolist()
    assert best["label"].mean() > 0.8


def test_verdict_rests_on_average_precision(validated_scan, called_loops):
    verdicts = validated_scan.verdicts.set_index("split")
    assert verdicts["verdict"].to_dict() == {"all": "beats controls", "beyond-1mb": "too few samples"}
    summary = validated_scan.table("summary", split="all").set_index("model")
    controls = ("distance", "gc-distance", "all", "formula", "convergent")
    assert set(summary.index) == {"motif-xgboost", *(f"control-{name}" for name in controls)}
    row = summary.loc["motif-xgboost"]
    assert verdicts.loc["all", ["metric", "value"]].tolist() == [
        "average_precision",
        row["average_precision"],
    ]
    assert (row["n_loops"], row["recall"]) == (len(called_loops), 1)
    assert row["average_precision"] > 0.7 > summary["average_precision"].drop("motif-xgboost").max()


def test_dropped_candidates_still_count(run_scan, validated_scan, all_scores, simulated, called_loops):
    stored = validated_scan.table("scores")
    assert ((stored["probability"] >= 0.01) | (stored["label"] == 1)).all()
    (totals,) = validated_scan.table("candidates").itertuples()
    assert (totals.n_scored, totals.n_stored) == (len(all_scores), len(stored))
    assert totals.n_stored < totals.n_scored / 2
    assert totals.probability_sum == pytest.approx(all_scores["probability"].sum())
    assert totals.probability_sum == pytest.approx(len(called_loops), rel=0.4)
    assert validated_scan.table("tasks")[["n_positive", "n_negative"]].sum(axis=None) == len(all_scores)
    complete = run_scan(chrom="chr3", loops=simulated.loops, min_probability=0)
    np.testing.assert_allclose(complete.verdicts["value"], validated_scan.verdicts["value"], rtol=1e-3)


def test_unreachable_loops_lower_the_verdicts_value(run_scan, simulated, called_loops, peaks, tmp_path):
    run = run_scan(sites=write_rows(tmp_path / "sites.bed", peaks.to_numpy()), loops=simulated.loops)
    row = run.table("summary", split="all", model="motif-xgboost").iloc[0]
    assert row["auc"] > 0.8
    assert 0 < row["average_precision"] <= row["recall"] < 12 / len(called_loops)


def test_report_leads_with_average_precision(validated_scan, store):
    page = loopcast.make_report(validated_scan.name, store=store)
    assert "has an average precision of" in page
    assert "sequence length" not in page
    assert "has an AUC" not in page


def test_unvalidated_report_states_the_verdict_of_its_source(run_scan, store):
    run = run_scan(chrom="chr3", max_distance="10kb")
    (verdict,) = loopcast.Store(store).run(SOURCE_RUN).table("verdicts", split="test")["verdict"]
    assert f"in the run {SOURCE_RUN} was: {verdict}" in loopcast.make_report(run.name, store=store)


def test_scores_equal_predictions(all_scores, simulated, store, tmp_path):
    scores = all_scores[compute_pair_distances(all_scores) <= 10_000]
    pairs = write_rows(tmp_path / "pairs.bedpe", scores[PAIR_COLUMNS].to_numpy())
    expected = loopcast.predict(SOURCE_RUN, pairs, genome=simulated.genome, store=store)
    np.testing.assert_allclose(scores["model_score"], expected["score"], atol=1e-6)


def test_top_loops_have_convergent_strands(all_scores):
    best = all_scores.nlargest(50, "score")
    assert (best["strand1"] + best["strand2"] == "+-").mean() > 0.9


def test_pairs_on_training_anchors_are_not_validated(run_scan, simulated, called_loops):
    run = run_scan(loops=simulated.loops, max_distance="20kb", min_probability=0)
    scores = run.table("scores")
    notes = read_notes(run)
    assert scores.groupby("chrom1")["label"].sum()["chr2"] == 0
    assert count_notes(notes, "pairs left out of validation") == scores["label"].isna().sum() > 0
    assert count_notes(notes, "called loops left out of validation") > 0
    assert count_notes(notes, "--loops has no row") == 1
    assert run.table("summary", split="all")["n_loops"].iloc[0] == len(called_loops)


def test_sites_replace_motif_hits(run_scan, peaks, tmp_path):
    sites = write_rows(tmp_path / "sites.bed", peaks.to_numpy())
    run = run_scan(sites=sites, max_distance="2Mb", min_probability=0)
    scores = run.table("scores")
    assert len(scores) == 12 * 11 // 2
    assert set(compute_midpoints(get_pair_side(scores, 1))) == set(compute_midpoints(peaks)[:-1])
    assert count_notes(read_notes(run), "only rank") == 1


def test_viewpoints_list_their_partners_by_name(run_scan, all_scores, tmp_path):
    loop = all_scores.nlargest(1, "score").iloc[0]
    rows = [
        ("3", loop.start2 + 200, loop.start2 + 210, "ON SITE"),
        ("3", loop.end2 + 10, loop.end2 + 11, "007"),
        ("chr9", 0, 10, "ABSENT"),
    ]
    viewpoints = write_rows(tmp_path / "viewpoints.bed", rows)
    genes = write_rows(tmp_path / "genes.bed", [("chr3", loop.start1, loop.start1 + 1, "LEFT")])
    scores = run_scan(viewpoints=viewpoints, genes=genes, min_probability=0).table("scores")
    partners = scores[scores["name"] == "ON SITE"]
    expected = all_scores[(all_scores["start1"] == loop.start2) | (all_scores["start2"] == loop.start2)]
    assert set(partners["start1"]) == {loop.start2}
    np.testing.assert_allclose(partners["probability"], expected["probability"], atol=1e-6)
    assert partners.dropna(subset="genes2")[["start2", "genes2"]].to_numpy().tolist() == [
        [loop.start1, "LEFT"]
    ]

    run = run_scan(viewpoints=viewpoints, genes=genes, min_probability=1)
    assert run.table("scores")["name"].value_counts().to_dict() == {"ON SITE": 5, "007": 5}
    loopcast.export(run, tmp_path / "top.bedpe")
    exported = pd.read_csv(tmp_path / "top.bedpe", sep="\t", header=None, dtype={6: str})
    row = exported[(exported[6] == "ON_SITE") & (exported[1] == loop.start1)].iloc[0]
    assert row[[4, 8, 9, 11, 12]].tolist() == [loop.start2, loop.strand1, loop.strand2, "LEFT", "."]


def test_scaffolds_share_units_and_keep_their_scores(run_scan, all_scores, simulated, tmp_path):
    genome = open_genome([simulated.genome], loopcast.Notes())
    sequence = to_text(genome.fetch("chr3", 0, 30_000))
    path = tmp_path / "scaffolds.fa"
    path.write_text(">empty\nACGT\n" + "".join(f">scaffold{number}\n{sequence}\n" for number in range(100)))
    run = run_scan(genome=path, min_probability=0)
    scores = run.table("scores")
    assert len(run.manifest.tables["scores"]) == 1
    assert count_notes(read_notes(run), "no two sites") == 1
    expected = all_scores[all_scores["end2"] <= 30_000]
    np.testing.assert_allclose(scores["score"], np.tile(expected["score"], 100), atol=1e-5)


def test_scan_beyond_the_memory_limit_is_refused(run_scan, monkeypatch):
    monkeypatch.setattr(plan, "get_usable_memory_bytes", lambda: 100_000_000)
    with pytest.raises(loopcast.InputError, match=r"0\.1 GB is allotted"):
        run_scan(max_distance="33kb")


def test_model_of_bare_sequences_scans_sites_at_its_own_width(run_scan, simulated, store, peaks, tmp_path):
    rng = np.random.default_rng(0)
    alphabets = [list("ACGT"), list("ACGTG")]
    rows = [[i % 2, *("".join(rng.choice(alphabets[i % 2], 90)) for _ in range(2))] for i in range(40)]
    table = write_rows(tmp_path / "pairs.tsv", [["label", "seq1", "seq2"], *rows])
    options = {"model": "nac-nb", "store": store, "engine": "inline"}
    run_without_report(loopcast.PairsJob(name="bare-scanner", sequences=table, **options))
    sites = write_rows(tmp_path / "sites.bed", peaks.to_numpy())
    scores = run_scan("bare-scanner", sites=sites).table("scores")
    assert set(scores["end1"] - scores["start1"]) == {90}
    assert scores["probability"].notna().all()
    with pytest.raises(loopcast.InputError, match=r"(?s)bare sequences.*--sites"):
        run_scan("bare-scanner", loops=simulated.loops)


def test_compare_finds_a_deleted_site_and_nothing_else(run_scan, all_scores, simulated, store, tmp_path):
    loop = all_scores.nlargest(1, "score").iloc[0]
    genome = open_genome([simulated.genome], loopcast.Notes())
    codes = genome.fetch("chr3", 0, genome.lengths["chr3"])
    codes[max(loop.start1 - 5_000, 0) : loop.end1 + 5_000] = 0
    (tmp_path / "edited.fa").write_text(f">3\n{to_text(codes)}\n")
    original = run_scan(max_distance="20kb")
    edited = run_scan(genome=tmp_path / "edited.fa")
    assert loopcast.compare(original, original).empty
    assert len(loopcast.compare(original, original, all=True)) > 20
    differences = run_cli("compare", original.name, edited.name, "--store", store).table
    lost = differences[differences["effect"] == "lost"]
    assert (abs(lost["start1"] - loop.start1) <= 5_000).any()
    assert (abs(differences["start1"] - loop.start1) < 30_000).all()
    assert (loopcast.compare(edited, original)["effect"] == "gained").sum() == len(lost)
    with pytest.raises(loopcast.InputError, match="share no chromosome"):
        loopcast.compare(run_scan(chrom="chr2", max_distance="5kb"), edited)
    with pytest.raises(loopcast.InputError, match="not a scan"):
        loopcast.compare(SOURCE_RUN, edited, store=store)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"locus": "chr1:1-1000"}, "for locus runs"),
        ({"contacts": "map.cool"}, "Validate it with --loops"),
        ({"resolution": "5kb"}, "reads windows of 500"),
        ({"max_distance": 10, "chrom": "chr3"}, "No two sites"),
        ({"viewpoints": "promoters.bed", "loops": "loops.bedpe"}, "without --viewpoints"),
    ],
)
def test_invalid_options_are_refused(run_scan, options, message):
    with pytest.raises(loopcast.InputError, match=message):
        run_scan(**options)


@pytest.mark.parametrize(("added_fraction", "is_other_species"), [(0.02, False), (0.3, True)])
def test_other_genome_is_validated_on_request(
    run_scan, simulated, called_loops, tmp_path, added_fraction, is_other_species
):
    """The untrained chr3 is renamed chr2. As another build's chr2, it could hold any training sample."""
    genome = open_genome([simulated.genome], loopcast.Notes())
    length = int(genome.lengths["chr2"] * (1 + added_fraction))
    (tmp_path / "other.fa").write_text(f">chr2\n{to_text(genome.fetch('chr3', 0, length))}\n")
    options = {"genome": tmp_path / "other.fa", "loops": called_loops.assign(chrom1="chr2", chrom2="chr2")}
    with pytest.raises(loopcast.InputError, match="add --other-genome"):
        run_scan(**options)
    scan = run_scan(other_genome=True, **options)
    excluded_count = count_notes(read_notes(scan), "called loops left out of validation")
    assert excluded_count == (0 if is_other_species else len(called_loops))
    assert (scan.verdicts["value"].max() > 0.5) == is_other_species
