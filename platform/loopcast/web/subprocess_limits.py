"""Execution of a function in a subprocess that is killed at a time or memory limit."""

import math
import multiprocessing
import signal
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection

import psutil

from loopcast.core.errors import InputError, LoopcastError
from loopcast.store.errors import translate_storage_errors

_POLL_INTERVAL_SECONDS = 0.02
_ORPHAN_GRACE_SECONDS = 10  # after the timeout, a subprocess whose parent has died terminates itself
_PRELOADED_MODULES = ["loopcast.web.uploads", "loopcast.store.sql"]


def run_with_limits[T](
    function: Callable[[], T], subject: str, remedy: str, timeout_seconds: float, max_memory_bytes: int
) -> T:
    """Call `function` in a subprocess and return its result.

    A thread would not suffice, because neither a compiled kernel nor a large allocation can be interrupted.

    Parameters
    ----------
    function : a picklable callable with a picklable result
    subject, remedy : the start and the end of the `InputError` that is raised at a limit
    timeout_seconds : the limit on wall time
    max_memory_bytes : the limit on resident memory
    """
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_PRELOADED_MODULES)
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_send_result, args=(function, sender, timeout_seconds), daemon=True)
    with receiver:
        with sender:
            process.start()
        try:
            deadline = time.monotonic() + timeout_seconds
            while not receiver.poll(_POLL_INTERVAL_SECONDS):
                if time.monotonic() > deadline:
                    raise InputError(f"{subject} was stopped at the limit of {timeout_seconds:g} s. {remedy}")
                if _get_resident_bytes(process.pid) > max_memory_bytes:
                    limit = f"{max_memory_bytes / 1e9:g} GB of memory"
                    raise InputError(f"{subject} was stopped at the limit of {limit}. {remedy}")
            result: T | Exception = receiver.recv()
            process.join(1)  # lets it release its resources before it is killed
        except EOFError:
            raise LoopcastError(f"{subject} ended with no result: the server may be out of memory.") from None
        finally:
            process.kill()
            process.join()
    if isinstance(result, Exception):
        raise result
    return result


def _get_resident_bytes(pid: int | None) -> int:
    with suppress(psutil.NoSuchProcess):
        return int(psutil.Process(pid).memory_info().rss)
    return 0


def _send_result(function: Callable[[], object], sender: Connection, timeout_seconds: float) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.alarm(math.ceil(timeout_seconds) + _ORPHAN_GRACE_SECONDS)
    try:
        with translate_storage_errors():
            sender.send(function())
    except LoopcastError as error:
        sender.send(error)
    except Exception:
        sender.send(RuntimeError(traceback.format_exc()))
