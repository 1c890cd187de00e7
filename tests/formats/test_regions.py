from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loopcast.core.errors import InputError
from loopcast.core.intervals import REGION_COLUMNS
from loopcast.core.notes import Notes
from loopcast.formats.regions import read_bedgraph, read_regions
from support.saving import encode_table, forms, to_tab_separated

regions = st.builds(
    lambda chrom, start, length: [chrom, start, start + length],
    st.sampled_from(["chr1", "chrX", "1", "2", "01", "2L"]),
    st.integers(0, 10**9),
    st.integers(1000, 10**6),
)


@settings(max_examples=250)
@given(st.lists(regions, min_size=1, max_size=6), forms, st.sampled_from([[], ["a b,c"], ["x", 5, "+"]]))
def test_any_ordinary_form_gives_the_same_regions(write, rows, form, extra_cells):
    header = [*REGION_COLUMNS, "name", "score", "strand"][: 3 + len(extra_cells)]
    content = encode_table(header, [row + extra_cells for row in rows], form)
    assert read_regions(write(content), Notes())[REGION_COLUMNS].to_numpy().tolist() == rows


@given(st.lists(st.tuples(regions, st.floats(0, 1e6)), min_size=1, max_size=6), forms)
def test_any_ordinary_form_gives_the_same_bedgraph(write, rows, form):
    rows = [[*region, value] for region, value in rows]
    track = read_bedgraph(write(encode_table([*REGION_COLUMNS, "value"], rows, form)), Notes())
    assert track[[*REGION_COLUMNS, "value"]].to_numpy().tolist() == rows


@pytest.mark.parametrize(
    "text",
    [
        to_tab_separated("end gene Chromosome Start", "200 a 1 100", "400 b 1 300"),
        to_tab_separated("#bin chrom chromStart chromEnd", "585 1 100 200", "585 1 300 400"),
        to_tab_separated("V1 V2 V3", "1 100 200", "1 300 400"),
        to_tab_separated("0 1 100 200", "1 1 300 400"),
        to_tab_separated("seqnames start end width strand", "1 101 200 100 *", "1 301 400 100 *"),
    ],
    ids=["reordered", "table browser", "unnamed", "row names", "GRanges"],
)
def test_columns_are_identified_by_name_or_index(write, notes, text):
    assert read_regions(write(text), notes)[REGION_COLUMNS].to_numpy().tolist() == [
        ["1", 100, 200],
        ["1", 300, 400],
    ]


def test_summits(write, notes):
    peaks = ["chr1 1000 1100 . 0 . 5.5 -1 2 10", "chr1 2000 2100 . 0 . 7 -1 -1 -1"]
    actual = read_regions(write(to_tab_separated(*peaks)), notes)
    assert actual["summit"].tolist() == [1010, 2050]
    without_summits = read_regions(
        write(to_tab_separated(*(peak.rpartition(" ")[0] for peak in peaks))), notes
    )
    assert without_summits["summit"].tolist() == [1050, 2050]
    no_peak = read_regions(write(to_tab_separated("chr1 1000 1100 a 0 + 1000 1100 0 1")), notes)
    assert no_peak["summit"].tolist() == [1050]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("chr1 900 800 . 0 . 1 1 1 5", "end before its start"),
        ("chr1 -1 800 . 0 . 1 1 1 5", "below 0"),
        ("chr1 100 200 . 0 . 1 1 1 150", "summit outside"),
        ("chr1 100 200 . 0 . 1", "short row"),
        ("Total 100 200 . 0 . 1 1 1 5", "not a chromosome name"),
    ],
)
def test_invalid_rows_are_rejected(write, notes, row, message):
    with pytest.raises(InputError, match=f":2: .*{message}"):
        read_regions(write(to_tab_separated("chr1 100 200 . 0 . 1 1 1 5", row)), notes)


def test_loops_are_not_read_as_regions(write, notes):
    with pytest.raises(InputError, match="pairs of regions"):
        read_regions(write(to_tab_separated("chr1 100 200 chr1 500 600")), notes)


def test_a_bedgraph_value_may_be_missing(write, notes):
    track = read_bedgraph(write(to_tab_separated("chr1 5 9 NA", "chr2 1 2 -0.5")), notes)
    np.testing.assert_array_equal(track["value"], [np.nan, -0.5])


def test_idr_peaks_keep_their_summits(notes):
    peaks = read_regions(str(Path(__file__).parent / "cases/idr.narrowPeak"), notes)
    assert peaks["summit"].tolist() == [1100, 5100, 9100]


@pytest.mark.parametrize(
    ("lines", "summit"),
    [
        (["chr1 1000 1100 . 0 . 5.5 -1 2 10 GENE1 0.3"], 1010),
        (["chr1 1000 1100 . 0 . 5.5 -1 2 10 chr1 5000 6000 GENE1"], 1010),
        (["chr1 1000 1100 . 0 . 5.5 -1 2 GENE1"], 1050),
        (["chr1 1000 1100 . 0 . 5.5 -1 2 70000 GENE1"], 1050),
        (["chr1 1000 1100 . 0 . 0 0 0 2 10,10 0,90 5.5 1 1"], 1050),
        (["chrom start end relSummit", "chr1 1000 1100 10"], 1010),
        (["chrom start end name summit", "chr1 1000 1100 a 1010"], 1010),
    ],
    ids=["annotated", "closest", "broadPeak", "broadPeak, annotated", "gappedPeak", "offset", "position"],
)
def test_summits_with_extra_columns(write, notes, lines, summit):
    assert read_regions(write(to_tab_separated(*lines)), notes)["summit"].tolist() == [summit]
