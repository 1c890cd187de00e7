"""Writing tables of results as TSV, CSV or JSON."""

import io
import json
from collections.abc import Callable, Iterator
from typing import IO, Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from loopcast.formats.files import create_file

type Format = Literal["tsv", "csv", "json"]
_SEPARATORS = {"tsv": "\t", "csv": ","}
_BLOCK_ROW_COUNT = 100_000
_TEXT = pa.string()
_FORMULA = r"^\s*[=@]|^\s*[+-].*[^\d.eE+-]|^[+-].*\d[+-]|^[\t\r]"


def _to_json_value(value: Any) -> Any:
    """Convert a value of any type to one that JSON can hold."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_to_json_value(item) for item in value]
    if pd.isna(value) or (isinstance(value, float) and np.isinf(value)):
        return None
    return value if isinstance(value, str | int | float) else str(value)


def _transform_matching_cells(cells: pa.Array, pattern: str, transform: Callable[[str], str]) -> pa.Array:
    is_match = pc.match_substring_regex(cells, pattern).fill_null(False)
    replacements = pa.array(map(transform, cells.filter(is_match).to_pylist()), _TEXT)
    return pc.replace_with_mask(cells, is_match, replacements)


def _to_arrow(column: pd.Series) -> pa.Array:
    cells = pa.array(column, from_pandas=True)
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells


def _is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "iufb"


def _iter_column_blocks(table: pd.DataFrame) -> Iterator[list[pd.Series]]:
    for start in range(0, len(table), _BLOCK_ROW_COUNT):
        yield [column for _, column in table.iloc[start : start + _BLOCK_ROW_COUNT].items()]


def _format_json_cells(column: pd.Series) -> pa.Array:
    if _is_numeric(column):
        cells = _to_arrow(column)
        if column.dtype.kind == "f":
            cells = pc.if_else(pc.is_finite(cells), cells, None)
        return cells.cast(_TEXT).fill_null("null")
    if not isinstance(column.dtype, pd.StringDtype):
        return pa.array([json.dumps(_to_json_value(value)) for value in column], _TEXT)
    cells = _to_arrow(column).cast(_TEXT)
    escaped = _transform_matching_cells(cells, r'[^ -~]|["\\]', lambda text: json.dumps(text)[1:-1])
    return pc.binary_join_element_wise('"', escaped, '"', "").fill_null("null")


def _iter_json_blocks(table: pd.DataFrame) -> Iterator[str]:
    """Yield a list of row objects. `DataFrame.to_json` would round numbers to 15 digits."""
    keys = [f"{', ' if index else '{'}{json.dumps(str(name))}: " for index, name in enumerate(table.columns)]
    yield "["
    for block_index, columns in enumerate(_iter_column_blocks(table)):
        members = zip(keys, map(_format_json_cells, columns), strict=True)
        rows = pc.binary_join_element_wise(*(part for member in members for part in member), "}", "")
        yield (",\n " if block_index else "") + ",\n ".join(rows.to_pylist())
    yield "]\n"


def _format_text_cells(column: pd.Series, spreadsheet: bool) -> pa.Array:
    if _is_numeric(column):
        return _to_arrow(column).cast(_TEXT)
    if isinstance(column.dtype, pd.StringDtype):
        cells = _to_arrow(column).cast(_TEXT)
    else:
        values = map(_to_json_value, column)
        texts = [value if value is None or isinstance(value, str) else json.dumps(value) for value in values]
        cells = pa.array(texts, _TEXT)
    return _transform_matching_cells(cells, _FORMULA, "'{}".format) if spreadsheet else cells


def iter_text_rows(table: pd.DataFrame, separator: str = "\t", *, spreadsheet: bool = False) -> Iterator[str]:
    """Yield a table's rows, without a header, in blocks of complete lines. See `write_table`.

    pyarrow is much the faster writer, but quotes all text or none. pandas writes a block that needs quotes.
    """
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter=separator, quoting_style="none")
    for columns in _iter_column_blocks(table):
        block = pa.table(
            {str(i): _format_text_cells(column, spreadsheet) for i, column in enumerate(columns)}
        )
        buffer = io.BytesIO()
        try:
            pyarrow.csv.write_csv(block, buffer, options)
            yield buffer.getvalue().decode()
        except pa.ArrowInvalid:
            yield block.to_pandas().to_csv(sep=separator, header=False, index=False, lineterminator="\n")


def write_tsv(location: str, table: pd.DataFrame) -> None:
    """Write `table`, with its header, to a new tab-separated file at `location`."""
    with create_file(location) as stream, io.TextIOWrapper(stream, "utf-8", newline="") as text_stream:
        write_table(table, text_stream, "tsv")


def write_table(table: pd.DataFrame, stream: IO[str], format: Format, *, spreadsheet: bool = False) -> None:
    """Write a table with its header, and with numbers at full precision.

    Parameters
    ----------
    table : its index is not written. A missing value becomes an empty cell, or null in JSON.
    stream : a text stream that does not translate line ends
    format : JSON is a list of row objects
    spreadsheet : put an apostrophe before text that a spreadsheet would evaluate as a formula
    """
    if format == "json":
        stream.writelines(_iter_json_blocks(table))
    elif len(table.columns):
        header = pd.DataFrame([[str(name) for name in table.columns]], dtype="str")
        for rows in (header, table):
            stream.writelines(iter_text_rows(rows, _SEPARATORS[format], spreadsheet=spreadsheet))
