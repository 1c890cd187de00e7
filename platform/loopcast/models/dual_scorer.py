"""Saved ODH SVMs: dual coefficients over shared sequences, and their linear view."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from loopcast.core.groups import group_rows_by_key
from loopcast.core.input_regions import get_sequence_regions
from loopcast.core.samples import Samples
from loopcast.core.sequences import Sequences
from loopcast.core.state import FeatureCache, SequenceLoader
from loopcast.core.types import Floats, Ints
from loopcast.kernels import matching
from loopcast.kernels.blocks import is_dense
from loopcast.kernels.kernel import compute_kernel
from loopcast.kernels.kmer_buffer import KmerBuffer
from loopcast.kernels.linear import LinearView
from loopcast.kernels.params import OdhParams
from loopcast.models.base import InputRequirements, SavedFit
from loopcast.models.kernel_rules import LOCUS, PAIRS, compute_sample_kernel

_MAX_MATRIX_CELL_COUNT = 16_000_000  # in one matrix of scores or kernel values
_MAX_TABLE_ANCHOR_COUNT = 4  # up to this many fixed anchors, weight tables are faster than the kernel
_MAX_MATCHING_BASES_PER_KMER = 64  # up to this, matching the support is faster than encoding it


class _DualSolution(NamedTuple):
    first: Ints  # rows of the support
    second: Ints
    coef: Floats
    intercept: float


def get_kernel_requirements(odh: OdhParams, rule: int) -> InputRequirements:
    """Get the input requirements of an SVM with these ODH parameters and this kernel `rule`."""
    return InputRequirements(reads_first_sequence=rule != LOCUS, min_length=odh.k)


class DualScorer:
    """Scores samples of any task with one pass over their sequences."""

    def __init__(
        self, odh: OdhParams, rule: int, saved: Sequence[SavedFit], sequence_loader: SequenceLoader
    ) -> None:
        self.odh = odh
        self.rule = rule
        ids: Any = np.unique(np.concatenate([s.state[side] for s in saved for side in ("first", "second")]))
        self.support = sequence_loader(ids)
        self._fit_index_by_task = {task: fit for fit, s in enumerate(saved) for task in s.tasks}
        self._fits = [
            _DualSolution(
                ids.searchsorted(s["first"]), ids.searchsorted(s["second"]), s["coef"], s["intercept"]
            )
            for _, s in saved
        ]
        self._cached_view: tuple[object, LinearView] | None = None

    @property
    def requirements(self) -> InputRequirements:
        return get_kernel_requirements(self.odh, self.rule)

    def get_input_regions(self, samples: Samples) -> pd.DataFrame:
        return get_sequence_regions(samples, include_first=self.requirements.reads_first_sequence)

    def make_view(self, samples: Samples, varying: Literal[1, 2] = 2) -> tuple[LinearView, Ints]:
        """Express the samples' scores as linear functions of sequence `varying` (1 or 2).

        Returns the view, and each sample's column in it, shape (sample_count,). A single-task model does
        not read its locus, so it has no view with `varying=1`.
        """
        fixed = samples.first if varying == 2 else samples.second
        n = len(samples.sequences)
        keys = self._get_fit_indices(samples) * n + (0 if self.rule == LOCUS else fixed)
        distinct, column = np.unique(keys, return_inverse=True)
        return self.make_view_for_fits(distinct // n, samples.sequences.take(distinct % n), varying), column

    def make_view_for_fits(self, fits: Ints, fixed: Sequences, varying: Literal[1, 2] = 2) -> LinearView:
        """Build a view whose column i is saved fit `fits[i]` with the other side fixed at `fixed[i]`."""
        key = fits.tobytes(), varying, None if self.rule == LOCUS else [row.tobytes() for row in fixed]
        last = self._cached_view
        if last is None or last[0] != key:  # a scan requests the same view repeatedly
            intercepts = np.array([self._fits[fit].intercept for fit in fits])
            last = (
                key,
                LinearView(
                    self.odh, self.support, self._compute_view_coefs(fits, fixed, varying), intercepts
                ),
            )
            self._cached_view = last
        return last[1]

    def make_tables(self, samples: Samples) -> None:
        """Precompute the weight tables for `samples`, which pays off only over many calls to `score`."""
        if is_dense(self.odh):
            view, _ = self.make_view(samples)
            if view.column_count <= view.max_table_column_count:
                view.tables  # noqa: B018 (a cached property)

    def score(self, samples: Samples, feature_cache: FeatureCache | None = None) -> Floats:
        if self.rule == PAIRS and (
            len(samples) == 1 or len(np.unique(samples.first)) > _MAX_TABLE_ANCHOR_COUNT
        ):
            return self._score_by_kernel(samples)
        view, column = self.make_view(samples)
        used, row = np.unique(samples.second, return_inverse=True)
        scores = np.empty(len(samples))
        step = max(1, _MAX_MATRIX_CELL_COUNT // len(view.intercepts))
        for rows in group_rows_by_key(row // step):
            low = row[rows[0]] // step * step
            table = view.score(samples.sequences.take(used[low : low + step]))
            scores[rows] = table[row[rows] - low, column[rows]]
        return scores

    def _get_fit_indices(self, samples: Samples) -> Ints:
        return np.asarray(
            np.array([self._fit_index_by_task.get(task, -1) for task in samples.tasks])[samples.task]
        )

    def _compute_view_coefs(self, fits: Ints, fixed: Sequences, varying: int) -> Floats:
        n = len(self.support)
        coefs = np.zeros((n, len(fits)))
        fixed_cosines = np.ones((len(fits), n))
        if self.rule != LOCUS:
            sides = [0, 1] if self.rule == PAIRS else [2 - varying]
            used_rows = np.unique(
                np.concatenate([self._fits[fit][s] for fit in np.unique(fits) for s in sides])
            )
            fixed_cosines[:, used_rows] = compute_kernel(fixed, self.support.take(used_rows), self.odh)
        for column, fit in enumerate(fits):
            first, second, coef, _ = self._fits[fit]
            if varying == 2 or self.rule == PAIRS:
                coefs[:, column] += np.bincount(second, coef * fixed_cosines[column, first], n)
            if varying == 1 or self.rule == PAIRS:
                coefs[:, column] += np.bincount(first, coef * fixed_cosines[column, second], n)
        return coefs

    def _score_by_kernel(self, samples: Samples) -> Floats:
        scores = np.empty(len(samples))
        step = max(1, _MAX_MATRIX_CELL_COUNT // len(self.support))
        fits = self._get_fit_indices(samples)
        for rows in group_rows_by_key(fits * len(samples) + np.arange(len(samples)) // step):
            part = samples.take(rows).drop_unused_sequences()
            fit = self._fits[fits[rows[0]]]
            cosines = self._compute_cosines(
                part.sequences
            )  # in float32, large costs would shift scores by 1e-5
            sample_similarities = compute_sample_kernel(
                self.rule, cosines, part.first, part.second, fit.first, fit.second
            )
            scores[rows] = sample_similarities @ fit.coef + fit.intercept
        return scores

    def _compute_cosines(self, sequences: Sequences) -> Floats:
        if (
            self.odh.k < 3
            or len(sequences) > 2
            or sequences.lengths.sum() > _MAX_MATCHING_BASES_PER_KMER * 4**self.odh.k
        ):
            return compute_kernel(sequences, self.support, self.odh)
        (support, squares) = self._support_index
        buffer = KmerBuffer(sequences, self.odh)
        norms = np.outer(np.sqrt(matching.compute_squared_norms(buffer)), np.sqrt(squares))
        return np.asarray(matching.compute_gram_matrix(buffer, support) / np.maximum(norms, 1))

    @cached_property
    def _support_index(self) -> tuple[KmerBuffer, Ints]:
        buffer = KmerBuffer(self.support, self.odh)
        return buffer, matching.compute_squared_norms(buffer)
