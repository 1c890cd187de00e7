"""Input errors that identify a field of the request."""

from collections.abc import Iterator
from contextlib import contextmanager

from loopcast.core.errors import InputError

NO_GENOME_MESSAGE = "This server has no genome. Start it with `loopcast serve --genome FILE`."


class FieldError(InputError):
    """Invalid input in one `field` of a request, and optionally in the pair at 0-based `pair_index`."""

    def __init__(self, message: str, field: str, pair_index: int | None = None) -> None:
        super().__init__(message)
        self.field = field
        self.pair_index = pair_index


@contextmanager
def annotate_field_errors(field: str, pair_index: int | None = None) -> Iterator[None]:
    """Convert an `InputError` raised in the block to a `FieldError`."""
    try:
        yield
    except InputError as error:
        raise FieldError(str(error), field, pair_index) from None
