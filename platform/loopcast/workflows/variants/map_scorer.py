"""The rows of `variants` for a map run: one for each allele, ranked against random variants like it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from loopcast.core.edits import MIN_STRUCTURAL_LENGTH, Variant
from loopcast.core.haplotypes import HaplotypeData
from loopcast.core.reference import ReferenceData
from loopcast.core.types import Floats
from loopcast.formats.variant_alleles import compute_variant_lengths, is_structural, make_variants
from loopcast.interpret.background import compute_percentiles, make_generator
from loopcast.interpret.map_alignment import AlignedMaps
from loopcast.interpret.map_effects import MapChange, MapEffectScorer
from loopcast.interpret.map_genes import GeneChanges, find_deleted_genes, find_gene_changes
from loopcast.interpret.random_variants import (
    draw_known_positions,
    draw_small_edits,
    make_structural_variants,
)
from loopcast.motifs.selection import check_peak_build
from loopcast.motifs.site_changes import find_site_changing_edits
from loopcast.runs.map_run import load_map_model
from loopcast.store.run import Run
from loopcast.workflows.variants.scorer import Backgrounds, VariantScorer

STRUCTURAL_BACKGROUND_SIZE = 50
SMALL_BACKGROUND_SIZE = 5_000
_SIZE_CLASSES_PER_DECADE = 2
_NO_GENES = pd.DataFrame(columns=["chrom", "start", "end", "name"])


@dataclass(frozen=True, eq=False)
class MapRequest:
    """A request on a map run or its scan. It can be pickled."""

    run: Run
    reference: ReferenceData
    genes: pd.DataFrame | None

    def load_scorer(self) -> MapVariantScorer:
        """Load the model, and check the names and the build of the reference's tracks."""
        model = load_map_model(self.run)
        self.reference.require_tracks(model.track_names)
        check_peak_build(model.site_model, self.reference, list(self.reference.require_genome().lengths))
        return MapVariantScorer(
            MapEffectScorer(model, self.reference), self.genes, self.run.manifest.spec["seed"]
        )


