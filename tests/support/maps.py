"""In-memory genomes and random inputs for tests of the contact map model."""

import numpy as np

from loopcast.core.genome import Genome
from loopcast.models.contact_map.inputs import BinInputs


class ArrayGenome(Genome):
    def __init__(self, chromosomes):
        self.name = "an array genome"
        self.chromosomes = chromosomes
        self.lengths = {chrom: len(codes) for chrom, codes in chromosomes.items()}

    def read_codes(self, chrom, start, end):
        return self.chromosomes[chrom][start:end].copy()


def make_random_inputs(bin_count, resolution, track_count, seed=0):
    generator = np.random.default_rng(seed)
    site_count = bin_count // 2
    base_counts = generator.multinomial(resolution, [0.3, 0.2, 0.2, 0.3], bin_count)
    composition = np.column_stack([base_counts, generator.poisson([resolution / 100, 5], (bin_count, 2))])
    return BinInputs(
        composition.astype(np.float32),
        generator.exponential(size=(bin_count, track_count)).astype(np.float32),
        np.sort(generator.uniform(0, bin_count, site_count)),
        generator.integers(-1, 2, site_count).astype(np.float32),
        generator.normal(size=site_count).astype(np.float32),
        generator.normal(size=(site_count, track_count)).clip(0).astype(np.float32),
    )


def make_smooth_band(bin_count, diagonal_count, generator):
    """Return a random band with domain-like structure, and NaN beyond the last bin."""
    barriers = generator.exponential(size=bin_count + diagonal_count) * (
        generator.random(bin_count + diagonal_count) < 0.15
    )
    cumulative = np.cumsum(barriers)
    right_bins = np.arange(bin_count)[:, None] + np.arange(diagonal_count)
    band = -np.log1p(cumulative[right_bins] - cumulative[:bin_count, None])
    return np.where(right_bins < bin_count, band - band.mean(axis=0), np.nan).astype(np.float32)
