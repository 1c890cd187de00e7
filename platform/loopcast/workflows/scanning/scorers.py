"""A scan's models and reference data, loaded once in each process."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache

from loopcast.core.genome import Genome
from loopcast.core.reference import ReferenceData
from loopcast.models.predictor import Predictor
from loopcast.runs.trained_run import TrainedRun
from loopcast.store.run import Run


@dataclass(frozen=True)
class Scorers:
    """A picklable handle to a scan's models. All copies in one process share one set of loaded objects.

    So motif hits and weight tables are computed once for each worker.

    Attributes
    ----------
    run : the training run
    models, controls : names; `controls` is empty unless the scan is validated
    serialized_reference : travels with each unit; use `reference`, which keeps its caches
    job_id : keeps a later job from getting this one's cached models
    """

    run: Run
    models: tuple[str, ...]
    controls: tuple[str, ...]
    serialized_reference: ReferenceData = field(compare=False)
    job_id: str = field(default_factory=lambda: uuid.uuid4().hex)

    @classmethod
    def from_trained_run(
        cls, trained_run: TrainedRun, models: Sequence[str], reference: ReferenceData, validated: bool
    ) -> Scorers:
        """Select `models` of a run, or its first model if there are none, with controls if `validated`."""
        names = tuple(trained_run.get_model(name).name for name in models or trained_run.record.models[:1])
        return cls(trained_run.run, names, tuple(trained_run.controls) if validated else (), reference)

    @property
    def reference(self) -> ReferenceData:
        return _get_shared_objects(self)[1]

    @property
    def genome(self) -> Genome:
        return self.reference.require_genome()

    @property
    def trained_run(self) -> TrainedRun:
        return _get_shared_objects(self)[0]

    def load_predictors(self, tasks: tuple[str, ...] = ()) -> dict[str, Predictor]:
        """Return the predictors of the models and then of the controls, for `tasks` or for all tasks."""
        return _load_predictors(self, tasks)


@lru_cache(1)
def _get_shared_objects(scorers: Scorers) -> tuple[TrainedRun, ReferenceData]:
    return TrainedRun(scorers.run), scorers.serialized_reference


@lru_cache(1)
def _load_predictors(scorers: Scorers, tasks: tuple[str, ...]) -> dict[str, Predictor]:
    names = (*scorers.models, *scorers.controls)
    return {name: scorers.trained_run.load_predictor(name, tasks) for name in names}


@contextmanager
def release_worker_cache() -> Iterator[None]:
    """On exit, free the objects that units running in this process have loaded."""
    try:
        yield
    finally:
        _get_shared_objects.cache_clear()
        _load_predictors.cache_clear()
