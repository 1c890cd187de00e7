"""The rule that turns anchors into fixed-width windows."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from loopcast.core.composition import is_mostly_unknown
from loopcast.core.genome import Genome
from loopcast.core.intervals import (
    PAIR_COLUMNS,
    REGION_COLUMNS,
    compute_midpoints,
    get_pair_side,
    make_region_pairs,
    order_left_first,
)
from loopcast.core.motif import Motif
from loopcast.core.state import State
from loopcast.core.types import Ints, Mask
from loopcast.motifs.matrix import deserialize_motifs, serialize_motifs
from loopcast.motifs.scan import find_strongest_match


def estimate_anchor_width(loops: pd.DataFrame) -> int:
    """Return the width in bp that holds 75% of the anchors, rounded up to 100 (or the bin size)."""
    widths = np.concatenate([loops["end1"] - loops["start1"], loops["end2"] - loops["start2"]])
    width = int(np.quantile(widths, 0.75, method="lower")) - 1  # tolerates inclusive ends
    return max(100, math.ceil(width / 100) * 100)


def compute_window_centres(pairs: pd.DataFrame) -> Ints:
    """Return the midpoints of each pair's two regions, shape (pair_count, 2)."""
    return np.stack([compute_midpoints(get_pair_side(pairs, side_number)) for side_number in (1, 2)], axis=1)


@dataclass(frozen=True)
class AnchorWindows:
    """Windows of `width` bp, centred on each anchor's midpoint or, given a motif, on its best match."""

    width: int
    motif: Motif | None = None

    def make_windows(self, chrom: str | pd.Series, centres: Ints) -> pd.DataFrame:
        """Return chrom, start, end of the windows with midpoints `centres`. They may overhang an end."""
        start = centres - self.width // 2
        return pd.DataFrame({"chrom": chrom, "start": start, "end": start + self.width})

    def is_known_sequence(self, genome: Genome, chrom: str, centres: Ints) -> Mask:
        """Return whether at least half of the window on each of the midpoints `centres` is not N."""
        distinct_centres, indices = np.unique(centres, return_inverse=True)
        return ~is_mostly_unknown(genome.read_sequences(self.make_windows(chrom, distinct_centres)))[indices]

    def make_pair_windows(self, pairs: pd.DataFrame, genome: Genome) -> pd.DataFrame:
        """Replace the anchors of `pairs` by windows, the left one first, keeping the index and other columns.

        This is idempotent: a window maps to itself.
        """
        windows = order_left_first(
            make_region_pairs(
                *(
                    self.make_anchor_windows(get_pair_side(pairs, side_number), genome)
                    for side_number in (1, 2)
                )
            )
        )
        return pairs.assign(**{column: windows[column].array for column in PAIR_COLUMNS})

    def make_anchor_windows(self, anchors: pd.DataFrame, genome: Genome) -> pd.DataFrame:
        """Return the window of each row of chrom, start, end, with a new index."""
        anchors = anchors.reset_index(drop=True)
        if self.motif is None:
            return self.make_windows(anchors["chrom"], compute_midpoints(anchors))
        # A window can reach past its anchor to a better match, so it moves until the best is central.
        windows = anchors.copy()
        pending_rows = np.arange(len(anchors))
        while len(pending_rows):
            regions = windows.iloc[pending_rows]
            hits = find_strongest_match(genome.read_sequences(regions), self.motif)
            centred_starts = regions["start"].to_numpy() + hits.start - (self.width - self.motif.width) // 2
            start = np.where(
                np.isfinite(hits.score), centred_starts, compute_midpoints(regions) - self.width // 2
            )
            bounds = np.stack([start, start + self.width], axis=1)
            has_moved = (bounds != regions[REGION_COLUMNS[1:]].to_numpy()).any(axis=1)
            windows.loc[pending_rows, REGION_COLUMNS[1:]] = bounds
            pending_rows = pending_rows[has_moved]
        return windows

    def to_state(self) -> State:
        """Return the stored form: `width`, and the motif if there is one."""
        return {"width": self.width, **(serialize_motifs([self.motif]) if self.motif else {})}

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Restore the rule from its stored form."""
        return cls(int(state["width"]), *deserialize_motifs(state))
