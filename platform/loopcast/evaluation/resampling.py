"""Resampling of AUCs that allows for the similarity of neighbouring samples.

Every function takes samples in genome order. A *cell* is one task's fold, and must hold both classes.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from loopcast.core.jit import jit
from loopcast.core.types import Floats, Ints, Mask
from loopcast.evaluation.metrics import compute_auc_from_ranks, compute_midranks

MIN_BLOCK_COUNT = 20
_MAX_BLOCK_COUNT = 100
_SAMPLES_PER_BLOCK = 200
_BOOTSTRAP_DRAW_COUNT = 500


def assign_contiguous_blocks(sample_count: int) -> Ints:
    """Return each sample's block index: 20 blocks, or up to 100 if each still holds 200 samples."""
    block_count = min(
        max(sample_count // _SAMPLES_PER_BLOCK, MIN_BLOCK_COUNT), _MAX_BLOCK_COUNT, sample_count
    )
    return np.arange(sample_count) * block_count // sample_count


@cache
def draw_block_counts(block_count: int, seed: int) -> Floats:
    """Return how often each bootstrap draw holds each block, shape (500, block_count)."""
    probabilities = np.full(block_count, 1 / block_count)
    draws = np.random.default_rng(seed).multinomial(block_count, probabilities, _BOOTSTRAP_DRAW_COUNT)
    return draws.astype(float)


@jit()
def _count_wins(scores: Floats, orders: Ints, is_positive: Mask, blocks: Ints, block_count: int) -> Floats:
    """Count how often a positive of one block outscores a negative of another. A tie is half a win."""
    wins = np.zeros((len(scores), block_count, block_count))
    tied = np.zeros(block_count)
    for scorer in range(len(scores)):
        score = scores[scorer]
        order = orders[scorer]
        below = np.zeros(block_count)
        low = 0
        for high in range(1, len(score) + 1):
            if high < len(score) and score[order[high]] == score[order[low]]:
                continue
            for i in order[low:high]:
                if not is_positive[i]:
                    tied[blocks[i]] += 1
            for i in order[low:high]:
                if is_positive[i]:
                    for block in range(block_count):
                        wins[scorer, blocks[i], block] += below[block] + tied[block] / 2
            for i in order[low:high]:
                below[blocks[i]] += tied[blocks[i]]
                tied[blocks[i]] = 0
            low = high
    return wins


def bootstrap_aucs(
    scores: Floats, is_positive: Mask, cells: Sequence[Ints], blocks: Ints, draws: Floats
) -> Floats:
    """Return one task's mean AUC over its cells, shape (scorer_count, valid_draw_count).

    Parameters
    ----------
    scores : float array, shape (scorer_count, sample_count)
    is_positive, blocks : arrays of shape (sample_count,)
    cells : the sample indices of each cell
    draws : float array, shape (draw_count, block_count); a draw with no complete cell is dropped
    """
    auc_sums = np.zeros((len(scores), len(draws)))
    cell_counts = np.zeros(len(draws))
    for rows in cells:
        used_blocks, cell_blocks = np.unique(blocks[rows], return_inverse=True)
        cell_draws = draws[:, used_blocks]
        labels = is_positive[rows]
        positive_counts = cell_draws @ np.bincount(cell_blocks, labels)
        pair_counts = positive_counts * (cell_draws @ np.bincount(cell_blocks, ~labels))
        cell_scores = scores.take(rows, 1)
        wins = _count_wins(cell_scores, cell_scores.argsort(axis=1), labels, cell_blocks, len(used_blocks))
        auc_sums += np.einsum("mdb,db->md", cell_draws @ wins, cell_draws) / np.maximum(pair_counts, 1)
        cell_counts += pair_counts > 0
    return np.asarray(auc_sums[:, cell_counts > 0] / cell_counts[cell_counts > 0])


@jit()
def _sum_shifted_ranks(ranks: Floats, positives: Ints, shifts: Ints) -> Floats:
    """`ranks` has shape (sample_count, scorer_count), and the result (shift_count, scorer_count)."""
    sums = np.zeros((len(shifts), ranks.shape[1]))
    for s in range(len(shifts)):
        for i in positives:
            row = i + shifts[s]
            if row >= len(ranks):
                row -= len(ranks)
            for scorer in range(ranks.shape[1]):
                sums[s, scorer] += ranks[row, scorer]
    return sums


def compute_shifted_aucs(scores: Floats, is_positive: Mask, shift_fractions: Floats) -> Floats:
    """Return one cell's AUCs with its scores shifted circularly against its labels.

    Parameters
    ----------
    scores : float array, shape (scorer_count, sample_count)
    shift_fractions : float array, shape (shift_count,), in [0, 1), as fractions of sample_count

    Returns
    -------
    float array, shape (scorer_count, shift_count)
    """
    sample_count = len(is_positive)
    shifts = (shift_fractions * sample_count).astype(np.int64)
    selected = np.arange(len(shifts))
    if sample_count < len(shifts):  # computing every possible shift once is cheaper
        selected = shifts
        shifts = np.arange(sample_count)
    ranks = np.column_stack([compute_midranks(row) for row in scores])
    rank_sums = _sum_shifted_ranks(ranks, np.flatnonzero(is_positive), shifts)
    return compute_auc_from_ranks(rank_sums, np.asarray(is_positive.sum()), np.asarray(sample_count))[
        selected
    ].T
