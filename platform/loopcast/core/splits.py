"""The names of evaluation splits, and their priority."""

from collections.abc import Iterable

TEST = "test"
TEST_ALL = "test-all"  # a whole --test table, including the pairs that share an anchor with training
TEST_SPLITS = (TEST, TEST_ALL)

# The split that best estimates accuracy on new data comes first. Scans have `all` and `beyond-1mb`.
_PRIORITY = (TEST, "blocked", "random", TEST_ALL, "all", "beyond-1mb")


def sort_splits(splits: Iterable[str]) -> list[str]:
    """Return the distinct `splits` by priority. The first gives a run's verdict; unknown names come last."""
    names = set(splits)
    return [name for name in _PRIORITY if name in names] + sorted(names.difference(_PRIORITY))
