"""Starting a job's engine when its first unit needs one."""

import io
import logging
import os
import signal
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from functools import partial
from pathlib import Path
from unittest.mock import patch

from loopcast.core.errors import LoopcastError
from loopcast.core.resources import get_usable_cpu_count
from loopcast.core.urls import redact_secrets
from loopcast.engine.base import Engine, Stage, Unit
from loopcast.engine.inline import InlineEngine
from loopcast.store.directory import Directory

_LOGGER = logging.getLogger("ray.loopcast")


class EngineSession(ExitStack):
    """An engine, `ray` or `inline`, for one or more jobs. Ray's output goes to a log, not the terminal."""

    def __init__(self, engine: str, cpus: int | None) -> None:
        super().__init__()
        self._log = io.StringIO()
        self._cpus = cpus
        self._is_inline = engine == "inline"
        self._engine: Engine | None = None
        self._ray_log_directory: Path | None = None
        self._idle_callback: Callable[[], object] | None = None

    @contextmanager
    def call_when_idle(self, function: Callable[[], None]) -> Iterator[None]:
        """Call `function` in a thread after the block's first stage on Ray, and wait for it at the end.

        The workers have then started, and the driver only waits for them. The work must be optional: the
        inline engine never calls `function`, and its exception is discarded.
        """
        with ThreadPoolExecutor(1) as executor:
            self._idle_callback = partial(executor.submit, function)
            try:
                yield
            finally:
                self._idle_callback = None

    def map(self, units: Sequence[Unit], stage: Stage, done: Callable[[Unit], None]) -> None:
        """Run `units` as `stage`, and call `done` with each one that finishes."""
        if self._is_inline:
            InlineEngine().map(units, stage, done)
            return
        with warnings.catch_warnings(), redirect_stdout(self._log):
            warnings.filterwarnings("ignore", module=r"(ray|dask)(\.|$)")
            self._engine = self._engine or self._start_engine()
            with self._log_stage(f"{stage.title} ({len(units):,} units, through {stage.runner})"):
                self._engine.map(units, stage, done)
        if self._idle_callback:
            self._idle_callback()
            self._idle_callback = None

    def save_log(self, directory: Directory, name: str) -> None:
        """Write Ray's log so far to the file `name`. It never raises, so that it hides no other error."""
        if self._log.tell():
            with suppress(Exception):
                directory.write(name, redact_secrets(self._log.getvalue()).encode(errors="replace"))

    @contextmanager
    def _log_stage(self, description: str) -> Iterator[None]:
        from loopcast.engine.local import read_stderr_tails

        _LOGGER.info("%s started.", description)
        try:
            yield
        except Exception:
            _LOGGER.exception("%s failed.", description)
            for stderr_tail in read_stderr_tails(self._ray_log_directory) if self._ray_log_directory else ():
                _LOGGER.error("%s", stderr_tail)
            raise
        _LOGGER.info("%s is done.", description)

    def _start_engine(self) -> Engine:
        """Use the cluster that this process has joined or that RAY_ADDRESS names, else a private Ray."""
        import ray

        from loopcast.engine.local import start_private_ray
        from loopcast.engine.on_ray import RayEngine

        handler = logging.StreamHandler(self._log)
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
        self.enter_context(patch.object(logging.getLogger("ray"), "handlers", [handler]))
        address = os.environ.get("RAY_ADDRESS", "local")
        max_worker_count = self._cpus
        with _restore_handlers(handler):
            if ray.is_initialized():
                pass
            elif address in ("", "local") or "://" in address:  # a URL is for `submit`
                max_worker_count = max_worker_count or get_usable_cpu_count()
                self._ray_log_directory = self.enter_context(start_private_ray(max_worker_count))
            else:
                self._connect_to_cluster(address)
        _LOGGER.info("Ray %s, with %s.", ray.__version__, ray.cluster_resources())
        return RayEngine(max_worker_count, is_shared=self._ray_log_directory is None)

    def _connect_to_cluster(self, address: str) -> None:
        import ray

        from loopcast.engine.ray_compat import disable_uv_runtime_env

        self.callback(ray.shutdown)
        try:
            with disable_uv_runtime_env():
                ray.init(log_to_driver=False, configure_logging=False)
        except (ConnectionError, ray.exceptions.AuthenticationError) as error:
            raise LoopcastError(
                f"The Ray cluster at {address} does not answer, or refuses the token. Check RAY_ADDRESS and "
                "RAY_AUTH_TOKEN, or unset RAY_ADDRESS to run on this machine."
            ) from error


@contextmanager
def _restore_handlers(handler: logging.Handler) -> Iterator[None]:
    """Restore the log handler and the SIGTERM handler, which `ray.init` replaces."""
    sigterm_handler = signal.getsignal(signal.SIGTERM)
    try:
        with patch.object(logging, "lastResort", handler):
            yield
    finally:
        logging.getLogger("ray").handlers = [handler]
        with suppress(ValueError, TypeError):  # only the main thread may, and only for Python's own handlers
            signal.signal(signal.SIGTERM, sigterm_handler)
