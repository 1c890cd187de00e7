"""Contact maps as triangles along a chromosome, above sites, insulation, tracks and genes.

Every function draws on axes whose x is the position in bp.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from loopcast.core.regions import Region
from loopcast.core.types import Floats
from loopcast.report.canvas import (
    BLUE,
    FULL_WIDTH,
    GREEN,
    GREY,
    INK,
    ORANGE,
    LegendEntry,
    create_panels,
    truncate_label,
)
from loopcast.runs.map_views import MapView

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.image import AxesImage

LEFT_MARGIN = 1.15  # inches
RIGHT_MARGIN = 0.85
AXES_WIDTH = FULL_WIDTH - LEFT_MARGIN - RIGHT_MARGIN
_COLOUR_LIMIT = 1.5  # ln(observed / expected)
_MAX_BAND_HEIGHT = 2.1  # inches
_MIN_BAND_HEIGHT = 0.8
_GENE_ROW_COUNT = 4
_GENE_CHARACTER_WIDTH = 0.062  # inches
_MIN_RELATIVE_SITE_STRENGTH = 0.03  # of the strongest in view
_MAX_TRACK_COUNT = 12


def get_band_height(region: Region, resolution: int, diagonal_count: int) -> float:
    """Return the height in inches of a band's axes, at which pixels are about square."""
    relative_distance = min(diagonal_count * resolution / (region.end - region.start), 1)
    return float(np.clip(AXES_WIDTH * relative_distance / 2, _MIN_BAND_HEIGHT, _MAX_BAND_HEIGHT))


def format_position_axis(axes: Axes, region: Region) -> None:
    """Limit the x axis to `region`, and label it in Mb."""
    axes.set(xlim=(region.start, region.end), xlabel=f"Position on {truncate_label(region.chrom)} (Mb)")
    axes.xaxis.set_major_formatter(lambda position, _: f"{position / 1e6:.7g}")


def label_row(axes: Axes, text: str) -> None:
    """Write a horizontal label to the left of a panel."""
    axes.set_ylabel(truncate_label(text), rotation=0, ha="right", va="center")


def draw_band(
    axes: Axes,
    band: Floats,
    region: Region,
    resolution: int,
    *,
    first_bin: int | None = None,
    is_flipped: bool = False,
    colour_limit: float = _COLOUR_LIMIT,
    colour_map: str = "RdBu_r",
) -> AxesImage:
    """Draw the pixels of a band whose two bins lie in `region`, with distance on the y axis.

    Parameters
    ----------
    axes : Axes
    band : float array, shape (row_count, diagonal_count); NaN is drawn grey
    region : sets the x limits
    resolution : bin size in bp
    first_bin : the bin of row 0; by default the one that holds `region.start`
    is_flipped : let distance grow downward
    colour_limit, colour_map : the colour map spans +- `colour_limit`
    """
    from matplotlib import colormaps
    from matplotlib.patches import Polygon
    from matplotlib.transforms import Affine2D

    first_bin = region.start // resolution if first_bin is None else first_bin
    row_count, diagonal_count = band.shape
    extent = (first_bin, first_bin + row_count, -0.5, diagonal_count - 0.5)
    shear = Affine2D.from_values(1, 0, 0.5, 1, 0, 0).scale(resolution)
    image = axes.imshow(
        band.T,
        cmap=colormaps[colour_map].with_extremes(bad="#d9dde1"),
        vmin=-colour_limit,
        vmax=colour_limit,
        origin="lower",
        extent=extent,
        aspect="auto",
        interpolation="nearest",
        transform=shear + axes.transData,
    )
    length = region.end - region.start
    max_distance = min((diagonal_count - 0.5) * resolution, length)
    inset = max_distance / 2
    corners = [
        (region.start, 0),
        (region.end, 0),
        (region.end - inset, max_distance),
        (region.start + inset, max_distance),
    ]
    image.set_clip_path(Polygon(corners, transform=axes.transData))
    axes.set_xlim(region.start, region.end)
    axes.set_ylim((max_distance, 0) if is_flipped else (0, max_distance))
    axes.locator_params(axis="y", nbins=3, prune="lower")
    axes.yaxis.set_major_formatter(lambda distance, _: f"{distance / 1e6:g} Mb")
    axes.spines["bottom"].set_visible(False)
    return image


def add_colour_bar(axes: Axes, image: AxesImage, label: str = "ln(observed / expected)") -> None:
    """Put a colour bar in the right margin of a band's axes."""
    bar = axes.figure.colorbar(image, cax=axes.inset_axes((1.012, 0.05, 0.012, 0.9)))
    bar.set_label(label, fontsize=7.5)
    bar.ax.locator_params(nbins=3)


