"""Grouping rows by an integer key."""

import numpy as np

from loopcast.core.types import Ints


def group_rows_by_key(key: Ints) -> list[Ints]:
    """Group the indices of `key`, shape (n,), by value: one ascending index array per key, in key order."""
    if not len(key):
        return []
    if (key == key[0]).all():
        return [np.arange(len(key))]
    order = np.argsort(key, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(key[order])) + 1)
