import sys

import numpy as np
import pandas as pd
import pytest

import loopcast
from loopcast.runs.trained_run import TrainedRun
from loopcast.workflows.jobs import prepare_job


def make_sequence_pairs(n, seed=0):
    """Positives have a poly-purine tract in the second anchor, of the same GC content as the rest."""
    rng = np.random.default_rng(seed)
    first, second = (["".join(rng.choice(list("ACGT"), 60)) for _ in range(n)] for _ in range(2))
    label = np.arange(n) < n // 2
    second = [
        text[:20] + "AG" * 10 + text[40:] if positive else text
        for text, positive in zip(second, label, strict=True)
    ]
    return pd.DataFrame({"label": label.astype(int), "seq1": first, "seq2": second})


@pytest.fixture
def make_job(tmp_path):
    def make_pairs_job(train, test=None, **options):
        for name, table in (("sequences", train), ("test", test)):
            if table is not None:
                options[name] = tmp_path / f"{name}.tsv"
                table.to_csv(options[name], sep="\t", index=False)
        return loopcast.PairsJob(
            **{"model": "dnc-nb", "engine": "inline", "store": tmp_path / "store"} | options
        )

    return make_pairs_job


def test_a_test_table_is_scored_by_the_saved_model_and_never_learned_from(make_job):
    train = make_sequence_pairs(120)
    test = make_sequence_pairs(60, seed=1)
    spec = make_job(
        train, test, model=["odh2-svm", "dnc-nb"], odh_distance=10, tsne=True, select_features=True
    )
    run = loopcast.run(spec, quiet=True)
    assert set(run.verdicts["split"]) == {"blocked", "test", "test-all"}
    assert set(run.verdicts["verdict"]) == {"beats controls"}
    assert "control-distance" not in set(run.summary["model"])
    assert run.table("predictions", split="blocked")["sample"].max() == 119
    for model in spec.model:
        predictions = run.table("predictions", split="test", model=model)
        repeated = loopcast.predict(run, spec.test, model=model)
        np.testing.assert_allclose(
            repeated[["score", "probability"]], predictions[["score", "probability"]], atol=1e-4
        )
    assert sorted(run.table("embedding")["sample"]) == list(range(120))
    assert run.table("selection").groupby("n_features")["auc"].mean().iloc[-1] > 0.9


def test_shuffled_labels_score_a_half_with_every_kind_of_learning(make_job):
    """Folds share training data, so one shuffle's AUC varies more than Mann-Whitney's error says.

    A leak would move every shuffle the same way, so the bound is set on the mean of three.
    """
    models = ["odh2-svm", "odh2-ridge", "word2vec3-knn", "kmer4-xgboost", "motif-nb"]
    options = {"model": models, "odh_distance": 10, "folds": 3, "select_features": True}
    table = make_sequence_pairs(600)
    runs = []
    for seed in range(3):
        shuffled = table.assign(label=np.random.default_rng(seed).permutation(table["label"]))
        runs.append(loopcast.run(make_job(shuffled, name=f"shuffle{seed}", **options), quiet=True))
    error = np.sqrt(601 / (12 * 300 * 300))
    for name, cell in (("verdicts", ["model"]), ("selection", ["model", "n_features"])):
        pooled = pd.concat(run.table(name) for run in runs)
        assert (pooled.groupby(cell)["auc"].mean() - 0.5).abs().max() < 3.5 * error
    assert "beats controls" not in set(runs[0].verdicts["verdict"])


def test_a_pair_is_never_in_both_training_and_test(make_job):
    train = make_sequence_pairs(40)
    swapped = train.iloc[:3].rename(columns={"seq1": "seq2", "seq2": "seq1"})
    plan = prepare_job(
        make_job(pd.concat([train, train.iloc[-2:]]), pd.concat([make_sequence_pairs(20, 1), swapped]))
    )
    assert (len(plan.sample_splits.training_samples), len(plan.sample_splits.samples)) == (37, 60)
    assert ("pairs skipped: the same pair again, or also in the test table", 5) in plan.notes


@pytest.mark.parametrize("unshared_count", [0, 30])
def test_pairs_with_training_anchors_are_only_in_test_all(make_job, unshared_count):
    train = make_sequence_pairs(60)
    shared = make_sequence_pairs(60, seed=1).assign(seq2=train["seq2"])
    shared.loc[0, "seq2"] = train["seq2"][0][::-1].translate(str.maketrans("ACGT", "TGCA"))
    test = pd.concat([shared, make_sequence_pairs(30, seed=2)[:unshared_count]])
    run = loopcast.run(make_job(train, test, folds=3), quiet=True)
    sample_counts = run.table("predictions", model="dnc-nb")["split"].value_counts()
    assert (sample_counts.get("test", 0), sample_counts["test-all"]) == (unshared_count, len(test))
    aucs = run.table("summary", model="control-memory").set_index("split")["auc"]
    assert aucs["test-all"] > 0.9
    assert not aucs["test"] > 0.5
    verdict = run.table("verdicts", split="test")["verdict"].item()
    assert verdict == ("beats controls" if unshared_count else "too few samples")
    assert run.directory.contains("report.html")


def test_one_class_is_refused(make_job):
    with pytest.raises(loopcast.InputError, match="20 positives and 0 negatives"):
        prepare_job(make_job(make_sequence_pairs(40).iloc[:20]))


def test_without_gensim_only_word2vec_is_refused(make_job, monkeypatch):
    monkeypatch.setitem(sys.modules, "gensim", None)
    with pytest.raises(loopcast.LoopcastError, match=r"python -m loopcast\.install_gensim"):
        loopcast.run(make_job(make_sequence_pairs(40), model="word2vec-nb"), quiet=True)
    assert "dnc-nb" in set(loopcast.run(make_job(make_sequence_pairs(40)), quiet=True).summary["model"])


def test_loops_with_planted_motifs_are_learned(pair_run):
    auc = pair_run.summary.set_index("model")["auc"]
    assert auc["motif-xgboost"] > 0.9
    assert 0.4 < auc["control-distance"] < 0.6
    assert TrainedRun(pair_run).load_distance_prior("motif-xgboost") is not None


def test_a_test_chromosome_is_held_out_whole(simulated):
    sample_splits = prepare_job(
        loopcast.PairsJob(genome=simulated.genome, loops=simulated.loops, test_chrom="3")
    ).sample_splits
    assert set(sample_splits.training_samples.get_coordinates()["chrom1"]) == {"chr2"}
    assert np.array_equal(
        sample_splits.folds["blocked"].fold < 0, sample_splits.samples.get_coordinates()["chrom1"] == "chr3"
    )
    with pytest.raises(loopcast.InputError, match="chr1 has no usable loops"):
        prepare_job(loopcast.PairsJob(genome=simulated.genome, loops=simulated.loops, test_chrom="chr1"))


def test_ctcf_loops_are_predicted_on_another_chromosome(data, tmp_path):
    run = loopcast.run(
        loopcast.PairsJob(
            genome=[data / "hg19/chr20.fa.gz", data / "hg19/chr21.fa.gz"],
            loops=data / "pairs/loops/K562_CTCF_ChIAPET.hg19.bedpe.gz",
            motif=data / "pairs/motifs/MA0139.1.jaspar",
            negatives="rewired",
            model="motif-xgboost",
            test_chrom="chr21",
            engine="inline",
            store=tmp_path,
        ),
        quiet=True,
    )
    auc = run.table("summary", split="test").set_index("model")["auc"]
    assert auc["motif-xgboost"] >= 0.83
    assert 0.43 <= auc["control-distance"] <= 0.57
