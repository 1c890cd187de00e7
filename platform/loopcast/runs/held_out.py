"""Fits of a saved model that did not train on the sequence being edited or explained.

A model that memorises its training sequences scores almost any edit of a training positive lower, so
effects and attributions come from a fit that held the sequence out.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from loopcast.core.genome import Genome
from loopcast.core.groups import group_rows_by_key
from loopcast.core.intervals import find_overlaps
from loopcast.core.reference import ReferenceData
from loopcast.core.samples import NO_REFERENCE, Samples
from loopcast.core.sequences import Sequences
from loopcast.core.state import FeatureCache, State, extract_substate
from loopcast.core.types import Ints, Mask
from loopcast.evaluation.folds import assign_folds
from loopcast.evaluation.nested import has_both_classes
from loopcast.models.base import SavedFit
from loopcast.models.predictor import Predictor
from loopcast.runs.sample_splits import (
    SampleSplits,
    TaskGroup,
    get_final_training_mask,
    open_stored_sequences,
    read_sample_splits,
)
from loopcast.runs.training_record import TrainingRecord
from loopcast.store.run import Run

_BLOCKED_SPLIT = "blocked"
_FOLD_COUNT = 5  # for loci, and for a run that has no blocked split
_UNSEEN = -1  # all bits set: every fold excludes a sequence that is in no training sample


@dataclass(eq=False)
class _TrainingSet:
    """The samples of one final fit. Bit f of `excluding_folds[i]` is set if fold f omits sample i."""

    samples: Samples
    excluding_folds: Ints
    feature_cache: FeatureCache = field(default_factory=FeatureCache)

    @classmethod
    def from_sample_splits(cls, sample_splits: SampleSplits, seed: int) -> _TrainingSet:
        if _BLOCKED_SPLIT not in sample_splits.folds:
            return cls(
                sample_splits.training_samples,
                assign_folds(
                    sample_splits.training_samples, _BLOCKED_SPLIT, _FOLD_COUNT, seed
                ).training_exclusion_mask,
            )
        is_training = get_final_training_mask(sample_splits.folds)
        excluding_folds = sample_splits.folds[_BLOCKED_SPLIT].training_exclusion_mask[is_training]
        return cls(sample_splits.training_samples, excluding_folds)

    @property
    def excluding_locus_folds(self) -> Ints:
        """As `excluding_folds`, for folds that each omit every fifth task whole."""
        return 1 << (self.samples.task % _FOLD_COUNT)

    def find_excluding_folds(
        self, queries: Samples, query_rows: Ints, training_sides: Sequence[Ints], sample_folds: Ints
    ) -> Ints:
        """For each of `query_rows` of `queries.sequences`, the bits of the folds that never read it."""
        sequence_folds = np.full(len(self.samples.sequences), _UNSEEN)
        for sequence_rows in training_sides:
            np.bitwise_and.at(sequence_folds, sequence_rows, sample_folds)
        distinct_rows, inverse = np.unique(query_rows, return_inverse=True)
        query_index, training_index = _match_sequences(
            queries.sequences.take(distinct_rows), self.samples.sequences, queries.genome
        )
        matched_folds = sequence_folds[training_index]
        shared_folds = np.full(len(distinct_rows), _UNSEEN)
        np.bitwise_and.at(shared_folds, query_index, matched_folds)
        # A query across a fold boundary has no such fold. It takes that of one sequence under it.
        fallback_folds = np.full(len(distinct_rows), _UNSEEN)
        np.maximum.at(fallback_folds, query_index, matched_folds)
        return np.where(shared_folds == 0, fallback_folds, shared_folds)[inverse]


def _match_sequences(queries: Sequences, training: Sequences, genome: Genome | None) -> tuple[Ints, Ints]:
    """Index pairs of `queries` and `training` that overlap or, without coordinates, have equal bases."""
    if genome is not None and queries.regions is not None and training.regions is not None:
        return find_overlaps(queries.regions, genome.names.rename_table(training.regions))
    query_keys = pd.DataFrame({"bases": [codes.tobytes() for codes in queries]}).reset_index()
    training_keys = pd.DataFrame({"bases": [codes.tobytes() for codes in training]}).reset_index()
    equal = query_keys.merge(training_keys, on="bases")
    return equal["index_x"].to_numpy(), equal["index_y"].to_numpy()


def _get_lowest_bit(folds: Ints) -> Ints:
    """The lowest set bit of each value, or 0 for a sequence that needs no exclusion."""
    return np.where(folds == _UNSEEN, 0, folds & -folds)


class HeldOutFits:
    """Selects, and fits if necessary, the blocked outer fold that omits each sample's sequences.

    Every fit has the final model's parameters, so its scores have that model's scale and calibration. A
    saved outer fold is used where it has those parameters; any other is fitted once, on demand.

    Parameters
    ----------
    run, record : the finished training run
    final_states : the model's saved final fits
    read_fold_states : returns the saved outer folds that cover some tasks
    """

    def __init__(
        self,
        run: Run,
        record: TrainingRecord,
        final_states: Sequence[State],
        read_fold_states: Callable[[Sequence[str]], list[State]],
    ) -> None:
        self._run = run
        self._record = record
        self._final_states = final_states
        self._read_fold_states = read_fold_states
        self._fit_of_task = {task: fit for fit, state in enumerate(final_states) for task in state["tasks"]}
        self._training_sets: dict[int, _TrainingSet] = {}
        self._saved_folds: dict[tuple[str, int], State] = {}
        self._fitted_states: dict[tuple[int, int, int], State | None] = {}

    def split_samples(
        self, predictor: Predictor, samples: Samples, varies_locus: Mask
    ) -> Iterator[tuple[Ints, Predictor]]:
        """See `Predictor.split_by_held_out_fit`."""
        fit_indices = np.array([self._fit_of_task.get(task, -1) for task in samples.tasks])[samples.task]
        self._load_training_sets(predictor, np.unique(fit_indices).tolist())
        exclusions = np.zeros((len(samples), 2), np.int64)
        for rows in group_rows_by_key(fit_indices):
            training_set = self._training_sets[fit_indices[rows[0]]]
            exclusions[rows] = _choose_exclusions(training_set, samples.take(rows), varies_locus[rows])
        distinct_exclusions, exclusion_indices = np.unique(exclusions, axis=0, return_inverse=True)
        for rows in group_rows_by_key(exclusion_indices):
            fold_bits, locus_bits = distinct_exclusions[exclusion_indices[rows[0]]].tolist()
            if not fold_bits and not locus_bits:
                yield rows, predictor
                continue
            saved_fits = {}
            for fit in np.unique(fit_indices[rows]).tolist():
                key = (fit, fold_bits, locus_bits)
                if key not in self._fitted_states:
                    self._fitted_states[key] = self._fit_without(predictor, *key, samples.genome)
                if (state := self._fitted_states[key]) is not None:
                    saved_fits[fit] = SavedFit(tuple(self._final_states[fit]["tasks"]), state)
            if saved_fits:
                scorer = predictor.model.load(list(saved_fits.values()), open_stored_sequences(self._run))
                fitted_rows = rows[np.isin(fit_indices[rows], list(saved_fits))]
                yield fitted_rows, replace(predictor, scorer=scorer, held_out_fits=None)

    def _load_training_sets(self, predictor: Predictor, fit_indices: list[int]) -> None:
        missing = [fit for fit in fit_indices if fit not in self._training_sets]
        if not missing:
            return
        record = self._record
        task_indices = {task: index for index, task in enumerate(record.tasks)}
        groups = []
        for fit in missing:
            indices = np.array([task_indices[task] for task in self._final_states[fit]["tasks"]])
            groups.append(TaskGroup.from_task_indices(indices, record.tasks, record.task_ends))
        for state in self._read_fold_states([group.tasks[0] for group in groups]):
            final_params = self._final_states[self._fit_of_task[state["tasks"][0]]]["params"]
            if state["split"] == _BLOCKED_SPLIT and predictor.model.grid[state["chosen"]] == final_params:
                self._saved_folds[state["tasks"][0], 1 << state["fold"]] = extract_substate("model", state)
        for fit, sample_splits in zip(
            missing, read_sample_splits(self._run, record.kind, groups, NO_REFERENCE), strict=True
        ):
            self._training_sets[fit] = _TrainingSet.from_sample_splits(sample_splits, record.options.seed)

    def _fit_without(
        self, predictor: Predictor, fit: int, fold_bits: int, locus_bits: int, genome: Genome | None
    ) -> State | None:
        """The state of a fit that omits the given folds, or None if what remains has only one class."""
        final_state = self._final_states[fit]
        if not locus_bits and (saved := self._saved_folds.get((final_state["tasks"][0], fold_bits))):
            return saved
        training_set = self._training_sets[fit]
        excluded = (training_set.excluding_folds & fold_bits) | (
            training_set.excluding_locus_folds & locus_bits
        )
        samples = training_set.samples.take(excluded == 0)
        if predictor.model.tags.needs_genome and genome is not None:
            samples = _attach_genome(samples, genome)
        if not has_both_classes(samples):
            return None
        (fitted,) = predictor.model.fit(samples, [final_state["params"]], training_set.feature_cache)
        return fitted.to_state()


def _choose_exclusions(training_set: _TrainingSet, queries: Samples, varies_locus: Mask) -> Ints:
    """The folds and the locus folds to omit for each query, as bits; shape (len(queries), 2)."""
    training = training_set.samples
    exclusions = np.zeros((len(queries), 2), np.int64)
    sides = [training.first, training.second] if training.kind == "pairs" else [training.second]
    second = training_set.find_excluding_folds(queries, queries.second, sides, training_set.excluding_folds)
    exclusions[:, 0] = _get_lowest_bit(second)
    if training.kind == "pairs":
        first = training_set.find_excluding_folds(queries, queries.first, sides, training_set.excluding_folds)
        separate_folds = _get_lowest_bit(first) | _get_lowest_bit(second)
        exclusions[:, 0] = np.where(first & second, _get_lowest_bit(first & second), separate_folds)
    elif varies_locus.any():
        locus_folds = training_set.find_excluding_folds(
            queries, queries.first[varies_locus], [training.first], training_set.excluding_locus_folds
        )
        exclusions[varies_locus, 1] = _get_lowest_bit(locus_folds)
    return exclusions


def _attach_genome(samples: Samples, genome: Genome) -> Samples:
    """The samples that lie on chromosomes of `genome`, under its chromosome names."""
    if samples.sequences.regions is None:
        return samples
    regions = genome.names.rename_table(samples.sequences.regions)
    present = regions["chrom"].isin(genome.lengths).to_numpy()
    samples = replace(
        samples, sequences=replace(samples.sequences, regions=regions), reference=ReferenceData(genome)
    )
    return samples.take(present[samples.first] & present[samples.second])
