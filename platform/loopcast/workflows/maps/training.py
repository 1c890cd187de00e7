"""The `map` job: observed maps, then a fit for each model and fold, then held-out predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from loopcast.core.errors import ErrorCollector, InputError
from loopcast.core.genome import Genome
from loopcast.core.intervals import REGION_COLUMNS
from loopcast.core.motif import Motif
from loopcast.core.notes import Notes
from loopcast.core.reference import ReferenceData
from loopcast.core.regions import Region
from loopcast.core.splits import TEST
from loopcast.core.types import Floats, Mask
from loopcast.engine.base import Stage, Unit
from loopcast.evaluation.map_folds import make_map_folds, merge_adjacent_regions, sample_training_windows
from loopcast.evaluation.map_verdicts import MODEL_NAME
from loopcast.formats.coordinate_validation import validate_coordinates
from loopcast.formats.genome import open_genome
from loopcast.formats.motifs import read_motifs
from loopcast.formats.regions import read_regions
from loopcast.formats.signal_tracks import open_tracks
from loopcast.labels.contact_bands import ObservedMap, open_observed_map
from loopcast.models.contact_map.geometry import BandGeometry
from loopcast.motifs.selection import check_motif_widths, choose_motif
from loopcast.motifs.site_training import get_whole_chromosomes, sample_blocks
from loopcast.runs.map_run import StoredMap, load_map_model, write_training_regions
from loopcast.specs.maps import MapJob
from loopcast.workflows.maps import costs
from loopcast.workflows.maps.fitting import FINAL_FOLD, MapTrainer, list_model_variants
from loopcast.workflows.maps.inputs import read_excluded_regions, require_contacts, select_covered_chroms
from loopcast.workflows.maps.validation import (
    ObservedChromosome,
    group_chromosomes,
    store_observed_maps,
    summarize_map_run,
    write_validation_tables,
)
from loopcast.workflows.plan import Estimate, JobContext, JobKind

MIN_RESOLUTION = 2_000  # bp
MIN_DIAGONAL_COUNT = 5
MAX_DIAGONAL_COUNT = 2_001
_MIN_FOLD_BIN_COUNT = 10
_CHECKED_LENGTH = 60_000_000  # bp whose peaks are tested for the motif before the job starts
_CROSS_VALIDATION_SPLIT = "blocked"


@dataclass(frozen=True)
class MapPlan:
    """A validated `map` job. `observed` holds the training chromosomes and `test_chroms`."""

    spec: MapJob
    reference: ReferenceData
    motifs: Sequence[Motif]
    bound_sites: pd.DataFrame | None
    observed: ObservedMap
    excluded: pd.DataFrame
    test_chroms: Sequence[str]
    geometry: BandGeometry
    notes: Notes

    @property
    def lengths(self) -> dict[str, int]:
        return {chrom: self.reference.require_genome().lengths[chrom] for chrom in self.observed.replicates}

    def _list_fits(self) -> list[tuple[str, int]]:
        """Return the model name and the fold of each fit."""
        return [
            (name, fold)
            for name in list_model_variants(list(self.spec.track))
            for fold in (FINAL_FOLD, *range(self.spec.folds))
            if fold != FINAL_FOLD or name == MODEL_NAME or self.test_chroms
        ]

    def estimate(self) -> Estimate:
        return costs.estimate_training(
            self.lengths, self.geometry, len(self.spec.track), len(self._list_fits())
        )

    def check_resources(self) -> None:
        costs.require_worker_memory(self.estimate())

    def execute(self, context: JobContext) -> None:
        run = context.run
        resolution = self.geometry.resolution
        stored = StoredMap(
            run,
            resolution,
            self.geometry.diagonal_count,
            self.lengths,
            list(self.spec.track),
            list(self.lengths),
        )
        stored.create()
        run.write_lengths(self.reference.require_genome().lengths)
        chromosomes = store_observed_maps(context, stored, self.observed, self.spec.seed, self.notes)
        observed_bins = {
            chrom: _to_mask(chromosome.observed_ranges, stored.count_bins(chrom))
            for chrom, chromosome in chromosomes.items()
            if chrom not in self.test_chroms
        }
        bin_count = sum(int(is_observed.sum()) for is_observed in observed_bins.values())
        if bin_count < _MIN_FOLD_BIN_COUNT * self.spec.folds:
            raise InputError(
                f"The training chromosomes have {bin_count} bins with contacts, and {self.spec.folds} "
                f"folds need {_MIN_FOLD_BIN_COUNT * self.spec.folds}. Check --exclude, or try another "
                f"--resolution.{self.notes.format_lines()}"
            )
        write_training_regions(run, {chrom: stored.lengths[chrom] for chrom in observed_bins}, self.excluded)
        folds = make_map_folds(observed_bins, resolution, self.spec.folds)
        expected = _pool_expected(chromosomes, observed_bins)
        trainer = MapTrainer(stored, self.reference, self.motifs, self.bound_sites, expected, self.spec.seed)
        context.run_stage(Stage("Folds", "tune"), self._make_fit_units(trainer, folds, observed_bins))
        model = load_map_model(run)
        stored.write_distance_decay(model.distance_decay)
        if model.site_model.motif is None:
            self.notes.add("model has no motif, so its barriers have no orientation: none was given or found")
        self._evaluate(context, trainer, folds, chromosomes)

    def _make_fit_units(
        self, trainer: MapTrainer, folds: Sequence[Sequence[Region]], observed_bins: Mapping[str, Mask]
    ) -> list[Unit]:
        resolution = self.geometry.resolution
        max_bin_count = costs.get_max_training_bin_count(self.geometry)
        units = []
        for index, (name, fold) in enumerate(self._list_fits()):
            others = [region for other, regions in enumerate(folds) if other != fold for region in regions]
            regions = merge_adjacent_regions(others)
            windows = sample_training_windows(regions, observed_bins, resolution, max_bin_count)
            seconds = costs.estimate_fit_seconds(sum(r.end - r.start for r in regions), self.geometry)
            work = partial(trainer.fit, name, fold, regions, windows)
            config = {"model": name, "fold": fold}
            units.append(Unit(trainer.stored.run.markers, f"fit-{index}", work, seconds, config))
        return units

    def _evaluate(
        self,
        context: JobContext,
        trainer: MapTrainer,
        folds: Sequence[Sequence[Region]],
        chromosomes: Mapping[str, ObservedChromosome],
    ) -> None:
        stored = trainer.stored
        held_out: dict[str, list[tuple[int, Region]]] = {}
        for fold, regions in enumerate(folds):
            for region in regions:
                held_out.setdefault(region.chrom, []).append((fold, region))
        splits = {chrom: _CROSS_VALIDATION_SPLIT if chrom in held_out else TEST for chrom in chromosomes}
        for chrom in stored.lengths:
            held_out.setdefault(chrom, [(FINAL_FOLD, stored.get_whole_chromosome(chrom))])
        units = []
        for index, chroms in enumerate(group_chromosomes(stored, stored.lengths)):
            name = f"held-out-{index}"
            expected = {chrom: chromosomes[chrom].expected for chrom in chroms if chrom in chromosomes}
            work = partial(trainer.evaluate, {chrom: held_out[chrom] for chrom in chroms}, expected, name)
            length = sum(stored.lengths[chrom] for chrom in chroms)
            seconds = len(trainer.variants) * costs.estimate_validation_seconds(length, self.geometry)
            units.append(Unit(context.run.markers, name, work, seconds))
        results = context.gather(Stage("Held-out maps"), units)
        comparisons = {chrom: lists for result in results for chrom, lists in result.items()}
        write_validation_tables(stored, splits, comparisons, chromosomes)


def _to_mask(ranges: Sequence[Sequence[int]], size: int) -> Mask:
    mask = np.zeros(size, np.bool_)
    for start, end in ranges:
        mask[start:end] = True
    return mask


def _pool_expected(
    chromosomes: Mapping[str, ObservedChromosome], observed_bins: Mapping[str, Mask]
) -> Floats:
    """Average the training chromosomes' expected values, weighted by their pixels on each diagonal."""
    expected = np.array([chromosomes[chrom].expected for chrom in observed_bins])
    bin_counts = np.array([is_observed.sum() for is_observed in observed_bins.values()])
    weights = np.maximum(bin_counts[:, None] - np.arange(expected.shape[1]), 1) * (expected > 0)
    return np.asarray((expected * weights).sum(axis=0) / np.maximum(weights.sum(axis=0), 1))


