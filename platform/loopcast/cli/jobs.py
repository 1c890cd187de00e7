"""The commands that run jobs."""

import shlex
from collections.abc import Callable
from inspect import Parameter, signature
from typing import TYPE_CHECKING, Annotated, Any

import typer

from loopcast.cli.options import (
    DryRunOption,
    Format,
    FormatOption,
    filter_given_options,
    make_spec_parameters,
)
from loopcast.cli.output import print_message, print_notes, print_table
from loopcast.core.imports import exempt_from_collection
from loopcast.core.notes import Notes
from loopcast.specs.base import Job
from loopcast.specs.kinds import KINDS

if TYPE_CHECKING:
    from loopcast.store.run import Run

app = typer.Typer()
JobFile = Annotated[str, typer.Argument(metavar="JOB.yaml", help="A job file, which names its `kind`.")]


def add_spec_options(
    job: type[Job], fields: list[str]
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Return a decorator that replaces a command's `**options` with options for `fields` of `job`."""

    def add_options(command: Callable[..., None]) -> Callable[..., None]:
        declared = signature(command).parameters.values()
        parameters = [
            *(parameter for parameter in declared if parameter.kind == Parameter.POSITIONAL_OR_KEYWORD),
            *make_spec_parameters(job, fields),
            *(parameter for parameter in declared if parameter.kind == Parameter.KEYWORD_ONLY),
        ]
        command.__signature__ = signature(command).replace(parameters=parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return command

    return add_options


@app.command()
@add_spec_options(Job, ["store", "seed", "engine", "cpus", "force"])
def demo(*, format: FormatOption = None, **options: Any) -> None:
    """Run the main jobs on a simulated genome with planted signal."""
    from loopcast.api.demo import run_demo, summarize_demo_runs

    runs = run_demo(**filter_given_options(options))
    print_table(summarize_demo_runs(runs), format)
    _print_next_commands(runs[0], options["store"])


def _add_job_command(job: type[Job]) -> None:
    common_fields = list(Job.model_fields)
    ordered_fields = [
        field for field in {**job.__annotations__, **job.model_fields} if field in job.model_fields
    ]

    @app.command(job.kind, help=job.__doc__)
    @add_spec_options(job, [field for field in ordered_fields if field not in common_fields] + common_fields)
    def run_command(*, dry_run: DryRunOption = False, format: FormatOption = None, **options: Any) -> None:
        _run_job(job.parse(filter_given_options(options)), dry_run, format)


for _job in KINDS.values():
    _add_job_command(_job)


@app.command()
@add_spec_options(Job, list(Job.model_fields))
def run(file: JobFile, *, dry_run: DryRunOption = False, format: FormatOption = None, **options: Any) -> None:
    """Run the job in a YAML file. Options given here replace the file's."""
    from loopcast.api.jobs import load_job

    _run_job(load_job(file, **filter_given_options(options)), dry_run, format)


def print_estimate(job: Job, format: Format | None) -> None:
    """Validate `job`, and print its notes and estimated resources."""
    from loopcast.api.jobs import dry_run

    notes = Notes()
    table = dry_run(job, notes=notes)
    print_notes(notes)
    print_table(table, format)


def _run_job(job: Job, dry_run: bool, format: Format | None) -> None:
    with exempt_from_collection():
        from loopcast.api import jobs
        from loopcast.workflows.registry import get_job_kind

        get_job_kind(job.kind)  # imports the kind's module
    if dry_run:
        print_estimate(job, format)
        return
    try:
        finished_run = jobs.run(job)
    except KeyboardInterrupt:
        if job.force:
            print_message("Interrupted. A finished run of this name is kept until its replacement finishes.")
        else:
            print_message("Interrupted. The same command resumes from the units that have finished.")
        raise
    print_notes(finished_run.table("notes").itertuples(index=False))
    print_table(jobs.get_summary_table(finished_run), format)
    _print_next_commands(finished_run, job.store)


def _print_next_commands(finished_run: Run, store: str | None) -> None:
    from loopcast.api.jobs import list_next_commands

    print_message(f"\nSee the results in {finished_run.directory.url}/report.html, or try:")
    store_option = f" --store {shlex.quote(store)}" if store else ""
    for command in list_next_commands(finished_run):
        print_message(f"  loopcast {command}{store_option}")
