from pathlib import Path

import cooler
import numpy as np
import pandas as pd
import pytest

import loopcast
from loopcast.api.demo import make_demo_map_job
from loopcast.api.reference_data import open_reference
from loopcast.core.errors import InputError
from loopcast.core.notes import Notes
from loopcast.formats.contacts.cool_writer import write_cooler
from loopcast.runs.map_run import StoredMap, load_map_model
from loopcast.store.directory import Directory
from loopcast.workflows.maps import fitting, scan
from loopcast.workflows.maps.simulation import simulate_map_inputs


def get_pooled_metrics(run, split):
    return run.table("map_metrics", chrom="all", split=split).set_index("model")


def make_scan_job(simulated_map, store, **options):
    inputs = {"genome": simulated_map.genome, "track": {"peaks": simulated_map.peaks}}
    return loopcast.ScanJob(run="demo-map", store=store, engine="inline", **(inputs | options))


def test_the_model_beats_its_controls_and_stays_under_the_ceiling(map_run):
    pearsons = get_pooled_metrics(map_run, "blocked")["pearson"]
    assert 0.8 < pearsons["extrusion"] < pearsons["ceiling"]
    assert pearsons[["control-gc", "control-shifted"]].abs().max() < 0.2
    (verdict,) = map_run.verdicts.to_dict("records")
    assert (verdict["metric"], verdict["verdict"]) == ("pearson", "beats controls")
    assert verdict["value"] == pearsons["extrusion"]


def test_the_track_that_marks_bound_sites_adds_accuracy(map_run):
    (row,) = map_run.table("track_contributions").itertuples()
    assert row.track == "peaks"
    assert 0.3 < row.value_without < row.value - 0.1
    assert row.p < 0.01


def test_predicted_boundaries_lie_at_bound_sites(map_scan, simulated_map):
    peaks = pd.read_table(simulated_map.peaks, header=None)
    observed = StoredMap.open(map_scan).read_insulation("chrA", "observed")
    boundaries = map_scan.table("boundaries", chrom="chrA")
    distances = np.abs(boundaries["start"].to_numpy()[:, None] - peaks.loc[peaks[0] == "chrA", 1].to_numpy())
    assert len(boundaries) > 10
    assert np.median(distances.min(axis=1)) < 10_000
    assert np.nanmean(observed[boundaries["start"] // 5_000]) < np.nanmean(observed) - 0.1


def test_a_scan_of_training_chromosomes_gets_metrics_but_no_verdict(map_scan):
    assert get_pooled_metrics(map_scan, "training").loc["extrusion", "pearson"] > 0.8
    assert map_scan.verdicts.empty


def test_a_scan_has_no_seams_between_units(map_scan, simulated_map, store, monkeypatch):
    monkeypatch.setattr(scan, "_UNIT_PIXEL_COUNT", 1)
    job = make_scan_job(simulated_map, store, chrom="A", max_distance="100kb", name="map-seams")
    assert loopcast.dry_run(job)["units"].item() == 2
    stored = StoredMap.open(loopcast.run(job, quiet=True))
    region = stored.get_whole_chromosome("chrA")
    reference = open_reference(simulated_map.genome, {"peaks": simulated_map.peaks}, Notes())
    expected = load_map_model(map_scan).predict_band(region, reference)
    np.testing.assert_allclose(stored.read_band(region), expected[:, :21], atol=1e-5)
    np.testing.assert_allclose(StoredMap.open(map_scan).read_band(region), expected, atol=1e-5)


def test_a_shifted_map_is_not_predicted_and_held_out_bins_never_reach_training(
    simulated_map, tmp_path, monkeypatch
):
    source = cooler.Cooler(simulated_map.contacts)

    def read_shifted_counts(region):
        matrix = np.roll(source.matrix(balance=False).fetch(region.chrom), (170, 170), axis=(0, 1))
        return np.column_stack([np.r_[matrix.diagonal(d), np.full(d, np.nan)] for d in range(21)])

    write_cooler(str(tmp_path / "shifted.cool"), read_shifted_counts, dict(source.chromsizes), 5_000, 21)
    trained_bins = []
    read_training_data = fitting.read_training_data

    def record_training_bins(segments, *arguments):
        bins = set()
        for region, band in segments:
            rows, diagonals = np.nonzero(np.isfinite(band))
            bins |= {(region.chrom, region.start // 5_000 + row) for row in {*rows, *(rows + diagonals)}}
        trained_bins.append(bins)
        return read_training_data(segments, *arguments)

    monkeypatch.setattr(fitting, "read_training_data", record_training_bins)
    options = {
        "contacts": tmp_path / "shifted.cool",
        "track": {},
        "test_chrom": "chrB",
        "max_distance": "100kb",
    }
    run = loopcast.run(
        make_demo_map_job(simulated_map, store=tmp_path, engine="inline", **options), quiet=True
    )
    final_bins, *fold_bins = trained_bins
    assert final_bins == {("chrA", index) for index in range(600)}
    assert fold_bins[0] | fold_bins[1] == final_bins
    assert not fold_bins[0] & fold_bins[1]
    assert dict(run.verdicts[["split", "verdict"]].to_numpy()) == dict.fromkeys(
        ["blocked", "test"], "not shown to beat controls"
    )
    assert abs(get_pooled_metrics(run, "test").loc["extrusion", "pearson"]) < 0.2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"test_chrom": ["chrA", "chrB"]}, "leaves no chromosome"),
        ({"chrom": "chrZ"}, "no chromosome 'chrZ'"),
        ({"max_distance": "10kb"}, "must span 4 to"),
        ({"resolution": "7kb"}, "no resolution 7000"),
    ],
)
def test_bad_map_options_are_refused(simulated_map, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        loopcast.dry_run(make_demo_map_job(simulated_map, store=tmp_path, **options))


def test_a_map_that_is_excluded_whole_is_refused(simulated_map, tmp_path):
    (tmp_path / "all.bed").write_text("chrA\t0\t3000000\nchrB\t0\t2000000\n")
    job = make_demo_map_job(simulated_map, store=tmp_path, engine="inline", exclude=tmp_path / "all.bed")
    with pytest.raises(InputError, match="have 0 bins with contacts"):
        loopcast.run(job, quiet=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"track": {}}, "'peaks' is missing"),
        ({"resolution": "10kb"}, "predicts bins of 5,000 bp"),
        ({"max_distance": "1Mb"}, "200,000 bp that the run"),
        ({"task": "all"}, "Leave out --task"),
    ],
)
def test_bad_scan_options_are_refused(map_run, simulated_map, store, options, message):
    with pytest.raises(InputError, match=message):
        loopcast.dry_run(make_scan_job(simulated_map, store, **options))


