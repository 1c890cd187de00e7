import numpy as np
import pandas as pd
import pytest

from loopcast.core.intervals import find_overlaps, make_region_pairs
from loopcast.core.reference import ReferenceData
from loopcast.core.samples import Samples
from loopcast.core.state import FeatureCache
from loopcast.evaluation.folds import BLOCK_LENGTH, assign_folds, assign_holdout_fold, assign_outer_folds
from loopcast.evaluation.groups import group_tasks
from support.genomes import MemoryGenome
from support.nulls import assign_null_labels, make_drifting_genome, make_unlabelled_samples


def make_genome(chromosomes, length):
    return MemoryGenome({f"chr{index}": np.zeros(length, np.uint8) for index in range(chromosomes)})


def make_windows(chrom, starts, width=500):
    return pd.DataFrame({"chrom": chrom, "start": starts, "end": starts + width})


def make_loop_samples(chromosomes):
    """Pairs whose anchors often overlap each other's."""
    rng = np.random.default_rng(0)
    chrom = [f"chr{index}" for index in rng.integers(chromosomes, size=600)]
    start = rng.integers(200_000, size=600)
    pairs = make_region_pairs(
        make_windows(chrom, start), make_windows(chrom, start + rng.integers(1_000, 9_000, 600))
    )
    return Samples.from_regions(
        "pairs",
        pairs.assign(label=rng.integers(2, size=600)),
        ReferenceData(make_genome(chromosomes, 210_000)),
    )


def get_anchors(samples):
    sides = [samples.second] if samples.kind == "locus" else [samples.first, samples.second]
    return samples.sequences.take(np.unique(sides))


def assert_no_leak(samples, folds, fold_count):
    for fold in range(fold_count):
        train, test = (
            get_anchors(samples.take(rows))
            for rows in (folds.get_training_mask(fold), folds.get_test_mask(fold))
        )
        assert len(test)
        assert len(train) > len(test)
        assert not set(train.ids) & set(test.ids)
        assert train.regions is None or not len(find_overlaps(train.regions, test.regions)[0])


def test_locus_folds_are_contiguous_balanced_and_shared_by_tasks():
    samples = assign_null_labels(
        make_unlabelled_samples(make_drifting_genome(210_000), 4, 200, 1_000), seed=0
    )
    folds = assign_folds(samples, "blocked", 5, 0)
    assert_no_leak(samples, folds, 5)
    by_task = folds.fold.reshape(4, -1)
    assert (by_task == by_task[0]).all()
    assert (np.diff(by_task[0]) >= 0).all()
    assert np.ptp(np.bincount(folds.fold, samples.label)) <= 8


