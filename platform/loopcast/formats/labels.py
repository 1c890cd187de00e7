"""Reading a column of binary labels."""

import numpy as np

from loopcast.core.types import Ints
from loopcast.formats.tables import Table

_POSITIVE = r"(?i)\+?1([.,]0+)?(e\+?0+)?|\+|true|t|yes|y|pos|positive"
_NEGATIVE = r"(?i)(0|-1)([.,]0+)?(e\+?0+)?|-|false|f|no|n|neg|negative"
LABEL = f"{_POSITIVE}|{_NEGATIVE}"


def read_labels(table: Table, column: int) -> Ints:
    """Return 1 or 0 for each row as int8, from 1/0, +1/-1, true/false or a similar spelling."""
    table.require_width(column + 1)
    table.reject_rows(~table.match_pattern(column, LABEL), column, "is not a label. Write 1 or 0.")
    return table.match_pattern(column, _POSITIVE).astype(np.int8)
