"""Hand-made rules that a loop model must beat. Labels choose only their motif and track.

`control-formula` is Xi and Beer's (2021). A peak of signal x has p = x / (x + 8.5 * mean signal), and a pair
scores w * p_left * p_right * product of (1 - p) over the peaks between; w is divided by 3 for each end whose
motif does not face inward. Without tracks, the motif hits are the peaks, and their untrained occupancy is the
signal.

`control-convergent` scores the occupancy of the inward-facing motif at each end, divided by the distance.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from loopcast.core.input_regions import get_spanned_regions
from loopcast.core.motif import Motif
from loopcast.core.reference import ReferenceData
from loopcast.core.samples import Samples
from loopcast.core.state import FeatureCache, SequenceLoader, State, add_state_prefix, extract_substate
from loopcast.core.types import Floats, Ints
from loopcast.models.base import InputRequirements, ModelTags, Params, SavedFit
from loopcast.models.loops.spans import TRANS_LOG_ODDS, SpanGroup, find_best_inside, iter_span_groups
from loopcast.models.loops.training_data import LoopTrainingData
from loopcast.motifs.selection import choose_motif
from loopcast.motifs.site_training import sample_blocks
from loopcast.motifs.sites import NO_MOTIF_LOG_ODDS, SITE_CONTEXT, SiteModel, Sites

type Rule = Literal["formula", "convergent"]
RULES: tuple[Rule, ...] = ("formula", "convergent")
_SATURATION = 8.5  # in mean signals
_LOG_OUTWARD_PENALTY = np.log(3)
_LOG_NO_PEAK_PROBABILITY = np.log(1e-3)
_MIN_PEAK_OCCUPANCY = 0.1  # of a motif hit that stands for a peak
_MAX_TRAINING_LENGTH = 100_000_000  # bp on which the motif is chosen and the mean signal is measured
_MAX_COMPARED_SAMPLE_COUNT = 500  # on which tracks are compared
_INWARD_STRANDS = (1, -1)
_TAGS = ModelTags(is_control=True, needs_genome=True, memorizes_samples=False)


@dataclass(frozen=True, eq=False)
class RuleScorer:
    """A rule with its motif and, for the formula, its track (none or one) and that track's mean signal."""

    rule: Rule
    site_model: SiteModel
    track_names: tuple[str, ...] = ()
    mean_signal: float = 1.0

    @property
    def requirements(self) -> InputRequirements:
        return InputRequirements(needs_genome=True, track_names=self.track_names)

    def get_input_regions(self, samples: Samples) -> pd.DataFrame:
        return get_spanned_regions(samples, SITE_CONTEXT)

    def find_peaks(self, reference: ReferenceData, chrom: str, start: int, end: int) -> tuple[Sites, Floats]:
        """Return the sites in [start, end) that the formula takes as peaks, and their signals."""
        sites = self.site_model.find_sites(reference, chrom, start, end, self.track_names)
        signals = sites.signals[:, 0] if self.track_names else sites.occupancies
        is_peak = signals > (0 if self.track_names else _MIN_PEAK_OCCUPANCY)
        return sites.take(is_peak), signals[is_peak].astype(np.float64)

    def score(self, samples: Samples, feature_cache: FeatureCache | None = None) -> Floats:
        """Return the logarithm of the rule's value for each sample."""
        score_group = self._score_formula if self.rule == "formula" else self._score_convergence
        scores = np.full(len(samples), TRANS_LOG_ODDS)
        for group in iter_span_groups(samples):
            scores[group.sample_rows] = score_group(samples.reference, group)
        return scores

    def _score_formula(self, reference: ReferenceData, group: SpanGroup) -> Floats:
        peaks, signals = self.find_peaks(
            reference, group.chrom, int(group.starts.min()), int(group.ends.max())
        )
        probabilities = signals / (signals + _SATURATION * self.mean_signal)
        best_rows = find_best_inside(peaks.positions, signals, group.starts, group.ends)
        # Index -1, a window without a peak, selects the appended value.
        log_probabilities = np.append(np.log(probabilities), _LOG_NO_PEAK_PROBABILITY)[best_rows]
        strands = np.append(peaks.strands, 0)[best_rows]
        positions = np.where(best_rows >= 0, np.append(peaks.positions, 0)[best_rows], _get_centres(group))
        log_passage = np.append(0, np.cumsum(np.log1p(-probabilities)))
        first_rows = np.searchsorted(peaks.positions, positions, "right")[group.window_rows[0]]
        end_rows = np.maximum(np.searchsorted(peaks.positions, positions)[group.window_rows[1]], first_rows)
        scores = log_passage[end_rows] - log_passage[first_rows]
        for rows, inward_strand in zip(group.window_rows, _INWARD_STRANDS, strict=True):
            scores += log_probabilities[rows] - _LOG_OUTWARD_PENALTY * (strands[rows] != inward_strand)
        return np.asarray(scores)

    def _score_convergence(self, reference: ReferenceData, group: SpanGroup) -> Floats:
        sites = self.site_model.find_sites(
            reference, group.chrom, int(group.starts.min()), int(group.ends.max())
        )
        left_centres, right_centres = _get_centres(group)[group.window_rows]
        scores = -np.log1p(right_centres - left_centres)
        for rows, inward_strand in zip(group.window_rows, _INWARD_STRANDS, strict=True):
            inward = sites.take(sites.strands == inward_strand)
            best_rows = find_best_inside(inward.positions, inward.log_odds, group.starts, group.ends)
            scores -= np.logaddexp(0, -np.append(inward.log_odds, NO_MOTIF_LOG_ODDS)[best_rows])[rows]
        return np.asarray(scores)

    def to_state(self) -> State:
        return {
            **add_state_prefix("sites", self.site_model.to_state()),
            "track_names": list(self.track_names),
            "mean_signal": self.mean_signal,
        }

    def fit_mean_signal(self, reference: ReferenceData, regions: pd.DataFrame) -> Self:
        """Return this scorer with the mean signal of the peaks in `regions` (chrom, start, end)."""
        signals = np.concatenate(
            [self.find_peaks(reference, *region)[1] for region in regions.itertuples(index=False)]
        )
        return replace(self, mean_signal=float(signals.mean())) if len(signals) else self


