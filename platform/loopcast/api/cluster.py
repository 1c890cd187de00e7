"""Submitting jobs to a Ray cluster, and monitoring them."""

import os
import shlex
import time
from collections.abc import Iterator
from functools import partial

import pandas as pd
import yaml

from loopcast.api.jobs import load_job
from loopcast.core.errors import InputError, LoopcastError
from loopcast.core.locations import split_format_suffix
from loopcast.core.version import __version__
from loopcast.engine.submission import JobQueue, Submission
from loopcast.formats import files
from loopcast.formats.contacts.open import find_companion_files
from loopcast.specs.base import Job
from loopcast.store.directory import Directory
from loopcast.store.lease import require_compatible
from loopcast.store.store import Store
from loopcast.store.uploads import upload_bytes, upload_files
from loopcast.workflows.jobs import build_run_manifest, prepare_job
from loopcast.workflows.progress import ProgressDisplay

_ACCEPTED_MESSAGE = "The cluster has accepted the job."
_POLL_INTERVAL_SECONDS = 1.0
_COMMAND_NOT_FOUND_EXIT_CODE = 127


def submit(
    job: Job | str | os.PathLike[str], *, address: str | None = None, wait: bool = False, quiet: bool = False
) -> str:
    """Validate a job, upload its local inputs to its store, start it on a cluster, and return its id.

    Parameters
    ----------
    job : Job, str or path
        A job, or its YAML file.
    address : str, optional
        The URL of Ray's dashboard. The default is $RAY_ADDRESS, else http://127.0.0.1:8265.
    wait : bool
        Return when the job has finished, instead of when the cluster has accepted it.
    quiet : bool
        Print no progress to stderr.
    """
    spec = job if isinstance(job, Job) else load_job(job)
    display = ProgressDisplay(quiet)
    run, manifest = build_run_manifest(spec, prepare_job(spec))
    if not spec.force:
        require_compatible(run, manifest)
    queue = JobQueue(address)
    store = Store(spec.store).directory
    remote_spec = spec.map_input_locations(partial(_upload_input, spec, store, display))
    options = {"kind": spec.kind, **remote_spec.model_dump(mode="json", exclude_defaults=True)}
    options |= {"name": run.name, "store": store.url, "engine": "ray"}
    job_file_url = shlex.quote(upload_bytes(store, "job.yaml", yaml.safe_dump(options).encode()))
    job_id = queue.submit(
        f"loopcast accept {__version__} {job_file_url} && exec loopcast run {job_file_url}",
        run.name,
        store.url,
    )
    display.print_message(
        f"Submitted the run {run.name!r} to {queue.address} as {job_id}. It continues without this process."
    )
    for line in _iter_log_lines(queue, job_id, follow=True):
        if wait:
            display.print_message(line)
        elif line == _ACCEPTED_MESSAGE:
            return job_id
    _require_finished(queue, queue.get_job(job_id))
    return job_id


def validate_submission(version: str, file: str) -> str:
    """Check on the head that this installation has the client's `version`, and can read the job `file`."""
    if version != __version__:
        raise LoopcastError(
            f"The cluster has loopcast {__version__}, and the job was submitted with {version}. "
            "Install one version on both."
        )
    directory, _, name = file.rpartition("/")
    if not Directory(directory).contains(name):
        raise LoopcastError(
            f"The cluster cannot see the store {directory.rsplit('/', 2)[0]}. Use an s3:// URL, or a "
            "directory that all nodes share, and check the cluster's AWS settings."
        )
    return _ACCEPTED_MESSAGE


def status(id: str | None = None, *, address: str | None = None) -> pd.DataFrame:
    """Return a row for the job `id`, or for every job of the cluster at `address`.

    The column `latest` holds a running job's last line of output, or a failed job's error.
    """
    queue = JobQueue(address)
    rows = [
        (
            job.id,
            job.state,
            job.run,
            job.store,
            pd.Timestamp(job.submitted, unit="s"),
            max(0, (job.ended or int(time.time())) - job.submitted),
            _get_latest_message(queue, job) if job.state in ("running", "failed") else "",
        )
        for job in ([queue.get_job(id)] if id else queue.list_jobs())
    ]
    return pd.DataFrame(rows, columns=["id", "state", "run", "store", "submitted", "seconds", "latest"])


def logs(id: str, *, address: str | None = None, follow: bool = False) -> Iterator[str]:
    """Yield the output lines of the job `id` at `address`; with `follow`, until the job ends."""
    return _iter_log_lines(JobQueue(address), id, follow)


def cancel(id: str, *, address: str | None = None) -> str:
    """Stop the job `id` at `address`, and return its final state. Submitting it again resumes its run."""
    queue = JobQueue(address)
    queue.stop(queue.get_job(id))
    while not (job := queue.get_job(id)).is_finished:
        time.sleep(_POLL_INTERVAL_SECONDS)
    return job.state


def _upload_input(spec: Job, store: Directory, display: ProgressDisplay, location: str) -> str:
    """Return the location at which the cluster reads an input, uploading it if it is local."""
    file = split_format_suffix(location)[0]
    paths = [file]
    if location in spec.get_input_locations().get("contacts", ()):
        paths = [split_format_suffix(path)[0] for path in find_companion_files(location)]
    suffix = location.removeprefix(paths[0])  # an HDF5 group, or an explicit format
    if "://" in files.make_absolute(paths[0]):
        return location
    if os.path.isdir(location):  # a run's directory, which must be on a shared file system
        return files.make_absolute(location)
    if location in spec.get_input_locations().get("genome", ()):
        paths += [index for index in (f"{file}.fai", f"{file}.gzi") if files.is_existing_file(index)]
    return upload_files(store, [files.make_absolute(path) for path in paths], display.print_message) + suffix


def _iter_log_lines(queue: JobQueue, id: str, follow: bool) -> Iterator[str]:
    yielded_count = 0
    while True:
        job = queue.get_job(id)
        is_last_poll = job.is_finished or not follow
        text = queue.read_log(job)
        lines = text.splitlines() if is_last_poll else text.split("\n")[:-1]
        yield from lines[yielded_count:]
        if is_last_poll:
            return
        yielded_count = max(yielded_count, len(lines))
        time.sleep(_POLL_INTERVAL_SECONDS)


def _get_latest_message(queue: JobQueue, job: Submission) -> str:
    """Return a running job's last line, or else its error, or else Ray's message about its exit."""
    log = queue.read_log(job).strip()
    if not job.is_finished:
        return log.rpartition("\n")[2]
    _, separator, error = f"\n{log}".rpartition("\nError: ")
    return error if separator else job.message.partition("\n")[0].partition(", last available logs")[0]


def _require_finished(queue: JobQueue, job: Submission) -> None:
    if job.exit_code == _COMMAND_NOT_FOUND_EXIT_CODE:
        raise LoopcastError(
            f"The cluster has no `loopcast` on its PATH. Install {__version__} on every node."
        )
    if job.state == "cancelled":
        raise LoopcastError(f"The job {job.id} was cancelled. Submit it again to resume its run.")
    if job.state != "finished":
        error_class = InputError if job.exit_code == 2 else LoopcastError
        raise error_class(f"The job {job.id} failed on the cluster: {_get_latest_message(queue, job)}")
