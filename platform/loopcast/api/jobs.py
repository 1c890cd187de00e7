"""Running jobs, from specs or from job files."""

import os
import shlex
from itertools import chain
from typing import Any

import pandas as pd

from loopcast.core.errors import InputError
from loopcast.core.notes import Notes
from loopcast.formats.cache import prefetch_digests
from loopcast.formats.files import make_absolute
from loopcast.formats.jobs import read_job_file
from loopcast.specs.base import Job
from loopcast.specs.kinds import KINDS
from loopcast.specs.models import format_suggestion
from loopcast.store.run import Run
from loopcast.workflows.jobs import execute_job, prepare_job
from loopcast.workflows.progress import ProgressDisplay
from loopcast.workflows.registry import get_job_kind

_SPECIAL_IN_DOUBLE_QUOTES = '"$`!\\'  # characters that a shell interprets there


def run(job: Job | str | os.PathLike[str], *, quiet: bool = False) -> Run:
    """Run or resume a job, and return the finished run.

    Parameters
    ----------
    job : Job, str or path
        A job, or its YAML file.
    quiet : bool
        Print no progress to stderr.
    """
    spec = job if isinstance(job, Job) else load_job(job)
    with prefetch_digests(chain.from_iterable(spec.get_input_locations().values())):
        plan = prepare_job(spec)
    return execute_job(spec, plan, ProgressDisplay(quiet))


def dry_run(job: Job, *, notes: Notes | None = None) -> pd.DataFrame:
    """Validate `job` and estimate its resources, without running it.

    Returns
    -------
    DataFrame with one row: counts of tasks, samples and units, `memory_gb` for one worker, `storage_gb`
    and `cpu_hours`, scaled by a short measurement of this machine. Skipped input is added to `notes`.
    """
    from loopcast.workflows.cpu_speed import measure_slowdown

    plan = prepare_job(job)
    estimate = plan.estimate()
    if notes is not None:
        notes.extend(plan.notes)
    row = {
        "kind": job.kind,
        "tasks": estimate.tasks,
        "samples": estimate.samples,
        "units": estimate.units,
        "memory_gb": estimate.memory / 1e9,
        "storage_gb": estimate.storage / 1e9,
        "cpu_hours": estimate.cpu_seconds * measure_slowdown() / 3600,
    }
    return pd.DataFrame([row])


def load_job(location: str | os.PathLike[str], **overrides: Any) -> Job:
    """Read the job in the YAML file `location`, whose paths are relative to it.

    `overrides` replace the file's options.
    """
    location = os.fspath(location)
    options, lines = read_job_file(location)
    kind = options.pop("kind", None)
    if not isinstance(kind, str) or kind not in KINDS:
        problem = (
            f"there is no kind {kind!r}.{format_suggestion(str(kind), list(KINDS))}"
            if kind
            else "it names no kind."
        )
        raise InputError.from_location(
            location, lines.get("kind"), f"{problem} Write `kind:` and one of {', '.join(KINDS)}."
        )

    def format_field_location(field: str) -> str:
        return (
            f"{location}:{lines[field]}: {field}" if field in lines else f"{location}: {field}".rstrip(": ")
        )

    def resolve_path(path: str) -> str:
        path = os.path.expanduser(path)
        if "://" in path or os.path.isabs(path):
            return path
        scheme, separator, job_file_path = make_absolute(location).rpartition("://")
        return scheme + separator + os.path.normpath(os.path.join(os.path.dirname(job_file_path), path))

    given_options = {name: value for name, value in options.items() if value is not None}
    if isinstance(given_options.get("store"), str):
        given_options["store"] = resolve_path(given_options["store"])
    return (
        KINDS[kind].parse(given_options | overrides, format_field_location).map_input_locations(resolve_path)
    )


def get_summary_table(finished_run: Run) -> pd.DataFrame:
    """Return the table that is printed when a job ends."""
    return get_job_kind(finished_run.manifest.kind).summarize(finished_run)


def list_next_commands(finished_run: Run) -> list[str]:
    """List commands to suggest for `finished_run`, without the leading `loopcast`."""
    manifest = finished_run.manifest
    job_kind = get_job_kind(manifest.kind)
    run_filter = "run = '{}'".format(finished_run.name.replace("'", "''"))
    query, step_templates = job_kind.override_suggestions(finished_run) or (
        job_kind.next_query,
        job_kind.next_steps,
    )
    sql = query.format(own=run_filter)
    quoted_sql = f'"{sql}"' if set(sql).isdisjoint(_SPECIAL_IN_DOUBLE_QUOTES) else shlex.quote(sql)
    options = [f"--genome {shlex.quote(path)}" for path in manifest.spec.get("genome", ())]
    tracks = manifest.spec.get("track", {})
    options += [f"--track {shlex.quote(f'{name}={path}')}" for name, path in tracks.items()]
    genome = " ".join(options)
    steps = [
        step.format(run=shlex.quote(finished_run.name), genome=genome).strip() for step in step_templates
    ]
    return [f"query {quoted_sql}", *steps]
