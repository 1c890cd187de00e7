"""Viewpoints, genes and `compare` for scans of a map run."""

import numpy as np
import pandas as pd
import pytest

import loopcast
from loopcast.core.intervals import PAIR_COLUMNS
from loopcast.evaluation.map_comparison import compare_map_regions, estimate_mse_threshold, resample_band
from support.cli import run_cli
from support.contacts import write_rows
from support.mapped import run_without_report


@pytest.fixture(scope="module")
def run_scan(map_run, simulated_map, store):
    def run_scan(peaks=simulated_map.peaks, **options):
        inputs = {"genome": simulated_map.genome, "track": {"peaks": peaks}, "store": store}
        return run_without_report(loopcast.ScanJob(run=map_run.name, engine="inline", **inputs, **options))

    return run_scan


def test_viewpoint_partners_equal_predictions(run_scan, map_run, simulated_map, store, tmp_path):
    viewpoints = write_rows(
        tmp_path / "viewpoints.bed", [("chrB", 1_001_000, 1_001_500, "A"), ("chrB", 0, 9, "B")]
    )
    genes = write_rows(tmp_path / "genes.bed", [("chrB", 0, 950_001, "LEFT")])
    run = run_scan(viewpoints=viewpoints, genes=genes)
    scores = run.table("scores")
    assert scores["name"].value_counts().to_dict() == {"A": 2 * 39, "B": 39}  # 2 to 40 bins away
    partners = scores[scores["name"] == "A"]
    assert set(partners["start1"]) == {1_000_000}
    assert partners["genes2"].notna().tolist() == (partners["start2"] <= 950_000).tolist()
    inputs = {"genome": simulated_map.genome, "track": {"peaks": simulated_map.peaks}}
    pairs = write_rows(tmp_path / "pairs.bedpe", scores[PAIR_COLUMNS].to_numpy())
    expected = loopcast.predict(map_run, pairs, **inputs)
    np.testing.assert_allclose(scores["score"], expected["score"], atol=1e-4)
    boundaries = run.table("boundaries")
    assert boundaries["genes"].notna().tolist() == (boundaries["start"] <= 950_000).tolist()
    assert loopcast.export(run, tmp_path / "partners.bedpe") == len(scores)
    loopcast.export(run, tmp_path / "best.tsv", top=3)
    best = pd.read_csv(tmp_path / "best.tsv", sep="\t")
    np.testing.assert_allclose(best["score"], scores["score"].nlargest(3))


def test_compare_finds_the_region_that_lost_its_peaks(
    run_scan, map_scan, pair_run, simulated_map, store, tmp_path
):
    peaks = pd.read_csv(simulated_map.peaks, sep="\t", header=None)
    is_removed = (peaks[0] == "chrA") & peaks[1].between(1_550_000, 1_950_000)
    edited = run_scan(peaks=write_rows(tmp_path / "peaks.narrowPeak", peaks[~is_removed].to_numpy()))
    assert loopcast.compare(map_scan, map_scan).empty
    differences = run_cli("compare", map_scan.name, edited.name, "--store", store).table
    assert differences[["chrom", "start", "effect"]].to_numpy().tolist() == [["chrA", 1_500_000, "changed"]]
    with pytest.raises(loopcast.InputError, match="same kind"):
        loopcast.compare(map_scan, pair_run)


def test_uniform_noise_and_distance_decay_are_not_differences():
    first, noise = np.random.default_rng(0).normal(0, 0.5, (2, 2_000, 41))
    second = first + noise + np.linspace(0, 2, 41)
    second[1_000:1_020] += 3
    regions = compare_map_regions(first, second, 25_000)
    mses = regions["map_mse"].to_numpy()
    assert np.median(mses) == pytest.approx(0.25, rel=0.1)
    assert regions["start"][mses > estimate_mse_threshold(mses)].tolist() == [25_000_000, 25_500_000]


def test_resampled_pixels_join_the_same_positions():
    rows, diagonals = np.indices((50, 12))
    band = 1_000.0 * rows + (rows + diagonals)
    coarse = resample_band(band, 10_000, 25_000, (20, 6))
    assert coarse[3, 2] == 1_000 * (87_500 // 10_000) + 137_500 // 10_000
    assert np.isnan(coarse[0, 5])
    np.testing.assert_array_equal(resample_band(band, 10_000, 10_000, band.shape), band)
