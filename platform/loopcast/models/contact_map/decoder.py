"""A mirror-symmetric network with one hidden layer, from `BandFeatures` to ln(observed / expected).

With pixel features p and end features l and r, the hidden layer is relu(u + v) + relu(u - v), where
u = W [p, l + r] + b and v = V (l - r). Mirroring swaps l and r, which leaves it unchanged. The terms in l and
r are computed once for each bin, so only the pixel features are multiplied for each pixel.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from loopcast.core.jit import jit
from loopcast.core.state import State
from loopcast.core.types import Floats, Ints, Mask
from loopcast.models.contact_map.features import BandFeatures

_HIDDEN_COUNT = 32  # units in each member of the ensemble
_BATCH_SIZE = 256
_MIN_EPOCH_PIXEL_COUNT = 16_000
_LEARNING_RATE = 3e-3
_MOMENTUM_DECAY = 0.9
_VARIANCE_DECAY = 0.99


class PixelSamples(NamedTuple):
    """Training pixels, as float32 arrays.

    Attributes
    ----------
    symmetric : shape (pixel_count, pixel_feature_count + end_feature_count), the columns [p, l + r]
    antisymmetric : shape (pixel_count, end_feature_count), l - r
    targets : shape (pixel_count,)
    """

    symmetric: Floats
    antisymmetric: Floats
    targets: Floats

    @classmethod
    def gather(cls, features: BandFeatures, rows: Ints, diagonals: Ints, targets: Floats) -> Self:
        """Collect the features of the pixels (rows, diagonals)."""
        left_ends = features.left_ends[rows]
        right_ends = features.right_ends[rows + diagonals]
        symmetric = np.hstack([features.pixels[diagonals, :, rows], left_ends + right_ends])
        return cls(symmetric, left_ends - right_ends, targets.astype(np.float32))

    def take(self, rows: Ints | Mask) -> Self:
        """Return the pixels that `rows` selects."""
        return type(self)(self.symmetric[rows], self.antisymmetric[rows], self.targets[rows])


@jit(fastmath=True)
def _sum_hidden_units(
    pixel_terms: Floats, left_terms: Floats, right_terms: Floats, output_weights: Floats, output: Floats
) -> None:
    """Fill one diagonal. `pixel_terms` has shape (row_count, hidden_count); end terms (rows, 2, hidden)."""
    for row in range(len(output)):
        total = np.float32(0)
        for unit in range(len(output_weights)):
            direct = pixel_terms[row, unit] + left_terms[row, 0, unit] + right_terms[row, 1, unit]
            mirrored = pixel_terms[row, unit] + left_terms[row, 1, unit] + right_terms[row, 0, unit]
            total += output_weights[unit] * (max(direct, np.float32(0)) + max(mirrored, np.float32(0)))
        output[row] = total


class Weights(NamedTuple):
    """The network's float32 weights: W, V, b, and the output layer."""

    symmetric: Floats
    antisymmetric: Floats
    hidden_bias: Floats
    output: Floats
    output_bias: Floats


