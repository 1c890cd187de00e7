"""The line patterns of motif formats, and recognition of a motif file from its lines."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from loopcast.core.sequences import BASES
from loopcast.core.types import Floats

_NUMBERS = r"(?:[\s,]*+(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?+(?![\d.]))++"
MATRIX_ROW = re.compile(rf"(?:(?P<base>[ACGTacgt])\s*[:|]?)?\s*\[?(?P<numbers>{_NUMBERS})[\s,]*\]?")
BASE_COLUMN_HEADER = re.compile(r"(?i)(?:(?P<index>pos|p[o0])[\s,]+)?(?P<bases>(?:[ACGT][\s,]+){3}[ACGT])")
_SUM_TOLERANCE = 0.02  # of the largest sum; allows for rounded probabilities


def parse_row_numbers(row: re.Match[str]) -> list[float]:
    """Return the numbers of a `MATRIX_ROW` match."""
    return [float(number) for number in row["numbers"].replace(",", " ").split()]


def has_equal_row_sums(matrix: Floats) -> bool:
    """Return whether all rows of a 2-D array have one sum, as the positions of a motif do."""
    sums = matrix.sum(axis=1)
    return bool(np.ptp(sums) <= _SUM_TOLERANCE * sums.max())


def is_meme_text(lines: Sequence[str]) -> bool:
    """Return whether stripped lines are in MEME's text format."""
    return any(line.startswith(("MEME version", "MOTIF ", "MOTIF\t")) for line in lines)


def is_transfac_text(lines: Sequence[str]) -> bool:
    """Return whether stripped lines are in TRANSFAC's format."""
    return any(line.startswith(("P0", "PO")) and BASE_COLUMN_HEADER.fullmatch(line) for line in lines)


def _is_bare_matrix(lines: Sequence[str]) -> bool:
    """Return whether lines without a header are four rows of bases, or four columns of probabilities."""
    rows = [row for line in lines[:100] if (row := MATRIX_ROW.fullmatch(line))]
    if len(rows) < len(lines):
        return False
    if sorted((row["base"] or "").upper() for row in rows) == list(BASES):
        return True
    numbers = [parse_row_numbers(row) for row in rows]
    if len({len(row) for row in numbers}) > 1:
        return False
    matrix = np.array(numbers)
    if len(matrix) == 4 and matrix.shape[1] >= 4 and has_equal_row_sums(matrix.T):
        return True
    return matrix.shape[1] == 4 and bool(np.allclose(matrix.sum(axis=1), 1, atol=_SUM_TOLERANCE))


def is_motif_text(lines: Sequence[str]) -> bool:
    """Return whether a file's stripped lines, without blanks and comments, hold motifs."""
    if is_meme_text(lines):
        return True
    for line, next_line in pairwise(lines[:100]):
        if BASE_COLUMN_HEADER.fullmatch(line) and re.match(r"[\d.]", next_line):
            return True
    if lines[0].startswith(">"):
        first_row = "".join(lines[1:2]).replace("-", "")  # the reader explains that log-odds are no counts
        return MATRIX_ROW.fullmatch(first_row) is not None
    return _is_bare_matrix(lines)
