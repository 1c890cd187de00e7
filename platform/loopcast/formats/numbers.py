"""Parsing columns of numbers in the notations of R, pandas and spreadsheets."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from loopcast.core.types import Floats, Mask

MISSING = ("", ".", "na", "n/a", "#n/a", "nan", "null", "none", "<na>")
_STANDARD_NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf(inity)?)$"
_SPACE_LIKE_MARKS = "[ '_\u00a0\u2009\u202f\u2019]"


def match_cells(cells: pa.Array, pattern: str) -> Mask:
    """Return whether the regular expression `pattern` occurs in each cell; False for a null cell."""
    return np.asarray(pc.match_substring_regex(cells, pattern).fill_null(False))


def _is_thousands_mark(cells: pa.Array, mark: str) -> bool:
    """Return whether `mark` occurs in the column, and only between groups of three digits."""
    fraction = r"(,\d+)?" if mark == r"\." else r"(\.\d+)?"
    is_grouped = match_cells(cells, rf"^[+-]?[1-9]\d{{0,2}}({mark}\d{{3}})+{fraction}$")
    return bool(is_grouped.any() and (is_grouped == match_cells(cells, mark)).all())


def _normalize_notation(cells: pa.Array, whole: bool, decimal_comma: bool) -> pa.Array:
    """Remove thousands marks and use a decimal point. The entire column decides each mark's role."""
    cells = pc.replace_substring(cells, "\u2212", "-")
    if _is_thousands_mark(cells, _SPACE_LIKE_MARKS):
        cells = pc.replace_substring_regex(cells, _SPACE_LIKE_MARKS, "")
    if _is_thousands_mark(cells, r"\.") and (
        match_cells(cells, r"\..*[.,]").any() or (whole and decimal_comma)
    ):
        cells = pc.replace_substring(cells, ".", "")
    elif _is_thousands_mark(cells, ",") and (
        whole or not decimal_comma or match_cells(cells, ",.*[.,]").any()
    ):
        cells = pc.replace_substring(cells, ",", "")
    return pc.replace_substring(cells, ",", ".")


def parse_numbers(cells: pa.Array, *, whole: bool, decimal_comma: bool) -> tuple[Floats, Mask]:
    """Parse a column of text cells.

    Parameters
    ----------
    cells : string array, shape (row_count,)
    whole : the column should hold integers
    decimal_comma : the file's locale writes 0,05. With `whole`, it decides what `1,234` and `1.234` mean.

    Returns
    -------
    values : float64 array, shape (row_count,), NaN where a cell is no number
    is_invalid : mask of the cells that are neither numbers nor one of `MISSING`
    """
    if not (whole and decimal_comma):
        try:
            return np.asarray(pc.cast(cells, pa.float64())), np.zeros(len(cells), np.bool_)
        except pa.ArrowInvalid:
            pass
    cells = cells.fill_null("")
    if match_cells(cells, r"[^\w.+-]|_|\..*\.").any() or (whole and decimal_comma):
        cells = _normalize_notation(cells, whole, decimal_comma)
    is_valid = match_cells(cells, _STANDARD_NUMBER)
    is_missing = np.asarray(pc.is_in(pc.utf8_lower(cells), pa.array(MISSING, cells.type)))
    return np.asarray(pc.cast(pc.if_else(is_valid, cells, None), pa.float64())), ~is_valid & ~is_missing
