import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from loopcast.core.intervals import PAIR_COLUMNS
from loopcast.evaluation.loop_ranking import (
    BLOCK_COUNT,
    evaluate_rankings,
    match_called_loops,
    sketch_ranking,
)

CHROM_LENGTH = 4_000_000


def make_pairs(left_starts, right_starts, width):
    columns = ["chr1", left_starts, left_starts + width, "chr1", right_starts, right_starts + width]
    return pd.DataFrame(dict(zip(PAIR_COLUMNS, columns, strict=True)))


def make_scan(seed, site_count=1_000, partner_count=20, loop_count=300):
    """Return candidates, and called loops of which a third are out of their reach."""
    rng = np.random.default_rng(seed)
    sites = np.sort(rng.integers(CHROM_LENGTH, size=site_count))
    left = np.repeat(np.arange(site_count - partner_count), partner_count)
    right = left + np.resize(np.arange(1, partner_count + 1), len(left))
    chosen = rng.choice(len(left), loop_count, replace=False)
    offsets = np.where(np.arange(loop_count) % 3, 0, 500_000)
    loops = make_pairs(sites[left[chosen]], sites[right[chosen]] + offsets, 600)
    return make_pairs(sites[left], sites[right], 400), loops, chosen


def assign_blocks(pairs):
    return pairs["start1"].to_numpy() * BLOCK_COUNT // CHROM_LENGTH


def evaluate_scores(pairs, loops, scores):
    matches = match_called_loops(pairs, loops)
    sketches = {}
    for name, values in scores.items():
        sketch = sketch_ranking(values, assign_blocks(pairs), *matches)
        sketches[name] = sketch.assign(block=assign_blocks(pairs)[sketch["candidate"]])
    summary, verdicts = evaluate_rankings(sketches, ["model"], assign_blocks(loops), seed=0)
    return summary.set_index("model"), verdicts.iloc[0]


def find_hits_reference(pairs, loops, scores):
    """Return whether each prediction is a hit, best first."""
    start1, end1, start2, end2 = loops[["start1", "end1", "start2", "end2"]].to_numpy().T
    is_available = np.ones(len(loops), bool)
    is_hit = []
    for pair in pairs.iloc[np.argsort(-scores)].itertuples():
        left = (pair.start1 + pair.end1) // 2
        right = (pair.start2 + pair.end2) // 2
        is_near = (start1 - 500 <= left) & (left < end1 + 500)
        is_near &= (start2 - 500 <= right) & (right < end2 + 500)
        reached = np.flatnonzero(is_near & is_available)
        is_available[reached[:1]] = False
        is_hit.append(len(reached) > 0)
    return np.array(is_hit)


@pytest.mark.parametrize("effect_size", [0.0, 3.0])
def test_sketched_metrics_match_reference(effect_size):
    pairs, loops, chosen = make_scan(0)
    scores, control_scores = np.random.default_rng(1).normal(size=(2, len(pairs)))
    scores[chosen] += effect_size
    summary, verdict = evaluate_scores(pairs, loops, {"model": scores, "control": control_scores})
    is_hit = find_hits_reference(pairs, loops, scores)
    precision = np.cumsum(is_hit) / np.arange(1, len(is_hit) + 1)
    row = summary.loc["model"]
    assert verdict["value"] == pytest.approx(precision[is_hit].sum() / len(loops), rel=0.002)
    assert row["average_precision_low"] < verdict["value"] < row["average_precision_high"]
    assert row["recall"] == is_hit.sum() / len(loops) < 0.7
    assert [row["hits_top_100"], row["hits_top_n"]] == [is_hit[:100].sum(), is_hit[: len(loops)].sum()]
    labels = np.isin(np.arange(len(pairs)), match_called_loops(pairs, loops)[0])
    assert row["auc"] == pytest.approx(roc_auc_score(labels, scores), abs=0.001)
    assert (verdict["verdict"] == "beats controls") == (effect_size > 0)


def test_scan_that_reaches_few_loops_scores_low_despite_perfect_auc():
    pairs, loops, _ = make_scan(0)
    pair_indices, loop_indices = match_called_loops(pairs, loops)
    pairs = pairs.drop(pair_indices[loop_indices >= 7]).reset_index(drop=True)
    scores = np.isin(np.arange(len(pairs)), match_called_loops(pairs, loops)[0]) + pairs.index / 1e6
    _, verdict = evaluate_scores(pairs, loops, {"model": scores.to_numpy(), "control": np.zeros(len(pairs))})
    assert verdict["auc"] == 1
    assert 0 < verdict["value"] <= 7 / len(loops)


def test_model_as_good_as_its_control_rarely_beats_it():
    pairs, loops, chosen = make_scan(0, site_count=500, partner_count=10, loop_count=150)
    verdicts = []
    for seed in range(20):
        scores = np.random.default_rng(seed).normal(size=(2, len(pairs)))
        scores[:, chosen] += 2
        verdicts.append(
            evaluate_scores(pairs, loops, {"model": scores[0], "control": scores[1]})[1]["verdict"]
        )
    assert verdicts.count("beats controls") <= 2


def test_no_called_loops_give_no_verdict():
    pairs, loops, _ = make_scan(0, site_count=100)
    scores = dict.fromkeys(["model", "control"], np.zeros(len(pairs)))
    _, verdict = evaluate_scores(pairs, loops.iloc[:0], scores)
    assert verdict["verdict"] == "too few samples"
    assert np.isnan(verdict["value"])
