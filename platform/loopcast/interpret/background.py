"""Random substitutions, against which a variant's effect on a pair is ranked."""

import zlib

import numpy as np
import pandas as pd

from loopcast.core.groups import group_rows_by_key
from loopcast.core.intervals import PAIR_COLUMNS
from loopcast.core.samples import Samples
from loopcast.core.sequences import N, Sequences
from loopcast.core.types import Floats, Ints
from loopcast.interpret.effects import UNEDITED, EditedSamples
from loopcast.kernels.edit_features import Edits

_MAX_PAIRS_PER_TASK = 40
_TIE_TOLERANCE = 1e-4  # effects within this relative difference count as equal


def make_generator(seed: int, name: str, stream: int = 0) -> np.random.Generator:
    """Return a random generator that depends only on `seed`, a task or class `name`, and `stream`."""
    return np.random.default_rng([seed % 2**32, zlib.crc32(name.encode()), stream])


def get_background_size(task_count: int) -> int:
    """Return the number of substitutions for each task of a run with `task_count` tasks."""
    return int(np.clip(20_000 // task_count, 100, 2_000))


def sample_background_pairs(pairs: pd.DataFrame, background_size: int, seed: int) -> Ints:
    """Draw a few index labels of each `task` in `pairs`. The order of the rows does not affect the draw."""
    labels = [np.empty(0, np.int64)]
    pair_count = min(_MAX_PAIRS_PER_TASK, background_size // 10)
    ordered = pairs.sort_values(PAIR_COLUMNS)
    for task, rows in ordered.groupby("task").indices.items():
        labels.append(ordered.index.to_numpy()[make_generator(seed, task).permutation(rows)[:pair_count]])
    return np.concatenate(labels)


def sample_substitutions(
    samples: Samples, tasks: pd.Series, both_sides: bool, background_size: int, seed: int
) -> EditedSamples:
    """Draw `background_size` single-base substitutions for each task, and drop those that fall on an N.

    Parameters
    ----------
    tasks : each sample's task name
    both_sides : whether first sequences are edited too
    """
    draws = [np.empty((0, 4))]
    for task, rows in tasks.groupby(tasks).indices.items():
        uniform = make_generator(seed, task, 1).random((background_size, 3))
        draws.append(np.column_stack([np.resize(rows, background_size), uniform]))
    sample_indices, side_draws, offset_draws, base_draws = np.concatenate(draws).T
    samples = samples.take(sample_indices.astype(np.int64))
    edits_first = both_sides & (side_draws < 0.5)
    sequence_rows = np.where(edits_first, samples.first, samples.second)
    sequences = samples.sequences
    offsets = (offset_draws * sequences.lengths[sequence_rows]).astype(np.int64)
    old_bases = sequences.codes[sequences.starts[sequence_rows] + offsets]
    lengths = np.ones(len(samples), np.int64)
    alts = Sequences.from_packed_codes(((old_bases + 1 + 3 * base_draws) % N).astype(np.uint8), lengths)
    first = np.where(edits_first, np.arange(len(samples)), UNEDITED)
    second = np.where(edits_first, UNEDITED, np.arange(len(samples)))
    edited = EditedSamples(samples, Edits(sequence_rows, offsets, lengths, alts), first, second)
    return edited.take(np.flatnonzero(old_bases < N))


def compute_percentiles(effects: Floats, random_effects: Floats) -> Floats:
    """Return the percentage of `random_effects` that are smaller in magnitude than each of `effects`.

    NaNs among `random_effects` are ignored. The result is NaN for a NaN, and if no random effect remains.
    """
    magnitudes = np.sort(np.abs(random_effects[~np.isnan(random_effects)]))
    ranks = magnitudes.searchsorted(np.abs(effects) * (1 - _TIE_TOLERANCE))
    return np.where(np.isnan(effects), np.nan, 100 * ranks / (len(magnitudes) or np.nan))


def compute_task_percentiles(
    effects: Floats, tasks: Ints, random_effects: Floats, random_tasks: Ints
) -> Floats:
    """Run `compute_percentiles` within each task. `tasks` and `random_tasks` are integer labels."""
    by_task = {random_tasks[rows[0]]: random_effects[rows] for rows in group_rows_by_key(random_tasks)}
    percentiles = np.full(len(effects), np.nan)
    for rows in group_rows_by_key(tasks):
        percentiles[rows] = compute_percentiles(effects[rows], by_task.get(tasks[rows[0]], np.empty(0)))
    return percentiles
