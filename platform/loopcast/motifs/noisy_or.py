"""Logistic regression from labels on groups of rows: a bound region holds at least one occupied hit."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from loopcast.core.odds import sigmoid
from loopcast.core.types import Floats, Ints

if TYPE_CHECKING:
    from scipy.sparse import csr_array

UNBOUND = -1
_INTERCEPT_SCALE = 3.0  # prior standard deviation
_MIN_RESIDUAL = 0.01  # a row with a smaller one hardly moves the fit
_ROWS_PER_CHUNK = 4_000


@dataclass(frozen=True, eq=False)
class NoisyOrRegression:
    """A bag is positive if any of its rows is, or else at `background_rate`. Rows outside bags are negative.

    Attributes
    ----------
    features : sparse matrix, shape (row_count, feature_count)
    offsets : float array, shape (row_count,), fixed terms of the log odds
    weight_scales : float array, shape (feature_count,), standard deviations of the zero-mean Gaussian prior
    bags : int array, shape (row_count,), each row's positive bag, or UNBOUND
    row_weights : float array, shape (row_count,), the number of rows that each unbound one stands for
    background_rate : float in (0, 1)
    """

    features: csr_array
    offsets: Floats
    weight_scales: Floats
    bags: Ints
    row_weights: Floats
    background_rate: float

    @cached_property
    def _means(self) -> Floats:
        """Feature means. Centring decouples the intercept from the weights, which speeds convergence."""
        return np.asarray(self.features.T @ np.ones(len(self.bags)) / len(self.bags))

    @cached_property
    def _bag_indices(self) -> Ints:
        return np.unique(self.bags[self.bags != UNBOUND], return_inverse=True)[1]

    def compute_loss(self, log_odds: Floats) -> tuple[float, Floats]:
        """Return the negative log likelihood, and its derivative by each row's log odds."""
        is_bound = self.bags != UNBOUND
        hazards = np.logaddexp(0, log_odds)
        bag_hazards = np.bincount(self._bag_indices, hazards[is_bound]) - np.log1p(-self.background_rate)
        bag_probabilities = -np.expm1(-bag_hazards)
        factors = np.where(is_bound, 0.0, self.row_weights)
        loss = factors @ hazards - np.log(bag_probabilities).sum()
        factors[is_bound] = (1 - 1 / bag_probabilities)[self._bag_indices]
        return float(loss), factors * sigmoid(log_odds)

    def fit(self) -> tuple[Floats, float]:
        """Return the maximum a posteriori weights, shape (feature_count,), and intercept."""
        from scipy.optimize import minimize

        def compute_objective(parameters: Floats) -> tuple[float, Floats]:
            weights, intercept = self._unscale(parameters)
            loss, residuals = self.compute_loss(self.offsets + self.features @ weights + intercept)
            weight_gradient = (
                self.features.T @ residuals - self._means * residuals.sum()
            ) * self.weight_scales
            gradient = np.append(residuals.sum() * _INTERCEPT_SCALE, weight_gradient)
            return loss + float(parameters @ parameters) / 2, gradient + parameters

        initial = np.zeros(len(self.weight_scales) + 1)
        options = {"maxiter": 200, "ftol": 1e-7}
        return self._unscale(
            minimize(compute_objective, initial, jac=True, method="L-BFGS-B", options=options).x
        )

    def estimate_held_out_shifts(self, weights: Floats, intercept: float) -> Floats:
        """Estimate the change of each row's log odds if the fit had left that row out, by one Newton step."""
        log_odds = self.offsets + self.features @ weights + intercept
        probabilities = sigmoid(log_odds)
        curvatures = probabilities * (1 - probabilities)
        residuals = self.compute_loss(log_odds)[1] / self.row_weights
        rows = np.flatnonzero((np.abs(residuals) > _MIN_RESIDUAL) | (curvatures > _MIN_RESIDUAL))
        chunks = np.array_split(rows, len(rows) // _ROWS_PER_CHUNK + 1)
        hessian = np.eye(len(weights) + 1)
        for chunk in chunks:
            weighted = self._get_scaled_rows(chunk) * np.sqrt(curvatures * self.row_weights)[chunk, None]
            hessian += weighted.T @ weighted
        covariance = np.linalg.inv(hessian)
        shifts = np.zeros(len(log_odds))
        for chunk in chunks:
            scaled = self._get_scaled_rows(chunk)
            variances = (scaled @ covariance * scaled).sum(axis=1)
            shifts[chunk] = variances * residuals[chunk] / (1 - variances * curvatures[chunk])
        return shifts

    def _unscale(self, parameters: Floats) -> tuple[Floats, float]:
        weights = parameters[1:] * self.weight_scales
        return weights, float(parameters[0] * _INTERCEPT_SCALE - self._means @ weights)

    def _get_scaled_rows(self, rows: Ints) -> Floats:
        """Return the derivatives of some rows' log odds by the parameters, whose prior is standard normal."""
        scaled = (self.features[rows].toarray() - self._means) * self.weight_scales
        return np.column_stack([np.full(len(rows), _INTERCEPT_SCALE), scaled])
