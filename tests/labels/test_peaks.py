import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from loopcast.core.intervals import PAIR_COLUMNS, REGION_COLUMNS
from loopcast.core.notes import Notes
from loopcast.labels.peaks import label_peaks

region = st.builds(
    lambda c, s, n: (c, s, s + n), st.sampled_from("12"), st.integers(0, 40), st.integers(1, 12)
)
regions = st.lists(region, min_size=1, max_size=8, unique=True)
loops = st.lists(st.builds(lambda a, b: a + b, region, region), min_size=1, max_size=12)


def is_match(a, b):
    return a[0] == b[0] and 2 * (min(a[2], b[2]) - max(a[1], b[1])) >= min(a[2] - a[1], b[2] - b[1])


def label_peaks_reference(replicates, loci, candidates, max_distance):
    for a in loci:
        for b in candidates:
            far = max_distance is not None and abs((a[1] + a[2]) // 2 - (b[1] + b[2]) // 2) > max_distance
            if a[0] != b[0] or far or is_match(a, b):
                continue
            ends = [[(x[:3], x[3:]) for x in rows] + [(x[3:], x[:3]) for x in rows] for rows in replicates]
            votes = {any(is_match(p, a) and is_match(q, b) for p, q in pairs) for pairs in ends}
            if len(votes) == 1:
                yield (*a, *b, int(votes.pop()))


def label_rows(replicates, loci, candidates, max_distance, notes):
    tables = [pd.DataFrame(rows, columns=PAIR_COLUMNS) for rows in replicates]
    loci, candidates = (pd.DataFrame(rows, columns=REGION_COLUMNS) for rows in (loci, candidates))
    return list(label_peaks(tables, loci, candidates, max_distance, notes).itertuples(index=False, name=None))


@given(st.lists(loops, min_size=1, max_size=2), regions, regions, st.none() | st.integers(0, 30))
def test_labels_match_definition(replicates, loci, candidates, max_distance):
    actual = label_rows(replicates, loci, candidates, max_distance, Notes())
    assert sorted(actual) == sorted(label_peaks_reference(replicates, loci, candidates, max_distance))


def test_unused_loops_and_pairs_are_noted():
    locus, in_both, in_one, in_neither, distant = [("1", start, start + 10) for start in (0, 10, 20, 30, 900)]
    first = [locus + in_both, locus + in_one, locus + distant, in_both + in_one]
    notes = Notes()
    actual = label_rows(
        [first, [in_both + locus]], [locus], [locus, in_both, in_one, in_neither, distant], 100, notes
    )
    assert actual == [(*locus, *in_both, 1), (*locus, *in_neither, 0)]
    assert dict(notes) == {
        "loops unused: they do not join a locus to a candidate": 1,
        "loops unused: beyond --max-distance, or within one fragment": 1,
        "pairs unused: a peak in some replicates only": 1,
    }


def test_published_peaks_are_the_positives(data):
    directory = data / "sanyal2012_5c"
    peaks = pd.read_table(directory / "GM12878.peaks.bedpe", names=PAIR_COLUMNS)
    loci, candidates = (
        pd.read_table(directory / f"{n}fragments.bed", names=REGION_COLUMNS) for n in ("tss_", "")
    )
    actual = label_peaks([peaks], loci, candidates, 2_000_000, Notes())
    assert actual["label"].sum() == len(actual[actual["label"] == 1].merge(peaks)) == 398