def test_a_track_that_is_empty_on_a_chromosome_is_reported(map_run, simulated_map, store, tmp_path):
    lines = Path(simulated_map.peaks).read_text().splitlines(keepends=True)
    (tmp_path / "a.narrowPeak").write_text("".join(line for line in lines if line.startswith("chrA")))
    track = {"peaks": tmp_path / "a.narrowPeak"}
    with pytest.raises(InputError, match="is empty on chrB"):
        loopcast.dry_run(make_scan_job(simulated_map, store, track=track, chrom="chrB"))
    notes = Notes()
    loopcast.dry_run(make_scan_job(simulated_map, store, track=track), notes=notes)
    assert ("chromosomes skipped: the track 'peaks' is empty on chrB", 1) in list(notes)


def test_an_interrupted_scan_resumes_to_the_same_map(map_scan, simulated_map, store, monkeypatch):
    job = make_scan_job(simulated_map, store, name="map-resumed")

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(scan, "write_boundaries", interrupt)
        with pytest.raises(KeyboardInterrupt):
            loopcast.run(job, quiet=True)
    monkeypatch.setattr(scan, "predict_regions", interrupt)
    resumed = loopcast.run(job, quiet=True)
    pd.testing.assert_frame_equal(resumed.table("boundaries"), map_scan.table("boundaries"))


def test_simulating_again_keeps_the_identity_of_the_demo_run(map_run, simulated_map, store):
    repeated = simulate_map_inputs(Directory.from_location(str(Path(simulated_map.contacts).parent)))
    run = loopcast.run(make_demo_map_job(repeated, store=store, engine="inline"), quiet=True)
    assert run.manifest.created == map_run.manifest.created


@pytest.mark.parametrize("option", ["track", "sites"])
def test_peaks_of_another_build_raise_a_warning(simulated_map, tmp_path, option):
    peaks = pd.read_table(simulated_map.peaks, header=None)
    for offset, warning_count in ((0, 0), (450, 1)):
        path = tmp_path / f"{offset}.narrowPeak"
        peaks[[1, 2]] += offset
        peaks.to_csv(path, sep="\t", header=False, index=False)
        options = {"track": {}, option: {"peaks": path} if option == "track" else path}
        notes = Notes()
        loopcast.dry_run(make_demo_map_job(simulated_map, store=tmp_path, **options), notes=notes)
        assert len(notes.select_scope("warning")) == warning_count
