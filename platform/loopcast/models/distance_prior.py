"""The correction of model logits for the class ratio and distance decay that negative sampling removed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from loopcast.core.genome import Genome
from loopcast.core.intervals import PAIR_COLUMNS, compute_midpoints, compute_pair_distances, make_region_pairs
from loopcast.core.motif import Motif
from loopcast.core.reference import ReferenceData
from loopcast.core.samples import Samples
from loopcast.core.state import State
from loopcast.core.types import Floats, Ints, Mask
from loopcast.labels.pairs.anchoring import fit_anchoring, score_anchoring, score_held_out_anchoring
from loopcast.labels.pairs.candidates import find_candidate_centres, is_called
from loopcast.labels.pairs.windows import AnchorWindows, compute_window_centres
from loopcast.motifs.logistic import fit_log_odds_correction
from loopcast.motifs.occupancy import Occupancy, deserialize_occupancies, serialize_occupancies

_LOG2_BIN_EDGES = np.arange(4, 31, 0.25)  # of the distance bins, in log2 bp
_SMOOTHING_KERNEL = np.exp(-0.5 * (np.arange(-6, 7) / 1.5) ** 2)  # over neighbouring bins
_PSEUDOCOUNT = 0.2  # loops added to every bin, so that no distance has zero probability
_MAX_SCORED_CANDIDATE_COUNT = 20_000  # to fit the coefficients
_MIN_SLOPE = 0.05  # the model's logit never counts against a pair


@dataclass(frozen=True, eq=False)
class DistancePrior:
    """A scan candidate's log odds of being a loop, as a sum of three terms.

    Attributes
    ----------
    knots, values : the term for distance, as log odds at increasing log2 distances in bp
    slope : the coefficient of the model's calibrated logit
    anchored : the coefficient of the log probability that both windows anchor any loop
    occupancies : the fits that give that probability, one for each motif
    """

    knots: Floats
    values: Floats
    slope: float = 1.0
    anchored: float = 0.0
    occupancies: tuple[Occupancy, ...] = ()

    @classmethod
    def fit(
        cls,
        loops: pd.DataFrame,
        genome: Genome,
        windows: AnchorWindows,
        *,
        sites: pd.DataFrame | None,
        motifs: Sequence[Motif],
        logit: Callable[[pd.DataFrame], Floats] | None = None,
        held_out: Floats | None = None,
    ) -> Self:
        """Fit the terms to the loops and scan candidates of the training chromosomes.

        Parameters
        ----------
        loops : DataFrame with chrom1 ... end2, the windows of the training positives
        sites, motifs : define the candidates; with neither, the anchors of `loops` are used
        logit : maps pairs of windows to the model's calibrated logits
        held_out : float array, shape (loop_count,), the loops' held-out logits, NaN where missing

        Without `logit` and `held_out`, only the distance term is fitted.
        """
        anchors = compute_window_centres(loops)
        is_reachable = np.zeros(len(loops), np.bool_)
        centres: dict[str, Ints] = {}
        for chrom, rows in loops.groupby("chrom1").indices.items():
            if sites is None and not motifs:
                centres[chrom] = anchors[rows].ravel()[
                    _select_one_per_window(anchors[rows].ravel(), windows.width)
                ]
            else:
                centres[chrom] = find_candidate_centres(genome, chrom, windows, sites, motifs)
            is_reachable[rows] = _has_nearby_centre(anchors[rows], centres[chrom], windows.width // 2).all(
                axis=1
            )
        distances = compute_pair_distances(loops)
        prior = cls._fit_distance_term(distances[is_reachable], centres)
        if logit is None or held_out is None or not (is_scored := is_reachable & np.isfinite(held_out)).any():
            return prior
        negatives, weight = _sample_candidates(centres, genome, windows, distances[is_scored])
        is_uncalled = ~is_called(negatives, loops)
        if not is_uncalled.any():
            return prior
        negatives = negatives[is_uncalled].reset_index(drop=True)
        table = pd.concat(
            [loops[PAIR_COLUMNS][is_scored].assign(label=1), negatives.assign(label=0)], ignore_index=True
        )
        samples = Samples.from_regions("pairs", table, ReferenceData(genome))
        anchoring = score_held_out_anchoring(loops, genome, motifs, samples.sequences)
        features = np.column_stack(
            [
                np.append(held_out[is_scored], logit(negatives)),
                anchoring[samples.first] + anchoring[samples.second],
            ]
        )
        weight = np.append(
            np.full(is_scored.sum(), is_reachable.sum() / is_scored.sum()), weight[is_uncalled]
        )
        prior = prior._fit_coefficients(features, compute_pair_distances(table), samples.label == 1, weight)
        return replace(prior, occupancies=fit_anchoring(loops, genome, motifs))

    @classmethod
    def _fit_distance_term(cls, distances: Ints, centres: dict[str, Ints]) -> Self:
        loop_counts = np.histogram(distances, 2**_LOG2_BIN_EDGES)[0]
        pair_counts = np.diff(
            [
                sum(np.searchsorted(positions, positions + 2**edge).sum() for positions in centres.values())
                for edge in _LOG2_BIN_EDGES
            ]
        )
        has_pairs = (pair_counts > 0) | (pair_counts.sum() == 0)
        loop_counts, pair_counts = (
            np.convolve(counts, _SMOOTHING_KERNEL, "same") for counts in (loop_counts, pair_counts)
        )
        odds = (loop_counts + _PSEUDOCOUNT) / (np.maximum(pair_counts - loop_counts, 0) + 1)
        return cls((_LOG2_BIN_EDGES[:-1] + _LOG2_BIN_EDGES[1:])[has_pairs] / 2, np.log(odds[has_pairs]))

    def _fit_coefficients(self, features: Floats, distances: Ints, is_loop: Mask, weight: Floats) -> Self:
        """Fit to pairs that represent `weight` candidates each. `features` holds logit and anchoring."""
        is_scored = np.isfinite(features[:, 0])
        features = features[is_scored]
        is_loop = is_loop[is_scored]
        weight = weight[is_scored]
        offsets = self.compute_distance_log_odds(distances[is_scored])
        intercept, slope_change, anchored = fit_log_odds_correction(
            features, is_loop, offsets + features[:, 0], 1.0, weight
        )
        if 1 + slope_change < _MIN_SLOPE:
            slope_change = _MIN_SLOPE - 1
            intercept, anchored = fit_log_odds_correction(
                features[:, 1:], is_loop, offsets + _MIN_SLOPE * features[:, 0], 1.0, weight
            )
        return replace(
            self, values=self.values + intercept, slope=1 + float(slope_change), anchored=float(anchored)
        )

    def compute_distance_log_odds(self, distances: Ints) -> Floats:
        """Return the distance term for `distances` in bp."""
        return np.asarray(np.interp(np.log2(np.maximum(distances, 1)), self.knots, self.values))

    def correct_logits(self, logits: Floats, candidates: Samples) -> Floats:
        """Convert the model's calibrated `logits` of `candidates` to their log odds of being loops."""
        candidates = candidates.drop_unused_sequences()
        windows = candidates.sequences
        first = candidates.first
        second = candidates.second
        assert windows.regions is not None
        centre = compute_midpoints(windows.regions)
        anchoring = self.anchored * score_anchoring(self.occupancies, windows)
        distance_log_odds = self.compute_distance_log_odds(np.abs(centre[second] - centre[first]))
        return np.asarray(self.slope * logits + anchoring[first] + anchoring[second] + distance_log_odds)

    def to_state(self) -> State:
        terms = {"knots": self.knots, "values": self.values, "slope": self.slope, "anchored": self.anchored}
        return terms | serialize_occupancies(self.occupancies)

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(
            state["knots"], state["values"], state["slope"], state["anchored"], deserialize_occupancies(state)
        )


