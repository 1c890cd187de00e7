"""Operations on bins and diagonal-major bands that autograd can differentiate.

Each is a primitive with an explicit adjoint, because autograd's own indexing and convolution are slow.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from autograd.extend import defvjp, defvjp_argnums, primitive

from loopcast.core.types import Floats
from loopcast.models.contact_map import band_kernels
from loopcast.models.contact_map.geometry import get_kernel_radius


def _to_float32(values: Floats) -> Floats:
    return np.ascontiguousarray(values, np.float32)


def _make_primitive[F: Callable[..., Floats]](function: F) -> F:
    """Return `autograd.extend.primitive(function)`, with the function's type."""
    registered: F = primitive(function)
    return registered


@_make_primitive
def compute_loop_density(*arguments: Any) -> Floats:
    """Call `band_kernels.solve_steady_state`, differentiably in its four rate arrays."""
    *rates, gains, calibrate = arguments
    left, right, detachment, loading = map(_to_float32, rates)
    return band_kernels.solve_steady_state(left, right, detachment, loading, gains, calibrate)


def _make_density_adjoint(
    argument_indices: tuple[int, ...], density: Floats, arguments: tuple[Any, ...], _: Any
) -> Callable[[Floats], list[Floats]]:
    left_rates, right_rates, detachment_rates = map(_to_float32, arguments[:3])

    def backpropagate(gradient: Floats) -> list[Floats]:
        gradients = band_kernels.backpropagate_steady_state(
            _to_float32(gradient), density, left_rates, right_rates, detachment_rates, arguments[4]
        )
        return [gradients[index] for index in argument_indices]

    return backpropagate


defvjp_argnums(compute_loop_density, _make_density_adjoint)


@_make_primitive
def blur_band(band: Floats, scale: float) -> Floats:
    """Blur a band with an unnormalized exponential kernel whose decay length is `scale` bins."""
    return band_kernels.blur_band(_to_float32(band), float(np.exp(-1 / scale)), get_kernel_radius(scale))


@lru_cache(maxsize=16)
def compute_blur_weights(diagonal_count: int, scale: float) -> Floats:
    """Return the reciprocal of `blur_band`'s total weight on each diagonal; shape (diagonal_count, 1)."""
    radius = get_kernel_radius(scale)
    blurred = blur_band(np.ones((diagonal_count, 2 * radius + 1), np.float32), scale)
    return 1 / blurred[:, radius : radius + 1]


@_make_primitive
def smooth_bins(values: Floats, scale: float) -> Floats:
    """Average per-bin values with an exponential kernel whose decay length is `scale` bins."""
    radius = get_kernel_radius(scale)
    kernel = np.exp(-np.abs(np.arange(-radius, radius + 1)) / scale)
    return _to_float32(np.convolve(values, kernel / kernel.sum())[radius:-radius])


@_make_primitive
def expand_right_bins(values: Floats, diagonal_count: int) -> Floats:
    """Return the read-only band whose pixel [d, i] is `values[i + d]`, or 0 beyond the last bin."""
    padded = np.concatenate([values, np.zeros(diagonal_count - 1, values.dtype)])
    return np.lib.stride_tricks.sliding_window_view(padded, len(values))


@_make_primitive
def sum_by_right_bin(band: Floats) -> Floats:
    """Sum the pixels whose right bin is j, for each bin j; shape (bin_count,)."""
    return band_kernels.sum_by_right_bin(_to_float32(band))


def _backpropagate_span_sums(gradient: Floats) -> Floats:
    right_gradient = sum_by_right_bin(np.pad(gradient, ((0, 0), (0, len(gradient) - 1))))
    edge_gradient = right_gradient.astype(np.float64)
    edge_gradient[: gradient.shape[1]] -= gradient.sum(axis=0)
    return _to_float32(np.cumsum(edge_gradient[::-1])[::-1] - edge_gradient / 2)[: gradient.shape[1]]


@_make_primitive
def sum_between_centres(values: Floats, diagonal_count: int) -> Floats:
    """Sum per-bin values from the centre of bin i to that of bin i + d, as a band; later bins count as 0."""
    padded = np.concatenate([values, np.zeros(diagonal_count - 1)], dtype=np.float64)
    cumulative = np.cumsum(padded) - padded / 2
    right_sums = np.lib.stride_tricks.sliding_window_view(cumulative, len(values))
    return _to_float32(right_sums - right_sums[0])


@_make_primitive
def take_diagonals(band: Floats, count: int) -> Floats:
    """Return the first `count` diagonals of a band."""
    return band[:count]


@_make_primitive
def multiply_matrix(values: Floats, matrix: Any) -> Floats:
    """Return `matrix @ values` for a constant dense or sparse matrix."""
    return _to_float32(matrix @ values)


# From the result and the arguments, each lambda makes the vector-Jacobian product of the first argument.
defvjp(blur_band, lambda _, band, scale: lambda gradient: blur_band(gradient, scale))
defvjp(smooth_bins, lambda _, values, scale: lambda gradient: smooth_bins(gradient, scale))
defvjp(expand_right_bins, lambda _, values, diagonal_count: sum_by_right_bin)
defvjp(sum_by_right_bin, lambda _, band: lambda gradient: expand_right_bins(gradient, len(band)))
defvjp(sum_between_centres, lambda _, values, diagonal_count: _backpropagate_span_sums)
defvjp(
    take_diagonals, lambda _, band, count: lambda gradient: np.pad(gradient, ((0, len(band) - count), (0, 0)))
)
defvjp(multiply_matrix, lambda _, values, matrix: lambda gradient: _to_float32(gradient @ matrix))
