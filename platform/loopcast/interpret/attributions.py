"""Each base's contribution to a sample's score."""

from typing import Literal, NamedTuple

import numpy as np

from loopcast.core.errors import InputError
from loopcast.core.jit import jit
from loopcast.core.samples import Samples
from loopcast.core.sequences import Sequences
from loopcast.core.types import Array, Codes, Floats, Ints
from loopcast.interpret.model_inputs import reject_control
from loopcast.interpret.mutagenesis import run_mutagenesis
from loopcast.kernels import blocks
from loopcast.kernels.kmer_buffer import KmerBuffer
from loopcast.kernels.linear import LinearView
from loopcast.kernels.slabs import SparseSlab
from loopcast.models.fast_paths import SupportsLinearView
from loopcast.models.predictor import Predictor


class Explanation(NamedTuple):
    """The attributions of one sequence of one sample.

    Attributes
    ----------
    sequence, attribution : arrays of shape (sequence_length,)
    intercept : `score` minus the sum of the attributions; None where they come from mutagenesis
    held_out : whether the sample overlaps training, so that the fit is an outer fold's
    """

    sequence: Codes
    attribution: Floats
    score: float
    intercept: float | None
    held_out: bool


@jit()
def _add_pair_weights(kmers: Array, positions: Ints, weights: Floats, kmer_totals: Floats) -> None:
    """Add the weight of each k-mer pair that starts at one of `positions` to both of its k-mers."""
    for position in positions:
        for distance in range(len(weights)):
            right_kmer = kmers[position + distance]
            if right_kmer < weights.shape[1]:
                kmer_totals[position] += weights[distance, right_kmer]
                kmer_totals[position + distance] += weights[distance, right_kmer]


def compute_attributions(view: LinearView, sequence: Codes) -> Floats:
    """Split the score of a one-column view over the bases of `sequence`.

    A k-mer pair's weight is divided evenly among its 2k bases, so the attributions and the intercept sum to
    the score.

    Returns
    -------
    float64 array, shape (len(sequence),); all NaN if the sequence has no valid k-mer
    """
    if view.column_count != 1:
        raise ValueError(f"Attributions are for a view with one column, not {view.column_count}")
    odh = view.odh
    query = Sequences.from_codes([sequence])
    squared_norm = blocks.compute_squared_norms(query, odh)[0]
    if squared_norm == 0:
        return np.full(len(sequence), np.nan)
    buffer = KmerBuffer(query, odh)
    kmer_totals = np.zeros(buffer.bounds[1])
    for slab in view.iter_slabs():
        if len(positions := SparseSlab(buffer, slab.left).positions):
            weights = slab.compute_weights(view.count_coefs).reshape(odh.distance + 1, -1)
            _add_pair_weights(buffer.kmers, positions, weights, kmer_totals)
    base_totals = np.convolve(kmer_totals, np.ones(odh.k)) / (2 * odh.k * np.sqrt(squared_norm))
    attributions = base_totals[: len(sequence)]
    if odh.strand == "both":
        attributions = attributions + base_totals[len(kmer_totals) // 2 :][: len(sequence)][::-1]
    return np.asarray(attributions)


def explain_sample(predictor: Predictor, sample: Samples, side: Literal[1, 2]) -> Explanation:
    """Attribute a score to the bases of one sequence, using a fit that did not train on that sequence.

    Parameters
    ----------
    sample : exactly one sample
    side : 1 for its first sequence, 2 for its second
    """
    reject_control(predictor)
    if side == 1 and not predictor.scorer.requirements.reads_first_sequence:
        raise InputError(
            f"{predictor.model.name} reads the partner alone, so the locus's bases have no attributions. "
            "Explain the partner, or choose a multitask model such as odh3-mtl."
        )
    groups = list(predictor.split_by_held_out_fit(sample, np.array([side == 1])))
    if not groups:
        raise InputError(
            f"{predictor.model.name} trained on this region, and too few samples remain to fit it without. "
            "Train on more loci or loops."
        )
    fold_predictor = groups[0][1]
    score = float(fold_predictor.score(sample)[0])
    if np.isnan(score):
        raise InputError("This pair has no score: a sequence is mostly N, or holds no whole k-mer.")
    sequence = sample.sequences[(sample.first if side == 1 else sample.second)[0]]
    is_held_out = fold_predictor is not predictor
    if not isinstance(fold_predictor.scorer, SupportsLinearView):
        return Explanation(sequence, run_mutagenesis(fold_predictor, sample, side), score, None, is_held_out)
    view, _ = fold_predictor.scorer.make_view(sample, side)
    attributions = compute_attributions(view, sequence)
    return Explanation(sequence, attributions, score, float(view.intercepts[0]), is_held_out)
