"""`extrusion` features: the sites at a pair's two anchors, and the sites between them that compete or block.

A *channel* is one track's peak values, or occupancy from sequence. An anchor is described once as a left
anchor, for which forward sites face inward, and once as a right anchor. A pair's features treat its two ends
alike, so they do not change when the genome is reverse-complemented.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from loopcast.core.intervals import expand_ranges
from loopcast.core.jit import jit
from loopcast.core.odds import sigmoid
from loopcast.core.types import Floats, Ints, Mask
from loopcast.motifs.sites import NO_MOTIF_LOG_ODDS, Sites

LEFT = 0
RIGHT = 1
RING_WIDTH = 5_000  # bp beyond an anchor's radius in which neighbouring sites count
_OCCUPANCY_PRIORITY = 3.0  # so that an anchor is centred on its motif, not on a broad peak beside it
_TRACK_PSEUDOCOUNT = 0.05  # of the median peak
_OCCUPANCY_PSEUDOCOUNT = 0.003
_BETWEEN_PSEUDOCOUNT = 0.3
_REFERENCE_DISTANCE = 100_000  # bp
_DISTANCE_KNOTS = (-1.5, 0.0, 1.2)  # in ln(distance / _REFERENCE_DISTANCE)


def count_anchor_features(track_count: int) -> int:
    """Return the number of columns of `SiteIndex.compute_anchor_features`."""
    return 6 * (track_count + 1) + 3


def find_local_maxima(positions: Ints, strengths: Floats, radius: int) -> Mask:
    """Return whether each of the sorted `positions` has no stronger one within `radius` bp."""
    rows, neighbour_rows = expand_ranges(
        np.searchsorted(positions, positions - radius),
        np.searchsorted(positions, positions + radius, "right"),
    )
    is_maximum = np.ones(len(positions), np.bool_)
    is_maximum[rows[strengths[neighbour_rows] > strengths[rows]]] = False
    return is_maximum


@dataclass(frozen=True, eq=False)
class SiteIndex:
    """The sites of one stretch of a chromosome. An anchor comprises the sites within `radius` bp of it."""

    sites: Sites
    radius: int

    @cached_property
    def _cumulative_channels(self) -> Floats:
        """Prefix sums, shape (2, site_count + 1, channel_count), of forward and of reverse sites."""
        channels = np.column_stack([self.sites.signals, self.sites.occupancies])
        forward_fractions = (self.sites.strands[:, None] + 1) / 2  # an unoriented peak counts half each way
        cumulative = np.zeros((2, len(channels) + 1, channels.shape[1]))
        np.cumsum(channels * forward_fractions, axis=0, out=cumulative[LEFT, 1:])
        np.cumsum(channels * (1 - forward_fractions), axis=0, out=cumulative[RIGHT, 1:])
        return cumulative

    def sum_channels(self, first_positions: Ints, last_positions: Ints) -> Floats:
        """Sum each channel by strand over closed intervals; shape (2, interval_count, channel_count)."""
        first_rows = np.searchsorted(self.sites.positions, first_positions)
        end_rows = np.maximum(np.searchsorted(self.sites.positions, last_positions, "right"), first_rows)
        return np.asarray(self._cumulative_channels[:, end_rows] - self._cumulative_channels[:, first_rows])

    def find_anchors(self, min_log_odds: float) -> Ints:
        """Return the sorted positions of the eligible sites that are the strongest within `radius`.

        With tracks, the sites that hold a peak are eligible; without, those that reach `min_log_odds`.
        """
        has_tracks = self.sites.signals.shape[1] > 0
        eligible = self.sites.take(
            self.sites.signals.any(axis=1) if has_tracks else self.sites.log_odds >= min_log_odds
        )
        strengths = np.log1p(eligible.signals).sum(axis=1) + _OCCUPANCY_PRIORITY * eligible.occupancies
        return eligible.positions[find_local_maxima(eligible.positions, strengths, self.radius)]

    def compute_anchor_features(self, positions: Ints) -> Floats:
        """Describe each position as a left and a right anchor; shape (2, position_count, feature_count)."""
        inward = self.sum_channels(positions - self.radius, positions + self.radius)
        outward = inward[::-1]
        ring_radius = self.radius + RING_WIDTH
        ring = self.sum_channels(positions - ring_radius, positions + ring_radius) - inward
        pseudocounts = np.append(
            np.full(self.sites.signals.shape[1], _TRACK_PSEUDOCOUNT), _OCCUPANCY_PSEUDOCOUNT
        )
        totals = [
            inward + pseudocounts,
            inward + 10 * pseudocounts,
            outward + pseudocounts,
            inward + outward + pseudocounts,
            inward + outward + 10 * pseudocounts,
            ring + 5 * pseudocounts,
        ]
        central_sites = _describe_central_sites(*self.sites[:4], positions, self.radius)
        return np.concatenate([np.log(np.concatenate(totals, axis=2)), central_sites], axis=2)


@jit()
def _describe_central_sites(
    site_positions: Ints, strands: Ints, motif_scores: Floats, log_odds: Floats, positions: Ints, radius: int
) -> Floats:
    """Describe the site at each position, or else the most occupied within `radius`; shape (2, n, 3).

    The columns are whether the site faces inward, its motif score if it does, and its log odds.
    """
    features = np.zeros((2, len(positions), 3))
    features[:, :, 2] = NO_MOTIF_LOG_ODDS
    for index, position in enumerate(positions):
        best = -1
        for row in range(np.searchsorted(site_positions, position - radius), len(site_positions)):
            if site_positions[row] > position + radius:
                break
            if site_positions[row] == position:
                best = row
                break
            if best < 0 or log_odds[row] > log_odds[best]:
                best = row
        if best >= 0 and strands[best] != 0:
            side = LEFT if strands[best] > 0 else RIGHT
            features[side, index, 0] = 1
            features[side, index, 1] = motif_scores[best]
            features[:, index, 2] = max(log_odds[best], NO_MOTIF_LOG_ODDS)
    return features


@jit()
def _summarize_between(probabilities: Floats, first_rows: Ints, end_rows: Ints) -> tuple[Floats, Floats]:
    """Summarize the anchors in `first_rows[i]:end_rows[i]` for each pair.

    Parameters
    ----------
    probabilities : float array, shape (2, anchor_count), of being a left and a right anchor

    Returns
    -------
    moments : shape (3, 2, pair_count), the sum, the sum of squares and the maximum, by side
    extremes : shape (2, pair_count), the minimum and maximum of the running sum of left minus right
    """
    moments = np.zeros((3, 2, len(first_rows)))
    extremes = np.zeros((2, len(first_rows)))
    state = np.zeros(8)
    next_row = 0
    for pair in range(len(first_rows)):
        # Consecutive pairs with one left anchor extend the previous range.
        if pair == 0 or first_rows[pair] != first_rows[pair - 1] or end_rows[pair] < next_row:
            state[:] = 0
            next_row = first_rows[pair]
        while next_row < end_rows[pair]:
            for side in range(2):
                probability = probabilities[side, next_row]
                state[side] += probability
                state[2 + side] += probability**2
                state[4 + side] = max(state[4 + side], probability)
            state[6] = min(state[6], state[LEFT] - state[RIGHT])
            state[7] = max(state[7], state[LEFT] - state[RIGHT])
            next_row += 1
        for side in range(2):
            for moment in range(3):
                moments[moment, side, pair] = state[2 * moment + side]
            extremes[side, pair] = state[6 + side]
    return moments, extremes


@dataclass(frozen=True, eq=False)
class Anchors:
    """Positions with their features and their log odds of anchoring any loop.

    Attributes
    ----------
    positions : int64 array, shape (anchor_count,)
    features : float array, shape (2, anchor_count, feature_count), as a left and as a right anchor
    log_odds : float array, shape (2, anchor_count)
    """

    positions: Ints
    features: Floats
    log_odds: Floats


def compute_pair_features(index: SiteIndex, competitors: Anchors, ends: Anchors, rows: Ints) -> Floats:
    """Compute the features of pairs, other than the sums of their anchors' own features.

    Parameters
    ----------
    index : the sites along all the pairs
    competitors : the anchors of `index`, sorted by position
    ends : the positions that are paired
    rows : int array, shape (2, pair_count), each pair's left and right index into `ends`

    Returns
    -------
    float64 array, shape (feature_count, pair_count)
    """
    left_positions, right_positions = ends.positions[rows]
    sides = np.array([[LEFT], [RIGHT]])
    log_odds = ends.log_odds[sides, rows]
    end_probabilities = sigmoid(ends.log_odds)
    probabilities = end_probabilities[sides, rows] + 1e-12
    log_probabilities = np.log(probabilities)
    log_distances = np.log(
        np.maximum(right_positions - left_positions, 2 * index.radius) / _REFERENCE_DISTANCE
    )

    first_positions = left_positions + index.radius + 1
    last_positions = right_positions - index.radius - 1
    (sums, squares, maxima), (lowest, highest) = _summarize_between(
        sigmoid(competitors.log_odds),
        np.searchsorted(competitors.positions, first_positions),
        np.searchsorted(competitors.positions, last_positions, "right"),
    )
    log_total = np.log(sums.sum(axis=0) + _BETWEEN_PSEUDOCOUNT)
    # The surplus of opposing anchors that each end meets on its way to the other, and of aligned ones.
    balances = np.stack([np.zeros_like(lowest), sums[LEFT] - sums[RIGHT]])
    opposing = balances - lowest
    aligned = highest - balances
    by_side = [
        log_odds,
        log_probabilities,
        end_probabilities[sides[::-1], rows],
        np.log(sums + _BETWEEN_PSEUDOCOUNT),
        np.sqrt(sums),
        maxima,
        np.log(squares + 0.1),
        log_probabilities - np.log(probabilities + sums),
        log_probabilities - np.log(probabilities + maxima),
        opposing,
        np.log(opposing + _BETWEEN_PSEUDOCOUNT),
        np.log(aligned + _BETWEEN_PSEUDOCOUNT),
    ]
    channels_between = np.log(index.sum_channels(first_positions, last_positions) + _BETWEEN_PSEUDOCOUNT)
    return np.stack(
        [
            log_distances,
            *(np.maximum(log_distances - knot, 0) for knot in _DISTANCE_KNOTS),
            *(values[LEFT] + values[RIGHT] for values in by_side),
            log_total,
            log_total * log_distances,
            log_total * log_probabilities.sum(axis=0),
            log_distances * log_odds.sum(axis=0),
            log_probabilities[LEFT] * log_probabilities[RIGHT],
            log_odds.min(axis=0),
            *channels_between.sum(axis=0).T,
        ]
    )
