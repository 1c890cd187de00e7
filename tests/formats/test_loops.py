import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loopcast.core.errors import InputError
from loopcast.core.intervals import PAIR_COLUMNS
from loopcast.core.notes import Notes
from loopcast.formats.loops import read_layout, read_loops, read_pairs
from support.saving import encode_table, forms, to_tab_separated

LOOPS = [["1", 10_000, 20_000, "1", 90_000, 100_000], ["2", 30_000, 40_000, "2", 1_500_000, 1_510_000]]
BEDPE = " ".join(PAIR_COLUMNS)
HICCUPS = ["0,255,255", 7, 1.5, 1.5, 1.5, 1.5, 0.001, 0.01, 0.002, 0.003, 1, 15_000, 95_000, 0]
COUNT = {"count": 7}
FDR = {"fdr": 0.01}
SCORE = {"score": 6.1}
# For each layout: its header, whether it needs that, the cells after the anchors, and what they mean.
LAYOUTS = {
    "BEDPE": (BEDPE, False, [], {}),
    "BEDPE with a score": (f"{BEDPE} name score strand1 strand2", False, ["a", 6.1, "+", "-"], SCORE),
    "Mango": (f"{BEDPE} PETs Q", False, [7, 0.01], COUNT | FDR),
    "Mango, verbose": (
        f"{BEDPE} name peak1 peak2 PETs distance P_IAB_distance P_combos_distance P_IAB_depth "
        "P_combos_depth p_binom P Q",
        True,
        ["a:b", 31, 45, 7, 80_000, 0.1, 0.2, 0.3, 0.4, 0.5, 0.0001, 0.01],
        COUNT | FDR,
    ),
    "HiCCUPS": (
        "chr1 x1 x2 chr2 y1 y2 name score strand1 strand2 color observed expectedBL expectedDonut expectedH "
        "expectedV fdrBL fdrDonut fdrH fdrV numCollapsed centroid1 centroid2 radius",
        False,
        [*"....", *HICCUPS],
        COUNT | FDR,
    ),
    "HiCCUPS, 2014": (
        "chr1 x1 x2 chr2 y1 y2 color o e_bl e_donut e_h e_v fdr_bl fdr_donut fdr_h fdr_v num_collapsed "
        "centroid1 centroid2 radius",
        False,
        HICCUPS,
        COUNT | FDR,
    ),
    "HiCCUPS, long names": (
        "chromosome1 x1 x2 chromosome2 y1 y2 color observed expected_bottom_left expected_donut "
        "expected_horizontal expected_vertical fdr_bottom_left fdr_donut fdr_horizontal fdr_vertical "
        "number_collapsed centroid1 centroid2 radius",
        True,
        HICCUPS,
        COUNT | FDR,
    ),
    "Mustache": (
        "BIN1_CHR BIN1_START BIN1_END BIN2_CHROMOSOME BIN2_START BIN2_END FDR DETECTION_SCALE",
        False,
        [0.01, 3.2],
        FDR,
    ),
    "YY1": (
        "chromosome1 start1 end1 chromosome2 start2 end2 PET_Count Hypergeometric_p-value Bayes_mixture_1",
        True,
        [7, 1e-30, 0.98],
        COUNT | {"confidence": 0.98},
    ),
}


def get_anchors(table):
    return table[PAIR_COLUMNS].to_numpy().tolist()


def get_measures(table):
    return table.drop(columns=[*PAIR_COLUMNS, "line"]).iloc[0].to_dict()


@settings(max_examples=300)
@given(st.sampled_from(list(LAYOUTS)), forms)
def test_any_layout_in_any_ordinary_form(write, layout, form):
    header, needs_header, cells, expected_measures = LAYOUTS[layout]
    content = encode_table(header.split(), [loop + cells for loop in LOOPS], form, needs_header=needs_header)
    pairs = read_pairs(write(content), Notes())
    assert (get_anchors(pairs), get_measures(pairs)) == (LOOPS, expected_measures)


