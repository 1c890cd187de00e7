"""The two rules that call a locus's peaks in one Hi-C replicate."""

from collections.abc import Mapping

import numpy as np

from loopcast.core.fdr import compute_q_values
from loopcast.core.types import Array, Floats, Ints, Mask
from loopcast.labels.counts.base import PeakCalls
from loopcast.labels.counts.matrix import ChromosomeMatrix

MIN_ENRICHMENT = 2.5
COARSENING_FACTORS = (2, 5)  # multiples of the bin size that the paper's rule also tests


class PoissonCaller:
    """Calls pairs that are enriched and significant. Counts are summed over the bins under the locus."""

    untested_q_value = 1.0  # the q-value of a pair without contacts

    def __init__(self, matrix: ChromosomeMatrix, fdr: float) -> None:
        self.matrix = matrix
        self.fdr = fdr

    def sum_contacts(self, bins: list[int]) -> tuple[Ints, Floats]:
        """Return the bins that have contacts with any of `bins`, and their summed raw counts."""
        if len(bins) == 1:
            return self.matrix.read_row(bins[0])
        columns, counts = map(np.concatenate, zip(*map(self.matrix.read_row, bins), strict=True))
        columns, rows = np.unique(columns, return_inverse=True)
        return columns, np.bincount(rows, counts).astype(float)

    def compute_expected(self, bins: list[int], columns: Ints) -> Floats:
        """Return the expected raw count of each bin in `columns`, summed over the valid ones of `bins`."""
        rows = [self.matrix.compute_expected(row, columns) for row in bins if self.matrix.valid[row]]
        return np.asarray(sum(rows))

    def call(self, bins: list[int], is_tested: Mask) -> tuple[Ints, PeakCalls]:
        """Test the locus over `bins` against the bins in the mask `is_tested`, shape (bin_count,).

        Returns the tested bins that have contacts with the locus, and the result for each.
        """
        columns, counts = self.sum_contacts(bins)
        expected = self.compute_expected(bins, columns)
        is_kept = is_tested[columns] & np.isfinite(expected)
        columns = columns[is_kept]
        counts = counts[is_kept]
        expected = expected[is_kept]
        peak, q = self._test_pairs(bins, columns, counts, expected, int(np.count_nonzero(is_tested)))
        return columns, PeakCalls(peak, counts, expected, np.full(len(q), np.nan), q)

    def _test_pairs(
        self, bins: list[int], columns: Ints, counts: Floats, expected: Floats, test_count: int
    ) -> tuple[Mask, Floats]:
        from scipy.special import gammainc

        q = compute_q_values(gammainc(counts, expected), test_count)  # P(X >= count) for a Poisson X
        return (counts >= MIN_ENRICHMENT * expected) & (q <= self.fdr), q

    def expand_calls(
        self, bins: list[int], columns: Ints, calls: PeakCalls, requested_bins: Ints
    ) -> PeakCalls:
        """Expand the result of `call` to the sorted `requested_bins`, which may have no contacts."""
        indices = np.searchsorted(requested_bins, columns)
        is_requested = np.append(requested_bins, -1)[indices] == columns

        def scatter_values(values: Array, fill_value: float) -> Array:
            result = np.full(len(requested_bins), fill_value, values.dtype)
            result[indices[is_requested]] = values[is_requested]
            return result

        peak = scatter_values(calls.peak, False)
        counts = scatter_values(calls.count, 0)
        q = scatter_values(calls.q, self.untested_q_value)
        return PeakCalls(
            peak, counts, self.compute_expected(bins, requested_bins), np.full(len(requested_bins), np.nan), q
        )


class PaperCaller(PoissonCaller):
    """Calls pairs that are enriched with a bin under the locus, and again at a coarser resolution."""

    untested_q_value = np.nan

    def __init__(self, matrix: ChromosomeMatrix, coarser: Mapping[int, ChromosomeMatrix]) -> None:
        self.matrix = matrix
        self.coarser = coarser

    def _test_pairs(
        self, bins: list[int], columns: Ints, counts: Floats, expected: Floats, test_count: int
    ) -> tuple[Mask, Floats]:
        coarse = [_is_enriched(matrix, factor, bins, columns) for factor, matrix in self.coarser.items()]
        peak = _is_enriched(self.matrix, 1, bins, columns) & np.any(coarse, axis=0)
        return peak, np.full(len(columns), np.nan)


def _is_enriched(matrix: ChromosomeMatrix, factor: int, bins: list[int], columns: Ints) -> Mask:
    """Return whether each of `columns` is enriched with any of `bins`, at `factor` times the bin size."""
    is_enriched = np.zeros(len(matrix.weights), np.bool_)
    for row in {row // factor for row in bins}:
        partner_bins, counts = matrix.read_row(row)
        is_enriched[partner_bins[counts >= MIN_ENRICHMENT * matrix.compute_expected(row, partner_bins)]] = (
            True
        )
    return is_enriched[columns // factor]
