"""The mechanistic part of the model: about 30 parameters from sites and signals to ln(observed / expected).

1. A site's barrier strength is log-linear in its track signals and its occupancy from sequence. It is
   scaled by the barriers and the activity around it.
2. A bin's activity is a weighted sum of its track coverage, CpG islands and GC content.
3. Barriers stall cohesin by motif strand, and activity sets its loading and detachment: the steady state.
4. Contact is a mixture of the steady state at three blur scales, an insulation term and a constant.
5. Bins of similar activity attract, which gives compartments.
6. Each bin's total is partly divided out, as matrix balancing does to the observed map.

The code is written with `autograd.numpy`, so the same function predicts and is differentiated.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import autograd.numpy as anp
import numpy as np
from autograd.tracer import getval

from loopcast.core.state import State, add_state_prefix, extract_substate
from loopcast.core.types import Floats
from loopcast.models.contact_map.band_operations import (
    blur_band,
    compute_blur_weights,
    compute_loop_density,
    expand_right_bins,
    multiply_matrix,
    smooth_bins,
    sum_between_centres,
    sum_by_right_bin,
    take_diagonals,
)
from loopcast.models.contact_map.geometry import BandGeometry
from loopcast.models.contact_map.inputs import BinInputs

type Parameters = dict[str, Any]
"""float32 arrays by name, or autograd's boxes of them. The names are stored keys."""

MIN_DIAGONAL = 2  # pixels closer to the main diagonal are neither balanced nor fitted
_MAX_LOG_STRENGTH = 10.0
_SIGNAL_PSEUDOCOUNT = 0.2  # in median peaks


class ExtrusionLayers(NamedTuple):
    """The prediction and its intermediate values. Bands have shape (diagonal_count, bin_count)."""

    log_contacts: Floats  # band: ln(observed / expected), up to a constant on each diagonal
    loop_densities: list[Floats]  # a band for each blur scale, with mean near 1
    log_insulation: Floats  # band: ln(1 + the barriers between the two bins)
    forward_barriers: Floats  # per bin: stalls a leg that moves left
    reverse_barriers: Floats  # per bin: stalls a leg that moves right
    activity: Floats  # per bin
    log_row_sums: Floats  # per bin, before balancing


