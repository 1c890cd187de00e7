"""Reading a scan's `scores` one part at a time, and what a scan keeps about its source run."""

import json
from collections.abc import Iterator, Sequence

import pandas as pd

from loopcast.core.intervals import PAIR_COLUMNS
from loopcast.core.samples import PAIR_TASK
from loopcast.core.splits import sort_splits
from loopcast.runs.map_run import has_stored_map
from loopcast.store import parquet
from loopcast.store.run import Run
from loopcast.store.schemas import TABLES

_RANKING_COLUMNS = ["probability", "score"]
_SOURCE_FILE_NAME = "source.json"
_SOURCE_VERDICT_KEYS = ["model", "split", "metric", "value", "control_value", "verdict"]


def write_source_verdicts(scan: Run, source: Run, models: Sequence[str]) -> None:
    """Save the verdicts of `models` on the primary split of `source`, which may be replaced later."""
    verdicts = source.table("verdicts", _SOURCE_VERDICT_KEYS, model=list(models))
    verdicts = verdicts[verdicts["split"].isin(sort_splits(verdicts["split"].unique())[:1])]
    scan.directory.write_json(_SOURCE_FILE_NAME, {"verdicts": json.loads(verdicts.to_json(orient="records"))})


def read_source_verdicts(scan: Run) -> pd.DataFrame:
    """Return what `write_source_verdicts` saved, indexed by model. A format-1 scan has no rows."""
    has_file = scan.directory.contains(_SOURCE_FILE_NAME)
    rows = scan.directory.read_json(_SOURCE_FILE_NAME)["verdicts"] if has_file else []
    return pd.DataFrame(rows, columns=_SOURCE_VERDICT_KEYS).set_index("model")


def get_source_digest(run: Run) -> str | None:
    """Return the digest of the identity of a scan's training run, or None if `run` is not a scan."""
    identity = run.manifest.identity
    return identity.get(f"the run {identity.get('run')!r}")


def is_loop_scan(run: Run) -> bool:
    """Return whether `run` is a scan with the models of a pair run."""
    return run.manifest.kind == "scan" and PAIR_TASK in run.table("tasks", ["task"])["task"].array


def list_scanned_models(run: Run) -> list[str]:
    """Return a scan's models in the order of its job. Parts are named <model>-<block>-<first row>."""
    return list(run.manifest.spec["model"]) or [run.list_tables()["scores"][0].rsplit("-", 2)[0]]


def iter_scores(run: Run, columns: Sequence[str] | None = None, **equal: object) -> Iterator[pd.DataFrame]:
    """Yield `columns` of each part of `scores`, for the rows whose columns have a given or listed value."""
    schema = TABLES["scores"]
    for path in run.get_table_paths("scores", run.list_tables().get("scores", [])):
        dataset = parquet.open_dataset(run.directory, {path: run.name}, schema)
        table = parquet.select_rows(dataset, list(columns or schema.names), equal)
        yield table.astype({"label": "Int8"}) if "label" in table else table


def read_top_scores(run: Run, row_count: int, **equal: object) -> pd.DataFrame:
    """Return the `row_count` most probable rows of `iter_scores`. Ties go by score, then by position."""
    key = "score" if has_stored_map(run) else "probability"  # a map has no probabilities
    sort_columns = [*_RANKING_COLUMNS, *PAIR_COLUMNS, "model"]
    is_ascending = [column not in _RANKING_COLUMNS for column in sort_columns]
    best = TABLES["scores"].empty_table().to_pandas().astype({"label": "Int8"})
    for part in iter_scores(run, None, **equal):
        part = part.dropna(subset=key)
        if len(best) == row_count:
            part = part[part[key] >= best[key].iloc[-1]]
        if len(part):
            best = pd.concat([best, part.nlargest(row_count, key, keep="all")])
            best = best.sort_values(sort_columns, ascending=is_ascending).head(row_count)
    return best.reset_index(drop=True)


def list_unused_columns(run: Run) -> list[str]:
    """Return the optional columns of `scores` that the options of a scan leave null."""
    spec = run.manifest.spec
    unused = [] if is_loop_scan(run) else ["strand1", "strand2"]
    if has_stored_map(run):
        unused.append("probability")
    if not spec.get("viewpoints"):
        unused.append("name")
    if not spec.get("genes"):
        unused += ["genes1", "genes2"]
    return unused