@given(forms)
def test_ibed_in_any_ordinary_form(write, form):
    header = [f"{side}_{name}" for side in ("bait", "otherEnd") for name in ("chr", "start", "end", "name")]
    rows = [[*loop[3:], "A,B", *loop[:3], ".", 7, 6.1] for loop in LOOPS]
    loops = read_loops(write(encode_table([*header, "N_reads", "score"], rows, form)), Notes())
    assert (get_anchors(loops), get_measures(loops)) == (LOOPS, COUNT | SCORE)


@given(forms, st.booleans())
def test_fit_hi_c_in_any_ordinary_form(write, form, newer):
    header = ["chr1", "fragmentMid1", "chr2", "fragmentMid2", "contactCount", "p-value", "q-value"]
    header += ["bias1", "bias2", "ExpCC"] * newer
    rows = [[c, a + 5000, d, b + 5000, 7, 1e-5, 0.01] + [1.1, 0.9, 2.5] * newer for c, a, _, d, b, _ in LOOPS]
    loops = read_loops(write(encode_table(header, rows, form)), Notes(), resolution=10_000)
    assert (get_anchors(loops), get_measures(loops)) == (LOOPS, COUNT | FDR)


@pytest.mark.parametrize(
    ("text", "name", "expected_measures"),
    [
        ("1 10000 20000 1 90000 100000 . 7\n", "hichipper", COUNT),
        (to_tab_separated("1 10000 20000 1 90000 100000 . 7"), "BEDPE", {"score": 7}),
        (to_tab_separated("1,10000,20000 1,90000,100000 6.1"), "washU text", SCORE),
        ("1,10000,20000 1,90000,100000 6.1", "washU text", SCORE),
        (to_tab_separated("1:10,000-20,000 1:90,000-100,000 6.1"), "washU text", SCORE),
        (
            to_tab_separated("1 10000 20000 1:90000-100000,6.1 1 .", "1 90000 100000 1:10000-20000,6.1 2 ."),
            "washU longrange",
            SCORE,
        ),
        (to_tab_separated("1 10000 20000 1 90000 100000 0.98 6.1"), "BEDPE", SCORE),
        (to_tab_separated(f"{BEDPE} label", "1 10000 20000 1 90000 100000 loopA"), "BEDPE", {}),
        (to_tab_separated("end2 start2 end1 start1 chrom", "100000 90000 20000 10000 1"), "BEDPE", {}),
    ],
)
def test_other_layouts(write, notes, text, name, expected_measures):
    path = write(text)
    loops = read_loops(path, notes)
    assert (read_layout(path, notes).name, get_anchors(loops), get_measures(loops)) == (
        name,
        LOOPS[:1],
        expected_measures,
    )


def test_numbered_names_are_no_counts(write, notes):
    text = to_tab_separated("chr1 1 2 chr1 5 6 1 0.9", "chr1 1 2 chr1 7 8 2 0.8")
    assert get_measures(read_loops(write(text), notes)) == {"score": 0.9}


UNSORTED_WITH_DUPLICATES = to_tab_separated(
    f"{BEDPE} count",
    "chr2 500 600 chr2 100 200 3",
    "chr1 100 200 chr1 900 950 4",
    "1 900 950 1 100 200 4",
    "chr1 100 200 chr2 900 950 1",
    "chr1 100 200 chr1 100 200 1",
    "chr1 100 200 . -1 -1 1",
)


def test_loops_are_cis_distinct_sorted_and_left_first(write, notes):
    loops = read_loops(write(UNSORTED_WITH_DUPLICATES), notes)
    assert get_anchors(loops) == [["chr1", 100, 200, "chr1", 900, 950], ["chr2", 100, 200, "chr2", 500, 600]]
    assert (loops["count"].tolist(), loops["line"].tolist()) == ([4, 3], [3, 2])
    reasons = ["an unknown end", "trans pairs", "an anchor paired with itself", "the same loop again"]
    assert [(reason.split(": ")[1], count) for reason, count in notes] == [(r, 1) for r in reasons]


