"""The shared figure style, and figure layout in inches.

Margins are computed from label lengths, because matplotlib's layout engines take longer than the drawing.
"""

import io
import math
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from itertools import cycle
from typing import TYPE_CHECKING, Any, NamedTuple

from loopcast.core.locations import set_matplotlib_directory
from loopcast.report.blocks import Chart

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

# The Okabe-Ito palette, which stays distinguishable under the common kinds of colour blindness.
BLUE = "#0072b2"
ORANGE = "#e69f00"
GREEN = "#009e73"
PINK = "#cc79a7"
SKY = "#56b4e9"
RED = "#d5450b"
LIGHT_BLUE = "#b5d6ea"
LIGHT_RED = "#f3c9b9"
INK = "#22292f"
GREY = "#727b84"
PALE = "#bcc3ca"
FAINT = "#e9ecef"
# figure widths in inches
FULL_WIDTH = 10.6
HALF_WIDTH = 5.2
DASHED = (0, (4, 2))
DOTTED = (0, (1, 1.6))

SERIES_COLOURS = (BLUE, ORANGE, GREEN, PINK, SKY, RED, "#4b2e83")
_MARKERS = "osD^vPX<>"
_CHARACTER_WIDTH = 0.072  # inches; an upper estimate
_LINE_HEIGHT = 0.2  # inches
_MAX_LABEL_LENGTH = 34  # characters
_METADATA_WITHOUT_DATES = {
    "svg": dict.fromkeys(["Date", "Creator", "Format", "Type"]),
    "pdf": {"CreationDate": None},
}
_RC_PARAMS: dict[Any, Any] = {
    "font.size": 8.5,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "font.monospace": ["DejaVu Sans Mono", "Menlo", "Consolas"],
    "text.parse_math": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "loopcast",
    "pdf.fonttype": 42,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.7,
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.formatter.useoffset": False,
    "axes.axisbelow": True,
    "lines.linewidth": 1.5,
    "lines.markersize": 5,
    "legend.frameon": False,
    "grid.color": FAINT,
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"], INK),
    **dict.fromkeys(["axes.edgecolor", "xtick.color", "ytick.color"], GREY),
}


class LegendEntry(NamedTuple):
    """A legend entry. `style` holds `Line2D` properties."""

    label: str
    style: Mapping[str, Any]


def import_matplotlib() -> None:
    """Import the modules that draw and encode a chart, which takes as long as drawing several."""
    set_matplotlib_directory()
    import_module("matplotlib.backends.backend_svg")
    import_module("loopcast.report.figures.notebook")


@contextmanager
def use_figure_style() -> Iterator[None]:
    """Apply loopcast's matplotlib settings within the block, and restore the caller's afterwards."""
    set_matplotlib_directory()
    import matplotlib

    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_RC_PARAMS)
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a browser substitutes its own fonts
        yield


def render_chart(chart: Chart, format: str) -> bytes:
    """Draw `chart` and encode it reproducibly in `format`: svg, pdf or png."""
    with use_figure_style():
        return encode_chart(chart, format)


def encode_chart(chart: Chart, format: str) -> bytes:
    """As `render_chart`, for a caller that applies `use_figure_style` once to many charts."""
    with io.BytesIO() as stream:
        chart.draw().savefig(stream, format=format, dpi=150, metadata=_METADATA_WITHOUT_DATES.get(format))
        return stream.getvalue()


