"""Temporary environment variables, from which Ray reads most of its settings."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager


@contextmanager
def set_environment(settings: Mapping[str, str]) -> Iterator[None]:
    """Set variables while the block runs. No other is modified, since Ray's threads may be reading them."""
    previous_values = {name: os.environ.get(name) for name in settings}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name, value in previous_values.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
