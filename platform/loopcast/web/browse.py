"""Computation of one view of the Browse page."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from loopcast.core.errors import InputError, LoopcastError
from loopcast.core.genome import Genome
from loopcast.core.intervals import PAIR_COLUMNS, REGION_COLUMNS
from loopcast.core.regions import Region
from loopcast.core.types import Floats
from loopcast.formats.variant_alleles import make_variants
from loopcast.formats.variants import parse_typed_variant
from loopcast.interpret.haplotype_batches import HaplotypeBatch, list_footprints, select_motif_models
from loopcast.interpret.pair_changes import classify_effects
from loopcast.report.formatting import format_number
from loopcast.specs.models import format_suggestion
from loopcast.web import browse_layers as layers
from loopcast.web.browse_messages import Allele, Band, Interval, LoopChange, View
from loopcast.web.browse_sources import LoopSource, MapSource, load_source
from loopcast.web.error_responses import remove_paths
from loopcast.web.field_errors import NO_GENOME_MESSAGE, FieldError, annotate_field_errors
from loopcast.web.pasted_text import is_region_text, parse_genome_region
from loopcast.web.site import Site

_DEFAULT_WIDTH = 2_000_000  # bp
_MIN_WIDTH = 10_000  # bp; a shorter region is shown at the centre of a default view
_MAX_MAP_BIN_COUNT = 2_000  # across a view


def compute_view(site: Site, run_names: Sequence[str], region_text: str, variant_text: str) -> View:
    """Predict one region. The loaded models are not thread-safe, so calls must not overlap.

    Parameters
    ----------
    run_names : at most one map run and one loop run
    region_text : a region, a chromosome or a gene's name; if empty, the view is centred on the variant
    variant_text : one variant, or empty
    """
    genome = site.reference.genome
    if genome is None:
        raise InputError(NO_GENOME_MESSAGE)
    with annotate_field_errors("run"):
        sources = [site.models.get_or_load(name, load_source, site.reference) for name in run_names]
    if len(set(map(type, sources))) < len(sources):
        raise FieldError("Give at most one map run and one loop run.", "run")
    map_source = next((source for source in sources if isinstance(source, MapSource)), None)
    loop_source = next((source for source in sources if isinstance(source, LoopSource)), None)
    max_width = site.limits.view_bases
    if map_source:
        max_width = min(max_width, _MAX_MAP_BIN_COUNT * map_source.model.resolution)

    variant = None
    variant_regions = []
    if variant_text.strip():
        with annotate_field_errors("variant"):
            variant = parse_typed_variant(variant_text, genome)
        footprints = list_footprints(make_variants(variant))[REGION_COLUMNS]
        variant_regions = [Region(*row) for row in footprints.itertuples(index=False)]
        typed_chrom = variant["chrom"].iloc[0]  # a breakend also has a region at its mate
        variant_regions.sort(key=lambda region: region.chrom != typed_chrom)
    with annotate_field_errors("region"):
        if not region_text.strip() and variant is None:
            region_text = _choose_default_chrom(sources, genome)
        region = _resolve_region(region_text.strip(), variant_regions, genome, site.genes, max_width)
        for source in sources:
            source.reference.require_tracks(list(source.reference.tracks), [region.chrom])
    builder = _ViewBuilder(site, sources, map_source, loop_source, region, variant, variant_regions)
    return builder.build_view(max_width)


def _choose_default_chrom(sources: Sequence[MapSource | LoopSource], genome: Genome) -> str:
    """Choose the first chromosome that a run learned from, or else the genome's first."""
    training_chroms = {chrom for source in sources for chrom in source.training_chroms}
    return min(genome.lengths, key=lambda chrom: chrom not in training_chroms)


