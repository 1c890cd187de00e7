import numpy as np
import pytest

from loopcast.core.regions import Region
from loopcast.report.logo_track import find_strongest_windows, plot_logo_track


def test_windows_are_centred_on_peaks_and_skip_zeros():
    values = np.zeros(1_000)
    values[[300, 310, 800]] = 1, 1, -2
    assert find_strongest_windows(values, 101, 3) == [750, 255]


@pytest.mark.parametrize(("length", "letters"), [(1, [1]), (130, [65, 65]), (5_000, [0, 120, 120, 120])])
def test_letters_are_drawn_at_one_based_positions(length, letters):
    rng = np.random.default_rng(0)
    sequence = rng.integers(4, size=length, dtype=np.uint8)
    values = rng.normal(size=length)
    figure = plot_logo_track(Region("chr1", 100, 100 + length), sequence, values, "Share", ["A heading"])
    paths_by_axes = [
        [path for collection in axes.collections for path in collection.get_paths()] for axes in figure.axes
    ]
    assert list(map(len, paths_by_axes)) == letters
    box = paths_by_axes[-1][-1].get_extents()
    value = values[round(box.intervalx.mean()) - 101]
    assert box.intervaly == pytest.approx(sorted([0, value]))
