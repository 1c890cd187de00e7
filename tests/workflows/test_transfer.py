import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import loopcast
from loopcast.core.intervals import PAIR_COLUMNS
from support import cli
from support.contacts import count_notes, write_rows
from support.mapped import (
    BIN,
    LOCI,
    NEW_LOCUS,
    REACH,
    SimulatedMap,
    format_task_name,
    read_notes,
    run_without_report,
)

HEADER = ["label", "seq1", "seq2"]


def run_transfer(store, *runs, **options):
    run = run_without_report(loopcast.TransferJob(runs=runs, store=store, engine="inline", **options))
    return run, run.table("transfer").set_index(["model", "trained_on", "tested_on"]).sort_index()


def train_pairs(store, name, **options):
    return run_without_report(loopcast.PairsJob(name=name, store=store, engine="inline", folds=3, **options))


def make_sequence_pairs(seed, n=60):
    rng = np.random.default_rng(seed)
    return [
        [i % 2, *("".join(rng.choice(list("ACGT" * 4 + "G" * (i % 2)), 80)) for _ in "ab")] for i in range(n)
    ]


def test_bare_pairs_that_share_an_anchor_on_either_strand_are_left_out(tmp_path):
    a = make_sequence_pairs(1)
    b = make_sequence_pairs(2)
    test = make_sequence_pairs(3, 30)
    b[0][1] = a[5][2]
    b[1][2] = a[6][1].lower()
    b[2][1] = a[7][1][::-1].translate(str.maketrans("ACGT", "TGCA"))
    test[0][2] = b[9][1]
    files = {
        name: write_rows(tmp_path / name, [HEADER, *rows])
        for name, rows in {"a": a, "b": b, "test": test}.items()
    }
    first = train_pairs(tmp_path, "a", sequences=files["a"], model="nac-nb")
    second = train_pairs(tmp_path, "b", sequences=files["b"], test=files["test"], model=["nac-nb", "dnc-nb"])
    _, table = run_transfer(tmp_path, "a", "b")
    assert len(table) == 6
    rest = write_rows(tmp_path / "rest", [HEADER, *b[3:], *test])
    expected = roc_auc_score([row[0] for row in b[3:] + test], loopcast.predict(first, rest)["score"])
    cells = table[["auc", "n_samples", "n_left_out"]].loc["nac-nb"]
    assert cells.loc["a", "b"].tolist() == [pytest.approx(expected), 87, 3]
    assert cells.loc["a", "a"].tolist() == [pytest.approx(first.verdicts["auc"][0]), 60, 0]
    test_predictions = second.table("predictions", model="nac-nb", split="test")
    assert cells.loc["b", "b"].tolist() == [
        pytest.approx(roc_auc_score(test_predictions["label"], test_predictions["score"])),
        29,
        1,
    ]
    printed = cli.run_cli(
        "transfer", "a", "b", "--model", "dnc-nb", "--store", tmp_path, "--engine", "inline"
    )
    assert printed.table[["trained_on", "tested_on"]].to_numpy().tolist() == [["b", "a"], ["b", "b"]]


def test_loop_models_read_the_tested_runs_genome(simulated, tmp_path):
    genome = shutil.copy(simulated.genome, tmp_path / "genome.fa")
    called = pd.read_csv(simulated.loops, sep="\t", names=PAIR_COLUMNS)
    for chrom, width in (("chr2", 500), ("chr3", 800)):
        loops = write_rows(tmp_path / f"{chrom}.bedpe", called[called["chrom1"] == chrom].to_numpy())
        train_pairs(tmp_path, chrom, genome=genome, loops=loops, motif=simulated.motif, anchor_width=width)
    train_pairs(
        tmp_path,
        "bare",
        sequences=write_rows(tmp_path / "b.tsv", [HEADER, *make_sequence_pairs(0)]),
        model="nac-nb",
    )
    run, table = run_transfer(tmp_path, "chr2", "chr3", "bare")
    samples = loopcast.Store(tmp_path).run("chr3").table("samples")
    pairs = write_rows(tmp_path / "pairs.bedpe", samples[PAIR_COLUMNS].to_numpy())
    expected = roc_auc_score(
        samples["label"], loopcast.predict("chr2", pairs, genome=genome, store=tmp_path)["score"]
    )
    assert table["auc"]["extrusion-ridge", "chr2", "chr3"] == pytest.approx(expected) and expected > 0.8
    assert count_notes(read_notes(run), "has no coordinates") == 2 and len(table.loc["nac-nb"]) == 3
    genome.unlink()
    with pytest.raises(loopcast.InputError, match="--genome"):
        run_transfer(tmp_path, "chr2", "chr3")
    _, given = run_transfer(tmp_path, "chr2", "chr3", genome=simulated.genome)
    assert given["auc"]["extrusion-ridge", "chr2", "chr3"] == pytest.approx(expected)


def test_locus_models_are_tested_on_the_candidates_that_they_never_saw(tmp_path):
    mapped = SimulatedMap.write(tmp_path)
    models = ["odh3-svm", "odh3-mtl"]
    loci = write_rows(
        tmp_path / "others.bed", [("chr1", r * BIN, (r + 1) * BIN) for r in (LOCI[1], NEW_LOCUS)]
    )
    near = mapped.train("near", model=models)
    mapped.train("far", model=models, loci=loci, max_distance=2 * REACH)
    run, table = run_transfer(mapped.store, "near", "far")
    single, joint = (table.loc[[(model, "near", "far")]].set_index("task") for model in models)
    assert single[["n_samples", "n_left_out"]].to_dict("index") == {
        format_task_name(LOCI[1]): {"n_samples": 80, "n_left_out": 80}
    }
    assert joint["n_left_out"].to_dict() == {
        format_task_name(LOCI[1]): 80 + 21,
        format_task_name(NEW_LOCUS): 0,
    }
    assert min(*single["auc"], *joint["auc"]) > 0.9
    back = table.loc[[("odh3-svm", "far", "near")]]
    assert back["n_samples"].tolist() == [0] and back["auc"].isna().all()
    summary_aucs = near.table("summary", model="odh3-mtl")["auc"]
    np.testing.assert_allclose(table.loc[[("odh3-mtl", "near", "near")], "auc"], summary_aucs)
    assert count_notes(read_notes(run), "does not know their locus") == 2


@pytest.mark.parametrize(
    ("runs", "message"),
    [
        (["demo", "demo-pairs"], "one kind"),
        (["demo", "absent"], "no run 'absent'"),
        (["demo", "demo"], "different runs"),
    ],
)
def test_invalid_runs_are_rejected(locus_run, pair_run, store, runs, message):
    result = cli.run_cli("transfer", *runs, "--store", store)
    assert result.code == 2 and message in result.err
