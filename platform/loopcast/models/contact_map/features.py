"""The decoder's inputs: features of each pixel, and of each bin as the left or the right end of a pixel.

A bin's features as a right end are its features as a left end in the mirrored genome, and pixel features
are the same in both. That is what makes the decoder mirror-symmetric.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from loopcast.core.types import Floats
from loopcast.models.contact_map.band_operations import expand_right_bins, smooth_bins, sum_between_centres
from loopcast.models.contact_map.extrusion import (
    ExtrusionLayers,
    compute_activity_sources,
    compute_known_fraction,
)
from loopcast.models.contact_map.geometry import BandGeometry
from loopcast.models.contact_map.inputs import COMPOSITION_COLUMNS, BinInputs

_BARRIER_UNIT = 4  # the strength of a moderate site
_DINUCLEOTIDE_PSEUDOCOUNT = 5
_COMPOSITION_PRIOR = np.array([0.295, 0.205, 0.205, 0.295, 0.01], np.float32)  # stands in for N


class BandFeatures(NamedTuple):
    """Features of consecutive bins, as float32 arrays.

    Attributes
    ----------
    pixels : shape (diagonal_count, pixel_feature_count, row_count), for the pixels of the requested rows
    left_ends : shape (row_count, end_feature_count)
    right_ends : shape (row_count + diagonal_count - 1, end_feature_count), from the first row's bin on
    """

    pixels: Floats
    left_ends: Floats
    right_ends: Floats


def _sum_flanks(channels: Floats, geometry: BandGeometry) -> list[Floats]:
    """Sum channels of shape (channel_count, bin_count) over each bin, and over two flanks on each side."""
    bin_count = channels.shape[1]
    near, far = (round(1.3 * scale) for scale in geometry.scales[1:])
    cumulative = np.cumsum(np.pad(channels, ((0, 0), (far + 1, far))), axis=1, dtype=np.float64)
    edges = [
        cumulative[:, far + offset :][:, :bin_count] for offset in (-far, -near, 0, 1, near + 1, far + 1)
    ]
    return [end - start for start, end in pairwise(edges)]


def _compute_composition_channels(inputs: BinInputs, geometry: BandGeometry) -> tuple[Floats, Floats]:
    """Return GC and CpG content, and AT and GC skew, each of shape (2, bin_count)."""
    unknown_fraction = 1 - compute_known_fraction(inputs, geometry)
    fractions = (
        inputs.composition[:, :5] / geometry.resolution + unknown_fraction[:, None] * _COMPOSITION_PRIOR
    )
    a, c, g, t, cpg = fractions.T
    return np.stack([c + g - 0.41, np.log(cpg / 0.011 + 0.1)]), np.stack([t - a, g - c])


def _compute_dinucleotide_signature(inputs: BinInputs) -> tuple[Floats, Floats]:
    """Return the log odds ratios of dinucleotides against their bases, which tell repeat families apart.

    The first array, shape (10, bin_count), is the part that both strands share. The second, shape
    (6, bin_count), is the part that changes sign with the strand, as it does with a gene's direction.
    """
    counts = inputs.composition[:, len(COMPOSITION_COLUMNS) :].reshape(-1, 4, 4) + _DINUCLEOTIDE_PSEUDOCOUNT
    fractions = counts / counts.sum(axis=(1, 2), keepdims=True)
    independent = fractions.sum(axis=2, keepdims=True) * fractions.sum(axis=1, keepdims=True)
    log_ratios = np.log(fractions / independent).reshape(-1, 16).T
    indices = np.arange(16)
    complements = 15 - (indices % 4 * 4 + indices // 4)
    shared = (log_ratios + log_ratios[complements])[indices <= complements]
    return shared, (log_ratios - log_ratios[complements])[indices < complements]


def compute_band_features(
    inputs: BinInputs, layers: ExtrusionLayers, geometry: BandGeometry, rows: range, diagonal_count: int
) -> BandFeatures:
    """Compute the features of some rows of the band.

    Parameters
    ----------
    inputs, layers : the same bins, which cover every requested pixel and its context
    geometry : BandGeometry
    rows : indices of the left bins
    diagonal_count : number of diagonals to compute
    """
    barriers = np.stack([layers.forward_barriers, layers.reverse_barriers]) / _BARRIER_UNIT
    sources = compute_activity_sources(inputs, geometry)[:, :-1].T
    compartments = np.sqrt([smooth_bins(layers.activity, scale) for scale in geometry.scales])
    contents, skews = _compute_composition_channels(inputs, geometry)
    fine_scale, _, coarse_scale = geometry.scales
    undirected = [layers.log_row_sums, *compartments]
    undirected += [smooth_bins(row, scale) for row in contents for scale in (fine_scale, coarse_scale / 2)]
    directed = []
    if not inputs.track_count:
        shared, stranded = _compute_dinucleotide_signature(inputs)
        undirected += [smooth_bins(row, scale) for row in shared for scale in (fine_scale, coarse_scale / 2)]
        directed = [smooth_bins(row, geometry.scales[1]) for row in stranded]

    def compute_end_features(step: int) -> Floats:
        """`step` is 1 for left ends, and -1 for right ends: the mirror image, with strands swapped."""
        channels = np.vstack([barriers[::step], sources])[:, ::step]
        signal_sums = np.log1p(np.maximum(np.vstack(_sum_flanks(channels, geometry)), 0))
        skew_sums = np.vstack(_sum_flanks(step * skews[:, ::step], geometry))
        signed = [step * row for row in directed]
        return np.vstack(
            [signal_sums[:, ::step], skew_sums[:, ::step], *undirected, *signed], dtype=np.float32
        ).T

    left = slice(rows.start, rows.stop)
    both = slice(rows.start, rows.stop + diagonal_count - 1)
    distances = np.arange(diagonal_count, dtype=np.float32).clip(1)[:, None]
    pixels = [np.log(distances), distances]
    pixels += [band[:diagonal_count, left] for band in (layers.log_contacts, layers.log_insulation)]
    pixels += [np.log(density[:diagonal_count, left] + 0.02) for density in layers.loop_densities]
    forward, reverse, *span_sums = (
        sum_between_centres(channel[both], diagonal_count)[:, : len(rows)]
        for channel in (*barriers, *sources)
    )
    for span_sum in (np.minimum(forward, reverse), np.maximum(forward, reverse), *span_sums):
        pixels += [np.log(1 + span_sum), np.log(1 + span_sum * (8 / distances))]
    for compartment in compartments:
        right_values = expand_right_bins(compartment, diagonal_count)[:, left]
        pixels += [np.abs(compartment[left] - right_values), compartment[left] * right_values]
    stacked = np.empty((diagonal_count, len(pixels), len(rows)), np.float32)
    for index, feature in enumerate(pixels):
        stacked[:, index] = feature
    return BandFeatures(stacked, compute_end_features(1)[left], compute_end_features(-1)[both])
