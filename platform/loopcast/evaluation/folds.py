"""Fold assignment that keeps held-out samples, and all that overlap them, out of training."""

from dataclasses import dataclass

import numpy as np

from loopcast.core.groups import group_rows_by_key
from loopcast.core.intervals import find_overlaps
from loopcast.core.samples import Samples
from loopcast.core.state import FeatureCache
from loopcast.core.types import Ints, Mask
from loopcast.evaluation.buffers import compute_buffer_masks, estimate_correlation_length
from loopcast.evaluation.order import CHROMOSOME_BITS, compute_sample_positions, find_connected_components

BLOCK_LENGTH = 2_000_000  # bp; along a whole chromosome, consecutive blocks go to the folds in rotation
NO_FOLD = -1  # the fold of a sample that is never held out


@dataclass(frozen=True)
class Folds:
    """For each sample, the fold that holds it out, and a bit mask of the folds that may not train on it."""

    fold: Ints
    training_exclusion_mask: Ints

    def get_test_mask(self, fold: int) -> Mask:
        """Return the mask of the samples that `fold` holds out."""
        return np.asarray(self.fold == fold)

    def get_training_mask(self, fold: int) -> Mask:
        """Return the mask of the samples that `fold` may train on."""
        return np.asarray((self.training_exclusion_mask >> fold) & 1 == 0)


def assign_folds(
    samples: Samples, split: str, fold_count: int, seed: int, feature_cache: FeatureCache | None = None
) -> Folds:
    """Assign `fold_count` folds by the rule `split`, which is `blocked` or `random`.

    The feature cache belongs to `samples.sequences`.
    """
    if split == "random":
        return make_unpurged_folds(_assign_stratified_folds(samples, fold_count, seed))
    feature_cache = feature_cache or FeatureCache()
    position = compute_sample_positions(samples, seed, feature_cache)
    if samples.kind == "locus":
        fold = _assign_locus_folds(samples, position, fold_count, np.zeros(len(samples), np.int64))
    elif samples.sequences.regions is None:
        fold = _assign_contiguous_folds(position, np.ones(len(samples), bool), fold_count)
    else:
        fold = _assign_pair_folds(position, samples.label == 1, fold_count)
    return make_purged_folds(samples, fold, feature_cache)


def assign_outer_folds(
    samples: Samples, split: str, fold_count: int, seed: int, feature_cache: FeatureCache
) -> Folds:
    """Assign the folds whose scores are reported.

    They are those of `assign_folds`, except that blocked folds of loci adapt to the autocorrelation of the
    labels: blocks are twice as long as its median range where they can be, and each task has its own buffer.
    """
    if split == "random" or samples.kind != "locus":
        return assign_folds(samples, split, fold_count, seed, feature_cache)
    position = compute_sample_positions(samples, seed, feature_cache)
    task_rows = [rows[np.argsort(position[rows], kind="stable")] for rows in group_rows_by_key(samples.task)]
    correlation_length = np.zeros(len(samples), np.int64)
    for rows in task_rows:
        correlation_length[rows] = estimate_correlation_length(position[rows], samples.label[rows])
    fold = _assign_locus_folds(samples, position, fold_count, correlation_length)
    folds = make_purged_folds(samples, fold, feature_cache)
    for rows in task_rows:
        if width := correlation_length[rows[0]]:
            masks = compute_buffer_masks(position[rows], samples.label[rows], fold[rows], width)
            folds.training_exclusion_mask[rows] |= masks
    return folds


def assign_holdout_fold(samples: Samples, split: str, fraction: float, seed: int) -> Folds:
    """Assign about `fraction` of the samples to a single fold, 0, by the rule `split`."""
    if split == "random":
        rank = _assign_stratified_folds(samples, len(samples), seed)
        is_held_out = np.diff(np.floor(np.arange(len(samples) + 1) * fraction))[rank] > 0
        return make_unpurged_folds(np.where(is_held_out, 0, NO_FOLD))
    position = compute_sample_positions(samples, seed, FeatureCache())
    is_held_out = position >= np.quantile(position, 1 - fraction, method="higher")
    return make_purged_folds(samples, np.where(is_held_out, 0, NO_FOLD), FeatureCache())


