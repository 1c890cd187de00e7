from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopcast.core.cached_genome import CachedGenome
from loopcast.core.intervals import PAIR_COLUMNS, compute_pair_distances
from loopcast.core.motif import Motif
from loopcast.core.odds import sigmoid
from loopcast.core.reference import ReferenceData
from loopcast.core.samples import Samples
from loopcast.core.sequences import reverse_complement, to_codes, to_text
from loopcast.core.state import FeatureCache
from loopcast.evaluation.loop_ranking import match_called_loops
from loopcast.features.extrusion import _summarize_between
from loopcast.models.loops.fitting import fit_extrusion
from loopcast.models.loops.rules import RuleControl, RuleScorer
from loopcast.models.loops.scorer import ExtrusionScorer
from loopcast.motifs.site_training import get_whole_chromosomes
from loopcast.motifs.sites import SiteModel
from support.bound_loops import ANCHOR_WIDTH, MAX_DISTANCE, BoundLoops, simulate_bound_loops
from support.genomes import MemoryGenome
from support.planted_loops import CONSENSUS, MOTIF


@pytest.fixture(scope="module")
def simulation():
    return simulate_bound_loops()


@pytest.fixture(scope="module")
def reference(simulation):
    return simulation.make_reference(["factor", "noise"])


def fit_on_chr1(data, reference, motifs=(MOTIF,)):
    scorer = fit_extrusion(data, reference, motifs, get_whole_chromosomes(reference.genome, ["chr1"]))
    return ExtrusionScorer.from_state(scorer.to_state())


def scan_chr2(scorer, reference, loops, window_width=ANCHOR_WIDTH):
    """Return the candidates of chr2, the best first, with `is_loop` and `probability`."""
    length = reference.genome.lengths["chr2"]
    pairs = scorer.score_candidates(reference, "chr2", 0, length, window_width, MAX_DISTANCE)
    is_loop = np.isin(np.arange(len(pairs)), match_called_loops(pairs, loops)[0])
    pairs = pairs.assign(is_loop=is_loop, probability=sigmoid(pairs["score"]))
    return pairs.sort_values("score", ascending=False, ignore_index=True)


def score_pairs(scorer, pairs, reference):
    return scorer.score(Samples.from_regions("pairs", pairs[PAIR_COLUMNS], reference))


@pytest.fixture(scope="module")
def scorer(simulation, reference):
    return fit_on_chr1(simulation.make_training_data(), reference)


@pytest.fixture(scope="module")
def candidates(scorer, reference, simulation):
    return scan_chr2(scorer, reference, simulation.loops)


def test_held_out_loops_rank_first_with_calibrated_probabilities(candidates, simulation):
    loop_count = (simulation.loops["chrom1"] == "chr2").sum()
    assert candidates["is_loop"][:loop_count].mean() > 0.75
    assert candidates["probability"].sum() == pytest.approx(loop_count, rel=0.15)


def test_sequence_alone_is_calibrated_though_it_cannot_tell_bound_motifs(simulation):
    reference = simulation.make_reference([])
    pairs = scan_chr2(fit_on_chr1(simulation.make_training_data(), reference), reference, simulation.loops)
    best = pairs[:400]
    assert 0.15 < best["is_loop"].mean() < 0.4
    assert best["probability"].mean() == pytest.approx(best["is_loop"].mean(), abs=0.1)


def test_loops_at_random_positions_give_no_confident_prediction(simulation, reference):
    loops = simulation.loops.copy()
    shifts = np.random.default_rng(0).integers(0, 50_000, len(loops))
    loops[["start1", "end1", "start2", "end2"]] += shifts[:, None]
    pairs = scan_chr2(fit_on_chr1(simulation.make_training_data(loops), reference), reference, loops)
    assert pairs["probability"].max() < 0.2


