"""How much each track adds to a loop model: held-out average precision with all tracks, and without each.

The model is refitted without the track, so it also loses that track's peaks as candidates and as labels of
the site model.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from loopcast.core.cached_genome import CachedGenome
from loopcast.core.intervals import compute_midpoints, get_pair_side
from loopcast.core.motif import Motif
from loopcast.core.reference import ReferenceData
from loopcast.core.types import Ints
from loopcast.evaluation.loop_ranking import (
    BLOCK_COUNT,
    evaluate_rankings,
    match_called_loops,
    sketch_ranking,
)
from loopcast.models.loops.fitting import fit_extrusion
from loopcast.models.loops.training_data import LoopTrainingData
from loopcast.motifs.site_training import sample_blocks

_FOLD_COUNT = 3
_SECONDS_PER_BASE = 7e-8
_MAX_LENGTH = 100_000_000  # bp that are cross-validated
_MAX_BLOCK_LENGTH = 10_000_000


def estimate_ablation_seconds(regions: pd.DataFrame, track_count: int) -> float:
    """Estimate the CPU seconds of `measure_track_contributions`."""
    length = min(int((regions["end"] - regions["start"]).sum()), _MAX_LENGTH)
    return (track_count + 1) * (0.3 + _SECONDS_PER_BASE * length)


def measure_track_contributions(
    data: LoopTrainingData, reference: ReferenceData, motifs: Sequence[Motif], regions: pd.DataFrame
) -> pd.DataFrame:
    """Cross-validate on blocks of `regions` with all of `reference.tracks`, and without each.

    Parameters are those of `fit_extrusion`.

    Returns
    -------
    DataFrame of track, metric, value, value_without, and the one-sided p of their difference
    """
    reference = replace(reference, genome=CachedGenome(reference.require_genome()))
    total_length = int((regions["end"] - regions["start"]).sum())
    block_length = min(total_length // (2 * _FOLD_COUNT) + 1, _MAX_BLOCK_LENGTH)
    blocks = sample_blocks(regions, _MAX_LENGTH, block_length)
    loops = _select_loops(data.loops, blocks)
    loop_blocks = _assign_bootstrap_blocks(loops, blocks, loops["block_index"].to_numpy())
    sketches = {"with": _cross_validate(data, reference, motifs, blocks, loops)}
    rows = []
    for name in reference.tracks:
        other_tracks = {other: track for other, track in reference.tracks.items() if other != name}
        sketches["without"] = _cross_validate(
            data, replace(reference, tracks=other_tracks), motifs, blocks, loops
        )
        _, verdicts = evaluate_rankings(sketches, ["with"], loop_blocks, seed=0)
        rows.append(verdicts.assign(track=name).rename(columns={"control_value": "value_without"}))
    return pd.concat(rows)[["track", "metric", "value", "value_without", "p"]]


def _cross_validate(
    data: LoopTrainingData,
    reference: ReferenceData,
    motifs: Sequence[Motif],
    blocks: pd.DataFrame,
    loops: pd.DataFrame,
) -> pd.DataFrame:
    """Return the ranking sketch of all candidates, each scored by a fit that held its block out."""
    sketches = []
    for fold in range(_FOLD_COUNT):
        is_held_out = np.arange(len(blocks)) % _FOLD_COUNT == fold
        scorer = fit_extrusion(replace(data, sites=None), reference, motifs, blocks[~is_held_out])
        for index, chrom, start, end in blocks[is_held_out].itertuples():
            pairs = scorer.score_candidates(
                reference, chrom, start, end, data.window_width, data.max_distance
            )
            pair_indices, loop_indices = match_called_loops(pairs, loops)
            strata = _assign_bootstrap_blocks(pairs, blocks, np.full(len(pairs), index))
            sketch = sketch_ranking(pairs["score"].to_numpy(), strata, pair_indices, loop_indices)
            sketches.append(
                sketch.assign(
                    block=strata[sketch["candidate"]], candidate=(index << 32) + sketch["candidate"]
                )
            )
    return pd.concat(sketches, ignore_index=True)


def _select_loops(loops: pd.DataFrame, blocks: pd.DataFrame) -> pd.DataFrame:
    """Return the loops that lie inside one block, with its `block_index`."""
    tables = [
        loops[(loops["chrom1"] == chrom) & (loops["start1"] >= start) & (loops["end2"] <= end)].assign(
            block_index=index
        )
        for index, chrom, start, end in blocks.itertuples()
    ]
    return pd.concat(tables, ignore_index=True)


def _assign_bootstrap_blocks(pairs: pd.DataFrame, blocks: pd.DataFrame, block_indices: Ints) -> Ints:
    """Cut the blocks, laid end to end, into BLOCK_COUNT equal parts, and return that of each left anchor."""
    lengths = (blocks["end"] - blocks["start"]).to_numpy()
    offsets = np.cumsum(lengths) - blocks["end"].to_numpy()
    positions = compute_midpoints(get_pair_side(pairs, 1)) + offsets[block_indices]
    return np.asarray(positions * BLOCK_COUNT // lengths.sum())
