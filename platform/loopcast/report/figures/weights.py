"""Figures of ODH weights: AMPD, TopN and tandem repeats.

Throughout, `weights` holds the rows of the `weights` table for one task and model, and `heading` holds the
lines of text above the figure.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from loopcast.core.types import Floats
from loopcast.interpret.weights import make_top_stacks
from loopcast.report.canvas import (
    BLUE,
    DASHED,
    FAINT,
    GREY,
    HALF_WIDTH,
    INK,
    LIGHT_BLUE,
    LIGHT_RED,
    PALE,
    RED,
    LegendEntry,
    compute_margin,
    create_panels,
    make_marker_style,
    set_categorical_axis,
    truncate_label,
)
from loopcast.report.figures.logos import draw_logos
from loopcast.report.formatting import format_number

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

TOP = 25
_MIN_AMPD_ROWS = 22  # in one column
_MAX_AMPD_ROWS = 51
_AMPD_ROW_HEIGHT = 0.112  # inches
_MONOSPACE_ADVANCE = 0.602 / 72  # inches per character and point of font size
_SIGN_COLOURS = {True: BLUE, False: RED}  # keyed by `weight > 0`
_LIGHT_SIGN_COLOURS = {True: LIGHT_BLUE, False: LIGHT_RED}
_NULL_LINE = LegendEntry("permuted labels", {"color": INK, "linestyle": (0, (1, 1.3)), "linewidth": 1.1})
_CUTOFF_LINE = LegendEntry(f"top {TOP}", {"color": GREY, "linestyle": DASHED, "linewidth": 0.9})
_TOP_N_LEGEND = [
    LegendEntry("positive", make_marker_style(BLUE)),
    LegendEntry("negative", make_marker_style(RED)),
    LegendEntry("folds differ", make_marker_style(GREY, mfc="white")),
    LegendEntry("the rest", make_marker_style(PALE, markersize=3)),
    _CUTOFF_LINE,
    _NULL_LINE,
]
# The geometry of TopN, in inches and radians.
_INNER_RADIUS = 0.46  # magnitude 0
_OUTER_RADIUS = 1.22  # the largest magnitude
_LOGO_RADIUS = 1.5
_GAP_ANGLE = 0.5  # on either side of the top, reserved for the radial scale
_LOGO_LENGTH = 0.85
_LOGO_HEIGHT = 0.4


def _sort_by_magnitude(weights: pd.DataFrame) -> pd.DataFrame:
    annotated = weights.assign(size=weights["weight"].abs(), positive=weights["weight"] > 0)
    return annotated.sort_values("size", ascending=False, kind="stable")


def select_ampd_weights(weights: pd.DataFrame) -> pd.DataFrame:
    """Select the most positive and the most negative weight at each distance.

    Adds the columns `positive` and `size` (the magnitude), and sorts by descending `size`.
    """
    return _sort_by_magnitude(weights).drop_duplicates(["distance", "positive"])


def _get_null_level(weights: pd.DataFrame) -> float:
    return float(weights["null_level"].iloc[0])


def _get_max_magnitude(weights: pd.DataFrame) -> float:
    return float(np.fmax(weights["weight"].abs().max(), _get_null_level(weights)))


def plot_ampd(weights: pd.DataFrame, heading: Sequence[str]) -> Figure:
    """Draw AMPD with even and odd distances in separate columns, keeping the largest if not all fit."""
    extremes = select_ampd_weights(weights)
    columns = []
    for parity in (0, 1):
        rows = extremes[extremes["distance"] % 2 == parity]
        columns.append(rows[rows["distance"].isin(rows["distance"].unique()[:_MAX_AMPD_ROWS])])
    row_count = max(*(rows["distance"].nunique() for rows in columns), _MIN_AMPD_ROWS)
    legend = [
        LegendEntry("all folds agree on the sign", {"color": GREY, "linewidth": 4}),
        LegendEntry("they differ", {"color": "#d5dade", "linewidth": 4}),
        _NULL_LINE,
    ]
    height = row_count * _AMPD_ROW_HEIGHT
    figure, all_axes = create_panels(
        [height], 2, width=HALF_WIDTH, left=0.55, right=0.05, gap=(0.38, 0), keys=legend, heading=heading
    )
    k = len(weights["kmer1"].iloc[0])
    for axes, rows, title in zip(all_axes, columns, ("Even", "Odd"), strict=True):
        _draw_ampd_column(axes, rows, k, _get_max_magnitude(weights), _get_null_level(weights))
        axes.set(ylim=(row_count - 0.3, -0.8), xlabel="Weight", title=f"{title} distances")
    all_axes[0].set_ylabel("Distance between the k-mers' starts (bp)")
    return figure


def _draw_ampd_column(
    axes: Axes, extremes: pd.DataFrame, k: int, max_magnitude: float, null_level: float
) -> None:
    """Draw bars within `max_magnitude` of 0, with the k-mer pairs' labels outside that range."""
    from loopcast.report.figures.labels import Labels

    font_size = 6.8 if k < 5 else 5.8
    half_width = axes.get_position().width * HALF_WIDTH / 2
    label_fraction = (2 * k + 1) * font_size * _MONOSPACE_ADVANCE / half_width
    padding_fraction = 0.035 / half_width
    x_limit = max_magnitude / (1 - label_fraction - 2 * padding_fraction)
    distances = np.unique(extremes["distance"])
    extremes = extremes.assign(
        y=distances.searchsorted(extremes["distance"]), above_null=extremes["size"] > null_level
    )
    colours = [
        (_SIGN_COLOURS if row.fold_agreement == 1 else _LIGHT_SIGN_COLOURS)[row.positive]
        for row in extremes.itertuples()
    ]
    axes.hlines(extremes["y"], 0, extremes["weight"], colours, linewidth=4.5)
    axes.vlines([-null_level, null_level], -0.8, len(distances) - 0.3, **_NULL_LINE.style)
    for (positive, above_null), rows in extremes.groupby(["positive", "above_null"]):
        x = np.full(len(rows), x_limit * (1 - label_fraction if positive else padding_fraction - 1))
        labels = (rows["kmer1"] + "|" + rows["kmer2"]).tolist()
        colour = _SIGN_COLOURS[positive] if above_null else GREY
        axes.add_artist(Labels(np.column_stack([x, rows["y"] + 0.3]), labels, colour, font_size, above_null))
    tick_step = 5 if len(distances) > 15 and np.ptp(distances) <= 2 * _MAX_AMPD_ROWS else 1
    axes.set_yticks(np.arange(len(distances))[::tick_step], list(map(str, distances[::tick_step])), size=7.5)
    outer_tick = float(f"{0.6 * x_limit:.1g}")
    x_ticks = [-outer_tick, 0, outer_tick]
    axes.set_xticks(x_ticks, [format_number(tick, "g") for tick in x_ticks])
    axes.set_xlim(-x_limit, x_limit)


