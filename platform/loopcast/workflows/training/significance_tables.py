"""The `summary` and `verdicts` tables of one split: tasks are evaluated by shard, and then combined."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from loopcast.core.splits import TEST_SPLITS
from loopcast.core.types import Floats
from loopcast.evaluation.verdicts import HeldOutScores, TaskResults, combine_task_results, evaluate_tasks
from loopcast.runs.sample_splits import ShardOffsets, read_columns
from loopcast.runs.training_record import TrainingRecord
from loopcast.store.directory import Directory
from loopcast.store.parquet import open_dataset, read_frame, select_rows, write_frame
from loopcast.store.run import Run
from loopcast.store.schemas import TABLES


@dataclass(frozen=True)
class ShardSamples:
    """A shard's range of samples, its tasks, and the table parts of each model and control."""

    offsets: ShardOffsets
    sample_count: int
    tasks: Sequence[str]
    parts_by_model: Mapping[str, list[str]]
    control_names: set[str]


def evaluate_shard(run: Run, shard: ShardSamples, split: str, seed: int) -> None:
    """Evaluate the shard's tasks on `split`, and store the results in the run's work directory."""
    first_sample = shard.offsets.sample
    columns, folds = read_columns(run, slice(first_sample, first_sample + shard.sample_count))
    task_indices, _, _, labels, positions = columns
    is_tested = folds[split].fold >= 0

    def read_scores(model_name: str) -> Floats:
        table = _read_parts(run, "predictions", shard.parts_by_model[model_name], ["sample", "score"], split)
        scores = np.full(shard.sample_count, np.nan)
        scores[table["sample"].to_numpy() - first_sample] = table["score"].to_numpy()
        return np.asarray(scores[is_tested])

    held_out = HeldOutScores(
        tasks=shard.tasks,
        task=task_indices[is_tested] - shard.offsets.task,
        fold=None if split in TEST_SPLITS else folds[split].fold[is_tested],
        position=positions[is_tested],
        label=labels[is_tested],
        models={name: read_scores(name) for name in shard.parts_by_model if name not in shard.control_names},
        controls={name: read_scores(name) for name in shard.parts_by_model if name in shard.control_names},
    )
    results = evaluate_tasks(held_out, seed)
    parts = [part for model_parts in shard.parts_by_model.values() for part in model_parts]
    fold_table = _read_parts(run, "folds", parts, ["task", "model", "seconds"], split)
    directory = _get_shard_directory(run, split, shard.offsets.shard)
    write_frame(directory, "summary.parquet", results.summary)
    write_frame(directory, "totals.parquet", results.totals)
    write_frame(directory, "seconds.parquet", fold_table.groupby(["task", "model"], as_index=False).sum())


def write_significance_tables(run: Run, split: str, shard_count: int) -> None:
    """Write `summary` and `verdicts` for `split`, after `evaluate_shard` has run on every shard."""
    directories = [_get_shard_directory(run, split, shard) for shard in range(shard_count)]
    results = [
        TaskResults(read_frame(directory, "summary.parquet"), read_frame(directory, "totals.parquet"))
        for directory in directories
    ]
    record = TrainingRecord.read(run)
    summary, verdicts = combine_task_results(
        results, record.tasks, record.models, list(record.control_definitions)
    )
    seconds = pd.concat([read_frame(directory, "seconds.parquet") for directory in directories])
    summary = summary.merge(seconds, on=["task", "model"], how="left")
    run.write_table("summary", summary.assign(split=split), split)
    run.write_table("verdicts", verdicts.assign(split=split), split)


def _read_parts(run: Run, table: str, parts: Sequence[str], columns: list[str], split: str) -> pd.DataFrame:
    """Read one split's rows from some parts of a table. A batch in which every task failed has no part."""
    stored_names = set((run.directory / "tables" / table).list_names())
    file_names = [f"{part}.parquet" for part in parts if f"{part}.parquet" in stored_names]
    paths = dict.fromkeys(run.get_table_paths(table, file_names), run.name)
    return select_rows(open_dataset(run.directory, paths, TABLES[table]), columns, {"split": split})


def _get_shard_directory(run: Run, split: str, shard: int) -> Directory:
    return run.work / "verdicts" / f"{split}-{shard}"
