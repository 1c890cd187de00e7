"""Genomes that need no file."""

import numpy as np

from loopcast.core.genome import Genome


class MemoryGenome(Genome):
    def __init__(self, chromosomes, name="the genome"):
        self.name = name
        self.chromosomes = chromosomes
        self.lengths = {chrom: len(codes) for chrom, codes in chromosomes.items()}

    def read_codes(self, chrom, start, end):
        return self.chromosomes[chrom][start:end].copy()


class RotatedGenome(Genome):
    """Chromosomes of any `lengths` that repeat `codes`, each from its own random offset."""

    def __init__(self, codes, lengths, seed):
        self.name = "the rotated genome"
        self.codes = codes
        self.lengths = lengths
        offsets = np.random.default_rng(seed).integers(len(codes) // 10, len(codes) * 9 // 10, len(lengths))
        self.offsets = dict(zip(lengths, offsets, strict=True))

    def read_codes(self, chrom, start, end):
        offset = (start + self.offsets[chrom]) % len(self.codes)
        parts = [self.codes[offset : offset + end - start]]
        return np.concatenate([*parts, np.resize(self.codes[: end - start], end - start - len(parts[0]))])
