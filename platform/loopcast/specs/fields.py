"""The value types of job options."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field

from loopcast.core.errors import InputError
from loopcast.core.limits import MAX_NAME_BYTES
from loopcast.core.locations import to_location
from loopcast.core.regions import parse_region, parse_size
from loopcast.core.urls import ARCHIVE_SUFFIX, is_archive_location, is_run_location, require_no_credentials
from loopcast.specs.models import split_model_name

T = TypeVar("T")


@dataclass(frozen=True)
class Placeholder:
    """The metavar that the command line's help shows for a value."""

    text: str


INPUT = Placeholder("FILE")
ARGUMENT = Placeholder("RUN")  # given without an option's name on the command line
TRACK_HELP = "A signal track under any name: narrowPeak, broadPeak, BED, bedGraph or bigWig."
_TRACK_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.+-]{0,39}")


def _to_list(value: Any) -> Any:
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]


def _remove_duplicates[T](values: list[T]) -> list[T]:
    return list(dict.fromkeys(values))


def _convert_size(value: Any) -> Any:
    return parse_size(value) if isinstance(value, str) else value


def _normalize_region(text: str) -> str:
    return str(parse_region(text))


def _normalize_model_name(name: str) -> str:
    return "-".join(split_model_name(name.strip().lower()))


def _validate_run_name(name: str) -> str:
    if (
        not name.isprintable()
        or len(name.encode()) > MAX_NAME_BYTES
        or name != name.strip(". ")
        or set(name) & set("/\\")
    ):
        raise ValueError(
            f"a run's name has up to {MAX_NAME_BYTES} characters, no slash, and no dot or space at either end"
        )
    if is_archive_location(name):
        raise ValueError(f"a run's name cannot end in {ARCHIVE_SUFFIX}, which marks an exported file")
    return name


def _convert_run(value: Any) -> Any:
    """Convert a path or a `Run` to its location."""
    return os.path.abspath(value) if isinstance(value, os.PathLike) else getattr(value, "location", value)


def _validate_run_reference(reference: str) -> str:
    return require_no_credentials(reference) if is_run_location(reference) else _validate_run_name(reference)


def parse_tracks(value: Any) -> dict[str, str]:
    """Return locations by track name, sorted, from a mapping, `NAME=FILE`, a list of those, or None."""
    if isinstance(value, Mapping):
        entries = [(str(name), to_location(location)) for name, location in value.items()]
    else:
        entries = [str(text).partition("=")[::2] for text in _to_list(value)]
    locations: dict[str, str] = {}
    for name, location in entries:
        require_no_credentials(name)
        if not location or not isinstance(location, str):
            raise InputError(f"{name!r} is not NAME=FILE. Write each track like ctcf=peaks.narrowPeak.")
        if not _TRACK_NAME.fullmatch(name):
            raise InputError(f"{name!r} is not a track name. Use up to 40 letters, digits, _, ., + or -.")
        if name in locations:
            raise InputError(f"The track {name!r} is given twice. Give each file its own name.")
        locations[name] = os.path.expanduser(require_no_credentials(location))
    return dict(sorted(locations.items()))


# Plain aliases: `type` statements would hide their parts from the code that builds the options.
Many = Annotated[list[T], BeforeValidator(_to_list), AfterValidator(_remove_duplicates)]
Location = Annotated[
    str, Field(min_length=1), BeforeValidator(to_location), AfterValidator(require_no_credentials)
]
Input = Annotated[Location, INPUT]
Tracks = Annotated[dict[str, Input], BeforeValidator(parse_tracks), Placeholder("NAME=FILE")]
Size = Annotated[int, BeforeValidator(_convert_size), Field(gt=0, lt=2**40), Placeholder("SIZE")]
RegionText = Annotated[str, AfterValidator(_normalize_region), Placeholder("REGION")]
ModelName = Annotated[str, AfterValidator(_normalize_model_name), Placeholder("MODEL")]
RunName = Annotated[str, Field(min_length=1), AfterValidator(_validate_run_name)]
RunReference = Annotated[
    str, Field(min_length=1), BeforeValidator(_convert_run), AfterValidator(_validate_run_reference)
]
Rate = Annotated[float, Field(gt=0, le=1)]
Fraction = Annotated[float, Field(gt=0, lt=1)]
