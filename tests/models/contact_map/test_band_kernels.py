import itertools

import numpy as np
import pytest
from autograd import grad
from autograd import numpy as anp

from loopcast.models.contact_map import band_kernels, band_operations
from loopcast.models.contact_map.inputs import count_composition, count_dinucleotides
from loopcast.models.contact_map.insulation import compute_insulation, find_boundaries
from support.maps import ArrayGenome, make_smooth_band


def solve_steady_state_reference(left, right, detachment, loading, diagonal_count):
    density = np.zeros((len(left), len(left)))
    for diagonal in range(diagonal_count):
        for i in range(len(left) - diagonal):
            j = i + diagonal
            inflow = loading[i]
            if diagonal:
                inflow = left[i + 1] * density[i + 1, j] + right[j - 1] * density[i, j - 1]
            density[i, j] = inflow / (left[i] + right[j] + detachment[i] + detachment[j])
    return density


def test_steady_state_matches_reference():
    rates = np.random.default_rng(0).uniform(0.05, 1, (4, 30)).astype(np.float32)
    density = band_kernels.solve_steady_state(*rates, np.ones(8, np.float32), False)
    expected = solve_steady_state_reference(*rates, 8)
    for diagonal in range(8):
        np.testing.assert_allclose(density[diagonal, : 30 - diagonal], expected.diagonal(diagonal), rtol=1e-5)


def test_convergent_barriers_hold_a_loop_and_divergent_ones_do_not():
    open_rates = np.ones(40, np.float32)
    first_stalls = np.where(np.arange(40) == 12, np.float32(0.1), open_rates)
    second_stalls = np.where(np.arange(40) == 22, np.float32(0.1), open_rates)
    others = (0.02 * open_rates, open_rates, np.ones(15, np.float32), False)
    convergent = band_kernels.solve_steady_state(first_stalls, second_stalls, *others)
    divergent = band_kernels.solve_steady_state(second_stalls, first_stalls, *others)
    assert convergent[10].argmax() == 12
    assert convergent[10, 12] > 10 * divergent[10, 12]


def blur_reference(band, decay, radius):
    diagonal_count, bin_count = band.shape
    blurred = np.zeros(band.shape)
    offsets = range(-radius, radius + 1)
    for (diagonal, i), left_step, right_step in itertools.product(np.ndindex(band.shape), offsets, offsets):
        source_diagonal = diagonal + right_step - left_step
        if 0 <= i + left_step < bin_count and 0 <= source_diagonal < diagonal_count:
            path_count = sum(0 <= diagonal + step < diagonal_count for step in (right_step, -left_step))
            weight = path_count * decay ** (abs(left_step) + abs(right_step))
            blurred[diagonal, i] += weight * band[source_diagonal, i + left_step]
    return blurred


def test_blur_matches_reference():
    band = np.random.default_rng(0).random((9, 16), np.float32)
    np.testing.assert_allclose(band_kernels.blur_band(band, 0.6, 3), blur_reference(band, 0.6, 3), rtol=1e-5)


@pytest.mark.parametrize(
    "operation",
    [
        lambda values: band_operations.sum_between_centres(values, 5),
        lambda values: band_operations.smooth_bins(values, 1.5),
        lambda values: band_operations.blur_band(band_operations.expand_right_bins(values, 6), 1.2),
        lambda values: band_operations.sum_by_right_bin(
            band_operations.take_diagonals(band_operations.expand_right_bins(values, 6), 4)
        ),
    ],
)
def test_linear_operations_have_their_transposes_as_adjoints(operation):
    generator = np.random.default_rng(0)
    values = generator.random(14, np.float32)
    weights = generator.random(operation(values).shape, np.float32)
    expected = [(operation(unit) * weights).sum() for unit in np.eye(14, dtype=np.float32)]
    gradient = grad(lambda x: anp.sum(operation(x) * weights))(values)
    np.testing.assert_allclose(gradient, expected, rtol=1e-4, atol=1e-4)


def count_composition_reference(text, start, end):
    cpgs = [position for position in range(len(text)) if text.startswith("CG", position)]
    islands = [cpgs[k] for k in range(5, len(cpgs) - 5) if cpgs[k + 5] - cpgs[k - 5] <= 200]
    base_counts = [text[max(start, 0) : end].count(base) for base in "ACGT"]
    halves = [
        sum(start <= p + side < end for p in positions for side in (0, 1)) for positions in (cpgs, islands)
    ]
    return [*base_counts, halves[0] / 2, halves[1] / 2]


def test_composition_matches_reference():
    codes = np.random.default_rng(0).choice(5, 3_000, p=[0.24, 0.24, 0.24, 0.24, 0.04]).astype(np.uint8)
    text = "".join("ACGTN"[code] for code in codes)
    edges = np.arange(-37, 3_100, 37)
    expected = [count_composition_reference(text, *pair) for pair in itertools.pairwise(edges)]
    counts = count_composition(ArrayGenome({"c": codes}), "c", edges)
    assert counts.tolist() == expected
    assert 0 < counts[:, 5].sum() < counts[:, 4].sum()
    assert count_composition(ArrayGenome({"c": codes}), "c", edges[30:34]).tolist() == expected[30:33]


def test_composition_counts_bins_beyond_16_bits():
    genome = ArrayGenome({"c": np.zeros(200_000, np.uint8)})
    assert count_composition(genome, "c", np.array([0, 200_000]))[0, 0] == 200_000


def test_insulation_matches_reference():
    band = make_smooth_band(60, 12, np.random.default_rng(0))
    band[30, 3:] = np.nan
    decay = 1 / np.arange(1, 13)
    insulation = compute_insulation(band, decay, 50_000)
    for centre in range(4, 56):
        pixels = [(i, j - i) for i in range(centre - 4, centre + 1) for j in range(centre, centre + 5)]
        present = [pixel for pixel in pixels if pixel[1] >= 2 and np.isfinite(band[pixel])]
        if len(present) < 0.66 * 22:
            assert np.isnan(insulation[centre])
            continue
        weights = [decay[diagonal] for _, diagonal in present]
        expected = np.log2(np.average([np.exp(band[pixel]) for pixel in present], weights=weights))
        assert insulation[centre] == pytest.approx(expected, abs=1e-5)
    assert np.isnan(insulation[[0, -1]]).all()


def test_a_boundary_is_found_only_where_contacts_drop():
    left_bins = np.arange(100)[:, None]
    crosses = (left_bins <= 50) & (left_bins + np.arange(20) >= 50)
    decay = 1 / np.arange(1, 21)
    assert find_boundaries(compute_insulation(-1.0 * crosses, decay, 25_000))[0].tolist() == [50]
    assert find_boundaries(compute_insulation(0.0 * crosses, decay, 25_000))[0].tolist() == []


def test_dinucleotide_counts_match_reference():
    codes = np.random.default_rng(0).integers(5, size=500, dtype=np.uint8)
    expected = np.zeros((12, 16))
    for position, (first, second) in enumerate(itertools.pairwise(codes)):
        for base_position in (position, position + 1):
            if max(first, second) < 4:
                expected[base_position // 50 + 1, 4 * first + second] += 0.5
    counts = count_dinucleotides(ArrayGenome({"c": codes}), "c", np.arange(-50, 551, 50))
    assert counts.tolist() == expected.tolist()
