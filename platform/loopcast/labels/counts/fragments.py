"""Labels of restriction fragments, which are few enough to call in memory."""

from abc import abstractmethod

import numpy as np
import pandas as pd

from loopcast.core.intervals import PAIR_COLUMNS, compute_pair_distances
from loopcast.core.notes import Notes
from loopcast.labels.counts.base import COLUMNS, CountRules, Counts, make_empty_samples
from loopcast.labels.peaks import select_consistent_labels


class FragmentCounts(Counts):
    rules: CountRules

    @abstractmethod
    def _call_pairs(self, chrom: str, notes: Notes) -> pd.DataFrame:
        """Return the pairs of `chrom` at any distance, including those on which the replicates disagree."""

    def _label_candidates(self, chrom: str, notes: Notes) -> pd.DataFrame:
        pairs = self._call_pairs(chrom, notes)
        if self.rules.max_distance is not None:
            pairs = pairs[compute_pair_distances(pairs) <= self.rules.max_distance]
        pairs = pairs[select_consistent_labels(np.asarray(pairs["label"]), notes)]
        return (
            pairs[COLUMNS].sort_values(PAIR_COLUMNS, ignore_index=True)
            if len(pairs)
            else make_empty_samples()
        )
