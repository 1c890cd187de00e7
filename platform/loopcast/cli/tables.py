"""The commands that read the store's tables."""

from typing import Annotated

import typer

from loopcast.cli.options import FormatOption, StoreOption
from loopcast.cli.output import print_table

app = typer.Typer()


@app.command()
def runs(store: StoreOption = None, format: FormatOption = None) -> None:
    """List the store's runs, with their state and progress."""
    from loopcast.store.store import Store

    print_table(Store(store).runs().drop(columns="spec"), format)


@app.command()
def query(
    sql: Annotated[str, typer.Argument(metavar="SQL", help="One SELECT. `show tables` lists the tables.")],
    store: StoreOption = None,
    format: FormatOption = None,
) -> None:
    """Query the tables of all finished runs with SQL."""
    from loopcast.store.store import Store

    print_table(Store(store).query(sql), format)
