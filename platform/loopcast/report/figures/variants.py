"""A variant's map: the reference, the alternative and their difference, with sites and genes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from loopcast.interpret.variant_views import AlleleView, VariantView
from loopcast.report.canvas import INK, create_panels
from loopcast.report.figures.maps import (
    LEFT_MARGIN,
    RIGHT_MARGIN,
    add_colour_bar,
    draw_band,
    draw_genes,
    draw_sites,
    format_position_axis,
    get_band_height,
    label_row,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MAX_BAND_HEIGHT = 1.6  # inches
_AXIS_HEIGHT = 0.42  # inches below the reference's panels
_MIN_DIFFERENCE_LIMIT = 0.1  # ln(observed / expected); a smaller change stays pale


def plot_variant_view(view: VariantView, heading: Sequence[str]) -> Figure:
    """Draw the reference on its coordinates, then the alternative and the difference on the haplotype's."""
    region = view.reference.region
    band_height = min(get_band_height(region, view.resolution, view.difference.shape[1]), _MAX_BAND_HEIGHT)
    annotation_heights = [0.36] if view.reference.genes is None else [0.36, 0.7]
    heights = [band_height, *annotation_heights, _AXIS_HEIGHT, band_height, band_height, *annotation_heights]
    figure, all_axes = create_panels(
        heights, left=LEFT_MARGIN, right=RIGHT_MARGIN, gap=(0, 0.05), heading=heading
    )
    spacer_index = 1 + len(annotation_heights)
    all_axes[spacer_index].set_visible(False)
    reference_axes = all_axes[:spacer_index]
    alternative_axes = all_axes[spacer_index + 1 :]
    limit = max(float(np.nanmax(np.abs(view.difference), initial=0)), _MIN_DIFFERENCE_LIMIT)
    image = draw_band(
        alternative_axes[1],
        view.difference,
        view.alternative.region,
        view.resolution,
        colour_limit=limit,
        colour_map="PuOr_r",
    )
    add_colour_bar(alternative_axes[1], image, "alternative - reference")
    label_row(alternative_axes[1], "difference")
    _draw_allele(reference_axes, view.reference, "reference", view.resolution)
    _draw_allele(alternative_axes, view.alternative, "alternative", view.resolution)
    alternative_axes[-1].set_xlabel("Position on the edited chromosome (Mb)")
    return figure


def _draw_allele(panels: Sequence[Axes], allele: AlleleView, label: str, resolution: int) -> None:
    """Draw the map on the first panel, and the sites and any genes on the last."""
    region = allele.region
    add_colour_bar(panels[0], draw_band(panels[0], allele.band, region, resolution))
    label_row(panels[0], label)
    centres = region.start + resolution * (np.arange(len(allele.band)) + 0.5)
    site_axes = panels[-1 if allele.genes is None else -2]
    draw_sites(site_axes, centres, allele.forward_strengths, allele.reverse_strengths)
    if allele.genes is not None:
        draw_genes(panels[-1], allele.genes, region)
    for axes in panels:
        for position in allele.breakpoints:
            axes.axvline(position, color=INK, linewidth=0.7, linestyle="--")
    for axes in panels[:-1]:
        axes.set(xlim=(region.start, region.end), xticks=[])
    format_position_axis(panels[-1], region)
