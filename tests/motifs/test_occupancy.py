import numpy as np
import pytest

from loopcast.core.odds import sigmoid
from loopcast.core.sequences import Sequences, reverse_complement, to_codes
from loopcast.motifs.genome import FLANK_LENGTH
from loopcast.motifs.logistic import fit_log_odds_correction
from loopcast.motifs.occupancy import Occupancy, OccupancyExamples
from support.planted_loops import CONSENSUS, MOTIF


def test_correction_recovers_coefficients_from_weighted_rows():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(40_000, 1))
    prior_log_odds = rng.normal(size=40_000)
    labels = rng.random(len(features)) < sigmoid(prior_log_odds + 1.5 * features[:, 0] - 3)
    is_sampled = labels | (np.arange(len(labels)) % 4 == 0)
    coefficients = fit_log_odds_correction(
        features[is_sampled],
        labels[is_sampled],
        prior_log_odds[is_sampled],
        1.0,
        np.where(labels[is_sampled], 1.0, 4.0),
    )
    assert coefficients == pytest.approx([-3, 1.5], abs=0.1)


def test_a_predictive_flanking_base_is_learned_as_a_probability():
    rng = np.random.default_rng(0)
    bases = rng.integers(4, size=(6_000, MOTIF.width + 2 * FLANK_LENGTH)).astype(np.uint8)
    bases[:, FLANK_LENGTH:-FLANK_LENGTH] = to_codes(CONSENSUS)
    has_marker = bases[:, 5] == 2
    occupancy = Occupancy.fit(
        MOTIF, [OccupancyExamples(bases, rng.random(len(bases)) < np.where(has_marker, 0.6, 0.1))]
    )
    log_odds = occupancy.score_hits(bases)
    assert [sigmoid(log_odds[rows]).mean() for rows in (has_marker, ~has_marker)] == pytest.approx(
        [0.6, 0.1], abs=0.06
    )
    strand_log_odds = occupancy.score_sequences(
        Sequences.from_codes([bases[0], reverse_complement(bases[0])])
    )
    assert strand_log_odds[0, 0] == strand_log_odds[1, 1] == log_odds[0]
