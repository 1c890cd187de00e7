import re

import numpy as np
import pandas as pd
import pyBigWig
import pytest

import loopcast
from loopcast.api.explain import explain
from loopcast.api.predict import make_sequence_samples, predict
from loopcast.core.errors import InputError
from loopcast.core.intervals import PAIR_COLUMNS, format_region_names, get_pair_side
from loopcast.core.notes import Notes
from loopcast.interpret.attributions import explain_sample
from loopcast.runs.trained_run import TrainedRun
from loopcast.workflows.simulation import MOTIF, PLANTED
from support import cli


def get_first_positive(run, **equal):
    """A positive, and its two regions as one would type them."""
    pair = run.table("samples", PAIR_COLUMNS, label=1, **equal).head(1)
    return pair, *(format_region_names(get_pair_side(pair, side_number))[0] for side_number in (1, 2))


def predict_pair(run, pair, simulated, tmp_path, model=None):
    pair.to_csv(tmp_path / "pair.bedpe", sep="\t", header=False, index=False)
    return predict(run, tmp_path / "pair.bedpe", genome=simulated.genome, model=model)["score"][0]


@pytest.mark.parametrize("model", ["odh3-svm", "odh3-mtl"])
@pytest.mark.parametrize("number", range(len(PLANTED)))
def test_the_planted_pairs_stand_out_at_their_distance(locus_run, simulated, model, number):
    task = simulated.tasks[number]
    (kmer1, kmer2, distance) = PLANTED[number]
    region = get_first_positive(locus_run, task=task)[2]
    table = explain(locus_run, genome=simulated.genome, region=region, task=task, model=model)
    text = "".join(table["base"])
    shares = np.convolve(table["attribution"], np.ones(3), "valid")
    # From the attributions alone: the likeliest gap between strong 3-mers, and the words at that gap.
    strong = np.flatnonzero(shares > np.quantile(shares, 0.95))
    pairs = [(text[a : a + 3], text[b : b + 3], b - a) for a in strong for b in strong if 3 <= b - a <= 100]
    assert pd.Series(pairs).value_counts().index[0] == (kmer1, kmer2, distance)
    starts = [m.start() for m in re.finditer(f"(?={kmer1}.{{{distance - 3}}}{kmer2})", text)]
    alone = [m.start() for m in re.finditer(f"(?={kmer1}(?!.{{{distance - 3}}}{kmer2}))", text)]
    assert np.median(shares[starts]) > np.quantile(shares[alone], 0.9)


@pytest.mark.parametrize(("model", "side_number"), [("odh3-svm", 2), ("odh3-mtl", 2), ("odh3-mtl", 1)])
def test_shares_and_intercept_sum_to_a_held_out_score(locus_run, simulated, tmp_path, model, side_number):
    pair, *regions = get_first_positive(locus_run)
    region = regions[side_number - 1]
    partner = regions[2 - side_number]
    table = explain(locus_run, genome=simulated.genome, region=region, partner=partner, model=model)
    assert table["start"].tolist() == list(
        range(pair[f"start{side_number}"][0], pair[f"end{side_number}"][0])
    )
    score = table.attrs["score"]
    assert table["attribution"].sum() + table.attrs["intercept"] == pytest.approx(score, abs=1e-5)
    assert table.attrs["held_out"]
    assert score != pytest.approx(predict_pair(locus_run, pair, simulated, tmp_path, model), abs=1e-5)


def test_region_outside_training_is_explained_by_the_final_model(locus_run, simulated, tmp_path):
    pair, locus, _ = get_first_positive(locus_run)
    table = explain(locus_run, genome=simulated.genome, region="chr2:1001-3000", task=locus)
    pair = pair.assign(chrom2="chr2", start2=1000, end2=3000)
    assert not table.attrs["held_out"]
    assert table.attrs["score"] == pytest.approx(predict_pair(locus_run, pair, simulated, tmp_path), abs=1e-5)


