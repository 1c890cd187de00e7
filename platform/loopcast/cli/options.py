"""Options that commands share, and those that are generated from a job's spec."""

from inspect import Parameter
from typing import Annotated, Any, Literal, get_args, get_origin

import typer

from loopcast.specs.base import STORE_HELP, Job, format_option_flag
from loopcast.specs.fields import ARGUMENT, TRACK_HELP, Placeholder
from loopcast.specs.training import GENOME_HELP

Format = Literal["tsv", "csv", "json"]

RunArgument = Annotated[
    str, typer.Argument(metavar="RUN", help="A finished run's name, or a .loopcast file.")
]
StoreOption = Annotated[str | None, typer.Option("--store", metavar="FOLDER", help=STORE_HELP)]
FormatOption = Annotated[
    Format | None, typer.Option("--format", help="How to print. [default: a table on a terminal, else tsv]")
]
GenomeOption = Annotated[list[str] | None, typer.Option("--genome", metavar="FILE", help=GENOME_HELP)]
TrackOption = Annotated[
    list[str] | None, typer.Option("--track", metavar="NAME=FILE", help=f"{TRACK_HELP} May be repeated.")
]
TaskOption = Annotated[
    list[str] | None,
    typer.Option("--task", metavar="REGION", help="A task of the run, or all. May be repeated."),
]
ModelOption = Annotated[
    str | None, typer.Option("--model", metavar="MODEL", help="A model of the run. [default: its first]")
]
DryRunOption = Annotated[
    bool, typer.Option("--dry-run", help="Check the job, print what it takes, and stop.")
]

_PLACEHOLDERS = {int: "N", float: "NUMBER"}


def make_spec_parameters(job: type[Job], fields: list[str]) -> list[Parameter]:
    """Return Typer's parameters for `fields` of `job`. Values stay strings, which the spec validates."""
    return [_make_parameter(job, field) for field in fields]


def _make_parameter(job: type[Job], field: str) -> Parameter:
    info = job.model_fields[field]
    components = job.get_field_components(field)
    is_repeatable = any(get_origin(part) in (list, dict) for part in components)
    value_type: Any = bool if info.annotation is bool else (list[str] if is_repeatable else str) | None
    metavars = [part.text for part in components if isinstance(part, Placeholder)]
    metavars += ["|".join(get_args(part)) for part in components if get_origin(part) is Literal]
    metavars += [text for number_type, text in _PLACEHOLDERS.items() if number_type in components]
    text = str(info.description)
    if is_repeatable and ARGUMENT not in components:
        text += " May be repeated."
    if info.is_required():
        text += " [required]"
    elif value_type is not bool and info.default not in (None, [], {}):
        text += f" [default: {', '.join(info.default) if is_repeatable else info.default}]"
    if ARGUMENT in components:
        declaration = typer.Argument(metavar="RUN..." if is_repeatable else "RUN", help=text)
    else:
        declaration = typer.Option(
            format_option_flag(field), metavar=[*metavars, "TEXT"][0], help=text, show_default=False
        )
    default = False if value_type is bool else None
    return Parameter(
        field, Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[value_type, declaration]
    )


def filter_given_options(options: dict[str, Any]) -> dict[str, Any]:
    """Return the options that were given on the command line."""
    return {name: value for name, value in options.items() if value not in (None, False, [])}
