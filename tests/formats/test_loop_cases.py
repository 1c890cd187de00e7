"""Loop tables whose anchors or default cutoffs are easy to misread."""

from pathlib import Path

import pytest

import loopcast
from loopcast.core.errors import InputError
from loopcast.core.intervals import PAIR_COLUMNS
from loopcast.formats.loops import read_loops
from loopcast.formats.sequences import read_sequence_pairs
from support.saving import to_tab_separated

CASES = Path(__file__).parent / "cases"
HEADER = " ".join(PAIR_COLUMNS)


@pytest.mark.parametrize("name", ["header.interact", "bare.interact"])
def test_interact_joins_source_and_target(notes, name):
    loops = read_loops(str(CASES / name), notes)
    assert len(loops) == 60
    assert loops[PAIR_COLUMNS].iloc[0].tolist() == ["chr20", 1019291, 1020291, "chr20", 1419455, 1420455]


@pytest.mark.parametrize(
    ("cutoffs", "loop_count"),
    [({}, 6), ({"min_count": 1}, 6), ({"fdr": 1}, 60), ({"fdr": 1, "min_count": 2}, 6)],
)
def test_min_count_adds_to_the_default_fdr_cutoff(notes, cutoffs, loop_count):
    assert len(read_loops(str(CASES / "chiapet2.interactions.MICC"), notes, **cutoffs)) == loop_count


def test_dots_fdr_is_the_largest_of_four(notes):
    loops = read_loops(str(CASES / "dots.tsv"), notes, fdr=0.1)
    assert loops["fdr"].tolist() == [0.07] * 6
    assert len(read_loops(str(CASES / "dots.tsv"), notes)) == 6


@pytest.mark.parametrize(
    ("column", "values", "loop_count"),
    [
        ("qvalue", [0.001, 0.1, 1], 1),
        ("qvalue", [0.001, 0.1, 0.2], 3),
        ("-log10(fdr)", [3, 1, 0], 1),
        ("p-value", [0.001, 0.04, 0.9], 1),
        ("significant", [1, 0, 0], 1),
        ("PETs", [5, 1, 2], 2),
        ("count", [1, 1, 1], 3),
    ],
)
def test_default_cutoffs_follow_the_values(write, notes, column, values, loop_count):
    rows = [f"chr1 10 20 chr1 {100 + index} 200 {value}" for index, value in enumerate(values)]
    assert len(read_loops(write(to_tab_separated(f"{HEADER} {column}", *rows)), notes)) == loop_count


def test_hichipper_single_reads_are_no_loops(write, notes):
    path = write("chr1 10 20 chr1 100 200 . 1\nchr1 10 20 chr1 300 400 . 8\n")
    assert read_loops(path, notes)["count"].tolist() == [8]
    assert read_loops(path, notes, min_count=1)["count"].tolist() == [1, 8]


def test_loop_list_with_motif_sequences_is_loops(notes):
    path = str(CASES / "looplist_with_motifs.txt")
    (row,) = loopcast.check(path).itertuples()
    assert (row.kind, row.read_as.split()[0], row.usable) == ("loops", "HiCCUPS", 20)
    assert len(read_loops(path, notes)) == 20
    with pytest.raises(InputError, match="this is pairs of regions"):
        read_sequence_pairs(path, notes, labelled=False)


def test_hicpeaks_positions_are_bin_starts(notes):
    with pytest.raises(InputError, match="Give --resolution"):
        read_loops(str(CASES / "hicpeaks.txt"), notes)
    loops = read_loops(str(CASES / "hicpeaks.txt"), notes, resolution=5000)
    assert len(loops) == 6
    assert loops[[*PAIR_COLUMNS, "count"]].iloc[0].tolist() == [
        "chr20",
        100000,
        105000,
        "chr20",
        400000,
        405000,
        33,
    ]


def test_primer_labels_are_one_based_anchors(notes):
    loops = read_loops(str(CASES / "primer_pairs.txt"), notes)
    assert len(loops) == 6
    assert loops[PAIR_COLUMNS].iloc[0].tolist() == ["chr20", 1000000, 1004000, "chr20", 1300000, 1305000]
