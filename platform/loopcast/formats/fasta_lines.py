"""Vectorized encoding of evenly wrapped FASTA lines that hold only A, C, G, T and N."""

import numpy as np

from loopcast.core.jit import jit
from loopcast.core.sequences import N
from loopcast.core.types import Array, Codes
from loopcast.formats.fasta import UPPER_CASE_MASK

_OTHER_CODE = 8
_A, _C, _G, _T, _N = b"ACGTN"


@jit()
def _encode_bytes(text: Array, out: Codes) -> None:
    for i in range(len(text)):
        letter = np.uint8(text[i] & UPPER_CASE_MASK)
        code = np.uint8(N if letter == _N else _OTHER_CODE)
        code = np.uint8(0) if letter == _A else code
        code = np.uint8(1) if letter == _C else code
        code = np.uint8(2) if letter == _G else code
        out[i] = np.uint8(3) if letter == _T else code


def encode_wrapped_lines(text: bytes, first_column: int, line_bases: int, line_bytes: int) -> Codes | None:
    """Encode `text`, which starts and ends with a base; None if it has another letter or line width.

    Parameters
    ----------
    first_column : the position of the first base in its line
    line_bases, line_bytes : the length of a whole line, without and with its line end
    """
    characters = np.frombuffer(text, np.uint8)
    for column, expected in zip(range(line_bytes - 1, line_bases - 1, -1), b"\n\r", strict=False):
        if (characters[column - first_column :: line_bytes] != expected).any():
            return None
    codes = np.empty(len(text), np.uint8)
    _encode_bytes(characters, codes)
    head, rest = codes[: line_bases - first_column], codes[line_bytes - first_column :]
    whole_lines, tail = np.split(rest, [len(rest) // line_bytes * line_bytes])
    codes = np.concatenate([head, whole_lines.reshape(-1, line_bytes)[:, :line_bases], tail], axis=None)
    return codes if codes.max(initial=0) < _OTHER_CODE else None
