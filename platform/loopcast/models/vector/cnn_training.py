"""Training of the CNN in TensorFlow.

The loop is a pure function of tensors whose shapes depend only on the number of columns. So a process
compiles it once for each width, whatever the number of fits and their sizes.
"""

import importlib
import os
from collections.abc import Callable, Iterator, MutableMapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from loopcast.core.locations import set_matplotlib_directory
from loopcast.core.types import Floats, Ints

type Tensor = Any

BATCH_SIZE = 32
BATCHES_PER_CALL = 32  # batches in one call of the compiled loop
MIN_EPOCH_ROW_COUNT = 512  # rows; a smaller task is passed over several times, or it would get too few steps
# of RMSprop
LEARNING_RATE = 1e-3
DECAY = 0.9
EPSILON = 1e-7


@contextmanager
def _set_default_temporarily(mapping: MutableMapping[str, Any], key: str, value: object) -> Iterator[None]:
    absent = key not in mapping
    mapping.setdefault(key, value)
    try:
        yield
    finally:
        if absent:
            del mapping[key]


def _import_tensorflow() -> Any:
    """Import TensorFlow without logging, single-threaded, and without writing Keras's settings file."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    set_matplotlib_directory()  # Keras imports matplotlib
    with _set_default_temporarily(os.environ, "KERAS_HOME", os.devnull):
        tensorflow = importlib.import_module("tensorflow")
    with suppress(RuntimeError):  # the caller's own use of TensorFlow has fixed its threads already
        tensorflow.config.threading.set_intra_op_parallelism_threads(1)
        tensorflow.config.threading.set_inter_op_parallelism_threads(1)
    return tensorflow


tf = _import_tensorflow()


def compute_logits(weights: Sequence[Tensor], x: Tensor, dropout_bits: Tensor) -> Tensor:
    """Run the training forward pass. Bit f of `dropout_bits[row, position]` keeps filter f."""
    end = x.shape[1] // 2 * 2 - 2
    a, b, c, d = (x[:, shift : end + shift : 2] for shift in range(4))
    even_taps, odd_taps = (
        tf.reshape(tf.stack([*taps, tf.ones_like(a)], axis=2), (-1, 4)) for taps in ((a, b, c), (b, c, d))
    )
    is_kept = (
        tf.bitwise.right_shift(tf.reshape(dropout_bits, (-1, 1)), tf.range(weights[1].shape[0])) & 1 == 1
    )

    def convolve_and_pool(filters: Tensor) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        """Return the activations after dropout, and a gradient that needs fewer passes than TensorFlow's."""
        even = even_taps @ filters
        odd = odd_taps @ filters
        pooled = tf.where(is_kept, 2 * tf.nn.relu(tf.maximum(even, odd)), 0.0)

        def compute_gradient(upstream: Tensor) -> Tensor:
            active = tf.where(pooled > 0, 2 * upstream, 0.0)
            where_even = tf.where(even >= odd, active, 0.0)
            return tf.matmul(odd_taps, active, transpose_a=True) + tf.matmul(
                even_taps - odd_taps, where_even, transpose_a=True
            )

        return pooled, compute_gradient

    filters_with_bias = tf.concat([weights[0], weights[1][None]], axis=0)
    hidden = tf.reshape(tf.custom_gradient(convolve_and_pool)(filters_with_bias), (x.shape[0], -1))
    for kernel, bias in zip(weights[2:-2:2], weights[3:-2:2], strict=True):
        hidden = tf.nn.relu(hidden @ kernel + bias)
    return (hidden @ weights[-2] + weights[-1])[:, 0]


def run_rmsprop_steps(
    weights: list[Tensor],
    mean_squares: list[Tensor],
    x: Tensor,
    y: Tensor,
    row_weights: Tensor,
    dropout_bits: Tensor,
    step_count: Tensor,
) -> tuple[list[Tensor], list[Tensor]]:
    """Run RMSprop on the first `step_count` batches, and return the new weights and mean squared gradients.

    `x` has shape (batch_count, batch_size, column_count); `y` and `row_weights` lack its last axis.
    """

    def run_step(
        i: Tensor, weights: list[Tensor], mean_squares: list[Tensor]
    ) -> tuple[Tensor, Tensor, Tensor]:
        with tf.GradientTape() as tape:
            tape.watch(weights)
            losses = tf.nn.sigmoid_cross_entropy_with_logits(
                y[i], compute_logits(weights, x[i], dropout_bits[i])
            )
            loss = tf.reduce_sum(row_weights[i] * losses)
        gradients = tape.gradient(loss, weights)
        mean_squares = [DECAY * s + (1 - DECAY) * g * g for s, g in zip(mean_squares, gradients, strict=True)]
        updates = [
            LEARNING_RATE * g * tf.math.rsqrt(s + EPSILON)
            for s, g in zip(mean_squares, gradients, strict=True)
        ]
        return i + 1, [weight - move for weight, move in zip(weights, updates, strict=True)], mean_squares

    _, weights, mean_squares = tf.while_loop(
        lambda i, *_: i < step_count, run_step, (0, weights, mean_squares)
    )
    return weights, mean_squares


_run_compiled_steps = tf.function(run_rmsprop_steps, jit_compile=True, autograph=False)


def iter_epoch_weights(
    weights: list[Tensor], x: Floats, y: Ints, rng: np.random.Generator
) -> Iterator[list[Tensor]]:
    """Train on shuffled rows of `x` and `y` indefinitely, yielding the weights after each epoch."""
    weights = [tf.constant(weight) for weight in weights]
    mean_squares = [tf.zeros_like(weight) for weight in weights]
    labels = y.astype(np.float32)
    while True:
        order = np.concatenate([rng.permutation(len(x)) for _ in range(-(-MIN_EPOCH_ROW_COUNT // len(x)))])
        for start in range(0, len(order), BATCHES_PER_CALL * BATCH_SIZE):
            batch_rows = order[start : start + BATCHES_PER_CALL * BATCH_SIZE]
            rows = np.resize(batch_rows, (BATCHES_PER_CALL, BATCH_SIZE))
            is_data = np.arange(rows.size).reshape(rows.shape) < len(batch_rows)
            row_weights = (is_data / np.maximum(is_data.sum(axis=1, keepdims=True), 1)).astype(np.float32)
            dropout_bits = rng.integers(
                -(2**31), 2**31, (BATCHES_PER_CALL, BATCH_SIZE, x.shape[1] // 2 - 1), np.int32
            )
            step_count = np.array(is_data[:, 0].sum(), np.int32)
            weights, mean_squares = _run_compiled_steps(
                weights, mean_squares, x[rows], labels[rows], row_weights, dropout_bits, step_count
            )
        yield weights