def make_unpurged_folds(fold: Ints) -> Folds:
    """Return folds that train on every sample that they do not hold out. `fold` has shape (sample_count,)."""
    return Folds(fold, np.where(fold == NO_FOLD, 0, 1 << np.maximum(fold, 0)))


def make_purged_folds(samples: Samples, fold: Ints, feature_cache: FeatureCache) -> Folds:
    """Return folds that train on no candidate or anchor that they hold out, nor on one that overlaps it."""
    sides = [samples.second] if samples.kind == "locus" else [samples.first, samples.second]
    sequence_masks = np.zeros(len(samples.sequences), np.int64)
    regions = samples.sequences.regions
    for side in sides:
        np.bitwise_or.at(sequence_masks, side, make_unpurged_folds(fold).training_exclusion_mask)
    if regions is not None:
        i, j = feature_cache.get("overlaps", lambda: find_overlaps(regions, regions))
        np.bitwise_or.at(sequence_masks, i, sequence_masks[j])
    return Folds(fold, sequence_masks[sides[0]] | sequence_masks[sides[-1]])


def _assign_stratified_folds(samples: Samples, fold_count: int, seed: int) -> Ints:
    random_keys = np.random.default_rng(seed).random(len(samples))
    fold = np.empty(len(samples), np.int64)
    fold[np.lexsort((random_keys, samples.label, samples.task))] = np.arange(len(samples)) % fold_count
    return fold


def _assign_contiguous_folds(position: Ints, is_counted: Mask, fold_count: int) -> Ints:
    """Cut contiguous folds that share the counted samples evenly, halfway between two of them."""
    distinct_positions, counts = np.unique(
        position[is_counted] if is_counted.any() else position, return_counts=True
    )
    fold_by_position = (2 * np.cumsum(counts) - counts) * fold_count // (2 * counts.sum())
    return np.asarray(
        fold_by_position[np.searchsorted((distinct_positions[:-1] + distinct_positions[1:]) // 2, position)]
    )


def _assign_locus_folds(samples: Samples, position: Ints, fold_count: int, correlation_length: Ints) -> Ints:
    """Cut tasks that share candidates together: contiguously, or in rotating blocks if they span far."""
    fold = np.empty(len(samples), np.int64)
    task_component: Ints = np.zeros(len(samples), np.int64)
    if np.ptp(samples.task):
        task_component = find_connected_components(samples.task, samples.second + len(samples.tasks))[
            samples.task
        ]
    for rows in group_rows_by_key(task_component):
        group_positions = position[rows]
        median_span = int(
            np.median(
                [np.ptp(group_positions[task_rows]) for task_rows in group_rows_by_key(samples.task[rows])]
            )
        )
        if np.ptp(group_positions) <= min(2 * median_span, 2 * fold_count * BLOCK_LENGTH):
            fold[rows] = _assign_contiguous_folds(group_positions, samples.label[rows] == 1, fold_count)
        else:
            max_block_length = max(BLOCK_LENGTH, 2 * int(np.median(correlation_length[rows])))
            block_length = np.clip(median_span // fold_count, 1, max_block_length)
            _, block = np.unique(group_positions // block_length, return_inverse=True)
            fold[rows] = block % fold_count
    return fold


def _assign_pair_folds(position: Ints, is_positive: Mask, fold_count: int) -> Ints:
    """Give each chromosome to the smallest fold so far, or cut contiguous folds if they are too few."""
    chromosomes = sorted(group_rows_by_key(position >> CHROMOSOME_BITS), key=len, reverse=True)
    if len(chromosomes) < fold_count or len(chromosomes[0]) > len(position) / 2:
        return _assign_contiguous_folds(position, is_positive, fold_count)
    fold = np.empty(len(position), np.int64)
    fold_sizes = np.zeros(fold_count, np.int64)
    for rows in chromosomes:
        smallest_fold = fold_sizes.argmin()
        fold[rows] = smallest_fold
        fold_sizes[smallest_fold] += len(rows)
    return fold
