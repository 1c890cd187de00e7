"""Inputs for training on all candidates: every loop, and the regions that a fold may use."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from loopcast.core.genome import Genome
from loopcast.core.intervals import REGION_COLUMNS, compute_midpoints, find_overlaps, get_pair_side
from loopcast.core.motif import Motif
from loopcast.core.reference import ReferenceData
from loopcast.core.samples import Samples
from loopcast.core.types import Ints
from loopcast.features.motif import orient_motif_inward
from loopcast.labels.pairs.candidates import is_called

_MAX_ORIENTING_LOOP_COUNT = 1_000


@dataclass(frozen=True, eq=False)
class LoopTrainingData:
    """The inputs of a pair job beyond its samples.

    Attributes
    ----------
    loops : DataFrame of chrom1 ... end2, all called cis loops with the left anchor first
    sample_pairs : DataFrame of chrom1 ... end2, with row i for the sample numbered i
    training_sample_numbers : int array, the samples outside any test set
    sites : DataFrame of chrom, start, end, summit that are the candidates, or None for the model's own
    window_width : int, bp; also the shortest distance of a candidate pair
    max_distance : int, bp, the longest distance of a candidate pair
    held_out_pairs : DataFrame of chrom1 ... end2 that are neither loops nor negatives to a fit, or None
    """

    loops: pd.DataFrame
    sample_pairs: pd.DataFrame
    training_sample_numbers: Ints
    sites: pd.DataFrame | None
    window_width: int
    max_distance: int
    held_out_pairs: pd.DataFrame | None = None

    def get_anchors(self) -> pd.DataFrame:
        """Return chrom, start, end of both anchors of every loop."""
        return pd.concat([get_pair_side(self.loops, 1), get_pair_side(self.loops, 2)], ignore_index=True)

    def orient_motif(self, motif: Motif, genome: Genome, regions: pd.DataFrame) -> Motif:
        """Return `motif` or its reverse complement, whichever faces inward in the loops of `regions`."""
        rows = np.unique(find_overlaps(get_pair_side(self.loops, 1), regions)[0])[:_MAX_ORIENTING_LOOP_COUNT]
        if not len(rows):
            return motif
        return orient_motif_inward(
            motif, Samples.from_regions("pairs", self.loops.iloc[rows], ReferenceData(genome))
        )

    def hold_out_other_samples(self, sample_numbers: Ints) -> Self:
        """Hide the samples outside `sample_numbers`, whose anchors a random split leaves in training."""
        held_out = self.sample_pairs.drop(self.sample_pairs.index[sample_numbers])
        return replace(self, loops=self.loops[~is_called(self.loops, held_out)], held_out_pairs=held_out)

    def find_training_regions(self, genome: Genome, sample_numbers: Ints) -> pd.DataFrame:
        """Find the stretches that a fit on the samples `sample_numbers` may learn from.

        These are the bases whose nearest sample window belongs to one of those samples. Blocked folds share
        no window with their held-out samples, so no held-out anchor is included. The rule reads no label.

        Returns
        -------
        DataFrame of chrom, start, end; disjoint, and sorted within each chromosome
        """
        windows = pd.concat([get_pair_side(self.sample_pairs, side) for side in (1, 2)], ignore_index=True)
        is_training = np.zeros(len(self.sample_pairs), np.bool_)
        is_training[sample_numbers] = True
        windows = windows.assign(centre=compute_midpoints(windows), is_training=np.tile(is_training, 2))
        rows = []
        for chrom, chrom_windows in windows.groupby("chrom"):
            by_centre = chrom_windows.groupby("centre")["is_training"].any()
            centres = by_centre.index.to_numpy()
            is_usable = by_centre.to_numpy()
            edges = np.concatenate([[0], (centres[:-1] + centres[1:]) // 2, [genome.lengths[str(chrom)]]])
            changes = np.flatnonzero(np.diff(is_usable, prepend=False, append=False))
            rows += [(chrom, start, end) for start, end in edges[changes].reshape(-1, 2).tolist()]
        return pd.DataFrame(rows, columns=REGION_COLUMNS)
