"""One run's model on one run's samples, excluding those that share an anchor with training."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from loopcast.core.chromosomes import ChromNames
from loopcast.core.genome import Genome
from loopcast.core.groups import group_rows_by_key
from loopcast.core.intervals import find_matches, find_overlaps
from loopcast.core.notes import Notes
from loopcast.core.reference import ReferenceData
from loopcast.core.samples import Samples
from loopcast.core.sequences import Sequences, reverse_complement
from loopcast.core.splits import TEST_ALL, sort_splits
from loopcast.core.tracks import SignalTrack
from loopcast.core.types import Floats, Ints, Mask
from loopcast.evaluation.metrics import compute_auc
from loopcast.models.predictor import Predictor
from loopcast.runs.trained_run import TrainedRun
from loopcast.store.run import Run

_COLUMNS = ["task", "auc", "n_samples", "n_left_out"]

type _TaskRow = tuple[str, float, int, int]  # values of _COLUMNS


@dataclass(frozen=True)
class TransferEvaluation:
    """One cell of a transfer. `genome` and `tracks` are the tested run's, if the model reads them."""

    trained_on: Run
    tested_on: Run
    model: str
    genome: Genome | None
    tracks: Mapping[str, SignalTrack] = field(default_factory=dict)

    def evaluate(self, notes: Notes) -> pd.DataFrame:
        """Return a row of the `transfer` table for each tested task."""
        source = TrainedRun(self.trained_on)
        if self.trained_on == self.tested_on:
            rows = self._evaluate_same_run(source)
        else:
            rows = self._evaluate_other_run(source, notes)
        table = pd.DataFrame(list(rows), columns=_COLUMNS)
        subject = f"tasks of {self.tested_on.name} give no AUC to {self.model} of {self.trained_on.name}"
        notes.add(f"{subject}: a whole class shares anchors with training", table["auc"].isna().sum())
        return table.assign(trained_on=self.trained_on.name, tested_on=self.tested_on.name, model=self.model)

    def _evaluate_same_run(self, source: TrainedRun) -> Iterator[_TaskRow]:
        """Use the run's stored scores of its test set, or else of its primary split's folds."""
        sample_splits = source.read_sample_splits()
        samples = sample_splits.samples
        # With test-all, the pairs that share an anchor are counted in `n_left_out`.
        split = TEST_ALL if TEST_ALL in sample_splits.folds else sort_splits(sample_splits.folds)[0]
        folds = sample_splits.folds[split]
        predictions = source.run.table("predictions", ["sample", "score"], model=self.model, split=split)
        scores = predictions.set_index("sample")["score"].reindex(samples.sample).to_numpy()
        is_shared = np.zeros(len(samples), np.bool_)
        for rows in self._group_rows_by_fit(source, samples).values():
            fit_samples = samples.take(rows)
            for fold in np.unique(folds.fold[rows][np.isfinite(scores[rows])]):
                is_training = (folds.training_exclusion_mask[rows] >> fold) & 1 == 0
                is_test = folds.fold[rows] == fold
                is_shared[rows[is_test]] = has_shared_anchor(
                    fit_samples.take(is_test), fit_samples.take(is_training)
                )
        return _summarize_tasks(samples, scores, is_shared, folds.fold)

    def _evaluate_other_run(self, source: TrainedRun, notes: Notes) -> Iterator[_TaskRow]:
        predictor = source.load_predictor(self.model)
        training_samples = source.read_sample_splits().training_samples
        test_samples = (
            TrainedRun(self.tested_on)
            .read_sample_splits(reference=ReferenceData(self.genome, self.tracks))
            .samples
        )
        if self.genome and test_samples.sequences.regions is not None:
            regions = self.genome.names.rename_table(test_samples.sequences.regions)
            test_samples = replace(test_samples, sequences=replace(test_samples.sequences, regions=regions))
        scores = np.full(len(test_samples), np.nan)
        is_shared = np.zeros(len(test_samples), np.bool_)
        is_convertible = np.zeros(len(test_samples), np.bool_)
        rows_by_fit = self._group_rows_by_fit(source, training_samples)
        fit_index_by_task = {task: index for index, tasks in enumerate(rows_by_fit) for task in tasks}
        training_rows = list(rows_by_fit.values())
        for rows, samples in _convert_samples(predictor, test_samples):
            scores[rows] = predictor.score(samples)
            is_convertible[rows] = True
            fit_indices = np.array([fit_index_by_task[task] for task in samples.tasks])[samples.task]
            for fit_rows in group_rows_by_key(fit_indices):
                fit_samples = training_samples.take(training_rows[fit_indices[fit_rows[0]]])
                is_shared[rows[fit_rows]] = has_shared_anchor(samples.take(fit_rows), fit_samples)
        subject = f"tasks of {self.tested_on.name} not tested with {self.model} of {self.trained_on.name}"
        notes.add(
            f"{subject}: it does not know their locus", len(np.unique(test_samples.task[~is_convertible]))
        )
        return _summarize_tasks(test_samples, scores, is_shared, np.zeros(len(test_samples), np.int64))

    def _group_rows_by_fit(self, source: TrainedRun, samples: Samples) -> dict[tuple[str, ...], Ints]:
        """Map the tasks of each saved final fit to their rows of `samples`."""
        rows_by_task = {
            samples.tasks[samples.task[rows[0]]]: rows for rows in group_rows_by_key(samples.task)
        }
        return {
            tuple(state["tasks"]): np.concatenate([rows_by_task[task] for task in state["tasks"]])
            for state in source.read_final_states(self.model, source.resolve_tasks())
        }