def _make_geometry(resolution: int, max_distance: int, longest_length: int) -> BandGeometry:
    if resolution < MIN_RESOLUTION:
        raise InputError(
            f"The map's bins of {resolution:,} bp are under the minimum of {MIN_RESOLUTION:,} bp. "
            "Give --resolution a multiple of them."
        )
    diagonal_count = min(max_distance, longest_length) // resolution + 1
    if not MIN_DIAGONAL_COUNT <= diagonal_count <= MAX_DIAGONAL_COUNT:
        raise InputError(
            f"--max-distance, or the longest chromosome, spans {diagonal_count - 1:,} bins of "
            f"{resolution:,} bp, and must span {MIN_DIAGONAL_COUNT - 1} to {MAX_DIAGONAL_COUNT - 1:,}. "
            "Change --max-distance or --resolution."
        )
    return BandGeometry(resolution, diagonal_count)


def _read_bound_sites(location: str, genome: Genome, notes: Notes) -> pd.DataFrame:
    return validate_coordinates(read_regions(location, notes), genome, location, notes)[REGION_COLUMNS]


def _check_motif_enrichment(
    motifs: Sequence[Motif],
    reference: ReferenceData,
    bound_sites: pd.DataFrame | None,
    chroms: Sequence[str],
    notes: Notes,
) -> None:
    """Warn if there are peaks and none is enriched in `motifs`: peak files declare no build to check."""
    check_motif_widths(motifs)
    if motifs and (reference.tracks or bound_sites is not None):
        regions = sample_blocks(get_whole_chromosomes(reference.require_genome(), chroms), _CHECKED_LENGTH)
        if choose_motif(motifs, reference, regions, bound_sites).bound is None:
            reason = "peak files are not enriched in --motif: if one is of its factor, check the build"
            notes.add(reason, len(reference.tracks) + (bound_sites is not None), scope="warning")


