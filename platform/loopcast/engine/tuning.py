"""Units as the trials of one Ray Tune experiment."""

import logging
import tempfile
import traceback
from collections.abc import Callable, Sequence
from typing import Any
from unittest.mock import patch

from ray import tune
from ray.exceptions import RayError, RayTaskError

from loopcast.engine.base import Unit, UnitCallback
from loopcast.engine.environment import set_environment
from loopcast.engine.ray_compat import omit_tune_runtime_env, reduce_tune_polling

_LOG = logging.getLogger("ray.loopcast")
_TUNE_SETTINGS = {
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "86400",  # a job resumes from its markers, not from Tune's snapshots
    "RAY_AIR_NEW_OUTPUT": "0",
}


class _UnitTrainable(tune.Trainable):
    """Runs the unit that `config["unit"]` names in one step, and reports its result as `metrics`.

    The unit's exception is reported as a result too, so that Tune retries only trials whose worker died.
    """

    def setup(self, config: dict[str, Any], **parameters: Any) -> None:
        self._run_unit: Callable[[Unit], Any] = parameters["run_unit"]
        self._units: dict[str, Unit] = parameters["units"]

    def step(self) -> dict[str, Any]:
        try:
            metrics = self._run_unit(self._units[self.config["unit"]])
        except Exception as error:
            return {"done": True, "error": RayTaskError("trial", traceback.format_exc(), error).to_bytes()}
        return {"done": True, "metrics": metrics}

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True


class _TrialMonitor(tune.Callback, tune.Stopper):
    """Logs and reports each finished trial, and stops the experiment at the first error."""

    def __init__(self, units: dict[str, Unit], on_done: UnitCallback) -> None:
        self._units = units
        self._on_done = on_done
        self.errors: list[BaseException] = []

    def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        try:
            if serialized_error := trial.last_result.get("error"):
                raise RayError.from_bytes(serialized_error)
            _LOG.info("Trial %s reported %s.", trial.config, trial.last_result["metrics"])
            self._on_done(self._units[trial.config["unit"]])
        except Exception as error:
            self.errors.append(error)

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **info: Any) -> None:
        self.errors.append(trial.get_pickled_error() or RayError(trial.get_error()))

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        return bool(self.errors)

    def __reduce__(self) -> tuple[Any, ...]:
        return _TrialMonitor, ({}, None)  # Tune pickles its callbacks, and `on_done` holds a progress display


def run_trials(
    run_unit: Callable[[Unit], Any],
    units: Sequence[Unit],
    on_done: UnitCallback,
    resources: dict[str, float],
    max_worker_count: int | None,
    is_shared: bool,
    max_retry_count: int,
) -> None:
    """Run each unit as a trial. No trial saves a checkpoint, so nodes need not share Tune's directory.

    Parameters
    ----------
    run_unit : callable
        Runs one unit on a worker, and returns its metrics.
    units : sequence of Unit
        With distinct names. Each one's `config` has the same keys.
    on_done : callable
        Called in the driver with each finished unit.
    resources : dict
        The `cpu` and `gpu` of one trial.
    max_worker_count, is_shared
        See `RayEngine`.
    max_retry_count : int
        For a trial whose worker died.
    """
    units_by_name = {unit.name: unit for unit in units}
    trainable = tune.with_parameters(_UnitTrainable, run_unit=run_unit, units=units_by_name)
    parameter_space: dict[str, Any] = {"unit": tune.grid_search(list(units_by_name))}
    for key in units[0].config:
        parameter_space[key] = _sample_unit_value(units_by_name, key)
    monitor = _TrialMonitor(units_by_name, on_done)
    # Pending trials make a cluster scale up, but the driver polls each of them.
    max_pending_count = str(max_worker_count + 1) if max_worker_count else "auto"
    with (
        tempfile.TemporaryDirectory(prefix="loopcast-tune-") as storage_directory,
        set_environment(_TUNE_SETTINGS | {"TUNE_MAX_PENDING_TRIALS_PG": max_pending_count}),
        patch.object(logging.getLogger("ray.tune.analysis.experiment_analysis"), "disabled", True),
        omit_tune_runtime_env(),
        reduce_tune_polling(),
    ):
        tune.Tuner(
            tune.with_resources(trainable, resources),
            param_space=parameter_space,
            tune_config=tune.TuneConfig(
                reuse_actors=True,
                max_concurrent_trials=max_worker_count if is_shared else None,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                name="trials",
                storage_path=storage_directory,
                verbose=0,
                callbacks=[monitor],
                stop=monitor,
                failure_config=tune.FailureConfig(max_failures=max_retry_count),
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()
    if monitor.errors:
        raise monitor.errors[0]


def _sample_unit_value(units_by_name: dict[str, Unit], key: str) -> Any:
    """Return the search space of `key`. Tune deep-copies it for each trial, but never copies a closure."""
    values = {name: unit.config[key] for name, unit in units_by_name.items()}
    return tune.sample_from(lambda config: values[config["unit"]])
