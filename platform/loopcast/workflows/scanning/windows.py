"""The units of a locus run's scan: label and score the windows of a block of loci."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from loopcast.core.groups import group_rows_by_key
from loopcast.core.intervals import (
    PAIR_COLUMNS,
    REGION_COLUMNS,
    compute_midpoints,
    compute_pair_distances,
    expand_ranges,
    get_pair_side,
    make_region_pairs,
)
from loopcast.core.notes import Notes
from loopcast.core.samples import UNLABELLED
from loopcast.core.types import Ints
from loopcast.evaluation.metrics import compute_auc
from loopcast.labels.counts.hic import HiCCounts
from loopcast.labels.peaks import label_peaks
from loopcast.models.base import SupportsPrecomputation
from loopcast.store.arrays import open_array, write_array
from loopcast.store.directory import Directory
from loopcast.store.parquet import write_frame
from loopcast.store.run import Run
from loopcast.workflows.scanning.scorers import Scorers
from loopcast.workflows.scanning.tables import UNSCORED_NOTE, ModelScores, write_scores
from loopcast.workflows.scanning.validation import (
    SPLIT_DISTANCES,
    TRAINING_OVERLAP_NOTE,
    get_training_regions,
    is_overlapping,
)

type ValidationLabels = HiCCounts | Sequence[pd.DataFrame]  # a map, or each replicate's called loops


@dataclass(frozen=True, eq=False)
class LocusBlock:
    """Some loci, and the windows that tile some chromosomes, numbered from 0.

    Attributes
    ----------
    name : sorts the blocks
    loci : DataFrame with task, chrom, start, end
    fitted_tasks : the run's tasks whose fits score the loci
    has_new_loci : whether the loci were never profiled; otherwise they are `fitted_tasks`, row for row
    lengths : of the chromosomes in bp. With labels or `max_distance` there is one: that of the loci.
    resolution : the window width in bp
    """

    name: str
    loci: pd.DataFrame
    fitted_tasks: tuple[str, ...]
    has_new_loci: bool
    lengths: Mapping[str, int]
    resolution: int
    max_distance: int | None

    @property
    def window_count(self) -> int:
        return sum(math.ceil(length / self.resolution) for length in self.lengths.values())

    def make_windows(self, indices: range | None = None) -> pd.DataFrame:
        """Return chrom, start, end of some windows, or of all. A chromosome's last window is clipped."""
        indices = indices or range(self.window_count)
        lengths = np.array(list(self.lengths.values()))
        counts = np.ceil(lengths / self.resolution).astype(np.int64)
        offsets = np.cumsum(counts) - counts
        bounds = np.clip([indices.start - offsets, indices.stop - offsets], 0, counts)
        chrom_indices, window_indices = expand_ranges(*bounds)
        starts = window_indices * self.resolution
        ends = np.minimum(starts + self.resolution, lengths[chrom_indices])
        chroms = pd.Index(list(self.lengths))[chrom_indices]
        return pd.DataFrame({"chrom": chroms, "start": starts, "end": ends})

    def get_window_ranges(self) -> tuple[Ints, Ints]:
        """Return, for each locus, the index of the first window to score and of the one after the last."""
        locus_midpoints = compute_midpoints(self.loci)
        if self.max_distance is None:
            return np.zeros_like(locus_midpoints), np.full_like(locus_midpoints, self.window_count)
        window_midpoints = compute_midpoints(self.make_windows())
        return (
            np.searchsorted(window_midpoints, locus_midpoints - self.max_distance),
            np.searchsorted(window_midpoints, locus_midpoints + self.max_distance, "right"),
        )


class LabelResult(NamedTuple):
    """What labelling a block returns.

    `distance_leads` has, for each split, the sum over loci of the AUC of distance less 0.5.
    """

    notes: list[tuple[str, int]]
    distance_leads: dict[str, float]


def get_validation_directory(run: Run, block: LocusBlock) -> Directory:
    """Return the directory of the labelled scores of a block, which has a file for each part."""
    return run.work / "validation" / block.name


def _get_label_directory(run: Run, block: LocusBlock) -> Directory:
    return run.work / "labels" / block.name


def label_block(
    run: Run, scorers: Scorers, block: LocusBlock, source: ValidationLabels, is_first_block: bool
) -> LabelResult:
    """Write a label for each window and locus, except where a model was trained on the window.

    Notes about the map itself are returned only if this `is_first_block` of its chromosome.
    """
    notes = Notes()
    windows = block.make_windows()
    loci = block.loci[REGION_COLUMNS]
    if isinstance(source, HiCCounts):
        (chrom,) = block.lengths
        table = replace(source, loci=loci).label_all_candidates(chrom, notes)
    else:
        table = label_peaks(source, loci, windows, block.max_distance, Notes())
    locus_indices = pd.MultiIndex.from_frame(loci).get_indexer(
        pd.MultiIndex.from_frame(get_pair_side(table, 1))
    )
    window_indices = table["start2"].to_numpy() // block.resolution
    labels = np.full((len(windows), len(loci)), UNLABELLED, np.int8)
    labels[window_indices, locus_indices] = table["label"]
    for fitted_loci, samples in _read_training_samples(scorers, block):
        is_trained_on = is_overlapping(windows, get_training_regions(scorers.run, samples, scorers.genome))
        cells = np.ix_(np.flatnonzero(is_trained_on), fitted_loci)
        notes.add(TRAINING_OVERLAP_NOTE, np.count_nonzero(labels[cells] != UNLABELLED), scope="task")
        labels[cells] = UNLABELLED
    is_used = labels[window_indices, locus_indices] != UNLABELLED
    table = table.assign(task=block.loci["task"].array.take(locus_indices))[is_used]
    run.write_table("samples", table, block.name)
    write_array(_get_label_directory(run, block), labels, replace=True)
    leads = _sum_distance_leads(table, locus_indices[is_used])
    return LabelResult(list(notes) if is_first_block else notes.select_scope("task"), leads)


