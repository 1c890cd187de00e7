"""A store in MinIO, which unlike moto checks credentials and policies; and a disk that really fills."""

import json
import shutil

import pandas as pd
import pytest

from loopcast.store.manifest import MANIFEST_FILE_NAME
from loopcast.store.store import Store
from support import s3
from support.cli import run_cli
from support.processes import ROOT, TIMEOUT_SECONDS, run_process, start_process
from support.units import assert_same_tables

pytestmark = pytest.mark.cluster


def build_inline_command(job, store, *options):
    return ["run", job, "--store", store.directory.url, "--engine", "inline", *options]


def copy_run(run, store):
    store.directory.fs.put(run.directory.url, store.locate_run(run.name).directory.url, recursive=True)
    return store.run(run.name)


def test_of_two_drivers_with_one_name_one_runs_and_the_other_is_told(bucket, job, gates, locus_run):
    gates.close("Kernel")
    command = [gates.directory, *build_inline_command(job, bucket)]
    with (
        start_process(*command, module="support.units") as one,
        start_process(*command, module="support.units") as two,
    ):
        winner, loser = (one, two) if gates.wait_for_blocked_process("Kernel").pid == one.pid else (two, one)
        assert "Another process is running 'demo'" in loser.communicate(timeout=TIMEOUT_SECONDS)[1]
        assert run_cli("delete", "demo", "--store", bucket.directory.url).code == 2
        assert run_cli("clean", "--finished", "--store", bucket.directory.url).table.empty
        gates.open("Kernel")
        assert "Unclosed" not in winner.communicate(timeout=TIMEOUT_SECONDS)[1]
    assert (winner.returncode, loser.returncode, set(gates.count_starts().values())) == (0, 1, {1})
    assert_same_tables(bucket.run("demo"), locus_run)


def test_two_runs_that_need_one_kernel_at_once_both_get_it(bucket, job, gates, locus_run):
    gates.close("Features", "Kernel")
    a, b = (
        start_process(
            gates.directory, *build_inline_command(job, bucket, "--name", name), module="support.units"
        )
        for name in "ab"
    )
    with a as one, b as two:
        for stage in ("Features", "Kernel"):
            assert {gates.wait_for_blocked_process(stage).pid, gates.wait_for_blocked_process(stage).pid} == {
                one.pid,
                two.pid,
            }
            gates.open(stage)
        for driver in (one, two):
            assert driver.wait(TIMEOUT_SECONDS) == 0, driver.stderr.read()
    assert len((bucket.directory / "cache").list_names()) == 1
    for name in "ab":
        assert_same_tables(bucket.run(name), locus_run)


