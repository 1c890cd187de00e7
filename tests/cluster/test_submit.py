"""Jobs on an autoscaling cluster, with everything in MinIO."""

import io
import json
import shlex
import time

import pytest

from loopcast.engine.submission import JobQueue
from support import s3
from support.cli import run_cli
from support.processes import kill_processes, list_process_tree, run_process, wait_until
from support.units import assert_same_tables, list_finished_units

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def cluster(start_cluster):
    with start_cluster(2, {"CPU": 1}) as cluster:
        yield cluster


def submit_gated_job(gates, job, store):
    command = ["python", "-m", "support.units", gates.directory, "run", job, "--store", store.directory.url]
    return JobQueue(None).submit(f"exec {shlex.join(map(str, command))}", "demo", store.directory.url)


class ClusterJob:
    """A job on the cluster, with as much of a process's interface as `wait_until` uses."""

    def __init__(self, id):
        self.id = id
        self.queue = JobQueue(None)

    def poll(self):
        job = self.queue.get_job(self.id)
        return job.state if job.is_finished else None

    @property
    def stderr(self):
        return io.StringIO(self.queue.read_log(self.queue.get_job(self.id)))

    def wait_for_exit(self):
        return wait_until(self.poll, "the job's end")


def test_job_scales_the_cluster_from_zero_and_equals_a_local_run(cluster, bucket, job, locus_run, minio):
    assert not cluster.list_worker_nodes()
    submission = run_process("submit", job, "--store", bucket.directory.url)
    assert submission.returncode == 0, submission.stderr
    running = ClusterJob(submission.stdout.splitlines()[-1])
    wait_until(lambda: len(cluster.list_worker_nodes()) == 2, "a second worker", running)
    assert running.wait_for_exit() == "finished", running.stderr.read()
    wait_until(lambda: not cluster.list_worker_nodes(), "the last worker's end")

    sql = "select * exclude (seconds) from summary where run = 'demo' order by all"
    remote = run_process("query", sql, "--store", bucket.directory.url)
    assert remote.stdout == run_cli("query", sql, "--store", locus_run.directory.url.rsplit("/", 2)[0]).out
    assert bucket.run("demo").manifest.identity == locus_run.manifest.identity
    assert_same_tables(bucket.run("demo"), locus_run)
    status = run_cli("status", running.id).table
    assert status[["state", "run"]].to_numpy().tolist() == [["finished", "demo"]]
    assert "Cross-validation: done" in run_cli("logs", running.id).out

    again = run_cli("submit", job, "--store", bucket.directory.url, "--wait")
    assert (again.code, "Uploading" in again.err, "has already finished" in again.err) == (0, False, True)
    conflict = run_cli("submit", job, "--store", bucket.directory.url, "--seed", 1)
    assert (conflict.code, "seed (was 0, now 1)" in conflict.err) == (2, True)

    records = [cluster.request(path).content for path in ("/api/jobs/", "/api/v0/actors?detail=1")]
    records += [file.read_bytes() for file in cluster.server.directory.glob("ray/session_2*/logs/**/*.*")]
    everything = b"".join([*records, *s3.read_directory_contents(bucket.directory).values()])
    for secret in (minio.settings["AWS_SECRET_ACCESS_KEY"], cluster.settings["RAY_AUTH_TOKEN"]):
        assert secret.encode() not in everything


def test_a_node_is_lost_in_every_stage(cluster, bucket, job, gates, locus_run):
    stages = ["Features", "Kernel", "Cross-validation", "Final", "Verdicts"]
    gates.close(*stages)
    running = ClusterJob(submit_gated_job(gates, job, bucket))
    for stage in stages:
        worker = gates.wait_for_blocked_process(stage, running)
        assert worker.parent() in cluster.list_worker_nodes()  # and so not on the head
        on_actors = stage in ("Features", "Cross-validation")
        wait_until(
            lambda expected=on_actors: bool(cluster.list_actor_classes()) == expected,
            "the end of idle actors",
            running,
        )
        assert bucket.query("from predictions").empty  # no reader sees part of a table
        kill_processes(list_process_tree(worker.parent()))
        gates.open(stage)
    assert running.wait_for_exit() == "finished", running.stderr.read()
    assert sum(count > 1 for count in gates.count_starts().values()) >= len(stages)
    assert_same_tables(bucket.run("demo"), locus_run)


