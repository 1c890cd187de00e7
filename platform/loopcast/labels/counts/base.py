"""The interface that Hi-C, 5C and 4C counts share, and the columns of their samples."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from loopcast.core.intervals import PAIR_COLUMNS
from loopcast.core.notes import Notes
from loopcast.core.types import Array, Floats, Mask
from loopcast.labels.peaks import compute_consensus_labels

COLUMNS = [*PAIR_COLUMNS, "label", "count", "expected", "z", "q"]


@dataclass(frozen=True)
class CountRules:
    """The job options that turn counts into labels. `max_distance` is in bp between midpoints."""

    labels: Literal["default", "paper"] = "default"
    fdr: float = 0.1
    max_distance: int | None = None
    enzyme: str | None = None
    seed: int = 0


@dataclass(frozen=True, eq=False)
class PeakCalls:
    """One replicate's test results. Every array has shape (pair_count,)."""

    peak: Mask
    count: Floats
    expected: Floats
    z: Floats
    q: Floats


def combine_replicates(replicates: Sequence[PeakCalls]) -> dict[str, Array]:
    """Return the consensus `label`, the summed `count` and `expected`, the lowest `z` and the highest `q`."""
    return {
        "label": compute_consensus_labels([calls.peak for calls in replicates]),
        "count": np.sum([calls.count for calls in replicates], axis=0),
        "expected": np.sum([calls.expected for calls in replicates], axis=0),
        "z": np.min([calls.z for calls in replicates], axis=0),
        "q": np.max([calls.q for calls in replicates], axis=0),
    }


def make_empty_samples() -> pd.DataFrame:
    """Return a table with `COLUMNS` and no rows."""
    dtypes = ["str", "int64", "int64"] * 2 + ["int8"] + ["float64"] * 4
    return pd.DataFrame(columns=COLUMNS).astype(dict(zip(COLUMNS, dtypes, strict=True)))


class Counts(ABC):
    """Replicates of one experiment, ready to be labelled a chromosome at a time. They can be pickled.

    Samples have the columns chrom1 ... end2 (region 1 is the locus), label, count, expected, z and q.
    A statistic that does not apply is NaN.
    """

    chroms: list[str]  # the genome's names of the chromosomes that have data, and loci if any were given

    @abstractmethod
    def label(self, chrom: str, notes: Notes, *, min_positives: int = 1) -> pd.DataFrame:
        """Return the training samples of `chrom`. `notes` counts what is skipped.

        A locus with fewer than `min_positives` positives is dropped, unless the user named it.
        """

    @abstractmethod
    def _label_candidates(self, chrom: str, notes: Notes) -> pd.DataFrame: ...

    def label_all_candidates(self, chrom: str, notes: Notes) -> pd.DataFrame:
        """Return every labelled candidate of `chrom`, without distance matching, and with `oe` added."""
        samples = self._label_candidates(chrom, notes)
        return samples.assign(oe=samples["count"] / samples["expected"].where(samples["expected"] > 0))
