"""Execution of clients' SQL within the server's limits."""

import io
import json
from functools import partial

import numpy as np
import pandas as pd

from loopcast.core.errors import InputError
from loopcast.formats.results import Format, write_table
from loopcast.store.store import Store
from loopcast.web.request_limits import Limits
from loopcast.web.subprocess_limits import run_with_limits

_REMEDY = "Narrow it, or use `loopcast query`."


def run_query(store_url: str, sql: str, format: Format, max_rows: int | None, limits: Limits) -> bytes:
    """Run one SELECT in a subprocess, and return its encoded result.

    JSON holds `columns`, `rows` and `truncated`, and is cut to `max_rows` or the server's limit. TSV and CSV
    cannot mark truncation, so a longer result raises `InputError`.
    """
    max_rows = min(max_rows or limits.query_row_count, limits.query_row_count)
    query = partial(_execute_query, store_url, sql, format, max_rows, limits.query_result_bytes)
    return run_with_limits(query, "The query", _REMEDY, limits.query_seconds, limits.query_memory_bytes)


def encode_table(table: pd.DataFrame, format: Format) -> bytes:
    """Encode a table for download, escaping text that a spreadsheet would run as a formula."""
    stream = io.StringIO()
    write_table(table, stream, format, spreadsheet=True)
    return stream.getvalue().encode()


def _execute_query(store_url: str, sql: str, format: Format, max_rows: int, max_bytes: int) -> bytes:
    table = Store(store_url).query(sql, max_row_count=max_rows + 1)
    is_truncated = len(table) > max_rows
    if is_truncated and format != "json":
        raise InputError(f"The result exceeds the limit of {max_rows:,} rows. {_REMEDY}")
    table = table.head(max_rows)
    content = encode_table(_replace_infinities(table) if format == "json" else table, format)
    if len(content) > max_bytes:
        raise InputError(f"The result exceeds the limit of {max_bytes / 1e6:g} MB. {_REMEDY}")
    if format != "json":
        return content
    metadata = json.dumps({"columns": list(table.columns), "truncated": is_truncated})
    return b'%s, "rows": %s}' % (metadata.removesuffix("}").encode(), content)


def _replace_infinities(table: pd.DataFrame) -> pd.DataFrame:
    """Replace infinite values by strings, since JSON has no number for them."""
    names = {np.inf: "Infinity", -np.inf: "-Infinity"}
    return table.replace(dict.fromkeys(table.select_dtypes("floating").columns, names))
