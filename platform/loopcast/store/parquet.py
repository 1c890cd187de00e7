"""Reading and writing Parquet files."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from pyarrow.fs import FSSpecHandler, LocalFileSystem, PyFileSystem

from loopcast.store.directory import Directory
from loopcast.store.errors import is_outage

if TYPE_CHECKING:
    import pandas as pd

_ROW_GROUP_SIZE = 250_000


def write_frame(
    directory: Directory, name: str, frame: pd.DataFrame, schema: pa.Schema | None = None
) -> None:
    """Write `frame` to the file `name`. With `schema`, other columns are dropped, and absent ones null."""
    if schema is None:
        table = pa.Table.from_pandas(frame, preserve_index=False)
    else:
        table = pa.table([_convert_column(frame, column) for column in schema], schema=schema)
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="zstd", row_group_size=_ROW_GROUP_SIZE)
    directory.write(name, sink.getvalue().to_pybytes())


def _convert_column(frame: pd.DataFrame, column: pa.Field) -> Any:
    if column.name not in frame:
        return pa.nulls(len(frame), column.type)
    return pa.array(frame[column.name], from_pandas=True).cast(column.type)


def read_frame(directory: Directory, name: str) -> pd.DataFrame:
    return pq.read_table(pa.BufferReader(directory.read(name))).to_pandas()


class _DirectOpenHandler(FSSpecHandler):  # type: ignore[misc]
    """Opens files that are known to exist, without a request to check that first."""

    def open_input_file(self, path: str) -> pa.PythonFile:
        return pa.PythonFile(self.fs.open(path, "rb"), mode="r")


def open_dataset(directory: Directory, runs: Mapping[str, str], schema: pa.Schema) -> ds.Dataset:
    """Open the files of one table as a lazy dataset with an added `run` column.

    Parameters
    ----------
    directory : Directory
        Any directory on the files' file system.
    runs : mapping
        The run's name for each file path. A filter on `run` skips the other runs' files.
    schema : pyarrow.Schema
        The table's stored columns. Those that a file lacks are null.
    """
    filesystem = LocalFileSystem() if directory.is_local else PyFileSystem(_DirectOpenHandler(directory.fs))
    return ds.FileSystemDataset.from_paths(
        list(runs),
        schema=schema.insert(0, pa.field("run", pa.string())),
        format=ds.ParquetFileFormat(),
        filesystem=filesystem,
        partitions=[ds.field("run") == run for run in runs.values()],
    )


def has_valid_footer(directory: Directory, path: str) -> bool:
    """Return whether the file at `path`, on the file system of `directory`, has readable Parquet metadata."""
    with directory.fs.open(path, "rb") as stream:
        try:
            pq.read_metadata(stream)
        except (pa.ArrowInvalid, OSError) as error:
            if is_outage(error):
                raise
            return False
    return True


def select_rows(
    source: ds.Dataset, columns: list[str] | dict[str, ds.Expression], equal: Mapping[str, Any]
) -> pd.DataFrame:
    """Read the rows of `source` that match `equal`.

    Parameters
    ----------
    source : pyarrow.dataset.Dataset
    columns : list of str, or dict
        The columns to return, or an expression for each.
    equal : mapping
        For each filtered column, its required value or a list of allowed values.
    """
    row_filter = ds.scalar(True)
    for column, value in equal.items():
        values = pa.array(value if isinstance(value, list) else [value], source.schema.field(column).type)
        expression = columns.get(column) if isinstance(columns, dict) else None
        row_filter &= (ds.field(column) if expression is None else expression).isin(values)
    return source.to_table(columns=columns, filter=row_filter).to_pandas()