def _resolve_region(
    text: str, variant_regions: list[Region], genome: Genome, genes: pd.DataFrame | None, max_width: int
) -> Region:
    if is_region_text(text):
        target = parse_genome_region(text, genome)
        target = target._replace(end=min(target.end, genome.lengths[target.chrom]))
        width = target.end - target.start
        if width > max_width:
            raise InputError(f"The region spans {width:,} bp, and the limit is {max_width:,}. Narrow it.")
        if width >= _MIN_WIDTH:
            return target
    elif not text:
        target = variant_regions[0]
        if target.end - target.start > max_width // 2:
            target = target._replace(end=target.start)  # show its left breakpoint
    elif chrom := genome.names.find(text):
        middle = genome.lengths[chrom] // 2
        target = Region(chrom, middle, middle)
    else:
        target = _find_gene(text, genes)
    chrom_length = genome.lengths[target.chrom]
    width = min(max(_DEFAULT_WIDTH, 2 * (target.end - target.start)), max_width, chrom_length)
    start = min(max((target.start + target.end - width) // 2, 0), chrom_length - width)
    return Region(target.chrom, start, start + width)


def _find_gene(name: str, genes: pd.DataFrame | None) -> Region:
    """Return the first row of the gene `name`, ignoring case."""
    remedy = "Write a region as chr7:115,847,372-117,857,098"
    if genes is None:
        raise InputError(f"{name!r} is not a region. {remedy}, or start the server with --genes FILE.")
    upper_names = genes["name"].str.upper()
    matches = genes[upper_names == name.upper()]
    if matches.empty:
        suggestion = format_suggestion(name.upper()[:100], upper_names.tolist())
        raise InputError(
            f"The server's genome has no gene {name!r}.{suggestion} {remedy}, or check the name."
        )
    return Region(*matches[REGION_COLUMNS].iloc[0])


@dataclass
class _ViewBuilder:
    site: Site
    sources: Sequence[MapSource | LoopSource]
    map_source: MapSource | None
    loop_source: LoopSource | None
    region: Region
    variant: pd.DataFrame | None
    variant_regions: list[Region]

    def __post_init__(self) -> None:
        self.notes: list[str] = []
        self.reference_allele = Allele()
        self.alternative_allele = Allele()
        self.chrom_length = self.site.reference.require_genome().lengths[self.region.chrom]
        # Contacts up to half the view's width are drawn, and their midpoints reach the view's edges.
        self.max_distance = (self.region.end - self.region.start) // 2
        self.padded_region = Region(
            self.region.chrom,
            max(self.region.start - self.max_distance // 2, 0),
            min(self.region.end + self.max_distance // 2, self.chrom_length),
        )

    def build_view(self, max_width: int) -> View:
        loop_changes = None
        called_loops = []
        if self.map_source:
            self._add_maps(self.map_source)
        if self.loop_source:
            loop_changes = self._add_loops(self.loop_source)
            loops = layers.select_visible_loops(self.loop_source.called_loops, self.padded_region)
            called_loops = layers.make_loops(loops)
        if self.sources:
            self._add_sites(self.loop_source or self.sources[0])
        observed_map = self._read_observed_map()
        self._add_training_notes()
        genes = self.site.genes
        return View(
            region=Interval(**self.region._asdict()),
            chrom_length=self.chrom_length,
            max_width=max_width,
            runs=[source.summary for source in self.sources],
            reference=self.reference_allele,
            alternative=None if self.variant is None else self.alternative_allele,
            variant_regions=[Interval(**region._asdict()) for region in self.variant_regions],
            loop_changes=loop_changes,
            observed_map=observed_map,
            called_loops=called_loops,
            tracks=layers.make_tracks(self.site.reference, self.padded_region),
            genes=None if genes is None else layers.make_genes(genes, self.padded_region),
            notes=self.notes,
        )

    def _count_diagonals(self, resolution: int) -> int:
        return max(math.ceil(self.max_distance / resolution), 2) + 1

    def _make_band(self, values: Floats, resolution: int) -> Band:
        return layers.make_band(values, self.padded_region, resolution, self._count_diagonals(resolution))

    def _add_maps(self, source: MapSource) -> None:
        resolution = source.model.resolution
        if self.variant is None:
            diagonal_count = min(self._count_diagonals(resolution), source.model.diagonal_count)
            band = source.model.predict_band(self.padded_region, source.reference, diagonal_count)
            self.reference_allele.map = self._make_band(band, resolution)
            return
        preview = source.previewer.preview(self.variant, self.padded_region)
        self.reference_allele.map = self._make_band(preview.reference_band, resolution)
        self.alternative_allele.map = self._make_band(preview.alternative_band, resolution)
        change = preview.change
        self.notes.append(
            f"Near the variant, the map's mean squared change is {format_number(change.map_mse, '.2g')}, and "
            f"insulation changes by {format_number(change.insulation_change, '+.2f')} (positive is weaker)."
        )

    def _add_loops(self, source: LoopSource) -> list[LoopChange] | None:
        """Set each allele's loops. Return the variant's changes, the largest first."""
        candidates = source.previewer.predict_loops(self.padded_region)
        loops = layers.select_probable_loops(layers.select_visible_loops(candidates, self.region))
        if self.variant is None:
            self.reference_allele.loops = layers.make_loops(loops)
            return None
        affected = source.previewer.compare_alleles(self.variant, loops)
        unaffected = loops.assign(ref_probability=loops["probability"], alt_probability=loops["probability"])
        table = pd.concat([layers.select_visible_loops(affected, self.region), unaffected], ignore_index=True)
        table = table.drop_duplicates(PAIR_COLUMNS).dropna(subset=["ref_probability", "alt_probability"])
        ref_loops = table.assign(probability=table["ref_probability"])
        alt_loops = table.assign(probability=table["alt_probability"])
        self.reference_allele.loops = layers.make_loops(layers.select_probable_loops(ref_loops))
        self.alternative_allele.loops = layers.make_loops(layers.select_probable_loops(alt_loops))
        effects = classify_effects(table["ref_probability"].to_numpy(), table["alt_probability"].to_numpy())
        changes = ref_loops.assign(effect=effects, change=table["alt_probability"] - table["ref_probability"])
        changes = changes[changes["effect"] != "unchanged"].sort_values("change", key=abs, ascending=False)
        return [
            LoopChange(loop=loop, alt_probability=row.alt_probability, effect=row.effect)
            for loop, row in zip(layers.make_loops(changes), changes.itertuples(), strict=True)
        ]

    def _add_sites(self, source: MapSource | LoopSource) -> None:
        sites = layers.make_sites(source.site_models, source.reference, self.padded_region)
        self.reference_allele.sites = sites
        self.alternative_allele.sites = sites
        if any(region.chrom == self.region.chrom for region in self.variant_regions):
            motif_models = select_motif_models(source.site_models)
            batch = HaplotypeBatch.from_variants(
                source.reference, [make_variants(self.variant)], motif_models
            )
            self.alternative_allele.sites = layers.make_sites(
                source.site_models, batch.data, self.padded_region
            )

    def _read_observed_map(self) -> Band | None:
        contacts = self.site.contacts
        resolution = self.map_source.model.resolution if self.map_source else None
        band = None
        if contacts is not None:
            resolution = resolution or contacts.default_resolution
            try:
                band = contacts.read_band(self.padded_region, resolution)
            except LoopcastError as error:  # the prediction is useful without the observed map
                self.notes.append(remove_paths(str(error), self.site.store.directory.url))
        elif self.map_source:
            band = self.map_source.read_observed_band(self.padded_region)
            if band is not None:
                self.notes.append(f"The observed map is that of the run {self.map_source.summary.run}.")
        return None if band is None or resolution is None else self._make_band(band, resolution)

    def _add_training_notes(self) -> None:
        for source in self.sources:
            run_name = source.summary.run
            if source.has_other_build:
                self.notes.append(f"{run_name} learned from a genome with other chromosome lengths.")
            elif self.region.chrom in source.training_chroms:
                self.notes.append(
                    f"{run_name} learned from {self.region.chrom}, so it may fit better here than elsewhere."
                )
