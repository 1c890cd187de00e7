"""A sequence motif."""

from dataclasses import dataclass

from loopcast.core.types import Floats


@dataclass(frozen=True, eq=False)
class Motif:
    """`probabilities` has shape (width, 4), for A, C, G, T. Its rows sum to 1 and hold no zero."""

    name: str
    probabilities: Floats

    @property
    def width(self) -> int:
        return len(self.probabilities)
