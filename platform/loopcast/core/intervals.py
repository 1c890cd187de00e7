"""Tables of intervals: regions (chrom, start, end) and pairs of regions (chrom1 ... end2)."""

import numpy as np
import pandas as pd

from loopcast.core.groups import group_rows_by_key
from loopcast.core.regions import Region
from loopcast.core.types import Ints

REGION_COLUMNS = ["chrom", "start", "end"]
PAIR_COLUMNS = ["chrom1", "start1", "end1", "chrom2", "start2", "end2"]
_POSITION_BITS = 40


def pack_positions(chrom_indices: Ints, positions: Ints) -> Ints:
    """Pack chromosome indices and positions in bp into int64 keys that sort in genome order."""
    return np.asarray((chrom_indices.astype(np.int64) << _POSITION_BITS) + positions)


def unpack_chrom_indices(keys: Ints) -> Ints:
    """Extract the chromosome indices from the result of `pack_positions`."""
    return np.asarray(keys >> _POSITION_BITS)


def get_pair_side(pairs: pd.DataFrame, side_number: int) -> pd.DataFrame:
    """Select region `side_number` (1 or 2) of each pair, as chrom, start, end with a new index."""
    return (
        pairs[[f"{column}{side_number}" for column in REGION_COLUMNS]]
        .set_axis(REGION_COLUMNS, axis=1)
        .reset_index(drop=True)
    )


