"""Determining whether a stored run is complete, in progress or unreadable."""

import json
from contextlib import suppress
from dataclasses import dataclass

from loopcast.core.errors import InputError
from loopcast.store.manifest import FORMAT_VERSION, HEARTBEAT_TIMEOUT_SECONDS, MANIFEST_FILE_NAME, Manifest
from loopcast.store.run import Run

_DAMAGE_REMEDY = "Copy the run again, replace it with --force, or remove it with `loopcast delete`."


@dataclass(frozen=True)
class RunStatus:
    """The result of inspecting one run directory.

    Attributes
    ----------
    run : Run
        Where the run's files are. While a finished replacement is moved into place, that is the replacement.
    state : str
        `finished`, `running`, `failed`, `interrupted`, `damaged`, or `unsupported` for a newer format.
    manifest : Manifest or None
        None if `run.json` cannot be parsed.
    error : str
        Why the run failed or cannot be read.
    """

    run: Run
    state: str
    manifest: Manifest | None = None
    error: str = ""

    @property
    def is_unreadable(self) -> bool:
        return self.state in ("damaged", "unsupported")


def read_run_status(run: Run) -> RunStatus | None:
    """Return the status of `run`, or None if its directory holds no run."""
    try:
        data = run.directory.read(MANIFEST_FILE_NAME)
    except NotADirectoryError:  # a user's file among the runs
        return None
    except FileNotFoundError:
        return None if run.is_replacement else _read_status_without_manifest(run)
    except OSError as error:
        return make_damaged_status(run, None, f"{MANIFEST_FILE_NAME} cannot be read ({error.strerror})")
    try:
        manifest = Manifest.parse(data, run.directory.url)
    except InputError as error:
        return RunStatus(run, "unsupported" if _has_newer_format(data) else "damaged", error=str(error))
    if (
        manifest.state == "running"
        and run.directory.get_age_seconds(MANIFEST_FILE_NAME) > HEARTBEAT_TIMEOUT_SECONDS
    ):
        return RunStatus(run, "interrupted", manifest)
    if manifest.state == "finished" and (problem := _find_incomplete_file(run, manifest)):
        return make_damaged_status(run, manifest, problem)
    return RunStatus(run, manifest.state, manifest, manifest.error)


def require_finished(status: RunStatus) -> Run:
    """Return the run if it is finished and readable, and otherwise raise InputError."""
    if status.is_unreadable:
        raise InputError(status.error)
    if status.state != "finished":
        remedy = "Wait for it." if status.state == "running" else "Give its command again to resume it."
        raise InputError(
            f"The run {status.run.name!r} has not finished: its state is {status.state}. {remedy}"
        )
    return status.run


def make_damaged_status(run: Run, manifest: Manifest | None, problem: str) -> RunStatus:
    """Return the status of a damaged run, whose `problem` is a clause such as "design/c/0 is missing"."""
    return RunStatus(run, "damaged", manifest, f"{run.directory.url} is damaged: {problem}. {_DAMAGE_REMEDY}")


def _read_status_without_manifest(run: Run) -> RunStatus | None:
    names = set(run.directory.list_names())
    if run.REPLACEMENT in names:
        status = read_run_status(run.replacement)
        if status and status.state == "finished":
            return status
    if names - {run.DRIVERS} and not names.isdisjoint(run.IDENTIFYING_NAMES):
        return make_damaged_status(run, None, f"{MANIFEST_FILE_NAME} is missing")
    return None


def _has_newer_format(data: bytes) -> bool:
    with suppress(ValueError, LookupError, TypeError):
        return bool(json.loads(data)["format_version"] > FORMAT_VERSION)
    return False


def _find_incomplete_file(run: Run, manifest: Manifest) -> str:
    """Describe the first file that is missing or truncated. Format 1 lists only tables, without sizes."""
    expected_sizes = {
        f"tables/{table}/{part}": 1 for table, parts in manifest.tables.items() for part in parts
    }
    expected_sizes.update(manifest.file_sizes)
    actual_sizes = run.directory.list_file_sizes()
    for name, expected_size in expected_sizes.items():
        if name not in actual_sizes:
            return f"{name} is missing"
        if actual_sizes[name] < expected_size:
            return f"{name} is truncated to {actual_sizes[name]:,} bytes"
    return ""
