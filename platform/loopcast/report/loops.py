"""The chart of predicted loops above called ones."""

from functools import partial

import numpy as np
import pandas as pd

from loopcast.core.intervals import compute_pair_distances, order_left_first
from loopcast.core.regions import Region
from loopcast.report.blocks import Chart
from loopcast.report.figures.tracks import plot_arcs

_VIEW_WIDTH_IN_LOOPS = 25  # the width of the view, in typical loops
_MAX_ARC_COUNT = 200  # on each side


def find_densest_region(loops: pd.DataFrame) -> Region:
    """Return the region, 25 median loop lengths wide, in which most of `loops` start."""
    width = max(int(_VIEW_WIDTH_IN_LOOPS * np.median(compute_pair_distances(loops))), 1)
    views = []
    for chrom, chrom_loops in loops.groupby("chrom1"):
        starts = np.sort(chrom_loops["start1"].to_numpy(np.int64))
        loop_counts = starts.searchsorted(starts + width) - np.arange(len(starts))
        start = int(starts[loop_counts.argmax()])
        views.append(
            (loop_counts.max(), Region(chrom, start, min(start + width, int(chrom_loops["end2"].max()))))
        )
    return max(views)[1]


def _select_loops_in_view(loops: pd.DataFrame, view: Region) -> pd.DataFrame:
    is_inside = (loops["start1"] >= view.start) & (loops["end2"] <= view.end)
    return loops[is_inside & (loops["chrom1"] == view.chrom) & (loops["chrom2"] == view.chrom)].head(
        _MAX_ARC_COUNT
    )


def build_arc_chart(name: str, caption: str, predicted: pd.DataFrame, called: pd.DataFrame) -> Chart:
    """Chart `predicted` (best first) and `called` loops where the called ones, if any, are densest."""
    predicted = order_left_first(predicted)
    called = order_left_first(called)
    view = find_densest_region(called if len(called) else predicted)
    caption += (
        f" Shown is the stretch with the most {'called' if len(called) else 'predicted'} loops, {view}."
    )
    return Chart(
        name,
        "Predicted loops",
        caption,
        partial(plot_arcs, _select_loops_in_view(predicted, view), _select_loops_in_view(called, view), view),
    )
