"""The parameters of an oligomer distance histogram."""

from dataclasses import dataclass, field
from numbers import Integral
from typing import Literal

from loopcast.core.errors import InputError
from loopcast.core.limits import MAX_K, MAX_ODH_DISTANCE

Strand = Literal["forward", "both"]


@dataclass(frozen=True)
class OdhParams:
    """Counts of k-mer pairs whose starts lie 0 to `distance` bases apart."""

    k: int = 3
    distance: int = 100
    strand: Strand = "forward"
    force_sparse: bool = field(default=False, compare=False)  # selects the algorithm, never the result

    def __post_init__(self) -> None:
        limits = (("k", self.k, 1, MAX_K), ("odh_distance", self.distance, 0, MAX_ODH_DISTANCE))
        for name, value, low, high in limits:
            if not isinstance(value, Integral) or not low <= value <= high:
                raise InputError(f"{name} is {value!r}. Choose a whole number from {low} to {high:,}.")
        if self.strand not in ("forward", "both"):
            raise InputError(f"strand is {self.strand!r}. Choose 'forward' or 'both'.")

    @property
    def strand_count(self) -> int:
        return 2 if self.strand == "both" else 1

    @property
    def key(self) -> str:
        return f"odh{self.k}-d{self.distance}-{self.strand}"
