"""Motif hits along a genome for `motif` features, scanned by tile and cached while the genome exists."""

from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from loopcast.core.genome import Genome
from loopcast.core.haplotypes import HaplotypeGenome
from loopcast.core.intervals import expand_ranges
from loopcast.core.motif import Motif
from loopcast.core.sequences import reverse_complement
from loopcast.core.types import Codes, Floats, Ints
from loopcast.motifs.matrix import compute_score_threshold
from loopcast.motifs.scan import REVERSE, find_hits

HIT_P_VALUE = 5e-5  # the maximum p-value of a hit, for each position and strand
FLANK_LENGTH = 20  # bases kept on each side of a hit
_TILE_LENGTH = 500_000


class GenomeHits(NamedTuple):
    """Hits of one motif, in order of position.

    Attributes
    ----------
    centre : int64 array, shape (hit_count,), positions in bp
    strand : int8 array, shape (hit_count,), FORWARD or REVERSE
    score : float32 array, shape (hit_count,), in bits
    bases : uint8 array, shape (hit_count, width + 2 * FLANK_LENGTH), read along each hit's own strand
    """

    centre: Ints
    strand: Ints
    score: Floats
    bases: Codes


_hit_cache: WeakKeyDictionary[Genome, dict[tuple[bytes, str], dict[int, GenomeHits]]] = WeakKeyDictionary()


def _scan_interval(genome: Genome, chrom: str, motif: Motif, start: int, end: int) -> GenomeHits:
    """Find the hits whose leftmost base is in [start, end)."""
    codes = genome.fetch(chrom, start - FLANK_LENGTH, end + motif.width - 1 + FLANK_LENGTH)
    hits = find_hits(codes[FLANK_LENGTH:-FLANK_LENGTH], motif, compute_score_threshold(motif, HIT_P_VALUE))
    bases = codes[hits.start[:, None] + np.arange(motif.width + 2 * FLANK_LENGTH)]
    bases[hits.strand == REVERSE] = reverse_complement(bases[hits.strand == REVERSE].T).T
    return GenomeHits(start + hits.start + motif.width // 2, hits.strand, hits.score, bases)


def _find_tile_hits(genome: Genome, chrom: str, motif: Motif, tile: int) -> GenomeHits:
    """Find the hits that start in a tile. A haplotype copies those away from its edits from the reference."""
    start = tile * _TILE_LENGTH
    end = min(start + _TILE_LENGTH, genome.lengths[chrom])
    if not isinstance(genome, HaplotypeGenome):
        return _scan_interval(genome, chrom, motif, start, end)
    copies, gaps = genome.contigs[chrom].partition(start, end, motif.width + FLANK_LENGTH)
    parts = [_scan_interval(genome, chrom, motif, *gap) for gap in gaps]
    for copy in copies:
        source_chrom, source_start, source_end = copy.reference_region
        bounds = np.array([[source_start - motif.width], [source_end + motif.width]])
        (hits,) = find_hits_in_intervals(genome.reference, source_chrom, [motif], *bounds)
        first_bases = hits.centre - motif.width // 2 + (motif.width - 1 if copy.is_reverse else 0)
        centres = copy.lift_positions(first_bases) + motif.width // 2
        hits = hits._replace(centre=centres, strand=REVERSE - hits.strand if copy.is_reverse else hits.strand)
        is_inside = (first_bases >= source_start) & (first_bases < source_end)
        parts.append(GenomeHits._make(column[is_inside] for column in hits))
    hits = GenomeHits._make(map(np.concatenate, zip(*parts, strict=True)))
    order = np.lexsort((hits.strand, hits.centre))
    return GenomeHits._make(column[order] for column in hits)


def find_hits_in_intervals(
    genome: Genome, chrom: str, motifs: Sequence[Motif], starts: Ints, ends: Ints
) -> list[GenomeHits]:
    """Find each motif's hits in the tiles of `chrom` that the intervals touch.

    Parameters
    ----------
    starts, ends : int arrays, shape (interval_count,), at least one interval, in bp

    Returns
    -------
    One GenomeHits for each motif, a superset of the hits that are centred in an interval
    """
    last_position = genome.lengths[chrom] - 1
    max_width = max(motif.width for motif in motifs)
    end_tiles = np.zeros(last_position // _TILE_LENGTH + 1, np.int64)
    np.maximum.at(
        end_tiles,
        np.clip(starts - max_width, 0, last_position) // _TILE_LENGTH,
        np.clip(ends, 0, last_position) // _TILE_LENGTH + 1,
    )
    tiles = np.unique(expand_ranges(np.arange(len(end_tiles)), end_tiles)[1]).tolist()
    genome_cache = _hit_cache.setdefault(genome, {})
    motif_caches = [genome_cache.setdefault((motif.probabilities.tobytes(), chrom), {}) for motif in motifs]
    for motif, cache in zip(motifs, motif_caches, strict=True):
        for tile in tiles:
            if tile not in cache:
                cache[tile] = _find_tile_hits(genome, chrom, motif, tile)
    return [
        GenomeHits(*map(np.concatenate, zip(*(cache[tile] for tile in tiles), strict=True)))
        for cache in motif_caches
    ]


def find_chromosome_hits(genome: Genome, chrom: str, motifs: Sequence[Motif]) -> list[GenomeHits]:
    """Find all hits on `chrom`, as one GenomeHits for each motif."""
    return find_hits_in_intervals(genome, chrom, motifs, np.array([0]), np.array([genome.lengths[chrom]]))
