import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopcast.core.errors import InputError
from loopcast.core.intervals import (
    compute_midpoints,
    compute_pair_distances,
    get_pair_side,
    make_region_pairs,
)
from loopcast.core.odds import sigmoid
from loopcast.core.reference import ReferenceData
from loopcast.core.samples import Samples
from loopcast.evaluation.metrics import compute_auc
from loopcast.labels.pairs.candidates import find_candidate_windows, is_called
from loopcast.labels.pairs.sites import merge_nearby_positions
from loopcast.labels.pairs.windows import AnchorWindows
from loopcast.models.distance_prior import DistancePrior
from support.planted_loops import MOTIF, WIDTH, make_pair_table, make_planted_loops

GENOME, LOOPS, PEAKS = make_planted_loops()
WINDOWS = AnchorWindows(WIDTH)
INTERVAL = st.tuples(st.integers(0, 40), st.integers(1, 12))
ROWS = st.lists(st.tuples(INTERVAL, INTERVAL), min_size=1, max_size=8)


def make_candidates(chrom="chr1", sites=PEAKS, motifs=(), max_distance=60_000):
    windows = find_candidate_windows(GENOME, [chrom], WINDOWS, sites, motifs)
    left, right = np.triu_indices(len(windows), 1)
    pairs = make_region_pairs(windows.iloc[left], windows.iloc[right])
    return pairs[compute_pair_distances(pairs) <= max_distance].reset_index(drop=True)


def test_candidates_are_all_pairs_of_peaks_in_range_with_near_duplicates_merged():
    narrow = PEAKS.assign(start=PEAKS.start + 60, summit=PEAKS.summit + 50)
    actual = make_candidates(sites=pd.concat([narrow, PEAKS]))
    expected = [
        (a, b) for a, b in itertools.combinations(PEAKS.summit[PEAKS.chrom == "chr1"], 2) if b - a <= 60_000
    ]
    assert (
        list(
            zip(
                compute_midpoints(get_pair_side(actual, 1)),
                compute_midpoints(get_pair_side(actual, 2)),
                strict=True,
            )
        )
        == expected
    )
    assert WINDOWS.make_pair_windows(actual, GENOME).equals(actual)


def test_motif_hits_reach_nearly_every_loop_once():
    called = is_called(make_candidates(sites=None, motifs=(MOTIF,)), LOOPS)
    assert 0.8 <= called.sum() / (LOOPS.chrom1 == "chr1").sum() <= 1


def test_missing_sites_give_no_candidates_or_an_error():
    assert make_candidates(sites=PEAKS[PEAKS.chrom == "chr2"]).empty
    with pytest.raises(InputError, match="--sites"):
        make_candidates(sites=None)


@given(st.lists(st.integers(0, 60), max_size=12), st.integers(1, 10))
def test_merging_matches_the_definition(positions, gap):
    positions = sorted(positions)
    representatives = {}
    strength = np.random.default_rng(0).random(len(positions))
    for i in np.argsort(-strength):
        if i not in representatives:
            representatives = {
                j: i for j, other in enumerate(positions) if abs(other - positions[i]) < gap
            } | representatives
    assert (
        dict(enumerate(merge_nearby_positions(np.array(positions, np.int64), strength, gap)))
        == representatives
    )


@given(ROWS, ROWS)
def test_is_called_matches_the_definition(queries, loops):
    def has_half_overlap(a, b):
        return 2 * len(set(range(a[0], sum(a))) & set(range(b[0], sum(b)))) >= min(a[1], b[1])

    def make_table(rows):
        return make_pair_table(*[(a, a + b, 100 + c, 100 + c + d) for (a, b), (c, d) in rows])

    expected = [
        any(has_half_overlap(p[0], q[0]) and has_half_overlap(p[1], q[1]) for q in loops) for p in queries
    ]
    assert is_called(make_table(queries), make_table(loops)).tolist() == expected
    assert not is_called(make_table(queries), make_table(loops).assign(confidence=0.0)).any()
    assert not is_called(make_table(queries), make_table(loops).assign(chrom1="chr2", chrom2="chr2")).any()


def test_the_prior_adds_up_to_the_loops_at_short_and_long_distances():
    prior = DistancePrior.fit(LOOPS[LOOPS.chrom1 == "chr1"], GENOME, WINDOWS, sites=PEAKS, motifs=())
    scanned = make_candidates("chr1")
    p = sigmoid(prior.compute_distance_log_odds(compute_pair_distances(scanned)))
    called = is_called(scanned, LOOPS)
    near = compute_pair_distances(scanned) < 6_000
    for rows in (near, ~near):
        assert p[rows].sum() == pytest.approx(called[rows].sum(), rel=0.1)


def test_prior_rescales_an_underconfident_shifted_logit():
    rng = np.random.default_rng(0)
    loops = LOOPS[LOOPS.chrom1 == "chr1"]

    def compute_logits(table):
        return 0.5 * (rng.normal(size=len(table)) + 2 * is_called(table, LOOPS)) + 3

    prior = DistancePrior.fit(
        loops, GENOME, WINDOWS, sites=PEAKS, motifs=(), logit=compute_logits, held_out=compute_logits(loops)
    )
    scanned = make_candidates("chr2")
    p = sigmoid(
        prior.correct_logits(
            compute_logits(scanned), Samples.from_regions("pairs", scanned, ReferenceData(GENOME))
        )
    )
    called = is_called(scanned, LOOPS)
    assert prior.slope == pytest.approx(4, rel=0.25)
    assert p.sum() == pytest.approx(called.sum(), rel=0.25)
    assert p[p > 0.5].mean() == pytest.approx(called[p > 0.5].mean(), abs=0.12)


def test_a_saved_prior_prefers_sites_that_hold_the_motif():
    sites = pd.concat([PEAKS, PEAKS.assign(summit=PEAKS.summit + 500)])
    options = {"logit": lambda table: np.zeros(len(table)), "held_out": np.zeros(len(LOOPS))}
    prior = DistancePrior.fit(LOOPS, GENOME, WINDOWS, sites=sites, motifs=(MOTIF,), **options)
    scanned = make_candidates(sites=sites, max_distance=8_000)
    samples = Samples.from_regions("pairs", scanned, ReferenceData(GENOME))
    zeros = np.zeros(len(scanned))
    logits = DistancePrior.from_state(prior.to_state()).correct_logits(zeros, samples)
    called = is_called(scanned, LOOPS)
    assert np.array_equal(logits, prior.correct_logits(zeros, samples))
    assert (
        compute_auc(called, logits)
        > compute_auc(called, prior.compute_distance_log_odds(compute_pair_distances(scanned))) + 0.1
    )


@pytest.mark.parametrize("sites", [None, PEAKS.iloc[:0]])
def test_a_prior_without_sites_is_finite(sites):
    options = {"logit": lambda table: np.zeros(len(table)), "held_out": np.zeros(len(LOOPS))}
    prior = DistancePrior.fit(LOOPS, GENOME, WINDOWS, sites=sites, motifs=(), **options)
    assert np.isfinite(prior.compute_distance_log_odds(np.array([0, 1_000, 10**9]))).all()
