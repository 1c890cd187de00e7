"""Which pairs of regions a pair model can score, and the best site inside a wide anchor."""

import numpy as np
import pandas as pd

from loopcast.core.genome import Genome
from loopcast.core.intervals import (
    PAIR_COLUMNS,
    REGION_COLUMNS,
    compute_midpoints,
    compute_pair_distances,
    expand_ranges,
    get_pair_side,
)
from loopcast.core.reference import ReferenceData
from loopcast.core.samples import Samples
from loopcast.core.types import Floats, Ints
from loopcast.labels.pairs.windows import AnchorWindows
from loopcast.models.base import CandidateSiteFinder
from loopcast.models.predictor import Predictor
from loopcast.motifs.matrix import compute_significance
from loopcast.motifs.scan import find_strongest_match

_MAX_WINDOWS_PER_ANCHOR = 100
_MAX_MOTIF_SITES_PER_ANCHOR = 6
_CANDIDATES_PER_BATCH = 200_000


def get_out_of_range_reasons(predictor: Predictor, pairs: pd.DataFrame) -> pd.Series:
    """Say why a pair run's model cannot score each row of chrom1 ... end2; empty text where it can."""
    reasons = pd.Series("", pairs.index, "str")
    if predictor.kind != "pairs":
        return reasons
    if predictor.windows is not None:
        max_width = _MAX_WINDOWS_PER_ANCHOR * predictor.windows.width
        widths = np.maximum(pairs["end1"] - pairs["start1"], pairs["end2"] - pairs["start2"])
        reasons[widths > max_width] = f"an anchor is wider than {max_width:,} bp"
    if predictor.max_distance is not None:
        reasons[compute_pair_distances(pairs) > predictor.max_distance] = (
            f"the anchors are over {predictor.max_distance:,} bp apart, twice the longest training distance"
        )
    reasons[pairs["chrom1"] != pairs["chrom2"]] = "the anchors are on different chromosomes"
    return reasons


def select_best_sites(predictor: Predictor, pairs: pd.DataFrame, reference: ReferenceData) -> pd.DataFrame:
    """Replace each anchor that is wider than the model's window by the window in it that scores highest.

    Parameters
    ----------
    pairs : DataFrame of chrom1 ... end2, left anchor first

    Returns
    -------
    The same rows and index. Other anchors are unchanged, as are all anchors of a model whose windows
    already move to the best motif match.
    """
    windows = predictor.windows
    if windows is None or windows.motif is not None:
        return pairs
    widths = np.maximum(pairs["end1"] - pairs["start1"], pairs["end2"] - pairs["start2"]).to_numpy()
    wide_rows = np.flatnonzero(widths > windows.width)
    if not len(wide_rows):
        return pairs
    sites_per_anchor = -(-int(widths.max()) // windows.width) + 1
    if predictor.motifs:
        sites_per_anchor = min(sites_per_anchor, _MAX_MOTIF_SITES_PER_ANCHOR + 1)
    batch_count = -(-len(wide_rows) * sites_per_anchor**2 // _CANDIDATES_PER_BATCH)
    selected = pairs.copy()
    for rows in np.array_split(wide_rows, batch_count):
        best = _find_best_pairs(predictor, windows, pairs.iloc[rows], reference)
        for column in ("start1", "end1", "start2", "end2"):
            selected.iloc[rows, selected.columns.get_loc(column)] = best[column].to_numpy()
    return selected


def _find_best_pairs(
    predictor: Predictor, windows: AnchorWindows, pairs: pd.DataFrame, reference: ReferenceData
) -> pd.DataFrame:
    """Score every combination of the two anchors' candidate windows, and keep each row's best."""
    first, second = (
        _list_candidate_windows(predictor, windows, get_pair_side(pairs, n), reference) for n in (1, 2)
    )
    combinations = first.merge(second, on="row", suffixes=("1", "2"))
    scores = predictor.score(Samples.from_regions("pairs", combinations[PAIR_COLUMNS], reference))
    overlapping = combinations["start2"] < combinations["end1"]
    ranked = combinations.assign(overlapping=overlapping, score=scores).sort_values(
        ["row", "overlapping", "score"], ascending=[True, True, False], kind="stable"
    )
    return ranked.drop_duplicates("row")[PAIR_COLUMNS]


def _list_candidate_windows(
    predictor: Predictor, windows: AnchorWindows, anchors: pd.DataFrame, reference: ReferenceData
) -> pd.DataFrame:
    """chrom, start, end and the `row` of `anchors`: the central window, then those on tiles or motif hits."""
    starts = anchors["start"].to_numpy(np.int64)
    widths = anchors["end"].to_numpy(np.int64) - starts
    tile_counts = np.where(widths > windows.width, -(-widths // windows.width), 0)
    rows, tiles = expand_ranges(np.zeros(len(anchors), np.int64), tile_counts)
    centres = starts[rows] + widths[rows] * (2 * tiles + 1) // (2 * tile_counts[rows])
    chroms = anchors["chrom"].iloc[rows].reset_index(drop=True)
    if isinstance(predictor.scorer, CandidateSiteFinder):
        rows, centres = _find_candidate_sites(predictor.scorer, anchors, np.unique(rows), reference)
        chroms = anchors["chrom"].iloc[rows].reset_index(drop=True)
        kept = np.ones(len(rows), np.bool_)
    elif predictor.motifs:
        tile_windows = windows.make_windows(chroms, centres)
        centres, strengths = _find_strongest_matches(predictor, tile_windows, reference.require_genome())
        ranks = pd.Series(strengths).groupby(rows).rank(method="first", ascending=False).to_numpy()
        kept = np.isfinite(strengths) & (ranks <= _MAX_MOTIF_SITES_PER_ANCHOR)
    else:
        kept = np.ones(len(rows), np.bool_)
    central = windows.make_windows(anchors["chrom"], compute_midpoints(anchors)).assign(
        row=np.arange(len(anchors))
    )
    return pd.concat(
        [central, windows.make_windows(chroms, centres).assign(row=rows)[kept]], ignore_index=True
    )


def _find_candidate_sites(
    finder: CandidateSiteFinder, anchors: pd.DataFrame, rows: Ints, reference: ReferenceData
) -> tuple[Ints, Ints]:
    """Return the anchor row and the position of each of the model's own sites inside `rows` of `anchors`."""
    positions = [
        finder.find_candidate_sites(reference, chrom, start, end)["position"].to_numpy()
        for chrom, start, end in anchors[REGION_COLUMNS].iloc[rows].itertuples(index=False)
    ]
    counts = np.array([len(anchor_positions) for anchor_positions in positions], np.int64)
    return np.repeat(rows, counts), np.concatenate([np.empty(0, np.int64), *positions])


def _find_strongest_matches(predictor: Predictor, tiles: pd.DataFrame, genome: Genome) -> tuple[Ints, Floats]:
    """The centre and the significance of the best match of any motif that is centred in each tile."""
    centres = compute_midpoints(tiles)
    strengths = np.full(len(tiles), -np.inf)
    for motif in predictor.motifs:
        padded = tiles.assign(start=tiles["start"] - motif.width // 2, end=tiles["end"] + motif.width // 2)
        hits = find_strongest_match(genome.read_sequences(padded[REGION_COLUMNS]), motif)
        hit_strengths = np.where(np.isfinite(hits.score), compute_significance(motif, hits.score), -np.inf)
        hit_centres = padded["start"].to_numpy() + hits.start + motif.width // 2
        centres = np.where(hit_strengths > strengths, hit_centres, centres)
        strengths = np.maximum(strengths, hit_strengths)
    return centres, strengths
