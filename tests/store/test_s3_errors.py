"""S3 errors, injected by a proxy in front of moto's server."""

import logging
import math
import uuid

import numpy as np
import pytest

import loopcast
from loopcast.core.errors import LoopcastError
from loopcast.formats import files
from loopcast.store.arrays import read_array, write_array
from loopcast.store.errors import StoreError, is_outage
from loopcast.store.store import Store
from support import s3
from support.fault_proxy import Fault, start_fault_proxy
from support.leases import finish_run, query_notes, start_run

ACCESS_DENIED = b"<Error><Key>key</Key><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"


@pytest.fixture(scope="module")
def proxy():
    logging.getLogger("werkzeug").disabled = True
    with (
        s3.start_moto_server("bucket") as settings,
        start_fault_proxy(settings["AWS_ENDPOINT_URL"]) as (url, injected_errors),
    ):
        yield settings | {"AWS_ENDPOINT_URL": url}, injected_errors


@pytest.fixture
def injected_errors(proxy):
    settings, injected_errors = proxy
    injected_errors.clear()
    with s3.set_s3_environment(settings | {"AWS_MAX_ATTEMPTS": "2"}):
        yield injected_errors


@pytest.fixture
def bucket(injected_errors):
    return Store(f"s3://bucket/{uuid.uuid4().hex}")


def test_conditional_put_that_succeeds_but_answers_500_is_not_another_driver(bucket, injected_errors):
    injected_errors.append(Fault("PUT .*/drivers/1", 500, is_forwarded=True))
    assert finish_run(bucket, "run").manifest.driver == 1
    assert injected_errors[0].count == 0
    assert not (bucket.locate_run("run").directory / "drivers").create("1")


def test_429_is_retried_for_the_store_and_for_inputs(bucket, injected_errors):
    injected_errors.extend(Fault(f"{method} .*/file", 429) for method in ("PUT", "GET", "HEAD"))
    bucket.directory.write("file", b"data")
    assert bucket.directory.read("file") == b"data"
    assert files.is_existing_file(f"{bucket.directory.url}/file")
    assert [fault.count for fault in injected_errors] == [0, 0, 0]


@pytest.mark.parametrize("status", [429, 500])
def test_persistent_error_is_an_outage_and_never_a_missing_file(bucket, injected_errors, status):
    write_array(bucket.directory / "array", np.arange(3))
    bucket.directory.write("genome.fa.fai", b"index")
    injected_errors.append(Fault(r"(GET|HEAD) .*(\.fai|/array/c/0)", status, math.inf))
    with pytest.raises(LoopcastError, match="cannot be read"):
        files.is_existing_file(f"{bucket.directory.url}/genome.fa.fai")
    with pytest.raises(StoreError, match="S3 does not answer") as caught:
        bucket.directory.contains("genome.fa.fai")
    assert is_outage(caught.value)
    with pytest.raises(StoreError, match="S3 does not answer"):
        read_array(bucket.directory / "array")


def test_force_replaces_a_run_in_s3(bucket):
    finish_run(bucket, "run", seed=0)
    run = finish_run(bucket, "run", "new", force=True, seed=1)
    assert run.table("notes")["reason"].tolist() == ["new"]
    assert run.directory.list_names() == ["drivers", "run.json", "tables"]


def test_denied_delete_is_an_error_and_keeps_the_run(bucket, injected_errors, monkeypatch):
    monkeypatch.setattr("loopcast.store.lease.HEARTBEAT_TIMEOUT_SECONDS", 0.0)
    finish_run(bucket, "run", seed=0)
    injected_errors.append(
        Fault(r"POST .*\?delete", 200, math.inf, b"<DeleteResult>%s</DeleteResult>" % ACCESS_DENIED)
    )
    injected_errors.append(Fault("DELETE ", 403, math.inf, ACCESS_DENIED))
    with pytest.raises(StoreError, match="denies access"):
        loopcast.delete("run", store=bucket.directory.url)
    with pytest.raises(StoreError, match="denies access"):
        finish_run(bucket, "run", "new", force=True, seed=1)
    assert query_notes(bucket) == ["original"]


def test_state_in_s3_ignores_the_drivers_clock(bucket):
    lease = start_run(bucket, "run")
    lease.manifest.updated -= 3600
    lease.run.directory.write("run.json", lease.manifest.dump())
    assert bucket.runs()["state"].tolist() == ["running"]
