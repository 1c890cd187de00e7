import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import loopcast
from loopcast.models.svm import KernelSVM
from loopcast.runs.trained_run import TrainedRun
from loopcast.workflows.jobs import prepare_job


@pytest.fixture
def make_job(simulated, tmp_path):
    def make_locus_job(**options):
        inputs = {"genome": simulated.genome, "loops": simulated.peaks, "candidates": simulated.fragments}
        fast = {"model": "odh1-svm", "engine": "inline", "store": tmp_path / "store", "name": "run"}
        return loopcast.LocusJob(**inputs | {"loci": simulated.loci} | fast | options)

    return make_locus_job


def test_planted_signal_gives_significant_verdicts(locus_run, simulated):
    assert locus_run.table("tasks")[["task", "n_positive"]].to_numpy().tolist() == [
        [t, 40] for t in simulated.tasks
    ]
    models = locus_run.table("summary", model=["odh3-svm", "odh3-mtl"])
    assert len(models) == 6
    assert models["auc"].min() > 0.9
    assert set(models["verdict"]) == set(locus_run.verdicts["verdict"]) == {"beats controls"}


def test_loci_keep_their_names_and_columns(make_job, simulated, tmp_path):
    first, second, _ = (
        pd.read_csv(simulated.loci, sep="\t", header=None, usecols=range(3)).to_numpy().tolist()
    )
    rows = [[*first, "007", 5, "+"], [*second, ".", 0, "-"], [*first, "<b>", 9, "-"]]
    loci = tmp_path / "loci.bed"
    pd.DataFrame(rows).to_csv(loci, sep="\t", header=False, index=False)
    run = loopcast.run(make_job(loci=loci, folds=2), quiet=True)
    tasks = run.table("tasks")
    assert tasks["name"].fillna("").tolist() == ["007,<b>", ""]
    assert json.loads(tasks["annotations"][0]) == {"column5": "5", "column6": "+"}
    assert TrainedRun(run).resolve_tasks(["007"]) == simulated.tasks[:1]
    assert "(007,&lt;b&gt;)" in run.directory.read("report.html").decode()


def test_result_tables_are_consistent(locus_run):
    from sklearn.metrics import roc_auc_score

    predictions = locus_run.table("predictions")
    folds = locus_run.table("folds")
    assert predictions.groupby("model")["sample"].agg(sorted).tolist() == [list(range(600))] * 8
    joined = predictions.merge(locus_run.table("samples"), on="sample")
    assert all((joined[f"{c}_x"] == joined[f"{c}_y"]).all() for c in ("task", "label", "start1", "start2"))
    cells = predictions.groupby(["task", "model", "fold"])
    expected = cells.apply(lambda rows: roc_auc_score(rows["label"], rows["score"]))
    np.testing.assert_allclose(folds.set_index(["task", "model", "fold"])["auc"].sort_index(), expected)
    means = locus_run.summary.set_index(["task", "model"])["auc"].sort_index()
    np.testing.assert_allclose(means, folds.groupby(["task", "model"])["auc"].mean())
    assert json.loads(folds.query("model == 'odh3-svm'")["params"].iloc[0]).keys() == {"C"}


def test_saved_outer_folds_reproduce_held_out_scores(locus_run, simulated):
    from loopcast.core.state import extract_substate
    from loopcast.models.base import SavedFit
    from loopcast.runs.sample_splits import open_stored_sequences

    trained = TrainedRun(locus_run)
    task = simulated.tasks[1]
    sample_splits = trained.read_sample_splits([task])
    states = trained.read_outer_fold_states("odh3-svm", [task])
    assert sorted(state["fold"] for state in states) == list(range(5))
    for state in states:
        scorer = trained.get_model().load(
            [SavedFit((task,), extract_substate("model", state))], open_stored_sequences(locus_run)
        )
        predictions = locus_run.table("predictions", model="odh3-svm", task=task, fold=state["fold"])
        test = sample_splits.samples.take(sample_splits.folds["blocked"].get_test_mask(state["fold"]))
        np.testing.assert_allclose(scorer.score(test), predictions["score"], atol=1e-5)


def test_a_positive_is_a_peak_in_every_replicate(make_job, simulated, tmp_path):
    peaks = Path(simulated.peaks).read_text().splitlines()
    (tmp_path / "second.bedpe").write_text("\n".join(peaks[10:]))
    plan = prepare_job(make_job(loops=[simulated.peaks, tmp_path / "second.bedpe"]))
    samples = plan.sample_splits.samples
    assert np.bincount(samples.task, samples.label).tolist() == [30, 40, 40]
    assert np.bincount(samples.task).tolist() == [190, 200, 200]
    assert ("loci short of --top 10: no more have enough positives", 7) in plan.notes


