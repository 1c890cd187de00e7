"""Grouping samples by the stretch of chromosome that they span."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from loopcast.core.errors import InputError
from loopcast.core.groups import group_rows_by_key
from loopcast.core.intervals import expand_ranges
from loopcast.core.samples import Samples
from loopcast.core.types import Floats, Ints

TRANS_LOG_ODDS = -30.0  # the score of a pair on two chromosomes
_MAX_GAP = 500_000  # bp between spans that are read together


class SpanGroup(NamedTuple):
    """Cis samples whose spans overlap or lie close together.

    Attributes
    ----------
    chrom : str
    sample_rows : int array, shape (pair_count,), indices into the samples
    starts, ends : int64 arrays, shape (window_count,), the distinct windows of these samples
    window_rows : int array, shape (2, pair_count), each sample's left and right window
    """

    chrom: str
    sample_rows: Ints
    starts: Ints
    ends: Ints
    window_rows: Ints


def iter_span_groups(samples: Samples) -> Iterator[SpanGroup]:
    """Yield the cis samples in groups. Raise `InputError` for samples without coordinates."""
    regions = samples.sequences.regions
    if regions is None:
        raise InputError(
            "This model reads the sites between the anchors, so it cannot score bare sequences. "
            "Give it coordinates and --genome, or train a model of the anchors alone, such as tnc-rf."
        )
    starts = regions["start"].to_numpy(np.int64)
    ends = regions["end"].to_numpy(np.int64)
    chrom_indices, chroms = regions["chrom"].factorize()
    windows = np.stack([samples.first, samples.second])
    doubled_centres = (starts + ends)[windows]
    windows = np.where(doubled_centres[0] > doubled_centres[1], windows[::-1], windows)
    cis_rows = np.flatnonzero(chrom_indices[windows[0]] == chrom_indices[windows[1]])
    if not len(cis_rows):
        return
    for chrom_rows in group_rows_by_key(chrom_indices[windows[0, cis_rows]]):
        rows = cis_rows[chrom_rows]
        rows = rows[np.argsort(starts[windows[0, rows]], kind="stable")]
        gaps = starts[windows[0, rows[1:]]] - np.maximum.accumulate(ends[windows[1, rows[:-1]]])
        for group_rows in np.split(rows, np.flatnonzero(gaps > _MAX_GAP) + 1):
            used, window_rows = np.unique(windows[:, group_rows], return_inverse=True)
            yield SpanGroup(chroms[chrom_indices[used[0]]], group_rows, starts[used], ends[used], window_rows)


def find_best_inside(positions: Ints, strengths: Floats, starts: Ints, ends: Ints) -> Ints:
    """Return the index of the strongest of the sorted `positions` in each [start, end); -1 for none."""
    windows, rows = expand_ranges(np.searchsorted(positions, starts), np.searchsorted(positions, ends))
    order = np.lexsort((strengths[rows], windows))
    is_last = np.diff(windows[order], append=-1) != 0
    best_rows = np.full(len(starts), -1)
    best_rows[windows[order[is_last]]] = rows[order[is_last]]
    return best_rows
