import pandas as pd
import pytest

from loopcast.core.errors import InputError
from loopcast.core.notes import Notes
from loopcast.formats.contacts.open import open_contacts
from support.contacts import count_notes, write_rows

F1, R2, F3, R4, R6 = (
    f"p_{orientation}_{n}|hg19|chr1:{n}001-{n + 1}000"
    for orientation, n in [("FOR", 1), ("REV", 2), ("FOR", 3), ("REV", 4), ("REV", 6)]
)
BODY = [(F1, 5, "NA", 0), (F3, 7, 8, "nan")]
PAIRS = [(1000, 2000, 5), (1000, 6000, 0), (2000, 3000, 7), (3000, 4000, 8)]


def read_measured_pairs(path, notes):
    five_c = open_contacts(path, notes)
    start = five_c.primers["start"]
    return [(start[a], start[b], count) for a, b, count in five_c.pairs.itertuples(index=False)]


@pytest.mark.parametrize(
    "rows",
    [
        [("# my5C",), ("#",), ("", R2, R4, R6), *BODY],
        [("2x3", R2, R4, R6), *BODY],
        [("a|b", R2, R4, R6), *BODY],
        [(R2, R4, R6), *BODY],
        [("", R2, R4, R6), (F1, 5, "", 0), (F3, 7, 8, "")],
        [("", F1, F3), (R2, 5, 7), (R4, "NA", 8), (R6, 0, "NA")],
    ],
)
def test_corners_missing_cells_and_transposes_are_the_same(tmp_path, rows):
    notes = Notes()
    assert read_measured_pairs(write_rows(tmp_path / "x.matrix", rows), notes) == PAIRS
    assert count_notes(notes, "no value") == 2


def test_pairs_that_the_design_cannot_measure_are_missing(tmp_path):
    rows = [("", F1, R2, F3), (F1, 0, 5, 0), (R2, 5, 0, 7), (F3, 0, 7, 0)]
    assert read_measured_pairs(write_rows(tmp_path / "x.matrix", rows), Notes()) == [
        (1000, 2000, 5),
        (2000, 3000, 7),
    ]


@pytest.mark.parametrize(
    ("rows", "line"),
    [([("", R2, R4), (F1, 1, 2), ("p_FOR_3", 1, 2)], 3), ([("", "r2", "r4"), ("f1", 1, 2), ("f3", 1, 2)], 1)],
)
def test_a_label_without_coordinates(tmp_path, rows, line):
    with pytest.raises(InputError, match=rf"x\.matrix:{line}: the label .* has no coordinates"):
        open_contacts(write_rows(tmp_path / "x.matrix", rows), Notes())


def test_a_binned_track_is_no_contact_table(tmp_path):
    rows = [(chrom, start, start + 1000, 3) for chrom in "123" for start in (0, 1000, 5000)]
    reads = open_contacts(write_rows(tmp_path / "x.txt", rows), Notes()).reads
    assert reads[["chrom", "start", "end", "value"]].astype({"value": int}).to_numpy().tolist() == (
        pd.DataFrame(rows).to_numpy().tolist()
    )
