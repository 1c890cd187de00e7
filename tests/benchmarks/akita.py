"""The convolutional trunk of Akita's published architecture, with random weights, as a timing baseline."""

import os
from functools import cache

import numpy as np

from benchmarks.harness import read_chromosome

INPUT_LENGTH = 2**20
_FILTER_COUNT = 96
_KERNEL_WIDTHS = [11] + [5] * 10


@cache
def make_trunk_pass():
    """Return a compiled function that runs the trunk once on 2**20 bases, on one thread of TensorFlow."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    import keras
    import tensorflow as tf

    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    trunk = keras.Sequential([keras.Input((INPUT_LENGTH, 4))])
    for width in _KERNEL_WIDTHS:
        trunk.add(keras.layers.Conv1D(_FILTER_COUNT, width, padding="same", activation="relu"))
        trunk.add(keras.layers.MaxPooling1D(2))
    forward = tf.function(trunk)
    one_hot = tf.constant(
        np.eye(5, 4, dtype=np.float32)[read_chromosome()[None, 10**6 : 10**6 + INPUT_LENGTH]]
    )
    forward(one_hot)
    return lambda: forward(one_hot).numpy()
