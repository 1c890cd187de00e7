"""Many monospaced labels as one artist, which draws five times as fast as one `Text` per label."""

from collections.abc import Sequence

from matplotlib.artist import Artist
from matplotlib.backend_bases import RendererBase
from matplotlib.font_manager import FontProperties

from loopcast.core.types import Floats


class Labels(Artist):
    """`points` has shape (label_count, 2): the left end of each label's baseline, in data coordinates."""

    def __init__(self, points: Floats, texts: Sequence[str], colour: str, size: float, bold: bool) -> None:
        super().__init__()
        self.points = points
        self.texts = texts
        self.colour = colour
        self.font = FontProperties(family=["monospace"], size=size, weight="bold" if bold else "normal")

    def draw(self, renderer: RendererBase) -> None:
        _, height = renderer.get_canvas_width_height()
        context = renderer.new_gc()
        context.set_foreground(self.colour)
        for (x, y), text in zip(self.get_transform().transform(self.points), self.texts, strict=True):
            renderer.draw_text(context, x, height - y if renderer.flipy() else y, text, self.font, 0)
        context.restore()
