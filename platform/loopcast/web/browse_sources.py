"""The loaded models and observed contacts from which the Browse page's views are computed."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache

import pandas as pd

from loopcast.core.errors import InputError
from loopcast.core.genome import Genome
from loopcast.core.intervals import PAIR_COLUMNS, REGION_COLUMNS, order_left_first
from loopcast.core.notes import Notes
from loopcast.core.reference import ReferenceData
from loopcast.core.regions import Region
from loopcast.core.types import Floats
from loopcast.formats.contacts.open import list_resolutions
from loopcast.labels.contact_bands import ObservedMap, open_observed_map
from loopcast.models.contact_map.model import get_bin_range
from loopcast.runs.map_run import StoredMap, load_map_model, read_training_regions
from loopcast.runs.trained_run import TrainedRun
from loopcast.store.run import Run
from loopcast.web.browse_messages import RunSummary
from loopcast.web.model_cache import convert_verdicts
from loopcast.web.request_parsing import select_tracks
from loopcast.workflows.variants.preview import LoopPreviewer, MapPreviewer, open_variant_previewer

_MIN_DEFAULT_RESOLUTION = 10_000  # bp, of an observed map that is shown without a map run
_MAX_CACHED_BANDS = 4  # whole chromosomes
_MAX_OBSERVED_DISTANCE = 2_000_000  # bp


class MapSource:
    """A map run's model, with the server's genome and the tracks that the model reads."""

    def __init__(self, run: Run, server_reference: ReferenceData) -> None:
        self.reference = select_tracks(server_reference, load_map_model(run).track_names)
        previewer = open_variant_previewer(run, self.reference)
        assert isinstance(previewer, MapPreviewer)
        self.previewer = previewer
        self.model = previewer.effects.model
        self.site_models = [self.model.site_model]
        self.summary = _summarize_run(run, run.verdicts["model"].iloc[0])
        self._stored_map = StoredMap.open(run)
        genome = self.reference.require_genome()
        trained_lengths, _ = read_training_regions(run)
        self.training_chroms = {genome.names.find(chrom) for chrom in trained_lengths}
        self.has_other_build = _has_other_lengths(self._stored_map.lengths, genome)

    def read_observed_band(self, region: Region) -> Floats | None:
        """Read the run's own contacts, shape (bin_count, diagonal_count), if it has them for `region`."""
        chrom = self._stored_map.names.find(region.chrom)
        if chrom is None or chrom not in self._stored_map.observed_chroms or self.has_other_build:
            return None
        return self._stored_map.read_band(region._replace(chrom=chrom), "observed")


class LoopSource:
    """The first model of a pair run that learned from loops, and the run's called loops."""

    def __init__(self, run: Run, server_reference: ReferenceData) -> None:
        trained_run = TrainedRun(run)
        if trained_run.record.windows is None:
            raise InputError(f"{run.name!r} learned from neither a map nor loops. Use the Predict page.")
        predictor = trained_run.load_predictor()
        self.reference = select_tracks(server_reference, predictor.scorer.requirements.track_names)
        previewer = open_variant_previewer(run, self.reference)
        assert isinstance(previewer, LoopPreviewer)
        self.previewer = previewer
        self.site_models = self.previewer.site_models
        self.summary = _summarize_run(run, predictor.model.name)
        genome = self.reference.require_genome()
        self.training_chroms = set(genome.names.rename_table(trained_run.read_training_samples())["chrom1"])
        self.has_other_build = _has_other_lengths(run.read_lengths(), genome)
        positives = genome.names.rename_table(run.table("samples", PAIR_COLUMNS, label=1))
        self.called_loops = order_left_first(positives.head(0) if self.has_other_build else positives)


def load_source(run: Run, server_reference: ReferenceData) -> MapSource | LoopSource:
    """Load a map run, or a pair run that learned from loops. Any other run raises `InputError`."""
    source_class = MapSource if run.manifest.kind == "map" else LoopSource
    return source_class(run, server_reference)


def _summarize_run(run: Run, model_name: str) -> RunSummary:
    verdicts = convert_verdicts(run.table("verdicts", model=model_name))
    return RunSummary(run=run.name, model=model_name, verdict=verdicts[0] if verdicts else None)


def _has_other_lengths(lengths: Mapping[str, int], genome: Genome) -> bool:
    return any(
        length != genome.lengths[chrom]
        for name, length in lengths.items()
        if (chrom := genome.names.find(name))
    )


class ObservedContacts:
    """The replicates of --contacts. A chromosome is read and normalized when it is first viewed."""

    def __init__(self, locations: Sequence[str], genome: Genome, notes: Notes) -> None:
        self._locations = locations
        self._genome = genome
        self._read_chromosome = lru_cache(_MAX_CACHED_BANDS)(self._compute_chromosome_band)
        resolutions = sorted(list_resolutions(locations[0]))
        coarse_resolutions = [size for size in resolutions if size >= _MIN_DEFAULT_RESOLUTION]
        default_resolution = next(iter(coarse_resolutions or resolutions[-1:]), None)
        self.default_resolution = self._open_map(default_resolution, notes).resolution

    def read_band(self, region: Region, resolution: int) -> Floats | None:
        """Read ln(observed / expected), shape (bin_count, diagonal_count); None without such contacts."""
        band = self._read_chromosome(region.chrom, resolution)
        bins = get_bin_range(region, resolution)
        return None if band is None else band[bins.start : bins.stop]

    def _open_map(self, resolution: int | None, notes: Notes) -> ObservedMap:
        excluded = pd.DataFrame([], columns=REGION_COLUMNS)
        return open_observed_map(self._locations, self._genome, excluded, notes, resolution=resolution)

    def _compute_chromosome_band(self, chrom: str, resolution: int) -> Floats | None:
        observed_map = self._open_map(resolution, Notes())
        if chrom not in observed_map.replicates:
            return None
        bin_count = math.ceil(self._genome.lengths[chrom] / resolution)
        counts = observed_map.read_counts(chrom, bin_count, _MAX_OBSERVED_DISTANCE // resolution + 1, Notes())
        log_ratios, _ = counts.compute_log_ratios()
        return log_ratios