def _to_cartesian(angle: Floats | float, radius: Floats | float) -> Floats:
    """Convert polar coordinates, with `angle` in radians clockwise from the top, to (x, y)."""
    return np.array([radius * np.sin(angle), radius * np.cos(angle)])


def adjust_angles(angles: Floats, widths: Floats, min_angle: float, max_angle: float) -> Floats:
    """Shift sorted sector centres so that sectors of `widths` do not overlap and lie within the limits.

    All values are in radians. `angles`, `widths` and the result have shape (sector_count,).
    """
    packed_centres = np.cumsum(widths) - widths / 2
    offsets = angles - packed_centres
    monotone_offsets = (np.maximum.accumulate(offsets) + np.minimum.accumulate(offsets[::-1])[::-1]) / 2
    return np.asarray(np.clip(monotone_offsets, min_angle, max_angle - widths.sum()) + packed_centres)


@dataclass(frozen=True)
class _PolarScale:
    """Maps k-mer distance to angle, and weight magnitude to radius."""

    max_distance: int
    max_magnitude: float

    def to_angle(self, distance: Floats | float) -> Floats:
        return np.asarray(_GAP_ANGLE + (2 * np.pi - 2 * _GAP_ANGLE) * distance / self.max_distance)

    def to_radius(self, magnitude: Floats | float) -> Floats:
        return np.asarray(_INNER_RADIUS + (_OUTER_RADIUS - _INNER_RADIUS) * magnitude / self.max_magnitude)

    def draw_circle(self, axes: Axes, magnitude: float, **style: Any) -> None:
        angles = self.to_angle(np.linspace(0, self.max_distance, 120))
        axes.plot(*_to_cartesian(angles, self.to_radius(magnitude)), **style)

    def draw_grid(self, axes: Axes) -> None:
        """Draw grid lines, with distance labels inside the inner circle and magnitude labels in the gap."""
        from matplotlib.ticker import MaxNLocator

        self.draw_circle(axes, 0, color=PALE, linewidth=0.8)
        self.draw_circle(axes, self.max_magnitude, color=FAINT, linewidth=0.8)
        locator = MaxNLocator(5, integer=True, steps=[1, 2, 5, 10])
        ticks = np.array(locator.tick_values(0, self.max_distance))
        for distance in ticks[ticks <= self.max_distance]:
            angle = self.to_angle(distance)
            grid_line = _to_cartesian(angle, np.array([_INNER_RADIUS - 0.03, _OUTER_RADIUS]))
            axes.plot(*grid_line, color=FAINT, linewidth=0.8, zorder=0)
            _draw_label(axes, _to_cartesian(angle, _INNER_RADIUS - 0.15), f"{distance:.0f}")
        for magnitude in (0, self.max_magnitude / 2, self.max_magnitude):
            _draw_label(axes, _to_cartesian(0, self.to_radius(magnitude)), f"{magnitude:.2g}")