def _convert_samples(predictor: Predictor, samples: Samples) -> Iterator[tuple[Ints, Samples]]:
    """Yield rows of another run's `samples`, and those rows as `predictor` reads them. Some may have none."""
    genome = samples.genome
    if predictor.loci is None:
        converted = samples
        if genome:
            converted = predictor.make_pair_samples(
                samples.get_coordinates(), genome, samples.reference.tracks
            )
        yield np.arange(len(samples)), converted
        return
    locus_rows, locus_indices = np.unique(samples.first, return_inverse=True)
    loci = samples.sequences.take(locus_rows)
    assert loci.regions is not None and predictor.loci.regions is not None
    trained_loci = ChromNames(loci.regions["chrom"]).rename_table(predictor.loci.regions)
    matched_indices, matched_tasks = find_matches(loci.regions, trained_loci)
    task_by_locus = np.full(len(loci), -1)
    task_by_locus[matched_indices] = matched_tasks
    tasks = task_by_locus[locus_indices]
    if len(rows := np.flatnonzero(tasks >= 0)):
        yield (
            rows,
            predictor.make_partner_samples(samples.sequences, tasks[rows], samples.second[rows], genome),
        )
    if len(rows := np.flatnonzero(tasks < 0)) and predictor.can_score_new_loci:
        partners = samples.second[rows]
        yield (
            rows,
            predictor.make_partner_samples(samples.sequences, locus_indices[rows], partners, genome, loci),
        )


def has_shared_anchor(test_samples: Samples, training_samples: Samples) -> Mask:
    """Return whether each of `test_samples` has a candidate or anchor that `training_samples` also have.

    Two are the same if they overlap or, without coordinates, if their bases are equal on either strand.
    """
    anchors, anchor_rows = _get_anchors(test_samples)
    training_anchors, _ = _get_anchors(training_samples)
    if anchors.regions is not None and training_anchors.regions is not None:
        names = ChromNames(anchors.regions["chrom"].unique())
        overlapping_rows, _ = find_overlaps(anchors.regions, names.rename_table(training_anchors.regions))
        is_shared = np.bincount(overlapping_rows, minlength=len(anchors)) > 0
    else:
        strands = {
            strand.tobytes() for codes in training_anchors for strand in (codes, reverse_complement(codes))
        }
        is_shared = np.array([codes.tobytes() in strands for codes in anchors], np.bool_)
    return np.asarray(is_shared[anchor_rows].reshape(-1, len(test_samples)).any(axis=0))


def _get_anchors(samples: Samples) -> tuple[Sequences, Ints]:
    """Return the distinct sequences of the sides that vary within a task, and each side's rows."""
    sides = samples.second if samples.kind == "locus" else np.concatenate([samples.first, samples.second])
    distinct_rows, inverse = np.unique(sides, return_inverse=True)
    return samples.sequences.take(distinct_rows), inverse


def _summarize_tasks(samples: Samples, scores: Floats, is_shared: Mask, folds: Ints) -> Iterator[_TaskRow]:
    """Yield, for each task with scores, its mean AUC over `folds`, and its used and excluded counts."""
    scored_rows = np.flatnonzero(np.isfinite(scores))
    for task_indices in group_rows_by_key(samples.task[scored_rows]):
        task_rows = scored_rows[task_indices]
        used_rows = task_rows[~is_shared[task_rows]]
        fold_rows = [used_rows[indices] for indices in group_rows_by_key(folds[used_rows])]
        aucs = pd.Series([compute_auc(samples.label[rows], scores[rows]) for rows in fold_rows], dtype=float)
        yield (
            samples.tasks[samples.task[task_rows[0]]],
            aucs.mean(),
            len(used_rows),
            len(task_rows) - len(used_rows),
        )
