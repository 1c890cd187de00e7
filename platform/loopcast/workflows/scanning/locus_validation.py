"""The validation of a locus run's scan, one block of loci at a time."""

from collections.abc import Mapping, Sequence

import pandas as pd

from loopcast.evaluation.verdicts import HeldOutScores, TaskResults, combine_task_results, evaluate_tasks
from loopcast.store.parquet import read_frame, write_frame
from loopcast.store.run import Run
from loopcast.workflows.scanning.scorers import Scorers
from loopcast.workflows.scanning.validation import DISTANCE_CONTROL, SPLIT_DISTANCES, write_split_results
from loopcast.workflows.scanning.windows import LocusBlock, get_validation_directory


def evaluate_block(
    run: Run, scorers: Scorers, block: LocusBlock, distance_leads: Mapping[str, float], seed: int
) -> None:
    """Reduce a block's labelled scores to each split's `TaskResults`, and write its rows of `tasks`.

    The distance control is plain distance if the split's entry of `distance_leads` is positive, and otherwise
    its negative. The saved control learned from negatives matched for distance, so its sign is arbitrary.
    """
    directory = get_validation_directory(run, block)
    table = pd.concat(read_frame(directory, name) for name in directory.list_names())
    for split, min_distance in SPLIT_DISTANCES.items():
        rows = table[table["distance"] > min_distance]
        controls = {name: rows[name].to_numpy() for name in scorers.controls}
        sign = 1.0 if distance_leads[split] > 0 else -1.0
        controls[DISTANCE_CONTROL] = sign * rows["distance"].to_numpy()
        held_out = HeldOutScores(
            tasks=block.loci["task"].tolist(),
            task=rows["locus"].to_numpy(),
            fold=None,
            position=rows["window"].to_numpy(),
            label=rows["label"].to_numpy(),
            models={name: rows[name].to_numpy() for name in scorers.models},
            controls=controls,
        )
        for name, result in evaluate_tasks(held_out, seed)._asdict().items():
            write_frame(run.work / "evaluation" / split, f"{block.name}-{name}.parquet", result)
    counts = {
        column: table.loc[table["label"] == label, "locus"].value_counts().reindex(block.loci.index).fillna(0)
        for column, label in (("n_positive", 1), ("n_negative", 0))
    }
    run.write_table("tasks", block.loci.assign(**counts), block.name)


def write_locus_verdicts(
    run: Run, scorers: Scorers, block_names: Sequence[str], tasks: Sequence[str]
) -> None:
    """Write each split's `summary` and `verdicts` from the results of `evaluate_block`."""
    for split in SPLIT_DISTANCES:
        directory = run.work / "evaluation" / split
        results = [
            TaskResults(*(read_frame(directory, f"{block}-{name}.parquet") for name in TaskResults._fields))
            for block in block_names
        ]
        write_split_results(
            run, split, *combine_task_results(results, tasks, scorers.models, scorers.controls)
        )
