"""Removing the caches and uploads that no run needs."""

import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress

from loopcast.core.errors import InputError
from loopcast.store.cache import CACHE_DIRECTORY_NAME
from loopcast.store.directory import Directory
from loopcast.store.errors import StorageFullError
from loopcast.store.heartbeat import acquire_cleanup_lock
from loopcast.store.manifest import MANIFEST_FILE_NAME, Manifest
from loopcast.store.run import Run
from loopcast.store.store import Store
from loopcast.store.uploads import UPLOAD_DIRECTORY_NAME, read_last_submission_time

_ENTRY_NAME = re.compile(r"[0-9a-f]{32}(-.+-v\d+)?")  # a store's directory may also hold the user's files
_UPLOAD_GRACE_SECONDS = 24 * 3600  # a submitted job may not have created its run yet


def find_unused(store: Store, keep_finished: bool) -> Iterator[str]:
    """Yield the paths, relative to `store`, of the caches and uploads that no run's manifest names.

    Without `keep_finished`, the manifests of finished runs are ignored.
    """
    cache_names = _list_entries(store.directory / CACHE_DIRECTORY_NAME)
    upload_names = _list_entries(store.directory / UPLOAD_DIRECTORY_NAME)
    manifest_text = _read_manifest_text(store, keep_finished)
    for name in cache_names:
        if f'"{name}"' not in manifest_text:
            yield f"{CACHE_DIRECTORY_NAME}/{name}"
    for name in upload_names:
        if name in manifest_text:
            continue
        if (
            time.time() - read_last_submission_time(store.directory / UPLOAD_DIRECTORY_NAME / name)
            > _UPLOAD_GRACE_SECONDS
        ):
            yield f"{UPLOAD_DIRECTORY_NAME}/{name}"


def remove_unused(store: Store, keep_finished: bool) -> dict[str, int]:
    """Remove the unused entries, and return each one's size in bytes. Jobs may start and run meanwhile."""
    sizes: dict[str, int] = {}
    with ExitStack() as stack:
        while True:
            try:
                require_lock = stack.enter_context(acquire_cleanup_lock(store.directory))
                break
            except StorageFullError:
                # Make room for the lock. No job can record a new use of an entry on a full store either.
                path = next(find_unused(store, keep_finished), None)
                if path is None:
                    return sizes
                sizes[path] = _remove_entry(store.directory / path)
        for path in list(find_unused(store, keep_finished)):
            require_lock()
            sizes[path] = _remove_entry(store.directory / path)
    return sizes


def _list_entries(directory: Directory) -> list[str]:
    return [name for name in directory.list_names() if _ENTRY_NAME.fullmatch(name)]


def _read_manifest_text(store: Store, keep_finished: bool) -> str:
    """Concatenate the manifests as text, so that a damaged or newer one still protects what it names."""
    runs_directory = store.directory / "runs"
    names = runs_directory.list_names()
    # Replacements are read first: a promotion writes the run's manifest before it removes the replacement's.
    documents = list(
        runs_directory.read_many(
            [f"{name}/{Run.REPLACEMENT}/{MANIFEST_FILE_NAME}" for name in names]
        ).values()
    )
    documents += runs_directory.read_many([f"{name}/{MANIFEST_FILE_NAME}" for name in names]).values()
    kept_documents = [data for data in documents if keep_finished or not _is_finished(data)]
    return b"".join(kept_documents).decode(errors="replace")


def _is_finished(manifest_data: bytes) -> bool:
    with suppress(InputError):
        return Manifest.parse(manifest_data, "").state == "finished"
    return False


def _remove_entry(entry: Directory) -> int:
    size = entry.compute_size_bytes()
    entry.remove("done")  # markers first, so that whatever an interruption leaves is recomputed
    entry.remove("")
    return size
