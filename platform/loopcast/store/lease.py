"""Exclusive write access to a run: acquiring it, the heartbeat, replacement and deletion."""

import json
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from loopcast.core.errors import InputError, LoopcastError
from loopcast.core.urls import redact_secrets
from loopcast.store.errors import StorageFullError, translate_storage_errors
from loopcast.store.heartbeat import run_heartbeat, wait_for_cleanup
from loopcast.store.manifest import (
    HEARTBEAT_INTERVAL_SECONDS,
    HEARTBEAT_TIMEOUT_SECONDS,
    MANIFEST_FILE_NAME,
    Manifest,
)
from loopcast.store.run import Run
from loopcast.store.status import RunStatus, read_run_status


class Lease:
    """A driver's exclusive right to write `run`, which is a staged replacement under `--force`."""

    def __init__(self, run: Run, manifest: Manifest) -> None:
        self.run = run
        self.manifest = manifest
        self._write_lock = threading.Lock()
        self._is_lost = False

    def save(self) -> None:
        """Write the manifest. After this returns, `clean` keeps the caches that it lists."""
        self._write_manifest()
        if self.manifest.caches:
            wait_for_cleanup(self.run.store)

    def report_progress(self, progress: str) -> None:
        """Set the progress text of the next heartbeat. Raises if the last heartbeat found the lease lost."""
        self.manifest.progress = progress
        self._require_ownership()

    @contextmanager
    def keep_alive(self) -> Iterator[None]:
        """Send heartbeats while the block runs, then record the final state and publish the run."""
        try:
            with translate_storage_errors(self.run.directory.url), run_heartbeat(self._write_manifest):
                yield
                self.manifest.tables = self.run.list_tables()
                file_sizes = self.run.list_result_files()
            self.manifest.file_sizes = file_sizes
            self.manifest.state = "finished"
            self.manifest.progress = ""
            self._write_manifest()
        except BaseException as error:
            self.manifest.state = "failed" if isinstance(error, Exception) else "interrupted"
            self.manifest.error = redact_secrets(str(error)) if isinstance(error, Exception) else ""
            with suppress(Exception):  # the store itself may be the cause
                self._write_manifest()
            raise
        self.run.directory.remove(self.run.WORK)
        if self.run.is_replacement:
            self.promote_replacement()

    def promote_replacement(self) -> None:
        """Move a finished replacement into the run's directory. It is safe to interrupt and to repeat.

        S3 has no rename, so files are copied. Readers use the replacement while the run has no manifest.
        """
        target = self.run.primary
        self._write_manifest()
        with run_heartbeat(self._write_manifest):
            _clear_run(target, keep=self.run.REPLACEMENT)
            self.run.directory.copy_files(
                list(self.run.directory.list_file_sizes().keys() - {MANIFEST_FILE_NAME}), target.directory
            )
            self._write_manifest()
            target.directory.write(MANIFEST_FILE_NAME, self.manifest.dump())
        _clear_run(self.run)
        self.run.directory.remove("")

    def _write_manifest(self) -> None:
        with self._write_lock:
            self._is_lost = self._is_lost or _get_last_driver(self.run.primary) != self.manifest.driver
            self._require_ownership()
            self.manifest.updated = time.time()
            self.run.directory.write(MANIFEST_FILE_NAME, self.manifest.dump())

    def _require_ownership(self) -> None:
        if self._is_lost:
            raise LoopcastError(
                f"Another process has taken over or deleted the run {self.run.name!r}; this one stops."
            )


def claim_run(
    run: Run, manifest: Manifest, force: bool, print_message: Callable[[str], None]
) -> Lease | None:
    """Acquire the lease with which a job starts, resumes or replaces a run.

    Parameters
    ----------
    run : Run
    manifest : Manifest
        The job's manifest. Its `driver` is set here, and on a resume its `created` and `caches`.
    force : bool
        Replace an existing run. A finished one stays readable until its replacement has finished.
    print_message : callable
        Receives messages for the user.

    Returns
    -------
    Lease, or None if the same job has already finished under this name.
    """
    last_driver = _get_last_driver(run)
    existing = read_run_status(run)
    staged = read_run_status(run.replacement)
    needs_promotion = staged is not None and staged.state == "finished"
    resumable = None
    if not needs_promotion:
        resumable = _find_resumable(existing, staged, manifest, force)
        if resumable and resumable.state == "finished":
            return None

    busy_error = LoopcastError(
        f"Another process is running {run.name!r}. Watch it with `loopcast runs`, or choose another --name."
    )
    if _has_possible_driver(run, last_driver):
        timeout = HEARTBEAT_TIMEOUT_SECONDS
        print_message(
            f"Waiting up to {timeout:.0f} s to see whether the last driver of {run.name!r} is alive."
        )
        if _wait_for_heartbeat(run):
            if _has_possible_driver(run, _get_last_driver(run)):
                raise busy_error
            return claim_run(run, manifest, force, print_message)
    _require_run_directory(run)
    if not (run.directory / run.DRIVERS).create(str(last_driver + 1)):
        raise busy_error

    if needs_promotion and staged and staged.manifest:
        staged.manifest.driver = last_driver + 1
        Lease(staged.run, staged.manifest).promote_replacement()
        return claim_run(run, manifest, force, print_message)
    manifest.driver = last_driver + 1
    if resumable and resumable.manifest:
        target = resumable.run
        manifest.created = resumable.manifest.created
        manifest.caches = resumable.manifest.caches
        print_message(f"Resuming {run.name!r}.")
    else:
        has_results = existing is not None and (existing.state == "finished" or existing.is_unreadable)
        target = run.replacement if has_results else run
        _clear_run(target)
    lease = Lease(target, manifest)
    lease.save()
    return lease