def test_job_resumes_after_cancel_kill_and_s3_outage(cluster, bucket, job, gates, locus_run, minio):
    start_counts = {}

    def is_interrupted():
        return bucket.runs()["state"].tolist() == ["interrupted"]

    def record_finished_units():
        for name in list_finished_units(bucket):
            start_counts.setdefault(name, gates.count_starts()[name])

    gates.close("Kernel", "Cross-validation", "Final")
    first = ClusterJob(submit_gated_job(gates, job, bucket))
    gates.wait_for_blocked_process("Kernel", first)
    assert run_cli("status", first.id).table["state"].tolist() == ["running"]
    assert "Cancelled" in run_cli("cancel", first.id).err
    wait_until(is_interrupted, "the cancelled run's last state")
    record_finished_units()
    gates.open("Kernel")

    second = ClusterJob(submit_gated_job(gates, job, bucket))
    gates.wait_for_blocked_process("Cross-validation", second)
    kill_processes(cluster.find_processes("support.units"))
    assert second.wait_for_exit() == "failed"
    wait_until(is_interrupted, "the heartbeat timeout")
    assert bucket.runs()["progress"][0]
    record_finished_units()
    gates.open("Cross-validation")

    third = ClusterJob(submit_gated_job(gates, job, bucket))
    gates.wait_for_blocked_process("Final", third)
    minio.server.stop()
    gates.open("Final")
    time.sleep(20)  # the outage
    minio.server.start()
    assert third.wait_for_exit() == "finished", third.stderr.read()
    assert start_counts
    assert {name: gates.count_starts()[name] for name in start_counts} == start_counts
    assert_same_tables(bucket.run("demo"), locus_run)


def test_scan_of_an_exported_run_is_submitted(cluster, bucket, locus_run, simulated, tmp_path):
    assert run_cli("export", locus_run.location, "--out", tmp_path / "model.loopcast").code == 0
    options = {"kind": "scan", "name": "scan", "run": "model.loopcast", "genome": simulated.genome}
    (tmp_path / "scan.yaml").write_text(json.dumps(options | {"resolution": "20kb"}))
    result = run_cli("submit", tmp_path / "scan.yaml", "--store", bucket.directory.url, "--wait")
    assert result.code == 0, result.err
    assert bucket.run("scan").manifest.spec["run"].startswith(f"{bucket.directory.url}/uploads/")
    assert bucket.run("scan").table("scores")["probability"].between(0, 1).any()


def test_a_submitted_map_scan_equals_a_local_one(cluster, bucket, map_run, map_scan, simulated_map, tmp_path):
    assert run_cli("export", map_run.location, "--out", tmp_path / "map.loopcast").code == 0
    inputs = {"genome": simulated_map.genome, "contacts": simulated_map.contacts}
    options = {"kind": "scan", "name": "scan", "run": "map.loopcast", "track": {"peaks": simulated_map.peaks}}
    (tmp_path / "scan.yaml").write_text(json.dumps(options | inputs))
    result = run_cli("submit", tmp_path / "scan.yaml", "--store", bucket.directory.url, "--wait")
    assert result.code == 0, result.err
    expected = map_scan.table("map_metrics")["pearson"].tolist()
    assert bucket.run("scan").table("map_metrics")["pearson"].tolist() == pytest.approx(expected, abs=1e-5)


def test_another_version_on_the_cluster_is_refused(cluster, bucket, job, monkeypatch):
    monkeypatch.setattr("loopcast.api.cluster.__version__", "99.0")
    result = run_cli("submit", job, "--store", bucket.directory.url)
    assert result.code == 1
    assert "submitted with 99.0. Install one version on both." in result.err
    assert bucket.runs().empty


def test_a_store_that_the_cluster_cannot_see_is_refused(cluster, bucket, job):
    with s3.start_moto_server(bucket.directory.url.split("/")[2]):
        result = run_cli("submit", job, "--store", bucket.directory.url)
    assert result.code == 1
    assert f"The cluster cannot see the store {bucket.directory.url}." in result.err


def test_a_bad_job_is_refused_before_anything_is_sent(cluster, bucket, job):
    before = len(run_cli("status").table)
    job.write_text(job.read_text().replace("genome.fa", "absent.fa"))
    result = run_cli("submit", job, "--store", bucket.directory.url)
    assert (result.code, "absent.fa: no such file" in result.err) == (2, True)
    assert (bucket.directory.list_names(), len(run_cli("status").table)) == ([], before)


def test_a_wrong_token_address_or_id_is_explained(cluster, minio):
    for result, expected_message in (
        (run_process("status", env={"RAY_AUTH_TOKEN": "wrong"}), "refuses the token"),
        (run_process("status", "--address", minio.settings["AWS_ENDPOINT_URL"]), "--address"),
        (run_process("logs", "nobody"), "has no job 'nobody'"),
    ):
        assert result.returncode
        assert expected_message in result.stderr
        assert "Traceback" not in result.stderr