def test_pairs_are_every_row_as_written(write, notes):
    pairs = read_pairs(write(UNSORTED_WITH_DUPLICATES), notes)
    assert pairs["start2"].tolist() == [100, 900, 100, 900, 100, -1]
    assert not list(notes)


MANGO = to_tab_separated("1 1 2 1 5 6 9 0.001", "1 1 2 1 7 8 4 0.08", "1 1 2 1 8 9 1 1")


@pytest.mark.parametrize(
    ("cutoffs", "kept_count"),
    [({}, 1), ({"fdr": 0.08}, 2), ({"fdr": 1}, 3), ({"min_count": 4}, 1), ({"min_count": 5, "fdr": 1}, 1)],
)
def test_insignificant_pairs_are_no_loops_by_default(write, notes, cutoffs, kept_count):
    assert len(read_loops(write(MANGO, "loops.mango"), notes, **cutoffs)) == kept_count
    assert sum(count for _, count in notes) == 3 - kept_count


def test_a_number_for_a_name_and_a_score_up_to_one_are_not_taken_for_an_fdr(write, notes):
    assert len(read_loops(write(MANGO, "loops.bedpe"), notes)) == 3
    assert list(notes) == [("loops of loops.bedpe kept: if column 8 is an FDR, give --fdr", 2)]
    assert len(read_loops(write(MANGO, "loops.bedpe"), notes, fdr=0.05)) == 1


def test_mango_is_detected_from_values(write, notes):
    rows = [f"1 1 2 1 {10 + row} {11 + row} {pets} {pets**-3}" for row, pets in enumerate([1, 2, 3, 9] * 20)]
    assert len(read_loops(write(to_tab_separated(*rows), "loops.bedpe"), notes)) == 40


def test_rows_labelled_zero_are_no_loops(write, notes):
    path = write(to_tab_separated(f"{BEDPE} label", "1 1 2 1 5 6 0", "1 1 2 1 7 8 1"))
    assert read_pairs(path, notes)["label"].tolist() == [0, 1]
    assert read_loops(path, notes)["start2"].tolist() == [7]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (
            to_tab_separated("chr1 1 2 chr1 5 6 a 900"),
            {"min_count": 2},
            "--min-count needs a column of counts",
        ),
        (to_tab_separated("chr1 1 2 chr1 5 6 a 0.01"), {"fdr": 0.1}, "--fdr needs a column of FDRs"),
        (to_tab_separated("1 5000 1 95000 7 0.1 0.2"), {}, "--resolution"),
        (MANGO, {"min_count": 10}, r"no loop is left.*count below 10 \(--min-count\) in column 7: 3"),
        (to_tab_separated("scaffold_1 1 2 scaffold_22 5 6"), {}, "no loop is left.*trans pairs"),
        (to_tab_separated("chr1 1 2"), {}, "loops is needed here, and this is a table of regions"),
        (to_tab_separated("chr1 1 2 chr1 5 6", "chr1 1 2 chr1 -5 6"), {}, ":2: '-5'"),
        (to_tab_separated("chr1:1-2 chr1:5-6 1", "chr1:1-2 chr1:9-6 1"), {}, ":2: .*ends before"),
        (to_tab_separated("chr1:1-2 chr1:5-6 1", "chr1:1-2 chr1 1"), {}, ":2: .*not an anchor"),
    ],
)
def test_errors_name_the_missing_input(write, notes, small_genome, text, options, message):
    with pytest.raises(InputError, match=message):
        read_loops(write(text), notes, genome=small_genome, **options)


def test_loops_that_clipping_makes_equal_are_one(write, notes, small_genome):
    text = to_tab_separated("2 0 100 2 4900 5100", "2 0 100 2 4900 5000")
    loops = read_loops(write(text), notes, genome=small_genome)
    assert get_anchors(loops) == [["chr2", 0, 100, "chr2", 4900, 5000]]