@dataclass(eq=False)
class MapVariantScorer(VariantScorer):
    """Structural variants are always scored, and small ones if they change a site."""

    effects: MapEffectScorer
    genes: pd.DataFrame | None
    seed: int
    structural_seconds = 0.02

    @property
    def allele_result_types(self) -> Mapping[str, str]:
        gene_types = dict.fromkeys(() if self.genes is None else GeneChanges._fields, "str")
        return dict.fromkeys([*MapChange._fields, "percentile"], "float64") | {"status": "str"} | gene_types

    def score_alleles(self, alleles: pd.DataFrame, backgrounds: Backgrounds) -> pd.DataFrame:
        has_tracks = alleles["chrom"].isin(self._covered_chroms)
        is_selected = is_structural(alleles) & has_tracks.to_numpy()
        is_small = ~is_selected & has_tracks.to_numpy()
        is_selected[is_small] = find_site_changing_edits(
            self.effects.site_models, self.effects.reference, alleles[is_small]
        )
        selected = alleles[is_selected]
        rows = []
        for variant in make_variants(selected):
            haplotype = self.effects.build_haplotype([variant])
            rows.append(
                self._describe_windows(
                    self.effects.align_edits(haplotype), self._find_deleted_genes(haplotype)
                )
            )
        table = pd.DataFrame(rows, selected.index, list(self.allele_result_types))
        for key, positions in selected.groupby(_get_background_keys(selected)).indices.items():
            if key in backgrounds:
                percentiles = compute_percentiles(
                    table["map_mse"].to_numpy()[positions], np.array(backgrounds[key])
                )
                table.loc[table.index[positions], "percentile"] = percentiles
        uncovered = table.reindex(alleles.index[~has_tracks]).assign(status="empty-track")
        return pd.concat([table, uncovered]) if len(uncovered) else table

    def score_haplotype(self, alleles: pd.DataFrame) -> pd.DataFrame:
        haplotype = self.effects.build_haplotype(
            make_variants(alleles[alleles["chrom"].isin(self._covered_chroms)])
        )
        deleted_genes = self._find_deleted_genes(haplotype)
        half_bin = self.effects.model.resolution // 2
        rows = []
        for window in self.effects.align_tiles(haplotype):
            chrom, first_centre, last_centre = window.reference_span
            span = {"chrom": chrom, "start": max(first_centre - half_bin, 0), "end": last_centre + half_bin}
            is_inside = (deleted_genes["start"] < span["end"]) & (deleted_genes["end"] > span["start"])
            rows.append(
                span
                | self._describe_windows(
                    [window], deleted_genes[is_inside & (deleted_genes["chrom"] == chrom)]
                )
            )
        types = {"chrom": "str", "start": "int64", "end": "int64", **self.allele_result_types}
        return pd.DataFrame(rows, columns=list(types)).astype(types).drop(columns="percentile")

    def list_background_keys(self, alleles: pd.DataFrame) -> set[str]:
        return set(_get_background_keys(alleles).unique())

    def compute_background(self, key: str) -> list[float]:
        variant_type, _, length_text = key.rpartition("-")
        length = int(length_text)
        genome = self.effects.reference.require_genome()
        if length >= MIN_STRUCTURAL_LENGTH and variant_type != "MNV":
            # Every class uses the same positions, so their reference maps are predicted once.
            positions = self._background_positions[: 2 * STRUCTURAL_BACKGROUND_SIZE]
            values = self._compute_mse(make_structural_variants(genome, positions, variant_type, length))
            return list(values[np.isfinite(values)].tolist())
        count = SMALL_BACKGROUND_SIZE if length < MIN_STRUCTURAL_LENGTH else STRUCTURAL_BACKGROUND_SIZE
        edits = draw_small_edits(
            genome, self._background_positions[:count], variant_type, length, make_generator(self.seed, key)
        )
        changes_site = find_site_changing_edits(self.effects.site_models, self.effects.reference, edits)
        values = self._compute_mse(make_variants(edits[changes_site]))
        return [*values[np.isfinite(values)].tolist(), *[0.0] * int((~changes_site).sum())]

    @cached_property
    def _covered_chroms(self) -> list[str]:
        """The chromosomes on which no track is empty."""
        reference = self.effects.reference
        chroms = list(reference.require_genome().lengths)
        empty = {chrom for name in reference.tracks for chrom in reference.find_empty_chroms(name, chroms)}
        return [chrom for chrom in chroms if chrom not in empty]

    @cached_property
    def _background_positions(self) -> pd.DataFrame:
        genome = self.effects.reference.require_genome()
        return draw_known_positions(
            genome, self._covered_chroms, SMALL_BACKGROUND_SIZE, make_generator(self.seed, "positions")
        )

    def _compute_mse(self, variants: Sequence[Variant]) -> Floats:
        effects = self.effects
        return np.array(
            [
                effects.measure_change(effects.align_edits(effects.build_haplotype([v]))).map_mse
                for v in variants
            ]
        )

    def _find_deleted_genes(self, haplotype: HaplotypeData) -> pd.DataFrame:
        if self.genes is None:
            return _NO_GENES
        return find_deleted_genes(haplotype.genome, self.genes)

    def _describe_windows(
        self, windows: Sequence[AlignedMaps], deleted_genes: pd.DataFrame
    ) -> dict[str, object]:
        change = self.effects.measure_change(windows)
        row = change._asdict() | {"status": "unscorable" if np.isnan(change.map_mse) else "scored"}
        if self.genes is not None:
            row |= find_gene_changes(
                self.effects.reader, windows, self.genes, deleted_genes["name"].tolist()
            )._asdict()
        return row


def _get_background_keys(alleles: pd.DataFrame) -> pd.Series:
    """Each allele's type and the central length of its size class, such as `DEL-316`."""
    lengths = compute_variant_lengths(alleles).fillna(MIN_STRUCTURAL_LENGTH).to_numpy(np.float64)
    classes = np.round(np.log10(np.maximum(lengths, 1)) * _SIZE_CLASSES_PER_DECADE)
    central_lengths = np.round(10 ** (classes / _SIZE_CLASSES_PER_DECADE)).astype(np.int64)
    central_lengths = np.where(is_structural(alleles), np.maximum(central_lengths, 100), central_lengths)
    is_unknown = (alleles["variant_type"] == "INS") & (alleles["inserted"].str.strip("N") == "")
    types = alleles["variant_type"].replace("INDEL", "DEL").mask(is_unknown, "INS-N")
    return types + "-" + pd.Series(central_lengths, alleles.index).astype("str")