def test_binned_loops_are_placed_on_the_sites_inside_their_bins(simulation, reference):
    binned = simulation.loops.copy()
    for side in "12":
        binned[f"start{side}"] = (binned[f"start{side}"] + ANCHOR_WIDTH // 2) // 3_000 * 3_000
        binned[f"end{side}"] = binned[f"start{side}"] + 3_000
    scorer = fit_on_chr1(simulation.make_training_data(binned, 3_000), reference)
    assert scan_chr2(scorer, reference, simulation.loops, 3_000)["is_loop"][:100].mean() > 0.8


def test_peaks_need_no_motif(simulation, reference):
    rng = np.random.default_rng(1)
    codes = {
        chrom: rng.integers(4, size=length, dtype=np.uint8)
        for chrom, length in reference.genome.lengths.items()
    }
    reference = replace(reference, genome=MemoryGenome(codes))
    scorer = fit_on_chr1(simulation.make_training_data(), reference, motifs=())
    pairs = scan_chr2(scorer, reference, simulation.loops)
    assert scorer.site_model.motif is None
    assert pairs["is_loop"][:300].mean() > 3 * pairs["is_loop"].mean()


@pytest.mark.parametrize("is_mirrored", [False, True])
def test_a_discovered_motif_faces_inward(simulation, reference, is_mirrored):
    loops = simulation.loops
    if is_mirrored:  # join each reverse site to the following forward one
        pairs = zip(loops[:-1].itertuples(), loops[1:].itertuples(), strict=True)
        rows = [(*first[4:], *second[1:4]) for first, second in pairs if first.end2 < second.start1]
        loops = pd.DataFrame(rows, columns=PAIR_COLUMNS)
    motif = fit_on_chr1(simulation.make_training_data(loops), reference, motifs=()).site_model.motif
    expected = to_text(reverse_complement(to_codes(CONSENSUS))) if is_mirrored else CONSENSUS
    assert expected[2:-2] in motif.name


def test_the_rules_do_not_depend_on_the_strand_of_the_given_motif(simulation):
    samples = Samples.from_regions("pairs", simulation.loops, ReferenceData(simulation.genome))
    scores = []
    for motif in (MOTIF, Motif("reversed", MOTIF.probabilities[::-1, ::-1].copy())):
        control = RuleControl("convergent", (motif,), simulation.make_training_data())
        scores.append(control.fit(samples, control.grid, FeatureCache())[0].score(samples))
    np.testing.assert_allclose(*scores)


def test_a_score_does_not_depend_on_the_other_samples_or_on_window_placement(scorer, reference, candidates):
    pairs = candidates[::400]
    np.testing.assert_allclose(score_pairs(scorer, pairs, reference), pairs["score"], atol=1e-6)
    loop = candidates[:1]
    swapped = loop[PAIR_COLUMNS[3:] + PAIR_COLUMNS[:3]].set_axis(PAIR_COLUMNS, axis=1)
    swapped[["start1", "end1", "start2", "end2"]] += 200
    np.testing.assert_allclose(score_pairs(scorer, swapped, reference), loop["score"], atol=1e-6)


def test_only_the_input_regions_affect_a_score(scorer, reference, candidates):
    pair = candidates[5:6]
    (region,) = scorer.get_input_regions(Samples.from_regions("pairs", pair, reference)).itertuples()
    codes = np.full(reference.genome.lengths["chr2"], 4, np.uint8)
    codes[region.start : region.end] = reference.genome.fetch("chr2", region.start, region.end)
    masked = replace(reference, genome=MemoryGenome({"chr2": codes}))
    np.testing.assert_allclose(score_pairs(scorer, pair, masked), pair["score"], atol=1e-6)


def test_the_reverse_complement_has_the_same_scores(scorer, simulation, candidates):
    codes = simulation.genome.chromosomes["chr2"]
    length = len(codes)
    peaks = {
        name: table.assign(
            start=length - table["end"], end=length - table["start"], summit=length - 1 - table["summit"]
        )
        for name, table in simulation.peaks.items()
    }
    mirrored = BoundLoops(MemoryGenome({"chr2": reverse_complement(codes)}), simulation.loops, peaks)
    pairs = scan_chr2(scorer, mirrored.make_reference(["factor", "noise"]), simulation.loops)
    np.testing.assert_allclose(pairs["score"], candidates["score"], atol=1e-4)


def test_training_regions_exclude_the_anchors_of_a_held_out_block(simulation):
    data = simulation.make_training_data()
    loops = data.loops
    is_training = (loops["chrom1"] == "chr1") & ((loops["end2"] < 500_000) | (loops["start1"] > 900_000))
    regions = data.find_training_regions(simulation.genome, np.flatnonzero(is_training))
    assert regions["chrom"].tolist() == ["chr1", "chr1"]
    assert 440_000 < regions["end"][0] < 520_000
    assert 880_000 < regions["start"][1] < 960_000


def test_the_labels_of_held_out_samples_do_not_affect_a_fit(simulation, reference):
    data = simulation.make_training_data()
    is_training = np.arange(len(data.loops)) % 5 > 0
    first, second = (
        fit_on_chr1(replace(data, loops=loops).hold_out_other_samples(np.flatnonzero(is_training)), reference)
        for loops in (data.loops, data.loops[is_training])
    )
    np.testing.assert_array_equal(first.pair_weights, second.pair_weights)
    assert scan_chr2(first, reference, data.loops)["is_loop"][:100].mean() > 0.9


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 8)), max_size=12))
def test_summaries_between_anchors_match_the_definition(ranges):
    probabilities = np.random.default_rng(0).random((2, 8))
    first_rows, end_rows = np.array(ranges, np.int64).reshape(-1, 2).T.copy()
    moments, extremes = _summarize_between(probabilities, first_rows, end_rows)
    for pair, (first_row, end_row) in enumerate(ranges):
        between = probabilities[:, first_row:end_row]
        balances = np.append(0, np.cumsum(between[0] - between[1]))
        expected = [between.sum(axis=1), (between**2).sum(axis=1), between.max(axis=1, initial=0)]
        np.testing.assert_allclose(moments[:, :, pair], expected)
        np.testing.assert_allclose(extremes[:, pair], [balances.min(), balances.max()], atol=1e-12)


