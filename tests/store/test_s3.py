"""The commands on a store and inputs in S3, against moto's server."""

import logging
import socket
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import s3fs

from loopcast.core.urls import redact_secrets
from loopcast.store.directory import Directory
from loopcast.store.lease import claim_run
from loopcast.store.manifest import Manifest
from loopcast.store.store import Store
from loopcast.store.uploads import upload_files
from support import s3
from support.cli import run_cli
from support.units import assert_same_tables, write_job_file

STORE = "s3://bucket/a store"


@pytest.fixture(scope="module", autouse=True)
def aws():
    logging.getLogger("werkzeug").disabled = True  # moto's server would log each request
    with s3.start_moto_server("bucket") as settings:
        yield settings


@pytest.fixture(scope="module")
def run(simulated, tmp_path_factory):
    """The demo's locus job, with its job file and inputs in the bucket too."""
    local = Path(simulated.genome).parent
    inputs = Directory("s3://bucket/inputs")
    for file in local.iterdir():
        inputs.upload(file.name, str(file))
    text = write_job_file(simulated, tmp_path_factory.mktemp("job")).read_text()
    inputs.write("job.yaml", text.replace(f"{local}/", "").encode())
    result = run_cli("run", "s3://bucket/inputs/job.yaml", "--store", STORE, "--engine", "inline")
    assert result.code == 0, result.err
    return Store(STORE).run("demo")


def test_a_run_in_s3_equals_a_local_one(run, locus_run):
    assert run.manifest.identity == locus_run.manifest.identity
    assert_same_tables(run, locus_run)


def test_predict_reads_the_model_and_its_inputs_from_s3(run, locus_run, simulated, store):
    inputs = "s3://bucket/inputs"
    remote = run_cli(
        "predict",
        "demo",
        f"{inputs}/loci.bed",
        "--genome",
        f"{inputs}/genome.fa",
        "--task",
        "all",
        "--store",
        STORE,
    )
    local = run_cli(
        "predict", "demo", simulated.loci, "--genome", simulated.genome, "--task", "all", "--store", store
    )
    pd.testing.assert_frame_equal(remote.table, local.table)


def test_no_credential_is_stored(run, aws):
    stored = b"".join(s3.read_directory_contents(Store(STORE).directory).values())
    assert aws["AWS_ACCESS_KEY_ID"].encode() not in stored
    assert aws["AWS_SECRET_ACCESS_KEY"].encode() not in stored


def test_a_query_fetches_only_the_runs_and_columns_that_it_needs(monkeypatch):
    store = Store("s3://bucket/wide")
    rng = np.random.default_rng(0)
    for name in ("one", "two"):
        with claim_run(store.locate_run(name), Manifest("scan", {}, {}), False, print).keep_alive():
            scores = pd.DataFrame(
                {"score": rng.random(200_000), "probability": rng.random(200_000), "label": 1}
            )
            store.locate_run(name).write_table("scores", scores)
    fetched = []
    original_fetch_range = s3fs.S3File._fetch_range

    def fetch_range(file, start, end):
        fetched.append((file.path, end - start))
        return original_fetch_range(file, start, end)

    monkeypatch.setattr(s3fs.S3File, "_fetch_range", fetch_range)
    assert store.query("select sum(label) as n from scores where run = 'two'")["n"].tolist() == [200_000]
    assert {path.split("/")[3] for path, _ in fetched} == {"two"}
    assert sum(size for _, size in fetched) < store.locate_run("two").directory.compute_size_bytes() / 10


@pytest.mark.parametrize(
    "sql",
    [
        "from 's3://bucket/inputs/loci.bed'",
        "copy runs to 's3://bucket/out.csv'",
        "from glob('s3://bucket/*')",
    ],
)
def test_a_query_stays_inside_the_store(run, sql):
    assert run_cli("query", sql, "--store", STORE).code == 2
    assert not Directory("s3://bucket").contains("out.csv")


@pytest.mark.parametrize(
    "command", [["runs"], ["query", "from summary"], ["clean"], ["delete", "x"], ["report", "x"]]
)
def test_a_mistyped_bucket_is_no_empty_store(command):
    result = run_cli(*command, "--store", "s3://bukcet/store")
    assert (result.code, result.out) == (1, "")
    assert "there is no such bucket" in result.err


def test_a_new_prefix_is_an_empty_store():
    assert run_cli("runs", "--store", "s3://bucket/new").table.empty


def test_a_server_that_does_not_answer_is_explained(aws):
    with socket.socket() as unserved:
        unserved.bind(("127.0.0.1", 0))
        url = f"http://me:hunter2@127.0.0.1:{unserved.getsockname()[1]}"
        with s3.set_s3_environment(aws | {"AWS_ENDPOINT_URL": url, "AWS_MAX_ATTEMPTS": "1"}):
            result = run_cli("runs", "--store", STORE)
    assert result.code == 1
    assert "S3 does not answer" in result.err
    assert "hunter2" not in result.err


@pytest.mark.parametrize("url", ["s3://me:hun/ter2@bucket/x", "s3://bucket/x?X-Amz-Signature=ter2"])
def test_a_url_with_credentials_is_refused_and_not_repeated(url, simulated):
    for result in (
        run_cli("runs", "--store", url),
        run_cli("profile", "--loops", url, "--features", simulated.loci),
    ):
        assert result.code == 2
        assert "a login or a query string" in result.err
        assert "ter2" not in result.err


def test_redaction_keeps_the_rest_of_a_message(aws):
    text = f"s3://bucket/a@b.bed:3: {aws['AWS_SECRET_ACCESS_KEY']} at http://host:9000/x@y?k=v, why?"
    assert redact_secrets(text) == "s3://bucket/a@b.bed:3: *** at http://host:9000/x@y?*** why?"


def test_upload_happens_once_and_keeps_relative_paths(tmp_path):
    paths = [tmp_path / "iced" / "5000" / "a_iced.matrix", tmp_path / "raw" / "5000" / "a_abs.bed"]
    for path in paths:
        path.parent.mkdir(parents=True)
        path.write_text(path.name)
    store = Directory("s3://bucket/uploading")
    messages = []
    first, again = (upload_files(store, list(map(str, paths)), messages.append) for _ in range(2))
    assert (first, len(messages)) == (again, 2)
    assert (
        Directory(first.removesuffix("/iced/5000/a_iced.matrix")).read("raw/5000/a_abs.bed") == b"a_abs.bed"
    )
    paths[1].write_text("other bins")
    assert upload_files(store, list(map(str, paths)), messages.append) != first


def test_delete_and_clean_remove_only_their_targets():
    store = Store("s3://bucket/tidy")
    for name in ("a", "ab"):
        with claim_run(store.locate_run(name), Manifest("scan", {}, {}), False, print).keep_alive():
            store.directory.write(f"cache/{'0' * 32}-odh3-v1/done/x", b"")
    assert run_cli("delete", "a", "--store", store.directory.url).code == 0
    assert len(run_cli("clean", "--store", store.directory.url).table) == 1
    assert {path.split("/")[3] for path in s3.read_directory_contents(store.directory)} == {"ab"}
