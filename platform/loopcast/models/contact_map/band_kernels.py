"""Numba kernels on bands in diagonal-major layout: `band[d, i]` is the pixel of bins i and i + d.

All arrays are C-contiguous float32. Inner loops run over slices with non-negative indices so that LLVM
vectorizes them.
"""

import numpy as np

from loopcast.core.jit import jit
from loopcast.core.types import Floats

_MIN_DENSITY = np.float32(1e-12)  # keeps densities out of the slow subnormal range
_MAX_DENSITY = np.float32(1e7)


@jit(fastmath=True)
def solve_steady_state(
    left_rates: Floats,
    right_rates: Floats,
    detachment_rates: Floats,
    loading_rates: Floats,
    gains: Floats,
    calibrate: bool,
) -> Floats:
    """Compute the steady-state density of extruded loops.

    With L, R and s the first three arguments, the density of loops joining bins i < j is

        C[i, j] = gains[j - i] * (L[i + 1] C[i + 1, j] + R[j - 1] C[i, j - 1]) / (L[i] + R[j] + s[i] + s[j])

    Parameters
    ----------
    left_rates, right_rates : shape (bin_count,), rates at which cohesin's left and right legs leave a bin
    detachment_rates, loading_rates : shape (bin_count,)
    gains : shape (diagonal_count,), a factor for each diagonal that cancels the decay with distance
    calibrate : overwrite `gains` with the factors that give each diagonal the mean 1

    Returns
    -------
    float32 array, shape (diagonal_count, bin_count), 0 where i + d >= bin_count
    """
    bin_count = len(left_rates)
    density = np.zeros((len(gains), bin_count), np.float32)
    left_exits = left_rates + detachment_rates
    right_exits = right_rates + detachment_rates
    for diagonal in range(min(len(gains), bin_count)):
        row = density[diagonal, : bin_count - diagonal]
        if diagonal == 0:
            for i in range(len(row)):
                row[i] = loading_rates[i] / (left_exits[i] + right_exits[i])
        else:
            from_left = density[diagonal - 1, 1:]
            from_right = density[diagonal - 1]
            left_entries = left_rates[1:]
            right_entries = right_rates[diagonal - 1 :]
            shifted_exits = right_exits[diagonal:]
            for i in range(len(row)):
                inflow = left_entries[i] * from_left[i] + right_entries[i] * from_right[i]
                row[i] = inflow / (left_exits[i] + shifted_exits[i])
        if calibrate:
            gains[diagonal] = bin_count / row.sum()
        gain = gains[diagonal]
        for i in range(len(row)):
            row[i] = min(max(row[i] * gain, _MIN_DENSITY), _MAX_DENSITY)
    return density


@jit(fastmath=True)
def _add_product(total: Floats, first: Floats, second: Floats) -> None:
    """Add `first * second` to the leading `len(first)` elements of `total`."""
    for i in range(len(first)):
        total[i] += first[i] * second[i]


@jit(fastmath=True)
def _add_scaled(total: Floats, values: Floats, factor: float) -> None:
    """Add `factor * values` to `total`, over the length of the shorter array."""
    for i in range(min(len(total), len(values))):
        total[i] += np.float32(factor) * values[i]


@jit(fastmath=True)
def backpropagate_steady_state(
    density_gradient: Floats,
    density: Floats,
    left_rates: Floats,
    right_rates: Floats,
    detachment_rates: Floats,
    gains: Floats,
) -> tuple[Floats, Floats, Floats, Floats]:
    """Return the gradients of a loss by the four rate arrays of `solve_steady_state`, at fixed `gains`."""
    bin_count = len(left_rates)
    pending = density_gradient.copy()
    left_exits = left_rates + detachment_rates
    right_exits = right_rates + detachment_rates
    left_entry, right_entry, left_exit, right_exit, inflow = np.zeros((5, bin_count), np.float32)
    for diagonal in range(min(len(gains), bin_count) - 1, -1, -1):
        row = inflow[: bin_count - diagonal]
        row_gradient = pending[diagonal]
        shifted_exits = right_exits[diagonal:]
        for i in range(len(row)):
            row[i] = row_gradient[i] / (left_exits[i] + shifted_exits[i])
        _add_product(left_exit, row, density[diagonal])
        _add_product(right_exit[diagonal:], row, density[diagonal])
        row *= gains[diagonal]
        if diagonal > 0:
            _add_product(pending[diagonal - 1, 1:], row, left_rates[1:])
            _add_product(pending[diagonal - 1], row, right_rates[diagonal - 1 :])
            _add_product(left_entry[1:], row, density[diagonal - 1, 1:])
            _add_product(right_entry[diagonal - 1 :], row, density[diagonal - 1])
    return left_entry - left_exit, right_entry - right_exit, -left_exit - right_exit, inflow


@jit(fastmath=True)
def _blur_one_end(band: Floats, decay: float, radius: int, shift: int) -> Floats:
    """Blur along the left bin (`shift` 1) or the right bin (`shift` 0) with weights decay ** offset.

    Each direction is a running sum, from which the term at `radius` + 1 is subtracted.
    """
    diagonal_count, bin_count = band.shape
    lag = radius + 1
    blurred = band.copy()
    for diagonal in range(1, diagonal_count):
        _add_scaled(blurred[diagonal], blurred[diagonal - 1, shift:], decay)
        if diagonal >= lag:
            _add_scaled(blurred[diagonal], band[diagonal - lag, shift * lag :], -(decay**lag))
    running_sum = np.zeros(bin_count, np.float32)
    next_sum = np.zeros(bin_count, np.float32)
    for diagonal in range(diagonal_count - 2, -1, -1):
        _add_scaled(running_sum, band[diagonal + 1], 1.0)
        next_sum[:] = 0
        _add_scaled(next_sum[shift:], running_sum, decay)
        if diagonal + lag < diagonal_count:
            _add_scaled(next_sum[shift * lag :], band[diagonal + lag], -(decay**lag))
        _add_scaled(blurred[diagonal], next_sum, 1.0)
        running_sum, next_sum = next_sum, running_sum
    return blurred


@jit(fastmath=True)
def blur_band(band: Floats, decay: float, radius: int) -> Floats:
    """Blur both bins of each pixel with the weights decay ** abs(offset), for offsets up to `radius`.

    The band's edges make the two passes non-commutative, so both orders are summed. The operator is
    therefore mirror-symmetric and self-adjoint.
    """
    blurred = _blur_one_end(_blur_one_end(band, decay, radius, 0), decay, radius, 1)
    blurred += _blur_one_end(_blur_one_end(band, decay, radius, 1), decay, radius, 0)
    return blurred


@jit(fastmath=True)
def sum_by_right_bin(band: Floats) -> Floats:
    """Sum the pixels whose right bin is j, for each bin j; shape (bin_count,)."""
    sums = np.zeros(band.shape[1], np.float32)
    for diagonal in range(len(band)):
        _add_scaled(sums[diagonal:], band[diagonal], 1.0)
    return sums
