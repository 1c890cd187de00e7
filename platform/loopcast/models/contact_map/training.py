"""Trains a `ContactMapModel` on stretches of observed map."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import vstack

from loopcast.core.reference import ReferenceData
from loopcast.core.regions import Region
from loopcast.core.types import Floats, Ints
from loopcast.models.contact_map.band_operations import expand_right_bins
from loopcast.models.contact_map.decoder import PixelSamples, fit_decoder
from loopcast.models.contact_map.extrusion import MIN_DIAGONAL, ExtrusionModel, compute_known_fraction
from loopcast.models.contact_map.extrusion_fit import SiteDesign, fit_extrusion
from loopcast.models.contact_map.geometry import BandGeometry
from loopcast.models.contact_map.inputs import BinInputs, read_bin_inputs
from loopcast.models.contact_map.model import MIN_KNOWN_FRACTION, ContactMapModel, iter_feature_chunks
from loopcast.motifs.site_features import get_weight_scales
from loopcast.motifs.sites import SiteModel

WEIGHT_DECAYS = (0.01, 0.025, 0.06)
_INNER_FOLD_COUNT = 3
_INNER_EPOCH_COUNT = 2
_EPOCH_COUNT = 3
_MEMBER_COUNT = 3
_MAX_PIXEL_COUNT = 150_000  # sampled for the decoder
_FAR_SAMPLING_RATE = 0.15  # of pixels beyond the near diagonals, relative to the others


class ObservedSegment(NamedTuple):
    """A stretch of a chromosome to learn from.

    Attributes
    ----------
    region : a whole number of bins
    band : float32 array, shape (bin_count, diagonal_count), ln(observed / expected); NaN where a pixel is
        missing or its right bin lies beyond `region`
    """

    region: Region
    band: Floats


@dataclass(frozen=True)
class TrainingData:
    """Segments joined end to end, each between flanks that have inputs and no targets.

    Attributes
    ----------
    inputs : BinInputs
    targets : float32 array, shape (bin_count, diagonal_count)
    site_design : present if the site model's weights are to be fitted to the map, as they are without tracks
    """

    geometry: BandGeometry
    site_model: SiteModel
    track_names: tuple[str, ...]
    inputs: BinInputs
    targets: Floats
    site_design: SiteDesign | None


def read_training_data(
    segments: Sequence[ObservedSegment],
    reference: ReferenceData,
    geometry: BandGeometry,
    site_model: SiteModel,
    track_names: Sequence[str],
) -> TrainingData:
    """Read the inputs of `segments`, with the columns of `track_names`."""
    flank_bin_count = geometry.near_diagonal_count // 2 + 1
    flank_length = flank_bin_count * geometry.resolution
    regions = [Region(chrom, start - flank_length, end + flank_length) for (chrom, start, end), _ in segments]
    parts = [read_bin_inputs(reference, r, geometry.resolution, site_model, track_names) for r in regions]
    padding = ((flank_bin_count, flank_bin_count), (0, 0))
    targets = np.concatenate([np.pad(band, padding, constant_values=np.nan) for _, band in segments])
    site_design = None
    if site_model.motif is not None and not track_names:
        genome = reference.require_genome()
        matrices = [
            site_model.compute_features(genome, region.chrom, site_model.find_sites(reference, *region))
            for region in regions
        ]
        features = vstack(matrices, format="csr", dtype=np.float32)
        site_design = SiteDesign(features, get_weight_scales(site_model.motif.width))
    inputs = BinInputs.concatenate(parts)
    known_fraction = compute_known_fraction(inputs, geometry)
    pixel_fractions = np.minimum(known_fraction, expand_right_bins(known_fraction, geometry.diagonal_count))
    targets[pixel_fractions.T < MIN_KNOWN_FRACTION] = np.nan
    return TrainingData(geometry, site_model, tuple(track_names), inputs, targets, site_design)


def sample_pixels(targets: Floats, geometry: BandGeometry, seed: int) -> tuple[Ints, Ints]:
    """Draw observed pixels, favouring the near diagonals; return their rows, sorted, and their diagonals."""
    rates = np.where(np.arange(targets.shape[1]) < geometry.near_diagonal_count, 1, _FAR_SAMPLING_RATE)
    is_observed = np.isfinite(targets)
    rates *= min(1, _MAX_PIXEL_COUNT / (is_observed.sum(axis=0) @ rates))
    draws = np.random.default_rng(seed).random(targets.shape, np.float32)
    rows, diagonals = np.nonzero(is_observed & (draws < rates))
    return rows, diagonals


def _gather_samples(
    extrusion: ExtrusionModel, inputs: BinInputs, targets: Floats, rows: Ints, diagonals: Ints
) -> PixelSamples:
    parts = []
    for chunk_rows, features in iter_feature_chunks(extrusion, inputs, range(len(targets)), targets.shape[1]):
        pixels = slice(*np.searchsorted(rows, (chunk_rows.start, chunk_rows.stop)))
        values = targets[rows[pixels], diagonals[pixels]]
        parts.append(
            PixelSamples.gather(features, rows[pixels] - chunk_rows.start, diagonals[pixels], values)
        )
    return PixelSamples(*map(np.concatenate, zip(*parts, strict=True)))


def _cross_validate_decays(
    samples: PixelSamples, rows: Ints, diagonals: Ints, geometry: BandGeometry, seed: int
) -> dict[float, float]:
    """Return the held-out correlation under each of `WEIGHT_DECAYS`, on contiguous inner folds."""
    edges = [*rows[np.arange(_INNER_FOLD_COUNT) * len(rows) // _INNER_FOLD_COUNT], np.inf]
    is_scored = (diagonals >= MIN_DIAGONAL) & (diagonals < geometry.near_diagonal_count)
    correlations = np.zeros(len(WEIGHT_DECAYS))
    for start, end in pairwise(edges):
        training = samples.take((rows + diagonals < start) | (rows >= end))
        validation = samples.take((rows >= start) & (rows + diagonals < end) & is_scored)
        if len(training.targets) and len(validation.targets) > 1:
            for index, weight_decay in enumerate(WEIGHT_DECAYS):
                decoder = fit_decoder(training, weight_decay, 1, _INNER_EPOCH_COUNT, seed)
                with np.errstate(invalid="ignore", divide="ignore"):
                    correlation = np.corrcoef(decoder.predict_samples(validation), validation.targets)[0, 1]
                correlations[index] += np.nan_to_num(correlation) / _INNER_FOLD_COUNT
    return dict(zip(WEIGHT_DECAYS, correlations.tolist(), strict=True))


class TrainingResult(NamedTuple):
    """A model, the decoder's chosen weight decay, and the inner folds' mean correlation under it."""

    model: ContactMapModel
    weight_decay: float
    inner_pearson: float


def fit_contact_map_model(data: TrainingData, expected: Floats, seed: int) -> TrainingResult:
    """Fit the extrusion parameters, choose the decoder's weight decay on inner folds, and fit the decoder.

    Parameters
    ----------
    data : has at least one observed pixel
    expected : shape (diagonal_count,), the mean balanced contact on each diagonal
    seed : int
    """
    extrusion, site_changes = fit_extrusion(data.inputs, data.targets, data.geometry, data.site_design)
    site_model = data.site_model
    inputs = data.inputs
    if data.site_design is not None and site_changes is not None:
        weights, intercept = site_changes
        site_model = SiteModel(
            site_model.motif, site_model.weights + weights, site_model.intercept + intercept
        )
        log_odds = inputs.site_log_odds + data.site_design.features @ weights + intercept
        inputs = replace(inputs, site_log_odds=log_odds)
    rows, diagonals = sample_pixels(data.targets, data.geometry, seed)
    samples = _gather_samples(extrusion, inputs, data.targets, rows, diagonals)
    correlations = _cross_validate_decays(samples, rows, diagonals, data.geometry, seed)
    weight_decay = max(correlations, key=correlations.__getitem__)
    decoder = fit_decoder(samples, weight_decay, _MEMBER_COUNT, _EPOCH_COUNT, seed)
    model = ContactMapModel(site_model, data.track_names, extrusion, decoder, expected)
    # The exponential of a mean logarithm underestimates the mean, most of all on sparse diagonals.
    ratios = np.exp(model.predict_rows(inputs, range(inputs.bin_count)))
    is_observed = np.isfinite(data.targets)
    mean_ratios = ((ratios * is_observed).sum(axis=0) + 1) / (is_observed.sum(axis=0) + 1)
    model = replace(model, distance_decay=expected / mean_ratios)
    return TrainingResult(model, weight_decay, correlations[weight_decay])
