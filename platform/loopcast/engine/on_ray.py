"""The engine that runs units on a running Ray instance."""

import logging
import math
import signal
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import ray
from ray.exceptions import OutOfMemoryError, RayError, RaySystemError, RayTaskError

from loopcast.core.errors import LoopcastError
from loopcast.core.version import __version__
from loopcast.engine.base import Stage, Unit, UnitCallback
from loopcast.engine.gpu import can_use_gpus
from loopcast.engine.worker import issue_stage_token, run_unit

_LOG = logging.getLogger("ray.loopcast")
_MAX_RETRY_COUNT = 8  # for a unit whose worker died
_MAX_PENDING_TASK_COUNT = 2_000
_GPU_FRACTION = 0.25
_WORKER_START_SECONDS = 2.0
_UNITS_PER_ACTOR = 4  # this many amortize the start of an actor, however short their estimates are

type _UnitRunner = Callable[..., Any]  # `run_unit`, bound to the stage's token
type _Submitter = Callable[[Sequence[Unit]], list[Any]]  # returns an object reference for each unit


@dataclass(frozen=True)
class RayEngine:
    """Runs stages on Ray.

    Attributes
    ----------
    max_worker_count : int or None
        The maximum number of workers that a stage may use.
    is_shared : bool
        Whether the job joined an existing cluster, whose resources do not enforce `max_worker_count`.
    """

    max_worker_count: int | None
    is_shared: bool

    def map(self, units: Sequence[Unit], stage: Stage, on_done: UnitCallback) -> None:
        """Run all `units` with `stage.runner`, longest first, and call `on_done` after each."""
        if not units:
            return
        units = sorted(units, key=lambda unit: -unit.seconds)
        try:
            with issue_stage_token(units[0].markers) as token:
                self._dispatch(partial(run_unit, token), units, stage, on_done)
        except RayError as error:
            raise _convert_ray_error(error) from error
        except SystemExit as exit_error:
            # Ray replaces the exit code when a signal handler exits during one of its blocking calls.
            if hasattr(exit_error, "ray_terminate_msg"):
                raise SystemExit(128 + signal.SIGTERM) from None
            raise

    def _dispatch(self, run: _UnitRunner, units: Sequence[Unit], stage: Stage, on_done: UnitCallback) -> None:
        gpu_fraction = _GPU_FRACTION if stage.uses_gpu and can_use_gpus(self.is_shared) else 0
        # Ray retries a task that its memory monitor killed without limit, unless `max_retries` is 0.
        options = {"num_cpus": 1, "num_gpus": gpu_fraction, "max_retries": 0}
        max_pending_count = _MAX_PENDING_TASK_COUNT
        if self.is_shared and self.max_worker_count:
            max_pending_count = self.max_worker_count
        if sum(unit.seconds for unit in units) < _WORKER_START_SECONDS and not self.is_shared:
            max_pending_count = 1  # a second worker would still be starting when the first had finished
            if len(units) == 1:  # an actor or a trial would start a process, and Dask would schedule nothing
                run = partial(_run_with_new_state, run, stage.make_state) if stage.make_state else run
                stage = replace(stage, runner="tasks")
        match stage.runner:
            case "tasks":
                _run_tasks(partial(_submit_tasks, run, options), units, on_done, max_pending_count)
            case "actors":
                assert stage.make_state is not None
                _run_on_actors(run, stage.make_state, units, on_done, self._choose_actor_count(units))
            case "dask":
                from loopcast.engine.dask_graph import attach_subgraphs, submit_subgraphs

                submit = partial(submit_subgraphs, run, options)
                _run_tasks(submit, attach_subgraphs(units), on_done, max_pending_count)
            case "tune":
                from loopcast.engine.tuning import run_trials

                resources = {"cpu": 1, "gpu": gpu_fraction}
                run_trials(
                    run, units, on_done, resources, self.max_worker_count, self.is_shared, _MAX_RETRY_COUNT
                )

    def _choose_actor_count(self, units: Sequence[Unit]) -> int:
        total_seconds = sum(unit.seconds for unit in units)
        useful_count = math.ceil(max(total_seconds / _WORKER_START_SECONDS, len(units) / _UNITS_PER_ACTOR))
        return min(self.max_worker_count or _MAX_PENDING_TASK_COUNT, len(units), useful_count)


