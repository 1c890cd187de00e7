"""Importing large libraries quickly, in processes that loopcast owns."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def exempt_from_collection() -> Iterator[None]:
    """Suspend garbage collection in the block, and then exempt all existing objects from it.

    Imports make many objects and hardly any garbage, so collecting during them only costs time.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
