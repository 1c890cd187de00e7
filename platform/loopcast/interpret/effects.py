"""The scores of samples before and after edits to either or both of their sequences.

A scorer with a linear view is updated from the k-mer pairs that an edit changes. Any other scores the
edited sequences whole.
"""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np

from loopcast.core.composition import count_bases, is_scorable
from loopcast.core.groups import group_rows_by_key
from loopcast.core.resources import get_usable_cpu_count
from loopcast.core.samples import Samples
from loopcast.core.sequences import Sequences
from loopcast.core.types import Floats, Ints, Mask
from loopcast.interpret.model_inputs import has_same_features
from loopcast.kernels.blocks import is_dense
from loopcast.kernels.edit_features import Edits, compute_feature_changes
from loopcast.kernels.edit_scores import score_edits
from loopcast.kernels.parallel import map_in_threads
from loopcast.models.fast_paths import SupportsLinearView
from loopcast.models.predictor import Predictor

UNEDITED = -1
_MAX_BATCH_BASE_COUNT = 32_000_000
_MAX_BATCH_ROW_COUNT = 8_000
_MAX_VIEW_COEFFICIENT_COUNT = 16_000_000
_MAX_RESCORED_TASK_COUNT = 10
_MAX_RESCORED_EDIT_COUNT = 3  # of one sequence
_SCORE_TOLERANCE = 1e-5  # scores that differ by more come from different features


class Effects(NamedTuple):
    """Arrays of shape (row_count,). A score is NaN where a sequence cannot be scored."""

    ref_score: Floats
    alt_score: Floats
    features_unchanged: Mask

    @classmethod
    def create_unscored(cls, row_count: int) -> Self:
        """Return `row_count` rows of NaN."""
        return cls(np.full(row_count, np.nan), np.full(row_count, np.nan), np.zeros(row_count, np.bool_))

    def fill_rows(self, rows: Ints, values: Effects) -> None:
        """Write `values` into the given rows."""
        for column, column_values in zip(self, values, strict=True):
            column[rows] = column_values


@dataclass(frozen=True, eq=False)
class EditedSamples:
    """Row i is `samples[i]` with edit `first[i]` on its first sequence and edit `second[i]` on its second.

    Either index may be `UNEDITED`. `edits.row` indexes `samples.sequences`.
    """

    samples: Samples
    edits: Edits
    first: Ints
    second: Ints

    def take(self, rows: Ints) -> Self:
        """Select rows, over the same edits."""
        return type(self)(self.samples.take(rows), self.edits, self.first[rows], self.second[rows])

    def apply(self) -> Samples:
        """Return the edited samples. An edited sequence keeps the coordinates of its original."""
        samples = self.samples
        sequence_count = len(samples.sequences)
        edit_indices = np.concatenate([self.first, self.second])
        sequence_rows = np.concatenate([samples.first, samples.second])
        keys = np.where(edit_indices == UNEDITED, sequence_rows, sequence_count + edit_indices)
        distinct_keys, new_rows = np.unique(keys, return_inverse=True)
        unedited_rows = distinct_keys[distinct_keys < sequence_count]
        edits = self.edits.take(distinct_keys[distinct_keys >= sequence_count] - sequence_count)
        regions = samples.sequences.take(np.append(unedited_rows, edits.row)).regions
        codes = [*samples.sequences.take(unedited_rows), *edits.apply(samples.sequences)]
        first, second = np.split(new_rows, 2)
        return replace(samples, sequences=Sequences.from_codes(codes, regions), first=first, second=second)


def compute_held_out_effects(predictor: Predictor, edited: EditedSamples) -> Effects:
    """Run `compute_effects` with a fit that did not train on each row's sequences; NaN without such a fit."""
    effects = Effects.create_unscored(len(edited.first))
    for rows, fold_predictor in predictor.split_by_held_out_fit(edited.samples, edited.first != UNEDITED):
        effects.fill_rows(rows, compute_effects(fold_predictor, edited.take(rows)))
    return effects


