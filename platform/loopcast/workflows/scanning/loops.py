"""The plan of a pair run's scan: pairs of motif hits or of peaks, ranked by their odds of being a loop."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from loopcast.core.errors import ErrorCollector, InputError
from loopcast.core.notes import Notes
from loopcast.core.reference import ReferenceData
from loopcast.core.samples import PAIR_TASK
from loopcast.engine.base import Stage, Unit
from loopcast.formats.genes import read_genes, read_named_regions
from loopcast.formats.sites import read_sites
from loopcast.labels.pairs.candidates import SCAN_DISTANCE
from loopcast.labels.pairs.sites import HIT_SPACING
from loopcast.labels.pairs.windows import AnchorWindows
from loopcast.models.base import CandidateSiteFinder, Scorer
from loopcast.models.fast_paths import SupportsSiteModel
from loopcast.motifs.selection import check_peak_build
from loopcast.runs.sample_splits import open_stored_sequences, read_columns
from loopcast.runs.trained_run import TrainedRun
from loopcast.specs.analyses import ScanJob
from loopcast.workflows.plan import Estimate, JobContext
from loopcast.workflows.scanning.loop_candidates import PAIRS_PER_PART, CandidateSearch, write_candidate_parts
from loopcast.workflows.scanning.loop_scores import PartResult, score_candidate_part
from loopcast.workflows.scanning.loop_validation import CalledLoops, write_loop_verdicts
from loopcast.workflows.scanning.plan import (
    WORKER_BYTES,
    ScanPlan,
    group_chromosomes,
    keep_covered_chromosomes,
    resolve_chromosomes,
)
from loopcast.workflows.scanning.scorers import Scorers
from loopcast.workflows.scanning.tables import SCORE_ROW_BYTES
from loopcast.workflows.scanning.validation import check_scan_genome, get_training_regions, read_called_loops

_SEARCH_LENGTH = 20_000_000  # bp; shorter chromosomes share a unit
_DENSITY_SAMPLE_COUNT = 12
_DENSITY_SAMPLE_LENGTH = 1_000_000  # bp
_SECONDS_PER_PAIR = 1.5e-5
_SECONDS_PER_SITE_PAIR = 2.5e-6  # for a model that reads its own sites, and not each window's bases
_SECONDS_PER_BASE = 2.2e-8
_BYTES_PER_PAIR = 1_000  # while its part is scored
_BYTES_PER_SITE_PAIR = 600
_SKETCH_BYTES_PER_PAIR = 15
_STORED_FRACTION = 0.15  # of the candidates, at the default --min-probability
_STORED_FRACTION_WITH_TRACKS = 0.25  # of their fewer candidates


@dataclass(frozen=True)
class PairScanPlan(ScanPlan):
    """A loop scan. `called_loops` is None unless it is validated, and `genes` unless it is annotated."""

    searches: Sequence[CandidateSearch]
    genes: pd.DataFrame | None
    called_loops: CalledLoops | None

    def estimate(self) -> Estimate:
        scorer = self.scorers.trained_run.load_predictor(self.scorers.models[0]).scorer
        site_density = self._estimate_site_density(scorer)
        pair_counts = [_estimate_pair_count(search, site_density) for search in self.searches]
        pair_count = sum(pair_counts)
        score_count = pair_count * len(self.scorers.models)
        base_count = sum(sum(search.lengths.values()) for search in self.searches)
        unit_count = sum(1 + math.ceil(count / PAIRS_PER_PART) for count in pair_counts)
        reads_sites = isinstance(scorer, CandidateSiteFinder)
        pair_bytes = _BYTES_PER_SITE_PAIR if reads_sites else _BYTES_PER_PAIR
        peak_bytes = pair_bytes * min(max(pair_counts), PAIRS_PER_PART)
        if self.spec.validated:
            unit_count += 1
            peak_bytes = max(peak_bytes, _SKETCH_BYTES_PER_PAIR * pair_count)
        stored_fraction = _STORED_FRACTION_WITH_TRACKS if self.spec.track else _STORED_FRACTION
        if not self.spec.min_probability:
            stored_fraction = 1
        pair_seconds = _SECONDS_PER_SITE_PAIR if reads_sites else _SECONDS_PER_PAIR
        return Estimate(
            tasks=1,
            samples=pair_count,
            units=unit_count,
            memory=WORKER_BYTES + peak_bytes,
            storage=int(score_count * stored_fraction * SCORE_ROW_BYTES),
            cpu_seconds=base_count * _SECONDS_PER_BASE + score_count * pair_seconds,
        )

    def _estimate_site_density(self, scorer: Scorer) -> float:
        """Return sites per bp: for a model's own sites, the root mean square over evenly spaced samples."""
        if self.spec.sites or not isinstance(scorer, CandidateSiteFinder):
            return 1 / HIT_SPACING
        lengths = (item for search in self.searches for item in search.lengths.items())
        chrom, length = max(lengths, key=lambda item: item[1])
        width = max(min(_DENSITY_SAMPLE_LENGTH, length // _DENSITY_SAMPLE_COUNT), 1)
        starts = np.linspace(0, length - width, _DENSITY_SAMPLE_COUNT).astype(int).tolist()
        reference = self.scorers.serialized_reference
        counts = [
            len(scorer.find_candidate_sites(reference, chrom, start, start + width)) for start in starts
        ]
        return float(np.sqrt(np.mean(np.square(counts))) / width)

    def _run_stages(self, context: JobContext, scoring_stage: Stage) -> None:
        run = context.run
        search_units = [
            Unit(
                run.markers,
                f"candidates-{search.name}",
                partial(write_candidate_parts, run, self.scorers, search),
                sum(search.lengths.values()) * _SECONDS_PER_BASE,
            )
            for search in self.searches
        ]
        scoring_units: dict[str, Unit] = {}
        search_results = context.gather(Stage("Candidates"), search_units)
        for search, (parts, empty_count) in zip(self.searches, search_results, strict=True):
            self.notes.add("chromosomes skipped: no two sites are within --max-distance", empty_count)
            score_part = partial(
                score_candidate_part,
                run,
                self.scorers,
                min_probability=self.spec.min_probability,
                genes=_select_chromosomes(self.genes, search.lengths),
                called_loops=self.called_loops and self.called_loops.select_chromosomes(search.lengths),
            )
            scoring_units |= {
                part: Unit(run.markers, f"scores-{part}", partial(score_part, part)) for part in parts
            }
        if not scoring_units:
            raise InputError("No two sites are within --max-distance. Raise it, or give other --sites.")
        results = [PartResult(*result) for result in context.gather(scoring_stage, [*scoring_units.values()])]
        self.notes.extend(note for result in results for note in result.notes)
        totals = pd.DataFrame(row for result in results for row in result.totals)
        run.write_table("candidates", totals.groupby(["model", "chrom"], sort=False).sum().reset_index())
        if self.called_loops is None:
            run.write_table("tasks", pd.DataFrame({"task": [PAIR_TASK]}))
        else:
            arguments = (run, list(scoring_units), self.scorers.models, self.called_loops, self.spec.seed)
            unit = Unit(run.markers, "verdicts", partial(write_loop_verdicts, *arguments))
            context.run_stage(Stage("Verdicts"), [unit])


def plan_pair_scan(
    spec: ScanJob, trained_run: TrainedRun, reference: ReferenceData, notes: Notes
) -> PairScanPlan:
    """Read and check the inputs of a scan with a pair run's models, reporting all errors together."""
    genome = reference.require_genome()
    sites = viewpoints = genes = None
    with ErrorCollector() as errors:
        _check_options(spec, trained_run, errors)
        with errors.collect():
            chroms = resolve_chromosomes(spec.chrom, genome) or list(genome.lengths)
        with errors.collect():
            check_scan_genome(spec, trained_run, genome, notes)
        with errors.collect():
            trained_run.resolve_tasks(spec.task)
            scorers = Scorers.from_trained_run(trained_run, spec.model, reference, spec.validated)
            motifs = next(filter(None, map(trained_run.get_motifs, scorers.models)), ())
            if not (motifs or spec.sites or reference.tracks):
                errors.add(f"{scorers.models[0]} has no motifs to find anchors by. Give peaks as --sites.")
        with errors.collect():
            sites = read_sites(spec.sites, genome, notes) if spec.sites else None
        with errors.collect():
            viewpoints = read_named_regions(spec.viewpoints, genome, notes) if spec.viewpoints else None
        with errors.collect():
            genes = read_genes(spec.genes, genome, notes) if spec.genes else None
        loop_tables = read_called_loops(spec, genome, notes)
    loops = pd.concat(loop_tables) if loop_tables else None
    for option, table in {"--sites": sites, "--viewpoints": viewpoints, "--loops": loops}.items():
        if table is not None:
            covered = set(table["chrom1" if table is loops else "chrom"].unique())
            chroms = keep_covered_chromosomes(chroms, covered, option, notes)
    chroms = _check_tracks(scorers, chroms, are_named=bool(spec.chrom), notes=notes)
    lengths = {chrom: genome.lengths[chrom] for chrom in chroms}
    if trained_run.record.windows and bool(spec.sites) != bool(trained_run.run.manifest.spec["sites"]):
        default_sites = "the tracks' peaks" if reference.tracks else "motif hits"
        trained_on, scanned = (default_sites, "--sites") if spec.sites else ("--sites", default_sites)
        notes.add(f"run set its probabilities among {trained_on}, so among {scanned} they only rank")
    windows = trained_run.record.windows or AnchorWindows(spec.resolution or _get_median_length(trained_run))
    searches = [
        CandidateSearch(
            name=f"{number:05}",
            lengths=group,
            windows=windows,
            sites=_select_chromosomes(sites, group),
            motifs=motifs,
            viewpoints=_select_chromosomes(viewpoints, group),
            max_distance=min(spec.max_distance or SCAN_DISTANCE, max(group.values())),
        )
        for number, group in enumerate(group_chromosomes(lengths, _SEARCH_LENGTH))
    ]
    called_loops = None
    if loops is not None:
        training_regions = get_training_regions(trained_run.run, trained_run.read_training_samples(), genome)
        called_loops = CalledLoops.from_table(loops, training_regions, lengths, notes)
    return PairScanPlan(spec, scorers, notes, searches, genes, called_loops)


def _check_options(spec: ScanJob, trained_run: TrainedRun, errors: ErrorCollector) -> None:
    name = repr(spec.run)
    windows = trained_run.record.windows
    if spec.locus:
        errors.add(f"--locus is for locus runs, and {name} is a pair run. Use --viewpoints.")
    if spec.exclude:
        errors.add(f"--exclude is for map runs, and {name} is a pair run. Leave it out.")
    if spec.contacts:
        errors.add(f"{name} is a pair run, which predicts loops. Validate it with --loops, not --contacts.")
    if spec.viewpoints and spec.loops:
        errors.add("--loops validates all pairs of a chromosome. Give it in a scan without --viewpoints.")
    if windows and spec.resolution and spec.resolution != windows.width and not spec.loops:
        errors.add(f"{name} reads windows of {windows.width:,} bp. Leave --resolution out.")
    if not windows and spec.loops:
        errors.add(
            f"{name} learned from bare sequences, so its training anchors cannot be left out of validation. "
            "Leave --loops out, or train from coordinates with `pairs --loops`."
        )


def _check_tracks(scorers: Scorers, chroms: list[str], are_named: bool, notes: Notes) -> list[str]:
    """Require the models' tracks. Return `chroms`, less any unnamed one on which a track is empty."""
    reference = scorers.serialized_reference
    predictors = [scorers.trained_run.load_predictor(name) for name in (*scorers.models, *scorers.controls)]
    names = list(dict.fromkeys(name for p in predictors for name in p.scorer.requirements.track_names))
    reference.require_tracks(names, chroms if are_named else ())
    for name in names:
        covered = set(chroms) - set(reference.find_empty_chroms(name, chroms))
        chroms = keep_covered_chromosomes(chroms, covered, f"--track {name}", notes)
    for predictor in predictors:
        if isinstance(predictor.scorer, SupportsSiteModel):
            check_peak_build(predictor.scorer.site_model, reference, chroms)
    return chroms


def _select_chromosomes(regions: pd.DataFrame | None, chroms: Collection[str]) -> pd.DataFrame | None:
    return None if regions is None else regions[regions["chrom"].isin(list(chroms))]


def _estimate_pair_count(search: CandidateSearch, site_density: float) -> int:
    lengths = np.array(list(search.lengths.values()), float)
    site_count = lengths.sum() * site_density if search.sites is None else len(search.sites)
    mean_reach = np.average(np.minimum(search.max_distance, lengths / 2), weights=lengths + 1)
    partner_count = site_count * mean_reach / max(lengths.sum(), 1)  # on one side
    anchor_count = site_count if search.viewpoints is None else 2 * len(search.viewpoints)
    return int(anchor_count * partner_count)


def _get_median_length(trained_run: TrainedRun) -> int:
    """Return the median length in bp of the first sequences of a run's first 1,000 samples."""
    (_, first, *_), _ = read_columns(trained_run.run, slice(1_000))
    return int(np.median(open_stored_sequences(trained_run.run)(first).lengths))
