"""A simulated genome, peak file and Hi-C map, for the demo and the tests.

Some motif sites are bound, and only the peak file says which. A bound site halves the contact across it, and
a forward site forms a loop with the next reverse site. The rule is not the model's own steady state.
"""

import tempfile
from dataclasses import dataclass

import numpy as np
import pandas as pd

from loopcast.core.sequences import reverse_complement, to_codes
from loopcast.core.types import Codes, Floats, Ints, Mask
from loopcast.formats.contacts.cool_writer import write_cooler
from loopcast.store.directory import Directory
from loopcast.workflows.simulation import MOTIF, format_fasta, format_motif

RESOLUTION = 5_000
MAX_DISTANCE = 200_000
CHROM_LENGTHS = {"chrA": 3_000_000, "chrB": 2_000_000}
_MEAN_SITE_SPACING = 25_000
_BOUND_FRACTION = 0.6
_PEAK_WIDTH = 200
_NEAREST_MEAN_COUNT = 2_000
_LOOP_ENRICHMENT = 2.0


@dataclass(frozen=True)
class MapSimulation:
    """The locations of the simulated files."""

    genome: str
    motif: str
    peaks: str
    contacts: str


def _simulate_sequence(length: int, generator: np.random.Generator) -> tuple[Codes, Ints, Mask]:
    """Return random bases, and the centres and orientations of the motif sites planted in them."""
    codes = generator.integers(4, size=length, dtype=np.uint8)
    starts = np.sort(generator.choice(np.arange(1_000, length, 1_000), length // _MEAN_SITE_SPACING, False))
    is_forward = generator.random(len(starts)) < 0.5
    motif = to_codes(MOTIF)
    copies = np.where(is_forward[:, None], motif, reverse_complement(motif))
    codes[starts[:, None] + np.arange(len(motif))] = copies
    return codes, starts + len(motif) // 2, is_forward


def _compute_mean_counts(bin_count: int, site_bins: Ints, is_forward: Mask, strengths: Floats) -> Floats:
    """Return the band of mean read counts, with NaN beyond the chromosome."""
    diagonals = np.arange(MAX_DISTANCE // RESOLUTION + 1)
    left_bins = np.arange(bin_count)[:, None]
    right_bins = left_bins + diagonals
    barriers = np.bincount(site_bins, strengths, bin_count + len(diagonals))
    cumulative = np.cumsum(barriers) - barriers / 2
    relative = 0.15 + 0.5 ** (cumulative[right_bins] - cumulative[left_bins])
    reverse_bins = site_bins[~is_forward]
    for start in site_bins[is_forward & (site_bins < reverse_bins[-1])]:
        end = reverse_bins[np.searchsorted(reverse_bins, start, "right")]
        relative += _LOOP_ENRICHMENT * 0.4 ** (np.abs(left_bins - start) + np.abs(right_bins - end))
    return np.where(right_bins < bin_count, _NEAREST_MEAN_COUNT * relative / (diagonals + 1), np.nan)


def simulate_map_inputs(directory: Directory, seed: int = 0) -> MapSimulation:
    """Write the files into `directory`. The same seed gives the same data."""
    generator = np.random.default_rng(seed)
    records = []
    peaks = []
    counts = {}
    for chrom, length in CHROM_LENGTHS.items():
        codes, centres, is_forward = _simulate_sequence(length, generator)
        records.append(format_fasta(chrom, codes))
        is_bound = generator.random(len(centres)) < _BOUND_FRACTION
        strengths = generator.uniform(0.5, 2, is_bound.sum()).round(2)
        starts = centres[is_bound] - _PEAK_WIDTH // 2
        columns = [chrom, starts, starts + _PEAK_WIDTH, ".", 0, ".", strengths, -1, -1, _PEAK_WIDTH // 2]
        peaks.append(pd.DataFrame(dict(enumerate(columns))))
        site_bins = centres[is_bound] // RESOLUTION
        means = _compute_mean_counts(length // RESOLUTION, site_bins, is_forward[is_bound], strengths)
        counts[chrom] = np.where(np.isnan(means), np.nan, generator.poisson(np.nan_to_num(means)))
    directory.write("map-genome.fa", "".join(records).encode())
    directory.write("motif.jaspar", format_motif().encode())
    directory.write("peaks.narrowPeak", pd.concat(peaks).to_csv(sep="\t", header=False, index=False).encode())
    if not directory.contains("contacts.cool"):  # a new one would differ in its creation time
        with tempfile.TemporaryDirectory() as scratch:
            write_cooler(
                f"{scratch}/contacts.cool",
                lambda region: counts[region.chrom][region.start // RESOLUTION : region.end // RESOLUTION],
                CHROM_LENGTHS,
                RESOLUTION,
                MAX_DISTANCE // RESOLUTION + 1,
            )
            directory.upload("contacts.cool", f"{scratch}/contacts.cool")
    names = ("map-genome.fa", "motif.jaspar", "peaks.narrowPeak", "contacts.cool")
    return MapSimulation(*((directory / name).url for name in names))
