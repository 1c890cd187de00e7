"""An autoscaling Ray cluster and a MinIO server on this machine, for trying `submit` without an account.

    python deploy/local_cluster.py [--workers N]

Both listen only on loopback, with fresh secrets. Ctrl-C stops them and removes their files and the bucket.
"""

import argparse
import json
import os
import secrets
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import s3fs

BUCKET = "loopcast"
_HEAD_ID = "f" * 51 + "00000"  # the id that Ray's one-machine provider gives its head
_OBJECT_STORE_BYTES = 100_000_000
_START_TIMEOUT_SECONDS = 300


class Server:
    """A process and its descendants, with its own home directory and no inherited AWS or Ray settings."""

    def __init__(
        self, directory: Path, command: list[str], settings: dict[str, str], ready: Callable[[], object]
    ):
        self.directory = directory
        self.command = command
        self.settings = settings
        self.ready = ready
        self.process: psutil.Popen | None = None

    def __enter__(self) -> Server:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        self.directory.mkdir(parents=True, exist_ok=True)
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("AWS_", "RAY_", "MINIO_"))}
        path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
        with open(self.directory / "log", "ab") as log:
            self.process = psutil.Popen(
                self.command,
                env=inherited | {"HOME": str(self.directory), "PATH": path} | self.settings,
                cwd=self.directory,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            self._wait_until_ready()
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        """Kill the process tree. It is suspended first, so that no process forks or is orphaned meanwhile."""
        process_tree: set[psutil.Process] = set()
        while self.process and self.process.poll() is None:
            new_processes = {self.process, *self.process.children(recursive=True)} - process_tree
            if not new_processes:
                break
            _send_signal(new_processes, signal.SIGSTOP)
            process_tree |= new_processes
        _send_signal(process_tree, signal.SIGKILL)
        if self.process:
            self.process.wait()

    def _wait_until_ready(self) -> None:
        deadline = time.monotonic() + _START_TIMEOUT_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError):
                if self.ready():
                    return
            time.sleep(0.2)
        raise RuntimeError(
            f"{self.command[0]} did not start:\n{(self.directory / 'log').read_text()[-2000:]}"
        )


