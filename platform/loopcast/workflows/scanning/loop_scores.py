"""The second stage of a loop scan: score one part's candidates, and keep those that users can use."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from loopcast.core.intervals import PAIR_COLUMNS, compute_pair_distances, order_left_first
from loopcast.core.notes import Notes
from loopcast.core.samples import PAIR_TASK, UNLABELLED, Samples
from loopcast.core.types import Floats, Mask
from loopcast.store.run import Run
from loopcast.workflows.scanning.loop_candidates import read_candidate_pairs
from loopcast.workflows.scanning.loop_validation import CalledLoops, write_ranking_sketch
from loopcast.workflows.scanning.scorers import Scorers
from loopcast.workflows.scanning.tables import UNSCORED_NOTE, ModelScores, write_scores
from loopcast.workflows.scanning.validation import DISTANCE_CONTROL, TRAINING_OVERLAP_NOTE

MIN_PARTNERS_PER_VIEWPOINT = 5
# All windows have one length, and none that is validated was seen in training, so the first two are constant.
# The saved distance control learned from negatives that were matched for distance.
_UNUSED_CONTROLS = ("control-length", "control-memory", DISTANCE_CONTROL)
# The controls that get the log odds by distance, with their names in a scan.
_CONTROLS_WITH_DISTANCE = {"control-gc": "control-gc-distance", "control-all": "control-all"}


class PartResult(NamedTuple):
    """What scoring a part returns: its notes, and its rows of the `candidates` table."""

    notes: list[tuple[str, int]]
    totals: list[dict[str, Any]]


def score_candidate_part(
    run: Run,
    scorers: Scorers,
    part: str,
    min_probability: float,
    genes: pd.DataFrame | None,
    called_loops: CalledLoops | None,
) -> PartResult:
    """Write a part's rows of `scores` and, given `called_loops`, its ranking sketch.

    A row is stored if it reaches `min_probability`, lies on a called loop, or is among its viewpoint's best.
    """
    pairs = read_candidate_pairs(run, part).assign(task=PAIR_TASK, label=np.int8(UNLABELLED))
    samples = Samples.from_regions("pairs", order_left_first(pairs[PAIR_COLUMNS]), scorers.reference)
    scores = {model: _score_model(scorers, model, samples) for model in scorers.models}
    is_scored = ~np.isnan([model_scores.score for model_scores in scores.values()]).any(axis=0)
    notes = Notes()
    notes.add(UNSCORED_NOTE, np.count_nonzero(~is_scored))
    if called_loops is not None:
        overlaps_training = called_loops.overlaps_training(pairs)
        notes.add(TRAINING_OVERLAP_NOTE, overlaps_training.sum())
        used = is_scored & ~overlaps_training
        rankings = {model: model_scores.logit for model, model_scores in scores.items()}
        rankings |= _score_controls(scorers, samples, pairs)
        used_rankings = {name: values[used] for name, values in rankings.items()}
        pairs.loc[used, "label"] = write_ranking_sketch(run, part, pairs[used], used_rankings, called_loops)
    totals = []
    for model, model_scores in scores.items():
        table = pairs.assign(**model_scores.to_columns())
        is_stored = _select_stored_rows(table, min_probability)
        write_scores(run, model, part, table[is_stored], genes)
        columns = {"n_scored": is_scored, "n_stored": is_stored, "probability_sum": table["probability"]}
        sums = pd.DataFrame({"chrom": table["chrom1"], **columns}).groupby("chrom", sort=False).sum()
        totals += sums.reset_index().assign(model=model).to_dict("records")
    return PartResult(list(notes), totals)


def _score_model(scorers: Scorers, model: str, samples: Samples) -> ModelScores:
    predictor = scorers.load_predictors()[model]
    model_scores = predictor.score(samples)
    logits = predictor.compute_logits(samples, model_scores)
    prior = scorers.trained_run.load_distance_prior(model)
    if prior is not None:
        logits = prior.correct_logits(logits, samples)
    # The calibration of a run on bare sequences says nothing about a scan, and may be constant.
    return ModelScores(model_scores, logits if predictor.windows else model_scores, logits)


def _score_controls(scorers: Scorers, samples: Samples, pairs: pd.DataFrame) -> dict[str, Floats]:
    """Score the controls, under names that say what they read.

    Training matched negatives for distance, so the generic controls get the first model's log odds by
    distance. No model then beats them by that term alone.
    """
    prior = scorers.trained_run.load_distance_prior(scorers.models[0])
    distances = compute_pair_distances(pairs)
    distance_log_odds = prior.compute_distance_log_odds(distances) if prior else -np.log1p(distances)
    scores = {DISTANCE_CONTROL: distance_log_odds}
    for name in scorers.controls:
        if name not in _UNUSED_CONTROLS:
            log_odds = scorers.load_predictors()[name].score(samples)
            if name in _CONTROLS_WITH_DISTANCE:
                scores[_CONTROLS_WITH_DISTANCE[name]] = log_odds + distance_log_odds
            else:
                scores[name] = log_odds
    return scores


def _select_stored_rows(table: pd.DataFrame, min_probability: float) -> Mask:
    is_stored = (table["probability"].fillna(0) >= min_probability) | (table["label"] == 1)
    if "name" in table:
        ranks = table.groupby("name")["score"].rank(method="first", ascending=False)
        is_stored |= ranks <= MIN_PARTNERS_PER_VIEWPOINT
    return np.asarray(is_stored)
