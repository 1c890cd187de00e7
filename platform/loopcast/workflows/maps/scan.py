"""A scan of a map run: the predicted map of whole chromosomes, validated against contacts if given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import pandas as pd

from loopcast.core.chromosomes import ChromNames
from loopcast.core.errors import InputError
from loopcast.core.notes import Notes
from loopcast.core.reference import ReferenceData
from loopcast.core.regions import Region
from loopcast.core.splits import TEST
from loopcast.engine.base import Stage, Unit
from loopcast.evaluation.map_metrics import count_compared_diagonals
from loopcast.evaluation.map_verdicts import GC_CONTROL, MODEL_NAME
from loopcast.formats.genes import read_genes, read_named_regions
from loopcast.labels.contact_bands import ObservedMap, open_observed_map
from loopcast.models.contact_map.geometry import BandGeometry
from loopcast.models.contact_map.model import ContactMapModel
from loopcast.motifs.selection import check_peak_build
from loopcast.runs.map_run import (
    CHUNK_BIN_COUNT,
    GC_COLUMN,
    StoredMap,
    get_model_location,
    load_map_model,
    read_map_model,
    read_training_regions,
    write_map_model,
)
from loopcast.specs.analyses import ScanJob
from loopcast.store.run import Run
from loopcast.workflows.maps import costs
from loopcast.workflows.maps.inputs import read_excluded_regions, require_contacts, select_covered_chroms
from loopcast.workflows.maps.training import MIN_DIAGONAL_COUNT
from loopcast.workflows.maps.validation import (
    TRAINING_SPLIT,
    AgreementLists,
    compare_predictions,
    group_chromosomes,
    store_observed_maps,
    write_boundaries,
    write_validation_tables,
)
from loopcast.workflows.plan import Estimate, JobContext, partition_by_cost
from loopcast.workflows.scanning.map_partners import MAP_TASK, write_viewpoint_partners
from loopcast.workflows.scanning.plan import keep_covered_chromosomes, resolve_chromosomes

_UNIT_PIXEL_COUNT = 1_000_000
_MAX_UNIT_LENGTH = 64_000_000  # bp
_UNUSED_OPTIONS = (
    "task",
    "model",
    "locus",
    "sites",
    "labels",
    "loops",
    "fdr",
    "min_count",
    "min_probability",
)


def predict_regions(stored: StoredMap, reference: ReferenceData, regions: Sequence[Region]) -> None:
    """Write the predicted band and the signals of `regions`, each of which starts at a chunk's first row."""
    model = load_map_model(stored.run)
    for region in regions:
        band, inputs = model.predict_region(region, reference, stored.diagonal_count)
        stored.write_band(region, "predicted", band)
        stored.write_band(region, "signals", model.compute_bin_signals(inputs))


def _summarize_chromosomes(
    stored: StoredMap,
    chroms: Sequence[str],
    expected: Mapping[str, list[float]],
    part: str,
    genes: pd.DataFrame | None,
) -> dict[str, AgreementLists]:
    """Write the boundaries of `chroms`, and compare those in `expected` with their observed maps."""
    write_boundaries(stored, chroms, part, genes)
    model, gc_control = read_map_model(get_model_location(stored.run))
    near_count = min(count_compared_diagonals(stored.resolution), stored.diagonal_count)
    comparisons = {}
    for chrom, chrom_expected in expected.items():
        region = stored.get_whole_chromosome(chrom)
        gc_fractions = stored.read_band(region, "signals")[:, GC_COLUMN]
        predictions = {
            MODEL_NAME: stored.read_band(region),
            GC_CONTROL: gc_control.predict(gc_fractions, model.geometry, near_count),
        }
        comparisons[chrom] = compare_predictions(stored, chrom, predictions, chrom_expected)
    return comparisons


