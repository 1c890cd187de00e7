"""Average precision of a loop scan over all called loops, and the verdict that rests on it.

Predictions are taken from the best down. One is a *hit* if the midpoints of its windows lie within 500 bp of
the two anchors of a called loop that no better prediction has hit. Average precision is the sum of the
precision at each hit, divided by the number of all called loops, whether or not any candidate reaches them.

A genome has tens of millions of candidates, so each part of a scan is first reduced to a *ranking sketch*.
It keeps every candidate that lies on a called loop and the best of the others exactly, and represents the
rest by weighted quantiles, which place a hit within 1% of its rank.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import scipy  # it imports `special` on first use

from loopcast.core.groups import group_rows_by_key
from loopcast.core.intervals import compute_midpoints, find_overlaps, get_pair_side
from loopcast.core.types import Floats, Ints
from loopcast.evaluation.resampling import draw_block_counts
from loopcast.evaluation.verdicts import get_verdict

HIT_TOLERANCE = 500  # bp
BLOCK_COUNT = 40  # contiguous blocks of the scanned chromosomes, which the bootstrap resamples
NO_MATCH = -1
_EXACT_RANK_COUNT = 200
_RANK_GROWTH = 1.02
_MIN_BLOCKS_WITH_LOOPS = 3
_HITS_PER_CHUNK = 5_000  # bounds the memory of the bootstrap


def match_called_loops(
    pairs: pd.DataFrame, loops: pd.DataFrame, tolerance: int = HIT_TOLERANCE
) -> tuple[Ints, Ints]:
    """Return the row indices (pair, loop) at which both midpoints of a pair lie on a loop's anchors.

    Both tables have chrom1 ... end2, are cis, and have the left anchor first. Anchors are widened by
    `tolerance` bp on each side.
    """
    left_midpoints = compute_midpoints(get_pair_side(pairs, 1))
    points = get_pair_side(pairs, 1).assign(start=left_midpoints, end=left_midpoints + 1)
    anchors = get_pair_side(loops, 1)
    anchors = anchors.assign(start=anchors["start"] - tolerance, end=anchors["end"] + tolerance)
    pair_indices, loop_indices = find_overlaps(points, anchors)
    right_midpoints = compute_midpoints(get_pair_side(pairs, 2))[pair_indices]
    matches = right_midpoints >= loops["start2"].to_numpy()[loop_indices] - tolerance
    matches &= right_midpoints < loops["end2"].to_numpy()[loop_indices] + tolerance
    return pair_indices[matches], loop_indices[matches]


def sketch_ranking(scores: Floats, strata: Ints, pair_indices: Ints, loop_indices: Ints) -> pd.DataFrame:
    """Reduce some candidates' scores to a ranking sketch.

    Parameters
    ----------
    scores : float array, shape (candidate_count,), without NaN
    strata : int array, shape (candidate_count,); quantiles never mix candidates of different strata
    pair_indices, loop_indices : the result of `match_called_loops`

    Returns
    -------
    DataFrame with `candidate` (an index into `scores`), `score`, `weight` (the number of candidates that the
    row stands for) and `loop`. A candidate on called loops has a row for each; otherwise `loop` is NO_MATCH.
    """
    candidates = [pair_indices]
    weights = [np.ones(len(pair_indices), np.int64)]
    unmatched = np.delete(np.arange(len(scores)), pair_indices)
    for rows in group_rows_by_key(strata[unmatched]):
        ranked = unmatched[rows][np.argsort(-scores[unmatched[rows]])]
        edges = _compute_rank_edges(len(ranked))
        candidates.append(ranked[(edges[:-1] + edges[1:]) // 2])
        weights.append(np.diff(edges))
    candidate = np.concatenate(candidates)
    loop = np.full(len(candidate), NO_MATCH)
    loop[: len(loop_indices)] = loop_indices
    columns = {"candidate": candidate, "score": scores[candidate], "weight": np.concatenate(weights)}
    return pd.DataFrame({**columns, "loop": loop})


def _compute_rank_edges(count: int) -> Ints:
    """Return bucket edges from 0 to `count`: single ranks at first, then geometrically growing."""
    step_count = max(int(np.log(count / _EXACT_RANK_COUNT) / np.log(_RANK_GROWTH)) + 2, 1)
    growing = (_EXACT_RANK_COUNT * _RANK_GROWTH ** np.arange(step_count)).astype(np.int64)
    return np.unique(np.minimum(np.concatenate([np.arange(_EXACT_RANK_COUNT), growing]), count))


@dataclass(frozen=True)
class _Ranking:
    """A scorer's `summary` columns, its bootstrap replicates, and how many blocks hold a hit."""

    metrics: dict[str, Any]
    replicates: Floats
    hit_block_count: int


