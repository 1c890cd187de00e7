"""The controls and the ceiling of a predicted map, and the test of whether it beats the controls."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy  # it imports `special` on first use

from loopcast.core.types import Floats
from loopcast.evaluation.map_metrics import MapAgreement, compute_correlation
from loopcast.evaluation.verdicts import get_verdict

MODEL_NAME = "extrusion"
GC_CONTROL = "control-gc"
SHIFTED_CONTROL = "control-shifted"
HALF_READS = "half-reads"
CEILING = "ceiling"
ABLATION_PREFIX = "without-"
_MIN_GROUP_BLOCK_COUNT = 4  # so a group is twice as long as the farthest compared pixel
_MIN_GROUP_COUNT = 4
_MAX_GROUP_COUNT = 50


def shift_band(band: Floats) -> Floats:
    """Rotate the rows that have predictions by half their number.

    The model is local and translation-invariant, so this is its prediction from shifted sequence and tracks.
    """
    rows = np.flatnonzero(np.isfinite(band).any(axis=1))
    shifted = band.copy()
    shifted[rows] = band[np.roll(rows, len(rows) // 2)]
    return shifted


def estimate_ceiling(half_correlation: float) -> float:
    """Convert the correlation between two halves of the reads to that of a perfect model with all reads.

    The Spearman-Brown formula gives the whole map's reliability, whose square root is the ceiling.
    """
    correlation = np.maximum(half_correlation, 0)
    return float(np.sqrt(2 * correlation / (1 + correlation)))


def _compute_p_value(model_moments: Floats, control_moments: Floats | None) -> float:
    """Test one-sidedly that the model's correlation exceeds the control's, or 0, by a grouped jackknife."""
    blocks = np.flatnonzero(model_moments[:, 2] > 0)
    group_count = min(len(blocks) // _MIN_GROUP_BLOCK_COUNT, _MAX_GROUP_COUNT)
    if group_count < _MIN_GROUP_COUNT:
        return np.nan
    group_starts = blocks[np.arange(group_count) * len(blocks) // group_count]

    def compute_estimates(moments: Floats) -> Floats:
        """Return the correlation on all groups, followed by that without each group."""
        groups = np.add.reduceat(moments, group_starts)
        return np.nan_to_num(compute_correlation(groups.sum(axis=0) - np.vstack([np.zeros(3), groups])))

    differences = compute_estimates(model_moments)
    if control_moments is not None:
        differences = differences - compute_estimates(control_moments)
    standard_error = np.sqrt((group_count - 1) * differences[1:].var()) + 1e-12
    return float(scipy.special.stdtr(group_count - 1, -differences[0] / standard_error))


def compare_map_with_controls(agreements: Mapping[str, MapAgreement]) -> dict[str, Any]:
    """Return a row of the `verdicts` table, without its split.

    The p-value is the largest of those against each control and against no correlation, so it needs no
    correction for multiple tests.

    Parameters
    ----------
    agreements : those of `MODEL_NAME`, `GC_CONTROL` and `SHIFTED_CONTROL`, on the same chromosomes
    """
    controls = (GC_CONTROL, SHIFTED_CONTROL)
    values = {name: agreements[name].compute_metrics()["pearson"] for name in (MODEL_NAME, *controls)}
    baselines = [None, *(agreements[name].block_moments for name in controls)]
    p_value = float(
        np.max([_compute_p_value(agreements[MODEL_NAME].block_moments, baseline) for baseline in baselines])
    )
    best_control = max(controls, key=values.__getitem__)
    return {
        "model": MODEL_NAME,
        "metric": "pearson",
        "value": values[MODEL_NAME],
        "control": best_control,
        "control_value": values[best_control],
        "p": p_value,
        "verdict": get_verdict(p_value),
    }


def compute_track_contributions(agreements: Mapping[str, MapAgreement]) -> list[dict[str, Any]]:
    """Return the rows of `track_contributions`: the full model against each that lacks one track."""
    full = agreements[MODEL_NAME]
    return [
        {
            "model": MODEL_NAME,
            "track": name.removeprefix(ABLATION_PREFIX),
            "metric": "pearson",
            "value": full.compute_metrics()["pearson"],
            "value_without": agreement.compute_metrics()["pearson"],
            "p": _compute_p_value(full.block_moments, agreement.block_moments),
        }
        for name, agreement in agreements.items()
        if name.startswith(ABLATION_PREFIX)
    ]
