"""`predict` for map runs."""

from functools import partial

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from loopcast.core.intervals import PAIR_COLUMNS, compute_midpoints, get_pair_side
from loopcast.core.notes import Notes
from loopcast.core.reference import ReferenceData
from loopcast.core.regions import Region
from loopcast.core.resources import get_usable_cpu_count
from loopcast.core.types import Floats
from loopcast.formats.coordinate_validation import validate_coordinates
from loopcast.formats.extra_columns import append_extra_columns, read_extra_columns
from loopcast.formats.loops import read_pairs
from loopcast.formats.partner_files import require_genome
from loopcast.kernels.parallel import map_in_threads
from loopcast.models.contact_map.model import ContactMapModel
from loopcast.motifs.selection import check_peak_build

_TILE_BIN_COUNT = 1024
_MAX_THREAD_COUNT = 8  # each holds one tile, of up to 200 MB


def _predict_pixels(model: ContactMapModel, reference: ReferenceData, pixels: pd.DataFrame) -> Floats:
    """Predict one chromosome's pixels (bin, bin + diagonal), from the rows that each of its tiles needs."""
    chrom = pixels["chrom1"].iloc[0]
    bins, diagonals = pixels["bin"].to_numpy(), pixels["diagonal"].to_numpy()
    scores = np.empty(len(bins))
    for rows in pd.Series(bins).groupby(bins // _TILE_BIN_COUNT).indices.values():
        first_bin = int(bins[rows].min())
        region = Region(chrom, first_bin * model.resolution, (int(bins[rows].max()) + 1) * model.resolution)
        scores[rows] = model.predict_band(region, reference)[bins[rows] - first_bin, diagonals[rows]]
    return scores


def predict_map_pairs(
    model: ContactMapModel, location: str, reference: ReferenceData, notes: Notes
) -> pd.DataFrame:
    """Score each row of a BEDPE file by the pixel that joins the bins of its two midpoints.

    Returns
    -------
    DataFrame with a row for each row of the file, in order: its coordinates, `score` as the predicted
    ln(observed / expected), the `reason` where that is null, and its other columns as text
    """
    table = read_pairs(location, notes).reset_index(drop=True)
    pairs = validate_coordinates(table, require_genome(reference.genome, location), location, notes)
    side_bins = [compute_midpoints(get_pair_side(pairs, side)) // model.resolution for side in (1, 2)]
    pairs = pairs.assign(bin=np.minimum(*side_bins), diagonal=np.abs(side_bins[0] - side_bins[1]))
    is_cis = pairs["chrom1"] == pairs["chrom2"]
    is_in_range = pairs["diagonal"] < model.diagonal_count
    reasons = pd.Series("not on the genome", table.index, "str")
    reasons[pairs.index] = np.select(
        [~is_cis, ~is_in_range],
        ["on two chromosomes", f"more than {(model.diagonal_count - 1) * model.resolution:,} bp apart"],
        "a bin is mostly N",
    )
    scorable = pairs[is_cis & is_in_range]
    chroms = list(scorable["chrom1"].unique())
    reference.require_tracks(model.track_names, chroms)
    check_peak_build(model.site_model, reference, chroms)
    scores = pd.Series(np.nan, table.index)
    groups = [rows for _, rows in scorable.groupby("chrom1")]
    thread_count = min(get_usable_cpu_count(), _MAX_THREAD_COUNT)
    with threadpool_limits(1):
        results = map_in_threads(partial(_predict_pixels, model, reference), groups, thread_count)
    for rows, group_scores in zip(groups, results, strict=True):
        scores[rows.index] = group_scores
    reasons = reasons.where(scores.isna())
    for reason, count in reasons[pairs.index].value_counts().items():
        notes.add(f"rows not scored: {reason}", count)
    results = table[PAIR_COLUMNS].assign(score=scores, reason=reasons)
    return append_extra_columns(results, read_extra_columns(location, "loops"))
