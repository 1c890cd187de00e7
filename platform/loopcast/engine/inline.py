"""The engine that runs units in the driver's process, without Ray."""

from collections.abc import Sequence
from importlib import import_module

from threadpoolctl import threadpool_limits

from loopcast.engine.base import Stage, Unit, UnitCallback


class InlineEngine:
    """Runs units serially. BLAS gets one thread, as on Ray, so that both engines give equal sums."""

    def map(self, units: Sequence[Unit], stage: Stage, on_done: UnitCallback) -> None:
        """Run all `units` in order, and call `on_done` after each."""
        arguments = [stage.make_state()] if stage.make_state else []
        import_module("scipy.linalg")  # SciPy has its own BLAS, and the limit covers only loaded libraries
        with threadpool_limits(1):
            for unit in units:
                unit.run(*arguments)
                on_done(unit)
