"""From labelled locus-candidate pairs to the tasks that a locus job trains."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from loopcast.core.errors import ErrorCollector, InputError
from loopcast.core.genome import Genome
from loopcast.core.intervals import PAIR_COLUMNS, format_region_names
from loopcast.core.notes import Notes
from loopcast.core.reference import ReferenceData
from loopcast.core.samples import Samples
from loopcast.models.base import Model, ModelOptions
from loopcast.runs.sample_splits import SampleSplits, ShardOffsets
from loopcast.specs.training import LocusJob
from loopcast.workflows.training.plan import TrainingPlan, select_scorable_samples
from loopcast.workflows.training.weights import make_weight_units

_MEASURE_COLUMNS = ["count", "expected", "z", "q"]
_MIN_NEGATIVE_COUNT = 2


class TaskSelection(NamedTuple):
    """The selected loci's samples, their rows of the labelled table, and the most positives of any locus."""

    samples: Samples
    table: pd.DataFrame
    max_positive_count: int


@dataclass(frozen=True)
class TaskSelector:
    """Applies a job's --top, --all or --locus, and its --min-positives. `loci` are those that it names."""

    spec: LocusJob
    genome: Genome
    models: Sequence[Model]
    options: ModelOptions
    loci: pd.DataFrame | None
    task_annotations: pd.DataFrame | None = None

    def select_tasks(self, table: pd.DataFrame, notes: Notes) -> TaskSelection:
        """Select the loci of `table`, which has chrom1 ... end2 and `label`, with the locus as region 1."""
        spec = self.spec
        table = table.sort_values(PAIR_COLUMNS, ignore_index=True)
        samples = Samples.from_regions("locus", table, ReferenceData(self.genome))
        rows = np.flatnonzero(select_scorable_samples(samples, self.models, notes))
        locus_rows, task_indices = np.unique(samples.first[rows], return_inverse=True)
        names = np.array(format_region_names(samples.sequences.take(locus_rows).regions), object)
        positive_counts = np.bincount(task_indices, samples.label[rows]).astype(int)
        has_positives = positive_counts >= spec.min_positives
        has_negatives = np.bincount(task_indices) - positive_counts >= _MIN_NEGATIVE_COUNT
        if spec.locus:
            self._require_named_loci(
                dict(zip(names, positive_counts, strict=True)), set(names[has_negatives])
            )
        notes.add(f"loci skipped: fewer positives than {spec.min_positives}", (~has_positives).sum())
        notes.add(
            f"loci skipped: fewer than {_MIN_NEGATIVE_COUNT} negatives",
            (has_positives & ~has_negatives).sum(),
        )
        selected = np.flatnonzero(has_positives & has_negatives)
        if not (spec.all or spec.locus):
            selected = np.sort(selected[np.argsort(-positive_counts[selected], kind="stable")[: spec.top]])
        is_kept = np.isin(task_indices, selected)
        rows = rows[is_kept]
        samples = replace(
            samples.take(rows),
            tasks=tuple(names[selected]),
            task=selected.searchsorted(task_indices[is_kept]),
        )
        return TaskSelection(
            samples.renumber(), table.iloc[rows].reset_index(drop=True), int(positive_counts.max(initial=0))
        )

    def make_plan(
        self, table: pd.DataFrame, notes: Notes, offsets: ShardOffsets | None = None
    ) -> TrainingPlan:
        """Plan the training of the loci that `select_tasks` finds in `table`. Raises if there is none."""
        spec = self.spec
        samples, table, max_positive_count = self.select_tasks(table, notes)
        if not len(samples):
            best = f" The best has {max_positive_count}." if max_positive_count else ""
            raise InputError(
                f"No locus has {spec.min_positives} positives and {_MIN_NEGATIVE_COUNT} negatives.{best} "
                f"Lower --min-positives, or check what was left out:{notes.format_lines()}"
            )
        if not (spec.all or spec.locus):
            notes.add(
                f"loci short of --top {spec.top}: no more have enough positives",
                spec.top - len(samples.tasks),
            )
        return TrainingPlan(
            spec,
            SampleSplits.assign(samples, spec.split, spec.folds, spec.seed, None),
            self.models,
            self.options,
            notes,
            measures=table.filter(_MEASURE_COLUMNS),
            analyses=[make_weight_units],
            offsets=offsets or ShardOffsets(),
            task_annotations=self.task_annotations,
        )

    def _require_named_loci(self, positive_counts: dict[str, int], names_with_negatives: set[str]) -> None:
        with ErrorCollector() as errors:
            for name in format_region_names(self.loci):
                positive_count = positive_counts.get(name, 0)
                if positive_count < self.spec.min_positives:
                    errors.add(
                        f"The locus {name} has {positive_count} usable positives, and needs "
                        f"{self.spec.min_positives}. Choose another locus, or lower --min-positives."
                    )
                elif name not in names_with_negatives:
                    errors.add(
                        f"The locus {name} has under {_MIN_NEGATIVE_COUNT} negatives. Give it more "
                        "candidates."
                    )
