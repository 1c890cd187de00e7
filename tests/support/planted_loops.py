"""A genome whose loops join a planted motif to the next one that faces it."""

import numpy as np
import pandas as pd

from loopcast.core.intervals import PAIR_COLUMNS
from loopcast.core.motif import Motif
from loopcast.core.sequences import reverse_complement, to_codes
from support.genomes import MemoryGenome

CONSENSUS = "CCACTAGGTGGCAG"
MOTIF = Motif("planted", 0.02 + 0.92 * np.eye(4)[to_codes(CONSENSUS)])
WIDTH = 400


def make_planted_loops(seed=0, n_sites=300, chroms=("chr1", "chr2")):
    """The genome, its loops with ragged anchors, and the planted sites as peaks."""
    rng = np.random.default_rng(seed)
    chromosomes = {}
    loops = []
    peaks = []
    for chrom in chroms:
        at = np.cumsum(rng.integers(1_000, 5_000, n_sites))
        forward = rng.random(n_sites) < 0.5
        codes = chromosomes[chrom] = rng.integers(4, size=at[-1] + 3_000).astype(np.uint8)
        for position, is_forward in zip(at, forward, strict=True):
            word = (
                (rng.random((MOTIF.width, 1)) > MOTIF.probabilities.cumsum(axis=1))
                .sum(axis=1)
                .astype(np.uint8)
            )
            codes[position - 7 : position + 7] = word if is_forward else reverse_complement(word)
            peaks.append((chrom, position - 100, position + 100, position))
        for i in np.flatnonzero(forward):
            for j in (i + np.flatnonzero(~forward[i:]))[:1]:
                left, right = at[[i, j]] + rng.integers(-100, 100, 2) - WIDTH // 2
                loops.append((chrom, left, left + WIDTH, chrom, right, right + WIDTH))
    peaks = pd.DataFrame(peaks, columns=["chrom", "start", "end", "summit"])
    return MemoryGenome(chromosomes), pd.DataFrame(loops, columns=PAIR_COLUMNS), peaks


def make_pair_table(*rows, chrom="chr1"):
    """A table of pairs from rows of start1, end1, start2, end2."""
    return pd.DataFrame([(chrom, a, b, chrom, c, d) for a, b, c, d in rows], columns=PAIR_COLUMNS)
