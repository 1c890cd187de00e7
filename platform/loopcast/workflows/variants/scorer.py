"""The interface between the execution of `variants` and the scorer of each kind of run."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar

import pandas as pd

type Backgrounds = Mapping[str, list[float]]


class VariantScorer(ABC):
    """Scores alleles, which are rows of `iter_variant_blocks` with an empty status."""

    structural_seconds: ClassVar[float]  # a rough CPU time for one structural variant

    @property
    @abstractmethod
    def allele_result_types(self) -> Mapping[str, str]:
        """The pandas types of the columns of `score_alleles`, in order."""

    @abstractmethod
    def score_alleles(self, alleles: pd.DataFrame, backgrounds: Backgrounds) -> pd.DataFrame:
        """Apply each allele alone. The result's index repeats that of `alleles`, and lacks those outside."""

    @abstractmethod
    def score_haplotype(self, alleles: pd.DataFrame) -> pd.DataFrame:
        """Apply compatible alleles together. There may be none, which gives the columns and no row."""

    def list_background_keys(self, alleles: pd.DataFrame) -> set[str]:
        """Name the backgrounds that `score_alleles` needs, which are computed once for all units."""
        return set()

    def compute_background(self, key: str) -> list[float]:
        """Return the effects of the random variants of a key of `list_background_keys`."""
        raise KeyError(key)