def test_loci_are_selected_by_top_by_region_or_from_loops(make_job, simulated):
    def list_tasks(**options):
        return list(prepare_job(make_job(**options)).sample_splits.samples.tasks)

    assert list_tasks(top=2) == simulated.tasks[:2]
    assert list_tasks(loci=None) == simulated.tasks
    assert list_tasks(locus="1:202,500-203,900") == simulated.tasks[1:2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"loops": "absent.bedpe", "loci": "absent.bed"},
            r"(?s)absent\.bed: no such file.*absent\.bedpe: no such",
        ),
        ({"chrom": "chr9"}, "has no chromosome 'chr9'"),
        ({"locus": "chr9:1-100"}, "has no chromosome 'chr9'"),
        ({"locus": "chr1:1-2000"}, "matches no row"),
        ({"locus": "chr1:1-2000", "loci": None}, r"chr1:1-2000 has \d usable positives, and needs 8"),
        ({"min_positives": 41}, "No locus has 41 positives.*The best has 40"),
        ({"chrom": "chr2"}, "No locus has 8 positives"),
    ],
)
def test_invalid_input_is_rejected_before_the_store_is_created(make_job, tmp_path, options, message):
    with pytest.raises(loopcast.InputError, match=message):
        loopcast.run(make_job(engine="ray", **options))
    assert not (tmp_path / "store").exists()


def test_failed_task_does_not_affect_other_tasks(make_job, simulated, monkeypatch):
    fit = KernelSVM.fit

    def fit_or_fail(self, train, *arguments):
        if train.tasks == (simulated.tasks[1],):
            raise ArithmeticError("no convergence")
        return fit(self, train, *arguments)

    monkeypatch.setattr(KernelSVM, "fit", fit_or_fail)
    run = loopcast.run(make_job(), quiet=True)
    assert run.table("summary", model="odh1-svm")["n_folds"].tolist() == [5, 0, 5]
    assert run.table("notes")["reason"].str.contains(f"failed: {simulated.tasks[1]} .no convergence").any()
    assert TrainedRun(run).load_predictor().tasks == (simulated.tasks[0], simulated.tasks[2])
    with pytest.raises(loopcast.InputError, match="was not fitted"):
        TrainedRun(run).load_predictor(tasks=simulated.tasks[1:2])


def test_a_finished_run_is_replaced_only_by_force(make_job):
    created = loopcast.run(make_job(top=1), quiet=True).manifest.created
    assert loopcast.run(make_job(top=1), quiet=True).manifest.created == created
    with pytest.raises(loopcast.InputError, match=r"top \(was 1, now 2\).*--force"):
        loopcast.run(make_job(top=2), quiet=True)
    assert len(loopcast.run(make_job(top=2, force=True), quiet=True).table("tasks")) == 2


def test_job_that_exceeds_memory_is_rejected_with_sizes(make_job, monkeypatch, tmp_path):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "100")
    with pytest.raises(
        loopcast.InputError, match=r"odh1-svm on 200 samples needs about 0\.4 GB, and 0\.1 GB"
    ):
        loopcast.run(make_job(), quiet=True)
    assert not (tmp_path / "store").exists()


def test_several_chromosomes_of_counts_are_labelled_as_units(data, tmp_path):
    maps = [
        data / "rao2014_hic" / name for name in ("GM12878.chr20.25kb.cool", "GM12878.HIC002.chr21.50kb.cool")
    ]
    genome = [data / "hg19/chr20.fa.gz", data / "hg19/chr21.fa.gz"]
    options = {"resolution": "50kb", "top": 4, "model": "nac-ridge", "engine": "inline", "store": tmp_path}
    both = loopcast.run(loopcast.LocusJob(genome=genome, contacts=maps, **options), quiet=True)
    alone = prepare_job(loopcast.LocusJob(genome=genome, contacts=maps, chrom="20", **options))
    samples = both.table("samples")
    pd.testing.assert_frame_equal(
        samples[["task", "label"]], alone.sample_splits.samples.table[["task", "label"]], check_dtype=False
    )
    assert (samples.query("label == 1")["q"] <= 0.1).all()


def test_the_papers_protocol_on_real_5c_peaks(data, tmp_path):
    peaks = data / "sanyal2012_5c"
    run = loopcast.run(
        loopcast.LocusJob(
            genome=data / "hg19/encode_regions.fa.gz",
            loops=peaks / "GM12878.peaks.bedpe",
            candidates=peaks / "fragments.bed",
            loci=peaks / "tss_fragments.bed",
            model=["odh3-svm", "odh3-mtl"],
            split=["blocked", "random"],
            engine="inline",
            store=tmp_path,
        ),
        quiet=True,
    )
    auc = run.verdicts.set_index(["model", "split"])["auc"]
    assert auc["odh3-svm", "random"] == pytest.approx(0.64, abs=0.06)  # a seed moves either by about 0.03
    assert auc["odh3-mtl", "random"] == pytest.approx(0.80, abs=0.06)
    assert (auc[:, "blocked"] < auc[:, "random"]).all()