def create_panels(
    heights: Sequence[float],
    columns: int = 1,
    *,
    width: float = FULL_WIDTH,
    left: float = 0.7,
    right: float = 0.25,
    bottom: float = 0.55,
    gap: tuple[float, float] = (0.8, 0.85),
    keys: Sequence[LegendEntry] = (),
    heading: Sequence[str] = (),
) -> tuple[Figure, list[Axes]]:
    """Create a figure with a grid of axes below a heading and a legend.

    Parameters
    ----------
    heights : the height of each row of axes, in inches
    columns : the number of axes in each row
    width, left, right, bottom : the figure's width and margins, in inches
    gap : the horizontal and vertical space between axes, in inches
    keys : legend entries
    heading : lines of text; the first is bold

    Returns
    -------
    The figure, and its axes in row-major order
    """
    from matplotlib.lines import Line2D

    from loopcast.report.figures.notebook import NotebookFigure

    column_gap, row_gap = gap
    legend_column_count = _count_legend_columns(keys, width)
    text_height = _LINE_HEIGHT * (len(heading) + math.ceil(len(keys) / legend_column_count))
    height = text_height + 0.4 + sum(heights) + row_gap * (len(heights) - 1) + bottom
    figure = NotebookFigure((width, height))
    all_axes = []
    axes_width = (width - left - right - column_gap * (columns - 1)) / columns
    top = height - text_height - 0.4
    for row_height in heights:
        for column in range(columns):
            x = left + column * (axes_width + column_gap)
            bounds = (x / width, (top - row_height) / height, axes_width / width, row_height / height)
            all_axes.append(figure.add_axes(bounds))
        top -= row_height + row_gap
    for line_index, text in enumerate(heading):
        y = 1 - _LINE_HEIGHT * (line_index + 0.9) / height
        figure.text(0.1 / width, y, text, weight="bold" if line_index == 0 else "normal")
    if keys:
        figure.legend(
            [Line2D([], [], **key.style) for key in keys],
            [key.label for key in keys],
            loc="upper left",
            bbox_to_anchor=(0.05 / width, 1 - (_LINE_HEIGHT * len(heading) + 0.04) / height),
            ncols=legend_column_count,
            borderaxespad=0,
            columnspacing=1.5,
        )
    return figure, all_axes


def _count_legend_columns(entries: Sequence[LegendEntry], figure_width: float) -> int:
    entry_widths = [compute_margin([entry.label]) + 0.3 for entry in entries]
    if sum(entry_widths) < figure_width + 0.2:
        return max(len(entries), 1)
    return max(int(figure_width / max(entry_widths)), 1)


def compute_margin(labels: Iterable[str]) -> float:
    """Estimate the width in inches of the longest of `labels`, with padding."""
    return 0.2 + _CHARACTER_WIDTH * max(map(len, labels), default=0)


def truncate_label(name: str) -> str:
    """Fit a user-supplied `name` on one line, replacing its middle by an ellipsis if it is too long."""
    name = "".join(character if character.isprintable() else " " for character in name)
    if len(name) <= _MAX_LABEL_LENGTH:
        return name
    half_length = _MAX_LABEL_LENGTH // 2
    return f"{name[:half_length]}…{name[1 - half_length :]}"


def assign_series_styles(names: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Assign a `color` and a `marker` to each distinct name, in order of first occurrence."""
    assignments = zip(dict.fromkeys(names), cycle(SERIES_COLOURS), cycle(_MARKERS))
    return {name: {"color": colour, "marker": marker} for name, colour, marker in assignments}


def make_marker_style(colour: str, **overrides: Any) -> dict[str, Any]:
    """Return the `Line2D` properties of unconnected round markers."""
    return {"color": colour, "marker": "o", "linestyle": "none"} | overrides


def set_categorical_axis(axes: Axes, labels: Sequence[str], show_labels: bool = True) -> None:
    """Make the y axis categorical, with the first of `labels` at the top."""
    axes.set_ylim(len(labels) - 0.5, -0.5)
    if show_labels:
        axes.set_yticks(range(len(labels)), labels)
    else:
        axes.set_yticks([], [])
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)


def set_decimal_ticks(axis: Axis, max_interval_count: int = 5) -> None:
    """Put round ticks on `axis`, formatted without an offset or a shared exponent."""
    from matplotlib.ticker import MaxNLocator

    axis.set_major_locator(MaxNLocator(max_interval_count, steps=[1, 2, 5, 10]))
    # Adding 0 turns -0.0 into 0.0.
    axis.set_major_formatter(lambda value, _: f"{round(value, 12) + 0:,.7g}".replace("-", "\N{MINUS SIGN}"))
