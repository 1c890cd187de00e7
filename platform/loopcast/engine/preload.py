"""Imported by each worker of a private Ray as it starts, so that a spare worker warms up while it waits."""

from importlib import import_module

from loopcast.core.imports import exempt_from_collection

with exempt_from_collection():
    for _library in ("pandas", "numba", "zarr"):
        import_module(_library)