def test_the_formula_control_matches_xi_and_beer(simulation):
    reference = simulation.make_reference()
    scorer = RuleScorer("formula", SiteModel.from_motif(MOTIF), ("factor",))
    scorer = scorer.fit_mean_signal(reference, get_whole_chromosomes(reference.genome, ["chr2"]))
    peaks = simulation.peaks["factor"].query("chrom == 'chr2'")
    probabilities = (peaks["value"] / (peaks["value"] + 8.5 * peaks["value"].mean())).to_numpy()
    summits = peaks["summit"].to_numpy()
    is_forward = reference.genome.chromosomes["chr2"][summits - 7] == 1
    is_forward &= reference.genome.chromosomes["chr2"][summits - 5] == 0
    rows = []
    expected = []
    for left, right in zip(*np.triu_indices(8, 1), strict=True):
        rows.append(
            ("chr2", summits[left] - 300, summits[left] + 200, "chr2", summits[right] - 9, summits[right] + 9)
        )
        weight = (1 if is_forward[left] else 1 / 3) * (1 / 3 if is_forward[right] else 1)
        passage = np.prod(1 - probabilities[left + 1 : right])
        expected.append(weight * probabilities[left] * probabilities[right] * passage)
    actual = score_pairs(scorer, pd.DataFrame(rows, columns=PAIR_COLUMNS), reference)
    np.testing.assert_allclose(np.exp(actual), expected, rtol=1e-5)


def test_the_convergent_control_ranks_convergent_pairs_by_distance(simulation):
    loops = simulation.loops[:40]
    scorer = RuleScorer("convergent", SiteModel.from_motif(MOTIF))
    scores = score_pairs(scorer, loops, ReferenceData(simulation.genome))
    np.testing.assert_allclose(np.exp(scores) * compute_pair_distances(loops), 1, atol=0.05)
    tandem = loops.assign(start2=loops["start1"].max(), end2=loops["end1"].max())[:5]
    assert score_pairs(scorer, tandem, ReferenceData(simulation.genome)).max() < scores.min()


@pytest.mark.parametrize(
    ("start", "end"), [(-5, 10), (249_990, 250_000), (249_999, 750_001), (1_752_000, 1_753_000)]
)
def test_a_cached_genome_reads_the_same_bases(simulation, start, end):
    expected = simulation.genome.fetch("chr1", start, end)
    np.testing.assert_array_equal(CachedGenome(simulation.genome).fetch("chr1", start, end), expected)
