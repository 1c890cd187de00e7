"""The `loopcast` command."""

import atexit
import gc
import io
import os
import signal
import sys
from collections import Counter
from types import FrameType
from typing import Annotated, Any

import typer
from typer.core import TyperGroup, TyperOption

from loopcast.cli import cluster, exports, interpretation, jobs, plots, reports, scoring, serve, tables
from loopcast.core.errors import InputError, LoopcastError
from loopcast.core.urls import redact_secrets
from loopcast.core.version import __version__
from loopcast.store.errors import translate_storage_errors


class _CommandGroup(TyperGroup):
    """Rejects a repeated single-valued option, of which the parser would silently keep the last."""

    def resolve_command(self, ctx: Any, args: list[str]) -> tuple[str | None, Any, list[str]]:
        name, command, arguments = super().resolve_command(ctx, args)
        if command is None:
            return name, command, arguments
        context = command.context_class(command, parent=ctx, info_name=name, resilient_parsing=True)
        _, _, parameters = command.make_parser(context).parse_args(list(arguments))
        problems = [
            f"{option.opts[0]} was given {count} times, but takes one value. Give it once."
            for option, count in Counter(parameters).items()
            if count > 1 and isinstance(option, TyperOption) and not (option.multiple or option.is_flag)
        ]
        if problems:
            raise InputError("\n".join(problems))
        return name, command, arguments


app = typer.Typer(
    cls=_CommandGroup,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for commands in (jobs, scoring, interpretation, tables, reports, plots, exports, serve, cluster):
    app.add_typer(commands.app)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        typer.echo(f"loopcast {__version__}")
        raise typer.Exit


@app.callback()
def _add_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Learn from chromatin contacts which DNA sequences loop together.

    New here? Try `loopcast demo`.
    """


def _handle_sigterm(signal_number: int, frame: FrameType | None) -> None:
    """Unwind as Ctrl-C does, so that a job stopped by a scheduler leaves a run that can resume."""
    raise SystemExit(128 + signal_number)


def main() -> None:
    """Run the command in `sys.argv`. Input errors exit with 2, and other known errors with 1."""
    signal.signal(signal.SIGTERM, _handle_sigterm)
    gc.set_threshold(100_000)  # imports and compiling make many objects and little garbage
    atexit.register(gc.freeze)  # collecting those objects at exit takes up to a second
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        with translate_storage_errors():
            app()
    except BrokenPipeError:  # the reader, such as `head`, closed the pipe
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (LoopcastError, OSError) as error:
        typer.echo(f"Error: {redact_secrets(str(error))}", err=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
