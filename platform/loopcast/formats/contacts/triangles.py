"""Conversion of sparse pixels to a sorted upper triangle."""

from collections.abc import Iterator

import numpy as np

from loopcast.formats.contacts.maps import Pixels


def fold_to_upper_triangle(pixels: Pixels) -> tuple[Pixels, int]:
    """Return the upper triangle of an upper, lower or complete matrix, and how many pixels were summed.

    A lower triangle that mirrors the upper one is dropped. Any other is added to it.
    """
    i, j, counts = pixels
    above = Pixels(i[i < j], j[i < j], counts[i < j]).sum_duplicates()
    below = Pixels(j[i > j], i[i > j], counts[i > j]).sum_duplicates()
    has_same_bins = np.array_equal(above.i, below.i) and np.array_equal(above.j, below.j)
    if has_same_bins and np.allclose(above.value, below.value, atol=0):
        i, j, counts = Pixels(i[i <= j], j[i <= j], counts[i <= j])
    upper = Pixels(np.minimum(i, j), np.maximum(i, j), counts).sum_duplicates()
    return upper, len(i) - len(upper.i)


def split_into_stripes(pixels: Pixels, row_count: int) -> Iterator[Pixels]:
    """Split sorted pixels at every multiple of `row_count` rows."""
    boundaries = np.searchsorted(pixels.i, np.arange(row_count, pixels.i.max(initial=0) + 1, row_count))
    return map(Pixels, *(np.split(column, boundaries) for column in pixels), strict=True)
