"""What every job kind consists of: a plan, and the context in which it runs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import pandas as pd

from loopcast.core.notes import Notes
from loopcast.engine.base import Engine, Stage, Unit, find_pending_units, read_unit_results
from loopcast.store.lease import Lease
from loopcast.store.run import Run
from loopcast.store.store import Store
from loopcast.workflows.progress import ProgressDisplay

WORKER_BYTES = 400_000_000  # the memory of a Python process with its libraries


@dataclass(frozen=True)
class Estimate:
    """A job's counts of tasks, samples and units; one worker's peak `memory` and the `storage`, in bytes."""

    tasks: int
    samples: int
    units: int
    memory: int
    storage: int
    cpu_seconds: float


@dataclass(frozen=True)
class JobContext:
    """The store, the claimed run, the engine and the progress display of a running job."""

    store: Store
    lease: Lease
    engine: Engine
    display: ProgressDisplay

    @property
    def run(self) -> Run:
        return self.lease.run

    def run_stage(self, stage: Stage, units: Sequence[Unit]) -> None:
        """Run those of `units` that have not finished, and report their progress."""
        pending_units = find_pending_units(units)
        if not pending_units:
            return
        self.lease.report_progress(stage.title)
        finished_count = len(units) - len(pending_units)
        pending_seconds = sum(unit.seconds for unit in pending_units)
        with self.display.show_stage(stage.title, len(units), finished_count, pending_seconds) as advance:

            def report_unit(unit: Unit) -> None:
                self.lease.report_progress(advance(unit.seconds))

            self.engine.map(pending_units, stage, report_unit)

    def gather(self, stage: Stage, units: Sequence[Unit]) -> list[Any]:
        """Call `run_stage`, and return the result of each of `units`, in order."""
        self.run_stage(stage, units)
        return read_unit_results(units)


class Plan(Protocol):
    """A job whose inputs have been read and validated, and which has written nothing yet."""

    @property
    def notes(self) -> Notes:
        """What was skipped or changed in the inputs. `execute` may add more."""

    def estimate(self) -> Estimate:
        """Estimate the job's resources without running it."""

    def execute(self, context: JobContext) -> None:
        """Write the run. After an interruption it is called again, and must make the same units."""


@runtime_checkable
class HasSourceRuns(Protocol):
    """A plan that reads other runs, which become part of its identity."""

    @property
    def sources(self) -> Sequence[Run]: ...


@runtime_checkable
class ChecksResources(Protocol):
    """A plan that can tell, before its run is claimed, that this machine cannot execute it."""

    def check_resources(self) -> None:
        """Raise if the job needs more memory than is allotted, or a library that is missing."""


@dataclass(frozen=True)
class JobKind:
    """An entry of `workflows.registry`.

    Attributes
    ----------
    prepare : callable
        Reads and validates the inputs of the kind's spec, and returns its plan.
    summarize : callable
        Returns the short table that is printed for a finished run.
    next_query : str
        SQL to suggest afterwards. `{own}` is the condition that selects the run.
    next_steps : tuple of str
        Commands to suggest afterwards. `{run}` is the run's name, and `{genome}` its --genome and
        --track options.
    override_suggestions : callable
        Returns another `next_query` and `next_steps` for a run that the usual ones do not fit, else None.
    """

    prepare: Callable[[Any], Plan]
    summarize: Callable[[Run], pd.DataFrame]
    next_query: str
    next_steps: tuple[str, ...]
    override_suggestions: Callable[[Run], tuple[str, tuple[str, ...]] | None] = lambda _: None


def partition_by_cost[T](
    items: Sequence[T], get_cost: Callable[[T], float], target_cost: float
) -> list[list[T]]:
    """Split `items`, in order, into lists whose total cost is as near `target_cost` as a greedy pass gets."""
    partitions: list[list[T]] = []
    partition_cost = 0.0
    for item in items:
        cost = get_cost(item)
        if not partitions or partition_cost + cost / 2 > target_cost:
            partitions.append([])
            partition_cost = 0.0
        partitions[-1].append(item)
        partition_cost += cost
    return partitions
