"""A store: the runs in a directory or under an S3 prefix."""

from __future__ import annotations  # so that inspect.signature needs no names imported only for types

import json
import logging
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

import pyarrow as pa

from loopcast.core.chromosomes import format_name_list
from loopcast.core.errors import InputError
from loopcast.core.limits import MAX_NAME_BYTES
from loopcast.store import parquet
from loopcast.store.directory import REQUEST_CONCURRENCY, Directory
from loopcast.store.run import Run
from loopcast.store.schemas import RUNS, TABLES, get_projection
from loopcast.store.status import RunStatus, make_damaged_status, read_run_status, require_finished

if TYPE_CHECKING:
    import pandas as pd

_LOGGER = logging.getLogger(__name__)


class Store:
    """The runs in a directory or under an S3 prefix.

    Parameters
    ----------
    location : str or path, optional
        A directory or an s3:// URL. The default is $LOOPCAST_STORE, else ./loopcast-store.
    """

    def __init__(self, location: str | os.PathLike[str] | None = None) -> None:
        self.directory = Directory.from_location(
            os.fspath(location or os.environ.get("LOOPCAST_STORE") or "loopcast-store")
        )

    def __repr__(self) -> str:
        return f"Store({self.directory.url!r})"

    def locate_run(self, name: str) -> Run:
        """Return the run `name` without checking that it exists."""
        if not name.strip(".") or len(name.encode(errors="replace")) > MAX_NAME_BYTES:
            raise InputError(f"{name!r} is not a run's name. See `loopcast runs`.")
        return Run(name, self.directory / "runs" / quote(name, safe=""))

    def run(self, name: str) -> Run:
        """Return the finished run `name`. Raises InputError if it is absent, unfinished or unreadable."""
        status = read_run_status(self.locate_run(name))
        if status is None:
            others = [unquote(directory) for directory in (self.directory / "runs").list_names()]
            remedy = (
                f"Choose from {format_name_list(others, 10)}." if others else "It is empty: check --store."
            )
            raise InputError(f"{self.directory.url} has no run {name!r}. {remedy}")
        return require_finished(status)

    def runs(self) -> pd.DataFrame:
        """Return the `runs` table: a row for each run, whatever its state, oldest first."""
        return _build_runs_table(self._read_statuses()).to_pandas()

    def query(self, sql: str, max_row_count: int | None = None) -> pd.DataFrame:
        """Run one SELECT over the tables of all finished runs.

        Runs that are damaged or of a newer format are left out, and a warning is logged for each.

        Parameters
        ----------
        sql : str
        max_row_count : int, optional
            The maximum number of rows to return.
        """
        from loopcast.store.sql import run_select

        statuses = self._read_statuses()
        try:
            result = run_select(sql, self._open_tables(statuses), max_row_count)
        except Exception as error:
            if isinstance(error, InputError) and "parquet" not in str(error).lower():
                raise
            # A corrupt file of the recorded size shows only when it is read.
            verified_statuses = [_verify_tables(status) for status in statuses]
            if verified_statuses == statuses:
                raise
            statuses = verified_statuses
            result = run_select(sql, self._open_tables(statuses), max_row_count)
        for status in statuses:
            if status.is_unreadable:
                _LOGGER.warning("The query leaves out the run %r. %s", status.run.name, status.error)
        return result

    def _read_statuses(self) -> list[RunStatus]:
        directory = self.directory / "runs"
        runs = [Run(unquote(name), directory / name) for name in directory.list_names()]
        statuses = [status for status in _map_concurrently(read_run_status, runs) if status]
        return sorted(statuses, key=lambda status: status.manifest.created if status.manifest else 0.0)

    def _open_tables(self, statuses: list[RunStatus]) -> dict[str, object]:
        """Return every table as an Arrow dataset, which reads no file until it is scanned."""
        tables = {"runs": _build_runs_table(statuses)}
        for table_name, schema in TABLES.items():
            run_names = {
                path: status.run.name for status in statuses for path in _list_parts(status, table_name)
            }
            dataset = parquet.open_dataset(self.directory, run_names, schema)
            tables[table_name] = dataset
            if table_name == "verdicts":  # only this table has derived columns; a scanner loses pushdown
                tables[table_name] = dataset.scanner(columns=get_projection(table_name, dataset.schema.names))
        return tables


def _map_concurrently[T, R](function: Callable[[T], R], items: list[T]) -> list[R]:
    with ThreadPoolExecutor(REQUEST_CONCURRENCY) as pool:
        return list(pool.map(function, items))


def _list_parts(status: RunStatus, table_name: str) -> list[str]:
    """Return the paths of a table's files that queries may read."""
    if status.state != "finished" or status.manifest is None:
        return []
    return status.run.get_table_paths(table_name, status.manifest.tables.get(table_name, []))


def _verify_tables(status: RunStatus) -> RunStatus:
    for table_name in TABLES:
        for path in _list_parts(status, table_name):
            if not parquet.has_valid_footer(status.run.directory, path):
                return make_damaged_status(status.run, status.manifest, f"{path} is not valid Parquet")
    return status


def _build_runs_table(statuses: list[RunStatus]) -> pa.Table:
    return pa.Table.from_pylist(_map_concurrently(_build_runs_row, statuses), RUNS)


def _build_runs_row(status: RunStatus) -> dict[str, object]:
    row: dict[str, object] = {"run": status.run.name, "state": status.state, "error": status.error}
    manifest = status.manifest
    if manifest is None:
        return row | {"kind": "", "version": "", "progress": "", "spec": "{}"}
    row["kind"] = manifest.kind
    row["created"] = int(manifest.created)
    row["version"] = manifest.version
    row["progress"] = manifest.progress
    row["spec"] = json.dumps(manifest.spec)
    staged = read_run_status(status.run.replacement) if status.state == "finished" else None
    if staged and staged.manifest:
        row["progress"] = f"replacement {staged.state}: {staged.manifest.progress}".removesuffix(": ")
        row["error"] = staged.error
    return row
