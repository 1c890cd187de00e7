import subprocess
import sys

import numpy as np
import pytest

from loopcast.api.reference_data import open_reference
from loopcast.core.notes import Notes
from loopcast.core.reference import ReferenceData
from loopcast.core.regions import Region
from loopcast.core.sequences import N, reverse_complement
from loopcast.core.tracks import ArrayTrack, TrackIntervals
from loopcast.evaluation.map_folds import mask_pixels_beyond_rows
from loopcast.models.contact_map.geometry import BandGeometry
from loopcast.models.contact_map.training import ObservedSegment, fit_contact_map_model, read_training_data
from loopcast.runs.map_run import StoredMap, load_map_model
from support.maps import ArrayGenome

LENGTH = 3_000_000
WHOLE = Region("chrA", 0, LENGTH)


@pytest.fixture(scope="module")
def model(map_run):
    return load_map_model(map_run)


@pytest.fixture(scope="module")
def codes_and_peaks(simulated_map):
    reference = open_reference(simulated_map.genome, {"peaks": simulated_map.peaks}, Notes())
    return reference.genome.fetch(*WHOLE), reference.tracks["peaks"].read_peaks(*WHOLE)


def make_reference(codes, peaks):
    return ReferenceData(ArrayGenome({"chrA": codes}), {"peaks": ArrayTrack("peaks", {"chrA": peaks})})


@pytest.fixture(scope="module")
def whole_band(model, codes_and_peaks):
    return model.predict_band(WHOLE, make_reference(*codes_and_peaks))


def test_only_pixels_beyond_the_chromosome_are_missing(whole_band):
    assert whole_band.shape == (600, 41)
    assert (np.isnan(whole_band) == (np.arange(600)[:, None] + np.arange(41) >= 600)).all()


def test_reverse_complement_mirrors_the_map(model, codes_and_peaks, whole_band):
    codes, peaks = codes_and_peaks
    mirrored_peaks = TrackIntervals(
        LENGTH - peaks.ends, LENGTH - peaks.starts, LENGTH - 1 - peaks.summits, peaks.values
    )
    mirrored = model.predict_band(WHOLE, make_reference(reverse_complement(codes), mirrored_peaks))
    for diagonal in range(41):
        rows = slice(600 - diagonal)
        np.testing.assert_allclose(mirrored[rows, diagonal], whole_band[rows, diagonal][::-1], atol=1e-4)


@pytest.mark.parametrize(("start", "end", "diagonal_count"), [(0, 1, None), (213, 290, 9), (555, 600, None)])
def test_a_region_equals_its_rows_of_the_chromosome(
    model, codes_and_peaks, whole_band, start, end, diagonal_count
):
    region = Region("chrA", start * 5_000 + 17, end * 5_000)
    band = model.predict_band(region, make_reference(*codes_and_peaks), diagonal_count)
    np.testing.assert_allclose(band, whole_band[start:end, :diagonal_count], atol=1e-5)


def test_sequence_beyond_the_context_has_no_effect(model, codes_and_peaks, whole_band):
    codes, peaks = codes_and_peaks
    edited = codes.copy()
    edited[: 1_500_000 - model.context_length] = 1
    edited[1_705_000 + model.context_length :] = 2
    band = model.predict_band(WHOLE, make_reference(edited, peaks))
    np.testing.assert_allclose(band[300], whole_band[300], atol=1e-5)
    assert np.abs(band[100] - whole_band[100]).max() > 0.01


def test_track_scale_has_no_effect(model, codes_and_peaks, whole_band):
    codes, peaks = codes_and_peaks
    band = model.predict_band(WHOLE, make_reference(codes, peaks._replace(values=peaks.values * 1234)))
    np.testing.assert_allclose(band, whole_band, atol=1e-4)


def test_removing_a_peak_raises_contact_across_its_site(model, codes_and_peaks, whole_band):
    codes, peaks = codes_and_peaks
    strongest = 10 + peaks.values[10:-10].argmax()
    band = model.predict_band(
        WHOLE, make_reference(codes, peaks.take(np.arange(len(peaks.values)) != strongest))
    )
    row = peaks.summits[strongest] // 5_000 - 2
    assert band[row, 4] > whole_band[row, 4] + 0.3


def test_bins_of_unknown_sequence_have_no_prediction(model, codes_and_peaks):
    codes, peaks = codes_and_peaks
    masked = codes.copy()
    masked[1_000_000:1_005_000] = N
    band = model.predict_band(Region("chrA", 950_000, 1_050_000), make_reference(masked, peaks))
    rows, diagonals = np.indices(band.shape)
    assert (np.isnan(band) == ((rows == 10) | (rows + diagonals == 10))).all()


def test_a_saved_model_loads_without_pickle_or_tensorflow(map_run, store):
    script = (
        "import sys, loopcast; from loopcast.runs.map_run import load_map_model;"
        f"load_map_model(loopcast.Store({store!r}).run('demo-map')); assert 'tensorflow' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    assert not [name for name in map_run.manifest.file_sizes if name.endswith((".pkl", ".pickle"))]


def test_a_model_without_tracks_is_mirror_symmetric_too(map_run, model, codes_and_peaks):
    codes = codes_and_peaks[0][:1_000_000]
    region = Region("chrA", 0, len(codes))
    forward, reverse = (ReferenceData(ArrayGenome({"chrA": c})) for c in (codes, reverse_complement(codes)))
    segment = ObservedSegment(
        region, mask_pixels_beyond_rows(StoredMap.open(map_run).read_band(region, "observed")[:, :12])
    )
    data = read_training_data([segment], forward, BandGeometry(5_000, 12), model.site_model, [])
    sequence_model = fit_contact_map_model(data, np.ones(12), seed=0).model
    assert (sequence_model.site_model.weights != model.site_model.weights).any()
    band, mirrored = (sequence_model.predict_band(region, reference) for reference in (forward, reverse))
    np.testing.assert_allclose(mirrored[:-7, 7], band[:-7, 7][::-1], atol=1e-4)
