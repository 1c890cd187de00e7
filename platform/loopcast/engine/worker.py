"""How a Ray worker runs a unit."""

import ctypes
import os
import socket
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from threadpoolctl import threadpool_limits

from loopcast.core.errors import LoopcastError
from loopcast.core.version import __version__
from loopcast.engine.base import Unit
from loopcast.store.directory import Directory
from loopcast.store.errors import StoreError, is_outage, translate_storage_errors

WORKER_SETTINGS = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "LOOPCAST_CPUS": "1",
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",  # workers share a GPU
}
_RETRY_TIMEOUT_SECONDS = 300.0  # for a unit that fails because S3 is unavailable
_RETRY_INTERVAL_SECONDS = 2.0


@dataclass(frozen=True)
class StageToken:
    """The driver's loopcast `version`, and a file in `directory` that exists while the stage runs."""

    version: str
    directory: Directory
    file_name: str

    def validate(self) -> None:
        """Raise if this worker has another version, cannot see the driver's store, or the stage has ended."""
        if self.version != __version__:
            raise LoopcastError(
                f"The worker on {socket.gethostname()} has loopcast {__version__}, and the job has "
                f"{self.version}. Install one version on every node."
            )
        if not self.directory.contains(self.file_name):
            raise StoreError(
                f"The worker on {socket.gethostname()} cannot see {self.directory.url}. Choose an s3:// "
                "store, "
                "or a directory that all nodes share, and give every node the same AWS settings."
            )


@contextmanager
def issue_stage_token(directory: Directory) -> Iterator[StageToken]:
    """Keep a token's file in `directory` for the duration of the block.

    Units that are still queued when a stage fails find no file, and return at once. That replaces
    `ray.cancel`, which can abort the driver if a task is cancelled as it finishes.
    """
    token = StageToken(__version__, directory, f".stage-{uuid.uuid4().hex}")
    directory.write(token.file_name, b"")
    try:
        yield token
    finally:
        with suppress(LoopcastError):  # a storage error here must not mask the stage's own
            directory.remove(token.file_name)


def run_unit(token: StageToken, unit: Unit, *arguments: Any) -> Any:
    """Validate `token` and return `unit.run(*arguments)`, on one thread, retrying during an S3 outage."""
    os.environ.update(WORKER_SETTINGS)  # for libraries that are not loaded yet
    deadline = None
    while True:
        try:
            with threadpool_limits(1), translate_storage_errors(unit.markers.url):
                token.validate()
                return unit.run(*arguments)
        except LoopcastError as error:
            if deadline is None:
                deadline = time.monotonic() + _RETRY_TIMEOUT_SECONDS
            if not is_outage(error) or time.monotonic() > deadline:
                raise
            time.sleep(_RETRY_INTERVAL_SECONDS)
        finally:
            _release_free_memory()


def _release_free_memory() -> None:
    """Return free heap pages to the system. glibc keeps them, so a worker would grow with each unit."""
    if trim_heap := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim_heap(ctypes.c_size_t(0))
