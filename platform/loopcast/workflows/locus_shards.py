"""A locus job on many chromosomes. Workers label them, and the driver holds one shard's samples at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pandas as pd

from loopcast.core.notes import Notes
from loopcast.engine.base import Stage, Unit
from loopcast.runs.sample_splits import ShardOffsets
from loopcast.store.directory import Directory
from loopcast.store.parquet import read_frame, write_frame
from loopcast.workflows.locus_tasks import TaskSelector
from loopcast.workflows.plan import Estimate, JobContext, partition_by_cost
from loopcast.workflows.training.plan import TrainingPlan, estimate_shards, execute_shards

SHARD_BYTES = 600_000_000  # the target for the memory of one shard's samples and sequences
_BYTES_PER_SAMPLE = 400
_BYTES_PER_BASE = 2
_LABEL_SECONDS_PER_BASE = 5e-8

type Labeller = Callable[[Notes], pd.DataFrame]  # returns one chromosome's labelled pairs


@dataclass(frozen=True)
class ShardedLocusPlan:
    """A plan whose samples are made by one of `labellers` for each chromosome."""

    selector: TaskSelector
    labellers: Mapping[str, Labeller]
    notes: Notes

    def estimate(self) -> Estimate:
        """Label every chromosome in this process, and estimate the job's resources."""
        estimate = estimate_shards(self._iter_chromosome_plans())
        label_seconds = sum(map(self._estimate_label_seconds, self.labellers))
        return replace(
            estimate,
            units=estimate.units + len(self.labellers),
            cpu_seconds=estimate.cpu_seconds + label_seconds,
        )

    def execute(self, context: JobContext) -> None:
        """Label the chromosomes, group them into shards, and train all shards' tasks."""
        directory = context.run.work / "labels"
        units = [
            Unit(
                context.run.markers,
                f"labels-{index}",
                partial(_write_labels, self.selector, self.labellers[chrom], directory, index),
                self._estimate_label_seconds(chrom),
            )
            for index, chrom in enumerate(sorted(self.labellers))
        ]
        results = context.gather(Stage("Labels"), units)
        for result in results:
            self.notes.extend(result["notes"])
        indices = [index for index, result in enumerate(results) if result["bytes"]] or [0]
        shards = [indices]
        if (
            self.selector.spec.all
        ):  # --top compares the loci of all chromosomes, and each has at most that many
            shards = partition_by_cost(indices, lambda index: results[index]["bytes"], SHARD_BYTES)
        execute_shards(context, [partial(self._load_shard, directory, shard) for shard in shards], self.notes)

    def _estimate_label_seconds(self, chrom: str) -> float:
        return _LABEL_SECONDS_PER_BASE * self.selector.genome.lengths[chrom]

    def _load_shard(
        self, directory: Directory, indices: Sequence[int], offsets: ShardOffsets
    ) -> TrainingPlan:
        table = pd.concat([read_frame(directory, f"{index}.parquet") for index in indices])
        plan = self.selector.make_plan(table, self.notes, offsets)
        plan.check_resources()
        return plan

    def _iter_chromosome_plans(self) -> Iterator[TrainingPlan]:
        """Yield plans for shards like those of `execute`, without holding more than one shard's labels."""
        tables: list[pd.DataFrame] = []
        shard_bytes = 0
        for chrom in sorted(self.labellers):
            table, table_bytes = _label_chromosome(self.selector, self.labellers[chrom], self.notes)
            if (
                self.selector.spec.all
                and shard_bytes
                and table_bytes
                and shard_bytes + table_bytes / 2 > SHARD_BYTES
            ):
                yield self.selector.make_plan(pd.concat(tables), self.notes)
                tables = []
                shard_bytes = 0
            tables.append(table)
            shard_bytes += table_bytes
        yield self.selector.make_plan(pd.concat(tables), self.notes)


def _label_chromosome(selector: TaskSelector, labeller: Labeller, notes: Notes) -> tuple[pd.DataFrame, int]:
    """Return the rows of one chromosome's selected loci, and the memory in bytes that their plan takes."""
    samples, table, _ = selector.select_tasks(labeller(notes), notes)
    return table, _BYTES_PER_SAMPLE * len(samples) + _BYTES_PER_BASE * int(samples.sequences.lengths.sum())


def _write_labels(
    selector: TaskSelector, labeller: Labeller, directory: Directory, index: int
) -> dict[str, Any]:
    notes = Notes()
    table, table_bytes = _label_chromosome(selector, labeller, notes)
    write_frame(directory, f"{index}.parquet", table)
    return {"notes": list(notes), "bytes": table_bytes}
