import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from loopcast.core.intervals import (
    REGION_COLUMNS,
    find_matches,
    find_overlaps,
    make_region_pairs,
    order_left_first,
)
from loopcast.core.sequences import to_codes, to_text
from support.genomes import MemoryGenome

regions = st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 40), st.integers(1, 15)), max_size=12).map(
    lambda rows: pd.DataFrame([(c, s, s + n) for c, s, n in rows], columns=REGION_COLUMNS)
)


def count_shared_bases(a, b):
    return len(set(range(a.start, a.end)) & set(range(b.start, b.end))) * (a.chrom == b.chrom)


@given(regions, regions)
def test_overlaps_and_matches_follow_their_definitions(a, b):
    all_pairs = [(x, y, count_shared_bases(x, y)) for x in a.itertuples() for y in b.itertuples()]
    assert list(zip(*find_overlaps(a, b), strict=True)) == [(x.Index, y.Index) for x, y, n in all_pairs if n]
    half_covered = [
        (x.Index, y.Index) for x, y, n in all_pairs if 2 * n >= min(x.end - x.start, y.end - y.start)
    ]
    assert list(zip(*find_matches(a, b), strict=True)) == half_covered


@given(regions.filter(len))
def test_either_order_of_anchors_gives_one_pair(a):
    b = a.iloc[::-1]
    pd.testing.assert_frame_equal(
        order_left_first(make_region_pairs(a, b)), order_left_first(make_region_pairs(b, a))
    )


@given(regions)
def test_a_genome_pads_with_n_and_never_wraps(rows):
    text = "ACGTTGCAAC" * 3
    genome = MemoryGenome({"a": to_codes(text), "b": to_codes(text.lower()[::-1])})
    rows = rows.assign(start=rows["start"] - 5, end=rows["end"] - 5)
    padded = {"a": "N" * 5 + text + "N" * 30, "b": "N" * 5 + text[::-1] + "N" * 30}
    expected = [padded[chrom][start + 5 : end + 5] for chrom, start, end in rows.to_numpy()]
    sequences = genome.read_sequences(rows)
    assert [to_text(codes) for codes in sequences] == expected
    assert np.array_equal(sequences.lengths, rows["end"] - rows["start"])
