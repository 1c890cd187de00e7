"""Fits the extrusion parameters to observed bands by L-BFGS, with gradients from autograd."""

from dataclasses import replace
from typing import Any, NamedTuple

import autograd.numpy as anp
import numpy as np
from autograd import value_and_grad
from scipy.optimize import minimize

from loopcast.core.types import Floats
from loopcast.models.contact_map.band_operations import multiply_matrix
from loopcast.models.contact_map.extrusion import (
    MIN_DIAGONAL,
    DiagonalScales,
    ExtrusionModel,
    Parameters,
    compute_layers,
    create_initial_parameters,
)
from loopcast.models.contact_map.geometry import BandGeometry
from loopcast.models.contact_map.inputs import BinInputs

_ITERATION_COUNT = 40
_MAX_PARAMETER_CHANGE = 6.0  # bounds each parameter around its start, so that no trial step overflows
_PRIOR_WEIGHT = 1.0  # of a squared parameter change, against the relative squared error of one bin's row
_SITE_PRIOR_WEIGHT = 2.0  # the same for the site model's weights, in units of their prior deviations


class SiteDesign(NamedTuple):
    """The site model's features, for fitting its weights to the map.

    Attributes
    ----------
    features : sparse matrix, shape (site_count, feature_count)
    weight_scales : shape (feature_count,), the prior standard deviation of each weight
    """

    features: Any
    weight_scales: Floats


class ExtrusionObjective:
    """The penalized squared error as a function of the flat vector of parameter changes.

    The error has each diagonal's mean removed, and is relative to the variance of the targets.
    """

    def __init__(
        self, inputs: BinInputs, targets: Floats, geometry: BandGeometry, site_design: SiteDesign | None
    ) -> None:
        self._inputs = inputs
        self._geometry = geometry
        self._site_design = site_design
        near_targets = np.ascontiguousarray(targets[:, : geometry.near_diagonal_count].T)
        is_observed = np.isfinite(near_targets)
        is_observed[:MIN_DIAGONAL] = False
        self._mask = is_observed.astype(np.float32)
        self._pixel_counts = np.maximum(self._mask.sum(axis=1, keepdims=True), 1)
        self._targets = np.where(is_observed, near_targets, 0)
        self._total_variance = float(np.square(self._centre(self._targets)).sum()) + 1e-6
        self._scales = DiagonalScales.allocate(len(near_targets), geometry)
        self._initial = create_initial_parameters(inputs.track_count, geometry)
        if site_design is not None:
            self._initial["site_weights"] = np.zeros(len(site_design.weight_scales), np.float32)
            site_count = max(site_design.features.shape[0], 1)
            self._feature_means = np.asarray(site_design.features.sum(axis=0) / site_count, np.float32)
        row_count = self._mask.sum() / len(near_targets)
        prior_weights = [
            np.full(values.size, _SITE_PRIOR_WEIGHT if name == "site_weights" else _PRIOR_WEIGHT)
            for name, values in self._initial.items()
        ]
        self._prior_weights = np.concatenate(prior_weights) / max(row_count, 1)

    @property
    def parameter_count(self) -> int:
        return len(self._prior_weights)

    def unflatten(self, changes: Floats) -> Parameters:
        """Return the initial parameters plus `changes`, of shape (parameter_count,)."""
        parts = np.split(changes, np.cumsum([values.size for values in self._initial.values()])[:-1])
        return {
            name: np.asarray(values + change.reshape(values.shape), np.float32)
            for (name, values), change in zip(self._initial.items(), parts, strict=True)
        }

    def compute_site_changes(self, standardized_weights: Floats) -> tuple[Floats, Any]:
        """Return the changes to the site model's weights and intercept. The mean log odds is preserved."""
        assert self._site_design is not None
        weights = standardized_weights * self._site_design.weight_scales.astype(np.float32)
        return weights, -anp.sum(weights * self._feature_means)

    def compute_log_odds(self, standardized_weights: Floats) -> Floats:
        """Return the sites' log odds under changed weights; shape (site_count,)."""
        assert self._site_design is not None
        weights, intercept = self.compute_site_changes(standardized_weights)
        changes = multiply_matrix(weights, self._site_design.features) + intercept
        log_odds: Floats = self._inputs.site_log_odds + changes
        return log_odds

    def __call__(self, changes: Floats) -> tuple[float, Floats]:
        """Return the objective and its gradient."""
        parameters = self.unflatten(changes)
        with np.errstate(over="ignore"):  # the square of a huge dwell time; its gradient is rightly 0
            error, gradients = value_and_grad(self._compute_error)(parameters)
        gradient = np.concatenate([np.ravel(gradients[name]) for name in parameters])
        penalty_gradient = self._prior_weights * changes
        return float(error + penalty_gradient @ changes / 2), gradient + penalty_gradient

    def _centre(self, band: Floats) -> Floats:
        masked = band * self._mask
        centred: Floats = masked - self._mask * (anp.sum(masked, axis=1, keepdims=True) / self._pixel_counts)
        return centred

    def _compute_error(self, parameters: Parameters) -> Any:
        if self._site_design is not None:
            parameters = {**parameters, "site_log_odds": self.compute_log_odds(parameters["site_weights"])}
        layers = compute_layers(parameters, self._inputs, self._geometry, self._scales, calibrate=True)
        return anp.sum(anp.square(self._centre(layers.log_contacts - self._targets))) / self._total_variance


def fit_extrusion(
    inputs: BinInputs, targets: Floats, geometry: BandGeometry, site_design: SiteDesign | None = None
) -> tuple[ExtrusionModel, tuple[Floats, float] | None]:
    """Fit the extrusion model.

    Parameters
    ----------
    inputs : consecutive bins
    targets : float32 array, shape (bin_count, diagonal_count), ln(observed / expected) or NaN
    geometry : BandGeometry
    site_design : if given, the site model's weights are fitted too

    Returns
    -------
    The model and, with `site_design`, the changes to the site model's weights and intercept.
    """
    objective = ExtrusionObjective(inputs, targets, geometry, site_design)
    result = minimize(
        objective,
        np.zeros(objective.parameter_count),
        jac=True,
        method="L-BFGS-B",
        bounds=[(-_MAX_PARAMETER_CHANGE, _MAX_PARAMETER_CHANGE)] * objective.parameter_count,
        options={"maxiter": _ITERATION_COUNT, "maxfun": 2 * _ITERATION_COUNT, "maxcor": 30},
    )
    parameters = objective.unflatten(result.x)
    site_changes = None
    if site_design is not None:
        standardized_weights = parameters.pop("site_weights")
        inputs = replace(inputs, site_log_odds=objective.compute_log_odds(standardized_weights))
        weights, intercept = objective.compute_site_changes(standardized_weights)
        site_changes = (weights, float(intercept))
    scales = DiagonalScales.allocate(geometry.diagonal_count, geometry)
    compute_layers(parameters, inputs, geometry, scales, calibrate=True)
    return ExtrusionModel(geometry, parameters, scales), site_changes
