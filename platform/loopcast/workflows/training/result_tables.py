"""One batch's rows of the `predictions` and `folds` tables."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from loopcast.core.groups import group_rows_by_key
from loopcast.core.intervals import make_region_pairs
from loopcast.core.odds import sigmoid
from loopcast.core.samples import Samples
from loopcast.core.types import Array, Floats
from loopcast.evaluation.metrics import compute_auc
from loopcast.models.base import Model
from loopcast.models.logistic import Calibration
from loopcast.runs.sample_splits import open_stored_sequences
from loopcast.store.run import Run


@dataclass(frozen=True)
class FoldResult:
    """The `scores`, shape (len(samples),), that the entry `grid_index` gave one fold's held-out `samples`."""

    split: str
    fold: int
    grid_index: int
    seconds: float
    samples: Samples
    scores: Floats
    calibration: Calibration


class ResultTables:
    """Collects a model's fold results as arrays, since a DataFrame per task costs more than its fit."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._tasks: list[str] = []
        self._splits: list[str] = []
        self._prediction_columns: dict[str, list[Array]] = defaultdict(list)
        self._fold_rows: list[dict[str, Any]] = []

    def add(self, results: Sequence[FoldResult]) -> None:
        """Add the `results` of one task group."""
        for result in results:
            self._add_predictions(result)
            self._add_fold_rows(result)
        if results:
            self._tasks += results[0].samples.tasks

    def write(self, run: Run, part: str) -> None:
        """Write the rows, if there are any, as the part `part` of both tables."""
        if not self._fold_rows:
            return
        columns: dict[str, Any] = {
            name: np.concatenate(arrays) for name, arrays in self._prediction_columns.items()
        }
        columns["task"] = pd.Index(self._tasks)[columns["task"]]
        columns["split"] = pd.Index(self._splits)[columns["split"]]
        first_ids = columns.pop("first_id")
        second_ids = columns.pop("second_id")
        predictions = pd.DataFrame(columns, copy=False).assign(model=self._model.name)
        regions = open_stored_sequences(run).regions
        if regions is not None:
            coordinates = make_region_pairs(regions.iloc[first_ids], regions.iloc[second_ids])
            predictions = pd.concat([predictions, coordinates], axis=1)
        run.write_table("predictions", predictions, part)
        run.write_table("folds", pd.DataFrame(self._fold_rows).assign(model=self._model.name), part)

    def _add_predictions(self, result: FoldResult) -> None:
        samples = result.samples
        if result.split not in self._splits:
            self._splits.append(result.split)
        columns = {
            "sample": samples.sample,
            "task": samples.task + len(self._tasks),
            "label": samples.label,
            "first_id": samples.sequences.ids[samples.first],
            "second_id": samples.sequences.ids[samples.second],
            "split": np.full(len(samples), self._splits.index(result.split), np.int8),
            "fold": np.full(len(samples), result.fold, np.int8),
            "score": result.scores,
            "probability": sigmoid(result.calibration.compute_logits(result.scores)),
        }
        for name, values in columns.items():
            self._prediction_columns[name].append(values)

    def _add_fold_rows(self, result: FoldResult) -> None:
        samples = result.samples
        rows_by_task = group_rows_by_key(samples.task)
        shared_values = {
            "split": result.split,
            "fold": result.fold,
            "params": json.dumps(self._model.grid[result.grid_index]),
            "seconds": result.seconds / len(rows_by_task),
        }
        for rows in rows_by_task:
            auc = compute_auc(samples.label[rows], result.scores[rows])
            self._fold_rows.append(shared_values | {"task": samples.tasks[samples.task[rows[0]]], "auc": auc})
