import fsspec
import numpy as np
import pandas as pd
import pyBigWig
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loopcast.core.errors import InputError
from loopcast.formats.tracks import flatten_track, write_bedgraph, write_bigwig

COLUMNS = ["chrom", "start", "end", "value"]
TRACK = pd.DataFrame(
    [["chr2", 8, 14, 4], ["chr10", 2, 6, 3], ["chr10", 0, 4, 1], ["chr10", 7, 9, np.nan]], columns=COLUMNS
)
positions = st.integers(0, 12)


@settings(max_examples=50)
@given(st.lists(st.tuples(st.sampled_from("ab"), positions, positions, st.integers(-5, 5)), min_size=1))
def test_each_base_gets_the_mean_of_its_intervals(rows):
    values_by_base = {}
    for chrom, start, end, value in rows:
        for position in range(start, end):
            values_by_base.setdefault((chrom, position), []).append(value)
    intervals = flatten_track(pd.DataFrame(rows, columns=COLUMNS)).to_numpy().tolist()
    actual = [
        ((chrom, position), value) for chrom, start, end, value in intervals for position in range(start, end)
    ]
    assert actual == [(base, np.mean(values)) for base, values in sorted(values_by_base.items())]


def test_bigwig(tmp_path):
    write_bigwig(str(tmp_path / "a.bw"), TRACK, {"chr2": 10, "chr10": 20})
    track = pyBigWig.open(str(tmp_path / "a.bw"))
    assert list(track.intervals("chr10")) == [(0, 2, 1), (2, 4, 2), (4, 6, 3)]
    assert list(track.intervals("chr2")) == [(8, 10, 4)]
    with pytest.raises(InputError, match="no values"):
        write_bigwig(str(tmp_path / "b.bw"), TRACK[3:], {"chr10": 20})


def test_bedgraph_to_a_url():
    write_bedgraph("memory://tracks/a.bedgraph", TRACK)
    content = fsspec.filesystem("memory").cat("tracks/a.bedgraph")
    assert content == b"chr10\t0\t2\t1\nchr10\t2\t4\t2\nchr10\t4\t6\t3\nchr2\t8\t14\t4\n"


def test_unwritable_location_is_rejected(write):
    with pytest.raises(InputError, match="cannot be written"):
        write_bedgraph(write("a file") + "/a.bedgraph", TRACK)
