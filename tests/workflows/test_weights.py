import numpy as np
import pytest

import loopcast
from loopcast.api.demo import make_demo_jobs
from loopcast.core.sequences import to_codes, to_text
from loopcast.core.state import extract_substate
from loopcast.interpret.weights import make_top_stacks
from loopcast.report.figures.weights import select_ampd_weights
from loopcast.runs.sample_splits import open_stored_sequences
from loopcast.runs.trained_run import TrainedRun
from loopcast.workflows.simulation import PLANTED
from loopcast.workflows.training import weights as stage

MODELS = ["odh3-svm", "odh3-mtl"]


@pytest.mark.parametrize("model", MODELS)
def test_ampd_and_topn_recover_what_was_planted(locus_run, simulated, model):
    for task, planted in zip(simulated.tasks, PLANTED, strict=True):
        weights = locus_run.table("weights", task=task, model=model)
        top = select_ampd_weights(weights).iloc[0]
        assert (top["kmer1"], top["kmer2"], top["distance"]) == planted
        assert top["fold_agreement"] == 1 and top["weight"] > 3 * top["null_level"] > 0
        (stack,) = (s for s in make_top_stacks(weights) if s.distance == planted.distance and s.weight > 0)
        assert to_text(stack.logo.argmax(axis=1).astype(np.uint8)) == planted.kmer1 + planted.kmer2


def compute_fold_weights_reference(run, model, task):
    """Every weight of each outer fold, from explicit features."""
    trained = TrainedRun(run)
    sequences = open_stored_sequences(run)(
        np.arange(trained.read_sample_splits().samples.sequences.ids.max() + 1)
    )
    counts = loopcast.odh_features([to_text(codes) for codes in sequences], k=2, odh_distance=8).toarray()
    unit = counts / np.linalg.norm(counts, axis=1, keepdims=True)
    locus = unit[trained.record.loci[trained.record.tasks.index(task)]]
    folds = [
        extract_substate("model", fold)
        for fold in trained.read_outer_fold_states(model, [task])
        if fold["split"] == "blocked"
    ]
    locus_cosines = [unit[fold["first"]] @ locus if model.endswith("mtl") else 1 for fold in folds]
    return np.array(
        [(fold["coef"] * k) @ unit[fold["second"]] for fold, k in zip(folds, locus_cosines, strict=True)]
    )


def run_small_job(simulated, store, name, **options):
    """Run a job whose --odh-distance is too short to capture the planted features."""
    (job, *_) = make_demo_jobs(simulated, store=store, engine="inline")
    default_options = {
        "model": ["odh2-svm", "odh2-mtl"],
        "odh_distance": 8,
        "folds": 3,
        "split": ["blocked", "random"],
    }
    return loopcast.run(job.model_copy(update={"name": name} | default_options | options), quiet=True)


@pytest.fixture(scope="module")
def small_run(simulated, store):
    return run_small_job(simulated, store, "weights-small")


@pytest.mark.parametrize("model", ["odh2-svm", "odh2-mtl"])
def test_weights_are_the_mean_of_the_primary_outer_folds(small_run, simulated, model):
    task = simulated.tasks[1]
    folds = compute_fold_weights_reference(small_run, model, task)
    table = small_run.table("weights", task=task, model=model)
    words = np.array([to_codes(text) for text in table["kmer1"] + table["kmer2"]])
    index = table["distance"].to_numpy() * 256 + words @ [64, 16, 4, 1]
    mean = folds.mean(axis=0)
    assert len(folds) == 3
    np.testing.assert_allclose(table["weight"], mean[index], rtol=1e-4)
    np.testing.assert_allclose(table["fold_agreement"], (folds[:, index] * mean[index] > 0).mean(axis=0))
    by_distance = mean.reshape(9, 256)
    extremes = np.arange(9) * 256 + [by_distance.argmax(axis=1), by_distance.argmin(axis=1)]
    assert set(index) == {*np.argsort(-np.abs(mean))[:100], *extremes.ravel()}


def test_without_signal_the_weights_stay_near_the_permuted_level(small_run):
    by_task = small_run.table("weights").groupby(["model", "task"])
    ratios = by_task["weight"].agg(lambda weights: weights.abs().max()) / by_task["null_level"].first()
    assert len(ratios) == 6 and ratios.between(1 / 3, 3).all()


def test_the_permuted_level_comes_from_the_same_procedure(simulated, store, monkeypatch):
    monkeypatch.setattr(stage, "_permute_labels", lambda samples, seed: samples)
    table = run_small_job(simulated, store, "weights-unpermuted").table("weights")
    largest = table["weight"].abs().groupby([table["model"], table["task"]]).transform("max")
    np.testing.assert_allclose(table["null_level"], largest, rtol=0.02)


def test_labels_are_permuted_within_tasks_however_they_are_grouped(small_run):
    samples = TrainedRun(small_run).read_sample_splits().samples
    permuted = stage._permute_labels(samples, 0)
    last = samples.task == 2
    assert (permuted.label != samples.label).any()
    assert (np.bincount(samples.task, permuted.label) == np.bincount(samples.task, samples.label)).all()
    assert (stage._permute_labels(samples.take(last), 0).label == permuted.label[last]).all()
    assert (stage._permute_labels(samples, 1).label != permuted.label).any()


def test_models_without_a_linear_view_have_no_weights(simulated, store):
    run = run_small_job(simulated, store, "weights-none", model=["nac-nb"], split=["blocked"])
    assert run.table("weights").empty and len(run.summary)
