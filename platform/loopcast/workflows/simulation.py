"""A simulated genome and its contacts, with planted signal.

On chr1, each locus contacts the fragments that carry its own pair of 3-mers at one distance. Every other
fragment carries the same 3-mers at other distances, so that no single k-mer predicts the label. On chr2
and chr3, loops join neighbouring sites whose motifs point at each other. As many copies of the motif lack the
sites' upstream flank and anchor nothing, so that the motif alone does not predict the loops.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from loopcast.core.intervals import format_region_names, make_region_pairs
from loopcast.core.sequences import BASES, reverse_complement, to_codes, to_text
from loopcast.core.types import Codes
from loopcast.store.directory import Directory


class PlantedFeature(NamedTuple):
    """An ODH feature that is enriched in one locus's partners."""

    kmer1: str
    kmer2: str
    distance: int  # bp between the k-mers' starts


PLANTED = (
    PlantedFeature("GAT", "CCA", 20),
    PlantedFeature("TCG", "AGT", 35),
    PlantedFeature("ACC", "TTG", 12),
)
MOTIF = "CCAGCAGGTGGCAC"
_UPSTREAM_FLANK = "CTGCAGTTCC"
FRAGMENT = 2_000
_CANDIDATE_COUNT = 200
_POSITIVE_COUNT = 40
_PLANTED_COPY_COUNT = 45
_SITE_COUNT = 240
_SITE_SPACING = 4_000
_ANCHOR_WIDTH = 500


@dataclass(frozen=True)
class Simulation:
    """The locations of the simulated files. `tasks` names each locus, in the order of PLANTED."""

    genome: str
    fragments: str
    loci: str
    peaks: str
    loops: str
    motif: str
    tasks: list[str]


def simulate_inputs(directory: Directory, seed: int = 0) -> Simulation:
    """Write the simulated input files to `directory`. The same `seed` gives the same bytes."""
    rng = np.random.default_rng(seed)
    codes, fragments, loci, peaks = _simulate_locus_chromosome("chr1", rng)
    chromosomes = {"chr1": codes}
    loops = []
    for chrom in ("chr2", "chr3"):
        chromosomes[chrom], chrom_loops = _simulate_loop_chromosome(chrom, rng)
        loops.append(chrom_loops)

    tables = {
        "fragments.bed": fragments,
        "loci.bed": loci,
        "peaks.bedpe": peaks,
        "loops.bedpe": pd.concat(loops),
    }
    texts = {
        "genome.fa": "".join(format_fasta(chrom, codes) for chrom, codes in chromosomes.items()),
        **{name: table.to_csv(sep="\t", header=False, index=False) for name, table in tables.items()},
        "motif.jaspar": format_motif(),
    }
    for name, text in texts.items():
        directory.write(name, text.encode())
    return Simulation(
        genome=(directory / "genome.fa").url,
        fragments=(directory / "fragments.bed").url,
        loci=(directory / "loci.bed").url,
        peaks=(directory / "peaks.bedpe").url,
        loops=(directory / "loops.bedpe").url,
        motif=(directory / "motif.jaspar").url,
        tasks=format_region_names(loci),
    )


def format_motif() -> str:
    """Return the matrix of `MOTIF` in JASPAR format."""
    rows = [" ".join("97" if letter == base else "1" for letter in MOTIF) for base in BASES]
    return "\n".join([">simulated", *rows, ""])


def format_fasta(name: str, codes: Codes) -> str:
    """Return one FASTA record."""
    text = to_text(codes)
    return "\n".join([f">{name} simulated", *(text[i : i + 80] for i in range(0, len(text), 80)), ""])


def _simulate_locus_chromosome(
    chrom: str, rng: np.random.Generator
) -> tuple[Codes, pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """Return the bases, the candidate fragments, the loci and their peaks."""
    fragment_count = _CANDIDATE_COUNT + len(PLANTED)
    bases = rng.integers(4, size=(fragment_count, FRAGMENT), dtype=np.uint8)
    starts = np.arange(fragment_count) * FRAGMENT
    regions = pd.DataFrame({"chrom": chrom, "start": starts, "end": starts + FRAGMENT})
    loci = np.linspace(0, fragment_count, len(PLANTED) + 2).astype(int)[1:-1]
    candidates = np.delete(np.arange(fragment_count), loci)
    peaks = []
    for locus, (kmer1, kmer2, distance) in zip(loci, PLANTED, strict=True):
        partners = np.sort(rng.choice(candidates, _POSITIVE_COUNT, replace=False))
        peaks.append(make_region_pairs(regions.iloc[[locus] * _POSITIVE_COUNT], regions.iloc[partners]))
        for fragment in candidates:
            for start in rng.integers(FRAGMENT - distance - 3, size=_PLANTED_COPY_COUNT):
                second_start = start + distance if fragment in partners else rng.integers(FRAGMENT - 3)
                bases[fragment, start : start + 3] = to_codes(kmer1)
                bases[fragment, second_start : second_start + 3] = to_codes(kmer2)
    return bases.ravel(), regions.iloc[candidates], regions.iloc[loci], pd.concat(peaks)


def _simulate_loop_chromosome(chrom: str, rng: np.random.Generator) -> tuple[Codes, pd.DataFrame]:
    """Return the bases and the loops. Each forward site joins the next reverse one."""
    bases = rng.integers(4, size=(_SITE_COUNT + 1) * _SITE_SPACING, dtype=np.uint8)
    sites = np.arange(1, _SITE_COUNT + 1) * _SITE_SPACING + rng.integers(-1_000, 1_000, _SITE_COUNT)
    is_forward = rng.random(_SITE_COUNT) < 0.5
    motif = to_codes(MOTIF)
    flanked_motif = to_codes(_UPSTREAM_FLANK + MOTIF)
    for site, is_site_forward in zip(sites, is_forward, strict=True):
        if is_site_forward:
            bases[site - len(_UPSTREAM_FLANK) : site + len(motif)] = flanked_motif
        else:
            bases[site : site + len(flanked_motif)] = reverse_complement(flanked_motif)
    unbound_sites = np.arange(_SITE_COUNT) * _SITE_SPACING + _SITE_SPACING // 2
    for site, is_site_forward in zip(unbound_sites, is_forward[::-1], strict=True):
        bases[site : site + len(motif)] = motif if is_site_forward else reverse_complement(motif)
    starts = sites + len(motif) // 2 - _ANCHOR_WIDTH // 2
    anchors = pd.DataFrame({"chrom": chrom, "start": starts, "end": starts + _ANCHOR_WIDTH})
    reverse_indices = np.flatnonzero(~is_forward)
    forward_indices = np.flatnonzero(is_forward[: reverse_indices[-1]])
    return bases, make_region_pairs(
        anchors.iloc[forward_indices],
        anchors.iloc[reverse_indices[np.searchsorted(reverse_indices, forward_indices)]],
    )
