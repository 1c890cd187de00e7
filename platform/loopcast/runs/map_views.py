"""One region of a map, with everything that a figure of it shows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from loopcast.core.reference import ReferenceData
from loopcast.core.regions import Region
from loopcast.core.types import Floats
from loopcast.models.contact_map.insulation import DIAMOND_LENGTH, compute_insulation
from loopcast.models.contact_map.model import ContactMapModel, get_bin_range
from loopcast.runs.map_run import StoredMap


@dataclass(frozen=True)
class MapView:
    """Rows of the bands around a region. Pixel [i, d] joins the bins `first_bin + i` and d further.

    Attributes
    ----------
    region : what to show; the rows start earlier, so that insulation is defined from its first bin
    resolution : bin size in bp
    first_bin : the index of row 0 on the chromosome
    predicted, observed : float32 arrays, shape (row_count, diagonal_count), ln(observed / expected)
    signals : as from `ContactMapModel.compute_bin_signals`, shape (row_count, 3 + track_count)
    track_names : the tracks in `signals`
    distance_decay : the expected balanced contact on each diagonal
    """

    region: Region
    resolution: int
    first_bin: int
    predicted: Floats
    observed: Floats | None
    signals: Floats
    track_names: tuple[str, ...]
    distance_decay: Floats

    @property
    def bin_edges(self) -> Floats:
        """The rows' edges in bp; shape (row_count + 1,)."""
        return (self.first_bin + np.arange(len(self.predicted) + 1.0)) * self.resolution

    def compute_insulation(self, band: Floats) -> Floats:
        """Return the log2 insulation of each row's bin, for `predicted` or `observed`."""
        return compute_insulation(band, self.distance_decay, self.resolution)

    def with_observed(self, chromosome_band: Floats) -> Self:
        """Return the view with its rows of a whole chromosome's observed band."""
        rows = slice(self.first_bin, self.first_bin + len(self.predicted))
        return replace(self, observed=chromosome_band[rows, : self.predicted.shape[1]])


def _extend_region(region: Region, resolution: int) -> Region:
    return region._replace(start=max(region.start - DIAMOND_LENGTH - 2 * resolution, 0))


def read_map_view(stored: StoredMap, region: Region) -> MapView:
    """Read a region, which lies inside a stored chromosome, from a run's bands."""
    extended = _extend_region(region, stored.resolution)
    return MapView(
        region,
        stored.resolution,
        get_bin_range(extended, stored.resolution).start,
        stored.read_band(extended),
        stored.read_band(extended, "observed") if region.chrom in stored.observed_chroms else None,
        stored.read_band(extended, "signals"),
        tuple(stored.track_names),
        stored.distance_decay,
    )


def predict_map_view(model: ContactMapModel, reference: ReferenceData, region: Region) -> MapView:
    """Predict a region, which lies inside a chromosome of `reference`."""
    extended = _extend_region(region, model.resolution)
    band, inputs = model.predict_region(extended, reference)
    first_bin = get_bin_range(extended, model.resolution).start
    signals = model.compute_bin_signals(inputs)
    return MapView(
        region, model.resolution, first_bin, band, None, signals, model.track_names, model.distance_decay
    )
