"""A fitted `extrusion-ridge` model, whose score is the log odds that a scan's candidate is a loop."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from loopcast.core.input_regions import get_spanned_regions
from loopcast.core.intervals import expand_ranges, make_region_pairs
from loopcast.core.reference import ReferenceData
from loopcast.core.samples import Samples
from loopcast.core.state import FeatureCache, State, add_state_prefix, extract_substate
from loopcast.core.types import Floats, Ints
from loopcast.features.extrusion import LEFT, RIGHT, RING_WIDTH, Anchors, SiteIndex, compute_pair_features
from loopcast.labels.pairs.windows import AnchorWindows
from loopcast.models.base import InputRequirements
from loopcast.models.loops.spans import TRANS_LOG_ODDS, SpanGroup, find_best_inside, iter_span_groups
from loopcast.motifs.sites import SITE_CONTEXT, SiteModel

_PAIRS_PER_CHUNK = 20_000


def enumerate_pairs(positions: Ints, min_distance: int, max_distance: int) -> Ints:
    """Return the indices, shape (2, pair_count), of all pairs of sorted `positions` within the distances."""
    first_partners = np.searchsorted(positions, positions + min_distance)
    return np.stack(
        expand_ranges(first_partners, np.searchsorted(positions, positions + max_distance, "right"))
    )


@dataclass(frozen=True, eq=False)
class ExtrusionScorer:
    """Three logistic regressions in sequence: on sites, on anchors and on pairs.

    Attributes
    ----------
    site_model : SiteModel
    track_names : the tracks that the model reads, in channel order
    anchor_radius : int, bp
    min_site_log_odds : float, that a site needs to be a candidate when there are no tracks
    anchor_weights : float array, the weights of the anchor features and then an intercept
    pair_weights : float array, the weights of both anchors' summed features, of the pair features, and an
        intercept
    """

    site_model: SiteModel
    track_names: tuple[str, ...]
    anchor_radius: int
    min_site_log_odds: float
    anchor_weights: Floats
    pair_weights: Floats

    @property
    def requirements(self) -> InputRequirements:
        return InputRequirements(needs_genome=True, track_names=self.track_names)

    def get_input_regions(self, samples: Samples) -> pd.DataFrame:
        return get_spanned_regions(samples, self.anchor_radius + RING_WIDTH + SITE_CONTEXT)

    def index_sites(self, reference: ReferenceData, chrom: str, start: int, end: int) -> SiteIndex:
        """Index the sites that the anchors in [start, end) depend on."""
        margin = self.anchor_radius + RING_WIDTH
        sites = self.site_model.find_sites(reference, chrom, start - margin, end + margin, self.track_names)
        return SiteIndex(sites, self.anchor_radius)

    def score_anchors(self, index: SiteIndex, positions: Ints) -> Anchors:
        """Compute the features of `positions`, and their log odds of being a left and a right anchor."""
        features = index.compute_anchor_features(positions)
        return Anchors(positions, features, features @ self.anchor_weights[:-1] + self.anchor_weights[-1])

    def score_pairs(self, index: SiteIndex, competitors: Anchors, ends: Anchors, rows: Ints) -> Floats:
        """Return the log odds of pairs, shape (pair_count,). See `compute_pair_features`."""
        anchor_feature_count = ends.features.shape[2]
        end_scores = ends.features @ self.pair_weights[:anchor_feature_count]
        scores = end_scores[LEFT, rows[LEFT]] + end_scores[RIGHT, rows[RIGHT]] + self.pair_weights[-1]
        for start in range(0, len(scores), _PAIRS_PER_CHUNK):
            chunk = slice(start, start + _PAIRS_PER_CHUNK)
            features = compute_pair_features(index, competitors, ends, rows[:, chunk])
            scores[chunk] += self.pair_weights[anchor_feature_count:-1] @ features
        return np.asarray(scores)

    def score(self, samples: Samples, feature_cache: FeatureCache | None = None) -> Floats:
        """Score samples from their coordinates and `samples.reference`.

        A window stands for the candidate at its centre, or else for the best candidate inside it, so windows
        may have any width. A window without a candidate stands for its centre.
        """
        scores = np.full(len(samples), TRANS_LOG_ODDS)
        for group in iter_span_groups(samples):
            scores[group.sample_rows] = self._score_group(samples.reference, group)
        return scores

    def _score_group(self, reference: ReferenceData, group: SpanGroup) -> Floats:
        index = self.index_sites(reference, group.chrom, int(group.starts.min()), int(group.ends.max()))
        competitors = self.score_anchors(index, index.find_anchors(self.min_site_log_odds))
        centres = (group.starts + group.ends) // 2
        is_candidate = np.isin(centres, competitors.positions)
        positions = np.stack([centres, centres])
        for side in (LEFT, RIGHT):
            best_rows = find_best_inside(
                competitors.positions, competitors.log_odds[side], group.starts, group.ends
            )
            is_moved = (best_rows >= 0) & ~is_candidate
            positions[side, is_moved] = competitors.positions[best_rows[is_moved]]
        rows = group.window_rows + np.array([[0], [len(centres)]])
        return self.score_pairs(index, competitors, self.score_anchors(index, positions.ravel()), rows)

    def find_candidate_sites(
        self, reference: ReferenceData, chrom: str, start: int, end: int
    ) -> pd.DataFrame:
        """Return `position` and `strand` (+1, -1, or 0 without a motif) of the candidates in [start, end)."""
        index = self.index_sites(reference, chrom, start, end)
        positions = self._find_anchors(index, start, end)
        strands = index.sites.strands[np.searchsorted(index.sites.positions, positions)]
        return pd.DataFrame({"position": positions, "strand": strands})

    def score_candidates(
        self, reference: ReferenceData, chrom: str, start: int, end: int, window_width: int, max_distance: int
    ) -> pd.DataFrame:
        """Score all pairs of the candidates in [start, end), as a scan does, without reading their windows.

        Returns
        -------
        DataFrame of chrom1 ... end2 (windows of `window_width` bp) and `score`, the log odds of a loop
        """
        index = self.index_sites(reference, chrom, start, end)
        anchors = self.score_anchors(index, self._find_anchors(index, start, end))
        rows = enumerate_pairs(anchors.positions, window_width, max_distance)
        windows = AnchorWindows(window_width).make_windows(chrom, anchors.positions)
        pairs = make_region_pairs(windows.iloc[rows[LEFT]], windows.iloc[rows[RIGHT]])
        return pairs.assign(score=self.score_pairs(index, anchors, anchors, rows))

    def _find_anchors(self, index: SiteIndex, start: int, end: int) -> Ints:
        positions = index.find_anchors(self.min_site_log_odds)
        return positions[(positions >= start) & (positions < end)]

    def to_state(self) -> State:
        return {
            **add_state_prefix("sites", self.site_model.to_state()),
            "track_names": list(self.track_names),
            "anchor_radius": self.anchor_radius,
            "min_site_log_odds": self.min_site_log_odds,
            "anchor_weights": self.anchor_weights,
            "pair_weights": self.pair_weights,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Restore a scorer from `to_state`."""
        return cls(
            site_model=SiteModel.from_state(extract_substate("sites", state)),
            track_names=tuple(state["track_names"]),
            anchor_radius=int(state["anchor_radius"]),
            min_site_log_odds=float(state["min_site_log_odds"]),
            anchor_weights=state["anchor_weights"],
            pair_weights=state["pair_weights"],
        )