def test_a_run_copied_alone_predicts_scans_and_reports(bucket, locus_run, simulated, store, tmp_path):
    copy_run(locus_run, bucket)
    store_options = ["--store", bucket.directory.url]
    genome = ["--genome", simulated.genome]
    predict = ["predict", "demo", simulated.loci, *genome, "--task", "all"]
    pd.testing.assert_frame_equal(
        run_cli(*predict, *store_options).table, run_cli(*predict, "--store", store).table
    )
    scan = run_cli(
        "scan", "demo", *genome, "--resolution", "2kb", "--name", "scan", "--engine", "inline", *store_options
    )
    assert scan.code == 0, scan.err
    assert bucket.query("select count(*) as n from scores")["n"][0] > 500
    report = run_cli("report", "demo", "--out", tmp_path / "report.html", *store_options)
    assert report.code == 0, report.err
    assert "odh3-mtl" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("settings", "prefix", "expected_message"),
    [
        ({"AWS_SECRET_ACCESS_KEY": "a-wrong-secret"}, "", "does not accept the credentials"),
        ({"AWS_ACCESS_KEY_ID": "a-wrong-key-id"}, "", "does not accept the credentials"),
        ({"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}, "", "no usable AWS credentials"),
        ({}, "mistyped-", "there is no such bucket"),
    ],
)
def test_wrong_settings_are_explained_and_harm_no_run(
    bucket, minio, job, locus_run, settings, prefix, expected_message
):
    run = copy_run(locus_run, bucket)
    url = bucket.directory.url.replace("s3://", f"s3://{prefix}")
    with s3.set_s3_environment(minio.settings | settings):
        for command in (["runs"], ["run", job, "--force"], ["delete", "demo"]):
            result = run_cli(*command, "--store", url)
            assert (result.code, expected_message in result.err, "a-wrong" in result.err) == (
                1,
                True,
                False,
            ), result.err
    assert_same_tables(run, locus_run)


def test_a_disk_that_fills_under_a_worker_harms_no_run_and_the_job_resumes(job, locus_run, tmp_path):
    disk = tmp_path / "disk"
    after = Store(tmp_path / "after")
    shutil.copytree(locus_run.directory.url, after.locate_run("older").directory.url)
    disk.mkdir()
    # room for the samples, not for features
    size = after.directory.compute_size_bytes() + 3_000_000
    kept = after.directory.url
    script = f"""mount -t tmpfs -o size={size} tmpfs {disk} && cp -r {kept}/. {disk} && "$@"
        code=$?; rm -r {kept}; cp -r {disk} {kept}; exit $code"""
    under = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    result = run_process("run", job, "--store", disk, "--cpus", 1, under=under)
    assert (result.returncode, "Traceback" in result.stderr) == (1, False), result.stderr
    assert f"{disk}/runs/demo/work/" in result.stderr
    assert "there is no space left" in result.stderr
    assert_same_tables(after.run("older"), locus_run)
    assert run_cli(*build_inline_command(job, after)).code == 0
    assert_same_tables(after.run("demo"), locus_run)


def test_clean_frees_a_disk_that_is_completely_full(tmp_path):
    entry = tmp_path / "cache" / f"{'a' * 32}-odh3-v2"
    script = f"""mount -t tmpfs -o size=1m tmpfs {tmp_path} && mkdir -p {entry}
        cat /dev/zero > {entry}/kernel; "$@" && ! test -e {entry}"""
    prefix = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    result = run_process("clean", "--store", tmp_path, under=prefix)
    assert result.returncode == 0, result.stderr
    assert entry.name in result.stdout


def test_a_thousand_runs_are_all_listed(bucket, locus_run):
    manifest = locus_run.directory.read(MANIFEST_FILE_NAME)
    bucket.directory.fs.pipe(
        {bucket.locate_run(f"run-{n}").directory.get_path(MANIFEST_FILE_NAME): manifest for n in range(1000)}
    )
    assert len(run_process("runs", "--store", bucket.directory.url).stdout.splitlines()) == 1001


def test_the_bucket_policy_is_enough_for_a_job_and_no_more(minio, job, locus_run):
    """MinIO has no roles, so anonymous requests stand in for one, and it is served without TLS."""
    fs = Store("s3://guarded").directory.fs
    anonymous = {"FSSPEC_S3": '{"anon": true}'}
    fs.mkdir("guarded")
    policy = json.loads((ROOT / "storage" / "bucket-policy.json").read_text().replace("BUCKET", "guarded"))

    def run_as_role(role, *command):
        statements = [
            statement | {"Principal": "*"}
            for statement in policy["Statement"]
            if role in str(statement["Principal"])
        ]
        fs.call_s3(
            "put_bucket_policy", Bucket="guarded", Policy=json.dumps(policy | {"Statement": statements})
        )
        return run_process(*command, env=anonymous)

    store = Store("s3://guarded/store")
    store_options = ["--store", "s3://guarded/store"]
    assert run_as_role("loopcast-worker", *build_inline_command(job, store)).returncode == 0
    assert (
        "denies access"
        in run_as_role("loopcast-worker", *build_inline_command(job, Store("s3://guarded/other"))).stderr
    )
    assert "odh3-svm" in run_as_role("loopcast-reader", "query", "from verdicts", *store_options).stdout
    assert "denies access" in run_as_role("loopcast-reader", "delete", "demo", *store_options).stderr
    assert_same_tables(store.run("demo"), locus_run)
