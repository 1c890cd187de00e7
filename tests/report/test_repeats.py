import re

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopcast.report.repeats import find_repeat_unit, find_top_repeats


@pytest.mark.parametrize(
    ("kmer1", "kmer2", "distance", "unit"),
    [
        ("AAA", "AAA", 17, "A"),
        ("GTG", "TGT", 7, "GT"),
        ("GTG", "GTG", 8, "GT"),
        ("GTG", "TGT", 8, None),
        ("CAG", "AGC", 10, "AGC"),
        ("GAT", "TAG", 6, "AGAT"),
        ("GAT", "CCA", 20, None),
        ("ACG", "ACG", 0, None),
        ("TTAGG", "GGGTT", 9, "AGGGTT"),
    ],
)
def test_repeat_unit_is_identified(kmer1, kmer2, distance, unit):
    assert find_repeat_unit(kmer1, kmer2, distance) == unit


@given(st.text("ACGT", min_size=1, max_size=4), st.integers(0, 3), st.integers(5, 100))
def test_kmer_pair_from_repeat_yields_a_consistent_unit(unit, start, distance):
    """A pair may also fit a shorter unit: CCACC twice, 12 bp apart, fits both (CCCA)n and (ACC)n."""
    text = (unit * 120)[start:]
    result = find_repeat_unit(text[:5], text[distance : distance + 5], distance)
    assert result and len(result) <= len(unit)
    assert re.search(f"{text[:5]}.{{{distance - 5}}}{text[distance : distance + 5]}", result * 120)


def test_only_repeats_at_many_distances_are_listed():
    rows = [("GTG", "GTG", distance, 1.0) for distance in range(4, 20, 2)] + [
        ("AAA", "AAA", distance, -0.1) for distance in range(6)
    ]
    rows += [("CCC", "CCC", 9, 5.0), ("GAT", "CCA", 20, 9.0)]
    weights = pd.DataFrame(rows, columns=["kmer1", "kmer2", "distance", "weight"])
    result = find_top_repeats(weights.assign(task="t", null_level=0.5))
    assert result.to_numpy().tolist() == [["t", "(GT)n", True, 8, True], ["t", "(A)n", False, 6, False]]
