"""The genes whose predicted contacts a haplotype changes, with their lost and new partners."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from loopcast.core.haplotypes import HaplotypeGenome
from loopcast.core.intervals import compute_midpoints
from loopcast.core.regions import Region
from loopcast.core.types import Floats, Ints, Mask
from loopcast.interpret.map_alignment import AlignedMaps, BandReader
from loopcast.models.contact_map.extrusion import MIN_DIAGONAL

MIN_PARTNER_LOG_RATIO = 0.0  # a partner has more contact than its distance gives on average
MIN_CONTACT_LOG_CHANGE = np.log(1.5)

type _Partners = dict[str, set[tuple[str, int]]]  # reference bins by gene name


class GeneChanges(NamedTuple):
    """Text for three columns, None where empty. Partners read `GENE=chr1:1-25000,chr1:75001-100000;...`."""

    genes: str | None
    lost_partners: str | None
    new_partners: str | None


def find_deleted_genes(genome: HaplotypeGenome, genes: pd.DataFrame) -> pd.DataFrame:
    """Select the genes on the haplotype's chromosomes of which no base remains."""
    chroms = {segment.chrom for contig in genome.contigs.values() for segment in contig.segments}
    genes = genes[genes["chrom"].isin(chroms)]
    return genes.iloc[genome.lift_regions(genes).query("status == 'deleted'")["row"]]


def find_gene_changes(
    reader: BandReader, windows: Sequence[AlignedMaps], genes: pd.DataFrame, deleted_names: Sequence[str]
) -> GeneChanges:
    """Compare the contacts, distance decay included, of each gene whose midpoint is in a window.

    A partner is a bin that is enriched for contact with the gene. It is lost if that contact falls 1.5-fold
    or the bin is deleted, and new if the contact rises as much.

    Parameters
    ----------
    genes : DataFrame of chrom, start, end, name
    deleted_names : genes to list as deleted
    """
    resolution = reader.model.resolution
    lost: _Partners = defaultdict(set)
    new: _Partners = defaultdict(set)
    for window in windows:
        nearby = genes[genes["chrom"].isin(set(window.chroms))]
        midpoints = compute_midpoints(nearby)
        indices, positions = window.contig.lift_windows(nearby["chrom"].to_numpy(), midpoints, 0)
        rows = positions // resolution - window.first_bin
        for copy in np.flatnonzero((rows >= 0) & (rows < len(window.centres))):
            name = nearby["name"].iloc[indices[copy]]
            is_lost, is_new = _compare_contacts(reader, window, rows[copy])
            bins = list(zip(window.chroms, (window.centres // resolution).tolist(), strict=True))
            lost[name] |= {bins[row] for row in np.flatnonzero(is_lost)}
            lost[name] |= _find_removed_partners(reader, window, rows[copy])
            new[name] |= {bins[row] for row in np.flatnonzero(is_new)}
    lost_texts = _format_partners(lost, resolution) | dict.fromkeys(deleted_names, "all")
    new_texts = _format_partners(new, resolution)
    columns = [
        ";".join(f"{name}={texts[name]}" for name in sorted(texts)) for texts in (lost_texts, new_texts)
    ]
    return GeneChanges(*(text or None for text in (",".join(sorted(lost_texts | new_texts)), *columns)))


def _get_log_decay(reader: BandReader, distances: Floats | Ints) -> Floats:
    """The log expected contact at distances in bp. Beyond the band it falls as 1 / distance."""
    decay = reader.model.distance_decay
    diagonals = np.flatnonzero(decay > 0)
    bin_distances = np.maximum(distances / reader.model.resolution, MIN_DIAGONAL)
    excess = np.log(np.maximum(bin_distances / diagonals[-1], 1))
    return np.asarray(np.interp(bin_distances, diagonals, np.log(decay[diagonals])) - excess)


def _read_row(band: Floats, row: int) -> Floats:
    """The contacts of one bin with every bin of a band."""
    others = np.arange(len(band))
    diagonals = np.abs(others - row)
    values = band[np.minimum(others, row), np.minimum(diagonals, band.shape[1] - 1)]
    return np.where(diagonals < band.shape[1], values, np.nan)


def _compare_contacts(reader: BandReader, window: AlignedMaps, row: int) -> tuple[Mask, Mask]:
    """Which bins of a window are lost partners of the bin `row`, and which are new."""
    before = _read_row(window.reference, row)
    after = _read_row(window.alternative, row)
    distances = np.abs(np.arange(len(after)) - row) * reader.model.resolution
    is_cis = (window.chroms == window.chroms[row]) & ~window.is_inserted
    old_distances = np.where(is_cis, np.abs(window.centres - window.centres[row]), np.inf)
    change = after + _get_log_decay(reader, distances) - before - _get_log_decay(reader, old_distances)
    # The second copy of a duplicated bin is no loss while the nearer copy remains.
    copies = np.abs(window.centres[:, None] - window.centres) < reader.model.resolution / 2
    copies &= window.chroms[:, None] == window.chroms
    best_change = np.where(copies, np.nan_to_num(change, nan=0.0), -np.inf).max(axis=1)
    is_lost = (before > MIN_PARTNER_LOG_RATIO) & (best_change <= -MIN_CONTACT_LOG_CHANGE)
    return is_lost, (after > MIN_PARTNER_LOG_RATIO) & (change >= MIN_CONTACT_LOG_CHANGE)


def _find_removed_partners(reader: BandReader, window: AlignedMaps, row: int) -> set[tuple[str, int]]:
    """The reference partners of the bin `row` that are deleted, or moved away and out of the window."""
    resolution = reader.model.resolution
    chrom = window.chroms[row]
    offsets = np.arange(1 - reader.diagonal_count, reader.diagonal_count) * resolution
    centres = window.centres[row] + offsets
    centres = centres[(centres >= 0) & (centres < reader.reference.require_genome().lengths[chrom])]
    chroms = np.full(len(centres), chrom, object)
    distances = np.abs(centres - window.centres[row])
    is_partner = reader.read_matrix(chroms, centres)[distances.argmin()] > MIN_PARTNER_LOG_RATIO
    indices, positions = window.contig.lift_windows(chroms, centres, resolution)
    rows = positions // resolution - window.first_bin
    change = _get_log_decay(reader, np.abs(rows - row) * resolution) - _get_log_decay(
        reader, distances[indices]
    )
    remains = ((rows >= 0) & (rows < len(window.centres))) | (change > -MIN_CONTACT_LOG_CHANGE)
    is_partner[indices[remains]] = False
    return {(chrom, index) for index in (centres[is_partner] // resolution).tolist()}


def _format_partners(partners: _Partners, resolution: int) -> dict[str, str]:
    """Each gene's bins as typed regions, with adjacent bins merged."""
    texts = {}
    for name, bins in partners.items():
        regions: list[Region] = []
        for chrom, index in sorted(bins):
            if regions and (regions[-1].chrom, regions[-1].end) == (chrom, index * resolution):
                regions[-1] = regions[-1]._replace(end=(index + 1) * resolution)
            else:
                regions.append(Region(chrom, index * resolution, (index + 1) * resolution))
        if regions:
            texts[name] = ",".join(map(str, regions))
    return texts
