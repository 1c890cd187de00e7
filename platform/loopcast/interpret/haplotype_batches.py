"""Many haplotypes as the contigs of one genome, so that a model scores them in one call."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from loopcast.core.edits import Junction, Variant, get_breakpoints
from loopcast.core.haplotypes import HaplotypeData, HaplotypeGenome
from loopcast.core.reference import ReferenceData
from loopcast.motifs.lifted_tracks import lift_reference
from loopcast.motifs.sites import SiteModel


@dataclass(frozen=True, eq=False)
class HaplotypeBatch:
    """`genomes[i]` holds the contigs of haplotype i, and `data` those of all, with the lifted tracks."""

    genomes: Sequence[HaplotypeGenome]
    data: HaplotypeData

    @classmethod
    def from_variants(
        cls,
        reference: ReferenceData,
        haplotypes: Sequence[Sequence[Variant]],
        site_models: Sequence[SiteModel],
    ) -> Self:
        """Apply each list of compatible variants to its own copy of the reference."""
        genome = reference.require_genome()
        genomes = [
            HaplotypeGenome.from_variants(genome, variants, suffix=f"~{index}")
            for index, variants in enumerate(haplotypes)
        ]
        joined = HaplotypeGenome(genome, [contig for part in genomes for contig in part.contigs.values()])
        return cls(genomes, lift_reference(reference, joined, site_models))


def list_footprints(variants: Sequence[Variant]) -> pd.DataFrame:
    """List the reference bases that each variant changes.

    Returns
    -------
    DataFrame of chrom, start, end, `variant` (a position in `variants`) and `is_structural`. An insertion
    has the base on its left, and a junction has a row for the two bases at each breakpoint.
    """
    rows = []
    for index, variant in enumerate(variants):
        if isinstance(variant, Junction):
            rows += [(chrom, at - 1, at + 1, index, True) for chrom, at in get_breakpoints(variant)]
        else:
            start = min(variant.start, max(variant.end - 1, 0))
            rows.append((variant.chrom, start, max(variant.end, 1), index, variant.is_structural))
    types = {"chrom": "str", "start": "int64", "end": "int64", "variant": "int64", "is_structural": "bool"}
    return pd.DataFrame(rows, columns=list(types)).astype(types)


def select_motif_models(site_models: Sequence[SiteModel]) -> list[SiteModel]:
    """Return the site models that read the sequence, and not the peaks alone."""
    return [site_model for site_model in site_models if site_model.motif is not None]


def list_haplotype_footprints(haplotypes: Sequence[Sequence[Variant]]) -> pd.DataFrame:
    """Return `list_footprints` of all variants in turn, with `haplotype`, a position in `haplotypes`."""
    footprints = list_footprints([variant for variants in haplotypes for variant in variants])
    owners = np.repeat(np.arange(len(haplotypes)), [len(variants) for variants in haplotypes])
    return footprints.assign(haplotype=owners[footprints["variant"]])