class DiagonalScales(NamedTuple):
    """Per-diagonal constants of the training data, which make a prediction independent of its region."""

    density_gains: Floats
    insulation_means: Floats
    contact_means: Floats

    @classmethod
    def allocate(cls, diagonal_count: int, geometry: BandGeometry) -> Self:
        """Return scales for `compute_layers` to calibrate."""
        gains = np.ones(diagonal_count + geometry.kernel_radius // 2, np.float32)
        return cls(gains, np.ones((diagonal_count, 1), np.float32), np.zeros((diagonal_count, 1), np.float32))


def create_initial_parameters(track_count: int, geometry: BandGeometry) -> Parameters:
    """Return the starting point of the fit, toward which the parameters are also shrunk."""
    log_density_factor = np.log(geometry.density_factor)
    parameters = {
        "site_signal": np.full(2 * track_count, 1 / max(track_count, 1)),
        "site_occupancy": 0.5 if track_count else 1.0,
        "site_without_motif": -1.0,
        "site_intercept": (-1.0 if track_count else 2.0) + log_density_factor,
        "site_leak": -2.5,
        "activity": np.concatenate([np.zeros(track_count), [-1.0, -2.0]]),
        "activity_barrier": -2.0,
        "barrier_context": np.zeros(2),
        "loading": 0.0,
        "detachment": -4.0 - log_density_factor,
        "detachment_activity": 0.0,
        "insulation": np.array([-2.0, -2.5, 0.0]) - np.array([1, 1, 0]) * log_density_factor,
        "mixture": [-1.0, -0.5, 0.0, -1.0, -1.5],
        "contrast": [0.7, 0.0],
        "compartment": np.zeros(4),
        "balance": 0.5,
    }
    return {name: np.asarray(values, np.float32) for name, values in parameters.items()}


def compute_known_fraction(inputs: BinInputs, geometry: BandGeometry) -> Floats:
    """Return the fraction of each bin's bases that are not N; shape (bin_count,)."""
    return np.asarray(inputs.composition[:, :4].sum(axis=1) / geometry.resolution)


def compute_activity_sources(inputs: BinInputs, geometry: BandGeometry) -> Floats:
    """Return each bin's track coverage, CpG islands and GC excess; shape (bin_count, track_count + 2)."""
    islands = inputs.composition[:, 5] * (geometry.density_factor / 50)
    gc_excess = np.logaddexp(0, 25 * (np.nan_to_num(inputs.gc_fractions) - 0.45))
    return np.column_stack([inputs.coverage * geometry.density_factor, islands, gc_excess]).astype(np.float32)


def compute_site_strengths(parameters: Parameters, inputs: BinInputs) -> Floats:
    """Return the time for which each site stalls a leg, in units of the time to cross a bin."""
    log_odds = parameters.get("site_log_odds", inputs.site_log_odds)
    signals = inputs.site_signals
    signal_features = np.hstack([np.log1p(signals / _SIGNAL_PSEUDOCOUNT), signals > 0], dtype=np.float32)
    has_motif = np.abs(inputs.site_strands)
    log_occupancy = -anp.logaddexp(0, -log_odds)
    log_strengths = (
        multiply_matrix(parameters["site_signal"], signal_features)
        + parameters["site_occupancy"] * log_occupancy * has_motif
        + parameters["site_without_motif"] * (1 - has_motif)
        + parameters["site_intercept"]
    )
    strengths: Floats = anp.exp(anp.minimum(log_strengths, _MAX_LOG_STRENGTH))
    return strengths


def _compute_barriers(
    parameters: Parameters, inputs: BinInputs, compartment: Floats, geometry: BandGeometry
) -> tuple[Floats, Floats]:
    """Return the forward and the reverse barrier strength of each bin."""
    strengths = compute_site_strengths(parameters, inputs)
    polarity = anp.tanh(-parameters["site_leak"] / 2) * inputs.site_strands
    forward_barriers = multiply_matrix(strengths * (1 + polarity) / 2, inputs.site_to_bin_matrix)
    reverse_barriers = multiply_matrix(strengths * (1 - polarity) / 2, inputs.site_to_bin_matrix)
    crowding = anp.log1p(smooth_bins(forward_barriers + reverse_barriers, geometry.scales[2]))
    crowding_weight, compartment_weight = parameters["barrier_context"]
    factors = anp.exp(crowding_weight * crowding + compartment_weight * compartment)
    return forward_barriers * factors, reverse_barriers * factors


def _compute_log_row_sums(log_contacts: Floats, known_fraction: Floats, diagonal_count: int) -> Floats:
    """Return the log of each bin's total contact with known sequence, under a decay of 1 / distance."""
    diagonals = np.arange(diagonal_count, dtype=np.float32)[:, None]
    decay = np.where(diagonals >= MIN_DIAGONAL, 1 / (diagonals + 1), 0)
    contacts = anp.exp(take_diagonals(log_contacts, diagonal_count)) * (decay / (2 * decay.sum()))
    downstream_sums = anp.sum(contacts * expand_right_bins(known_fraction, diagonal_count), axis=0)
    log_row_sums: Floats = anp.log(downstream_sums + sum_by_right_bin(contacts * known_fraction) + 0.05)
    return log_row_sums


def compute_layers(
    parameters: Parameters,
    inputs: BinInputs,
    geometry: BandGeometry,
    scales: DiagonalScales,
    calibrate: bool = False,
) -> ExtrusionLayers:
    """Run the model on consecutive bins.

    Parameters
    ----------
    parameters : as from `create_initial_parameters`; an optional `site_log_odds` replaces those of `inputs`
    inputs : the bins; results within `geometry.context_bin_count` of either end lack their context
    geometry : BandGeometry
    scales : sets the number of diagonals
    calibrate : compute `scales` from these bins and overwrite them, as training does
    """
    diagonal_count = len(scales.contact_means)

    sources = compute_activity_sources(inputs, geometry)
    activity = anp.log1p(multiply_matrix(anp.exp(parameters["activity"]), sources))
    compartment = anp.sqrt(smooth_bins(activity, geometry.scales[1]) + 0.01)
    forward_barriers, reverse_barriers = _compute_barriers(parameters, inputs, compartment, geometry)

    dwell_times = 1 + anp.exp(parameters["activity_barrier"]) * activity
    density = compute_loop_density(
        1 / (dwell_times + forward_barriers),
        1 / (dwell_times + reverse_barriers),
        anp.exp(parameters["detachment"] + parameters["detachment_activity"] * compartment),
        anp.exp(parameters["loading"] * compartment),
        scales.density_gains,
        calibrate,
    )
    if calibrate:  # the means are already 1, but the gradient must account for that constraint
        density = density * (1 / anp.mean(density, axis=1, keepdims=True))
    loop_densities: list[Floats] = [
        take_diagonals(blur_band(density, scale), diagonal_count)
        * compute_blur_weights(len(scales.density_gains), scale)[:diagonal_count]
        for scale in geometry.scales
    ]

    barrier_weight, activity_weight, exponent = anp.exp(parameters["insulation"])
    insulators = barrier_weight * (forward_barriers + reverse_barriers) + activity_weight * activity
    log_insulation = anp.log(1 + sum_between_centres(insulators, diagonal_count))
    transmission = anp.exp(-exponent * log_insulation)
    insulation_means = _get_diagonal_means(transmission, scales.insulation_means, calibrate)

    *density_weights, transmission_weight, background = anp.exp(parameters["mixture"])
    contacts = background + (transmission_weight / insulation_means) * transmission
    for weight, loop_density in zip(density_weights, loop_densities, strict=True):
        contacts = contacts + weight * loop_density

    relative_distances = np.arange(1, diagonal_count + 1, dtype=np.float32) / geometry.near_diagonal_count
    log_distances = np.log(3 * relative_distances)[:, None]
    contrast, contrast_slope = parameters["contrast"]
    repulsion, repulsion_slope, attraction, attraction_slope = parameters["compartment"]
    right_compartment = expand_right_bins(compartment, diagonal_count)
    log_contacts = (
        anp.log(contacts) * (contrast + contrast_slope * log_distances / 5)
        + anp.square(compartment - right_compartment) * (repulsion + repulsion_slope * log_distances)
        + (compartment + right_compartment) * (attraction + attraction_slope * log_distances)
    )
    log_contacts = log_contacts - _get_diagonal_means(log_contacts, scales.contact_means, calibrate)

    known_fraction = compute_known_fraction(inputs, geometry)
    log_row_sums = _compute_log_row_sums(log_contacts, known_fraction, geometry.near_diagonal_count)
    log_weights = parameters["balance"] * log_row_sums
    return ExtrusionLayers(
        log_contacts - log_weights - expand_right_bins(log_weights, diagonal_count),
        loop_densities,
        log_insulation,
        forward_barriers,
        reverse_barriers,
        activity,
        log_row_sums,
    )


def _get_diagonal_means(band: Floats, stored_means: Floats, calibrate: bool) -> Floats:
    """Return `stored_means`; if `calibrate`, first overwrite them with the means of the band's diagonals."""
    if not calibrate:
        return stored_means
    means: Floats = anp.mean(band, axis=1, keepdims=True)
    stored_means[:] = getval(means)
    return means


@dataclass(frozen=True)
class ExtrusionModel:
    """Fitted parameters, and the diagonal scales of their training data."""

    geometry: BandGeometry
    parameters: Parameters
    scales: DiagonalScales

    def compute_layers(self, inputs: BinInputs) -> ExtrusionLayers:
        """Run the model; results within `geometry.context_bin_count` of either end lack their context."""
        return compute_layers(self.parameters, inputs, self.geometry, self.scales)

    def to_state(self) -> State:
        return add_state_prefix("parameters", self.parameters) | {
            "resolution": self.geometry.resolution,
            "diagonal_count": self.geometry.diagonal_count,
            "density_gains": self.scales.density_gains,
            "insulation_means": self.scales.insulation_means,
            "contact_means": self.scales.contact_means,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        scales = DiagonalScales(
            np.array(state["density_gains"]), state["insulation_means"], state["contact_means"]
        )
        geometry = BandGeometry(state["resolution"], state["diagonal_count"])
        return cls(geometry, extract_substate("parameters", state), scales)
