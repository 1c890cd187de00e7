"""Fitting `extrusion-ridge` to all candidate pairs of the training regions. The fit is deterministic."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from loopcast.core.logistic import solve_logistic
from loopcast.core.motif import Motif
from loopcast.core.reference import ReferenceData
from loopcast.core.types import Floats, Ints, Mask
from loopcast.features.extrusion import LEFT, RIGHT, SiteIndex, compute_pair_features, count_anchor_features
from loopcast.labels.pairs.called import BOUND_COLUMNS, HIT_TOLERANCE, LoopIndex
from loopcast.labels.pairs.sites import find_sites
from loopcast.models.loops.scorer import ExtrusionScorer, enumerate_pairs
from loopcast.models.loops.spans import find_best_inside
from loopcast.models.loops.training_data import LoopTrainingData
from loopcast.motifs.occupancy import is_inside_intervals
from loopcast.motifs.site_training import run_site_training

_ANCHOR_RADIUS_RANGE = (500, 2_500)  # bp; within it, 3/4 of the window width
_CANDIDATE_SPACING = 14_000  # bp for each candidate site without tracks, on average
_SITE_LOG_ODDS_RANGE = (-6.0, -2.0)  # of the cut-off that gives that spacing
_ANCHOR_PENALTY = 30.0
_PAIR_PENALTY = 5.0
_RELABELLING_ROUND_COUNT = 2
_INTERCEPT_PENALTY = 0.01
_MIN_NEGATIVE_COUNT = 20_000
_NEGATIVES_PER_LOOP = 10


@dataclass(frozen=True, eq=False)
class _Candidates:
    """The candidates of one span of training regions.

    Attributes
    ----------
    index : the sites
    positions : sorted int64 array, shape (candidate_count,)
    pairs : int array, shape (2, pair_count), indices into `positions`
    loops : DataFrame of chrom1 ... end2, the called loops of the chromosome
    """

    index: SiteIndex
    positions: Ints
    pairs: Ints
    loops: pd.DataFrame

    def label_pairs(self, strengths: Floats) -> Mask:
        """Mark for each loop the pair of the best candidates in its anchors, by `strengths`, shape (2, n)."""
        left_rows, right_rows = (
            find_best_inside(
                self.positions,
                strengths[side],
                self.loops[f"start{side + 1}"].to_numpy() - HIT_TOLERANCE,
                self.loops[f"end{side + 1}"].to_numpy() + HIT_TOLERANCE,
            )
            for side in (LEFT, RIGHT)
        )
        loop_keys = (left_rows * len(self.positions) + right_rows)[(left_rows >= 0) & (right_rows >= 0)]
        return np.isin(self.pairs[LEFT] * len(self.positions) + self.pairs[RIGHT], loop_keys)


def fit_extrusion(
    data: LoopTrainingData, reference: ReferenceData, motifs: Sequence[Motif], regions: pd.DataFrame
) -> ExtrusionScorer:
    """Fit the site, anchor and pair regressions.

    Parameters
    ----------
    data : the loops and the candidates' limits
    reference : the genome, and the tracks to read, which may be none
    motifs : those to choose the site model's motif from; none means discover one
    regions : DataFrame of chrom, start, end; only anchors inside them are learned from
    """
    track_names = tuple(sorted(reference.tracks))
    orient_motif = partial(data.orient_motif, genome=reference.require_genome(), regions=regions)
    site_fit = run_site_training(motifs, reference, regions, data.get_anchors(), orient_motif)
    scorer = ExtrusionScorer(
        site_model=site_fit.model,
        track_names=track_names,
        anchor_radius=int(np.clip(3 * data.window_width // 4, *_ANCHOR_RADIUS_RANGE)),
        min_site_log_odds=_SITE_LOG_ODDS_RANGE[0],
        anchor_weights=np.zeros(count_anchor_features(len(track_names)) + 1),
        pair_weights=np.zeros(0),
    )
    spans = list(_iter_spans(regions, data.max_distance))
    indexes = [scorer.index_sites(reference, *_get_bounds(span)) for span in spans]
    scorer = replace(scorer, min_site_log_odds=_choose_min_log_odds(indexes, spans))
    if site_fit.estimate_shifts and not track_names:
        # The site model has seen these anchors, so the next stages would trust it too much.
        shifts = site_fit.estimate_shifts()
        indexes = [_shift_log_odds(index, span, shifts) for index, span in zip(indexes, spans, strict=True)]
    parts = [
        _find_candidates(data, reference, span, index, scorer.min_site_log_odds)
        for span, index in zip(spans, indexes, strict=True)
    ]
    scorer = replace(scorer, anchor_weights=_fit_anchor_weights(parts))
    return replace(scorer, pair_weights=_fit_pair_weights(scorer, parts))


def _iter_spans(regions: pd.DataFrame, max_gap: int) -> Iterator[pd.DataFrame]:
    """Yield groups of regions that a candidate pair can join."""
    for _, chrom_regions in regions.groupby("chrom"):
        is_new_span = chrom_regions["start"] - chrom_regions["end"].shift() > max_gap
        for _, span in chrom_regions.groupby(is_new_span.cumsum()):
            yield span


def _get_bounds(span: pd.DataFrame) -> tuple[str, int, int]:
    return span["chrom"].iloc[0], int(span["start"].min()), int(span["end"].max())


def _is_in_span(positions: Ints, span: pd.DataFrame) -> Mask:
    return is_inside_intervals(positions, span["start"].to_numpy(), span["end"].to_numpy())


def _shift_log_odds(index: SiteIndex, span: pd.DataFrame, shifts: pd.DataFrame) -> SiteIndex:
    by_position = shifts[shifts["chrom"] == span["chrom"].iloc[0]].groupby("position")["shift"].mean()
    changes = by_position.reindex(index.sites.positions, fill_value=0).to_numpy(np.float32)
    return replace(index, sites=index.sites._replace(log_odds=index.sites.log_odds + changes))


def _choose_min_log_odds(indexes: Sequence[SiteIndex], spans: Sequence[pd.DataFrame]) -> float:
    log_odds = np.concatenate(
        [
            index.sites.log_odds[_is_in_span(index.sites.positions, span)]
            for index, span in zip(indexes, spans, strict=True)
        ]
    )
    count = sum(int((span["end"] - span["start"]).sum()) for span in spans) // _CANDIDATE_SPACING
    cutoff = np.sort(log_odds)[-1 - count] if count < len(log_odds) else -np.inf
    return float(np.clip(cutoff, *_SITE_LOG_ODDS_RANGE))


def _find_candidates(
    data: LoopTrainingData,
    reference: ReferenceData,
    span: pd.DataFrame,
    index: SiteIndex,
    min_log_odds: float,
) -> _Candidates:
    chrom = span["chrom"].iloc[0]
    if data.sites is None:
        positions = index.find_anchors(min_log_odds)
    else:
        positions = find_sites(reference.require_genome(), chrom, data.window_width, data.sites, ()).position
    positions = positions[_is_in_span(positions, span)]
    pairs = enumerate_pairs(positions, data.window_width, data.max_distance)
    if data.held_out_pairs is not None:
        held_out = data.held_out_pairs.loc[data.held_out_pairs["chrom1"] == chrom, BOUND_COLUMNS]
        bounds = np.repeat(positions[pairs.T], 2, axis=1) + np.array([-HIT_TOLERANCE, HIT_TOLERANCE] * 2)
        pairs = pairs[:, ~LoopIndex(held_out.to_numpy(np.int64)).contains(bounds)]
    return _Candidates(index, positions, pairs, data.loops[data.loops["chrom1"] == chrom])


def _fit_regression(features: Floats, labels: Mask, penalty: float, row_weights: Floats) -> Floats:
    """Fit a ridge logistic regression on standardized features. Return raw weights and the intercept."""
    if not len(labels):
        return np.zeros(features.shape[1] + 1)
    means = features.mean(axis=0)
    scales = np.maximum(features.std(axis=0), 0.05)
    base_log_odds = float(np.log((row_weights[labels].sum() + 0.5) / (row_weights[~labels].sum() + 0.5)))
    (coefficients,) = solve_logistic(
        np.column_stack([(features - means) / scales, np.ones(len(labels))]),
        labels,
        np.append(np.full(len(means), penalty), _INTERCEPT_PENALTY),
        offset=base_log_odds,
        row_weights=row_weights,
    )
    weights = coefficients[:-1] / scales
    return np.append(weights, base_log_odds + coefficients[-1] - means @ weights)


def _fit_anchor_weights(parts: Sequence[_Candidates]) -> Floats:
    """Alternate between choosing each called anchor's best candidate and fitting to those choices."""
    features = [part.index.compute_anchor_features(part.positions) for part in parts]
    stacked = np.concatenate([side_features for part_features in features for side_features in part_features])
    weights = np.zeros(stacked.shape[1] + 1)
    weights[: parts[0].index.sites.signals.shape[1] + 1] = 1  # the inward channels
    for _ in range(_RELABELLING_ROUND_COUNT):
        labels = []
        for part, part_features in zip(parts, features, strict=True):
            loops = part.pairs[:, part.label_pairs(part_features @ weights[:-1])]
            labels += [np.bincount(rows, minlength=len(part.positions)) > 0 for rows in loops]
        weights = _fit_regression(stacked, np.concatenate(labels), _ANCHOR_PENALTY, np.ones(len(stacked)))
    return weights


