"""The first stage of a loop scan: find candidate windows, and split their pairs into parts.

A part is stored as its windows, each with a range of partners, so pairs exist only while they are scored.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from loopcast.core.genome import Genome
from loopcast.core.groups import group_rows_by_key
from loopcast.core.intervals import (
    REGION_COLUMNS,
    compute_midpoints,
    expand_ranges,
    find_overlaps,
    pack_positions,
)
from loopcast.core.motif import Motif
from loopcast.core.types import Ints
from loopcast.labels.pairs.candidates import check_pair_count, find_candidate_windows, find_motif_strands
from loopcast.labels.pairs.windows import AnchorWindows
from loopcast.models.base import CandidateSiteFinder
from loopcast.store.parquet import read_frame, write_frame
from loopcast.store.run import Run
from loopcast.workflows.scanning.scorers import Scorers

PAIRS_PER_PART = 150_000
_WINDOW_COLUMNS = [*REGION_COLUMNS, "strand"]


@dataclass(frozen=True, eq=False)
class CandidateSearch:
    """How to find the candidates of one or more chromosomes.

    Attributes
    ----------
    name : sorts the searches in genome order
    lengths : of the chromosomes, in bp
    sites : the peaks of --sites on them, or None to use the hits of `motifs`
    viewpoints : the rows of --viewpoints on them, or None to pair all windows
    max_distance : in bp, between the midpoints of a pair
    """

    name: str
    lengths: Mapping[str, int]
    windows: AnchorWindows
    sites: pd.DataFrame | None
    motifs: Sequence[Motif]
    viewpoints: pd.DataFrame | None
    max_distance: int


def write_candidate_parts(run: Run, scorers: Scorers, search: CandidateSearch) -> tuple[list[str], int]:
    """Write the parts of one search. Return their names, and the number of chromosomes without a pair."""
    windows = _find_windows(scorers, search)
    width = search.windows.width
    anchors = windows
    partner_offsets = [(width, search.max_distance)]
    if search.viewpoints is not None:
        anchors = _find_viewpoint_anchors(scorers.genome, search, search.viewpoints, windows)
        partner_offsets.insert(0, (-search.max_distance, -width))
    window_keys = _compute_sort_keys(windows, search.lengths)
    anchor_keys = _compute_sort_keys(anchors, search.lengths)
    ranges = [
        anchors.assign(
            partner_start=np.searchsorted(window_keys, anchor_keys + min_offset),
            partner_end=np.searchsorted(window_keys, anchor_keys + max_offset, "right"),
        )
        for min_offset, max_offset in partner_offsets
    ]
    anchors = pd.concat(ranges).sort_index(kind="stable").query("partner_end > partner_start")
    pair_counts = anchors["partner_end"] - anchors["partner_start"]
    for chrom, pair_count in pair_counts.groupby(anchors["chrom"].array).sum().items():
        check_pair_count(chrom, pair_count)
    first_rows = np.cumsum(pair_counts.to_numpy()) - pair_counts.to_numpy()
    part_names = []
    for rows in group_rows_by_key(first_rows // PAIRS_PER_PART):
        part = anchors.iloc[rows]
        offset = part["partner_start"].min()
        partners = windows.iloc[offset : part["partner_end"].max()].assign(partner_start=0, partner_end=0)
        part = part.assign(
            partner_start=part["partner_start"] - offset, partner_end=part["partner_end"] - offset
        )
        part_names.append(f"{search.name}-{first_rows[rows[0]]:09}")
        write_frame(run.work / "candidates", f"{part_names[-1]}.parquet", pd.concat([partners, part]))
    return part_names, len(search.lengths) - anchors["chrom"].nunique()


def read_candidate_pairs(run: Run, part: str) -> pd.DataFrame:
    """Return a part's pairs: chrom1 ... end2, strand1, strand2, and `name` in a scan of viewpoints.

    Region 1 is the viewpoint's anchor, or otherwise the left anchor.
    """
    table = read_frame(run.work / "candidates", f"{part}.parquet")
    first, second = expand_ranges(table["partner_start"].to_numpy(), table["partner_end"].to_numpy())
    columns = {
        f"{column}{side_number}": table[column].array.take(rows)
        for side_number, rows in ((1, first), (2, second))
        for column in _WINDOW_COLUMNS
    }
    if "name" in table:
        columns["name"] = table["name"].array.take(first)
    return pd.DataFrame(columns)


def _find_windows(scorers: Scorers, search: CandidateSearch) -> pd.DataFrame:
    """Return chrom, start, end and strand of the candidate windows, in genome order."""
    genome = scorers.genome
    scorer = scorers.load_predictors()[scorers.models[0]].scorer
    if search.sites is None and isinstance(scorer, CandidateSiteFinder):
        tables = {
            chrom: scorer.find_candidate_sites(scorers.reference, chrom, 0, length)
            for chrom, length in search.lengths.items()
        }
        sites = pd.concat(tables, names=["chrom", "row"]).reset_index()
        windows = search.windows.make_windows(sites["chrom"], sites["position"].to_numpy(np.int64))
        return windows.assign(strand=sites["strand"].map({1: "+", -1: "-"}).astype("str"))
    windows = find_candidate_windows(
        genome, list(search.lengths), search.windows, search.sites, search.motifs
    )
    return windows.assign(strand=find_motif_strands(genome, windows, search.motifs))


def _find_viewpoint_anchors(
    genome: Genome, search: CandidateSearch, viewpoints: pd.DataFrame, windows: pd.DataFrame
) -> pd.DataFrame:
    """Return, with each viewpoint's `name`, the windows that overlap it, or else one window on it."""
    viewpoint_rows, window_rows = find_overlaps(viewpoints, windows)
    on_sites = windows.iloc[window_rows].assign(name=viewpoints["name"].array.take(viewpoint_rows))
    others = viewpoints.iloc[np.delete(np.arange(len(viewpoints)), viewpoint_rows)]
    off_sites = search.windows.make_anchor_windows(others[REGION_COLUMNS], genome)
    off_sites["strand"] = find_motif_strands(genome, off_sites, search.motifs)
    off_sites["name"] = others["name"].array
    anchors = pd.concat([on_sites, off_sites]).drop_duplicates()
    order = np.argsort(_compute_sort_keys(anchors, search.lengths), kind="stable")
    return anchors.iloc[order].reset_index(drop=True)


def _compute_sort_keys(regions: pd.DataFrame, lengths: Mapping[str, int]) -> Ints:
    return pack_positions(pd.Index(list(lengths)).get_indexer(regions["chrom"]), compute_midpoints(regions))
