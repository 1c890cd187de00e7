"""Units of work, stages, and the interface of the engines that run them."""

import json
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from loopcast.store.directory import Directory


@dataclass(frozen=True, eq=False)
class Unit:
    """An idempotent piece of work that references its data by URL and owns the files that it writes.

    Attributes
    ----------
    markers : Directory
        Receives the file `name`, with the result of `work`, after everything else is written.
    name : str
        Unique within `markers`.
    work : callable
        Returns a JSON value. It takes the worker's state if the stage has `make_state`, else no argument.
    seconds : float
        Estimated CPU time, for scheduling and progress.
    config : mapping
        JSON values that describe the work. Under Ray Tune they are the trial's config.
    """

    markers: Directory
    name: str
    work: Callable[..., Any]
    seconds: float = 1.0
    config: Mapping[str, Any] = field(default_factory=dict)

    def run(self, *arguments: Any) -> Any:
        """Return `work(*arguments)` and write the marker, or return the result in an existing marker."""
        if self.markers.contains(self.name):
            return self.markers.read_json(self.name)["result"]
        start_time = time.process_time()
        result = self.work(*arguments)
        self.markers.write_json(self.name, {"result": result, "seconds": time.process_time() - start_time})
        return result


type UnitCallback = Callable[[Unit], None]


def find_pending_units(units: Sequence[Unit]) -> list[Unit]:
    """Return the `units` that have no marker yet, in order."""
    marker_directories = {unit.markers for unit in units}
    finished_names = {directory: set(directory.list_names()) for directory in marker_directories}
    return [unit for unit in units if unit.name not in finished_names[unit.markers]]


def read_unit_results(units: Sequence[Unit]) -> list[Any]:
    """Return the result of each of `units`, which must have finished and must share one marker directory."""
    if not units:
        return []
    markers = units[0].markers.read_many([unit.name for unit in units])
    return [json.loads(markers[unit.name])["result"] for unit in units]


@dataclass(frozen=True)
class Stage:
    """A step of a job, whose units are independent of each other.

    Attributes
    ----------
    title : str
        Shown in progress messages.
    runner : str
        How Ray runs the units: as plain `tasks`; on `actors`, each of which holds one result of `make_state`;
        as tiles of a `dask` array, where each unit's `work` is a `Tile`; or as `tune` trials, where each
        unit's result is a mapping of metrics.
    uses_gpu : bool
        Whether units take a share of a GPU, if the cluster has one.
    make_state : callable, optional
        Builds the state that one worker passes to each of its units. Required by `actors`.
    """

    title: str
    runner: Literal["tasks", "actors", "dask", "tune"] = "tasks"
    uses_gpu: bool = False
    make_state: Callable[[], Any] | None = None


class Engine(Protocol):
    """Runs the units of one stage at a time."""

    def map(self, units: Sequence[Unit], stage: Stage, on_done: UnitCallback) -> None:
        """Run all `units`, call `on_done` after each, and raise the first error that outlasts the retries."""