def test_sliding_windows_rotate_in_blocks_without_overlap():
    starts = np.arange(0, 15 * BLOCK_LENGTH, 50_000)
    pairs = make_region_pairs(make_windows("chr0", 0 * starts), make_windows("chr0", starts, 120_000))
    samples = Samples.from_regions(
        "locus", pairs.assign(label=starts // 50_000 % 2), ReferenceData(make_genome(1, 16 * BLOCK_LENGTH))
    )
    folds = assign_folds(samples, "blocked", 5, 0)
    assert_no_leak(samples, folds, 5)
    assert np.array_equal(folds.fold, (starts + 60_000) // BLOCK_LENGTH % 5)


@pytest.mark.parametrize("chromosomes", [1, 2, 8])
def test_held_out_anchors_are_excluded_from_training(chromosomes):
    samples = make_loop_samples(chromosomes)
    folds = assign_folds(samples, "blocked", 5, 0)
    assert_no_leak(samples, folds, 5)
    has_whole_chromosomes = (
        pd.Series(folds.fold).groupby(samples.get_coordinates()["chrom1"]).nunique().max() == 1
    )
    assert has_whole_chromosomes == (chromosomes >= 5)


@pytest.mark.parametrize("anchors", [500, 3_000])  # one giant component, then many small ones
def test_bare_pairs_are_grouped_by_shared_anchors(anchors):
    rng = np.random.default_rng(0)
    first, second = (
        [f"{index:012b}".replace("0", "A").replace("1", "C") for index in row]
        for row in rng.integers(anchors, size=(2, 400))
    )
    samples = Samples.from_strings(first, second, np.arange(400) < 200)
    folds = assign_folds(samples, "blocked", 5, 0)
    assert_no_leak(samples, folds, 5)
    assert all(0.25 < samples.label[folds.get_test_mask(fold)].mean() < 0.75 for fold in range(5))


def test_random_folds_are_stratified_in_each_task_and_follow_the_seed():
    samples = assign_null_labels(
        make_unlabelled_samples(make_drifting_genome(110_000), 3, 100, 1_000), seed=0
    )
    fold = assign_folds(samples, "random", 5, 0).fold
    assert np.ptp(pd.crosstab([samples.task, samples.label], fold).to_numpy(), axis=1).max() <= 1
    assert np.array_equal(fold, assign_folds(samples, "random", 5, 0).fold)
    assert not np.array_equal(fold, assign_folds(samples, "random", 5, 1).fold)


@pytest.mark.parametrize("split", ["blocked", "random"])
def test_a_test_fraction_is_held_out_by_the_splits_rule(split):
    samples = make_loop_samples(2)
    folds = assign_holdout_fold(samples, split, 0.3, 0)
    assert folds.get_test_mask(0).mean() == pytest.approx(0.3, abs=0.01)
    assert samples.label[folds.get_test_mask(0)].mean() == pytest.approx(
        samples.label.mean(), abs=0.01 if split == "random" else 0.1
    )
    if split == "blocked":
        assert_no_leak(samples, folds, 1)


def test_tasks_beyond_the_sample_limit_are_split_evenly():
    samples = make_unlabelled_samples(make_drifting_genome(130_000), 20, 100, 1_000)
    assert [len(group) for group in group_tasks(samples, None)] == [1] * 20
    assert [len(group) for group in group_tasks(samples, 2_000)] == [20]
    groups = group_tasks(samples, 650)
    assert sorted(np.concatenate(groups)) == list(range(20))
    assert [len(group) for group in groups] == [5] * 4


def make_striped_samples(stripe_length):
    """One locus on 60 Mb, whose labels alternate every `stripe_length` bp."""
    starts = np.arange(0, 60_000_000, 100_000)
    pairs = make_region_pairs(make_windows("chr0", 0 * starts), make_windows("chr0", starts))
    genome = MemoryGenome({"chr0": np.broadcast_to(np.uint8(0), 60_000_000)})
    return Samples.from_regions(
        "locus", pairs.assign(label=starts // stripe_length % 2), ReferenceData(genome)
    )


def test_uncorrelated_labels_get_no_buffer():
    samples = make_striped_samples(100_000)
    outer = assign_outer_folds(samples, "blocked", 5, 0, FeatureCache())
    unbuffered = assign_folds(samples, "blocked", 5, 0)
    assert np.array_equal(outer.fold, unbuffered.fold)
    assert np.array_equal(outer.training_exclusion_mask, unbuffered.training_exclusion_mask)


def test_long_runs_of_positives_get_longer_blocks_and_a_buffer():
    samples = make_striped_samples(7_000_000)
    starts = samples.get_coordinates()["start2"].to_numpy()
    folds = assign_outer_folds(samples, "blocked", 5, 0, FeatureCache())
    assert np.diff(starts[np.flatnonzero(np.diff(folds.fold))]).min() > 2 * BLOCK_LENGTH
    for fold in range(5):
        is_training = folds.get_training_mask(fold)
        is_held_out = folds.get_test_mask(fold)
        assert np.abs(np.subtract.outer(starts[is_training], starts[is_held_out])).min() > 1_500_000
        for label in (0, 1):
            assert is_training[~is_held_out & (samples.label == label)].mean() >= 0.5
