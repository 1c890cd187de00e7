"""The multilayer perceptron and the CNN. Both are scored in NumPy, so only training needs TensorFlow."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Self

import numpy as np

from loopcast.core.jit import jit
from loopcast.core.state import State
from loopcast.core.types import Floats, Ints
from loopcast.models.base import Params
from loopcast.models.vector.classifier import Classifier, IndependentFits, iter_row_blocks

FILTER_COUNT = 32
DENSE_UNITS = (32, 16, 8, 1)
MLP_UNITS = 64
_MIN_COLUMN_COUNT = 4  # columns under two neighbouring filters of width 3, which one pool joins


def _pad_columns(x: Floats) -> Floats:
    return x if x.shape[1] >= _MIN_COLUMN_COUNT else np.pad(x, ((0, 0), (0, _MIN_COLUMN_COUNT - x.shape[1])))


@jit()
def _convolve_and_pool(x: Floats, kernel: Floats, bias: Floats) -> Floats:
    pooled = np.empty((len(x), x.shape[1] // 2 - 1, len(bias)), np.float32)
    for row in range(len(x)):
        for i in range(pooled.shape[1]):
            a = x[row, 2 * i]
            b = x[row, 2 * i + 1]
            c = x[row, 2 * i + 2]
            d = x[row, 2 * i + 3]
            for f in range(len(bias)):
                even = a * kernel[0, f] + b * kernel[1, f] + c * kernel[2, f]
                odd = b * kernel[0, f] + c * kernel[1, f] + d * kernel[2, f]
                pooled[row, i, f] = max(max(even, odd) + bias[f], np.float32(0))
    return pooled


@dataclass(frozen=True)
class Network:
    """Layers with ReLU between them. `weights` alternates kernels and biases, and the score is a logit.

    If `convolved`, the first layer is a convolution of width 3 followed by max pooling of width 2.
    """

    weights: Sequence[Floats]
    convolved: bool

    def score(self, x: Floats) -> Floats:
        max_width = max(len(weight) for weight in self.weights)
        return np.concatenate(
            [self._run_forward_pass(x[block]) for block in iter_row_blocks(len(x), max_width)]
        )

    def _run_forward_pass(self, x: Floats) -> Floats:
        layers = list(zip(self.weights[::2], self.weights[1::2], strict=True))
        if self.convolved:
            x = _convolve_and_pool(_pad_columns(x), *layers.pop(0)).reshape(len(x), len(layers[0][0]))
        for kernel, bias in layers[:-1]:
            x = np.maximum(x @ kernel + bias, 0)
        return np.asarray(x @ layers[-1][0] + layers[-1][1])[:, 0]

    def to_state(self) -> State:
        weights = {f"weight{i}": weight for i, weight in enumerate(self.weights)}
        return {"convolved": self.convolved, "weights": len(weights), **weights}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls([state[f"weight{i}"] for i in range(state["weights"])], state["convolved"])


def _collect_checkpoints(
    epochs: Iterator[Sequence[Floats]], grid: Sequence[Params], convolved: bool
) -> IndependentFits:
    """Train once, and keep the weights at each grid entry's epoch count."""
    epoch_counts = [params["epochs"] for params in grid]
    checkpoints = {
        epoch: Network([np.array(weight) for weight in weights], convolved)
        for epoch, weights in enumerate(islice(epochs, max(epoch_counts)), 1)
        if epoch in epoch_counts
    }
    return IndependentFits([checkpoints[epoch] for epoch in epoch_counts])


def _iter_mlp_epochs(x: Floats, y: Ints, seed: int) -> Iterator[Sequence[Floats]]:
    from sklearn.neural_network import MLPClassifier

    batch = int(np.clip(len(x) // 8, 1, 128))
    mlp = MLPClassifier((MLP_UNITS,), alpha=0.1, batch_size=batch, random_state=np.random.RandomState(seed))
    while True:
        mlp.partial_fit(x, y, classes=(0, 1))
        yield [weight for layer in zip(mlp.coefs_, mlp.intercepts_, strict=True) for weight in layer]


def initialize_weights(column_count: int, rng: np.random.Generator) -> list[Floats]:
    """Draw Glorot-uniform kernels and zero biases, alternating, for a CNN on `column_count` inputs."""
    dense = pairwise([(column_count // 2 - 1) * FILTER_COUNT, *DENSE_UNITS])
    weights: list[Floats] = []
    for shape, fans in [((3, FILTER_COUNT), 3 + 3 * FILTER_COUNT), *((shape, sum(shape)) for shape in dense)]:
        kernel = rng.uniform(-1, 1, shape) * np.sqrt(6 / fans)
        weights += [kernel.astype(np.float32), np.zeros(shape[1], np.float32)]
    return weights


def _iter_cnn_epochs(x: Floats, y: Ints, seed: int) -> Iterator[Sequence[Floats]]:
    from loopcast.models.vector.cnn_training import iter_epoch_weights

    x = _pad_columns(x)
    rng = np.random.default_rng(seed)
    return iter_epoch_weights(initialize_weights(x.shape[1], rng), x, y, rng)


MLP = Classifier(
    grid=[{"epochs": epochs} for epochs in (5, 15, 40)],
    fit=lambda x, y, grid, seed: _collect_checkpoints(_iter_mlp_epochs(x, y, seed), grid, convolved=False),
    load=lambda state: IndependentFits([Network.from_state(state)]),
    estimate_seconds=lambda rows, columns: 0.1 + rows * (3e-5 + 2e-7 * columns),
)

CNN = Classifier(
    grid=[{"epochs": epochs} for epochs in (5, 10, 20)],
    fit=lambda x, y, grid, seed: _collect_checkpoints(_iter_cnn_epochs(x, y, seed), grid, convolved=True),
    load=MLP.load,
    estimate_seconds=lambda rows, columns: 0.02 + max(rows, 600) * (3e-5 + 1.3e-6 * columns),
    uses_gpu=True,
)
