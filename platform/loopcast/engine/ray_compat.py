"""Every private Ray name that loopcast uses. tests/engine/test_ray_compat.py checks each one's effect."""

import os
import secrets
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any
from unittest.mock import patch

import psutil
import ray
from ray._private import node, ray_constants, services
from ray._private.runtime_env.constants import RAY_JOB_CONFIG_JSON_ENV_VAR
from ray._raylet import AuthenticationTokenLoader, Config  # type: ignore[attr-defined]

from loopcast.engine.environment import set_environment

_REGISTRATION_POLL_SECONDS = 3.0
_TUNE_EVENT_TIMEOUT_SECONDS = 2.0
_RUNTIME_ENV_VARIABLES = (ray_constants.RAY_RUNTIME_ENV_HOOK, RAY_JOB_CONFIG_JSON_ENV_VAR)
# The raylet requires a process for each agent, and waits for its ports unless they are given. -1 is no port.
_IDLE_COMMAND = "/bin/sh -c 'read line'"  # blocks on a pipe from the raylet, and so exits with it
_NO_DASHBOARD_AGENT = (
    f"--dashboard_agent_command={_IDLE_COMMAND}",
    "--metrics-agent-port=-1",
    "--metrics_export_port=-1",
    "--dashboard_agent_listen_port=-1",
)
_NO_RUNTIME_ENV_AGENT = (f"--runtime_env_agent_command={_IDLE_COMMAND}", "--runtime_env_agent_port=-1")


class _MinimalNode(node.Node):
    """A node without the autoscaler, the log monitor or the dashboard, which would query cloud metadata."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        self.all_processes = {}
        try:
            super().__init__(*arguments, **options)
        except BaseException:  # such as Ctrl-C, before `ray.shutdown` has a reference to this node
            self.kill_all_processes()
            raise

    def start_monitor(self, *_: Any, **__: Any) -> None:
        """Do not start this service."""

    start_api_server = start_monitor
    start_log_monitor = start_monitor

    def start_raylet(self, *arguments: Any, **options: Any) -> None:
        """Start the raylet without the agents that the job does not need, each of which takes a second."""
        needs_runtime_env = any(name in os.environ for name in _RUNTIME_ENV_VARIABLES)
        overrides = [*_NO_DASHBOARD_AGENT, *(() if needs_runtime_env else _NO_RUNTIME_ENV_AGENT)]
        start_process = services.start_ray_process

        def start_with_overrides(command: list[str], *arguments: Any, **options: Any) -> Any:
            return start_process([*command, *overrides], *arguments, **options)

        with patch.object(services, "start_ray_process", start_with_overrides):
            super().start_raylet(*arguments, **options)
        # Ray's own wait for the raylet's registration, which follows, polls only once per second.
        deadline = time.monotonic() + _REGISTRATION_POLL_SECONDS
        client = self.get_gcs_client()  # type: ignore[no-untyped-call]
        while not client.get_all_node_info() and time.monotonic() < deadline:
            time.sleep(0.02)

    def kill_all_processes(self, *_: Any, **__: Any) -> None:
        """Kill the node's processes and their descendants at once; none has state that outlives the job."""
        processes = []
        for (process_info,) in self.all_processes.values():
            with suppress(psutil.NoSuchProcess):
                process = psutil.Process(process_info.process.pid)
                process.suspend()  # so that it starts no more children
                processes += [process, *process.children(recursive=True)]
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        super().kill_all_processes(check_alive=False, wait=True)


def start_minimal_ray(temp_directory: str, system_config: Mapping[str, Any], **options: Any) -> None:
    """Start a local Ray without a dashboard or an autoscaler.

    Parameters
    ----------
    temp_directory : str
        For Ray's sockets and logs.
    system_config : mapping
        Settings of Ray's C++ core.
    **options
        Passed to `ray.init`.
    """
    with patch.object(node, "Node", _MinimalNode), disable_uv_runtime_env():
        ray.init(
            address="local",
            include_dashboard=False,
            _temp_dir=temp_directory,
            _system_config=dict(system_config),
            **options,
        )


@contextmanager
def set_loopback_address() -> Iterator[None]:
    """Make a Ray that starts in the block use 127.0.0.1 as its node address, on Linux too."""
    with _disable_flag("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "ENABLE_RAY_CLUSTER"):
        yield


@contextmanager
def disable_uv_runtime_env() -> Iterator[None]:
    """Keep `ray.init` under `uv run` from uploading the working directory and starting workers with uv."""
    with _disable_flag("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "RAY_ENABLE_UV_RUN_RUNTIME_ENV"):
        yield


@contextmanager
def require_fresh_token() -> Iterator[None]:
    """Require a new random token in the block, whatever RAY_AUTH_MODE and token the process inherited."""
    try:
        with set_environment({"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}):
            _reset_auth_settings()
            yield
    finally:
        _reset_auth_settings()


@contextmanager
def omit_tune_runtime_env() -> Iterator[None]:
    """Start Tune's actors without a runtime environment.

    Tune would copy the driver's AWS keys into one, which the cluster records. Without one, a trial can also
    reuse a warm worker.
    """
    from ray.tune.execution.class_cache import _ActorClassCache

    with patch.object(_ActorClassCache, "get", staticmethod(cache(ray.remote))):
        yield


@contextmanager
def reduce_tune_polling() -> Iterator[None]:
    """Make Tune's controller wait longer for each event. Polling at its own rate takes 5% of a core."""
    from ray.air.execution._internal.actor_manager import RayActorManager

    wait_for_event = RayActorManager.next

    def wait_longer(manager: RayActorManager, timeout: float | None = None) -> bool:
        return wait_for_event(manager, _TUNE_EVENT_TIMEOUT_SECONDS if timeout == 0.1 else timeout)

    with patch.object(RayActorManager, "next", wait_longer):
        yield


def create_job_client(address: str, timeout_seconds: float) -> Any:
    """Return a `JobSubmissionClient` whose requests time out. Ray's own would wait indefinitely."""
    from ray.job_submission import JobSubmissionClient

    class TimeoutClient(JobSubmissionClient):
        def _do_request(self, method: str, endpoint: str, **options: Any) -> Any:
            return super()._do_request(method, endpoint, timeout=timeout_seconds, **options)

    with set_environment({"RAY_API_SERVER_ADDRESS": address}):  # this variable overrides the argument
        return TimeoutClient(address)


@contextmanager
def _disable_flag(variable_name: str, constant_name: str) -> Iterator[None]:
    """Turn a flag off for child processes, and for this one, where Ray read it at import."""
    with set_environment({variable_name: "0"}), patch.object(ray_constants, constant_name, False):
        yield


def _reset_auth_settings() -> None:
    Config.initialize("")
    AuthenticationTokenLoader.instance().reset_cache()
