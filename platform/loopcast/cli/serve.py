"""The command that starts the web app."""

import os
from contextlib import suppress
from typing import Annotated

import typer

from loopcast.cli.options import GenomeOption, StoreOption, TrackOption
from loopcast.cli.output import print_message, print_notes
from loopcast.core.notes import Notes
from loopcast.specs.fields import parse_tracks

app = typer.Typer()


@app.command()
def serve(
    store: StoreOption = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Where to listen. Any but loopback needs --token.")
    ] = "127.0.0.1",
    genome: GenomeOption = None,
    track: TrackOption = None,
    contacts: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="A Hi-C map to show beside predictions. Replicates are summed."),
    ] = None,
    genes: Annotated[
        str | None, typer.Option(metavar="BED", help="Named genes, to show and to search by.")
    ] = None,
    token: Annotated[
        str | None,
        typer.Option(metavar="SECRET", envvar="LOOPCAST_TOKEN", help="What every visitor must give."),
    ] = None,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Another name of this server, as a proxy's. May be repeated."),
    ] = None,
) -> None:
    """Serve the store's models, reports and tables as web pages and a JSON API."""
    from loopcast.report.formatting import format_count
    from loopcast.store.store import Store
    from loopcast.web.access_control import Access
    from loopcast.web.app import create_server, open_listening_socket
    from loopcast.web.request_limits import Limits
    from loopcast.web.site import InputFiles, Site

    if token is None:
        token = os.environ.get("LOOPCAST_TOKEN")  # typer reads an empty variable as unset
    notes = Notes()
    access = Access(host, token, allow_host or ())
    files = InputFiles(genome or (), parse_tracks(track or ()), contacts or (), genes)
    site = Site(Store(store), files, access, Limits(), notes)
    runs = format_count(len(site.list_runs()), "run")
    server = create_server(site)
    print_notes(notes)
    listener, url = open_listening_socket(host, port)
    print_message(f"Serving {runs} of {site.store.directory.url} at {url}")
    with listener, suppress(KeyboardInterrupt):
        server.run([listener])
