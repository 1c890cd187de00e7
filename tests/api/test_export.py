import numpy as np
import pandas as pd
import pyBigWig
import pytest

import loopcast
from loopcast.api.export import export
from loopcast.core.intervals import PAIR_COLUMNS, REGION_COLUMNS, order_left_first
from loopcast.core.regions import parse_region
from support import cli
from support.mapped import run_without_report


def run_scan(source, simulated, store, **options):
    job = loopcast.ScanJob(run=source.name, genome=simulated.genome, store=store, engine="inline", **options)
    return run_without_report(job)


@pytest.fixture(scope="module")
def locus_scan(locus_run, simulated, store):
    return run_scan(locus_run, simulated, store, model=["odh3-mtl", "odh3-svm"], resolution="4kb")


@pytest.fixture(scope="module")
def pair_scan(pair_run, simulated, store):
    return run_scan(pair_run, simulated, store, chrom="chr2", max_distance="20kb")


def read_columns(path, names):
    return pd.read_csv(path, sep="\t", names=names, usecols=range(len(names)))


def test_tracks_hold_one_tasks_scores(locus_scan, simulated, tmp_path):
    task = simulated.tasks[1]
    expected = locus_scan.table("scores", task=task, model="odh3-mtl")
    export(locus_scan, tmp_path / "x.bedGraph", task=task)
    export(locus_scan, tmp_path / "x.bw", task=f"1:{parse_region(task).start + 500}")
    with pyBigWig.open(str(tmp_path / "x.bw")) as track:
        assert track.chroms()["chr1"] == expected["end2"].max()
        bigwig_intervals = list(track.intervals("chr1"))
    for actual in (
        bigwig_intervals,
        read_columns(tmp_path / "x.bedGraph", [*REGION_COLUMNS, "value"]).drop(columns="chrom"),
    ):
        np.testing.assert_allclose(actual, expected[["start2", "end2", "score"]], rtol=1e-6)


def test_a_table_holds_every_model_unless_one_is_chosen(locus_scan, tmp_path):
    assert export(locus_scan, tmp_path / "all.tsv.gz") == len(locus_scan.table("scores"))
    assert pd.read_csv(tmp_path / "all.tsv.gz", sep="\t")["model"].nunique() == 2
    export(locus_scan, tmp_path / "one.tsv", model="odh3-svm", top=7)
    actual = pd.read_csv(tmp_path / "one.tsv", sep="\t")
    scores = locus_scan.table("scores", model="odh3-svm")
    np.testing.assert_allclose(actual["probability"], scores["probability"].nlargest(7))


def test_the_top_loops_are_the_most_probable(pair_scan, tmp_path):
    assert export(pair_scan, tmp_path / "x.bedpe", top=20) == 20
    actual = read_columns(tmp_path / "x.bedpe", [*PAIR_COLUMNS, "name", "value"])
    scores = pair_scan.table("scores")
    np.testing.assert_allclose(actual["value"].nlargest(20), scores["probability"].nlargest(20))
    np.testing.assert_allclose(actual["value"], actual.merge(scores, on=PAIR_COLUMNS)["probability"])
    export(pair_scan, tmp_path / "x.bedgraph")
    track = read_columns(tmp_path / "x.bedgraph", [*REGION_COLUMNS, "value"]).set_index("start")["value"]
    for start in track.index[:20]:
        anchor_scores = scores[(scores["start1"] == start) | (scores["start2"] == start)]
        assert track[start] == pytest.approx(anchor_scores["probability"].max(), rel=1e-6)


def test_a_training_run_gives_its_labels(locus_run, simulated, tmp_path):
    export(locus_run, tmp_path / "x.bedpe")
    actual = read_columns(tmp_path / "x.bedpe", [*PAIR_COLUMNS, "task", "label"])
    expected = order_left_first(locus_run.table("samples"))[actual.columns].sort_values(
        PAIR_COLUMNS, ignore_index=True
    )
    pd.testing.assert_frame_equal(actual, expected)
    export(locus_run, tmp_path / "x.bw", task=simulated.tasks[0])
    with pyBigWig.open(str(tmp_path / "x.bw")) as track:
        assert sum(value * (end - start) for start, end, value in track.intervals("chr1")) == 40 * 2_000


def test_motif_names_hold_their_evidence(locus_run, simulated, tmp_path):
    from memelite.io import read_meme

    task = simulated.tasks[0]
    count = export(locus_run, tmp_path / "x.meme", task=task)
    motifs = read_meme(str(tmp_path / "x.meme"))
    assert len(motifs) == count
    (name,) = (name for name in motifs if name.startswith(f"{task}_d20_positive "))
    assert motifs[name].shape == (4, 23)
    verdict, *values = name.split()[1].split(";")
    values = {key: float(value) for key, value in (pair.split("=") for pair in values)}
    assert verdict == "beats_controls" and values["weight"] > values["permuted"] > 0 and values["folds"] > 0


def test_a_file_is_replaced_only_by_force(pair_scan, store, tmp_path):
    out = tmp_path / "x.bedpe"
    out.write_text("mine")
    command = "export", pair_scan.name, "--out", out, "--store", store
    assert cli.run_cli(*command).code == 2 and out.read_text() == "mine"
    assert cli.run_cli(*command, "--force").code == 0 and out.read_text().startswith("chr2")


@pytest.mark.parametrize(
    ("run", "name", "options", "message"),
    [
        ("locus_scan", "x.txt", {}, "gives no format"),
        ("locus_scan", "x.bw", {}, "one locus"),
        ("locus_scan", "x.bw", {"task": "chr2:5-9"}, "no task"),
        ("locus_scan", "x.tsv", {"model": "tnc-rf"}, "no scores of"),
        ("locus_scan", "x.tsv", {"top": 0}, "1 or more"),
        ("locus_scan", "x.meme", {}, "with no locus or pair model"),
        ("locus_run", "x.bedpe", {"top": 5}, "a scan's scores"),
        ("pair_run", "x.meme", {}, "no weights"),
    ],
)
def test_bad_requests_write_nothing(request, tmp_path, run, name, options, message):
    with pytest.raises(loopcast.InputError, match=message):
        export(request.getfixturevalue(run), tmp_path / name, **options)
    assert not (tmp_path / name).exists()
