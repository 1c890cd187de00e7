"""Serialized state of fitted objects, and the feature cache that folds share."""

from collections.abc import Callable, Mapping
from typing import Any, cast

from loopcast.core.sequences import Sequences
from loopcast.core.types import Ints

type State = dict[str, Any]
"""Values are numeric arrays, bytes, or what JSON holds. Never a pickle."""

type SequenceLoader = Callable[[Ints], Sequences]
"""Fetches a run's sequences by id, in order, so that a state holds ids and never copies."""


def add_state_prefix(prefix: str, state: Mapping[str, Any]) -> State:
    """Prefix each key of `state` with `prefix` and a dot, so that several states can be merged."""
    return {f"{prefix}.{name}": value for name, value in state.items()}


def extract_substate(prefix: str, state: Mapping[str, Any]) -> State:
    """Select the keys of `state` that start with `prefix` and a dot, and remove that prefix."""
    key_prefix = f"{prefix}."
    return {
        name.removeprefix(key_prefix): value for name, value in state.items() if name.startswith(key_prefix)
    }


class FeatureCache:
    """Values computed once from one `Sequences` and shared by all folds. They must not depend on labels."""

    def __init__(self, values: Mapping[str, Any] | None = None) -> None:
        self._values = dict(values or {})

    def get[T](self, key: str, compute: Callable[[], T]) -> T:
        """Return the value cached under `key`, calling `compute` on the first request."""
        if key not in self._values:
            self._values[key] = compute()
        return cast(T, self._values[key])
