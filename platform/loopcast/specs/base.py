"""The options common to all jobs, and their validation."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import ErrorDetails

from loopcast.core.errors import InputError
from loopcast.core.urls import is_run_location
from loopcast.specs.fields import ARGUMENT, INPUT, Location, RunName
from loopcast.specs.models import format_suggestion

EXECUTION_OPTIONS = frozenset(
    {"name", "store", "engine", "cpus", "force"}
)  # options that never change a result
STORE_HELP = "The folder or s3:// URL for results. [default: $LOOPCAST_STORE, else ./loopcast-store]"


def format_option_flag(field: str) -> str:
    """Format a field name as its command-line flag, such as `--max-distance`; empty for an empty name."""
    return field and "--" + field.replace("_", "-")


def iter_type_components(annotation: Any) -> Iterator[Any]:
    """Yield `annotation` and, recursively, its type arguments and metadata."""
    yield annotation
    for argument in get_args(annotation):
        yield from iter_type_components(argument)


class Job(BaseModel):
    """Each field is one option: `--max-distance` on the command line, `max_distance` in YAML and Python."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, defer_build=True)
    kind: ClassVar[str]

    name: RunName | None = Field(None, description="The run's name. [default: from the inputs and options]")
    store: Location | None = Field(None, description=STORE_HELP)
    seed: int = Field(0, ge=0, lt=2**31, description="The same seed gives the same run.")
    engine: Literal["ray", "inline"] = Field("ray", description="Run on Ray, or in this process.")
    cpus: int | None = Field(None, ge=1, description="Cores to use. [default: all that are allotted]")
    force: bool = Field(False, description="Replace the run of this name.")

    @classmethod
    def parse(
        cls, options: Mapping[str, Any], format_field_location: Callable[[str], str] = format_option_flag
    ) -> Self:
        """Validate untyped `options`, and report all validation errors in one `InputError`.

        `format_field_location` maps a field name to its message prefix, such as a flag or a file and line.
        """
        try:
            return cls.model_validate(options)
        except ValidationError as error:
            raise InputError(
                "\n".join(
                    cls._format_validation_error(error_details, format_field_location)
                    for error_details in error.errors()
                )
            ) from None

    @classmethod
    def _format_validation_error(
        cls, error_details: ErrorDetails, format_field_location: Callable[[str], str]
    ) -> str:
        message = error_details["msg"].removeprefix("Value error, ")
        if not error_details["loc"]:
            return f"{format_field_location('')}: {message}".lstrip(": ")
        field = str(error_details["loc"][0])
        if error_details["type"] == "extra_forbidden":
            hint = format_suggestion(field, list(cls.model_fields))
            message = f"a {cls.kind} job has no such option.{hint} See `loopcast {cls.kind} --help`."
        elif error_details["type"] in ("missing", "too_short"):
            message = f"is needed. {cls.model_fields[field].description}"
        elif error_details["type"] != "value_error":
            message = f"{message.replace('Input should', 'should')}, not {error_details['input']!r}."
        return f"{format_field_location(field)}: {message}"

    @classmethod
    def get_field_components(cls, field: str) -> list[Any]:
        """List the types and metadata markers in the annotation of `field`."""
        info = cls.model_fields[field]
        return [*info.metadata, *iter_type_components(info.annotation)]

    def get_input_locations(self) -> dict[str, list[str]]:
        """Return the locations of the files that the job reads, by option."""
        locations = {}
        for field in type(self).model_fields:
            value = getattr(self, field)
            if value and INPUT in self.get_field_components(field):
                if isinstance(value, dict):
                    value = list(value.values())
                locations[field] = value if isinstance(value, list) else [value]
        return locations

    @classmethod
    def list_run_fields(cls) -> list[str]:
        """List the options whose values are runs."""
        return [field for field in cls.model_fields if ARGUMENT in cls.get_field_components(field)]

    def map_input_locations(self, transform: Callable[[str], str]) -> Self:
        """Return the same job with the location of each input and exported run passed through `transform`."""
        new_locations: dict[str, Any] = {}
        for field in self.get_input_locations():
            value = getattr(self, field)
            if isinstance(value, dict):
                new_locations[field] = {name: transform(location) for name, location in value.items()}
            elif isinstance(value, list):
                new_locations[field] = [transform(location) for location in value]
            else:
                new_locations[field] = transform(value)
        for field in self.list_run_fields():
            value = getattr(self, field)
            references = value if isinstance(value, list) else [value]
            mapped = [transform(run) if is_run_location(run) else run for run in references]
            new_locations[field] = mapped if isinstance(value, list) else mapped[0]
        return self.model_copy(update=new_locations)

    def reject_options(self, fields: tuple[str, ...], reason: str) -> None:
        """Raise `ValueError`, citing `reason`, if any of `fields` differs from its default."""
        field_infos = type(self).model_fields
        given = [
            format_option_flag(f)
            for f in fields
            if getattr(self, f) != field_infos[f].get_default(call_default_factory=True)
        ]
        if given:
            raise ValueError(f"Leave out {', '.join(given)}: of no use {reason}.")
