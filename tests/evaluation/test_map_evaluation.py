import numpy as np
import pytest
from scipy.stats import spearmanr

from loopcast.core.regions import Region
from loopcast.evaluation.map_folds import (
    compute_training_offsets,
    make_map_folds,
    mask_pixels_beyond_rows,
    sample_training_windows,
)
from loopcast.evaluation.map_metrics import MapAgreement, compare_maps
from loopcast.evaluation.map_verdicts import compare_map_with_controls, estimate_ceiling, shift_band
from support.maps import make_smooth_band

RESOLUTION = 100_000  # so that 1 Mb is 10 bins
DECAY = 1 / np.arange(1, 16)


def make_band(seed, bin_count=300):
    return make_smooth_band(bin_count, 15, np.random.default_rng(seed))


def compute_metrics(predicted, observed):
    return compare_maps(predicted, observed, DECAY, RESOLUTION).compute_metrics()


def compute_metrics_reference(predicted, observed):
    def list_diagonal(start, end, diagonal):
        rows = [i for i in range(start, end - diagonal) if np.isfinite(observed[i, diagonal])]
        return np.array([predicted[rows, diagonal], observed[rows, diagonal]], np.float64)

    diagonals = [list_diagonal(0, len(observed), diagonal) for diagonal in range(2, 11)]
    pearson = np.corrcoef(np.hstack([values - values.mean(axis=1)[:, None] for values in diagonals]))[0, 1]
    spearmans = []
    for start in range(0, len(observed) - 9, 5):
        ratios = [np.exp(list_diagonal(start, start + 10, diagonal)) for diagonal in range(2, 10)]
        values = np.hstack([part / part.mean(axis=1)[:, None] for part in ratios if part.size])
        if values.shape[1] >= 0.8 * 36:
            spearmans.append(spearmanr(*values).statistic)
    return pearson, np.mean(spearmans)


def test_metrics_match_reference():
    generator = np.random.default_rng(0)
    predicted = make_band(0) + generator.normal(0, 0.2, (300, 15))
    observed = make_band(0) + generator.normal(0, 0.2, (300, 15))
    observed[100:104] = np.nan
    metrics = compute_metrics(predicted, observed)
    expected = compute_metrics_reference(predicted, observed)
    assert (metrics["pearson"], metrics["window_spearman"]) == pytest.approx(expected, abs=1e-6)


def test_a_map_agrees_fully_with_itself_whatever_its_distance_decay():
    metrics = compute_metrics(make_band(0) + 3 - 0.3 * np.arange(15), make_band(0))
    assert metrics["pearson"] == pytest.approx(1)
    assert compute_metrics(make_band(0), make_band(0))["insulation_pearson"] == pytest.approx(1)


def test_distance_alone_scores_zero():
    metrics = compute_metrics(np.broadcast_to(-0.1 * np.arange(15), (300, 15)), make_band(0))
    assert (metrics["pearson"], metrics["window_spearman"]) == (0, 0)


def test_pixels_outside_two_bins_to_one_megabase_do_not_count():
    predicted = make_band(1)
    metrics = compute_metrics(predicted, make_band(0))
    predicted[:, [0, 1, 11, 14]] = 9 * make_band(0)[:, [0, 1, 11, 14]]
    assert compute_metrics(predicted, make_band(0)) == metrics


def test_a_chromosome_without_pixels_has_null_metrics():
    assert np.isnan(list(compute_metrics(make_band(0), np.full((300, 15), np.nan)).values())).all()


def test_pooling_survives_json_and_a_chromosome_without_windows():
    parts = [compare_maps(make_band(0, count), make_band(1, count), DECAY, RESOLUTION) for count in (300, 8)]
    pooled = MapAgreement.concatenate([MapAgreement.from_lists(part.to_lists()) for part in parts])
    assert pooled.compute_metrics()["window_spearman"] == parts[0].compute_metrics()["window_spearman"]


def get_verdict(predicted, observed, gc_prediction):
    bands = {"extrusion": predicted, "control-gc": gc_prediction, "control-shifted": shift_band(predicted)}
    agreements = {name: compare_maps(band, observed, DECAY, RESOLUTION) for name, band in bands.items()}
    return compare_map_with_controls(agreements)["verdict"]


def test_unrelated_maps_rarely_beat_their_controls():
    verdicts = [get_verdict(*(make_band(3 * seed + k, 120) for k in range(3))) for seed in range(80)]
    assert set(verdicts) <= {"beats controls", "not shown to beat controls"}
    assert verdicts.count("beats controls") <= 4


def test_a_verdict_needs_a_margin_over_gc_content_and_enough_blocks():
    predicted = make_band(0) + make_band(1)
    assert get_verdict(predicted, make_band(0), make_band(2)) == "beats controls"
    assert get_verdict(predicted, make_band(0), make_band(0)) == "not shown to beat controls"
    assert get_verdict(make_band(0, 60), make_band(0, 60), make_band(2, 60)) == "too few samples"


def test_the_ceiling_is_the_correlation_of_the_noise_free_map():
    true_map = make_band(0, 2_000)
    halves = true_map + np.random.default_rng(0).normal(0, 0.8, (2, 2_000, 15))
    ceiling = estimate_ceiling(compute_metrics(*halves)["pearson"])
    assert ceiling == pytest.approx(compute_metrics(true_map, halves.mean(axis=0))["pearson"], abs=0.02)


def test_many_chromosomes_are_held_out_whole():
    observed_bins = {f"c{size}": np.ones(size, bool) for size in (50, 40, 30, 20, 10)}
    folds = make_map_folds(observed_bins, 10, 3)
    assert [[region.chrom for region in fold] for fold in folds] == [["c50"], ["c40", "c10"], ["c30", "c20"]]


def test_few_chromosomes_are_cut_into_stretches_with_equal_data():
    observed_bins = {"a": np.arange(100) >= 20, "b": np.ones(40, bool)}
    assert make_map_folds(observed_bins, 10, 4) == [
        [Region("a", 0, 500)],
        [Region("a", 500, 800)],
        [Region("a", 800, 1_000), Region("b", 0, 100)],
        [Region("b", 100, 400)],
    ]


def test_no_training_pixel_reaches_beyond_its_stretch():
    assert np.isfinite(mask_pixels_beyond_rows(np.zeros((4, 3)))).sum(axis=1).tolist() == [3, 3, 2, 1]


def test_training_targets_do_not_depend_on_held_out_contacts():
    targets = []
    for held_out_factor in (1, 3):
        contacts = (
            np.exp(make_band(0, 2_000)) * np.where(np.arange(2_000) < 1_000, 1, held_out_factor)[:, None]
        )
        band = np.log(contacts / np.nanmean(contacts, axis=0))
        training = mask_pixels_beyond_rows(band[:1_000])
        targets.append(training - compute_training_offsets(band, [training]))
    np.testing.assert_allclose(*targets, atol=0.01)


def test_long_training_regions_are_sampled_evenly_where_they_have_data():
    observed_bins = {"a": np.arange(10_000) >= 5_000}
    windows = sample_training_windows([Region("a", 0, 100_000)], observed_bins, 10, 1_200)
    assert sum(window.end - window.start for window in windows) == 12_000
    assert windows[0].start == 50_000
    assert windows[-1].start > 90_000