def _draw_label(axes: Axes, point: Floats, text: str, colour: str = GREY, weight: str = "normal") -> None:
    axes.text(point[0], point[1], text, ha="center", va="center", size=7, color=colour, weight=weight)


def plot_top_n(weights: pd.DataFrame, heading: Sequence[str], max_distance: int) -> Figure:
    """Draw TopN: a polar plot with distance (0 to `max_distance` bp) as angle and magnitude as radius."""
    sorted_weights = _sort_by_magnitude(weights)
    top_weights = sorted_weights[:TOP]
    scale = _PolarScale(max(max_distance, 1), _get_max_magnitude(weights))
    figure, (axes,) = create_panels(
        [HALF_WIDTH], width=HALF_WIDTH, left=0, right=0, bottom=0.3, keys=_TOP_N_LEGEND, heading=heading
    )
    axes.set(xlim=(-HALF_WIDTH / 2, HALF_WIDTH / 2), ylim=(-HALF_WIDTH / 2, HALF_WIDTH / 2))
    axes.set_axis_off()
    scale.draw_grid(axes)
    scale.draw_circle(axes, top_weights["size"].min(), **_CUTOFF_LINE.style)
    scale.draw_circle(axes, _get_null_level(weights), **_NULL_LINE.style)
    x, y = _to_cartesian(scale.to_angle(sorted_weights["distance"]), scale.to_radius(sorted_weights["size"]))
    axes.plot(x[TOP:], y[TOP:], **make_marker_style(PALE, markersize=2.4, markeredgewidth=0))
    edge_colours = top_weights["positive"].map(_SIGN_COLOURS)
    face_colours = edge_colours.where(top_weights["fold_agreement"] == 1, "white")
    axes.scatter(
        x[:TOP],
        y[:TOP],
        17,
        face_colours.tolist(),
        edgecolors=edge_colours.tolist(),
        linewidths=0.9,
        zorder=4,
    )
    _draw_logo_ring(axes, scale, top_weights)
    axes.text(
        0,
        -HALF_WIDTH / 2 - 0.15,
        "Angle and numbers: distance (bp). Radius: magnitude of the weight.",
        ha="center",
    )
    return figure