def compute_effects(predictor: Predictor, edited: EditedSamples) -> Effects:
    """Compute each row's two scores, which equal `predictor.score` of the sample and of the edited sample."""
    if not predictor.scorer.requirements.reads_first_sequence:
        edited = replace(edited, first=np.full_like(edited.first, UNEDITED))
    # All rows of one sample that are left without an edit have one result.
    row_count = len(edited.first)
    has_edit = (edited.first != UNEDITED) | (edited.second != UNEDITED)
    keys = np.where(has_edit, np.arange(row_count), row_count + edited.samples.sample)
    _, distinct_rows, inverse = np.unique(keys, return_index=True, return_inverse=True)
    edited = edited.take(distinct_rows)
    effects = Effects.create_unscored(len(distinct_rows))
    is_incremental = np.zeros(len(distinct_rows), np.bool_)
    thread_count = get_usable_cpu_count()
    if isinstance(scorer := predictor.scorer, SupportsLinearView):
        is_incremental = _can_update(predictor, edited) & ~_is_rescoring_faster(predictor, scorer, edited)
        thread_count = 1  # the kernel starts its own
        for rows in _group_rows_by_view(scorer, edited, is_incremental):
            effects.fill_rows(rows, _update_scores(scorer, edited.take(rows)))
    batches = _split_into_batches(edited, np.flatnonzero(~is_incremental))
    results = map_in_threads(
        lambda rows: _rescore_samples(predictor, edited.take(rows)), batches, thread_count
    )
    for rows, result in zip(batches, results, strict=True):
        effects.fill_rows(rows, result)
    alt_score = np.where(effects.features_unchanged, effects.ref_score, effects.alt_score)
    return Effects(effects.ref_score[inverse], alt_score[inverse], effects.features_unchanged[inverse])


def _can_update(predictor: Predictor, edited: EditedSamples) -> Mask:
    """Whether one side of each row is unedited, and no sequence is or can become mostly N."""
    samples = edited.samples
    edits = edited.edits
    known_counts = count_bases(samples.sequences).sum(axis=1)[edits.row]
    min_known_counts = np.maximum(known_counts - edits.ref_length, 0) + count_bases(edits.alts).sum(axis=1)
    new_lengths = samples.sequences.lengths[edits.row] - edits.ref_length + edits.alts.lengths
    stays_scorable = np.append(2 * min_known_counts >= new_lengths, True)  # the last entry is for UNEDITED
    scorable = is_scorable(samples.sequences, predictor.scorer.requirements.min_length)
    is_one_sided = (edited.first == UNEDITED) | (edited.second == UNEDITED)
    first_is_valid = stays_scorable[edited.first] & scorable[samples.first]
    return np.asarray(
        is_one_sided & first_is_valid & stays_scorable[edited.second] & scorable[samples.second]
    )


def _is_rescoring_faster(predictor: Predictor, scorer: SupportsLinearView, edited: EditedSamples) -> Mask:
    """An update counts its sequence several times, which costs more than a few lookups in a weight table."""
    has_task_tables = is_dense(scorer.odh) and not predictor.scorer.requirements.reads_first_sequence
    if not has_task_tables or len(predictor.tasks) > _MAX_RESCORED_TASK_COUNT:
        return np.zeros(len(edited.first), np.bool_)
    edited_rows = edited.edits.row[np.unique(edited.second[edited.second != UNEDITED])]
    edit_counts = np.bincount(edited_rows, minlength=len(edited.samples.sequences))
    return edit_counts[edited.samples.second] <= _MAX_RESCORED_EDIT_COUNT


