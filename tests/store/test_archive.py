"""`.loopcast` files, and the other ways to name a run."""

import json
import pickle
import shutil
import zipfile
from pathlib import Path

import fsspec
import pandas as pd
import pytest

import loopcast
from loopcast.api.sharing import export_archive
from loopcast.store import archive as archive_module
from loopcast.store.references import open_run, open_source_run
from loopcast.store.store import Store
from loopcast.workflows.jobs import build_run_manifest, prepare_job
from support.cli import run_cli
from support.leases import finish_run, start_run
from support.units import assert_same_tables


@pytest.fixture(scope="module")
def archive_path(locus_run, tmp_path_factory):
    path = tmp_path_factory.mktemp("shared") / "my model.loopcast"
    export_archive(locus_run, str(path), False, loopcast.Notes())
    return path


def rewrite_archive(source, target, changes):
    """Copy a zip archive, replacing the members in `changes`, or omitting those that map to None."""
    with zipfile.ZipFile(source) as archive, zipfile.ZipFile(target, "w") as output:
        for name, data in ({name: archive.read(name) for name in archive.namelist()} | changes).items():
            if data is not None:
                output.writestr(name, data)


def test_archive_holds_the_whole_run_under_the_files_name(archive_path, locus_run):
    run = open_run(archive_path, None)
    assert (run.name, run.location) == ("my model", str(archive_path))
    assert_same_tables(run, locus_run)
    with pytest.raises(loopcast.InputError, match="exported file"):
        loopcast.delete(run)


def test_predict_and_report_take_every_kind_of_reference(archive_path, locus_run, simulated, tmp_path):
    options = {"genome": simulated.genome, "task": "all", "store": tmp_path}
    expected = loopcast.predict(locus_run, simulated.loci, **options)
    fsspec.filesystem("memory").pipe("/shared/model.loopcast", archive_path.read_bytes())
    for reference in (archive_path, "memory://shared/model.loopcast", Path(locus_run.directory.url)):
        pd.testing.assert_frame_equal(loopcast.predict(reference, simulated.loci, **options), expected)
    assert "beats controls" in loopcast.make_report(archive_path, store=tmp_path)
    assert not list(tmp_path.iterdir())


def test_worker_extracts_its_own_copy(archive_path, locus_run, tmp_path, monkeypatch):
    pickled_run = pickle.dumps(open_run(archive_path, None))
    monkeypatch.setenv("LOOPCAST_CACHE", str(tmp_path))
    archive_module._extract_once.cache_clear()
    run = pickle.loads(pickled_run)
    assert run.directory.url.startswith(str(tmp_path))
    assert pickle.loads(pickle.dumps(run.directory / "tables" / "verdicts")).list_names()
    shutil.rmtree(Path(run.directory.url, "tables"))  # as a cleaner of old temporary files might
    assert_same_tables(open_run(archive_path, None), locus_run)
    archive_module._extract_once.cache_clear()


@pytest.mark.parametrize(
    ("problem", "expected_message"),
    [
        ("absent", "no such file"),
        ("truncated", "is truncated"),
        ("other zip", "without run.json"),
        ("incomplete", "does not hold a complete run"),
        ("newer", "has format 99"),
    ],
)
def test_bad_archive_is_an_input_error(archive_path, locus_run, tmp_path, problem, expected_message):
    path = tmp_path / "bad.loopcast"
    newer_manifest = json.dumps(locus_run.directory.read_json("run.json") | {"format_version": 99})
    changes = {
        "other zip": {"run.json": None},
        "incomplete": {"sequences/codes/c/0": None},
        "newer": {"run.json": newer_manifest},
    }
    if problem == "truncated":
        path.write_bytes(archive_path.read_bytes()[:5000])
    elif problem in changes:
        rewrite_archive(archive_path, path, changes[problem])
    result = run_cli("report", path, "--out", tmp_path / "report.html")
    assert result.code == 2
    assert str(path) in result.err
    assert expected_message in result.err


def test_member_cannot_leave_the_cache(archive_path, tmp_path, monkeypatch):
    monkeypatch.setenv("LOOPCAST_CACHE", str(tmp_path / "cache"))
    rewrite_archive(archive_path, tmp_path / "model.loopcast", {"../../escaped": b"text"})
    assert open_run(tmp_path / "model.loopcast", None).manifest.kind == "locus"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cache", "model.loopcast"]


def test_run_shows_its_verdicts_in_jupyter(locus_run, tmp_path):
    html = locus_run._repr_html_()
    assert html.count("beats controls") == (locus_run.verdicts["verdict"] == "beats controls").sum() > 0
    store = Store(tmp_path)
    assert "<strong>&lt;i&gt;</strong>" in finish_run(store, "<i>")._repr_html_()
    assert "running" in start_run(store, "unfinished").run._repr_html_()


def test_scan_of_an_archive_is_exported_with_its_models(archive_path, simulated, tmp_path):
    shutil.copy(archive_path, tmp_path / "model.loopcast")
    job = {"kind": "scan", "run": "model.loopcast", "genome": simulated.genome, "resolution": "20kb"}
    (tmp_path / "job.yaml").write_text(json.dumps(job | {"store": "store", "engine": "inline"}))
    scan = loopcast.run(tmp_path / "job.yaml", quiet=True)
    export_arguments = ["export", scan.location, "--out", tmp_path / "scan.loopcast"]
    assert run_cli(*export_arguments).code == 0
    assert "exists" in run_cli(*export_arguments).err

    (tmp_path / "model.loopcast").unlink()
    exported_scan = open_run(tmp_path / "scan.loopcast", None)
    pd.testing.assert_frame_equal(exported_scan.table("scores"), scan.table("scores"))
    assert open_source_run(exported_scan).manifest == open_run(archive_path, None).manifest
    assert "without its models" in run_cli(*export_arguments, "--force").err


def test_job_takes_a_run_object_and_records_its_name(locus_run, simulated, store):
    def describe_job(run):
        job = loopcast.ScanJob(run=run, genome=simulated.genome, store=store)
        target, manifest = build_run_manifest(job, prepare_job(job))
        return target, manifest.spec, manifest.identity

    assert describe_job(locus_run) == describe_job("demo")


def test_transfer_refuses_two_runs_of_one_name(archive_path, locus_run, tmp_path):
    copy = shutil.copy(archive_path, tmp_path / "demo.loopcast")
    with pytest.raises(loopcast.InputError, match="same name"):
        loopcast.run(loopcast.TransferJob(runs=[locus_run, copy], store=tmp_path, engine="inline"))