def _draw_logo_ring(axes: Axes, scale: _PolarScale, top_weights: pd.DataFrame) -> None:
    """Draw a logo for each distance and sign, connected to its largest weight and scaled by it."""
    stacks = sorted(make_top_stacks(top_weights, TOP), key=lambda stack: stack.distance)
    group_maxima = top_weights.groupby(["distance", "positive"])["size"].max()
    magnitudes = np.array([group_maxima[stack.distance, stack.weight > 0] for stack in stacks])
    heights = _LOGO_HEIGHT * (magnitudes / group_maxima.max() + 1) / 2
    min_angle = _GAP_ANGLE / 2
    max_angle = 2 * np.pi - _GAP_ANGLE / 2
    widths = (heights + 0.04) / _LOGO_RADIUS
    shrink_factor = min((max_angle - min_angle) / widths.sum(), 1)
    weight_angles = scale.to_angle(np.array([stack.distance for stack in stacks]))
    logo_angles = adjust_angles(weight_angles, shrink_factor * widths, min_angle, max_angle)
    logos = []
    for stack, magnitude, weight_angle, logo_angle, height in zip(
        stacks, magnitudes, weight_angles, logo_angles, shrink_factor * heights, strict=True
    ):
        colour = _SIGN_COLOURS[stack.weight > 0]
        curve = _to_cartesian(
            np.linspace(weight_angle, logo_angle, 24),
            np.linspace(_OUTER_RADIUS + 0.03, _LOGO_RADIUS - 0.07, 24),
        )
        start = _to_cartesian(weight_angle, scale.to_radius(magnitude))
        end = _to_cartesian(logo_angle, _LOGO_RADIUS - 0.02)
        axes.plot(*np.column_stack([start, curve, end]), color=colour, linewidth=0.5, alpha=0.7)
        centre = _to_cartesian(logo_angle, _LOGO_RADIUS + _LOGO_LENGTH / 2)
        rotation = np.pi / 2 - logo_angle % np.pi  # radial, and never upside down
        logos.append((stack.logo, centre, rotation, np.array([_LOGO_LENGTH, height])))
        label_position = _to_cartesian(logo_angle, _LOGO_RADIUS + _LOGO_LENGTH + 0.13)
        _draw_label(axes, label_position, str(stack.distance), colour, "bold")
    draw_logos(axes, logos)


def plot_repeat_grid(repeats: pd.DataFrame, tasks: Sequence[str], heading: Sequence[str]) -> Figure:
    """Draw detected tandem repeats, with a row for each task and a column for the ten most frequent."""
    names = repeats.groupby("repeat")["distances"].sum().nlargest(10).index.tolist()
    repeats = repeats[repeats["repeat"].isin(names)]
    labels = [truncate_label(task) for task in tasks]
    legend = [
        LegendEntry("favours a contact", make_marker_style(BLUE, marker="^")),
        LegendEntry("disfavours it", make_marker_style(RED, marker="v")),
        LegendEntry("within the permuted level", make_marker_style(GREY, marker="^", mfc="white")),
    ]
    figure, (axes,) = create_panels(
        [0.26 * len(tasks)], left=compute_margin(labels), keys=legend, heading=heading
    )
    axes.hlines(range(len(tasks)), -1, len(names), FAINT, linewidth=0.8, zorder=0)
    for positive, rows in repeats.groupby("positive"):
        x = rows["repeat"].map(names.index).to_numpy() + (-0.3 if positive else 0.1)
        y = rows["task"].map(list(tasks).index).to_numpy()
        colour = _SIGN_COLOURS[positive]
        face_colours = np.where(rows["above_null"], colour, "white").tolist()
        marker = "^" if positive else "v"
        axes.scatter(x, y, 42, face_colours, marker=marker, edgecolors=colour, linewidths=0.9)
        for point, distance_count in zip(zip(x, y, strict=True), rows["distances"], strict=True):
            axes.annotate(
                str(distance_count),
                point,
                (5, 0),
                textcoords="offset points",
                va="center",
                size=7.5,
                color=colour,
            )
    axes.set_xticks(range(len(names)), names, family="monospace")
    axes.set(
        xlim=(-0.5, len(names) - 0.5), xlabel="Tandem repeat, with the number of distances at which it leads"
    )
    axes.vlines(np.arange(len(names) - 1) + 0.5, -1, len(tasks), FAINT, linewidth=0.8, zorder=0)
    set_categorical_axis(axes, labels)
    return figure
