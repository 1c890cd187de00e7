"""The precondition of the Poisson test: a map's values must be numbers of reads."""

import numpy as np

from loopcast.core.errors import InputError
from loopcast.formats.contacts.maps import ContactMap, Pixels

_SPARSE_OCCUPANCY = 0.5  # Poisson counts this sparse are 1 in 69% of the non-empty pixels
_MIN_SPARSE_PIXEL_COUNT = 200
_MIN_SINGLE_READ_FRACTION = 0.02
_MIN_DISTINCT_VALUE_COUNT = 10  # for a common divisor to be no coincidence
_MAX_IGNORED_DIAGONAL_COUNT = 2  # by the tool that balanced the map
_MIN_ROW_SUM = 20
_MIN_ROW_COUNT = 100
_MIN_MEDIAN_Z_SCORE = 0.3  # Poisson noise alone gives 0.67, and uneven coverage more


def _is_sparse_without_single_reads(stripe: Pixels) -> bool:
    """Return whether mostly empty diagonals hold almost no count of 1, as after scaling or thresholding."""
    has_row_contacts = np.bincount(stripe.i - stripe.i[0]) > 0
    has_column_contacts = np.bincount(stripe.j - stripe.i[0]) > 0
    pair_counts = np.correlate(has_column_contacts.astype(float), has_row_contacts.astype(float), "full")
    diagonals = stripe.j - stripe.i
    pixel_counts = np.bincount(diagonals)
    is_sparse = (
        pixel_counts < _SPARSE_OCCUPANCY * pair_counts[len(has_row_contacts) - 1 :][: len(pixel_counts)]
    )
    sparse_values = stripe.value[is_sparse[diagonals]]
    if len(sparse_values) < _MIN_SPARSE_PIXEL_COUNT:
        return False
    return bool(np.mean(sparse_values == 1) < _MIN_SINGLE_READ_FRACTION)


def _has_equal_row_sums(stripe: Pixels) -> bool:
    """Return whether adjacent bins' totals differ far less than Poisson noise allows, as after balancing.

    `stripe` must be the chromosome's first, so that it holds both triangles of its own rows.
    """
    first_diagonal = stripe.value[stripe.j - stripe.i == 1]
    if np.count_nonzero(np.diff(first_diagonal)) <= len(first_diagonal) / 2:
        return False  # a simulated map without noise has equal totals too, and gives no false peak
    row_count = int(stripe.i.max()) + 1
    for ignored_diagonal_count in range(_MAX_IGNORED_DIAGONAL_COUNT + 1):
        values = np.where(stripe.j - stripe.i >= ignored_diagonal_count, stripe.value, 0)
        sums = np.bincount(stripe.i, values)
        sums += np.bincount(stripe.j, np.where(stripe.j > stripe.i, values, 0))[:row_count]
        sums = sums[sums >= _MIN_ROW_SUM]
        if len(sums) >= _MIN_ROW_COUNT:
            z_scores = np.diff(sums) / np.sqrt(sums[1:] + sums[:-1])
            if np.median(np.abs(z_scores)) < _MIN_MEDIAN_Z_SCORE:
                return True
    return False


def describe_transformation(contacts: ContactMap, chrom: str) -> str | None:
    """Return any evidence, from the first stripe of `chrom`, that the values are not read counts."""
    stripe = next(contacts.to_resolution(contacts.stored_resolution).iter_pixels(chrom), None)
    if stripe is None:
        return None
    is_invalid = (stripe.value % 1 != 0) | (stripe.value < 0)
    if is_invalid.any():
        return f"has fractional or negative values, such as {stripe.value[is_invalid.argmax()]:g}"
    divisor = np.gcd.reduce(stripe.value.astype(np.int64))
    if divisor > 1 and len(np.unique(stripe.value)) >= _MIN_DISTINCT_VALUE_COUNT:
        return f"has only multiples of {divisor}"
    if _is_sparse_without_single_reads(stripe):
        return "has almost no count of 1 where most pixels are empty"
    if _has_equal_row_sums(stripe):
        return "has nearly the same total in every bin"
    return None


def require_read_counts(contacts: ContactMap, chrom: str) -> None:
    """Raise `InputError` if the first stripe of `chrom` holds balanced, scaled or thresholded values."""
    if evidence := describe_transformation(contacts, chrom):
        raise InputError.from_location(
            contacts.location,
            None,
            f"{evidence}, so it is balanced, scaled or filtered, and the Poisson test for peaks needs reads. "
            "Give the raw counts (from HiC-Pro, the matrix under raw/), which loopcast balances itself. "
            "--labels paper tests enrichment alone, and accepts any values.",
        )
