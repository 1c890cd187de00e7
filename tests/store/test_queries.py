import json
import os
import re
import shutil
from pathlib import Path

import pytest

import loopcast
from loopcast.store.examples import load_example_queries
from loopcast.store.schemas import RUNS, TABLES
from support.cli import run_cli as command


@pytest.fixture(scope="module")
def full_store(locus_run, simulated, store):
    shared = {"genome": simulated.genome, "store": store, "engine": "inline"}
    loopcast.run(loopcast.ScanJob(run="demo", name="scan-for-queries", **shared), quiet=True)
    noted = loopcast.LocusJob(loops=simulated.peaks, candidates=simulated.fragments, model="nac-nb", **shared)
    loopcast.run(noted, quiet=True)
    return loopcast.Store(store)


@pytest.mark.parametrize("title", load_example_queries())
def test_every_example_query_answers(full_store, title):
    assert len(full_store.query(load_example_queries()[title]))


def test_every_table_and_column_is_documented():
    text = (Path(__file__).parents[2] / "storage/tables.md").read_text()
    sections = dict(re.findall(r"(?ms)^## `(\w+)`\n(.*?)(?=^## |\Z)", text))
    for name, schema in {"runs": RUNS, **TABLES}.items():
        assert all(f"`{column}`" in sections[name] for column in schema.names if not column[-1].isdigit()), (
            name
        )


@pytest.mark.parametrize(
    "sql",
    [
        "drop view summary",
        "select 1; select 2",
        "copy summary to '{path}'",
        "select * from read_text('{path}')",
        "select * from nowhere",
        "selct 1",
    ],
)
def test_a_query_reads_the_tables_and_nothing_else(store, tmp_path, sql):
    (tmp_path / "file").write_text("private")
    result = command("query", sql.format(path=tmp_path / "file"), "--store", store)
    assert (result.code, result.out, (tmp_path / "file").read_text()) == (2, "", "private")


@pytest.fixture
def make_altered_store(locus_run, tmp_path):
    def copy_with_changes(**changes):
        path = Path(shutil.copytree(locus_run.directory.url, tmp_path / "runs/demo")) / "run.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | changes))
        os.utime(path, (0, 0))
        return loopcast.Store(tmp_path)

    return copy_with_changes


def test_a_run_whose_driver_died_is_interrupted_and_shows_no_rows(make_altered_store):
    store = make_altered_store(state="running", updated=0)
    assert store.query("select state from runs")["state"].tolist() == ["interrupted"]
    assert store.query("select * from summary").empty
    with pytest.raises(loopcast.InputError, match="again to resume"):
        store.run("demo")


def test_a_newer_format_is_refused_with_both_versions(make_altered_store):
    with pytest.raises(loopcast.InputError, match=r"has format 99.*up to \d\. Upgrade"):
        make_altered_store(format_version=99).run("demo")


def test_limited_query_may_end_in_a_comment(store):
    assert len(loopcast.Store(store).query("select 'é;' from range(9); -- all", max_row_count=2)) == 2


def test_overlong_run_name_is_an_input_error(store):
    with pytest.raises(loopcast.InputError, match="not a run's name"):
        loopcast.Store(store).run("x" * 300)
