"""The plan of a locus run's scan: which loci are scored against which windows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from loopcast.core.chromosomes import format_name_list
from loopcast.core.composition import is_scorable
from loopcast.core.errors import ErrorCollector, InputError
from loopcast.core.genome import Genome
from loopcast.core.intervals import REGION_COLUMNS, format_region_names
from loopcast.core.notes import Notes
from loopcast.core.reference import ReferenceData
from loopcast.core.sequences import check_length
from loopcast.engine.base import Stage, Unit
from loopcast.evaluation.verdicts import VERDICT_INSUFFICIENT_SAMPLES
from loopcast.formats.contacts.open import list_resolutions
from loopcast.formats.genes import read_genes
from loopcast.labels.counts.hic import HiCCounts
from loopcast.labels.counts.source import CountRules, open_counts
from loopcast.labels.region_queries import resolve_region
from loopcast.runs.trained_run import TrainedRun
from loopcast.specs.analyses import ScanJob
from loopcast.workflows.plan import Estimate, JobContext
from loopcast.workflows.scanning.locus_validation import evaluate_block, write_locus_verdicts
from loopcast.workflows.scanning.plan import WORKER_BYTES, ScanPlan, group_chromosomes, resolve_chromosomes
from loopcast.workflows.scanning.scorers import Scorers
from loopcast.workflows.scanning.tables import SCORE_ROW_BYTES
from loopcast.workflows.scanning.validation import SPLIT_DISTANCES, check_scan_genome, read_called_loops
from loopcast.workflows.scanning.windows import (
    LabelResult,
    LocusBlock,
    ValidationLabels,
    label_block,
    score_windows,
)

DEFAULT_RESOLUTION = 5_000
BASES_PER_UNIT = 8_000_000
MAX_LOCI_PER_BLOCK = 200  # their weight tables are in memory together
_MAX_ROWS_PER_UNIT = 400_000
_MAX_VALIDATED_ROWS_PER_BLOCK = 2_000_000
_BYTES_PER_ROW = 300
_BYTES_PER_WEIGHT_TABLE = 2_000_000
_SECONDS_PER_BASE = 1e-7  # for one model and one locus
_RELATIVE_COST_PER_LOCUS = 0.05


@dataclass(frozen=True)
class LocusScanPlan(ScanPlan):
    """A locus scan. `tasks` has task, chrom, start, end for each locus."""

    tasks: pd.DataFrame
    blocks: Sequence[LocusBlock]
    validation_labels: ValidationLabels
    genes: pd.DataFrame | None

    def estimate(self) -> Estimate:
        parts = list(self._iter_parts())
        model_count = len(self.scorers.models)
        row_counts = [int((high - low).sum()) for low, high in map(LocusBlock.get_window_ranges, self.blocks)]
        unit_count = len(parts)
        peak_row_count = min(max(row_counts), _MAX_ROWS_PER_UNIT)
        if self.spec.validated:
            unit_count += 2 * len(self.blocks) + 1
            peak_row_count = max(row_counts)
        table_count = model_count * max(len(block.loci) for block in self.blocks)
        return Estimate(
            tasks=len(self.tasks),
            samples=sum(row_counts),
            units=unit_count,
            memory=WORKER_BYTES + table_count * _BYTES_PER_WEIGHT_TABLE + peak_row_count * _BYTES_PER_ROW,
            storage=sum(row_counts) * model_count * SCORE_ROW_BYTES,
            cpu_seconds=sum(seconds for *_, seconds in parts),
        )

    def _run_stages(self, context: JobContext, scoring_stage: Stage) -> None:
        run = context.run
        distance_leads = self._write_labels(context) if self.spec.validated else None
        score = partial(score_windows, run, self.scorers, genes=self.genes)
        units = [
            Unit(run.markers, f"scores-{block.name}-{indices.start}", partial(score, block, indices), seconds)
            for block, indices, seconds in self._iter_parts()
        ]
        for notes in context.gather(scoring_stage, units):
            self.notes.extend(notes)
        if distance_leads is None:
            run.write_table("tasks", self.tasks)
        else:
            self._write_verdicts(context, distance_leads)

    def _write_labels(self, context: JobContext) -> dict[str, float]:
        """Label all blocks, and return the sum of their `distance_leads`."""
        run = context.run
        first_blocks = {tuple(block.lengths): block for block in reversed(self.blocks)}.values()
        label = partial(label_block, run, self.scorers, source=self.validation_labels)
        units = [
            Unit(
                run.markers,
                f"labels-{block.name}",
                partial(label, block, is_first_block=block in first_blocks),
            )
            for block in self.blocks
        ]
        results = [LabelResult(*result) for result in context.gather(Stage("Labels"), units)]
        self.notes.extend(note for result in results for note in result.notes)
        return {split: sum(result.distance_leads[split] for result in results) for split in SPLIT_DISTANCES}

    def _write_verdicts(self, context: JobContext, distance_leads: dict[str, float]) -> None:
        run = context.run
        evaluate = partial(
            evaluate_block, run, self.scorers, distance_leads=distance_leads, seed=self.spec.seed
        )
        units = [
            Unit(run.markers, f"evaluation-{block.name}", partial(evaluate, block)) for block in self.blocks
        ]
        context.run_stage(Stage("Evaluation"), units)
        block_names = [block.name for block in self.blocks]
        combine = partial(write_locus_verdicts, run, self.scorers, block_names, self.tasks["task"].tolist())
        context.run_stage(Stage("Verdicts"), [Unit(run.markers, "verdicts", combine)])
        has_no_verdict = set(run.verdicts["verdict"]) == {VERDICT_INSUFFICIENT_SAMPLES}
        if self.spec.contacts and self.spec.labels == "default" and has_no_verdict:
            self.notes.add(
                "significant peaks are too few for a verdict: on a shallow map, --labels paper calls more",
                run.table("tasks")["n_positive"].sum(),
            )

    def _iter_parts(self) -> Iterator[tuple[LocusBlock, range, float]]:
        """Yield each scoring unit's block, window indices and estimated CPU seconds.

        The units of a block have equal estimates, so that engines keep them together.
        """
        for block in self.blocks:
            low, high = block.get_window_ranges()
            locus_count = len(block.loci)
            step = min(BASES_PER_UNIT // block.resolution, _MAX_ROWS_PER_UNIT // max(locus_count, 20))
            step = max(step, 1)
            seconds = len(self.scorers.models) * step * block.resolution * _SECONDS_PER_BASE
            seconds *= 1 + locus_count * _RELATIVE_COST_PER_LOCUS
            for start in range(low.min(), high.max(), step):
                if (np.maximum(low, start) < np.minimum(high, start + step)).any():
                    yield block, range(start, min(start + step, int(high.max()))), seconds


def plan_locus_scan(
    spec: ScanJob, trained_run: TrainedRun, reference: ReferenceData, notes: Notes
) -> LocusScanPlan:
    """Read and check the inputs of a scan with a locus run's models, reporting all errors together."""
    genome = reference.require_genome()
    with ErrorCollector() as errors:
        with errors.collect():
            _check_options(spec)
        with errors.collect():
            chroms = resolve_chromosomes(spec.chrom, genome)
        with errors.collect():
            check_scan_genome(spec, trained_run, genome, notes)
        with errors.collect():
            models = _select_models(spec, trained_run)
            scorers = Scorers.from_trained_run(trained_run, models, reference, spec.validated)
            fitted_tasks = _select_fitted_tasks(spec, scorers, notes)
            loci = (
                _parse_new_loci(spec, scorers)
                if spec.locus
                else _read_loci(trained_run, fitted_tasks, genome)
            )
        with errors.collect():
            labels, resolution = _open_validation_labels(spec, trained_run, genome, notes)
        with errors.collect():
            genes = read_genes(spec.genes, genome, notes) if spec.genes else None
    blocks: list[LocusBlock] = []
    for lengths, group_loci in _assign_chromosomes(spec, loci, chroms, labels, genome, notes):
        block_size = MAX_LOCI_PER_BLOCK
        if spec.validated:
            span = min(sum(lengths.values()), 2 * (spec.max_distance or np.inf))
            block_size = int(np.clip(_MAX_VALIDATED_ROWS_PER_BLOCK * resolution // span, 1, block_size))
        for first in range(0, len(group_loci), block_size):
            block_loci = group_loci.iloc[first : first + block_size].reset_index(drop=True)
            block = LocusBlock(
                name=f"{len(blocks):05}",
                loci=block_loci,
                fitted_tasks=tuple(fitted_tasks if spec.locus else block_loci["task"]),
                has_new_loci=bool(spec.locus),
                lengths=lengths,
                resolution=resolution,
                max_distance=spec.max_distance,
            )
            low, high = block.get_window_ranges()
            if (high > low).any():
                blocks.append(block)
    if not blocks:
        raise InputError("No window is within --max-distance of a locus. Raise it.")
    tasks = pd.concat([block.loci for block in blocks]).drop_duplicates(ignore_index=True)
    return LocusScanPlan(spec, scorers, notes, tasks, blocks, labels, genes)


def _check_options(spec: ScanJob) -> None:
    if spec.exclude:
        raise InputError(f"--exclude is for map runs, and {spec.run!r} is a locus run. Leave it out.")
    for option in ("sites", "track", "viewpoints", "min_probability"):
        if getattr(spec, option) != ScanJob.model_fields[option].default:
            flag = "--" + option.replace("_", "-")
            raise InputError(f"{flag} is for pair runs, and {spec.run!r} is a locus run. Leave it out.")


def _select_models(spec: ScanJob, trained_run: TrainedRun) -> list[str]:
    """Return --model. With --locus, each must read the locus, and the default is the first that does."""
    if not spec.locus:
        return spec.model
    tags = {name: trained_run.get_model(name).tags for name in spec.model or trained_run.record.models}
    multitask_models = [name for name in tags if tags[name].max_joint_sample_count and tags[name].kernel]
    if not multitask_models or len(multitask_models) < len(spec.model):
        others = format_name_list(name for name in tags if name not in multitask_models)
        raise InputError(
            f"{others} knows only the loci that it was trained on. Choose one of them with --task, "
            "or for --locus train a multitask model such as odh3-mtl."
        )
    return spec.model or multitask_models[:1]


def _select_fitted_tasks(spec: ScanJob, scorers: Scorers, notes: Notes) -> list[str]:
    """Return the requested tasks, less those to which some model could not be fitted."""
    trained_run = TrainedRun(scorers.run)
    requested = trained_run.resolve_tasks(spec.task)
    fitted = requested
    for model in (*scorers.models, *scorers.controls):
        saved = {task for state in trained_run.read_final_states(model, requested) for task in state["tasks"]}
        fitted = [task for task in fitted if task in saved]
        if not fitted:
            raise InputError(
                f"{model} was not fitted to {format_name_list(requested)}. The run's `notes` table says why."
            )
    notes.add("tasks skipped: a model was not fitted to them", len(requested) - len(fitted))
    return fitted


def _read_loci(trained_run: TrainedRun, tasks: list[str], genome: Genome) -> pd.DataFrame:
    loci = trained_run.run.table("tasks", ["task", *REGION_COLUMNS, "name", "annotations"], task=tasks)
    return genome.names.rename_table(loci)


def _parse_new_loci(spec: ScanJob, scorers: Scorers) -> pd.DataFrame:
    genome = scorers.genome
    loci = pd.DataFrame(sorted({resolve_region(text, genome) for text in spec.locus}))
    loci.insert(0, "task", format_region_names(loci))
    min_length = max(scorers.trained_run.get_model(name).tags.min_length for name in scorers.models)
    if unscorable := loci["task"][~is_scorable(genome.read_sequences(loci), min_length)].tolist():
        raise InputError(
            f"--locus {format_name_list(unscorable)} is mostly N in {genome.name}, or too short. "
            "Give a region about as wide as the run's own loci."
        )
    return loci


def _open_validation_labels(
    spec: ScanJob, trained_run: TrainedRun, genome: Genome, notes: Notes
) -> tuple[ValidationLabels, int]:
    """Return what the scan is validated against, and the width of its windows in bp."""
    width = spec.resolution or _get_bin_size(trained_run) or DEFAULT_RESOLUTION
    check_length(width)
    if not spec.contacts:
        return read_called_loops(spec, genome, notes), width
    resolutions = list_resolutions(spec.contacts[0])
    can_use_width = len(resolutions) > 1 and any(width % resolution == 0 for resolution in resolutions)
    counts = open_counts(
        spec.contacts,
        genome,
        notes,
        rules=CountRules(spec.labels, spec.fdr or CountRules.fdr, spec.max_distance, seed=spec.seed),
        resolution=spec.resolution or (width if can_use_width else min(resolutions, default=None)),
        normalization=spec.normalization,
    )
    if not isinstance(counts, HiCCounts):
        message = "a scan's windows are validated against Hi-C. Give the peaks of 5C or 4C as --loops."
        raise InputError.from_location(spec.contacts[0], None, message)
    return counts, counts.resolution


def _get_bin_size(trained_run: TrainedRun) -> int | None:
    """Return the width in bp of the run's candidates, or None if they are not bins."""
    candidates = trained_run.run.table("samples", ["start2", "end2"], task=trained_run.record.tasks[0])
    width = int((candidates["end2"] - candidates["start2"]).max())
    return None if (candidates["start2"] % width).any() else width


def _assign_chromosomes(
    spec: ScanJob,
    loci: pd.DataFrame,
    chroms: list[str],
    labels: ValidationLabels,
    genome: Genome,
    notes: Notes,
) -> list[tuple[dict[str, int], pd.DataFrame]]:
    """Return groups of chromosomes, as lengths by name, each with the loci to scan it for.

    Labels and distances exist only on a locus's own chromosome. Without either, a chromosome that --chrom
    names is scanned for all loci, and so is a genome that holds none of them.
    """
    is_cis_only = spec.validated or spec.max_distance
    if not is_cis_only and (chroms or not loci["chrom"].isin(list(genome.lengths)).any()):
        chroms = chroms or [chrom for chrom, length in genome.lengths.items() if length]
        trans_count = len(loci) if len(chroms) > 1 else (loci["chrom"] != chroms[0]).sum()
        notes.add(
            "tasks scored on another chromosome, though they learned from cis contacts only", trans_count
        )
        lengths = {chrom: genome.lengths[chrom] for chrom in chroms}
        return [(group, loci) for group in group_chromosomes(lengths, BASES_PER_UNIT)]
    chroms = chroms or list(genome.lengths)
    covered_sets = [labels.chroms] if isinstance(labels, HiCCounts) else [loops["chrom1"] for loops in labels]
    for covered in map(set, covered_sets):
        chroms = [chrom for chrom in chroms if chrom in covered]
    kept = loci[loci["chrom"].isin(chroms)]
    if kept.empty:
        raise InputError(
            f"The loci are on {format_name_list(loci['chrom'].unique())}, and the inputs leave "
            f"{format_name_list(chroms) or 'no chromosome'} to scan. With --contacts, --loops or "
            "--max-distance a locus is scanned along its own chromosome: check these, --genome, --chrom and "
            "--task."
        )
    notes.add("tasks skipped: their chromosome is not scanned", len(loci) - len(kept))
    return [({chrom: genome.lengths[chrom]}, rows) for chrom, rows in kept.groupby("chrom", sort=False)]
