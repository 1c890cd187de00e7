"""Balancing weights for a chromosome's bins: those in the file, or else computed by cooler."""

import tempfile
import warnings
from functools import partial

import numpy as np
import pandas as pd

from loopcast.core.errors import InputError
from loopcast.core.notes import Notes
from loopcast.core.types import Floats
from loopcast.formats.contacts.maps import Balance, ContactMap, mask_nonpositive
from loopcast.formats.files import get_file_name

_IGNORED_DIAGONAL_COUNT = 2  # cooler's default, as is the tolerance
_TOLERANCE = 1e-5
_MAX_ITERATION_COUNT = 500
_CHUNK_PIXEL_COUNT = 2_000_000  # pixels that cooler reads at a time
_MAX_IN_MEMORY_PIXEL_COUNT = 20_000_000  # pixels, of 12 bytes each


class BalanceError(InputError):
    """A chromosome has no usable weights."""


def load_or_compute_balance(contacts: ContactMap, chrom: str, notes: Notes) -> Balance:
    """Return the weights of `chrom`, in the file's naming. `notes` records when cooler computes them.

    Raises `BalanceError` if there are none and balancing fails.
    """
    stored_balance = contacts.read_stored_balance(chrom)
    if stored_balance is not None:
        return stored_balance
    weights, is_converged = _balance_with_cooler(contacts, chrom)
    if not is_converged or np.isnan(weights).all():
        raise BalanceError.from_location(
            contacts.location,
            None,
            f"cooler could not balance {chrom} at {contacts.resolution:,} bp: it has too few contacts or "
            "bins. Try another --resolution.",
        )
    notes.add(
        f"chromosomes of {get_file_name(contacts.location)} balanced by cooler at {contacts.resolution:,} bp"
    )
    return Balance(weights)


def _balance_with_cooler(contacts: ContactMap, chrom: str) -> tuple[Floats, bool]:
    """Return the weights at cooler's default settings, and whether they converged."""
    import cooler

    starts = np.arange(contacts.count_bins(chrom)) * contacts.resolution
    bins = pd.DataFrame({"chrom": "c", "start": starts, "end": starts + contacts.resolution})
    stripes = ({"bin1_id": i, "bin2_id": j, "count": count} for i, j, count in contacts.iter_pixels(chrom))
    with tempfile.TemporaryDirectory() as directory, warnings.catch_warnings(action="ignore"):
        path = f"{directory}/map.cool"
        disabled_checks = dict.fromkeys(("boundscheck", "triucheck", "dupcheck"), False)
        hdf5_options = {"compression": None, "shuffle": False}
        cooler.create_cooler(
            path, bins, stripes, dtypes={"count": float}, ordered=True, h5opts=hdf5_options, **disabled_checks
        )
        temporary_cooler = cooler.Cooler(path)
        initial_weights = None
        iteration_count = _MAX_ITERATION_COUNT
        run_balancing = partial(
            cooler.balance_cooler,
            temporary_cooler,
            chunksize=_CHUNK_PIXEL_COUNT,
            ignore_diags=_IGNORED_DIAGONAL_COUNT,
            tol=_TOLERANCE,
        )
        if temporary_cooler.info["nnz"] <= _MAX_IN_MEMORY_PIXEL_COUNT:
            filtered_weights = np.nan_to_num(run_balancing(max_iters=1, rescale_marginals=False)[0])
            initial_weights = _compute_initial_weights(contacts, chrom, filtered_weights)
            iteration_count = 2
        weights, stats = run_balancing(max_iters=iteration_count, x0=initial_weights)
    return mask_nonpositive(weights), bool(stats["converged"])


def _compute_initial_weights(contacts: ContactMap, chrom: str, weights: Floats) -> Floats:
    """Run cooler's iteration in memory almost to convergence; cooler would reread the map at each step."""
    from scipy.sparse import csr_array

    shape = (len(weights),) * 2
    stripes = []
    for i, j, count in contacts.iter_pixels(chrom):
        is_off_diagonal = j - i >= _IGNORED_DIAGONAL_COUNT
        indices = (i[is_off_diagonal].astype(np.int32), j[is_off_diagonal].astype(np.int32))
        stripes.append(csr_array((count[is_off_diagonal], indices), shape))
    for _ in range(_MAX_ITERATION_COUNT):
        marginals = weights * sum(upper @ weights + weights @ upper for upper in stripes)
        if not np.any(marginals) or marginals[marginals > 0].var() < _TOLERANCE:
            break
        weights = weights / np.where(marginals > 0, marginals / marginals[marginals > 0].mean(), 1)
    return weights
