from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from loopcast.core.state import FeatureCache
from loopcast.evaluation.verdicts import (
    VERDICT_INSUFFICIENT_SAMPLES,
    VERDICT_NOT_SIGNIFICANT,
    VERDICT_SIGNIFICANT,
    HeldOutScores,
    combine_task_results,
    compare_with_controls,
    evaluate_tasks,
)
from loopcast.models.base import ModelOptions
from loopcast.models.registry import make_model
from support.nulls import (
    assign_null_labels,
    make_drifting_genome,
    make_unlabelled_samples,
    run_cross_validation,
)

MODELS = [make_model(name, "locus", ModelOptions()) for name in ("odh3-svm", "odh3-mtl")]


@pytest.fixture(scope="module")
def null_runs():
    """100 runs of 3 tasks: their summaries, and their verdicts."""
    samples = make_unlabelled_samples(make_drifting_genome(200_000), 3, 150, 1_000)
    feature_cache = FeatureCache()
    results = [
        compare_with_controls(
            run_cross_validation(assign_null_labels(samples, seed, 0.2), MODELS, feature_cache), 0
        )
        for seed in range(100)
    ]
    return [pd.concat(tables) for tables in zip(*results, strict=True)]


@pytest.mark.parametrize("model", ["odh3-svm", "odh3-mtl"])
def test_null_labels_score_chance_and_rarely_beat_controls(null_runs, model):
    summary, verdicts = (table[table["model"] == model] for table in null_runs)
    assert (len(summary), len(verdicts)) == (300, 100)
    assert abs(verdicts["auc"].mean() - 0.5) < 3 * verdicts["auc"].sem()
    assert (summary["verdict"] == VERDICT_SIGNIFICANT).mean() <= 0.05
    assert (verdicts["verdict"] == VERDICT_SIGNIFICANT).mean() <= 0.05


def test_wide_peaks_score_chance():
    """Without buffers between the folds, these runs average 0.54."""
    samples = make_unlabelled_samples(make_drifting_genome(200_000), 3, 150, 1_000)
    feature_cache = FeatureCache()
    verdicts = pd.concat(
        compare_with_controls(
            run_cross_validation(assign_null_labels(samples, seed, 0.2, 4.0), MODELS[:1], feature_cache), 0
        )[1]
        for seed in range(100)
    )
    assert abs(verdicts["auc"].mean() - 0.5) < 2 * verdicts["auc"].sem()
    assert (verdicts["verdict"] == VERDICT_SIGNIFICANT).mean() <= 0.05


def test_random_folds_let_the_multitask_model_recall_the_same_labels():
    samples = assign_null_labels(
        make_unlabelled_samples(make_drifting_genome(200_000), 6, 150, 1_000), 0, 0.2
    )
    (verdict,) = compare_with_controls(
        run_cross_validation(samples, MODELS[1:], FeatureCache(), "random"), 0
    )[1].itertuples()
    assert verdict.auc > 0.75
    assert verdict.verdict == VERDICT_NOT_SIGNIFICANT


def make_held_out_scores(model_lead, control_lead, sample_count=400):
    rng = np.random.default_rng(0)
    label = (rng.random(sample_count) < 0.3).astype(np.int8)
    position = np.arange(sample_count)
    scores = [lead * label + rng.normal(size=sample_count) for lead in (model_lead, control_lead)]
    return HeldOutScores(
        ["task"],
        np.zeros(sample_count, int),
        position * 5 // sample_count,
        position,
        label,
        {"m": scores[0]},
        {"c": scores[1]},
    )


@pytest.mark.parametrize("single_set", [False, True])
@pytest.mark.parametrize(
    ("model_lead", "control_lead", "verdict"),
    [(2, 0.5, VERDICT_SIGNIFICANT), (1, 1, VERDICT_NOT_SIGNIFICANT), (0, -2, VERDICT_NOT_SIGNIFICANT)],
)
def test_a_model_must_beat_both_its_best_control_and_chance(model_lead, control_lead, verdict, single_set):
    held_out = make_held_out_scores(model_lead, control_lead)
    summary, verdicts = compare_with_controls(replace(held_out, fold=None) if single_set else held_out, 0)
    model = summary.set_index("model").loc["m"]
    assert (model["verdict"], verdicts["verdict"][0], verdicts["control"][0]) == (verdict, verdict, "c")
    assert model["auc_low"] < model["auc"] < model["auc_high"]


def test_two_folds_with_both_classes_are_too_few():
    held_out = make_held_out_scores(3, 0)
    summary, verdicts = compare_with_controls(
        replace(held_out, label=held_out.label * (held_out.fold < 2)), 0
    )
    assert (summary["verdict"][0], summary["n_folds"][0], verdicts["verdict"][0]) == (
        VERDICT_INSUFFICIENT_SAMPLES,
        2,
        VERDICT_INSUFFICIENT_SAMPLES,
    )


def test_a_model_without_scores_keeps_its_row():
    held_out = make_held_out_scores(3, 0)
    summary, verdicts = compare_with_controls(
        replace(held_out, models={**held_out.models, "lost": np.full(400, np.nan)}), 0
    )
    assert summary.set_index("model")["n_folds"].to_dict() == {"m": 5, "lost": 0, "c": 5}
    assert verdicts["verdict"].tolist() == [VERDICT_SIGNIFICANT, VERDICT_INSUFFICIENT_SAMPLES]


def test_tasks_evaluated_apart_give_the_same_tables():
    held_out = replace(make_held_out_scores(0.6, 0.3), tasks=["a", "b", "c"], task=np.arange(400) % 3)
    results = []
    for is_selected in (held_out.task == 1, held_out.task != 1):
        columns = {
            name: getattr(held_out, name)[is_selected] for name in ("task", "fold", "position", "label")
        }
        scores = {"models": {"m": held_out.models["m"][is_selected]}}
        scores["controls"] = {"c": held_out.controls["c"][is_selected]}
        results.append(evaluate_tasks(replace(held_out, **columns, **scores), 0))
    actual_tables = combine_task_results(results, held_out.tasks, ["m"], ["c"])
    for actual, expected in zip(actual_tables, compare_with_controls(held_out, 0), strict=True):
        pd.testing.assert_frame_equal(actual, expected)


def test_samples_that_share_label_and_score_rarely_pass_by_chance():
    """Each anchor has eight samples of one class, as a hub of loops does."""
    anchors = np.repeat(np.arange(100).reshape(50, 2), 8, axis=0).ravel()
    position = np.arange(len(anchors))
    verdicts = []
    for seed in range(40):
        scores = {"m": np.random.default_rng(seed).normal(size=100)[anchors]}
        held_out = HeldOutScores(["task"], 0 * position, position // 160, position, anchors % 2, scores, {})
        verdicts.append(compare_with_controls(held_out, seed)[1]["verdict"].item())
    assert verdicts.count(VERDICT_SIGNIFICANT) <= 4
