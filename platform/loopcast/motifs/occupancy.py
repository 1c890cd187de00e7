"""The probability that a motif hit is a loop anchor, as a weight matrix for `motif` features.

A ridge logistic regression on the bases of a hit and its flanks corrects the motif's own score. Being a
matrix, it can score bare sequences, which `SiteModel` cannot, and it is part of the stored form of `motif`
models.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from loopcast.core.motif import Motif
from loopcast.core.sequences import N, Sequences
from loopcast.core.state import State
from loopcast.core.types import Codes, Floats, Ints, Mask
from loopcast.motifs.genome import FLANK_LENGTH, GenomeHits
from loopcast.motifs.logistic import fit_log_odds_correction
from loopcast.motifs.matrix import compute_log_odds_matrix, deserialize_motifs, serialize_motifs
from loopcast.motifs.scan import find_best_matches

_PRIOR_SLOPE = 0.4  # log odds per bit of the motif's score, before correction
_PENALTY = 25.0
_CLUSTER_GAP = 300  # bp; closer hits share an anchor, so only the best is a training example
_MAX_HIT_COUNT = 40_000  # of training examples
MIN_LOG_ODDS = -20.0  # of a sequence that has no match


class OccupancyExamples(NamedTuple):
    """Hits' bases, shape (hit_count, width + 2 * FLANK_LENGTH), and whether each hit lies in an anchor."""

    bases: Codes
    is_anchor: Mask

    @classmethod
    def from_hits(cls, hits: GenomeHits, is_eligible: Mask, starts: Ints, ends: Ints) -> Self:
        """Label the best eligible hit of each cluster by the anchors [starts, ends) of its chromosome."""
        rows = np.flatnonzero(is_eligible)
        clusters = np.cumsum(np.diff(hits.centre[rows], prepend=0) > _CLUSTER_GAP)
        order = np.lexsort((-hits.score[rows], clusters))
        rows = rows[order[np.unique(clusters[order], return_index=True)[1]]]
        return cls(hits.bases[rows], is_inside_intervals(hits.centre[rows], starts, ends))


def is_inside_intervals(points: Ints, starts: Ints, ends: Ints) -> Mask:
    """Return whether each of `points` lies in any of the half-open intervals, which may overlap."""
    return np.searchsorted(np.sort(starts), points, "right") > np.searchsorted(np.sort(ends), points, "right")


@dataclass(frozen=True)
class Occupancy:
    """A motif extended by its flanks. Its score in bits plus `offset` is the log2 odds of being an anchor."""

    motif: Motif
    offset: float

    @classmethod
    def fit(cls, motif: Motif, examples: Sequence[OccupancyExamples]) -> Self:
        """Fit to the pooled `examples`. With few of them, the result stays close to `motif`."""
        empty = OccupancyExamples(
            np.empty((0, motif.width + 2 * FLANK_LENGTH), np.uint8), np.empty(0, np.bool_)
        )
        bases, is_anchor = map(np.concatenate, zip(empty, *examples, strict=True))
        stride = len(is_anchor) // _MAX_HIT_COUNT + 1
        bases = bases[::stride]
        is_anchor = is_anchor[::stride]
        prior = np.pad(_PRIOR_SLOPE * compute_log_odds_matrix(motif), ((FLANK_LENGTH, FLANK_LENGTH), (0, 0)))
        one_hot = np.vstack([np.eye(N), np.full(N, 1 / N)])[bases].reshape(len(bases), prior.size)
        prior_log_odds = one_hot @ prior.ravel()
        intercept = np.log((is_anchor.sum() + 1) / ((~is_anchor).sum() + 1)) - prior_log_odds[
            is_anchor
        ].sum() / max(is_anchor.sum(), 1)
        correction = fit_log_odds_correction(one_hot, is_anchor, prior_log_odds + intercept, _PENALTY)
        odds = np.exp(prior + correction[1:].reshape(prior.shape))
        offset = (intercept + correction[0] + np.log(odds.mean(axis=1)).sum()) / np.log(2)
        return cls(Motif(motif.name, odds / odds.sum(axis=1, keepdims=True)), float(offset))

    def score_hits(self, bases: Codes) -> Floats:
        """Return the log odds of hits from `GenomeHits.bases`. An N counts as the mean of the four bases."""
        bits = compute_log_odds_matrix(self.motif)
        bits = np.column_stack([bits, bits.mean(axis=1)])
        return self._convert_to_log_odds(bits[np.arange(self.motif.width), bases].sum(axis=1))

    def score_sequences(self, sequences: Sequences) -> Floats:
        """Return the log odds of each sequence's best match on each strand, shape (sequence_count, 2)."""
        return self._convert_to_log_odds(find_best_matches(sequences, self.motif)[0])

    def _convert_to_log_odds(self, bits: Floats) -> Floats:
        return np.asarray(
            np.maximum((bits.astype(np.float64) + self.offset) * np.log(2), MIN_LOG_ODDS), np.float32
        )


def serialize_occupancies(occupancies: Sequence[Occupancy]) -> State:
    """Return the stored form of `occupancies`."""
    matrices = (
        serialize_motifs([occupancy.motif for occupancy in occupancies], "occupancy") if occupancies else {}
    )
    return matrices | {"occupancy_offsets": [occupancy.offset for occupancy in occupancies]}


def deserialize_occupancies(state: State) -> tuple[Occupancy, ...]:
    """Restore the result of `serialize_occupancies`."""
    return tuple(
        map(Occupancy, deserialize_motifs(state, "occupancy"), state["occupancy_offsets"], strict=True)
    )
