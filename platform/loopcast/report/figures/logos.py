"""Sequence logos at any position and rotation."""

from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from loopcast.core.sequences import BASES
from loopcast.core.types import Floats
from loopcast.report.canvas import BLUE, GREEN, ORANGE, PINK

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.path import Path

BASE_COLOURS = (GREEN, BLUE, ORANGE, PINK)
_KMER_GAP = 0.6  # between the two k-mers, in letter widths


@cache
def make_glyph(base: str) -> Path:
    """Return the outline of a letter, scaled to fill the unit square."""
    from matplotlib.font_manager import FontProperties
    from matplotlib.path import Path
    from matplotlib.textpath import TextPath

    outline = TextPath((0, 0), base, prop=FontProperties(family="DejaVu Sans", weight="bold"))
    box = outline.get_extents()
    return Path((np.asarray(outline.vertices) - box.min) / box.size, outline.codes)


def draw_logos(axes: Axes, logos: list[tuple[Floats, Floats, float, Floats]]) -> None:
    """Draw logos of k-mer pairs.

    Each logo is a tuple of its letter weights, shape (2 * k, 4); its centre (x, y); its rotation in radians;
    and its (width, height). Positions and sizes are in data coordinates.
    """
    from matplotlib.collections import PathCollection
    from matplotlib.transforms import Affine2D

    paths = []
    colours = []
    for weights, centre, angle, size in logos:
        logo_transform = (
            Affine2D()
            .scale(1 / (len(weights) + _KMER_GAP), 1)
            .translate(-0.5, -0.5)
            .scale(*size)
            .rotate(angle)
            .translate(*centre)
        )
        for column, fractions in enumerate(weights / weights.sum(axis=1, keepdims=True)):
            x = column + _KMER_GAP if column >= len(weights) / 2 else column
            y = 0.0
            for base in np.argsort(fractions)[np.sort(fractions) > 0]:
                letter_transform = Affine2D().scale(0.92, 0.97 * fractions[base]).translate(x, y)
                paths.append(make_glyph(BASES[base]).transformed(letter_transform + logo_transform))
                colours.append(BASE_COLOURS[base])
                y += fractions[base]
    axes.add_collection(PathCollection(paths, facecolors=colours, linewidths=0), autolim=False)
