import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopcast.core.errors import InputError
from loopcast.core.notes import Notes
from loopcast.core.reference import ReferenceData
from loopcast.core.tracks import TrackIntervals, integrate_intervals
from loopcast.formats.signal_tracks import open_track, open_tracks
from loopcast.formats.tracks import write_bigwig
from support.genomes import MemoryGenome

GENOME = MemoryGenome({"chr1": np.zeros(100_000, np.uint8), "chr2": np.zeros(50_000, np.uint8)})
PEAKS = [(10_000, 2.0), (30_000, 4.0), (60_000, 12.0)]  # start, value
ROW_FORMATS = {
    "narrowPeak": "chr1\t{0}\t{1}\t.\t1000\t.\t{2}\t-1\t-1\t100",
    "idr": "chr1\t{0}\t{1}\t.\t1000\t.\t{2}\t-1\t-1\t100\t5.0\t5.0",
    "broadPeak": "chr1\t{0}\t{1}\t.\t1000\t.\t{2}\t-1\t-1",
    "narrowPeak without signal": "chr1\t{0}\t{1}\t.\t{2}\t.\t-1\t-1\t-1\t100",
    "BED6": "1\t{0}\t{1}\tpeak\t{2}\t+",
    "bedGraph": "chr1\t{0}\t{1}\t{2}",
}


def write_peaks(path, row_format=ROW_FORMATS["narrowPeak"], scale=1.0):
    path.write_text(
        "".join(row_format.format(start, start + 200, value * scale) + "\n" for start, value in PEAKS)
    )
    return str(path)


def make_coverage():
    values = np.ones(2_000)
    for start, value in PEAKS:
        values[start // 50 - 2 : start // 50 + 3] = 10 * value
    starts = np.arange(2_000) * 50
    return pd.DataFrame({"chrom": "chr1", "start": starts, "end": starts + 50, "value": values})


@pytest.mark.parametrize("scale", [1.0, 37.5])
@pytest.mark.parametrize("row_format", ROW_FORMATS.values(), ids=ROW_FORMATS)
def test_peak_formats_give_the_same_scale_free_track(tmp_path, row_format, scale):
    track = open_track(write_peaks(tmp_path / "peaks", row_format, scale), GENOME, Notes())
    peaks = track.read_peaks("chr1", 0, 100_000)
    assert peaks.summits.tolist() == [10_100, 30_100, 60_100]
    assert peaks.values.tolist() == [0.5, 1.0, 3.0]
    regions = pd.DataFrame({"chrom": ["chr1", "chr2"], "start": 100, "end": 40_100})
    np.testing.assert_allclose(track.compute_binned_signal(regions, 2), [[0.5, 1], [0, 0]], rtol=1e-6)
    np.testing.assert_allclose(track.compute_signal_in_bins("chr1", np.array([60_050, 60_100])), 0.75)


def test_bed3_peaks_have_equal_values(tmp_path):
    track = open_track(write_peaks(tmp_path / "peaks.bed", "chr1\t{0}\t{1}"), GENOME, Notes())
    assert track.read_peaks("chr1", 10_101, 60_101).values.tolist() == [1, 1]


def test_bigwig_and_bedgraph_coverage_give_the_same_peaks_and_signal(tmp_path):
    make_coverage().to_csv(tmp_path / "coverage.bg", sep="\t", header=False, index=False)
    write_bigwig(str(tmp_path / "coverage.bw"), make_coverage(), GENOME.lengths)
    tracks = open_tracks({name: str(tmp_path / f"coverage.{name}") for name in ("bg", "bw")}, GENOME, Notes())
    for track in tracks.values():
        peaks = track.read_peaks("chr1", 0, 100_000)
        assert peaks.summits.tolist() == [10_025, 30_025, 60_025]
        np.testing.assert_allclose(peaks.values, [0.5, 1, 3])
        signal = track.compute_signal_in_bins("chr1", np.array([0, 5_000, 15_000]))
        np.testing.assert_allclose(signal * 40 * 300, [5_000, 10_000 + 19 * 250], rtol=1e-5)


def test_pickled_track_survives_a_cleared_cache(tmp_path, monkeypatch):
    track = open_track(write_peaks(tmp_path / "peaks"), GENOME, Notes())
    expected = track.read_peaks("chr1", 0, 100_000)
    monkeypatch.setenv("LOOPCAST_CACHE", str(tmp_path / "other-cache"))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(track)).read_peaks("chr1", 0, 100_000), expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("chr1\t5\t9\nchr2\t70000\t70100\n", r"peaks:2: position 70,000 is beyond the end of chr2"),
        ("chr9\t5\t9\n", "none of its chromosomes"),
        ("chr1\t5\t9\t0\nchr1\t20\t29\t0\n", "no signal"),
        ("chr1\t5\t9\t.\t0\t.\t3\t-1\t-1\nchr1\t20\t29\t.\t0\t.\thigh\t-1\t-1\n", r"peaks:2: 'high'"),
    ],
)
def test_invalid_track_is_rejected(tmp_path, text, message):
    (tmp_path / "peaks").write_text(text)
    with pytest.raises(InputError, match=message):
        open_track(str(tmp_path / "peaks"), GENOME, Notes())


def test_bigwig_of_another_build_or_truncated_is_rejected(tmp_path):
    path = tmp_path / "coverage.bw"
    write_bigwig(str(path), make_coverage(), {"chr1": 100_001})
    with pytest.raises(InputError, match="builds differ"):
        open_track(str(path), GENOME, Notes())
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match="truncated"):
        open_track(str(path), GENOME, Notes())


def test_require_tracks_reports_missing_unused_and_empty_tracks(tmp_path):
    reference = ReferenceData(GENOME, open_tracks({"ctcf": write_peaks(tmp_path / "peaks")}, GENOME, Notes()))
    reference.require_tracks(["ctcf"], ["chr1"])
    with pytest.raises(InputError, match=r"(?s)--track CTCF=FILE.*'ctcf' would be ignored"):
        reference.require_tracks(["CTCF"])
    with pytest.raises(InputError, match="is empty on chr2"):
        reference.require_tracks(["ctcf"], ["chr1", "chr2"])


@given(st.lists(st.tuples(st.integers(0, 60), st.integers(1, 30), st.integers(-3, 9)), max_size=8))
def test_integrate_intervals_matches_per_base_sums(rows):
    per_base = np.zeros(100)
    for start, length, value in rows:
        per_base[start : start + length] += value
    starts, lengths, values = np.array(rows, np.int64).reshape(-1, 3).T
    intervals = TrackIntervals(starts, starts + lengths, starts, values.astype(np.float32))
    actual = integrate_intervals(intervals, np.arange(10, 60, 10))
    assert actual.tolist() == per_base[10:50].reshape(4, 10).sum(axis=1).tolist()
