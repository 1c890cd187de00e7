"""The commands for jobs on a cluster, and for tidying a store."""

from typing import Annotated, Any

import typer

from loopcast.cli.jobs import JobFile, add_spec_options, print_estimate
from loopcast.cli.options import DryRunOption, FormatOption, StoreOption, filter_given_options
from loopcast.cli.output import print_message, print_table
from loopcast.specs.base import Job

app = typer.Typer()
_ID_HELP = "The id that `submit` printed."
IdArgument = Annotated[str, typer.Argument(metavar="ID", help=_ID_HELP)]
AddressOption = Annotated[
    str | None,
    typer.Option(metavar="URL", help="Ray's dashboard. [default: $RAY_ADDRESS, else http://127.0.0.1:8265]"),
]


@app.command()
@add_spec_options(Job, ["name", "store", "seed", "cpus", "force"])
def submit(
    file: JobFile,
    *,
    address: AddressOption = None,
    wait: Annotated[bool, typer.Option("--wait", help="Show the job's progress until it ends.")] = False,
    dry_run: DryRunOption = False,
    format: FormatOption = None,
    **options: Any,
) -> None:
    """Start the job in a YAML file on a Ray cluster, and print its id."""
    from loopcast.api import cluster, jobs

    job = jobs.load_job(file, **filter_given_options(options))
    if dry_run:
        print_estimate(job, format)
    else:
        typer.echo(cluster.submit(job, address=address, wait=wait))


@app.command(hidden=True)
def accept(version: str, file: str) -> None:
    """What `submit` runs on a cluster ahead of a job. Other releases call it, so it stays as it is."""
    from loopcast.api import cluster

    print_message(cluster.validate_submission(version, file))


@app.command()
def status(
    id: Annotated[str | None, typer.Argument(metavar="[ID]", help=_ID_HELP)] = None,
    address: AddressOption = None,
    format: FormatOption = None,
) -> None:
    """Show the state of one job on a cluster, or of all."""
    from loopcast.api import cluster

    print_table(cluster.status(id, address=address), format)


@app.command()
def logs(
    id: IdArgument,
    address: AddressOption = None,
    follow: Annotated[bool, typer.Option("--follow", help="Go on until the job ends.")] = False,
) -> None:
    """Show what a job on a cluster has printed."""
    from loopcast.api import cluster

    for line in cluster.logs(id, address=address, follow=follow):
        typer.echo(line)


@app.command()
def cancel(id: IdArgument, address: AddressOption = None) -> None:
    """Stop a job on a cluster."""
    from loopcast.api import cluster

    state = cluster.cancel(id, address=address)
    print_message(
        "Cancelled. Submit the job again to resume its run." if state == "cancelled" else f"It had {state}."
    )


@app.command()
def delete(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run's name, or NAME/replacement.")],
    store: StoreOption = None,
) -> None:
    """Remove a run from the store permanently."""
    from loopcast.api import housekeeping

    housekeeping.delete(run, store=store)
    print_message(
        f"Deleted {run!r}. `loopcast clean` removes the cached features and kernels that no other run uses."
    )


@app.command()
def clean(
    store: StoreOption = None,
    finished: Annotated[
        bool, typer.Option("--finished", help="Also those of finished runs, which no longer need them.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List them, and remove nothing.")] = False,
    format: FormatOption = None,
) -> None:
    """Remove cached features, kernels and uploads that no run uses."""
    from loopcast.api import housekeeping

    removed = housekeeping.clean(store=store, finished=finished, dry_run=dry_run)
    print_table(removed, format)
    print_message(f"{'This would free' if dry_run else 'Freed'} {removed['gb'].sum():,.3f} GB.")
