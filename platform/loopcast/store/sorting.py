"""External sorting of tables that do not fit in memory."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import duckdb
import pandas as pd
import pyarrow as pa

_MEMORY_LIMIT = "400MB"
_ROWS_PER_BATCH = 100_000


def iter_sorted_frames(frames: Iterable[pd.DataFrame], columns: Sequence[str]) -> Iterator[pd.DataFrame]:
    """Yield the rows of `frames`, which share their columns and types, in batches sorted by `columns`."""
    tables = (pa.Table.from_pandas(frame, preserve_index=False) for frame in frames if len(frame))
    first_table = next(tables, None)
    if first_table is None:
        return
    schema = first_table.schema
    batches = (batch for table in chain([first_table], tables) for batch in table.cast(schema).to_batches())
    with tempfile.TemporaryDirectory() as spill_directory:
        config = {"temp_directory": spill_directory, "memory_limit": _MEMORY_LIMIT, "threads": "1"}
        with duckdb.connect(config=dict(config)) as connection:
            connection.execute("SET enable_progress_bar=false")
            relation = connection.from_arrow(pa.RecordBatchReader.from_batches(schema, batches))
            for batch in relation.sort(*columns).to_arrow_reader(_ROWS_PER_BATCH):
                yield batch.to_pandas()
