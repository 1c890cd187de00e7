"""The scores of pairs on the reference and on a haplotype, and the name of each change."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from loopcast.core.haplotypes import HaplotypeData
from loopcast.core.intervals import PAIR_COLUMNS
from loopcast.core.samples import Samples
from loopcast.core.types import Floats, Mask
from loopcast.models.predictor import Predictor

type ProbabilityFunction = Callable[[Samples, Floats], Floats]

SCORE_COLUMNS = ["ref_score", "alt_score", "ref_probability", "alt_probability"]
MIN_PROBABILITY_CHANGE = 0.01
MIN_RELATIVE_CHANGE = 0.1  # of the higher probability
LOST_RATIO = 4.0  # a pair whose probability falls or rises by this factor is lost or gained


def classify_effects(
    ref_probabilities: Floats, alt_probabilities: Floats
) -> pd.api.extensions.ExtensionArray:
    """Name each change `lost`, `weakened`, `unchanged`, `strengthened` or `gained`; null for a NaN.

    An alternative probability of exactly 0, which means that the pair no longer exists, is always `lost`.
    """
    change = alt_probabilities - ref_probabilities
    higher = np.maximum(ref_probabilities, alt_probabilities)
    conditions = {
        None: np.isnan(change),
        "lost": (alt_probabilities == 0) & (ref_probabilities > 0),
        "unchanged": np.abs(change) < np.maximum(MIN_PROBABILITY_CHANGE, MIN_RELATIVE_CHANGE * higher),
        "gained": alt_probabilities >= LOST_RATIO * ref_probabilities,
        "strengthened": change > 0,
        "weakened": LOST_RATIO * alt_probabilities > ref_probabilities,
    }
    first_true = np.argmax([*conditions.values(), np.ones(len(change), np.bool_)], axis=0)
    return pd.array([*conditions, "lost"], "str").take(first_true)


def classify_anchors(in_first: Mask, in_second: Mask) -> pd.api.extensions.ExtensionArray:
    """Name the windows of each pair that its variant overlaps: `first`, `second`, `both` or `neither`."""
    return pd.array(["neither", "first", "second", "both"], "str").take(in_first + 2 * in_second)


def score_pair_changes(
    predictor: Predictor,
    compute_probabilities: ProbabilityFunction,
    reference_samples: Samples,
    haplotypes: HaplotypeData,
    copies: pd.DataFrame,
    varies_locus: Mask,
) -> pd.DataFrame:
    """Score pairs before and after a change, both times with a fit that did not train on them.

    Parameters
    ----------
    reference_samples : the pairs on the reference
    copies : DataFrame of `pair`, a position in `reference_samples`, and chrom1 ... end2 on the contigs of
        `haplotypes`. A duplication gives a pair several copies, of which the most probable counts.
    varies_locus : see `Predictor.split_by_held_out_fit`

    Returns
    -------
    DataFrame of `SCORE_COLUMNS`, a row for each reference sample. A pair without a copy has a null
    `alt_score` and an `alt_probability` of 0.
    """
    pair_indices = copies["pair"].to_numpy(np.int64)
    alternative_samples = replace(
        Samples.from_regions(predictor.kind, copies[PAIR_COLUMNS], haplotypes),
        tasks=reference_samples.tasks,
        task=reference_samples.task[pair_indices],
    )
    reference_values = np.full((len(reference_samples), 2), np.nan)
    copy_values = np.full((len(copies), 2), np.nan)
    for rows, held_out_predictor in predictor.split_by_held_out_fit(reference_samples, varies_locus):
        copy_rows = np.flatnonzero(np.isin(pair_indices, rows))
        for values, indices, samples in (
            (reference_values, rows, reference_samples),
            (copy_values, copy_rows, alternative_samples),
        ):
            values[indices] = _score_distinct(
                held_out_predictor, compute_probabilities, samples.take(indices)
            )
    alternative_values = np.tile([np.nan, 0.0], (len(reference_samples), 1))
    ascending = np.argsort(np.nan_to_num(copy_values[:, 1], nan=-1.0), kind="stable")
    alternative_values[pair_indices[ascending]] = copy_values[ascending]
    columns = np.stack([reference_values, alternative_values], axis=2).reshape(-1, len(SCORE_COLUMNS))
    return pd.DataFrame(columns, columns=SCORE_COLUMNS)


def _score_distinct(
    predictor: Predictor, compute_probabilities: ProbabilityFunction, samples: Samples
) -> Floats:
    """The score and probability of each sample, shape (len(samples), 2). Repeats are scored once."""
    if not len(samples):
        return np.empty((0, 2))
    sequence_count = len(samples.sequences)
    keys = (samples.task * sequence_count + samples.first) * sequence_count + samples.second
    _, rows, inverse = np.unique(keys, return_index=True, return_inverse=True)
    distinct = samples.take(rows).drop_unused_sequences()
    scores = predictor.score(distinct)
    return np.column_stack([scores, compute_probabilities(distinct, scores)])[inverse]
