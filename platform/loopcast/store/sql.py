"""Users' SQL, which can read the given tables and nothing else."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import duckdb

from loopcast.core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_QUERY_KEYWORDS = (b"select", b"from", b"with", b"pivot", b"describe", b"summarize", b"(")
_LOCKDOWN_SQL = (
    "SET python_enable_replacements=false; SET enable_external_access=false; SET lock_configuration=true"
)


def run_select(sql: str, tables: Mapping[str, object], max_row_count: int | None = None) -> pd.DataFrame:
    """Run the one query `sql` over `tables`, Arrow data by name, and return up to `max_row_count` rows."""
    config: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "temp_directory": "",
    }
    with duckdb.connect(config=config) as connection:
        for name, table in tables.items():
            connection.register(name, table)
        connection.execute("SET enable_progress_bar=false")
        connection.execute(_LOCKDOWN_SQL)
        try:
            if not _is_single_query(connection.extract_statements(sql)):
                raise InputError("A query is one SELECT statement. It cannot change the store.")
            if max_row_count is None:
                return connection.execute(sql).df()
            return connection.sql(_strip_semicolon(sql)).limit(max_row_count).df()
        except duckdb.PermissionException:
            raise InputError(f"A query reads only the store's tables: {', '.join(tables)}.") from None
        except (duckdb.ProgrammingError, duckdb.DataError, duckdb.NotSupportedError) as error:
            raise InputError(
                f"{error}\nThe tables are {', '.join(tables)}; try `describe summary`."
            ) from None


def _is_single_query(statements: Sequence[duckdb.Statement]) -> bool:
    """Accept one SELECT. DuckDB types a query with PIVOT as MULTI, since it first creates a type."""
    if len(statements) != 1:
        return False
    (statement,) = statements
    if statement.type == duckdb.StatementType.MULTI:
        tokens = duckdb.tokenize(statement.query)
        start = next(start for start, kind in tokens if kind != duckdb.token_type.comment)
        return statement.query.encode()[start:].lower().startswith(_QUERY_KEYWORDS)
    return statement.type == duckdb.StatementType.SELECT


def _strip_semicolon(sql: str) -> str:
    """Remove the final semicolon, which DuckDB cannot nest in a LIMIT if a comment follows it."""
    text = sql.encode()
    last = max(start for start, kind in duckdb.tokenize(sql) if kind != duckdb.token_type.comment)
    return text[:last].decode() if text[last:].startswith(b";") else sql
