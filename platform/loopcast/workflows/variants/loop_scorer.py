"""The rows of `variants` for a pair run that was trained on loops."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from loopcast.core.edits import Variant
from loopcast.core.intervals import (
    find_overlaps,
)
from loopcast.core.samples import PAIR_TASK, Samples
from loopcast.core.types import Floats, Mask
from loopcast.formats.variant_alleles import is_structural, make_variants
from loopcast.interpret.background import (
    compute_percentiles,
    sample_background_pairs,
    sample_substitutions,
)
from loopcast.interpret.haplotype_batches import list_haplotype_footprints
from loopcast.interpret.loop_effects import LoopEffectScorer
from loopcast.motifs.site_changes import find_site_changing_edits
from loopcast.workflows.variants.pair_scorer import (
    PairVariantScorer,
    list_allele_footprints,
)
from loopcast.workflows.variants.scorer import Backgrounds

_HAPLOTYPES_PER_BATCH = 250
_BACKGROUND_SIZE = 500


@dataclass(eq=False)
class LoopVariantScorer(PairVariantScorer):
    """For a pair model with fixed windows: every variant is scored as a haplotype."""

    effects: LoopEffectScorer
    ranks_effects: bool
    structural_seconds = 0.1

    def score_alleles(self, alleles: pd.DataFrame, backgrounds: Backgrounds) -> pd.DataFrame:
        changes_site = self._find_site_changes(alleles)
        is_selected = changes_site.copy()
        is_selected[find_overlaps(list_allele_footprints(alleles), self._windows.drop_duplicates())[0]] = True
        alleles = alleles[is_selected]
        changes_site = changes_site[is_selected]
        haplotypes = [[variant] for variant in make_variants(alleles)]
        tables = [pd.DataFrame(columns=["haplotype"])]
        for start in range(0, len(haplotypes), _HAPLOTYPES_PER_BATCH):
            batch = slice(start, start + _HAPLOTYPES_PER_BATCH)
            table = self.effects.score_haplotypes(haplotypes[batch], changes_site[batch])
            tables.append(table.assign(haplotype=table["haplotype"] + start))
        table = self._add_loop_columns(pd.concat(tables[1:] or tables), haplotypes)
        is_ranked = (table["status"] == "scored") & ~is_structural(alleles)[
            table["haplotype"].to_numpy(np.int64)
        ]
        if self.ranks_effects and is_ranked.any():
            deltas = table["delta"].where(is_ranked).to_numpy(np.float64)
            table["percentile"] = compute_percentiles(deltas, self._random_deltas)
        return self._to_allele_rows(table, alleles.index)

    def score_haplotype(self, alleles: pd.DataFrame) -> pd.DataFrame:
        haplotypes = [make_variants(alleles)]
        table = pd.DataFrame()
        if len(alleles):
            table = self.effects.score_haplotypes(haplotypes, self._find_site_changes(alleles))
        return self._to_haplotype_rows(self._add_loop_columns(table, haplotypes))

    def _find_site_changes(self, alleles: pd.DataFrame) -> Mask:
        changes_site = is_structural(alleles)
        small = alleles[~changes_site]
        changes_site[~changes_site] = find_site_changing_edits(
            self.effects.site_models, self.reference, small
        )
        return changes_site

    def _add_loop_columns(self, table: pd.DataFrame, haplotypes: list[list[Variant]]) -> pd.DataFrame:
        if len(table):
            has_same_score = table["ref_score"] == table["alt_score"]
            is_blind = has_same_score & (table["ref_probability"] == table["alt_probability"])
            table = table.assign(task=PAIR_TASK, is_blind=is_blind)
        return self._add_derived_columns(table, list_haplotype_footprints(haplotypes))

    @cached_property
    def _random_deltas(self) -> Floats:
        if self.pairs.empty:
            return np.empty(0)
        pairs = self.pairs.loc[sample_background_pairs(self.pairs, _BACKGROUND_SIZE, self._seed)]
        samples = Samples.from_regions("pairs", pairs, self.reference)
        edited = sample_substitutions(samples, pairs["task"], True, _BACKGROUND_SIZE, self._seed)
        return self.effects.compute_substitution_deltas(edited)
