"""Figures of synthetic tables, in the shapes that are most likely to make labels overlap."""

import itertools
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, roc_auc_score

from loopcast.core.sequences import to_text
from loopcast.report.blocks import Chart
from loopcast.report.canvas import create_panels, render_chart
from loopcast.report.figures import analyses, performance, samples, weights
from loopcast.report.figures.curves import GRID, compute_fold_curves, compute_mean_curves
from loopcast.report.figures.tracks import compute_column_maxima
from support.pages import Page, find_label_collisions


def make_chart(draw, *arguments):
    return Chart("", "", "", partial(draw, *arguments))


def make_random_weights(k, max_distance, scale):
    rng = np.random.default_rng(0)
    n = 4 * (max_distance + 1)
    kmer1, kmer2 = ([to_text(word) for word in rng.integers(4, size=(n, k), dtype=np.uint8)] for _ in "12")
    table = {
        "distance": np.arange(n) // 4,
        "kmer1": kmer1,
        "kmer2": kmer2,
        "weight": scale * rng.normal(size=n),
    }
    return pd.DataFrame(table | {"fold_agreement": rng.choice([0.6, 1], n), "null_level": 2 * scale})


@pytest.mark.parametrize(("k", "max_distance", "scale"), [(1, 0, 30), (3, 100, 1e-4), (6, 1_000, 1e-7)])
def test_weight_figure_labels_do_not_overlap(k, max_distance, scale):
    table = make_random_weights(k, max_distance, scale)
    assert not find_label_collisions(make_chart(weights.plot_ampd, table, ["heading"]))
    assert not find_label_collisions(make_chart(weights.plot_top_n, table, ["heading"], max_distance))


def test_label_collisions_are_detected():
    def plot_overlapping_labels():
        figure, (axes,) = create_panels([1], heading=["wide " * 99])
        axes.set_xticks([0, 0.5, 0.501], ["a", "bb", "cc"])
        return figure

    assert [sorted(labels) for labels in find_label_collisions(make_chart(plot_overlapping_labels))[1:]] == [
        ["bb", "cc"]
    ]


def test_ampd_labels_extremes_at_each_distance():
    table = make_random_weights(3, 20, 1).assign(name=lambda t: t["kmer1"] + "|" + t["kmer2"])
    expected = [
        rows.loc[(sign * rows["weight"]).idxmax(), "name"]
        for _, rows in table.groupby("distance")
        for sign in (1, -1)
        if (sign * rows["weight"] > 0).any()
    ]
    svg_texts = Page(render_chart(make_chart(weights.plot_ampd, table, []), "svg").decode()).texts
    assert sorted(text for text in svg_texts if "|" in text) == sorted(expected)


@given(st.lists(st.tuples(st.floats(0, 6), st.floats(0.05, 0.24)), min_size=1, max_size=25))
def test_logo_sectors_are_disjoint_and_in_range(logos):
    angles, widths = np.array(sorted(logos)).T
    adjusted = weights.adjust_angles(angles, widths, 0, 6)
    edges = np.column_stack([adjusted - widths / 2, adjusted + widths / 2]).ravel()
    assert np.diff([0, *edges, 6]).min() > -1e-9


def test_chromosome_labels_do_not_overlap():
    rng = np.random.default_rng(0)
    chroms = [*(f"chr{n}" for n in range(1, 23)), "chrUn_gl000220"]
    start = rng.integers(np.repeat([*np.linspace(2.5e8, 4e7, 22), 1e5], 40))
    table = pd.DataFrame({"chrom": np.repeat(chroms, 40), "start": start, "end": start + 5_000})
    table = table.assign(auc=rng.random(len(table)), control_auc=0.5, verdict="beats controls")
    assert not find_label_collisions(make_chart(performance.plot_along_genome, table, "odh3-svm", "blue"))


@pytest.mark.parametrize(
    "runs", [["a", "b"], [f"{n} a long name of a run with $x$ in it" * 2 for n in range(7)]]
)
def test_heat_maps_fit_any_names(runs):
    aucs = pd.DataFrame(np.where(np.eye(len(runs)), np.nan, 0.9), runs, runs)
    assert not find_label_collisions(make_chart(analyses.plot_heat_map, aucs))


def test_class_histograms_prefer_z_scores():
    rng = np.random.default_rng(0)
    start = rng.integers(10**6, size=200)
    pairs = {"chrom1": "c", "start1": 0, "end1": 9, "chrom2": "c", "start2": start, "end2": start + 5_000}
    table = pd.DataFrame(pairs | {"count": rng.poisson(9, 200), "expected": 3.0, "z": rng.normal(size=200)})
    assert list(samples.compute_sample_measures(table)) == ["Distance (Mb)", "z-score of the count"]
    assert list(samples.compute_sample_measures(table.assign(z=np.nan)))[-1] == "Observed / expected count"
    covariates = samples.compute_sample_measures(table.assign(end2=start + rng.integers(100, 9_000, 200)))
    assert len(covariates) == 3 and not find_label_collisions(
        make_chart(samples.plot_class_histograms, covariates, start % 2)
    )


@pytest.mark.parametrize("digits", [0, 8])
def test_curve_areas_match_sklearn(digits):
    rng = np.random.default_rng(0)
    label = rng.integers(2, size=2_000)
    score = (label + rng.normal(size=2_000)).round(digits)
    rates, precision = compute_fold_curves(label, score)
    assert np.trapezoid(rates, GRID) == pytest.approx(roc_auc_score(label, score), abs=0.003)
    assert precision[1:].mean() == pytest.approx(average_precision_score(label, score), abs=0.005)


def test_folds_on_different_scales_are_not_pooled():
    table = pd.DataFrame({"fold": [0, 0, 1, 1, 2], "label": [0, 1, 0, 1, 0], "score": [0, 1, 10, 11, 99]})
    assert (compute_mean_curves(table) == 1).all()


@given(st.lists(st.tuples(st.integers(-20, 120), st.integers(1, 50), st.floats(-1, 9)), max_size=12))
def test_column_maxima_match_reference(windows):
    start, length, values = np.array(windows).reshape(-1, 3).T
    edges = np.linspace(0, 100, 9)
    expected = [
        max([0, *(v for s, n, v in windows if s < high and s + n > low)])
        for low, high in itertools.pairwise(edges)
    ]
    assert (
        compute_column_maxima(pd.DataFrame({"start2": start, "end2": start + length}), values, edges).tolist()
        == expected
    )


def test_both_panels_along_the_genome_have_one_x_scale():
    starts = np.arange(20) * 10**6
    tasks = pd.DataFrame({"chrom": np.repeat(["chr5", "chr20"], 10), "start": starts, "end": starts + 5_000})
    tasks = tasks.assign(auc=0.7, control_auc=np.where(starts > 5e6, 0.5, np.nan), verdict="beats controls")
    auc_axes, lead_axes = performance.plot_along_genome(tasks, "odh3-svm", "blue").axes
    assert auc_axes.get_xlim() == lead_axes.get_xlim()
