"""Units that a test can count, block and crash, and the job that they are tested on.

`python -m support.units DIRECTORY ARGUMENTS...` runs the command line with `Gates` in DIRECTORY.
"""

import errno
import json
import os
import sys
import time
import uuid
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import psutil
import yaml

from loopcast.core.resources import get_usable_cpu_count
from loopcast.engine.base import Stage, Unit
from loopcast.engine.session import EngineSession
from loopcast.engine.tiles import Tile
from loopcast.store.directory import Directory
from loopcast.store.schemas import TABLES
from support.processes import wait_until


@dataclass(frozen=True)
class Gates:
    """Records each start of a unit in `directory`. A closed gate blocks the first unit of its stage."""

    directory: Path

    def close(self, *stages):
        self.directory.mkdir(exist_ok=True)
        for stage in stages:
            (self.directory / f"closed {stage}").touch()

    def open(self, stage):
        (self.directory / f"closed {stage}").unlink()

    def wait_for_blocked_process(self, stage, driver=None):
        """Wait until a unit is blocked at the gate of `stage`, and return its process."""
        path = wait_until(lambda: next(self.directory.glob(f"holding {stage} *"), None), stage, driver)
        path.unlink()
        return psutil.Process(int(path.name.split()[-1]))

    def count_starts(self):
        """Count the starts of each unit, by name."""
        return Counter(path.name.split()[1] for path in self.directory.glob("start *"))

    def wrap_units(self, units, stage):
        gate_name = stage.title.split()[0]
        return [
            GatedUnit(
                **vars(unit), directory=self.directory, gate_name=gate_name if unit is units[0] else None
            )
            for unit in units
        ]


@dataclass(frozen=True, eq=False, kw_only=True)
class GatedUnit(Unit):
    directory: Path
    gate_name: str | None

    def run(self, *arguments):
        return Unit(self.markers, self.name, self._wait_and_work).run(*arguments)

    def _wait_and_work(self, *arguments):
        (self.directory / f"start {self.name} {uuid.uuid4().hex}").touch()
        if (gate := self.directory / f"closed {self.gate_name}").exists():
            (self.directory / f"holding {self.gate_name} {os.getpid()}").touch()
            while gate.exists():
                time.sleep(0.1)
        return self.work(*arguments)


@dataclass(frozen=True)
class OneChunkProduct:
    """A `BlockProduct` whose only chunk is the result of `work`, written as JSON to `path`."""

    work: Callable
    path: Path
    block_sizes = (1,)

    def read_block(self, index):
        return index

    def multiply(self, row_block, column_block):
        return self.work()

    def write_chunk(self, pair, values):
        self.path.write_text(json.dumps(values))


def run_functions(session, runner, directory, functions, uses_gpu=False):
    """Run each of `functions` as a unit of a stage with this `runner`, and return their results."""
    directory.mkdir(parents=True, exist_ok=True)
    paths = [directory / f"{runner}-{index}.json" for index in range(len(functions))]
    units = []
    for function, path in zip(functions, paths, strict=True):
        tile = Tile(OneChunkProduct(function, path), ((0, 0),))
        work = tile if runner == "dask" else partial(call_work, tile)
        # With a shorter estimate, a single unit would run as a plain task whatever `runner` is.
        units.append(Unit(Directory(str(directory)), path.stem, work, seconds=max(2 / len(functions), 1)))
    finished_units = []
    stage = Stage("Test", runner, uses_gpu, make_state=list if runner == "actors" else None)
    session.map(units, stage, finished_units.append)
    assert sorted(unit.name for unit in finished_units) == [unit.name for unit in units]
    return [json.loads(path.read_text()) for path in paths]


def call_work(work, state=None):
    return work()


def count_calls(state):
    state.append(None)
    return len(state)


def report_auc():
    return {"outer_auc": 0.75}


def sleep_and_touch(path, seconds):
    time.sleep(seconds)
    path.touch()


def write_job_file(simulated, directory):
    """Write the job of the `locus_run` fixture."""
    from loopcast.api.demo import make_demo_jobs

    job = make_demo_jobs(simulated)[0]
    path = directory / "job.yaml"
    path.write_text(yaml.safe_dump({"kind": job.kind, **job.model_dump(mode="json", exclude_defaults=True)}))
    return path


def list_finished_units(store, run="demo"):
    """Return the names of a store's finished units."""
    caches = [store.directory / "cache" / name / "done" for name in (store.directory / "cache").list_names()]
    return {name for directory in [store.locate_run(run).markers, *caches] for name in directory.list_names()}


def assert_same_tables(run, reference):
    assert len(reference.table("predictions"))
    for name in TABLES:
        actual, expected = (
            each.table(name).drop(columns="seconds", errors="ignore") for each in (run, reference)
        )
        pd.testing.assert_frame_equal(actual, expected, check_exact=True, obj=name)


def crash_once(file):
    if not file.exists():
        file.touch()
        os._exit(1)
    return "survived"


def fill_disk():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def get_worker_info():
    import ray
    from threadpoolctl import threadpool_info

    context = ray.get_runtime_context()
    return {
        "threads": max(get_usable_cpu_count(), *(pool["num_threads"] for pool in threadpool_info())),
        "actor": bool(context.get_actor_id()),
        "task": context.get_task_name(),
        "runtime_env": dict(context.runtime_env),
        "gpus": len(ray.get_gpu_ids()),
    }


if __name__ == "__main__":
    from loopcast.cli.main import main
    from support import units as importable  # workers cannot import __main__

    gates = importable.Gates(Path(sys.argv.pop(1)))
    original_map = EngineSession.map

    def map_gated_units(session, units, stage, on_done):
        original_map(session, gates.wrap_units(units, stage), stage, on_done)

    with patch.object(EngineSession, "map", map_gated_units):
        main()
