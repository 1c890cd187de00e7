"""The pairs that a scan scores, and which of them are called loops."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from loopcast.core.composition import is_mostly_unknown
from loopcast.core.errors import InputError
from loopcast.core.genome import Genome
from loopcast.core.intervals import order_left_first, pack_positions
from loopcast.core.limits import MAX_ROWS
from loopcast.core.motif import Motif
from loopcast.core.types import Ints, Mask
from loopcast.labels.pairs.called import BOUND_COLUMNS, LoopIndex, is_loop
from loopcast.labels.pairs.sites import find_sites
from loopcast.labels.pairs.windows import AnchorWindows
from loopcast.motifs.matrix import compute_significance
from loopcast.motifs.scan import FORWARD, find_strongest_match

SCAN_DISTANCE = 2_000_000  # bp, the default of --max-distance
_STRAND_P_VALUE = 1e-4  # of a match that orients its window, for each position and strand


def find_candidate_centres(
    genome: Genome, chrom: str, windows: AnchorWindows, sites: pd.DataFrame | None, motifs: Sequence[Motif]
) -> Ints:
    """Return the sorted site positions that a scan pairs, less those whose window is mostly N.

    The sites are the summits of `sites`, or the hits of `motifs` if that is None.
    """
    _require_sites(sites, motifs)
    centres = find_sites(genome, chrom, windows.width, sites, motifs).position
    return centres[windows.is_known_sequence(genome, chrom, centres)]


def find_candidate_windows(
    genome: Genome,
    chroms: Sequence[str],
    windows: AnchorWindows,
    sites: pd.DataFrame | None,
    motifs: Sequence[Motif],
) -> pd.DataFrame:
    """Return chrom, start, end of the distinct windows on the `find_candidate_centres` of each of `chroms`.

    They are sorted by the order of `chroms`, then by start. One call for many scaffolds is much faster.
    """
    _require_sites(sites, motifs)
    centres = [find_sites(genome, chrom, windows.width, sites, motifs).position for chrom in chroms]
    chrom_indices = np.repeat(np.arange(len(chroms)), [len(positions) for positions in centres])
    regions = windows.make_windows(pd.Series(pd.Index(chroms)[chrom_indices]), np.concatenate(centres))
    is_known = ~is_mostly_unknown(genome.read_sequences(regions))
    regions = windows.make_anchor_windows(regions[is_known], genome)
    keys = pack_positions(chrom_indices[is_known], regions["start"].to_numpy())
    return regions.iloc[np.unique(keys, return_index=True)[1]].reset_index(drop=True)


def _require_sites(sites: pd.DataFrame | None, motifs: Sequence[Motif]) -> None:
    if sites is None and not motifs:
        raise InputError("This model has no motifs to find anchors by. Give peaks to pair with --sites.")


def find_motif_strands(genome: Genome, regions: pd.DataFrame, motifs: Sequence[Motif]) -> pd.Series:
    """Return `+` or `-` for the most significant match in each region; null if none has p <= 1e-4."""
    strands = pd.Series(None, regions.index, dtype="str")
    best_significance = np.full(len(regions), -np.log10(_STRAND_P_VALUE))
    sequences = genome.read_sequences(regions)
    for motif in motifs:
        matches = find_strongest_match(sequences, motif)
        significance = compute_significance(motif, matches.score)
        is_better = significance >= best_significance
        strands[is_better] = np.where(matches.strand[is_better] == FORWARD, "+", "-")
        best_significance[is_better] = significance[is_better]
    return strands


def check_pair_count(chrom: str, pair_count: int) -> None:
    """Raise `InputError` if a chromosome has more candidate pairs than the limit."""
    if pair_count > MAX_ROWS:
        raise InputError(
            f"The sites of {chrom} make {pair_count:,} pairs, past the limit of {MAX_ROWS:,}. "
            "Lower --max-distance, or give fewer --sites."
        )


def is_called(pairs: pd.DataFrame, loops: pd.DataFrame) -> Mask:
    """Return whether both anchors of each pair overlap one loop's by half of the shorter interval.

    Both tables have chrom1 ... end2. `pairs` must have the left anchor first.
    """
    loops = order_left_first(loops[is_loop(loops)])
    loop_bounds = loops[BOUND_COLUMNS].to_numpy(np.int64)
    pair_bounds = pairs[BOUND_COLUMNS].to_numpy(np.int64)
    loop_rows = loops.groupby(["chrom1", "chrom2"]).indices
    is_matched = np.zeros(len(pairs), np.bool_)
    for chroms, rows in pairs.groupby(["chrom1", "chrom2"]).indices.items():
        if chroms in loop_rows:
            is_matched[rows] = LoopIndex(loop_bounds[loop_rows[chroms]]).contains(pair_bounds[rows], 0.5)
    return is_matched