def require_compatible(run: Run, manifest: Manifest) -> None:
    """Raise InputError if, without --force, `claim_run` would refuse the job that `manifest` describes."""
    _find_resumable(read_run_status(run), read_run_status(run.replacement), manifest, force=False)


def delete_run(run: Run) -> None:
    """Delete a run and any replacement, even if damaged. Raises InputError if its driver is alive."""
    _lock_for_deletion(run)
    run.replacement.directory.remove(MANIFEST_FILE_NAME)
    _clear_run(run)
    run.directory.remove("")


def delete_replacement(run: Run) -> None:
    """Delete the unfinished replacement of `run`, and keep `run` itself."""
    if not run.replacement.directory.list_names():
        raise InputError(f"The run {run.name!r} has no replacement. See `loopcast runs`.")
    _lock_for_deletion(run)
    if not run.directory.contains(MANIFEST_FILE_NAME):
        raise InputError(f"The replacement of {run.name!r} is its only copy. Give its job's command again.")
    _clear_run(run.replacement)
    run.replacement.directory.remove("")


def _lock_for_deletion(run: Run) -> None:
    _require_run_directory(run)
    busy_error = InputError(f"The run {run.name!r} is running. Stop its job first, or wait for it.")
    last_driver = _get_last_driver(run)
    if _has_possible_driver(run, last_driver) and _wait_for_heartbeat(run):
        raise busy_error
    with suppress(StorageFullError):  # no driver can claim the run either
        if not (run.directory / run.DRIVERS).create(str(last_driver + 1)):
            raise busy_error


def _find_resumable(
    existing: RunStatus | None, staged: RunStatus | None, requested: Manifest, force: bool
) -> RunStatus | None:
    """Return the stored attempt at the requested job, or None if the job starts from the beginning."""
    if staged and staged.manifest and not _list_differences(staged.manifest, requested):
        if force:
            return None if staged.state == "failed" or staged.is_unreadable else staged
        is_current = existing and existing.state == "finished" and existing.manifest
        if not (is_current and not _list_differences(is_current, requested)) and not staged.is_unreadable:
            return staged
    if existing is None or force:
        return None
    if existing.manifest is None or existing.is_unreadable:
        raise InputError(existing.error)
    if differences := _list_differences(existing.manifest, requested):
        verb = "has finished" if existing.state == "finished" else "was started"
        raise InputError(
            f"The run {existing.run.name!r} {verb} with other inputs or options: {'; '.join(differences)}. "
            "Choose another --name, or add --force to replace it."
        )
    return existing


def _list_differences(existing: Manifest, requested: Manifest) -> list[str]:
    """Describe each option or input by which two jobs' identities differ."""

    def get_value(manifest: Manifest, option: str) -> Any:
        return manifest.spec.get(option, manifest.identity.get(option))

    changed_keys = [key for key, value in requested.identity.items() if existing.identity.get(key) != value]
    if "kind" in changed_keys:
        changed_keys = ["kind"]
    return [
        f"the content of {key}"
        if get_value(existing, key) == get_value(requested, key)
        else f"{key} (was {get_value(existing, key)}, now {get_value(requested, key)})"
        for key in changed_keys
    ]


def _get_last_driver(run: Run) -> int:
    return max(
        (int(name) for name in (run.directory / run.DRIVERS).list_names() if name.isdigit()), default=0
    )


def _read_raw_manifests(run: Run) -> dict[str, bytes]:
    return run.directory.read_many([MANIFEST_FILE_NAME, f"{run.REPLACEMENT}/{MANIFEST_FILE_NAME}"])


def _has_possible_driver(run: Run, last_driver: int) -> bool:
    """Return whether the last driver has not recorded its exit. No clock is consulted: clocks may differ."""
    raw_manifests = _read_raw_manifests(run)
    recorded_driver = 0
    for name, data in raw_manifests.items():
        try:
            document = json.loads(data)  # not `Manifest.parse`, since a newer release may hold the lease
            is_promoting = name != MANIFEST_FILE_NAME and document["state"] == "finished"
            if document["state"] == "running" or is_promoting:
                return True
            recorded_driver = max(recorded_driver, document["driver"])
        except ValueError, LookupError, TypeError:
            recorded_driver = last_driver  # a live driver would have rewritten a damaged manifest
    return last_driver > recorded_driver


def _wait_for_heartbeat(run: Run) -> bool:
    """Return whether a manifest of `run` changes within the heartbeat timeout."""
    initial_manifests = _read_raw_manifests(run)
    deadline = time.monotonic() + HEARTBEAT_TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        time.sleep(HEARTBEAT_INTERVAL_SECONDS / 4)
        if _read_raw_manifests(run) != initial_manifests:
            return True
    return False


def _require_run_directory(run: Run) -> None:
    """Refuse to touch a user's own directory that happens to be inside the store's `runs`."""
    names = set(run.directory.list_names())
    if names and names.isdisjoint(run.IDENTIFYING_NAMES):
        raise InputError(
            f"{run.directory.url} holds files that are not a run's. Choose another name or --store."
        )


def _clear_run(run: Run, keep: str = "") -> None:
    run.directory.remove(MANIFEST_FILE_NAME)  # first, so that a partly removed run is never read or resumed
    for name in set(run.directory.list_names()) - {run.DRIVERS, keep}:
        run.directory.remove(name)
