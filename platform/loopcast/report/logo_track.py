"""A figure of per-base attributions as a sequence logo along the genome."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from loopcast.core.regions import Region
from loopcast.core.sequences import BASES, N
from loopcast.core.types import Codes, Floats
from loopcast.report.canvas import BLUE, FAINT, GREY, RED, create_panels, set_decimal_ticks
from loopcast.report.figures.logos import BASE_COLOURS, make_glyph

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MAX_ROW_LENGTH = 120  # bases
_MAX_ROW_COUNT = 3
_MAX_BAR_COUNT = 1_200


def find_strongest_windows(values: Floats, width: int, max_count: int) -> list[int]:
    """Find non-overlapping windows of `width` bases with the largest weighted sum of squared `values`.

    Returns up to `max_count` start offsets, strongest first. Windows under 1% of the strongest are omitted.
    """
    hann_window = np.hanning(width + 2)[1:-1]  # centres each peak in its window
    strengths = np.convolve(values**2, hann_window, "valid")
    min_strength = strengths.max() / 100
    starts: list[int] = []
    while len(starts) < max_count and strengths.max() > min_strength:
        start = int(strengths.argmax())
        starts.append(start)
        strengths[max(start - width + 1, 0) : start + width] = 0
    return starts


def _draw_letters(axes: Axes, first_position: int, sequence: Codes, values: Floats) -> None:
    """Draw each base with its value as its height, below the axis if negative. Positions are 1-based."""
    from matplotlib.collections import PathCollection
    from matplotlib.transforms import Affine2D

    paths = []
    colours = []
    for offset in np.flatnonzero((sequence < N) & (values != 0)):
        value = values[offset]
        transform = (
            Affine2D().scale(0.92, abs(value)).translate(first_position + offset - 0.46, min(value, 0))
        )
        paths.append(make_glyph(BASES[sequence[offset]]).transformed(transform))
        colours.append(BASE_COLOURS[sequence[offset]])
    axes.add_collection(PathCollection(paths, facecolors=colours, linewidths=0), autolim=False)


def _draw_bars(axes: Axes, first_position: int, values: Floats) -> None:
    """Draw the maximum and the minimum of `values` in each of at most `_MAX_BAR_COUNT` bins."""
    starts = np.arange(0, len(values), math.ceil(len(values) / _MAX_BAR_COUNT))
    edges = first_position - 0.5 + np.append(starts, len(values))
    for extreme, colour in ((np.maximum, BLUE), (np.minimum, RED)):
        heights = extreme(extreme.reduceat(values, starts), 0)
        axes.stairs(heights, edges, fill=True, color=colour, linewidth=0)


def _format_axes(axes: Axes, first_position: int, width: int, values: Floats, y_label: str) -> None:
    from matplotlib.ticker import MaxNLocator

    low = values.min(initial=0)
    high = values.max(initial=0)
    padding = 0.04 * (high - low) or 1
    axes.set_xlim(first_position - 0.5, first_position + width - 0.5)
    axes.set(ylim=(low - padding, high + padding), ylabel=y_label)
    axes.axhline(0, color=GREY, linewidth=0.5)
    axes.xaxis.set_major_locator(MaxNLocator(7, integer=True, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    set_decimal_ticks(axes.yaxis, 4)


def plot_logo_track(
    region: Region, sequence: Codes, values: Floats, y_label: str, heading: Sequence[str]
) -> Figure:
    """Draw a short region as letters, and a longer one as bars above its strongest windows as letters.

    Parameters
    ----------
    region : the 0-based interval of `sequence`
    sequence : uint8 array, shape (length,)
    values : float array, shape (length,), each base's attribution
    y_label : what `values` measure
    heading : lines of text above the figure
    """
    first_position = region.start + 1
    needs_overview = len(values) > _MAX_ROW_COUNT * _MAX_ROW_LENGTH
    if needs_overview:
        width = _MAX_ROW_LENGTH
        starts = sorted(find_strongest_windows(values, width, _MAX_ROW_COUNT))
        heights = [1.5] + [1.2] * len(starts)
    else:
        row_count = math.ceil(len(values) / _MAX_ROW_LENGTH)
        width = math.ceil(len(values) / row_count)
        starts = list(range(0, len(values), width))
        heights = [1.2] * len(starts)
    figure, all_axes = create_panels(heights, left=1.0, right=0.5, gap=(0, 0.6), heading=heading)
    letter_axes = all_axes[1:] if needs_overview else all_axes
    for axes, start in zip(letter_axes, starts, strict=True):
        window = slice(start, start + width)
        _draw_letters(axes, first_position + start, sequence[window], values[window])
        _format_axes(axes, first_position + start, width, values, y_label)
    if needs_overview:
        overview = all_axes[0]
        transform = overview.get_xaxis_transform()
        for label, axes, start in zip("abc", letter_axes, starts, strict=False):
            position = first_position + start
            overview.axvspan(position - 0.5, position + width - 0.5, color=FAINT, zorder=0)
            overview.text(position + width / 2, 1.02, label, ha="center", weight="bold", transform=transform)
            axes.set_title(label, weight="bold")
        _draw_bars(overview, first_position, values)
        _format_axes(overview, first_position, len(values), values, y_label)
    all_axes[-1].set_xlabel(f"Position on {region.chrom} (bp)")
    return figure
