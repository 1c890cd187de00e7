"""Everything that a figure of one variant's map shows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from loopcast.core.edits import Variant, get_breakpoints
from loopcast.core.haplotypes import Contig, HaplotypeGenome
from loopcast.core.reference import ReferenceData
from loopcast.core.regions import Region
from loopcast.core.types import Floats
from loopcast.interpret.map_alignment import AlignedMaps, BandReader
from loopcast.interpret.map_effects import MapChange, MapEffectScorer
from loopcast.models.contact_map.model import ContactMapModel, get_bin_range


@dataclass(frozen=True)
class AlleleView:
    """One allele on its own coordinates.

    Attributes
    ----------
    region : a whole number of bins
    band : ln(observed / expected), shape (bin_count, diagonal_count)
    forward_strengths, reverse_strengths : the barrier strength of each bin's sites, shape (bin_count,)
    breakpoints : positions in bp
    genes : chrom, start, end, name
    """

    region: Region
    band: Floats
    forward_strengths: Floats
    reverse_strengths: Floats
    breakpoints: list[int]
    genes: pd.DataFrame | None


@dataclass(frozen=True)
class VariantView:
    """Both alleles. `difference` is on the alternative's bins, as `AlignedMaps` aligns them."""

    reference: AlleleView
    alternative: AlleleView
    difference: Floats
    resolution: int
    change: MapChange


def build_variant_view(
    effects: MapEffectScorer, variant: Variant, region: Region, genes: pd.DataFrame | None
) -> VariantView:
    """Predict `region` of the reference, and as many bins of the haplotype at the corresponding place."""
    model = effects.model
    haplotype = effects.build_haplotype([variant])
    bins = get_bin_range(region, model.resolution)
    contig, start = _locate_region(haplotype.genome, region)
    first_bin = max(start, 0) // model.resolution
    lifted_bins = range(first_bin, first_bin + len(bins))
    aligned = AlignedMaps.predict(
        BandReader(model, effects.reference, model.diagonal_count), haplotype, contig, lifted_bins
    )
    lifted_genes = None
    if genes is not None:
        pieces = haplotype.genome.lift_regions(genes).query("status != 'deleted'")
        lifted_genes = pieces.assign(name=genes["name"].array.take(pieces["row"]))
    breakpoints = [position for chrom, position in get_breakpoints(variant) if chrom == region.chrom]
    junctions = contig.list_edit_positions().tolist()
    return VariantView(
        _predict_allele(model, effects.reference, region.chrom, bins, breakpoints, genes),
        _predict_allele(model, haplotype, contig.name, lifted_bins, junctions, lifted_genes),
        aligned.alternative - aligned.reference,
        model.resolution,
        effects.measure_change(effects.align_edits(haplotype)),
    )


def _predict_allele(
    model: ContactMapModel,
    reference: ReferenceData,
    chrom: str,
    bins: range,
    breakpoints: list[int],
    genes: pd.DataFrame | None,
) -> AlleleView:
    region = Region(chrom, bins.start * model.resolution, bins.stop * model.resolution)
    band, inputs = model.predict_region(region, reference)
    _, forward, reverse, *_ = model.compute_bin_signals(inputs).T
    return AlleleView(region, band, forward, reverse, breakpoints, genes)


def _locate_region(genome: HaplotypeGenome, region: Region) -> tuple[Contig, int]:
    """The contig and the start of the stretch that corresponds to a reference region."""
    contig = next(iter(genome.contigs.values()))  # the one with the junction, if there are several
    length = region.end - region.start
    first = contig.segments[0]
    if first.chrom == region.chrom and not first.is_reverse and first.start <= region.start < first.end:
        return contig, region.start - first.start
    centres = contig.lift_positions(region.chrom, np.array([region.start + length // 2]))[1]
    return contig, int([*centres, *contig.list_edit_positions(), 0][0]) - length // 2
