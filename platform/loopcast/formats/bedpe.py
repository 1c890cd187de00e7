"""Writing BEDPE and TSV files from tables that arrive in parts."""

from collections.abc import Iterable

import pandas as pd

from loopcast.core.intervals import PAIR_COLUMNS, order_left_first
from loopcast.formats.files import create_file
from loopcast.formats.results import iter_text_rows

_EMPTY_FIELD = "."
# pandas would match `\s` in Python, row by row, but passes this equivalent class to Arrow.
_WHITESPACE_PATTERN = f"[{''.join(filter(str.isspace, map(chr, range(0x3001))))}]"


def to_bedpe_rows(pairs: pd.DataFrame) -> pd.DataFrame:
    """Return the columns of BEDPE, with the left anchor first.

    Parameters
    ----------
    pairs : DataFrame with chrom1 ... end2, name and score, and perhaps strand1 and strand2. Any of
        log_odds, genes1 and genes2 follow those ten columns.
    """
    columns = [*PAIR_COLUMNS, "name", "score", "strand1", "strand2"]
    columns += [column for column in ("log_odds", "genes1", "genes2") if column in pairs]
    rows = order_left_first(pairs).reindex(columns=columns)
    is_swapped = (rows[PAIR_COLUMNS] != pairs[PAIR_COLUMNS]).any(axis=1)
    rows["name"] = _format_text(rows["name"])
    for first, second in (("strand1", "strand2"), ("genes1", "genes2")):
        if first in rows:
            first_values = _format_text(rows[first])
            second_values = _format_text(rows[second])
            rows[first] = first_values.mask(is_swapped, second_values)
            rows[second] = second_values.mask(is_swapped, first_values)
    rows[["start1", "start2"]] = rows[["start1", "start2"]].clip(lower=0)
    return rows


def write_tsv_parts(location: str, parts: Iterable[pd.DataFrame], *, header: bool = True) -> int:
    """Write tables with equal columns as one tab-separated file, and return the number of rows."""
    row_count = 0
    with create_file(location) as stream:
        for number, part in enumerate(parts):
            if header and number == 0:
                stream.write(("\t".join(part.columns) + "\n").encode())
            stream.writelines(block.encode() for block in iter_text_rows(part))
            row_count += len(part)
    return row_count


def _format_text(values: pd.Series) -> pd.Series:
    return values.astype("str").str.replace(_WHITESPACE_PATTERN, "_", regex=True).fillna(_EMPTY_FIELD)