def _sum_distance_leads(table: pd.DataFrame, locus_indices: Ints) -> dict[str, float]:
    distances = compute_pair_distances(table).astype(float)
    labels = table["label"].to_numpy()
    leads = {}
    for split, min_distance in SPLIT_DISTANCES.items():
        in_split = np.flatnonzero(distances > min_distance)
        groups = (in_split[rows] for rows in group_rows_by_key(locus_indices[in_split]))
        leads[split] = float(np.nansum([compute_auc(labels[rows], distances[rows]) - 0.5 for rows in groups]))
    return leads


def _read_training_samples(scorers: Scorers, block: LocusBlock) -> list[tuple[Ints, pd.DataFrame]]:
    """Return, for each fit, the indices of the block's loci that it scores, and all samples it trained on."""
    loci_by_fit: dict[tuple[str, ...], set[int]] = {}
    for model in scorers.models:
        scoring_tasks = np.array(block.fitted_tasks)
        if block.has_new_loci:
            loci = scorers.genome.read_sequences(block.loci)
            rows = np.arange(len(loci))
            predictor = scorers.load_predictors(block.fitted_tasks)[model]
            scoring_tasks = scoring_tasks[predictor.make_partner_samples(loci, rows, rows, None, loci).task]
        for state in scorers.trained_run.read_final_states(model, list(set(scoring_tasks))):
            locus_indices = np.flatnonzero(np.isin(scoring_tasks, state["tasks"]))
            loci_by_fit.setdefault(tuple(state["tasks"]), set()).update(locus_indices)
    samples = scorers.run.table("samples", ["task", *PAIR_COLUMNS], task=list(set().union(*loci_by_fit)))
    rows_by_task = samples.groupby("task").indices
    return [
        (np.array(sorted(indices)), samples.iloc[np.concatenate([rows_by_task[task] for task in tasks])])
        for tasks, indices in loci_by_fit.items()
    ]


def score_windows(
    run: Run, scorers: Scorers, block: LocusBlock, indices: range, genes: pd.DataFrame | None
) -> list[tuple[str, int]]:
    """Write the scores of the windows `indices` of a block, and return the notes.

    In a validated scan, the labelled rows are also written with the controls' scores, for `evaluate_block`.
    """
    genome = scorers.genome
    windows = block.make_windows(indices)
    ranges = np.clip(np.array(block.get_window_ranges()) - indices.start, 0, len(indices))
    locus_indices, window_indices = expand_ranges(*ranges)
    partners = genome.read_sequences(windows)
    new_loci = genome.read_sequences(block.loci) if block.has_new_loci else None
    scores = {}
    for name, predictor in scorers.load_predictors(block.fitted_tasks).items():
        if name in scorers.models:  # a control takes the last model's samples
            samples = predictor.make_partner_samples(
                partners, locus_indices, window_indices, genome, new_loci
            )
            if block.max_distance is None and isinstance(predictor.scorer, SupportsPrecomputation):
                predictor.scorer.make_tables(samples)
        values = predictor.score(samples)
        scores[name] = ModelScores(values, values, predictor.compute_logits(samples, values))
    is_scored = ~np.isnan([scores[name].score for name in scorers.models]).any(axis=0)
    pairs = make_region_pairs(block.loci.iloc[locus_indices], windows.iloc[window_indices])
    pairs = pairs.assign(task=block.loci["task"].array.take(locus_indices), label=np.int8(UNLABELLED))
    part = f"{block.name}-{indices.start:09}"
    if scorers.controls:
        labels = np.asarray(open_array(_get_label_directory(run, block))[indices.start : indices.stop])
        pairs["label"] = np.where(is_scored, labels[window_indices, locus_indices], UNLABELLED)
        columns = {name: model_scores.score for name, model_scores in scores.items()}
        table = pd.DataFrame({"locus": locus_indices, "label": pairs["label"], **columns})
        table = table.assign(window=window_indices + indices.start, distance=compute_pair_distances(pairs))
        write_frame(
            get_validation_directory(run, block), f"{part}.parquet", table[table["label"] != UNLABELLED]
        )
    for name in scorers.models:
        write_scores(run, name, part, pairs.assign(**scores[name].to_columns()), genes)
    return [(UNSCORED_NOTE, int(np.count_nonzero(~is_scored)))]
