"""A real S3 server and a real autoscaler, started as `make cluster` starts them."""

import uuid
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import requests

from loopcast.store.store import Store
from support import s3
from support.deploy import deploy
from support.processes import IMPORTABLE, filter_alive
from support.units import Gates, write_job_file


@dataclass
class Cluster:
    server: deploy.Server
    settings: dict

    def request(self, path):
        headers = {"Authorization": f"Bearer {self.settings['RAY_AUTH_TOKEN']}"}
        response = requests.get(self.settings["RAY_ADDRESS"] + path, headers=headers, timeout=120)
        response.raise_for_status()
        return response

    def list_actor_classes(self):
        """Return the classes of the live actors, except Ray's own job supervisor."""
        actors = self.request("/api/v0/actors").json()["data"]["result"]["result"]
        return {actor["class_name"] for actor in actors if actor["state"] != "DEAD"} - {"JobSupervisor"}

    def find_processes(self, program_name):
        """List the cluster's live processes that have `program_name` in their command line."""
        matches = []
        for process in filter_alive(self.server.process.children(recursive=True)):
            with suppress(psutil.Error):
                if any(program_name == Path(argument).name for argument in process.cmdline()):
                    matches.append(process)
        return matches

    def list_worker_nodes(self):
        """Return the raylet of each worker node. Only the head's raylet is a child of `ray start`."""
        return set(self.find_processes("raylet")) - set(self.server.process.children())


@pytest.fixture(scope="module")
def minio():
    with deploy.create_temp_directory() as directory:
        server, settings = deploy.create_minio_server(Path(directory))
        with s3.set_s3_environment(settings), server:
            yield SimpleNamespace(server=server, settings=settings)


@pytest.fixture(scope="module")
def start_cluster(minio):
    @contextmanager
    def start_autoscaler(workers, resources):
        with deploy.create_temp_directory() as directory, pytest.MonkeyPatch.context() as patch:
            server, settings = deploy.create_ray_head(
                Path(directory), minio.settings, workers, resources, idle_seconds=15
            )
            server.settings |= IMPORTABLE
            server.settings["RAY_health_check_period_ms"] = "500"  # to detect a lost node sooner
            for name, value in settings.items():
                patch.setenv(name, value)
            with server:
                yield Cluster(server, settings)

    return start_autoscaler


@pytest.fixture
def bucket(minio):
    """A new store in MinIO's bucket."""
    return Store(f"s3://{deploy.BUCKET}/{uuid.uuid4().hex[:8]}")


@pytest.fixture
def job(simulated, locus_run, tmp_path):
    """A job file. The same job has run locally first, which compiles the kernels."""
    return write_job_file(simulated, tmp_path)


@pytest.fixture
def gates(tmp_path):
    gates = Gates(tmp_path / "gates")
    gates.close()
    yield gates
    for gate_file in gates.directory.glob("closed *"):
        gate_file.unlink()
