"""A figure that Jupyter displays even though pyplot does not manage it."""

import io

from matplotlib.figure import Figure


class NotebookFigure(Figure):
    """A `Figure` with IPython's PNG display hook."""

    def _repr_png_(self) -> bytes:
        with io.BytesIO() as stream:
            self.savefig(stream, format="png", dpi=100)
            return stream.getvalue()
