"""Stores that released versions wrote. Never change one: add another when the format changes.

Each holds simulated inputs, a run of every kind with a model of every family, and in `expected.json` what
its own release read from it.
"""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest

import loopcast

ARCHIVES = sorted(Path(__file__).parent.glob("format-*.tar.xz"))


@pytest.fixture(scope="module", params=ARCHIVES, ids=lambda path: path.name)
def released(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("released")
    with tarfile.open(request.param) as archive:
        archive.extractall(directory, filter="data")
    return directory, json.loads((directory / "expected.json").read_text())


def test_every_table_opens_whole(released):
    directory, expected = released
    store = loopcast.Store(directory / "store")
    assert set(store.runs()["state"]) == {"finished"}
    assert {name: len(store.query(f"select * from {name}")) for name in expected["rows"]} == expected["rows"]


def test_every_model_scores_as_it_did(released):
    directory, expected = released
    for case in expected["predictions"]:
        actual = loopcast.predict(
            case["run"],
            directory / case["input"],
            model=case["model"],
            genome=directory / case.get("genome", "genome.fa"),
            track={name: directory / path for name, path in case.get("track", {}).items()},
            store=directory / "store",
        )
        for column in case.keys() & {"score", "probability"}:
            np.testing.assert_allclose(actual[column], case[column], atol=1e-4, err_msg=str(case["model"]))


def test_its_runs_are_reported_and_scanned(released):
    directory, _ = released
    store = loopcast.Store(directory / "store")
    names = store.runs()["run"].tolist()
    page = loopcast.make_report(names, store=store.directory.url)
    assert all(name in page for name in names)
    for run in ("locus", "loops"):
        scan = loopcast.ScanJob(
            run=run, genome=directory / "genome.fa", store=store.directory.url, engine="inline"
        )
        assert loopcast.run(scan, quiet=True).table("scores")["probability"].between(0, 1).all()
