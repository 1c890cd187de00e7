"""A private Ray that listens only on loopback, makes no outside request, and removes its files."""

import os
import site
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import ray

from loopcast.engine.environment import set_environment
from loopcast.engine.gpu import has_gpu_build
from loopcast.engine.ray_compat import require_fresh_token, set_loopback_address, start_minimal_ray
from loopcast.engine.worker import WORKER_SETTINGS

_SYSTEM_CONFIG = {
    "enable_metrics_collection": False,
    "enable_pipe_based_agent_to_parent_health_check": True,  # the agents' placeholders wait on that pipe
    "task_events_report_interval_ms": 0,
    "preload_python_modules": ["loopcast.engine.preload"],
    "worker_niceness": 0,
    "enable_worker_prestart": False,  # it would start more workers than there are cores
    "idle_worker_killing_time_threshold_ms": 60_000,  # so that warm workers outlast a short stage of actors
}
_OBJECT_STORE_BYTES = 100_000_000  # units pass URLs, never data
_LOG_TAIL_BYTES = 4_000


@contextmanager
def start_private_ray(cpus: int) -> Iterator[Path]:
    """Start Ray with `cpus` cores, yield its log directory, and then kill every process that it started."""
    with ExitStack() as stack:
        # Under /tmp, because a socket's path is limited to about 100 characters.
        temp_directory = stack.enter_context(
            tempfile.TemporaryDirectory(prefix="loopcast-", dir="/tmp", ignore_cleanup_errors=True)
        )
        stack.enter_context(set_loopback_address())
        stack.enter_context(require_fresh_token())
        stack.callback(ray.shutdown)
        home_settings = _create_private_home(Path(temp_directory))
        with set_environment({"RAY_USAGE_STATS_ENABLED": "0"} | WORKER_SETTINGS | home_settings):
            start_minimal_ray(
                temp_directory,
                _SYSTEM_CONFIG,
                num_cpus=cpus,
                num_gpus=None if has_gpu_build() else 0,
                object_store_memory=_OBJECT_STORE_BYTES,
                log_to_driver=False,
                configure_logging=False,
            )
        yield Path(temp_directory, "session_latest", "logs")


def read_stderr_tails(logs: Path) -> Iterator[str]:
    """Yield the end of each non-empty stderr log in the directory `logs`, such as a crash's traceback."""
    for log_path in sorted(logs.glob("*.err")):
        lines = log_path.read_bytes()[-_LOG_TAIL_BYTES:].decode(errors="replace").splitlines()
        messages = [line for line in lines if not line.startswith(":")]  # such lines only name a task
        if messages:
            yield "\n".join([f"The end of {log_path.name}:", *messages])


def _create_private_home(home: Path) -> dict[str, str]:
    """Return the variables that move Ray's files to `home`, but keep the user's AWS settings and packages."""
    (home / ".aws").symlink_to(Path.home() / ".aws")
    cache_home = os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache")
    return {"HOME": str(home), "PYTHONUSERBASE": site.getuserbase(), "XDG_CACHE_HOME": cache_home}
