import numpy as np
import pandas as pd
import pytest

from loopcast.core.errors import InputError
from loopcast.core.notes import Notes
from loopcast.labels.pairs.profile import compute_profile
from support.planted_loops import make_pair_table

LOOPS = make_pair_table(
    *[(s - 50, s + 50, s + 39_950, s + 40_050) for s in range(100_000, 20_000_000, 300_000)]
)


def make_point_features(positions, chrom="chr1"):
    return pd.DataFrame({"chrom": chrom, "start": positions, "end": positions + 1})


def test_planted_position_appears_only_in_observed_profile():
    table = compute_profile(LOOPS, make_point_features(LOOPS.start1 + 10_050), Notes(), 0)
    assert table[table.observed > 0][["position", "observed"]].to_numpy().tolist() == [
        [0.25, pytest.approx(1_000)]
    ]
    assert table.shifted.max() < 100


def test_uniform_features_give_a_flat_profile():
    table = compute_profile(LOOPS, make_point_features(np.arange(0, 21_000_000, 100)), Notes(), 0)
    assert table.observed.to_numpy() == pytest.approx(10_000, rel=0.11)
    assert table.shifted.to_numpy() == pytest.approx(10_000, rel=0.05)


def test_loops_without_features_on_their_chromosome_are_noted_or_refused():
    notes = Notes()
    features = make_point_features(np.arange(0, 21_000_000, 70_001))
    table = compute_profile(
        pd.concat([LOOPS, make_pair_table((0, 9, 90, 99), chrom="chr2")]), features, notes, 0
    )
    assert table.equals(compute_profile(LOOPS, features, Notes(), 0)) and sum(dict(notes).values()) == 1
    with pytest.raises(InputError, match="No loop lies"):
        compute_profile(LOOPS, features.assign(chrom="chr3"), Notes(), 0)
