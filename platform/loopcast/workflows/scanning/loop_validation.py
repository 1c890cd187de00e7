"""The validation of a loop scan against called loops, from each part's ranking sketch."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from loopcast.core.intervals import (
    PAIR_COLUMNS,
    compute_midpoints,
    compute_pair_distances,
    get_pair_side,
    order_left_first,
)
from loopcast.core.notes import Notes
from loopcast.core.samples import PAIR_TASK
from loopcast.core.types import Floats, Ints, Mask
from loopcast.evaluation.loop_ranking import (
    BLOCK_COUNT,
    NO_MATCH,
    evaluate_rankings,
    match_called_loops,
    sketch_ranking,
)
from loopcast.labels.pairs.called import is_loop
from loopcast.store.parquet import read_frame, write_frame
from loopcast.store.run import Run
from loopcast.workflows.scanning.validation import (
    DISTANCE_CONTROL,
    LONG_RANGE_DISTANCE,
    SPLIT_DISTANCES,
    is_overlapping,
    write_split_results,
)


@dataclass(frozen=True, eq=False)
class CalledLoops:
    """The loops that a scan is validated against.

    Attributes
    ----------
    loops : DataFrame with chrom1 ... end2, the left anchor first; its index numbers the loops from 0
    training_regions : DataFrame with chrom, start, end; a pair that overlaps one is not validated
    offsets : each chromosome's start, in bp, when the scanned chromosomes are laid end to end
    total_length : their total length in bp
    """

    loops: pd.DataFrame
    training_regions: pd.DataFrame
    offsets: pd.Series
    total_length: int

    @classmethod
    def from_table(
        cls, table: pd.DataFrame, training_regions: pd.DataFrame, lengths: Mapping[str, int], notes: Notes
    ) -> Self:
        """Keep the distinct loops of `table` on the chromosomes in `lengths` that avoid training regions."""
        loops = table.loc[is_loop(table) & table["chrom1"].isin(list(lengths)), PAIR_COLUMNS]
        loops = order_left_first(loops).drop_duplicates()
        sizes = pd.Series(lengths)
        called = cls(loops, training_regions, sizes.cumsum() - sizes, int(sizes.sum()))
        overlaps_training = called.overlaps_training(loops)
        notes.add(
            "called loops left out of validation: they overlap a training sample", overlaps_training.sum()
        )
        return replace(called, loops=loops[~overlaps_training].sort_values(PAIR_COLUMNS, ignore_index=True))

    def select_chromosomes(self, chroms: Collection[str]) -> Self:
        """Return the data of some chromosomes, with the loops' numbers unchanged."""
        return replace(
            self,
            loops=self.loops[self.loops["chrom1"].isin(list(chroms))],
            training_regions=self.training_regions[self.training_regions["chrom"].isin(list(chroms))],
            offsets=self.offsets[list(chroms)],
        )

    def overlaps_training(self, pairs: pd.DataFrame) -> Mask:
        """Return whether either region of each pair overlaps a training region."""
        first, second = (is_overlapping(get_pair_side(pairs, side), self.training_regions) for side in (1, 2))
        return first | second

    def assign_blocks(self, pairs: pd.DataFrame) -> Ints:
        """Return the bootstrap block of each pair, by its first region."""
        positions = pairs["chrom1"].map(self.offsets).to_numpy(np.int64)
        positions = positions + compute_midpoints(get_pair_side(pairs, 1))
        return np.asarray(np.clip(positions * BLOCK_COUNT // self.total_length, 0, BLOCK_COUNT - 1))


def write_ranking_sketch(
    run: Run, part: str, pairs: pd.DataFrame, scores: Mapping[str, Floats], called: CalledLoops
) -> Ints:
    """Write the sketch of each scorer's `scores` of `pairs`, and return the pairs' labels as int8."""
    pair_indices, loop_rows = match_called_loops(pairs, called.loops)
    loop_indices = called.loops.index.to_numpy()[loop_rows]
    blocks = called.assign_blocks(pairs)
    distances = compute_pair_distances(pairs)
    strata = 2 * blocks + (distances > LONG_RANGE_DISTANCE)
    sketch = pd.concat(
        sketch_ranking(values, strata, pair_indices, loop_indices).assign(scorer=name)
        for name, values in scores.items()
    )
    rows = sketch["candidate"].to_numpy()
    sketch = sketch.assign(block=blocks[rows], distance=distances[rows])
    write_frame(run.work / "sketches", f"{part}.parquet", sketch)
    labels = np.zeros(len(pairs), np.int8)
    labels[pair_indices] = 1
    return labels


def write_loop_verdicts(
    run: Run, parts: Sequence[str], models: Sequence[str], called: CalledLoops, seed: int
) -> None:
    """Write `samples`, `tasks`, and each split's `summary` and `verdicts`, from the sketches of `parts`."""
    tables = [read_frame(run.work / "sketches", f"{part}.parquet") for part in parts]
    sketch = pd.concat(
        table.assign(candidate=(number << 32) + table["candidate"]) for number, table in enumerate(tables)
    )
    del tables
    names = dict.fromkeys([*models, DISTANCE_CONTROL, *sketch["scorer"].unique()])
    loop_blocks = called.assign_blocks(called.loops)
    for split, min_distance in SPLIT_DISTANCES.items():
        is_in_split = compute_pair_distances(called.loops) > min_distance
        rows = sketch[sketch["distance"] > min_distance]
        rows = rows.assign(loop=rows["loop"].where(rows["loop"].isin(np.flatnonzero(is_in_split)), NO_MATCH))
        sketches = {name: rows[rows["scorer"] == name] for name in names}
        summary, verdicts = evaluate_rankings(sketches, models, loop_blocks[is_in_split], seed)
        write_split_results(run, split, summary.assign(task=PAIR_TASK), verdicts)
    candidates = sketch[sketch["scorer"] == models[0]].drop_duplicates("candidate")
    positive_count = np.count_nonzero(candidates["loop"] != NO_MATCH)
    counts = {"n_positive": positive_count, "n_negative": candidates["weight"].sum() - positive_count}
    run.write_table("tasks", pd.DataFrame([{"task": PAIR_TASK, **counts}]))
    run.write_table("samples", called.loops.assign(task=PAIR_TASK, label=1))
