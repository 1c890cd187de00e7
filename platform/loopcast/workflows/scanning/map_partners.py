"""The partners of named viewpoints in a predicted map."""

import numpy as np
import pandas as pd

from loopcast.core.intervals import compute_midpoints
from loopcast.core.regions import Region
from loopcast.core.samples import UNLABELLED
from loopcast.evaluation.map_metrics import MIN_DIAGONAL
from loopcast.evaluation.map_verdicts import MODEL_NAME
from loopcast.runs.map_run import StoredMap
from loopcast.workflows.scanning.tables import write_scores

MAP_TASK = "map"
_MAX_ROWS_PER_PART = 200_000


def write_viewpoint_partners(
    stored: StoredMap, viewpoints: pd.DataFrame, genes: pd.DataFrame | None, block_name: str
) -> None:
    """Write `scores` rows that pair the bin at each viewpoint's midpoint with every other bin in the band.

    `score` is the predicted ln(observed / expected). Adjacent bins and missing pixels are left out.

    Parameters
    ----------
    viewpoints : DataFrame with chrom, start, end, name, on chromosomes of `stored`
    genes : DataFrame with chrom, start, end, name, to annotate both bins with
    block_name : unique to this call, and sorted in genome order
    """
    viewpoints = viewpoints.assign(bin=compute_midpoints(viewpoints) // stored.resolution)
    viewpoints = viewpoints.drop_duplicates(["chrom", "bin", "name"])
    viewpoint_count = max(_MAX_ROWS_PER_PART // (2 * stored.diagonal_count), 1)
    viewpoints = viewpoints.sort_values(["chrom", "bin", "name"])
    for first in range(0, len(viewpoints), viewpoint_count):
        part = viewpoints.iloc[first : first + viewpoint_count]
        table = pd.concat(_read_partners(stored, chrom, rows) for chrom, rows in part.groupby("chrom"))
        table = table.assign(task=MAP_TASK, label=UNLABELLED, model_score=table["score"])
        write_scores(stored.run, MODEL_NAME, f"{block_name}-{first:09}", table, genes)


def _read_partners(stored: StoredMap, chrom: str, viewpoints: pd.DataFrame) -> pd.DataFrame:
    resolution = stored.resolution
    bins = viewpoints["bin"].to_numpy()
    first_bin = max(bins.min() - stored.diagonal_count, 0)
    band = stored.read_band(Region(chrom, first_bin * resolution, (bins.max() + 1) * resolution))
    offsets = np.arange(1 - stored.diagonal_count, stored.diagonal_count)
    partner_bins = bins[:, None] + offsets
    is_valid = (
        (np.abs(offsets) >= MIN_DIAGONAL) & (partner_bins >= 0) & (partner_bins < stored.count_bins(chrom))
    )
    rows, columns = np.nonzero(is_valid)
    table = pd.DataFrame({"name": viewpoints["name"].array.take(rows)})
    for side_number, side_bins in ((1, bins[rows]), (2, partner_bins[rows, columns])):
        table[f"chrom{side_number}"] = chrom
        table[f"start{side_number}"] = side_bins * resolution
        table[f"end{side_number}"] = np.minimum((side_bins + 1) * resolution, stored.lengths[chrom])
    left_bins = np.minimum(bins[rows], partner_bins[rows, columns])
    table["score"] = band[left_bins - first_bin, np.abs(offsets[columns])]
    return table.dropna(subset="score")
