"""Errors that the command line prints as a message, without a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import TracebackType
from typing import Self


class LoopcastError(Exception):
    """A failure that the input did not cause. The command line exits with status 1."""


class InputError(LoopcastError, ValueError):
    """Invalid input. The message gives the cause and the remedy; the command line exits with status 2."""

    @classmethod
    def from_location(cls, path: str, line: int | None, message: str) -> Self:
        """Build an error whose message starts with `path` and, unless it is None, the 1-based `line`."""
        return cls(f"{path}: {message}" if line is None else f"{path}:{line}: {message}")


class ErrorCollector:
    """Collects input errors, and raises them as one `InputError` when its block exits.

    Examples
    --------
    with ErrorCollector() as errors:
        with errors.collect():
            loops = read_loops(...)
    """

    def __init__(self) -> None:
        self.messages: list[str] = []

    @contextmanager
    def collect(self) -> Iterator[None]:
        """Record an `InputError` that the block raises, and continue after the block."""
        try:
            yield
        except InputError as error:
            self.add(str(error))

    def add(self, message: str) -> None:
        """Record `message` unless it is a duplicate."""
        if message not in self.messages:
            self.messages.append(message)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, error_type: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if isinstance(error, InputError):
            self.add(str(error))
        elif error is not None:
            return
        if self.messages:
            raise InputError("\n".join(self.messages)) from None