def evaluate_rankings(
    sketches: Mapping[str, pd.DataFrame], models: Sequence[str], loop_blocks: Ints, seed: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Compare each model's average precision with that of the best control, by a block bootstrap.

    Parameters
    ----------
    sketches : for each model and control, the concatenated results of `sketch_ranking`, with `candidate`
        and `loop` unique across parts, and with each row's `block` below BLOCK_COUNT
    models : the keys of `sketches` that are not controls
    loop_blocks : int array, shape (loop_count,), the block of every called loop

    Returns
    -------
    Rows of the `summary` table (one for each scorer) and of the `verdicts` table (one for each model)
    """
    loop_counts = np.bincount(loop_blocks, minlength=BLOCK_COUNT)
    draws = draw_block_counts(BLOCK_COUNT, seed)
    draws = draws[draws @ loop_counts > 0]
    rankings = {name: _evaluate_ranking(sketch, loop_counts, draws) for name, sketch in sketches.items()}
    controls = [name for name in rankings if name not in models]
    control_name = max(controls, key=lambda name: rankings[name].metrics["average_precision"])
    control = rankings[control_name]
    summary_rows = {name: {"model": name, **ranking.metrics} for name, ranking in rankings.items()}
    verdict_rows = []
    for name in models:
        ranking = rankings[name]
        p_value = np.nan
        if np.count_nonzero(loop_counts) >= _MIN_BLOCKS_WITH_LOOPS:
            p_value = _test_lead(ranking, control, len(loop_blocks))
        test = {"control": control_name, "p": p_value, "verdict": get_verdict(p_value)}
        summary_rows[name] |= {**test, "q": p_value}
        verdict_rows.append(
            {
                "model": name,
                "metric": "average_precision",
                "value": ranking.metrics["average_precision"],
                "control_value": control.metrics["average_precision"],
                "auc": ranking.metrics["auc"],
                "control_auc": control.metrics["auc"],
                **test,
            }
        )
    return pd.DataFrame(summary_rows.values()), pd.DataFrame(verdict_rows)


def _test_lead(ranking: _Ranking, control: _Ranking, loop_count: int) -> float:
    """Return the one-sided p-value of a t test of the lead in average precision."""
    lead = ranking.metrics["average_precision"] - control.metrics["average_precision"]
    # However similar the replicates are, average precision is not known more finely than half a loop.
    standard_error = max(float(np.std(ranking.replicates - control.replicates)), 0.5 / loop_count)
    return float(scipy.special.stdtr(max(ranking.hit_block_count - 1, 1), -lead / standard_error))


def _evaluate_ranking(sketch: pd.DataFrame, loop_counts: Ints, draws: Floats) -> _Ranking:
    loop_count = int(loop_counts.sum())
    sketch = sketch.sort_values(["score", "candidate", "loop"], ascending=[False, True, True])
    hits = _select_hits(sketch[sketch["loop"] != NO_MATCH])
    candidates = sketch.drop_duplicates("candidate")
    ranks = _count_at_or_above(candidates, hits["score"].to_numpy())
    hit_counts = _count_at_or_above(hits, hits["score"].to_numpy())

    block_weights = np.vstack([np.ones(BLOCK_COUNT), draws]).T  # the first column is the observed data
    precision_sums = np.zeros(block_weights.shape[1])
    for start in range(0, len(hits), _HITS_PER_CHUNK):
        chunk = slice(start, start + _HITS_PER_CHUNK)
        precision = (hit_counts[chunk] @ block_weights) / np.maximum(ranks[chunk] @ block_weights, 1)
        precision_sums += (precision * block_weights[hits["block"].to_numpy()[chunk]]).sum(axis=0)
    values = precision_sums / (loop_counts @ block_weights if loop_count else np.nan)
    low, high = np.quantile(values[1:], [0.025, 0.975]) if loop_count else (np.nan, np.nan)

    overall_ranks = ranks.sum(axis=1)
    metrics = {
        "average_precision": values[0],
        "average_precision_low": low,
        "average_precision_high": high,
        "n_loops": loop_count,
        "recall": len(hits) / loop_count if loop_count else np.nan,
        "hits_top_100": int(np.count_nonzero(overall_ranks <= 100)),
        "hits_top_n": int(np.count_nonzero(overall_ranks <= loop_count)),
        "auc": _compute_weighted_auc(candidates),
    }
    return _Ranking(metrics, values[1:], hits["block"].nunique())


def _select_hits(matches: pd.DataFrame) -> pd.DataFrame:
    """Keep the rows, given best first, that join a candidate and a loop neither of which is used yet."""
    used_candidates: set[int] = set()
    used_loops: set[int] = set()
    is_hit = np.zeros(len(matches), np.bool_)
    for index, (candidate, loop) in enumerate(matches[["candidate", "loop"]].to_numpy().tolist()):
        if candidate not in used_candidates and loop not in used_loops:
            used_candidates.add(candidate)
            used_loops.add(loop)
            is_hit[index] = True
    return matches[is_hit]


def _count_at_or_above(rows: pd.DataFrame, thresholds: Floats) -> Floats:
    """Sum the weight of `rows` (best first) that reach each threshold, shape (n, BLOCK_COUNT)."""
    counts = np.zeros((len(thresholds), BLOCK_COUNT))
    for block, in_block in rows.groupby("block"):
        totals = np.append(0, np.cumsum(in_block["weight"].to_numpy()))
        counts[:, block] = totals[np.searchsorted(-in_block["score"].to_numpy(), -thresholds, "right")]
    return counts


def _compute_weighted_auc(candidates: pd.DataFrame) -> float:
    """Return the AUC of the candidates on called loops against the others, which are given best first."""
    is_positive = (candidates["loop"] != NO_MATCH).to_numpy()
    if is_positive.all() or not is_positive.any():
        return np.nan
    keys = -candidates["score"].to_numpy()
    totals = np.append(0, np.cumsum(candidates["weight"].to_numpy()[~is_positive]))
    above = totals[np.searchsorted(keys[~is_positive], keys[is_positive], "left")]
    at_or_above = totals[np.searchsorted(keys[~is_positive], keys[is_positive], "right")]
    return float(1 - np.mean(above + at_or_above) / (2 * totals[-1]))