def _select_one_per_window(positions: Ints, width: int) -> Ints:
    return np.unique(positions // width, return_index=True)[1]


def _has_nearby_centre(points: Ints, centres: Ints, radius: int) -> Mask:
    return np.searchsorted(centres, points + radius, "right") > np.searchsorted(centres, points - radius)


def _sample_candidates(
    centres: dict[str, Ints], genome: Genome, windows: AnchorWindows, distances: Ints
) -> tuple[pd.DataFrame, Floats]:
    """Sample candidates in the range of `distances`, and return them with the number that each represents.

    Each octave of distance gets draws in proportion to its loops, since the probable pairs are there.
    """
    rng = np.random.default_rng(0)
    tables = []
    weights = [np.empty(0)]
    octaves, loop_counts = np.unique(np.log2(np.maximum(distances, 1)).astype(np.int64), return_counts=True)
    for chrom, positions in centres.items():
        pairs = [np.empty((2, 0), np.int64)]
        for octave, draw_count in zip(
            octaves, loop_counts * _MAX_SCORED_CANDIDATE_COUNT // (len(distances) * len(centres)), strict=True
        ):
            low, high = (np.searchsorted(positions, positions + 2**edge) for edge in (octave, octave + 1))
            ends = np.cumsum(high - low)
            pair_count = int((high - low).sum())
            drawn = rng.choice(pair_count, min(draw_count, pair_count), replace=False)
            left = np.searchsorted(ends, drawn, "right")
            pairs.append(np.stack([left, high[left] - (ends[left] - drawn)]))
            weights.append(np.full(len(drawn), pair_count / max(len(drawn), 1)))
        tables.append(
            make_region_pairs(*(windows.make_windows(chrom, positions[rows]) for rows in np.hstack(pairs)))
        )
    return windows.make_pair_windows(pd.concat(tables, ignore_index=True), genome), np.concatenate(weights)