def _fit_pair_weights(scorer: ExtrusionScorer, parts: Sequence[_Candidates]) -> Floats:
    """Fit to every loop and to a weighted sample of the other pairs, which favours the probable ones."""
    anchors = [scorer.score_anchors(part.index, part.positions) for part in parts]
    priorities = []
    for part, ends in zip(parts, anchors, strict=True):
        left_rows, right_rows = part.pairs
        log_probabilities = -np.logaddexp(0, -ends.log_odds)
        distance_term = np.log1p((ends.positions[right_rows] - ends.positions[left_rows]) / 100_000)
        anchor_term = log_probabilities[LEFT, left_rows] + log_probabilities[RIGHT, right_rows]
        priorities.append(np.exp(0.6 * anchor_term - 0.8 * distance_term))
    loop_masks = [part.label_pairs(ends.log_odds) for part, ends in zip(parts, anchors, strict=True)]
    loop_count = sum(int(is_loop.sum()) for is_loop in loop_masks)
    negative_count = _MIN_NEGATIVE_COUNT + _NEGATIVES_PER_LOOP * loop_count
    total_priority = sum(float(values.sum()) for values in priorities) or 1.0

    rng = np.random.default_rng(0)
    features = []
    labels = []
    row_weights = []
    for part, ends, is_loop, priority in zip(parts, anchors, loop_masks, priorities, strict=True):
        rates = np.where(is_loop, 1, np.minimum(priority * negative_count / total_priority, 1))
        is_sampled = rng.random(len(rates)) < rates
        rows = part.pairs[:, is_sampled]
        competitors = scorer.score_anchors(part.index, part.index.find_anchors(scorer.min_site_log_odds))
        end_features = ends.features[LEFT, rows[LEFT]] + ends.features[RIGHT, rows[RIGHT]]
        features.append(
            np.hstack([end_features, compute_pair_features(part.index, competitors, ends, rows).T])
        )
        labels.append(is_loop[is_sampled])
        row_weights.append(1 / rates[is_sampled])
    return _fit_regression(
        np.concatenate(features), np.concatenate(labels), _PAIR_PENALTY, np.concatenate(row_weights)
    )
