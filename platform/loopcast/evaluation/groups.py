"""The grouping of tasks that are fitted together."""

import math

import numpy as np

from loopcast.core.composition import compute_gc_content
from loopcast.core.groups import group_rows_by_key
from loopcast.core.samples import Samples
from loopcast.core.types import Floats, Ints
from loopcast.evaluation.order import CHROMOSOME_BITS, compute_genome_positions


def group_tasks(samples: Samples, max_sample_count: int | None) -> list[Ints]:
    """Return groups of indices into `samples.tasks`.

    With `max_sample_count` None, each task is alone. Otherwise tasks that exceed it together are split by
    chromosome, and then into even groups of loci with similar GC content.
    """
    tasks, first_rows, sample_counts = np.unique(samples.task, return_index=True, return_counts=True)
    if max_sample_count is None:
        return list(tasks[:, None])
    loci = samples.sequences.take(samples.first[first_rows])
    if sample_counts.sum() <= max_sample_count or loci.regions is None:
        return [tasks]
    gc = compute_gc_content(loci)
    chromosomes = group_rows_by_key(compute_genome_positions(loci.regions) >> CHROMOSOME_BITS)
    return [
        np.sort(tasks[group])
        for rows in chromosomes
        for group in _partition_tasks(rows, gc, sample_counts, max_sample_count)
    ]


def _partition_tasks(rows: Ints, sort_keys: Floats, sample_counts: Ints, max_sample_count: int) -> list[Ints]:
    rows = rows[np.argsort(sort_keys[rows], kind="stable")]
    for group_count in range(math.ceil(sample_counts[rows].sum() / max_sample_count), len(rows)):
        ends = np.cumsum(sample_counts[rows])
        groups = [
            rows[members]
            for members in group_rows_by_key((ends - sample_counts[rows] // 2 - 1) * group_count // ends[-1])
        ]
        if all(len(group) == 1 or sample_counts[group].sum() <= max_sample_count for group in groups):
            return groups
    return list(rows[:, None])