def make_region_pairs(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """Join two region tables of equal length, row by row, into a table of chrom1 ... end2."""
    sides = [regions[REGION_COLUMNS].reset_index(drop=True) for regions in (first, second)]
    return pd.concat(sides, axis=1).set_axis(PAIR_COLUMNS, axis=1)


def order_left_first(pairs: pd.DataFrame) -> pd.DataFrame:
    """Swap the regions of each pair where needed, so that region 1 has the lower coordinates."""
    chrom1, start1, end1, chrom2, start2, end2 = (pairs[column] for column in PAIR_COLUMNS)
    first_is_later = (start1 > start2) | ((start1 == start2) & (end1 > end2))
    swap = (chrom1 > chrom2) | ((chrom1 == chrom2) & first_is_later)
    swapped_columns = zip(PAIR_COLUMNS, PAIR_COLUMNS[3:] + PAIR_COLUMNS[:3], strict=True)
    return pairs.assign(
        **{column: pairs[column].mask(swap, pairs[other]) for column, other in swapped_columns}
    )


def compute_midpoints(regions: pd.DataFrame) -> Ints:
    """Compute each region's 0-based midpoint in bp, rounded down; int64 array, shape (region_count,)."""
    return np.asarray((regions["start"].to_numpy(np.int64) + regions["end"].to_numpy(np.int64)) // 2)


def compute_pair_distances(pairs: pd.DataFrame) -> Ints:
    """Compute the distance in bp between the midpoints of each pair's regions; shape (pair_count,)."""
    return np.asarray(
        np.abs(compute_midpoints(get_pair_side(pairs, 2)) - compute_midpoints(get_pair_side(pairs, 1)))
    )


def format_region_names(regions: pd.DataFrame) -> list[str]:
    """Format each region as 1-based, inclusive text such as `chr1:101-200`, the name of a locus task."""
    return [str(Region(*row)) for row in regions[REGION_COLUMNS].itertuples(index=False)]


def expand_ranges(low: Ints, high: Ints) -> tuple[Ints, Ints]:
    """Enumerate every (i, j) with `low[i] <= j < high[i]`, as two int64 arrays sorted by i and then j."""
    counts = np.maximum(high - low, 0)
    range_indices = np.repeat(np.arange(len(low)), counts)
    return range_indices, np.arange(counts.sum()) - (np.cumsum(counts) - counts - low)[range_indices]


def _group_rows_by_chrom(regions: pd.DataFrame) -> dict[str, Ints]:
    """Group row positions by chromosome. On a small table, this is several times as fast as `groupby`."""
    codes, names = regions["chrom"].array.factorize()
    return {names[codes[rows[0]]]: rows for rows in group_rows_by_key(codes) if codes[rows[0]] >= 0}


def find_overlaps(a: pd.DataFrame, b: pd.DataFrame, min_fraction: float = 0.0) -> tuple[Ints, Ints]:
    """Find the overlapping rows of two region tables.

    Parameters
    ----------
    a, b : DataFrames of chrom, start, end
    min_fraction : fraction of the shorter interval that the overlap must cover; at least 1 bp is required

    Returns
    -------
    Two int64 arrays of equal length: row positions in `a` and in `b`, sorted by the first and then the second
    """
    a_start, a_end, b_start, b_end = (t[c].to_numpy(np.int64) for t in (a, b) for c in REGION_COLUMNS[1:])
    index_pairs = [np.empty((2, 0), np.int64)]
    b_rows = _group_rows_by_chrom(b)
    for chrom, rows in (b_rows if a is b else _group_rows_by_chrom(a)).items():
        if chrom in b_rows:
            sorted_b_rows = b_rows[chrom][np.argsort(b_start[b_rows[chrom]], kind="stable")]
            low = np.searchsorted(np.maximum.accumulate(b_end[sorted_b_rows]), a_start[rows], "right")
            i, j = expand_ranges(low, np.searchsorted(b_start[sorted_b_rows], a_end[rows]))
            index_pairs.append(np.stack([rows[i], sorted_b_rows[j]]))
    i, j = np.concatenate(index_pairs, axis=1)
    overlap_lengths = np.minimum(a_end[i], b_end[j]) - np.maximum(a_start[i], b_start[j])
    keep = (overlap_lengths > 0) & (
        overlap_lengths >= min_fraction * np.minimum((a_end - a_start)[i], (b_end - b_start)[j])
    )
    order = np.lexsort((j[keep], i[keep]))
    return i[keep][order], j[keep][order]


def find_matches(a: pd.DataFrame, b: pd.DataFrame) -> tuple[Ints, Ints]:
    """Find overlaps that cover half of the shorter interval: the rule that matches anchors and loci."""
    return find_overlaps(a, b, 0.5)


def cluster_overlapping_regions(regions: pd.DataFrame) -> Ints:
    """Label the connected components of overlapping regions, with ids that increase in genome order."""
    chrom_indices = pd.factorize(regions["chrom"], sort=True)[0]
    start = pack_positions(chrom_indices, regions["start"].to_numpy(np.int64))
    end = pack_positions(chrom_indices, regions["end"].to_numpy(np.int64))
    order = np.argsort(start, kind="stable")
    cluster_ids = np.zeros(len(regions), np.int64)
    cluster_ids[order[1:]] = np.cumsum(start[order][1:] >= np.maximum.accumulate(end[order])[:-1])
    return cluster_ids


def find_matching_pairs(a: pd.DataFrame, b: pd.DataFrame) -> tuple[Ints, Ints]:
    """Find row positions in two tables of chrom1 ... end2 whose first regions match, and second ones too."""
    joined = pd.DataFrame({"a_row": np.arange(len(a))})
    b_keys = pd.DataFrame({"b_row": np.arange(len(b))})
    for side_number in (1, 2):
        a_regions, b_regions = (get_pair_side(t, side_number).groupby(REGION_COLUMNS) for t in (a, b))
        a_indices, b_indices = find_matches(a_regions.size().reset_index(), b_regions.size().reset_index())
        links = pd.DataFrame({"a_region": a_indices, f"b_region{side_number}": b_indices})
        joined["a_region"] = a_regions.ngroup().to_numpy()[joined["a_row"]]
        joined = joined.merge(links).drop(columns="a_region")
        b_keys[f"b_region{side_number}"] = b_regions.ngroup().to_numpy()
    joined = joined.merge(b_keys)
    return joined["a_row"].to_numpy(), joined["b_row"].to_numpy()
