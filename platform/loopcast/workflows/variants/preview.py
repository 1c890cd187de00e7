"""Both alleles of one variant in one region, for figures and the web app."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from loopcast.core.errors import InputError
from loopcast.core.intervals import PAIR_COLUMNS
from loopcast.core.notes import Notes
from loopcast.core.reference import ReferenceData
from loopcast.core.regions import Region
from loopcast.core.types import Floats
from loopcast.formats.variant_alleles import make_variants
from loopcast.interpret.map_alignment import BandReader, convert_to_band
from loopcast.interpret.map_effects import MapChange, MapEffectScorer
from loopcast.models.contact_map.model import get_bin_range
from loopcast.motifs.sites import SiteModel
from loopcast.runs.map_run import has_stored_map
from loopcast.store.run import Run
from loopcast.workflows.variants.loop_scorer import LoopVariantScorer
from loopcast.workflows.variants.map_scorer import MapRequest
from loopcast.workflows.variants.request import PairRequest
from loopcast.workflows.variants.table import build_allele_table


class MapPreview(NamedTuple):
    """Two bands of ln(observed / expected) on the reference bins of a region.

    Attributes
    ----------
    reference_band, alternative_band : shape (bin_count, diagonal_count). The alternative is NaN for deleted
        bins and for those that are moved out of each other's reach, and the highest among copies.
    change : the figures that `variants` reports
    """

    reference_band: Floats
    alternative_band: Floats
    resolution: int
    change: MapChange


@dataclass(frozen=True, eq=False)
class LoopPreviewer:
    """Keeps a loop model loaded. It is not safe to share between threads."""

    scorer: LoopVariantScorer

    @property
    def site_models(self) -> Sequence[SiteModel]:
        return self.scorer.effects.site_models

    def predict_loops(self, region: Region) -> pd.DataFrame:
        """Return chrom1 ... end2 and `probability` of every candidate inside `region`, without a variant."""
        return self.scorer.effects.predict_loops(region)

    def compare_alleles(self, variant: pd.DataFrame, pairs: pd.DataFrame) -> pd.DataFrame:
        """Return chrom1 ... end2 and both probabilities of the affected `pairs`, and of gained loops."""
        effects = self.scorer.effects.replace_listed_pairs(pairs)
        table = effects.score_haplotypes([make_variants(variant)], np.ones(1, np.bool_))
        return table.reindex(columns=[*PAIR_COLUMNS, "ref_probability", "alt_probability"])

    def preview(self, variant: pd.DataFrame) -> pd.DataFrame:
        """Return the rows of `variants`, less the percentile, for a result of `parse_typed_variant`."""
        return build_allele_table(self.scorer, variant, {}, Notes()).drop(columns="percentile")


@dataclass(frozen=True, eq=False)
class MapPreviewer:
    """Keeps a map model loaded. It is not safe to share between threads."""

    effects: MapEffectScorer

    def preview(self, variant: pd.DataFrame, region: Region) -> MapPreview:
        """Predict `region` with and without a result of `parse_typed_variant`."""
        model = self.effects.model
        haplotype = self.effects.build_haplotype(make_variants(variant))
        reference_band = model.predict_band(region, self.effects.reference)
        change = self.effects.measure_change(self.effects.align_edits(haplotype))
        contigs = haplotype.genome.contigs.values()
        if not any(segment.chrom == region.chrom for contig in contigs for segment in contig.segments):
            return MapPreview(reference_band, reference_band, model.resolution, change)
        centres = np.array(get_bin_range(region, model.resolution)) * model.resolution + model.resolution // 2
        reader = BandReader(model, haplotype, model.diagonal_count)
        matrix = np.full((len(centres), len(centres)), np.nan)
        for contig in contigs:
            rows, positions = contig.lift_windows(
                np.full(len(centres), region.chrom, object), centres, model.resolution
            )
            np.fmax.at(
                matrix,
                np.ix_(rows, rows),
                reader.read_matrix(np.full(len(rows), contig.name, object), positions),
            )
        return MapPreview(
            reference_band, convert_to_band(matrix, model.diagonal_count), model.resolution, change
        )


def open_variant_previewer(
    run: Run, reference: ReferenceData, model: str | None = None
) -> LoopPreviewer | MapPreviewer:
    """Load the model of a run or a scan, for any number of single variants."""
    if has_stored_map(run):
        return MapPreviewer(MapRequest(run, reference, None).load_scorer().effects)
    scorer = PairRequest.prepare(run, reference, Notes(), model=model).load_scorer(ranks_effects=False)
    if not isinstance(scorer, LoopVariantScorer):
        raise InputError(
            f"{run.name!r} predicts neither a map nor loops. Give a map run, or a run of --loops."
        )
    return LoopPreviewer(scorer)
