"""The control that predicts a map from GC content alone, by ridge regression."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from loopcast.core.state import State
from loopcast.core.types import Floats
from loopcast.models.contact_map.band_operations import expand_right_bins, smooth_bins, sum_between_centres
from loopcast.models.contact_map.geometry import BandGeometry

_TYPICAL_GC_FRACTION = 0.41
_RIDGE = 0.01  # on features scaled to a mean square of 1


def _iter_features(gc_fractions: Floats, geometry: BandGeometry, diagonal_count: int) -> Iterator[Floats]:
    """Yield diagonal-major bands: the GC fraction between the two bins, and its sum and difference at them.

    Each comes twice, the second time multiplied by log distance. Their order is part of the stored format.
    """
    gc = np.nan_to_num(gc_fractions - _TYPICAL_GC_FRACTION)
    distances = np.arange(diagonal_count, dtype=np.float32).clip(1)[:, None]
    bands = [np.ones((1, len(gc)), np.float32), sum_between_centres(gc, diagonal_count) / distances]
    for scale in geometry.scales:
        smoothed = smooth_bins(gc, scale)
        right_values = expand_right_bins(smoothed, diagonal_count)
        bands += [smoothed + right_values, np.abs(smoothed - right_values)]
    for band in bands:
        yield np.broadcast_to(band, (diagonal_count, len(gc)))
        yield band * np.log(distances)


@dataclass(frozen=True)
class GcControl:
    """Linear weights on features of `gc_fractions`: one value for each bin, NaN where it is all N."""

    weights: Floats

    @classmethod
    def fit(cls, gc_fractions: Floats, targets: Floats, geometry: BandGeometry) -> Self:
        """Fit to the near diagonals of `targets`, of shape (bin_count, diagonal_count) and NaN if missing."""
        near_targets = targets[:, : geometry.near_diagonal_count].T
        is_observed = np.isfinite(near_targets)
        bands = _iter_features(gc_fractions, geometry, len(near_targets))
        features = np.array([band[is_observed] for band in bands], np.float64)
        gram = features @ features.T
        penalty = np.diag(_RIDGE * np.diag(gram) + 1e-9)
        return cls(np.linalg.solve(gram + penalty, features @ near_targets[is_observed]))

    def predict(self, gc_fractions: Floats, geometry: BandGeometry, diagonal_count: int) -> Floats:
        """Return ln(observed / expected) for all bins; float32, shape (bin_count, diagonal_count)."""
        total = np.zeros((diagonal_count, len(gc_fractions)), np.float32)
        for weight, band in zip(
            self.weights, _iter_features(gc_fractions, geometry, diagonal_count), strict=True
        ):
            total += np.float32(weight) * band
        return total.T

    def to_state(self) -> State:
        return {"weights": self.weights}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(state["weights"])