def test_a_pair_svm_explains_either_anchor_and_bare_sequences(simulated, store, tmp_path):
    options = {"genome": simulated.genome, "loops": simulated.loops, "store": store, "engine": "inline"}
    job = loopcast.PairsJob(name="explained", model="odh2-svm", odh_distance=10, folds=2, **options)
    run = loopcast.run(job, quiet=True)
    _, left, right = get_first_positive(run)
    tables = [
        explain(run, genome=simulated.genome, region=a, partner=b) for a, b in ((left, right), (right, left))
    ]
    predictor = TrainedRun(run).load_predictor()
    score = tables[0].attrs["score"]
    bare = make_sequence_samples(predictor, *(["".join(table["base"])] for table in tables))
    for side_number, table in enumerate(tables, 1):
        assert table["attribution"].sum() + table.attrs["intercept"] == pytest.approx(score, abs=1e-5)
        assert explain_sample(predictor, bare, side_number).attribution == pytest.approx(table["attribution"])
    edge = explain(run, genome=simulated.genome, region="chr2:100", partner="chr2:9000")
    assert edge["start"].tolist() == list(range(349))
    assert edge["attribution"].sum() + edge.attrs["intercept"] == pytest.approx(edge.attrs["score"], abs=1e-5)


def test_mutagenesis_finds_the_motif_in_the_models_window(pair_run, simulated):
    (pair, left, right) = get_first_positive(pair_run)
    notes = Notes()
    middle = f"chr2:{pair['start1'][0] + 251}"
    table = explain(pair_run, genome=simulated.genome, region=middle, partner=right, notes=notes)
    assert table.attrs["intercept"] is None
    assert left in notes.format_lines()
    site = "".join(table["base"]).index(MOTIF)
    assert site <= table["attribution"].idxmax() < site + len(MOTIF)


def test_files_hold_what_is_printed(locus_run, simulated, store, tmp_path):
    def run(name, *more):
        where = ("--genome", simulated.genome, "--store", store, "--out", tmp_path / name)
        return cli.run_cli(
            "explain", "demo", "--task", simulated.tasks[0], "--region", "1:11-60", *where, *more
        )

    result = run("a.tsv")
    assert list(result.table) == ["chrom", "start", "end", "base", "attribution"]
    assert (tmp_path / "a.tsv").read_text() == result.out
    score, total, intercept = map(float, re.findall(r"-?\d+\.\d{6}", result.err))
    assert (total, total + intercept) == pytest.approx((result.table["attribution"].sum(), score), abs=1e-5)
    assert [run(name).code for name in ("a.bw", "a.bedgraph", "a.svg", "a.pdf", "a.png")] == [0] * 5
    values = pytest.approx(result.table["attribution"].tolist(), rel=1e-5)
    assert pyBigWig.open(str(tmp_path / "a.bw")).values("chr1", 10, 60) == values
    assert pd.read_csv(tmp_path / "a.bedgraph", sep="\t", header=None)[3].tolist() == values
    assert "Verdict" in (tmp_path / "a.svg").read_text()
    assert [(tmp_path / name).read_bytes()[1:4] for name in ("a.pdf", "a.png")] == [b"PDF", b"PNG"]
    assert [run("a.tsv").code, run("a.tsv", "--force").code, run("a.txt").code] == [2, 0, 2]


def test_invalid_requests_name_the_remedy(locus_run, pair_run, simulated):
    task = simulated.tasks[0]
    for run, options, message in [
        (pair_run, {"region": "chr2:1-500"}, "--partner"),
        (locus_run, {"region": "chr1:1-500"}, "--task"),
        (locus_run, {"region": "chr1:1-2", "task": task}, "no whole k-mer"),
        (locus_run, {"region": "chr1:9000000", "task": task}, "beyond the end"),
        (locus_run, {"region": task, "partner": "chr1:1-500"}, "reads the partner alone"),
        (locus_run, {"region": "chr1:1-500", "partner": "chr1:901-999"}, "neither region"),
        (locus_run, {"region": "chr1:1-500", "task": task, "model": "control-gc"}, "is a control"),
    ]:
        with pytest.raises(InputError, match=message):
            explain(run, genome=simulated.genome, **options)
