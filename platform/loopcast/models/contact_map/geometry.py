"""The sizes, in bins, that follow from a map's resolution and maximum distance."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

REFERENCE_RESOLUTION = 25_000  # bp; per-bin signals are scaled to bins of this size
_NEAR_DISTANCE = 1_000_000  # bp
_MAX_NEAR_DIAGONAL_COUNT = 129
_KERNEL_RADIUS_IN_SCALES = 3


def get_kernel_radius(scale: float) -> int:
    """Return the distance in bins beyond which an exponential kernel with decay length `scale` is zero."""
    return int(np.ceil(_KERNEL_RADIUS_IN_SCALES * scale))


@dataclass(frozen=True)
class BandGeometry:
    """The shape of a band: pixel (i, d) joins bins i and i + d, for d in [0, diagonal_count).

    Attributes
    ----------
    resolution : bin size in bp
    diagonal_count : number of predicted diagonals, including the main diagonal
    """

    resolution: int
    diagonal_count: int

    @property
    def density_factor(self) -> float:
        """The factor that converts a sum over one bin to a sum over `REFERENCE_RESOLUTION` bp."""
        return REFERENCE_RESOLUTION / self.resolution

    @cached_property
    def scales(self) -> tuple[float, ...]:
        """The decay lengths in bins of the three smoothing kernels: 15, 47 and 150 kb at 25 kb."""
        return tuple(np.geomspace(0.6, 6 * np.clip(self.density_factor, 1, 4), 3).tolist())

    @property
    def kernel_radius(self) -> int:
        """The radius in bins of the widest smoothing kernel."""
        return get_kernel_radius(self.scales[-1])

    @property
    def near_diagonal_count(self) -> int:
        """The number of diagonals that are balanced and that the extrusion parameters are fitted to."""
        near_count = max(_NEAR_DISTANCE // self.resolution + 1, 8)
        return min(near_count, _MAX_NEAR_DIAGONAL_COUNT, self.diagonal_count)

    @property
    def context_bin_count(self) -> int:
        """Pixel (i, j) depends only on bins from i - context_bin_count to j + context_bin_count."""
        return self.near_diagonal_count + 2 * self.kernel_radius + 1