def create_minio_server(directory: Path) -> tuple[Server, dict[str, str]]:
    """Return an S3 server, not yet started, that creates BUCKET, and the environment for its clients."""
    address = f"127.0.0.1:{_find_free_port()}"
    key = secrets.token_hex(8)
    secret = secrets.token_hex(16)

    def is_ready() -> bool:
        _request_url(f"http://{address}/minio/health/cluster", {})
        options = {"endpoint_url": f"http://{address}", "client_kwargs": {"region_name": "us-east-1"}}
        s3fs.S3FileSystem(key=key, secret=secret, **options).makedirs(BUCKET, exist_ok=True)
        return True

    settings = {"MINIO_ROOT_USER": key, "MINIO_ROOT_PASSWORD": secret}
    settings |= dict.fromkeys(["MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"], "off")
    client_settings = {
        "AWS_ENDPOINT_URL": f"http://{address}",
        "AWS_ACCESS_KEY_ID": key,
        "AWS_SECRET_ACCESS_KEY": secret,
        "AWS_SESSION_TOKEN": "",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    command = ["minio", "server", str(directory / "data"), "--address", address, "--quiet"]
    return Server(directory, command, settings, is_ready), client_settings


def create_ray_head(
    directory: Path, aws: dict[str, str], workers: int, resources: dict[str, int], idle_seconds: float
) -> tuple[Server, dict[str, str]]:
    """Return a Ray head with no cores, not yet started, and the environment for its clients.

    It launches up to `workers` nodes with `resources`, and removes each after `idle_seconds`.
    """
    port = _find_free_port()
    dashboard = _find_free_port()
    client_settings = {
        "RAY_ADDRESS": f"http://127.0.0.1:{dashboard}",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
    }
    directory.mkdir(parents=True, exist_ok=True)
    # With this file in its home directory, the head does not query cloud metadata services.
    config = directory / "ray_bootstrap_config.yaml"
    config.write_text(json.dumps(_build_autoscaler_config(port, workers, resources, idle_seconds)))
    settings = aws | {
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": client_settings["RAY_AUTH_TOKEN"],
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on Linux too, this keeps every listener on loopback
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "none",  # or the head reports that statistics are off
        "RAY_FAKE_CLUSTER": "1",
        "RAY_enable_autoscaler_v2": "1",
        "RAY_CLOUD_INSTANCE_ID": _HEAD_ID,
        "RAY_OVERRIDE_NODE_ID_FOR_TESTING": _HEAD_ID,
        "RAY_TMPDIR": str(directory),
        "RAY_worker_niceness": "0",
        "AUTOSCALER_UPDATE_INTERVAL_S": "1",
    }
    options = {
        "port": port,
        "dashboard-port": dashboard,
        "num-cpus": 0,
        "num-gpus": 0,
        "object-store-memory": _OBJECT_STORE_BYTES,
        "autoscaling-config": config,
        "ray-client-server-port": _find_free_port(),
        "dashboard-agent-listen-port": _find_free_port(),
        "min-worker-port": 0,
        "max-worker-port": 0,
    }

    def is_ready() -> bool:
        _request_url(
            f"{client_settings['RAY_ADDRESS']}/api/jobs/",
            {"Authorization": f"Bearer {client_settings['RAY_AUTH_TOKEN']}"},
        )
        return any(directory.rglob("ray_current_cluster"))  # written once the head node is up

    command = ["ray", "start", "--head", "--block", *(f"--{name}={value}" for name, value in options.items())]
    return Server(directory, command, settings, is_ready), client_settings


def _build_autoscaler_config(
    port: int, workers: int, resources: dict[str, int], idle_seconds: float
) -> dict[str, object]:
    commands = "initialization setup head_setup worker_setup head_start_ray worker_start_ray"
    return {
        "cluster_name": "loopcast",
        "max_workers": workers,
        "idle_timeout_minutes": idle_seconds / 60,
        "upscaling_speed": 10.0,
        "provider": {
            "type": "external",
            "module": "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider",
            "gcs_address": f"127.0.0.1:{port}",
            "head_node_id": _HEAD_ID,
            "use_node_id_as_ip": True,
            "disable_node_updaters": True,
            "disable_launch_config_check": True,
            "launch_multiple": True,
        },
        "head_node_type": "ray.head.default",
        "available_node_types": {
            "ray.head.default": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
            "worker": {
                "resources": resources | {"object_store_memory": _OBJECT_STORE_BYTES},
                "node_config": {},
                "min_workers": 0,
                "max_workers": workers,
            },
        },
        "file_mounts_sync_continuously": False,
        **{name: {} for name in ("auth", "docker", "file_mounts")},
        **{name: [] for name in ("cluster_synced_files", "rsync_exclude", "rsync_filter")},
        **{f"{name}_commands": [] for name in commands.split()},
    }


def create_temp_directory() -> tempfile.TemporaryDirectory[str]:
    """Create a private directory with a short path, since a socket's is limited to about 100 characters."""
    return tempfile.TemporaryDirectory(prefix="lc-", dir="/tmp", ignore_cleanup_errors=True)


def _send_signal(processes: set[psutil.Process], number: int) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def _find_free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def _request_url(url: str, headers: dict[str, str]) -> None:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    direct.open(urllib.request.Request(url, headers=headers), timeout=10).close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--workers", type=int, default=2, help="the most worker nodes, of one core each")
    workers = parser.parse_args().workers
    if not shutil.which("minio"):
        sys.exit("minio is not on the PATH. Install it, as with `conda install -c conda-forge minio-server`.")
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, _handle_exit_signal)
    with ExitStack() as stack:
        directory = Path(stack.enter_context(create_temp_directory()))
        s3, aws = create_minio_server(directory / "s3")
        head, ray = create_ray_head(directory / "h", aws, workers, {"CPU": 1}, idle_seconds=30)
        servers = [stack.enter_context(server) for server in (s3, head)]
        settings = aws | ray | {"LOOPCAST_STORE": f"s3://{BUCKET}/store"}
        (directory / "env").write_text("".join(f"export {k}={shlex.quote(v)}\n" for k, v in settings.items()))
        print(
            f"The cluster is up, with 0 to {workers} workers. In another terminal:\n\n"
            f"  . {directory / 'env'}\n  loopcast submit JOB.yaml --wait\n  loopcast runs\n\n"
            "Ctrl-C here ends it, and removes the bucket with all its runs.",
            flush=True,
        )
        while all(server.process.poll() is None for server in servers):
            time.sleep(1)
        sys.exit("A server has died, so the cluster ends.")


def _handle_exit_signal(*_: object) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)  # a second Ctrl-C must not interrupt the cleanup
    sys.exit(0)


if __name__ == "__main__":
    main()
