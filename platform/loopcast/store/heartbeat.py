"""Heartbeats, and the lock that keeps `clean` from removing what a starting job is about to use."""

import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from loopcast.core.errors import LoopcastError
from loopcast.store.directory import Directory
from loopcast.store.manifest import HEARTBEAT_INTERVAL_SECONDS, HEARTBEAT_TIMEOUT_SECONDS

_LOCK_DIRECTORY_NAME = "cleaners"


@contextmanager
def run_heartbeat(send_heartbeat: Callable[[], None]) -> Iterator[None]:
    """Call `send_heartbeat` from a thread every HEARTBEAT_INTERVAL_SECONDS while the block runs."""
    stop_event = threading.Event()

    def run_loop() -> None:
        while not stop_event.wait(HEARTBEAT_INTERVAL_SECONDS):
            with suppress(Exception):  # a persistent storage error also fails the block itself
                send_heartbeat()

    thread = threading.Thread(target=run_loop, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop_event.set()
        thread.join(HEARTBEAT_TIMEOUT_SECONDS)


@contextmanager
def acquire_cleanup_lock(store: Directory) -> Iterator[Callable[[], None]]:
    """Make jobs in `store` wait, and yield a function that raises if the lock has expired.

    A cleaner writes its lock and then reads what is in use. A job records what it uses and then calls
    `wait_for_cleanup`. At least one of the two therefore sees the other.
    """
    directory = store / _LOCK_DIRECTORY_NAME
    lock_name = uuid.uuid4().hex
    last_heartbeat_time = time.time()

    def require_lock() -> None:
        elapsed_seconds = time.time() - last_heartbeat_time
        if elapsed_seconds > HEARTBEAT_TIMEOUT_SECONDS:
            raise LoopcastError(
                f"The cleanup lock expired: no heartbeat for {elapsed_seconds:.0f} s "
                f"(timeout {HEARTBEAT_TIMEOUT_SECONDS:.0f} s). Run `loopcast clean` again."
            )

    def send_heartbeat() -> None:
        nonlocal last_heartbeat_time
        require_lock()
        current_time = time.time()
        directory.write_json(lock_name, current_time)
        last_heartbeat_time = current_time

    send_heartbeat()
    try:
        with run_heartbeat(send_heartbeat):
            yield require_lock
    finally:
        directory.remove(lock_name)


def wait_for_cleanup(store: Directory) -> None:
    """Block until every cleanup lock in `store` is released, or unchanged for the heartbeat timeout."""
    directory = store / _LOCK_DIRECTORY_NAME
    previous_locks = None
    last_change_time = time.monotonic()
    while locks := directory.read_many(directory.list_names()):
        if locks != previous_locks:
            previous_locks = locks
            last_change_time = time.monotonic()
        elif time.monotonic() - last_change_time > HEARTBEAT_TIMEOUT_SECONDS:
            for lock_name in locks:
                directory.remove(lock_name)
        time.sleep(HEARTBEAT_INTERVAL_SECONDS / 4)