def _convert_ray_error(error: RayError) -> BaseException:
    """Unwrap `RayTaskError` to its cause; convert worker crashes and import failures to `LoopcastError`."""
    cause: BaseException = error.cause if isinstance(error, RayTaskError) else error
    if isinstance(cause, RaySystemError | ImportError):
        return LoopcastError(
            f"A worker could not load its work. Install loopcast {__version__} on every node. "
            "The run's logs directory has the details."
        )
    if isinstance(cause, OutOfMemoryError):
        return LoopcastError(
            "Ray killed a worker each time it ran, because the node was out of memory. Allot more memory, or "
            "stop other processes; the same command resumes. The run's logs directory has the details."
        )
    if isinstance(cause, RayError):
        return LoopcastError(
            f"Workers kept dying ({type(cause).__name__}), most often for lack of memory. Lower --cpus, or "
            "allot more memory; the same command resumes. The run's logs directory has the details."
        )
    return cause


class _StatefulWorker:
    """An actor that passes one state to all its units. After a crash Ray restarts it with a new state."""

    def __init__(self, make_state: Callable[[], Any]) -> None:
        self._state = make_state()

    def is_ready(self) -> bool:
        return True

    def run(self, run: _UnitRunner, unit: Unit) -> None:
        run(unit, self._state)


def _run_on_actors(
    run: _UnitRunner,
    make_state: Callable[[], Any],
    units: Sequence[Unit],
    on_done: UnitCallback,
    actor_count: int,
) -> None:
    """Send units only to actors that have started, and release each actor when no unit is left for it.

    `ray.util.ActorPool` would send a unit to an actor that waits for a CPU which the other actors hold.
    """
    actor_class: Any = ray.remote(
        num_cpus=1, max_restarts=_MAX_RETRY_COUNT, max_task_retries=_MAX_RETRY_COUNT
    )(_StatefulWorker)
    queued_units = deque(units)
    unfinished_count = len(units)
    pending_calls: dict[Any, tuple[Any, Unit | None]] = {}
    actors = [actor_class.remote(make_state) for _ in range(actor_count)]
    try:
        for actor in actors:
            pending_calls[actor.is_ready.remote()] = (actor, None)
        while unfinished_count:
            (reference,), _ = ray.wait(list(pending_calls))
            actor, finished_unit = pending_calls.pop(reference)
            ray.get(reference)
            if queued_units:
                unit = queued_units.popleft()
                pending_calls[actor.run.remote(run, unit)] = (actor, unit)
            else:
                ray.kill(actor)
            if finished_unit:
                unfinished_count -= 1
                on_done(finished_unit)
    finally:
        for actor in actors:
            ray.kill(actor)


def _run_with_new_state(run: _UnitRunner, make_state: Callable[[], Any], unit: Unit) -> None:
    run(unit, make_state())


def _submit_tasks(run: _UnitRunner, options: dict[str, Any], units: Sequence[Unit]) -> list[Any]:
    task: Any = ray.remote(**options)(_call_runner)
    return [task.remote(run, unit) for unit in units]


def _call_runner(run: _UnitRunner, unit: Unit) -> None:
    run(unit)


def _run_tasks(
    submit: _Submitter, units: Sequence[Unit], on_done: UnitCallback, max_pending_count: int
) -> None:
    """Run units as tasks, keeping close to `max_pending_count` submitted, so that an autoscaler sees demand.

    A unit whose worker died is resubmitted. A unit that Ray killed for memory is run once more, alone.
    """
    queued_units = deque(units)
    out_of_memory_units: list[Unit] = []
    pending_tasks: dict[Any, Unit] = {}
    failure_counts = Counter[Unit]()
    while queued_units or pending_tasks:
        free_count = max_pending_count - len(pending_tasks)
        if queued_units and free_count > max_pending_count // 10:
            batch = [queued_units.popleft() for _ in range(min(free_count, len(queued_units)))]
            pending_tasks.update(zip(submit(batch), batch, strict=True))
        (reference,), _ = ray.wait(list(pending_tasks))
        unit = pending_tasks.pop(reference)
        try:
            ray.get(reference)
        except RayTaskError:
            raise
        except OutOfMemoryError:
            if len(units) == 1:
                raise
            _LOG.warning("Unit %s was killed for memory, and will be run alone.", unit.name)
            out_of_memory_units.append(unit)
        except RayError as error:
            failure_counts[unit] += 1
            if failure_counts[unit] > _MAX_RETRY_COUNT:
                raise
            _LOG.warning(
                "Unit %s lost its worker (%s), and will be retried.", unit.name, type(error).__name__
            )
            queued_units.appendleft(unit)
        else:
            on_done(unit)
    for unit in out_of_memory_units:
        _run_tasks(submit, [unit], on_done, max_pending_count=1)