def _group_rows_by_view(scorer: SupportsLinearView, edited: EditedSamples, is_selected: Mask) -> list[Ints]:
    """Split the selected rows into groups that one view of bounded size can serve."""
    samples = edited.samples
    edits_first = edited.first != UNEDITED
    fixed_rows = np.where(edits_first, samples.second, samples.first)
    columns = np.unique(
        (samples.task * len(samples.sequences) + fixed_rows)[is_selected], return_inverse=True
    )[1]
    view_indices = columns // max(_MAX_VIEW_COEFFICIENT_COUNT // len(scorer.support), 1)
    varies_locus = edits_first[is_selected] & (samples.kind == "locus")
    return [np.flatnonzero(is_selected)[rows] for rows in group_rows_by_key(2 * view_indices + varies_locus)]


def _update_scores(scorer: SupportsLinearView, edited: EditedSamples) -> Effects:
    """Score from the k-mer pairs that each edit changes. A row without an edit gets an empty one."""
    samples = edited.samples
    edits_first = edited.first != UNEDITED
    edited_rows = np.where(edits_first, samples.first, samples.second)
    if samples.kind == "locus" and edits_first.any():
        varying: Literal[1, 2] = 1
    else:  # a pair model is symmetric, so one view serves edits of either anchor
        varying = 2
        samples = replace(
            samples, first=np.where(edits_first, samples.second, samples.first), second=edited_rows
        )
    view, columns = scorer.make_view(samples, varying)
    edit_indices = np.maximum(edited.first, edited.second)
    edits = edited.edits.take(edit_indices)
    has_edit = edit_indices != UNEDITED
    alts = replace(edits.alts, ends=np.where(has_edit, edits.alts.ends, edits.alts.starts))
    offsets = np.where(has_edit, edits.offset, 0)
    ref_lengths = np.where(has_edit, edits.ref_length, 0)
    return Effects(*score_edits(view, samples.sequences, edited_rows, columns, offsets, ref_lengths, alts))


def _split_into_batches(edited: EditedSamples, rows: Ints) -> list[Ints]:
    """Split `rows` into batches of bounded size. The rows of one edit are adjacent, so it is encoded once."""
    edit_indices = np.maximum(edited.first, edited.second)[rows]
    order = np.lexsort((edit_indices, edited.edits.row[edit_indices]))
    rows = rows[order]
    is_new_edit = np.diff(edit_indices[order], prepend=UNEDITED - 1) != 0
    lengths = edited.samples.sequences.lengths
    base_counts = np.maximum(lengths[edited.samples.first[rows]], lengths[edited.samples.second[rows]])
    costs = np.maximum(np.where(is_new_edit, base_counts, 0), _MAX_BATCH_BASE_COUNT // _MAX_BATCH_ROW_COUNT)
    return [rows[batch] for batch in group_rows_by_key(np.cumsum(costs) // _MAX_BATCH_BASE_COUNT)]


def _rescore_samples(predictor: Predictor, edited: EditedSamples) -> Effects:
    before = edited.samples.drop_unused_sequences()
    after = edited.apply()
    _, distinct_rows, inverse = np.unique(before.sample, return_index=True, return_inverse=True)
    ref_score = predictor.score(before.take(distinct_rows))[inverse]
    alt_score = predictor.score(after)
    is_unchanged = np.abs(alt_score - ref_score) <= _SCORE_TOLERANCE
    if len(rows := np.flatnonzero(is_unchanged)):
        if isinstance(predictor.scorer, SupportsLinearView):
            is_unchanged[rows] = _has_same_histograms(predictor.scorer, edited.take(rows))
        else:
            is_unchanged[rows] = has_same_features(
                predictor, before.take(rows), after.take(rows).drop_unused_sequences()
            )
    return Effects(ref_score, alt_score, is_unchanged)


def _has_same_histograms(scorer: SupportsLinearView, edited: EditedSamples) -> Mask:
    is_same = np.ones(len(edited.edits.row) + 1, np.bool_)  # the last entry is for UNEDITED
    for edit_index in np.setdiff1d([edited.first, edited.second], UNEDITED):
        changes = compute_feature_changes(
            edited.samples.sequences, edited.edits.take(edit_index[None]), scorer.odh
        )
        is_same[edit_index] = changes.distance[0] == 0
    return np.asarray(is_same[edited.first] & is_same[edited.second])
