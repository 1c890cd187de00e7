"""Opening a run by whatever a user gives: its name, a `.loopcast` file, its directory, or a `Run`."""

import os
from urllib.parse import unquote

from loopcast.core.errors import InputError
from loopcast.core.urls import is_archive_location, is_run_location, require_no_credentials
from loopcast.store.archive import SOURCE_DIRECTORY_NAME, ArchiveDirectory, open_archive
from loopcast.store.directory import Directory
from loopcast.store.run import Run
from loopcast.store.status import read_run_status, require_finished
from loopcast.store.store import Store


def open_run(run: Run | str | os.PathLike[str], store: str | os.PathLike[str] | None) -> Run:
    """Return a finished run.

    Parameters
    ----------
    run : Run, str or path
        A run, a `.loopcast` file, the path or URL of a run's directory, or else the name of a run in `store`.
    store : str, path or None
        None stands for the default store.
    """
    if isinstance(run, Run):
        return run
    reference = require_no_credentials(os.fspath(run))
    if is_archive_location(reference):
        return open_archive(reference)
    if isinstance(run, str) and not is_run_location(reference):
        return Store(store).run(reference)
    directory = Directory.from_location(reference)
    status = read_run_status(Run(unquote(directory.url.rpartition("/")[2]), directory))
    if status is None:
        raise InputError(f"{reference} is not a run. Give a run's name, its directory, or a .loopcast file.")
    return require_finished(status)


def open_source_run(scan: Run) -> Run:
    """Return the run whose models `scan` used: the copy inside it if it was exported, else the original."""
    manifest = scan.manifest
    status = read_run_status(Run(manifest.identity["run"], scan.directory / SOURCE_DIRECTORY_NAME))
    if status:
        return require_finished(status)
    if isinstance(scan.directory, ArchiveDirectory):
        raise InputError(f"{scan.location} was exported without its models. Use their own run, with --loops.")
    return open_run(manifest.spec["run"], scan.store.url)
