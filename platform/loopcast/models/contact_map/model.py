"""A fitted contact map model, which predicts any region from the sequence and tracks around it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from loopcast.core.reference import ReferenceData
from loopcast.core.regions import Region
from loopcast.core.state import State, add_state_prefix, extract_substate
from loopcast.core.types import Floats
from loopcast.labels.contact_bands import MAX_LOG_RATIO
from loopcast.models.contact_map.decoder import Decoder
from loopcast.models.contact_map.extrusion import (
    ExtrusionModel,
    compute_known_fraction,
    compute_site_strengths,
)
from loopcast.models.contact_map.features import BandFeatures, compute_band_features
from loopcast.models.contact_map.geometry import BandGeometry
from loopcast.models.contact_map.inputs import BinInputs, read_bin_inputs
from loopcast.motifs.sites import SITE_CONTEXT, SiteModel

MIN_KNOWN_FRACTION = 0.5  # a bin with more N than this has no prediction
_CHUNK_PIXEL_COUNT = 200_000  # pixels whose features are held at a time


class RegionPrediction(NamedTuple):
    """A predicted band of shape (bin_count, diagonal_count), and the inputs of its rows."""

    band: Floats
    inputs: BinInputs


def get_bin_range(region: Region, resolution: int) -> range:
    """Return the indices of the bins that overlap a region."""
    return range(region.start // resolution, -(-region.end // resolution))


def iter_feature_chunks(
    extrusion: ExtrusionModel, inputs: BinInputs, rows: range, diagonal_count: int
) -> Iterator[tuple[range, BandFeatures]]:
    """Yield consecutive parts of `rows` with their features. Bins that `inputs` lacks count as empty."""
    geometry = extrusion.geometry
    context = geometry.context_bin_count
    step = max(_CHUNK_PIXEL_COUNT // diagonal_count, context)
    for start in range(rows.start, rows.stop, step):
        end = min(start + step, rows.stop)
        chunk = inputs.slice_bins(start - context, end + diagonal_count + context)
        layers = extrusion.compute_layers(chunk)
        chunk_rows = range(context, context + end - start)
        yield range(start, end), compute_band_features(chunk, layers, geometry, chunk_rows, diagonal_count)


@dataclass(frozen=True, eq=False)
class ContactMapModel:
    """Predicts ln(observed / expected) as a band, whose pixel [i, d] joins bins i and i + d.

    A pixel depends only on the sequence and tracks from `context_length` bp before its left bin to as far
    after its right bin, so separately predicted regions join without seams.

    Attributes
    ----------
    site_model : finds and scores the oriented sites
    track_names : the tracks that the model reads, in the order of its input columns
    extrusion, decoder : the two stages
    distance_decay : float64 array, shape (diagonal_count,); the predicted balanced contact of a pixel is
        `exp(band) * distance_decay`
    """

    site_model: SiteModel
    track_names: tuple[str, ...]
    extrusion: ExtrusionModel
    decoder: Decoder
    distance_decay: Floats

    @property
    def geometry(self) -> BandGeometry:
        return self.extrusion.geometry

    @property
    def resolution(self) -> int:
        """The bin size in bp."""
        return self.geometry.resolution

    @property
    def diagonal_count(self) -> int:
        """The number of predicted diagonals, including the main diagonal."""
        return self.geometry.diagonal_count

    @property
    def context_length(self) -> int:
        """The distance in bp beyond a pixel's two bins at which an input can affect it."""
        return self.geometry.context_bin_count * self.resolution + SITE_CONTEXT

    def get_input_region(self, region: Region, diagonal_count: int | None = None) -> Region:
        """Return the bins that `predict_band` reads for `region`. They may pass the chromosome's ends."""
        rows = get_bin_range(region, self.resolution)
        context = self.geometry.context_bin_count
        end = rows.stop + (diagonal_count or self.diagonal_count) - 1 + context
        return Region(region.chrom, (rows.start - context) * self.resolution, end * self.resolution)

    def read_inputs(self, region: Region, reference: ReferenceData) -> BinInputs:
        """Read the inputs of a region that is a whole number of bins."""
        return read_bin_inputs(reference, region, self.resolution, self.site_model, self.track_names)

    def predict_rows(self, inputs: BinInputs, rows: range, diagonal_count: int | None = None) -> Floats:
        """Predict rows of the band from inputs alone.

        Parameters
        ----------
        inputs : consecutive bins; any others count as empty, like those beyond a chromosome's end
        rows : indices into `inputs` of the left bins
        diagonal_count : at most `self.diagonal_count`, which is the default

        Returns
        -------
        float32 array, shape (len(rows), diagonal_count), in [-2, 2]
        """
        chunks = iter_feature_chunks(self.extrusion, inputs, rows, diagonal_count or self.diagonal_count)
        band = np.concatenate([self.decoder.predict(features) for _, features in chunks])
        return np.asarray(np.clip(band, -MAX_LOG_RATIO, MAX_LOG_RATIO))

    def predict_band(
        self, region: Region, reference: ReferenceData, diagonal_count: int | None = None
    ) -> Floats:
        """Predict ln(observed / expected) for the bins that overlap a region.

        Parameters
        ----------
        region : not empty; row 0 is the bin `region.start // resolution`
        reference : the genome, and the tracks `track_names`
        diagonal_count : at most `self.diagonal_count`, which is the default; fewer give the same values

        Returns
        -------
        float32 array, shape (bin_count, diagonal_count), in [-2, 2]. A pixel is NaN if either bin lies
        outside the chromosome or is mostly N.
        """
        return self.predict_region(region, reference, diagonal_count).band

    def predict_region(
        self, region: Region, reference: ReferenceData, diagonal_count: int | None = None
    ) -> RegionPrediction:
        """Return the result of `predict_band`, with the inputs of its rows."""
        inputs = self.read_inputs(self.get_input_region(region, diagonal_count), reference)
        first_row = self.geometry.context_bin_count
        rows = range(first_row, first_row + len(get_bin_range(region, self.resolution)))
        band = self.predict_rows(inputs, rows, diagonal_count)
        is_known = compute_known_fraction(inputs, self.geometry) >= MIN_KNOWN_FRACTION
        is_right_known = sliding_window_view(is_known[first_row:], band.shape[1])[: len(rows)]
        band[~(is_right_known[:, :1] & is_right_known)] = np.nan
        return RegionPrediction(band, inputs.slice_bins(rows.start, rows.stop))

    def compute_bin_signals(self, inputs: BinInputs) -> Floats:
        """Summarize inputs for display.

        Returns
        -------
        float32 array, shape (bin_count, 3 + track_count): each bin's GC fraction, the summed barrier
        strengths of its forward and of its reverse motif sites, and its coverage by each track
        """
        strengths = compute_site_strengths(self.extrusion.parameters, inputs)
        bins = inputs.site_positions.astype(np.int64)
        barriers = [
            np.bincount(bins, strengths * (inputs.site_strands == strand), inputs.bin_count)
            for strand in (1, -1)
        ]
        return np.column_stack([inputs.gc_fractions, *barriers, inputs.coverage]).astype(np.float32)

    def to_state(self) -> State:
        """Return the stored form, whose keys storage/format.md lists."""
        return {
            "track_names": list(self.track_names),
            "distance_decay": self.distance_decay,
            **add_state_prefix("sites", self.site_model.to_state()),
            **add_state_prefix("extrusion", self.extrusion.to_state()),
            **add_state_prefix("decoder", self.decoder.to_state()),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Restore a model from `to_state`."""
        return cls(
            SiteModel.from_state(extract_substate("sites", state)),
            tuple(state["track_names"]),
            ExtrusionModel.from_state(extract_substate("extrusion", state)),
            Decoder.from_state(extract_substate("decoder", state)),
            state["distance_decay"],
        )
