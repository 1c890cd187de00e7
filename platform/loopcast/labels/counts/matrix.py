"""One chromosome of a contact map, with its expected counts and fast access to its rows."""

import tempfile
from functools import lru_cache
from typing import IO

import numpy as np

from loopcast.core.errors import InputError
from loopcast.core.notes import Notes
from loopcast.core.types import Array, Floats, Ints, Mask
from loopcast.formats.contacts.balance import load_or_compute_balance
from loopcast.formats.contacts.maps import Balance, ContactMap, mask_nonpositive

_BLOCK_ROW_COUNT = 256  # rows in memory at a time
_CELL_DTYPE = np.dtype([("row", np.uint8), ("column", np.int32), ("count", np.float32)])


def count_valid_pairs(is_valid: Mask) -> Ints:
    """Count the pairs of valid bins at each distance in bins. Input and result have shape (bin_count,)."""
    spectrum = np.fft.rfft(is_valid, 2 * len(is_valid))
    return np.rint(np.fft.irfft(spectrum * spectrum.conj())[: len(is_valid)]).astype(np.int64)


class ChromosomeMatrix:
    """Reads the pixels once, and spools both triangles of the rows in `is_needed_row` to a temporary file.

    Attributes
    ----------
    weights : shape (bin_count,), NaN for missing bins
    valid : mask of the bins that have a weight
    decay : shape (bin_count,), the mean balanced count of the valid pairs at each distance; NaN for zero
    """

    def __init__(self, contacts: ContactMap, chrom: str, is_needed_row: Mask, notes: Notes) -> None:
        balance = load_or_compute_balance(contacts, chrom, notes)
        self.weights = _pad_with_nan(balance.weights, len(is_needed_row))
        self.valid = np.isfinite(self.weights)
        self._file: IO[bytes] = tempfile.SpooledTemporaryFile(64 << 20)  # noqa: SIM115
        self._offsets: list[Ints] = []
        self._get_block = lru_cache(4)(self._read_block)
        totals, coverage = np.zeros((2, len(is_needed_row)))
        for i, j, count in contacts.iter_pixels(chrom):
            balanced = count * self.weights[i] * self.weights[j]
            is_valid = balanced > 0
            i = i[is_valid]
            j = j[is_valid]
            count = count[is_valid]
            totals += np.bincount(j - i, balanced[is_valid], len(is_needed_row))
            coverage += np.bincount(i, count, len(is_needed_row)) + np.bincount(j, count, len(is_needed_row))
            is_upper_needed = is_needed_row[i]
            is_lower_needed = is_needed_row[j] & (i != j)
            self._write_cells(i[is_upper_needed], j[is_upper_needed], count[is_upper_needed])
            self._write_cells(j[is_lower_needed], i[is_lower_needed], count[is_lower_needed])
        require_balancing_direction(contacts, chrom, balance, coverage)
        mean = totals / np.maximum(count_valid_pairs(self.valid), 1)
        self.decay = mask_nonpositive(
            mean if balance.expected is None else _pad_with_nan(balance.expected, len(is_needed_row))
        )

    def close(self) -> None:
        """Delete the temporary file."""
        self._file.close()
        self._get_block.cache_clear()

    def _write_cells(self, rows: Ints, columns: Ints, counts: Floats) -> None:
        cells = np.empty(len(rows), _CELL_DTYPE)
        blocks = (rows // _BLOCK_ROW_COUNT).astype(np.uint16)
        order = np.argsort(blocks, kind="stable")
        cells["row"] = rows[order] % _BLOCK_ROW_COUNT
        cells["column"] = columns[order]
        cells["count"] = counts[order]
        bounds = np.searchsorted(blocks[order], np.arange(len(self.weights) // _BLOCK_ROW_COUNT + 2))
        self._offsets.append(self._file.tell() + bounds * _CELL_DTYPE.itemsize)
        self._file.write(cells.tobytes())

    def _read_block(self, block: int) -> tuple[Ints, Array, Array]:
        pieces = []
        for offsets in self._offsets:
            self._file.seek(offsets[block])
            pieces.append(self._file.read(offsets[block + 1] - offsets[block]))
        cells = np.frombuffer(b"".join(pieces), _CELL_DTYPE)
        order = np.argsort(cells["row"], kind="stable")
        bounds = np.searchsorted(cells["row"][order], np.arange(_BLOCK_ROW_COUNT + 1))
        return bounds, cells["column"][order], cells["count"][order]

    def read_row(self, row: int) -> tuple[Ints, Floats]:
        """Return the valid bins that have contacts with bin `row`, unsorted, and their raw counts."""
        bounds, columns, counts = self._get_block(row // _BLOCK_ROW_COUNT)
        cells = slice(bounds[row % _BLOCK_ROW_COUNT], bounds[row % _BLOCK_ROW_COUNT + 1])
        return columns[cells].astype(np.int64), counts[cells].astype(np.float64)

    def compute_expected(self, row: int, columns: Ints) -> Floats:
        """Return the raw counts expected between bin `row` and the bins `columns`; NaN where undefined."""
        return np.asarray(self.decay[np.abs(columns - row)] / (self.weights[row] * self.weights[columns]))


def _is_inverted(weights: Floats, coverage: Floats) -> bool:
    """Return whether the weights clearly rise with coverage. Balancing weights fall with it."""
    logs = np.log([weights[coverage > 0], coverage[coverage > 0]])
    return bool(logs.shape[1] >= 30 and logs.std(axis=1).min() > 1e-6 and np.corrcoef(logs)[0, 1] > 0.6)


def require_balancing_direction(contacts: ContactMap, chrom: str, balance: Balance, coverage: Floats) -> None:
    """Raise `InputError` if weights whose direction was inferred from their name unbalance the map.

    `coverage` has shape (bin_count,): each bin's raw count with the valid bins, and 0 for a missing bin.
    """
    if balance.reverse and _is_inverted(_pad_with_nan(balance.weights, len(coverage)), coverage):
        problem = f"its weights make the bins of {chrom} more uneven, so their direction is reversed."
        raise InputError.from_location(
            contacts.location, None, f"{problem} Pass --normalization {balance.reverse}."
        )


def _pad_with_nan(values: Floats, size: int) -> Floats:
    return np.concatenate([values[:size], np.full(max(size - len(values), 0), np.nan)])
