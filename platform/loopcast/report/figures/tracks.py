"""Score tracks and loop arcs along a chromosome, above the observed contacts."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from loopcast.core.intervals import compute_midpoints, get_pair_side
from loopcast.core.regions import Region
from loopcast.core.types import Floats
from loopcast.report.canvas import (
    BLUE,
    DASHED,
    GREY,
    INK,
    LIGHT_BLUE,
    ORANGE,
    PALE,
    LegendEntry,
    create_panels,
    set_decimal_ticks,
    truncate_label,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_BIN_COUNT = 900  # across a track
_PREDICTED_LEGEND = {
    1: LegendEntry("predicted above the median", {"color": BLUE, "linewidth": 5}),
    -1: LegendEntry("below it", {"color": LIGHT_BLUE, "linewidth": 5}),
}
_OBSERVED_LEGEND = {
    0: LegendEntry("no contact", {"color": PALE, "linewidth": 5}),
    1: LegendEntry("observed contact", {"color": ORANGE, "linewidth": 5}),
}
_LOCUS_LINE = LegendEntry("the locus", {"color": INK, "linestyle": DASHED, "linewidth": 0.9})


def compute_column_maxima(pairs: pd.DataFrame, values: Floats, edges: Floats) -> Floats:
    """Compute the largest value among the second regions that overlap each bin, or 0 if that is larger.

    Parameters
    ----------
    pairs : rows with `start2` and `end2`
    values : shape (len(pairs),)
    edges : increasing bin edges in bp, shape (bin_count + 1,)
    """
    first_bins = np.searchsorted(edges, pairs["start2"], "right") - 1
    last_bins = np.searchsorted(edges, pairs["end2"], "left") - 1
    maxima = np.zeros(len(edges) - 1)
    for offset in range(int((last_bins - first_bins).max(initial=0)) + 1):
        bins = np.minimum(first_bins + offset, last_bins)
        in_range = (bins >= 0) & (bins < len(maxima))
        np.fmax.at(maxima, bins[in_range], values[in_range])
    return maxima


def _format_position_axis(axes: Axes, view: Region) -> None:
    axes.set(xlim=(view.start / 1e6, view.end / 1e6), xlabel=f"Position on {truncate_label(view.chrom)} (Mb)")
    set_decimal_ticks(axes.xaxis, 9)


def _fill_extremes(
    axes: Axes,
    pairs: pd.DataFrame,
    values: pd.Series,
    view: Region,
    colour: str,
    baseline: float = 0,
    sign: int = 1,
) -> None:
    """Fill each bin from `baseline` to its maximum value if `sign` is 1, or to its minimum if -1."""
    edges = np.linspace(view.start, view.end, _BIN_COUNT + 1)
    heights = np.append(compute_column_maxima(pairs, sign * (values.to_numpy(float) - baseline), edges), 0)
    steps = np.flatnonzero(np.diff(heights, prepend=np.inf))
    axes.fill_between(
        edges[steps] / 1e6, baseline + sign * heights[steps], baseline, step="post", color=colour, linewidth=0
    )
    set_decimal_ticks(axes.yaxis, 4)


def _draw_observed_contacts(axes: Axes, samples: pd.DataFrame, view: Region) -> None:
    """Draw enrichment if it is known, else counts, else only the labels."""
    enrichment = (samples["count"] / samples["expected"]).replace(np.inf, np.nan)
    choices = {"Obs. / expected": enrichment, "Reads": samples["count"], "Called": samples["label"] + 0.5}
    y_label, values = next((name, values) for name, values in choices.items() if values.notna().any())
    for label, entry in _OBSERVED_LEGEND.items():
        rows = samples["label"] == label
        _fill_extremes(axes, samples[rows], values[rows], view, entry.style["color"])
    axes.set(ylabel=y_label, ylim=(0, None))
    if y_label == "Called":
        axes.set_yticks([])


def plot_track(
    scores: pd.DataFrame, column: str, observed: pd.DataFrame, view: Region, locus: Region
) -> Figure:
    """Draw one locus's predicted partners along a region, above its observed contacts.

    Parameters
    ----------
    scores : rows with `start2`, `end2` and `column`
    column : the column to draw, relative to its median
    observed : rows with `start2`, `end2`, `label`, `count` and `expected`; may be empty
    view : the region to show
    locus : marked if it overlaps `view`
    """
    legend = list(_PREDICTED_LEGEND.values())
    heights = [1.4]
    if len(observed):
        legend += reversed(_OBSERVED_LEGEND.values())
        heights.append(1.0 if observed["count"].notna().any() else 0.45)
    locus_is_visible = locus.chrom == view.chrom and locus.end > view.start and locus.start < view.end
    if locus_is_visible:
        legend.append(_LOCUS_LINE)
    figure, all_axes = create_panels(heights, left=0.85, right=0.35, gap=(0, 0.2), keys=legend)
    score_axes = all_axes[0]
    median = scores[column].median()
    for sign, entry in _PREDICTED_LEGEND.items():
        _fill_extremes(score_axes, scores, scores[column], view, entry.style["color"], median, sign)
    score_axes.axhline(median, color=BLUE, linewidth=0.5)
    score_axes.set(ylabel=column.capitalize(), xlim=(view.start / 1e6, view.end / 1e6))
    if len(observed):
        score_axes.set_xticks([])
        _draw_observed_contacts(all_axes[1], observed, view)
    if locus_is_visible:
        for axes in all_axes:
            axes.axvline((locus.start + locus.end) / 2e6, **_LOCUS_LINE.style)
    _format_position_axis(all_axes[-1], view)
    return figure


def _draw_half_ellipses(axes: Axes, pairs: pd.DataFrame, colour: str, sign: int) -> None:
    """Draw an arc for each pair, with its distance in kb as its height; downwards if `sign` is -1."""
    from matplotlib.collections import LineCollection

    if pairs.empty:
        return
    left = compute_midpoints(get_pair_side(pairs, 1))[:, None]
    right = compute_midpoints(get_pair_side(pairs, 2))[:, None]
    angles = np.linspace(0, np.pi, 33)
    x = ((left + right) / 2 + (right - left) / 2 * np.cos(angles)) / 1e6
    y = sign * np.abs(right - left) / 1e3 * np.sin(angles)
    axes.add_collection(LineCollection(list(np.dstack([x, y])), colors=colour, linewidths=1.1, alpha=0.75))


def plot_arcs(predicted: pd.DataFrame, called: pd.DataFrame, view: Region) -> Figure:
    """Draw predicted loops above called loops in `view`. A predicted loop's `label` is 1 if it was called."""
    is_called = (predicted["label"] == 1).to_numpy()
    legend = [LegendEntry("predicted", {"color": BLUE})]
    if len(called):
        legend = [
            LegendEntry("predicted and called", {"color": BLUE}),
            LegendEntry("predicted only", {"color": ORANGE}),
            LegendEntry("called", {"color": GREY}),
        ]
    figure, (axes,) = create_panels([3.2 if len(called) else 2.0], left=0.8, keys=legend)
    _draw_half_ellipses(axes, predicted[~is_called], ORANGE if len(called) else BLUE, 1)
    _draw_half_ellipses(axes, predicted[is_called], BLUE, 1)
    _draw_half_ellipses(axes, called, GREY, -1)
    axes.axhline(0, color=INK, linewidth=0.7)
    axes.autoscale_view()
    set_decimal_ticks(axes.yaxis, 6)
    axes.yaxis.set_major_formatter(lambda value, _: f"{abs(value):,.6g}")
    axes.set_ylabel("Length of the loop (kb)")
    _format_position_axis(axes, view)
    return figure