@dataclass(frozen=True)
class MapScanPlan:
    """A validated scan of the map run `source`. `geometry` has the scan's own diagonal count."""

    spec: ScanJob
    source: Run
    model: ContactMapModel
    reference: ReferenceData
    lengths: Mapping[str, int]
    geometry: BandGeometry
    observed: ObservedMap | None
    notes: Notes
    viewpoints: pd.DataFrame | None
    genes: pd.DataFrame | None

    @property
    def sources(self) -> list[Run]:
        return [self.source]

    def _partition_regions(self) -> list[list[Region]]:
        """Return each unit's regions. They are whole chunks, so units never write to the same one."""
        resolution = self.geometry.resolution
        bin_count = min(_UNIT_PIXEL_COUNT // self.geometry.diagonal_count, _MAX_UNIT_LENGTH // resolution)
        step = max(bin_count // CHUNK_BIN_COUNT, 1) * CHUNK_BIN_COUNT * resolution
        regions = [
            Region(chrom, start, min(start + step, length))
            for chrom, length in self.lengths.items()
            for start in range(0, length, step)
        ]
        overhead = 2 * self.model.context_length
        return partition_by_cost(regions, lambda region: region.end - region.start + overhead, step)

    def estimate(self) -> Estimate:
        unit_count = len(self._partition_regions())
        return costs.estimate_scan(self.lengths, self.geometry, unit_count, self.observed is not None)

    def check_resources(self) -> None:
        costs.require_worker_memory(self.estimate())

    def execute(self, context: JobContext) -> None:
        run = context.run
        stored = StoredMap(
            run,
            self.geometry.resolution,
            self.geometry.diagonal_count,
            self.lengths,
            self.model.track_names,
            list(self.observed.replicates) if self.observed else [],
        )
        stored.create()
        stored.write_distance_decay(self.model.distance_decay)
        run.write_lengths(self.reference.require_genome().lengths)
        write_map_model(get_model_location(run), *read_map_model(get_model_location(self.source)))
        units = [
            Unit(
                run.markers,
                f"predicted-{index}",
                partial(predict_regions, stored, self.reference, regions),
                costs.estimate_prediction_seconds(sum(r.end - r.start for r in regions), self.geometry),
            )
            for index, regions in enumerate(self._partition_regions())
        ]
        context.run_stage(Stage("Predicted maps"), units)
        self._write_partners(context, stored)
        self._summarize(context, stored)

    def _write_partners(self, context: JobContext, stored: StoredMap) -> None:
        if self.viewpoints is None:
            return
        units = []
        for index, chroms in enumerate(group_chromosomes(stored, self.lengths)):
            viewpoints = self.viewpoints[self.viewpoints["chrom"].isin(chroms)]
            work = partial(write_viewpoint_partners, stored, viewpoints, self.genes, f"{index:05}")
            units.append(Unit(context.run.markers, f"partners-{index}", work))
        context.run_stage(Stage("Partners"), units)
        context.run.write_table("tasks", pd.DataFrame({"task": [MAP_TASK]}))

    def _summarize(self, context: JobContext, stored: StoredMap) -> None:
        chromosomes = {}
        if self.observed is not None:
            chromosomes = store_observed_maps(context, stored, self.observed, self.spec.seed, self.notes)
        units = []
        for index, chroms in enumerate(group_chromosomes(stored, self.lengths)):
            name = f"summary-{index}"
            expected = {chrom: chromosomes[chrom].expected for chrom in chroms if chrom in chromosomes}
            seconds = costs.estimate_comparison_seconds(
                sum(map(self.lengths.__getitem__, chroms)), self.geometry
            )
            work = partial(_summarize_chromosomes, stored, chroms, expected, name, self.genes)
            units.append(Unit(context.run.markers, name, work, seconds))
        results = context.gather(Stage("Boundaries and metrics" if chromosomes else "Boundaries"), units)
        if not chromosomes:
            return
        trained_names = ChromNames(read_training_regions(self.source)[0])
        splits = {chrom: TRAINING_SPLIT if trained_names.find(chrom) else TEST for chrom in chromosomes}
        self.notes.add(
            f"chromosomes have no verdict (split {TRAINING_SPLIT}): the model learned from them",
            list(splits.values()).count(TRAINING_SPLIT),
        )
        comparisons = {chrom: lists for result in results for chrom, lists in result.items()}
        write_validation_tables(stored, splits, comparisons, chromosomes)


def _make_geometry(spec: ScanJob, model: ContactMapModel) -> BandGeometry:
    resolution = model.resolution
    if spec.resolution not in (None, resolution):
        raise InputError(
            f"The run {spec.run!r} predicts bins of {resolution:,} bp, not {spec.resolution:,}. Leave out "
            "--resolution; an export to .mcool has coarser ones."
        )
    diagonal_count = spec.max_distance // resolution + 1 if spec.max_distance else model.diagonal_count
    if not MIN_DIAGONAL_COUNT <= diagonal_count <= model.diagonal_count:
        raise InputError(
            f"--max-distance must be from {(MIN_DIAGONAL_COUNT - 1) * resolution:,} bp to the "
            f"{(model.diagonal_count - 1) * resolution:,} bp that the run {spec.run!r} was trained for."
        )
    return BandGeometry(resolution, diagonal_count)


def plan_map_scan(spec: ScanJob, run: Run, reference: ReferenceData, notes: Notes) -> MapScanPlan:
    """Validate a scan of the map run `run`, on the genome and tracks of `reference`."""
    try:
        spec.reject_options(_UNUSED_OPTIONS, "with a map run")
    except ValueError as error:
        raise InputError(str(error)) from None
    model = load_map_model(run)
    geometry = _make_geometry(spec, model)
    genome = reference.require_genome()
    if spec.chrom and "all" not in spec.chrom:
        chroms = resolve_chromosomes(spec.chrom, genome)
        reference.require_tracks(model.track_names, chroms)
    else:
        chroms = [
            chrom
            for chrom, length in genome.lengths.items()
            if length >= MIN_DIAGONAL_COUNT * model.resolution
        ]
        notes.add(
            f"chromosomes skipped: shorter than {MIN_DIAGONAL_COUNT} bins", len(genome.lengths) - len(chroms)
        )
        if not chroms:
            raise InputError(
                f"No chromosome of {genome.name} spans {MIN_DIAGONAL_COUNT} bins of {model.resolution:,} bp."
            )
        chroms = select_covered_chroms(reference, model.track_names, chroms, notes)
    viewpoints = read_named_regions(spec.viewpoints, genome, notes) if spec.viewpoints else None
    if viewpoints is not None:
        chroms = keep_covered_chromosomes(chroms, set(viewpoints["chrom"].unique()), "--viewpoints", notes)
    genes = read_genes(spec.genes, genome, notes) if spec.genes else None
    check_peak_build(model.site_model, reference, chroms)
    observed = None
    if spec.contacts:
        excluded = (
            read_excluded_regions(spec.exclude, notes) if spec.exclude else read_training_regions(run)[1]
        )
        observed = open_observed_map(
            spec.contacts,
            genome,
            excluded,
            notes,
            resolution=model.resolution,
            normalization=spec.normalization,
        )
        validated_chroms = [chrom for chrom in chroms if chrom in observed.replicates]
        if not validated_chroms:
            require_contacts(observed, chroms)
        observed = observed.select_chroms(validated_chroms)
        if not spec.exclude:
            reason = f"regions left out of validation, as by the --exclude of the run {run.name!r}"
            notes.add(reason, observed.excluded["chrom"].isin(validated_chroms).sum())
    lengths = {chrom: genome.lengths[chrom] for chrom in chroms}
    return MapScanPlan(spec, run, model, reference, lengths, geometry, observed, notes, viewpoints, genes)
