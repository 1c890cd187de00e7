"""In-memory runs whose labels cluster along the chromosome and are shared by loci, but ignore sequence."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

from loopcast.core.intervals import format_region_names, make_region_pairs
from loopcast.core.reference import ReferenceData
from loopcast.core.samples import Samples
from loopcast.evaluation.groups import group_tasks
from loopcast.evaluation.nested import InnerFoldSettings, evaluate_outer_fold
from loopcast.evaluation.verdicts import HeldOutScores
from loopcast.models.controls import make_controls
from loopcast.runs.sample_splits import SampleSplits
from support.genomes import MemoryGenome


def make_drifting_genome(length, seed=0):
    """Return a genome whose GC content drifts, as in real DNA, so that neighbours look alike to a model."""
    rng = np.random.default_rng(seed)
    drift = gaussian_filter1d(rng.normal(size=length // 100), 40)
    is_gc = rng.random(length) < np.repeat(0.45 + 0.06 * drift / drift.std(), 100)
    return MemoryGenome(
        {
            "chr1": np.where(is_gc, [[1], [2]], [[0], [3]])[
                rng.integers(2, size=length), np.arange(length)
            ].astype(np.uint8)
        }
    )


def make_unlabelled_samples(genome, task_count, candidate_count, width, offset=0):
    """Pair every locus with every candidate, in fragments of about `width` bp that start at `offset`."""
    edges = offset + np.arange(task_count + candidate_count + 1) * width
    edges[1:-1] += np.random.default_rng(0).integers(-width // 3, width // 3, len(edges) - 2)
    regions = pd.DataFrame({"chrom": next(iter(genome.lengths)), "start": edges[:-1], "end": edges[1:]})
    loci = np.linspace(0, len(regions), task_count + 2).astype(int)[1:-1]
    first = regions.iloc[loci.repeat(candidate_count)]
    others = np.delete(np.arange(len(regions)), loci)
    pairs = make_region_pairs(first, regions.iloc[np.tile(others, task_count)]).assign(
        task=format_region_names(first)
    )
    return Samples.from_regions("locus", pairs, ReferenceData(genome))


def assign_null_labels(samples, seed, positive_fraction=0.15, smoothing=2.0):
    rng = np.random.default_rng(seed)
    task_count = len(samples.tasks)
    fields = gaussian_filter1d(
        rng.normal(size=(task_count + 1, len(samples) // task_count)), smoothing, axis=1, mode="wrap"
    )
    field = fields[0] + 0.6 * fields[1:]
    label = field > np.quantile(field, 1 - positive_fraction, axis=1, keepdims=True)
    return replace(samples, label=label.ravel().astype(np.int8))


def run_cross_validation(samples, models, feature_cache, split="blocked", seed=0):
    sample_splits = SampleSplits.assign(samples, [split], 5, seed, None)
    folds = sample_splits.folds[split]

    def compute_held_out_scores(model):
        scores = np.full(len(samples), np.nan)
        for tasks in group_tasks(samples, model.tags.max_joint_sample_count):
            rows = np.isin(samples.task, tasks)
            group_folds = replace(
                folds, fold=folds.fold[rows], training_exclusion_mask=folds.training_exclusion_mask[rows]
            )
            for fold in range(5):
                if outer := evaluate_outer_fold(
                    model,
                    samples.take(rows),
                    group_folds,
                    fold,
                    InnerFoldSettings(split, 5, seed),
                    feature_cache,
                ):
                    scores[outer.test.sample] = outer.scores[outer.best_grid_index]
        return scores

    scores_by_name = [
        {model.name: compute_held_out_scores(model) for model in group}
        for group in (
            models,
            make_controls(samples.kind, has_coordinates=samples.sequences.regions is not None),
        )
    ]
    return HeldOutScores(
        samples.tasks, samples.task, folds.fold, sample_splits.position, samples.label, *scores_by_name
    )
