"""The collector of what was skipped, merged, clipped or renamed."""

from collections.abc import Iterable, Iterator
from typing import Literal, SupportsInt

# `input`: a fact about an input file, which every reader of that file finds again.
# `task`: a count over the loci or pairs in hand, which adds up across units.
# `warning`: evidence that the inputs do not belong together, so the result is probably meaningless.
type Scope = Literal["input", "task", "warning"]


class Notes:
    """Counts by reason, in order of first mention. Iteration yields (reason, count).

    A reason is a phrase that reads well after its count: "rows of loops.bedpe skipped: trans pairs".
    """

    def __init__(self, counts: Iterable[tuple[str, int]] = ()) -> None:
        self._counts: dict[str, int] = {}
        self._scopes: dict[str, Scope] = {}
        self.extend(counts)

    def add(self, reason: str, count: SupportsInt = 1, *, scope: Scope = "input") -> None:
        """Add `count` to the total of `reason`. A count of zero leaves no note."""
        if int(count):
            self._counts[reason] = self._counts.get(reason, 0) + int(count)
            self._scopes.setdefault(reason, scope)

    def extend(self, counts: Iterable[tuple[str, int]]) -> None:
        """Add each (reason, count). Another `Notes` keeps its scopes."""
        for reason, count in counts:
            scope = counts.get_scope(reason) if isinstance(counts, Notes) else "input"
            self.add(reason, count, scope=scope)

    def get_scope(self, reason: str) -> Scope:
        """Return the scope that `reason` was first added with."""
        return self._scopes[reason]

    def select_scope(self, scope: Scope) -> list[tuple[str, int]]:
        """Return the (reason, count) pairs of one scope."""
        return [(reason, count) for reason, count in self if self._scopes[reason] == scope]

    def __iter__(self) -> Iterator[tuple[str, int]]:
        return iter(self._counts.items())

    def format_lines(self) -> str:
        """Format each note on a new, indented line, to follow a message."""
        return "".join(f"\n  {count:,} {reason}" for reason, count in self)
