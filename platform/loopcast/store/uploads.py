"""Inputs that are copied into a store for jobs on a cluster, under a digest of their content."""

import hashlib
import json
import os
import time
from collections.abc import Callable, Sequence

from loopcast.formats.cache import compute_file_digest
from loopcast.store.directory import Directory
from loopcast.store.heartbeat import wait_for_cleanup

UPLOAD_DIRECTORY_NAME = "uploads"
_TIMESTAMP_FILE_NAME = ".submitted"


def upload_files(store: Directory, paths: Sequence[str], print_message: Callable[[str], None]) -> str:
    """Copy a local file and its companion files into `store`, unless they are there already.

    Parameters
    ----------
    store : Directory
    paths : sequence of str
        Absolute paths. Their names and relative positions are kept, since readers find companions by them.
    print_message : callable
        Receives a message for each file that is uploaded.

    Returns
    -------
    str, the URL of the first file's copy
    """
    common_directory = os.path.commonpath([os.path.dirname(path) for path in paths])
    paths_by_name = {os.path.relpath(path, common_directory): path for path in paths}
    digests = {name: compute_file_digest(path) for name, path in paths_by_name.items()}
    directory = _create_upload_directory(store, json.dumps(digests).encode())
    for name, path in paths_by_name.items():
        if not directory.contains(name):
            print_message(f"Uploading {path} ({os.path.getsize(path) / 1e6:,.1f} MB).")
            directory.upload(name, path)
    return (directory / next(iter(paths_by_name))).url


def upload_bytes(store: Directory, name: str, data: bytes) -> str:
    """Write `data` into `store` as an uploaded file called `name`, and return its URL."""
    directory = _create_upload_directory(store, data)
    directory.write(name, data)
    return (directory / name).url


def read_last_submission_time(directory: Directory) -> float:
    """Return the Unix time at which a job last used the upload in `directory`, or 0."""
    if not directory.contains(_TIMESTAMP_FILE_NAME):
        return 0.0
    return float(directory.read_json(_TIMESTAMP_FILE_NAME))


def _create_upload_directory(store: Directory, content: bytes) -> Directory:
    directory = store / UPLOAD_DIRECTORY_NAME / hashlib.sha256(content).hexdigest()[:32]
    while True:
        directory.write_json(_TIMESTAMP_FILE_NAME, time.time())
        wait_for_cleanup(store)
        # A cleaner that had already selected this directory may have just removed it.
        if directory.contains(_TIMESTAMP_FILE_NAME):
            return directory