def prepare_map_job(spec: MapJob) -> MapPlan:
    """Open and validate the inputs of a `map` job."""
    notes = Notes()
    genome = open_genome(spec.genome, notes)
    excluded = read_excluded_regions(spec.exclude, notes)
    with ErrorCollector() as errors:
        with errors.collect():
            observed = open_observed_map(
                spec.contacts,
                genome,
                excluded,
                notes,
                resolution=spec.resolution,
                normalization=spec.normalization,
            )
        with errors.collect():
            reference = ReferenceData(genome, open_tracks(spec.track, genome, notes))
        with errors.collect():
            motifs = read_motifs(spec.motif, notes) if spec.motif else []
        with errors.collect():
            bound_sites = _read_bound_sites(spec.sites, genome, notes) if spec.sites else None
    track_names = list(spec.track)
    named_chroms = [genome.names.require(name, genome.name) for name in spec.chrom]
    test_chroms = [genome.names.require(name, genome.name) for name in spec.test_chrom]
    require_contacts(observed, [*named_chroms, *test_chroms])
    reference.require_tracks(track_names, [*named_chroms, *test_chroms])
    chroms = named_chroms or select_covered_chroms(reference, track_names, list(observed.replicates), notes)
    training_chroms = set(chroms) - set(test_chroms)
    if not training_chroms:
        raise InputError(
            "--test-chrom leaves no chromosome to learn from. Give the genome and map of another."
        )
    geometry = _make_geometry(
        observed.resolution, spec.max_distance, max(map(genome.lengths.__getitem__, training_chroms))
    )
    _check_motif_enrichment(motifs, reference, bound_sites, sorted(training_chroms), notes)
    used_chroms = training_chroms.union(test_chroms)
    observed = observed.select_chroms([chrom for chrom in observed.replicates if chrom in used_chroms])
    return MapPlan(spec, reference, motifs, bound_sites, observed, excluded, test_chroms, geometry, notes)


JOB_KIND = JobKind(
    prepare=prepare_map_job,
    summarize=summarize_map_run,
    next_query="select * from map_metrics where {own}",
    next_steps=("scan {run} {genome}", "serve {genome}"),
)