@dataclass(frozen=True)
class Decoder:
    """An ensemble of networks, merged into one wide network that reads unscaled features."""

    weights: Weights

    def predict(self, features: BandFeatures) -> Floats:
        """Return ln(observed / expected) as a float32 array of shape (row_count, diagonal_count)."""
        diagonal_count, pixel_feature_count, row_count = features.pixels.shape
        pixel_weights, end_weights = np.split(self.weights.symmetric, [pixel_feature_count])
        both_orientations = np.hstack(
            [end_weights + self.weights.antisymmetric, end_weights - self.weights.antisymmetric]
        )
        shape = (-1, 2, len(self.weights.output))
        left_terms = (features.left_ends @ both_orientations).reshape(shape) + self.weights.hidden_bias
        right_terms = (features.right_ends @ both_orientations).reshape(shape)
        band = np.empty((diagonal_count, row_count), np.float32)
        for diagonal, pixel_features in enumerate(features.pixels):
            pixel_terms = pixel_features.T @ pixel_weights
            _sum_hidden_units(
                pixel_terms, left_terms, right_terms[diagonal:], self.weights.output, band[diagonal]
            )
        return np.ascontiguousarray(band.T + self.weights.output_bias)

    def predict_samples(self, samples: PixelSamples) -> Floats:
        """Return ln(observed / expected) for single pixels; shape (pixel_count,)."""
        direct, mirrored = _compute_hidden_units(self.weights, samples)
        return np.asarray((direct + mirrored) @ self.weights.output + self.weights.output_bias)

    def to_state(self) -> State:
        return {
            "symmetric": self.weights.symmetric,
            "antisymmetric": self.weights.antisymmetric,
            "hidden_bias": self.weights.hidden_bias,
            "output": self.weights.output,
            "output_bias": self.weights.output_bias,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        keys = ("symmetric", "antisymmetric", "hidden_bias", "output", "output_bias")
        return cls(Weights(*(np.array(state[key]) for key in keys)))


def _compute_hidden_units(weights: Weights, samples: PixelSamples) -> tuple[Floats, Floats]:
    """Return relu(u + v) and relu(u - v), each of shape (pixel_count, hidden_count)."""
    even = samples.symmetric @ weights.symmetric + weights.hidden_bias
    odd = samples.antisymmetric @ weights.antisymmetric
    return np.maximum(even + odd, 0), np.maximum(even - odd, 0)


def compute_gradients(weights: Weights, batch: PixelSamples, weight_decay: float) -> Weights:
    """Return the gradient of (mean squared error + weight_decay * sum of squared non-bias weights) / 2."""
    direct, mirrored = _compute_hidden_units(weights, batch)
    hidden = direct + mirrored
    errors = (hidden @ weights.output + weights.output_bias - batch.targets) / len(batch.targets)
    hidden_gradient = errors[:, None] * weights.output
    direct_gradient = hidden_gradient * (direct > 0)
    mirrored_gradient = hidden_gradient * (mirrored > 0)
    even_gradient = direct_gradient + mirrored_gradient
    return Weights(
        batch.symmetric.T @ even_gradient + weight_decay * weights.symmetric,
        batch.antisymmetric.T @ (direct_gradient - mirrored_gradient) + weight_decay * weights.antisymmetric,
        even_gradient.sum(axis=0),
        errors @ hidden + weight_decay * weights.output,
        errors.sum(keepdims=True),
    )


def _train_member(
    samples: PixelSamples, weight_decay: float, step_count: int, generator: np.random.Generator
) -> Weights:
    """Train one network on standardized features with Adam."""
    symmetric_count = samples.symmetric.shape[1]
    antisymmetric_count = samples.antisymmetric.shape[1]
    input_scale = 0.5 / (symmetric_count + antisymmetric_count) ** 0.5
    weights = Weights(
        input_scale * generator.standard_normal((symmetric_count, _HIDDEN_COUNT), np.float32),
        input_scale * generator.standard_normal((antisymmetric_count, _HIDDEN_COUNT), np.float32),
        np.zeros(_HIDDEN_COUNT, np.float32),
        0.05 * generator.standard_normal(_HIDDEN_COUNT, np.float32),
        np.zeros(1, np.float32),
    )
    momenta = [np.zeros_like(values) for values in weights]
    variances = [np.zeros_like(values) for values in weights]
    for step in range(1, step_count + 1):
        rows = generator.integers(len(samples.targets), size=_BATCH_SIZE)
        batch = samples.take(rows)
        gradients = compute_gradients(weights, batch, weight_decay)
        bias_correction = (1 - _VARIANCE_DECAY**step) ** 0.5 / (1 - _MOMENTUM_DECAY**step)
        rate = _LEARNING_RATE * bias_correction * min(1, 2.01 - 2 * step / step_count)
        for values, gradient, momentum, variance in zip(weights, gradients, momenta, variances, strict=True):
            _apply_adam_step(values.ravel(), gradient.ravel(), momentum.ravel(), variance.ravel(), rate)
    return weights


@jit(fastmath=True)
def _apply_adam_step(
    values: Floats, gradient: Floats, momentum: Floats, variance: Floats, rate: float
) -> None:
    for i in range(len(values)):
        momentum[i] += np.float32(1 - _MOMENTUM_DECAY) * (gradient[i] - momentum[i])
        variance[i] += np.float32(1 - _VARIANCE_DECAY) * (gradient[i] * gradient[i] - variance[i])
        values[i] -= np.float32(rate) * momentum[i] / (np.sqrt(variance[i]) + np.float32(1e-7))
        if abs(values[i]) < 1e-12:  # decay takes the weights of a dead unit to slow subnormal values
            values[i] = momentum[i] = variance[i] = 0


def fit_decoder(
    samples: PixelSamples, weight_decay: float, member_count: int, epoch_count: int, seed: int
) -> Decoder:
    """Train an ensemble by minibatch descent on squared error.

    Parameters
    ----------
    samples : the training pixels
    weight_decay : L2 penalty on the weights of standardized features, for a target of standard deviation 0.5
    member_count : number of networks, which differ in their initial weights and batches
    epoch_count : passes of each network over the samples; with few samples it makes more
    seed : int
    """
    means = samples.symmetric.mean(axis=0, dtype=np.float64).astype(np.float32)
    symmetric = samples.symmetric - means
    variances = np.einsum("ij,ij->j", symmetric, symmetric) / len(symmetric)
    end_variances = np.einsum("ij,ij->j", samples.antisymmetric, samples.antisymmetric) / len(symmetric)
    ends = slice(len(means) - len(end_variances), None)
    variances[ends] = (variances[ends] + end_variances) / 2
    factors = np.where(variances > 1e-8, 1 / np.sqrt(variances + 1e-8), 0).astype(np.float32)
    symmetric *= factors
    target_mean = float(samples.targets.mean())
    target_scale = 2 * float(samples.targets.std()) + 1e-6
    targets = (samples.targets - target_mean) / target_scale
    standardized = PixelSamples(symmetric, samples.antisymmetric * factors[ends], targets)
    step_count = epoch_count * max(len(targets), _MIN_EPOCH_PIXEL_COUNT) // _BATCH_SIZE
    generators = np.random.default_rng(seed).spawn(member_count)
    members = [_train_member(standardized, weight_decay, step_count, generator) for generator in generators]
    merged = Weights(*(np.concatenate(values, axis=-1) for values in zip(*members, strict=True)))
    symmetric_weights = merged.symmetric * factors[:, None]
    return Decoder(
        Weights(
            symmetric_weights,
            merged.antisymmetric * factors[ends, None],
            merged.hidden_bias - means @ symmetric_weights,
            merged.output * (target_scale / member_count),
            merged.output_bias.mean(keepdims=True) * target_scale + target_mean,
        )
    )