def draw_sites(axes: Axes, positions: Floats, forward: Floats, reverse: Floats) -> None:
    """Draw oriented sites as arrowheads, whose area shows their strength. All arrays have one shape."""
    largest = max(float(forward.max(initial=0)), float(reverse.max(initial=0)), 1e-9)
    for strengths, marker, colour, height in ((forward, ">", ORANGE, 0.72), (reverse, "<", BLUE, 0.28)):
        is_shown = strengths > _MIN_RELATIVE_SITE_STRENGTH * largest
        sizes = 4 + 70 * strengths[is_shown] / largest
        axes.scatter(
            positions[is_shown], np.full(len(sizes), height), sizes, colour, marker=marker, linewidths=0
        )
    axes.set(ylim=(0, 1), yticks=[])
    axes.spines[["left", "bottom"]].set_visible(False)
    label_row(axes, "motif sites")


def draw_genes(axes: Axes, genes: pd.DataFrame, region: Region) -> None:
    """Draw the rows of `genes` (chrom, start, end, name) in `region`, with the names that fit."""
    is_shown = (
        (genes["chrom"] == region.chrom) & (genes["end"] > region.start) & (genes["start"] < region.end)
    )
    character_length = _GENE_CHARACTER_WIDTH * (region.end - region.start) / AXES_WIDTH
    free_positions = np.full(_GENE_ROW_COUNT, -np.inf)
    bars = []
    for start, end, name in genes.loc[is_shown].sort_values("start")[["start", "end", "name"]].to_numpy():
        left = max(start, region.start)
        right = min(max(end, left + character_length / 4), region.end)
        row = int((free_positions < left).argmax())
        label = truncate_label(str(name))
        label_end = right + (len(label) + 1.5) * character_length
        if free_positions[row] < left and label_end < region.end + 10 * character_length:
            axes.text(right + character_length / 3, row, label, fontsize=6.5, va="center", style="italic")
            free_positions[row] = label_end
        else:
            row = _GENE_ROW_COUNT
        bars.append((row, left, right))
    if bars:
        rows, lefts, rights = np.transpose(bars)
        axes.hlines(rows, lefts, rights, color=GREEN, linewidth=5)
    axes.set(ylim=(_GENE_ROW_COUNT + 0.6, -0.6), yticks=[])
    axes.spines["left"].set_visible(False)
    label_row(axes, "genes")


def _draw_insulation(axes: Axes, view: MapView, centres: Floats) -> None:
    for band, colour in ((view.observed, GREY), (view.predicted, INK)):
        if band is not None:
            is_shown = centres >= view.region.start - view.resolution
            axes.plot(
                centres[is_shown],
                view.compute_insulation(band)[is_shown],
                color=colour,
                linewidth=1.1,
                linestyle="-" if colour == INK else ":",
            )
    axes.locator_params(axis="y", nbins=3)
    label_row(axes, "insulation")


def plot_map_view(view: MapView, heading: Sequence[str] = (), genes: pd.DataFrame | None = None) -> Figure:
    """Draw the predicted map, the observed one mirrored below it, sites, insulation, tracks and genes."""
    bands = {"predicted": view.predicted}
    legend = []
    if view.observed is not None:
        bands["observed"] = view.observed
        legend = [
            LegendEntry("predicted insulation", {"color": INK, "linewidth": 1.1}),
            LegendEntry("observed insulation", {"color": GREY, "linestyle": ":"}),
        ]
    edges = view.bin_edges
    centres = (edges[:-1] + edges[1:]) / 2
    _, forward, reverse, *coverages = (view.signals * (edges[1:] > view.region.start)[:, None]).T
    has_sites = bool(forward.any() or reverse.any())
    tracks = list(zip(view.track_names, coverages, strict=True))[:_MAX_TRACK_COUNT]
    heights = [get_band_height(view.region, view.resolution, view.predicted.shape[1])] * len(bands)
    if has_sites:
        heights.append(0.36)
    heights += [0.55, *(0.32 for _ in tracks)]
    if genes is not None:
        heights.append(0.7)
    figure, all_axes = create_panels(
        heights, left=LEFT_MARGIN, right=RIGHT_MARGIN, gap=(0, 0.05), keys=legend, heading=heading
    )
    panels = iter(all_axes)
    for (name, band), axes in zip(bands.items(), panels, strict=False):
        image = draw_band(
            axes, band, view.region, view.resolution, first_bin=view.first_bin, is_flipped=name == "observed"
        )
        label_row(axes, name)
    add_colour_bar(all_axes[0], image)
    if has_sites:
        draw_sites(next(panels), centres, forward, reverse)
    _draw_insulation(next(panels), view, centres)
    for (name, coverage), axes in zip(tracks, panels, strict=False):
        axes.stairs(coverage, edges, fill=True, color=GREY)
        axes.set(yticks=[], ylim=(0, max(float(coverage.max()), 1e-9)))
        axes.spines["left"].set_visible(False)
        label_row(axes, name)
    if genes is not None:
        draw_genes(next(panels), genes, view.region)
    for axes in all_axes[:-1]:
        axes.set(xlim=(view.region.start, view.region.end), xticks=[])
    format_position_axis(all_axes[-1], view.region)
    return figure
