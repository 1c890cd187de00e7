"""A cluster whose only workers would have a GPU. Ray counts it without touching it, so none is needed."""

import json
import subprocess
import sys

import pytest

from support.processes import IMPORTABLE, TIMEOUT_SECONDS

pytestmark = pytest.mark.cluster

DRIVER = """
import sys
from pathlib import Path
from loopcast.engine import gpu
from loopcast.engine.session import EngineSession
from support.units import get_worker_info, run_functions

gpu.has_gpu_build = lambda: True

with EngineSession("ray", None) as session:
    for runner, uses_gpu in (("tasks", True), ("tune", True), ("dask", False)):
        run_functions(session, runner, Path(sys.argv[1]), [get_worker_info], uses_gpu)
"""


def test_a_stage_asks_for_a_gpu_that_the_autoscaler_can_start(start_cluster, tmp_path):
    with start_cluster(1, {"CPU": 2, "GPU": 1}) as cluster:
        assert not cluster.list_worker_nodes()
        env = cluster.server.process.environ() | IMPORTABLE
        env["RAY_ADDRESS"] = next(cluster.server.directory.rglob("ray_current_cluster")).read_text()
        subprocess.run([sys.executable, "-c", DRIVER, tmp_path], env=env, check=True, timeout=TIMEOUT_SECONDS)
    workers = [json.loads((tmp_path / f"{name}-0.json").read_text()) for name in ("tasks", "tune", "dask")]
    assert [(worker["gpus"], worker["threads"]) for worker in workers] == [(1, 1), (1, 1), (0, 1)]