def _get_centres(group: SpanGroup) -> Ints:
    return np.asarray((group.starts + group.ends) // 2)


@dataclass(frozen=True)
class RuleControl:
    """A rule as a control model. `training_data` is None for one that is only loaded."""

    rule: Rule
    motifs: tuple[Motif, ...] = ()
    training_data: LoopTrainingData | None = None
    tags: ModelTags = _TAGS
    grid: Sequence[Params] = ({},)

    @property
    def name(self) -> str:
        return f"control-{self.rule}"

    def fit(self, train: Samples, grid: Sequence[Params], feature_cache: FeatureCache) -> list[RuleScorer]:
        """Choose the motif and, for the formula, the track with which it separates `train` best."""
        # All folds share one motif and mean signal, and so the cached sites. That can only favour a control.
        choices = feature_cache.get(f"{self.name}-choices", lambda: self._list_choices(train.reference))
        if len(choices) == 1:
            return choices
        compared = train.take(slice(_MAX_COMPARED_SAMPLE_COUNT))
        return [max(choices, key=lambda choice: _sum_positive_ranks(choice, compared))]

    def _list_choices(self, reference: ReferenceData) -> list[RuleScorer]:
        data = self.training_data
        assert data is not None
        regions = data.find_training_regions(reference.require_genome(), data.training_sample_numbers)
        regions = sample_blocks(regions, _MAX_TRAINING_LENGTH)
        motif: Motif | None
        if len(self.motifs) == 1:
            (motif,) = self.motifs
        else:
            motif = choose_motif(self.motifs, reference, regions, data.get_anchors()).motif
        if motif:
            motif = data.orient_motif(motif, reference.require_genome(), regions)
        scorer = RuleScorer(self.rule, SiteModel.from_motif(motif))
        if self.rule == "convergent":
            return [scorer]
        choices = [replace(scorer, track_names=(name,)) for name in sorted(reference.tracks)] or [scorer]
        return [choice.fit_mean_signal(reference, regions) for choice in choices]

    def load(self, saved: Sequence[SavedFit], sequence_loader: SequenceLoader) -> RuleScorer:
        state = saved[0].state
        site_model = SiteModel.from_state(extract_substate("sites", state))
        return RuleScorer(self.rule, site_model, tuple(state["track_names"]), float(state["mean_signal"]))

    def to_definition(self) -> State:
        """Return the JSON definition that `build_control` reads."""
        return {"type": self.rule}

    def estimate_seconds(self, sample_count: int, base_count: int) -> float:
        return 0.02 + min(2e-4 * sample_count, 3.0)


def _sum_positive_ranks(scorer: RuleScorer, samples: Samples) -> int:
    """Return a statistic that rises with the AUC."""
    return int(np.flatnonzero(samples.label[np.argsort(scorer.score(samples), kind="stable")] == 1).sum())
