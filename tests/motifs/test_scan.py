import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopcast.core.motif import Motif
from loopcast.core.sequences import Sequences, reverse_complement, to_codes, to_text
from loopcast.core.state import add_state_prefix
from loopcast.motifs.genome import FLANK_LENGTH, HIT_P_VALUE, find_chromosome_hits, find_hits_in_intervals
from loopcast.motifs.matrix import (
    compute_log_odds_matrix,
    compute_score_threshold,
    compute_significance,
    deserialize_motifs,
    serialize_motifs,
)
from loopcast.motifs.scan import find_best_matches, find_hits, find_strongest_match
from support.genomes import MemoryGenome
from support.planted_loops import CONSENSUS, MOTIF


def make_random_motif(width):
    return Motif("random", np.random.default_rng(width).dirichlet(np.ones(4), width))


def find_matches_reference(text, motif):
    bits = compute_log_odds_matrix(motif)
    matches = []
    for start in range(len(text) - motif.width + 1):
        kmer = text[start : start + motif.width]
        if "N" not in kmer:
            for strand, oriented_kmer in enumerate(
                [kmer, kmer[::-1].translate(str.maketrans("ACGT", "TGCA"))]
            ):
                matches.append(
                    (start, strand, sum(bits[i, "ACGT".index(base)] for i, base in enumerate(oriented_kmer)))
                )
    return matches


@given(st.text("ACGTACGTN", max_size=50), st.integers(1, 13), st.integers(-12, 3))
def test_hits_match_the_definition(text, width, min_score):
    motif = make_random_motif(width)
    expected = [match for match in find_matches_reference(text, motif) if match[2] >= min_score]
    assert list(zip(*find_hits(to_codes(text), motif, min_score), strict=True)) == expected


@given(st.lists(st.text("ACGTACGTN", max_size=40), max_size=4), st.integers(1, 13))
def test_best_matches_match_the_definition(texts, width):
    motif = make_random_motif(width)
    scores, starts = find_best_matches(Sequences.from_strings(texts), motif)
    for (row, text), strand in itertools.product(enumerate(texts), (0, 1)):
        strand_scores = {
            start: score
            for start, match_strand, score in find_matches_reference(text, motif)
            if match_strand == strand
        }
        assert scores[row, strand] == max(strand_scores.values(), default=-np.inf)
        assert not strand_scores or strand_scores[starts[row, strand]] == scores[row, strand]


def test_long_sequences_match_the_definition():
    text = to_text(np.random.default_rng(0).integers(4, size=4_500).astype(np.uint8))
    motif = make_random_motif(7)
    expected = find_matches_reference(text, motif)
    assert list(zip(*find_hits(to_codes(text), motif, -99), strict=True)) == expected
    assert find_best_matches(Sequences.from_strings([text]), motif)[0].max() == max(m[2] for m in expected)


def test_the_most_central_of_equal_matches_is_chosen():
    text = CONSENSUS + "A" * 30 + to_text(reverse_complement(to_codes(CONSENSUS))) + "A" * 40 + CONSENSUS
    hit = find_strongest_match(Sequences.from_strings([text]), MOTIF)
    assert (hit.start[0], hit.strand[0]) == (44, 1)


def test_significance_and_threshold_match_kmer_enumeration():
    motif = make_random_motif(5)
    scores = compute_log_odds_matrix(motif)[
        np.arange(5), np.array(list(itertools.product(range(4), repeat=5)))
    ].sum(axis=1)
    assert 10 ** -compute_significance(motif, scores) == pytest.approx([(scores >= s).mean() for s in scores])
    assert 0.005 < (scores >= compute_score_threshold(motif, 0.01)).mean() <= 0.01
    assert compute_score_threshold(motif, 1e-9) == scores.max()
    assert compute_significance(motif, np.array([-np.inf])) == pytest.approx(0)


class CountingGenome(MemoryGenome):
    bases_read = 0

    def read_codes(self, chrom, start, end):
        self.bases_read += end - start
        return super().read_codes(chrom, start, end)


def test_only_requested_tiles_are_scanned_and_each_once():
    codes = np.random.default_rng(0).integers(4, size=2_000_000).astype(np.uint8)
    planted_starts = [0, 499_995, 1_000_000, len(codes) - MOTIF.width]
    for start in planted_starts:
        codes[start : start + MOTIF.width] = reverse_complement(to_codes(CONSENSUS))
    genome = CountingGenome({"c": codes})
    find_hits_in_intervals(genome, "c", [MOTIF], np.array([600_000]), np.array([700_000]))
    assert genome.bases_read < 600_000
    find_chromosome_hits(genome, "c", [MOTIF])
    (hits,) = find_chromosome_hits(genome, "c", [Motif("a copy", MOTIF.probabilities.copy())])
    assert genome.bases_read < 2_010_000
    starts = hits.centre - MOTIF.width // 2
    assert (
        starts.tolist() == find_hits(codes, MOTIF, compute_score_threshold(MOTIF, HIT_P_VALUE)).start.tolist()
    )
    assert [
        to_text(row[FLANK_LENGTH:-FLANK_LENGTH]) for row in hits.bases[np.isin(starts, planted_starts)]
    ] == [CONSENSUS] * 4


def test_motifs_are_found_in_a_nested_state():
    motifs = (MOTIF, make_random_motif(5))
    for restored, motif in zip(
        deserialize_motifs(add_state_prefix("a", add_state_prefix("b", serialize_motifs(motifs)))),
        motifs,
        strict=True,
    ):
        assert restored.name == motif.name and np.array_equal(restored.probabilities, motif.probabilities)
    assert deserialize_motifs({"other": 1}) == ()
