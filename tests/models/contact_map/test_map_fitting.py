import numpy as np
import pytest
from scipy.sparse import random_array

from loopcast.models.contact_map.decoder import PixelSamples, Weights, compute_gradients, fit_decoder
from loopcast.models.contact_map.extrusion_fit import ExtrusionObjective, SiteDesign
from loopcast.models.contact_map.features import BandFeatures
from loopcast.models.contact_map.gc_control import GcControl
from loopcast.models.contact_map.geometry import BandGeometry
from support.maps import make_random_inputs, make_smooth_band

GEOMETRY = BandGeometry(25_000, 12)


@pytest.mark.parametrize("track_count", [0, 2])
def test_extrusion_gradient_matches_finite_differences(track_count):
    generator = np.random.default_rng(0)
    inputs = make_random_inputs(80, 25_000, track_count)
    features = random_array((40, 3), density=0.5, rng=generator, dtype=np.float32, format="csr")
    site_design = None if track_count else SiteDesign(features, np.ones(3))
    objective = ExtrusionObjective(inputs, make_smooth_band(80, 12, generator), GEOMETRY, site_design)
    point = generator.normal(0, 0.2, objective.parameter_count)
    steps = 0.01 * np.eye(len(point))
    expected = [(objective(point + step)[0] - objective(point - step)[0]) / 0.02 for step in steps]
    np.testing.assert_allclose(objective(point)[1], expected, rtol=0.02, atol=3e-4)


def compute_decoder_loss_reference(weights, samples, weight_decay):
    even = samples.symmetric @ weights.symmetric + weights.hidden_bias
    odd = samples.antisymmetric @ weights.antisymmetric
    predictions = ((even + odd).clip(0) + (even - odd).clip(0)) @ weights.output + weights.output_bias
    penalty = sum((values**2).sum() for values in (weights.symmetric, weights.antisymmetric, weights.output))
    return (((predictions - samples.targets) ** 2).mean() + weight_decay * penalty) / 2


def test_decoder_gradient_matches_finite_differences():
    generator = np.random.default_rng(0)
    samples = PixelSamples(*(generator.normal(size=shape) for shape in ((20, 4), (20, 2), 20)))
    weights = Weights(*(generator.normal(size=shape) for shape in ((4, 3), (2, 3), 3, 3, 1)))
    for values, gradient in zip(weights, compute_gradients(weights, samples, 0.1), strict=True):
        for index in np.ndindex(values.shape):
            before = compute_decoder_loss_reference(weights, samples, 0.1)
            values[index] += 1e-7
            after = compute_decoder_loss_reference(weights, samples, 0.1)
            assert gradient[index] == pytest.approx((after - before) / 1e-7, abs=1e-4)


def test_decoder_learns_a_symmetric_function_and_predicts_bands_as_it_does_pixels():
    generator = np.random.default_rng(0)
    shapes = ((5, 2, 400), (400, 3), (404, 3))
    features = BandFeatures(*(generator.normal(10, 2, shape).astype(np.float32) for shape in shapes))
    rows, diagonals = np.indices((400, 5)).reshape(2, -1)
    differences = features.left_ends[rows, 0] - features.right_ends[rows + diagonals, 0]
    targets = np.abs(differences) + features.pixels[diagonals, 1, rows]
    samples = PixelSamples.gather(features, rows, diagonals, targets)
    decoder = fit_decoder(samples, 0.001, member_count=2, epoch_count=4, seed=0)
    predictions = decoder.predict_samples(samples)
    assert np.sqrt(np.mean((predictions - targets) ** 2)) < 0.2 * targets.std()
    np.testing.assert_allclose(decoder.predict(features).ravel(), predictions, atol=1e-3)


def test_gc_control_learns_only_a_map_that_follows_gc_content():
    generator = np.random.default_rng(0)
    gc_fractions = generator.uniform(0.3, 0.6, 2_000)
    right_fractions = gc_fractions[(np.arange(2_000)[:, None] + np.arange(12)) % 2_000]
    dependent = 5 * (gc_fractions[:, None] + right_fractions)
    for targets, low, high in ((dependent, 0.8, 1), (generator.normal(size=dependent.shape), -0.05, 0.05)):
        control = GcControl.fit(gc_fractions[:1_000], targets[:1_000], GEOMETRY)
        predicted = control.predict(gc_fractions[1_000:], GEOMETRY, 12)
        assert low < np.corrcoef(predicted.ravel(), targets[1_000:].ravel())[0, 1] < high
