"""Deleting runs, caches and uploads from a store."""

import os

import pandas as pd

from loopcast.api.arguments import Location, RunLike
from loopcast.core.errors import InputError
from loopcast.core.urls import is_archive_location
from loopcast.store.housekeeping import find_unused, remove_unused
from loopcast.store.lease import delete_replacement, delete_run
from loopcast.store.run import Run
from loopcast.store.store import Store


def delete(run: RunLike, *, store: Location | None = None) -> None:
    """Delete a run in any state but running. Its cached kernels remain until `clean`.

    Parameters
    ----------
    run : Run or str
        A run, or its name in `store`. `NAME/replacement` is only the unfinished replacement from `force`.
    store : str or path, optional
    """
    if isinstance(run, Run) and is_archive_location(run.location):
        raise InputError(f"{run.location} is an exported file, not a run in a store. Remove the file itself.")
    if isinstance(run, str) and run.endswith(f"/{Run.REPLACEMENT}"):
        delete_replacement(Store(store).locate_run(run.rpartition("/")[0]))
        return
    run = run.primary if isinstance(run, Run) else Store(store).locate_run(os.fspath(run))
    if not run.directory.list_names():
        raise InputError(f"There is no run {run.name!r} in {run.directory.url}. See `loopcast runs`.")
    delete_run(run)


def clean(*, store: Location | None = None, finished: bool = False, dry_run: bool = False) -> pd.DataFrame:
    """Remove the caches and uploaded inputs that no run uses.

    Parameters
    ----------
    store : str or path, optional
    finished : bool
        Also remove those that only finished runs used. A finished run is self-contained.
    dry_run : bool
        List them, and remove nothing.

    Returns
    -------
    DataFrame with each entry's `path` in the store, and its size `gb`
    """
    opened_store = Store(store)
    keep_finished = not finished
    unused_paths = list(find_unused(opened_store, keep_finished))
    if dry_run or not unused_paths:
        sizes = {path: (opened_store.directory / path).compute_size_bytes() for path in unused_paths}
    else:
        sizes = remove_unused(opened_store, keep_finished)
    return pd.DataFrame({"path": list(sizes), "gb": [size / 1e9 for size in sizes.values()]})
