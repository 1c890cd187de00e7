"""The effect of each private Ray name in engine/ray_compat.py, so that an incompatible Ray fails here."""

import ast
import base64
import json
import os
import re
import socket
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock

import grpc
import psutil
import pytest
import ray
from ray.core.generated import gcs_service_pb2, gcs_service_pb2_grpc

import loopcast
from loopcast.engine import gpu, ray_compat
from loopcast.engine.local import start_private_ray
from support.processes import filter_alive


def request_keys(address, token):
    """Call the test's own GCS server, and return the gRPC status code."""
    headers = [("authorization", f"Bearer {token}")] if token else []
    with grpc.insecure_channel(address) as channel:
        stub = gcs_service_pb2_grpc.InternalKVGcsServiceStub(channel)
        try:
            stub.InternalKVKeys(gcs_service_pb2.InternalKVKeysRequest(), metadata=headers, timeout=60)
        except grpc.RpcError as error:
            return error.code()
    return grpc.StatusCode.OK


@pytest.fixture(scope="module")
def observed():
    """What a private Ray looks like when started under `uv run`, with authentication disabled."""
    uv_hook = "ray._private.runtime_env.uv_runtime_env_hook"
    earlier_processes = set(psutil.Process().children(recursive=True))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RAY_AUTH_MODE", "disabled")
        patch.setenv("RAY_AUTH_TOKEN", "inherited-token")
        patch.setattr(f"{uv_hook}._get_uv_run_cmdline", lambda: ["uv", "run", "loopcast"])
        patch.setattr(f"{uv_hook}.hook", lambda _: {"env_vars": {"UV_HOOK_RAN": "1"}})
        ray_compat._reset_auth_settings()
        with start_private_ray(1) as log_directory:
            context = ray.get_runtime_context()
            processes = set(psutil.Process().children(recursive=True)) - earlier_processes
            tokens = {"none": None, "inherited": "inherited-token", "fresh": os.environ["RAY_AUTH_TOKEN"]}
            result = SimpleNamespace(
                address=context.gcs_address,
                runtime_env=dict(context.runtime_env),
                status_codes={
                    name: request_keys(context.gcs_address, token) for name, token in tokens.items()
                },
                commands=[" ".join(process.cmdline()) for process in filter_alive(processes)],
                log_names=os.listdir(log_directory),
                processes=processes,
            )
        result.restored_mode = os.environ["RAY_AUTH_MODE"]
    ray_compat._reset_auth_settings()
    return result


def test_only_the_fresh_token_is_accepted(observed):
    assert observed.status_codes == {
        "none": grpc.StatusCode.UNAUTHENTICATED,
        "inherited": grpc.StatusCode.UNAUTHENTICATED,
        "fresh": grpc.StatusCode.OK,
    }
    assert observed.restored_mode == "disabled"


def test_node_address_is_loopback(observed):
    assert observed.address.startswith("127.0.0.1:")


def test_uv_run_adds_no_runtime_environment(observed):
    assert observed.runtime_env == {}


def test_node_starts_no_dashboard_monitor_or_agent(observed):
    (raylet_command,) = (command for command in observed.commands if command.split()[0].endswith("raylet"))
    other_commands = set(observed.commands) - {raylet_command}
    assert other_commands
    for script in ("dashboard/dashboard.py", "monitor.py", "dashboard/agent.py", "agent/main.py"):
        assert not [command for command in other_commands if script in command]


def test_runtime_environment_from_a_variable_reaches_workers(monkeypatch):
    job_config = {"runtime_env": {"env_vars": {"SITE_SETTING": "1"}}}
    monkeypatch.setenv("RAY_JOB_CONFIG_JSON_ENV_VAR", json.dumps(job_config))
    with start_private_ray(1):
        assert ray.get(ray.remote(lambda: os.environ["SITE_SETTING"]).remote(), timeout=60) == "1"


def test_temp_directory_and_system_config_are_used(observed):
    assert "raylet.out" in observed.log_names
    (encoded_config,) = re.findall(r"--config_list=(\S+)", " ".join(observed.commands))
    assert b"loopcast.engine.preload" in base64.b64decode(encoded_config)


def test_shutdown_kills_every_process(observed):
    psutil.wait_procs(filter_alive(observed.processes), timeout=30)
    assert not filter_alive(observed.processes)


def test_tune_actor_class_gets_no_runtime_environment(monkeypatch):
    from ray.tune.execution.class_cache import _ActorClassCache

    class Trainable:
        pass

    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-to-be-recorded")
    with ray_compat.omit_tune_runtime_env():
        assert "runtime_env" not in _ActorClassCache().get(Trainable)._default_options


def test_tune_controller_waits_longer_for_events(monkeypatch):
    from ray.air.execution._internal.actor_manager import RayActorManager
    from ray.tune.execution.tune_controller import TuneController

    timeouts = []
    monkeypatch.setattr(RayActorManager, "next", lambda _, timeout: timeouts.append(timeout) or True)
    controller = MagicMock(_actor_manager=object.__new__(RayActorManager), is_finished=lambda: False)
    TuneController.step(controller)
    with ray_compat.reduce_tune_polling():
        TuneController.step(controller)
    assert timeouts == [0.1, 2.0]


def test_job_client_times_out():
    with socket.create_server(("127.0.0.1", 0)) as silent_server, pytest.raises(ConnectionError):
        ray_compat.create_job_client(f"http://127.0.0.1:{silent_server.getsockname()[1]}", 0.1)


def test_no_other_module_imports_a_private_ray_name():
    private_imports = set()
    for path in Path(loopcast.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                names = [prefix + alias.name for alias in node.names]
                if any(name.startswith("ray.") and "._" in name for name in names):
                    private_imports.add(path.name)
    assert private_imports == {"ray_compat.py"}


@pytest.mark.parametrize(
    ("installed_package", "expected"), [("tensorflow-cpu", False), ("tensorflow", True), (None, False)]
)
def test_gpu_is_requested_only_with_a_gpu_build_of_tensorflow(monkeypatch, installed_package, expected):
    monkeypatch.setattr(metadata, "distributions", lambda name: [name] if name == installed_package else [])
    monkeypatch.setattr(ray, "cluster_resources", lambda: {"CPU": 4, "GPU": 1})
    assert gpu.can_use_gpus(is_shared=True) == expected
