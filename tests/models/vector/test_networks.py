import os
import subprocess
import sys

import numpy as np
import pytest

from loopcast.models.vector import cnn_training
from loopcast.models.vector.networks import CNN, Network, initialize_weights
from support.vectors import make_blobs

COLUMNS = 11


@pytest.fixture
def keras(monkeypatch, tmp_path):
    monkeypatch.setenv("KERAS_HOME", str(tmp_path))
    import keras

    return keras


def build_keras_model(keras, weights, dropout_mask=None):
    """Build the paper's network in Keras. With `dropout_mask`, dropout applies that fixed mask."""
    layers = keras.layers
    x = keras.Input((COLUMNS, 1))
    hidden = layers.Flatten()(layers.MaxPool1D(2)(layers.Conv1D(32, 3, activation="relu")(x)))
    hidden = layers.Dropout(0.5)(hidden) if dropout_mask is None else hidden * dropout_mask * 2
    for units in (32, 16, 8):
        hidden = layers.Dense(units, activation="relu")(hidden)
    model = keras.Model(x, layers.Dense(1)(hidden))
    model.set_weights([weights[0][:, None], *weights[1:]])
    return model


def make_random_weights(rng):
    return [w + rng.normal(0, 0.05, w.shape).astype(np.float32) for w in initialize_weights(COLUMNS, rng)]


def test_scores_match_keras(keras):
    weights = make_random_weights(np.random.default_rng(0))
    x = make_blobs(20, COLUMNS)[0]
    expected = build_keras_model(keras, weights)(x[..., None]).numpy()[:, 0]
    np.testing.assert_allclose(Network(weights, convolved=True).score(x), expected, atol=1e-5)


def test_training_matches_keras_given_the_dropout_mask(keras):
    rng = np.random.default_rng(0)
    weights = make_random_weights(rng)
    (x, y) = make_blobs(3 * 32, COLUMNS)
    x = x.reshape(3, 32, COLUMNS)
    y = y.reshape(3, 32).astype(np.float32)
    bits = rng.integers(-(2**31), 2**31, 4, np.int32)
    model = build_keras_model(
        keras, weights, ((bits[:, None] >> np.arange(32)) & 1).ravel().astype(np.float32)
    )
    model.compile("rmsprop", keras.losses.BinaryCrossentropy(from_logits=True), run_eagerly=True)
    for step in range(2):
        model.train_on_batch(x[step, :, :, None], y[step])
    start = [[cnn_training.tf.constant(w * scale) for w in weights] for scale in (1, 0)]
    batches = map(cnn_training.tf.constant, (x, y, np.full_like(y, 1 / 32), np.tile(bits, (3, 32, 1))))
    for actual, expected in zip(
        cnn_training.run_rmsprop_steps(*start, *batches, 2)[0], model.get_weights(), strict=True
    ):
        np.testing.assert_allclose(actual.numpy(), expected.reshape(actual.shape), atol=2e-5)


def test_fits_of_other_sizes_and_seeds_reuse_the_compiled_loop():
    first = CNN.fit(*make_blobs(30, 4), [{"epochs": 1}], 0)
    traces = cnn_training._run_compiled_steps.experimental_get_tracing_count()
    second = CNN.fit(*make_blobs(1_100, 4), [{"epochs": 1}], 1)
    assert cnn_training._run_compiled_steps.experimental_get_tracing_count() == traces
    assert not np.allclose(first.to_state(0)["weight0"], second.to_state(0)["weight0"])


def test_tensorflow_import_prints_nothing_and_writes_nothing_in_home(tmp_path):
    env = {name: value for name, value in os.environ.items() if not name.startswith(("TF_", "KERAS_", "MPL"))}
    command = [sys.executable, "-c", "import loopcast.models.vector.cnn_training"]
    process = subprocess.run(command, env=env | {"HOME": str(tmp_path)}, capture_output=True, check=True)
    assert (process.stderr, list(tmp_path.iterdir())) == (b"", [])


def test_a_new_process_scores_a_saved_cnn_without_tensorflow(tmp_path):
    x, y = make_blobs(30, 4)
    fits = CNN.fit(x, y, [{"epochs": 1}], 0)
    np.savez(tmp_path / "cnn.npz", x=x, scores=fits.score_grid(x), **fits.to_state(0))
    script = (
        "import sys, numpy; from loopcast.models.vector.networks import CNN; saved = numpy.load('cnn.npz');"
        "assert (CNN.load(saved).score_grid(saved['x']) == saved['scores']).all();"
        "assert 'tensorflow' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 0
