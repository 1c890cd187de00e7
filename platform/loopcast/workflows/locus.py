"""A locus job: one task for each locus, labelled from called peaks or from counts."""

from collections.abc import Sequence
from functools import partial

import pandas as pd

from loopcast.core.chromosomes import format_name_list
from loopcast.core.errors import ErrorCollector, InputError
from loopcast.core.genome import Genome
from loopcast.core.intervals import REGION_COLUMNS, find_matches, get_pair_side
from loopcast.core.notes import Notes
from loopcast.formats.coordinate_validation import validate_coordinates
from loopcast.formats.files import get_file_name
from loopcast.formats.genome import open_genome
from loopcast.formats.locus_annotations import read_locus_annotations
from loopcast.formats.loops import read_loops
from loopcast.formats.regions import read_regions
from loopcast.labels.counts.source import CountRules, Counts, open_counts, open_replicates
from loopcast.labels.peaks import label_peaks
from loopcast.labels.region_queries import find_matching_rows, resolve_region
from loopcast.models.registry import make_model
from loopcast.specs.training import LocusJob
from loopcast.workflows.locus_shards import Labeller, ShardedLocusPlan
from loopcast.workflows.locus_tasks import TaskSelector
from loopcast.workflows.plan import JobKind, Plan
from loopcast.workflows.training.plan import make_model_options

PEAK_DISTANCE = 2_000_000  # the default --max-distance with --loops, in bp
MAX_DRIVER_LOCUS_COUNT = 5_000  # with more loci, peaks are labelled by chromosome on the workers


def prepare_locus_job(spec: LocusJob) -> Plan:
    """Read and validate the inputs of `spec`, reporting all their errors together, and return its plan."""
    notes = Notes()
    genome = None
    options = None
    chroms = []
    replicates = []
    with ErrorCollector() as errors:
        with errors.collect():
            genome = open_genome(spec.genome, notes)
        with errors.collect():
            options = make_model_options(spec, notes)
        loci = _read_distinct_regions(spec.loci, genome, notes, errors)
        candidates = _read_distinct_regions(spec.candidates, genome, notes, errors)
        for path in spec.loops:
            with errors.collect():
                replicates.append(
                    read_loops(
                        path,
                        notes,
                        resolution=spec.resolution,
                        genome=genome,
                        min_count=spec.min_count,
                        fdr=spec.fdr,
                    )
                )
        if genome:
            with errors.collect():
                chroms = [genome.names.require(name, genome.name) for name in spec.chrom]
            if spec.locus:
                loci = _resolve_named_loci(spec, loci, genome, errors)
        if errors.messages:  # counts cannot be validated against a genome or loci that failed to load
            open_replicates(
                spec.contacts, notes, resolution=spec.resolution, normalization=spec.normalization
            )
        elif spec.contacts:
            rules = CountRules(
                spec.labels, spec.fdr or CountRules.fdr, spec.max_distance, spec.enzyme, spec.seed
            )
            counts = open_counts(
                spec.contacts,
                genome,
                notes,
                rules=rules,
                resolution=spec.resolution,
                normalization=spec.normalization,
                loci=loci,
                candidates=candidates,
            )
    assert genome and options
    models = [make_model(name, "locus", options) for name in spec.model]
    annotations = read_locus_annotations(spec.loci, genome) if spec.loci else None
    selector = TaskSelector(spec, genome, models, options, loci, annotations)
    if spec.loops:
        return _plan_from_peaks(selector, replicates, candidates, chroms, notes)
    return _plan_from_counts(selector, counts, chroms, notes)


def _plan_from_peaks(
    selector: TaskSelector,
    replicates: list[pd.DataFrame],
    candidates: pd.DataFrame,
    chroms: list[str],
    notes: Notes,
) -> Plan:
    loci = _infer_loci(replicates, candidates) if selector.loci is None else selector.loci
    if chroms:
        loci = loci[loci["chrom"].isin(chroms)]
    max_distance = selector.spec.max_distance or PEAK_DISTANCE
    if len(loci) <= MAX_DRIVER_LOCUS_COUNT or selector.spec.locus:
        return selector.make_plan(label_peaks(replicates, loci, candidates, max_distance, notes), notes)
    labellers: dict[str, Labeller] = {}
    for chrom, chrom_loci in loci.groupby("chrom"):
        chrom_replicates = [loops[loops["chrom1"] == chrom] for loops in replicates]
        chrom_candidates = candidates[candidates["chrom"] == chrom]
        labellers[chrom] = partial(label_peaks, chrom_replicates, chrom_loci, chrom_candidates, max_distance)
    unused_replicates = [loops[~loops["chrom1"].isin(labellers)] for loops in replicates]
    label_peaks(unused_replicates, loci[:0], candidates, max_distance, notes)  # only counts them in `notes`
    return ShardedLocusPlan(selector, labellers, notes)


def _plan_from_counts(selector: TaskSelector, counts: Counts, chroms: list[str], notes: Notes) -> Plan:
    labellers: dict[str, Labeller] = {
        chrom: partial(counts.label, chrom, min_positives=selector.spec.min_positives)
        for chrom in counts.chroms
        if not chroms or chrom in chroms
    }
    if not labellers:
        raise InputError(
            f"The contacts and loci are on {format_name_list(counts.chroms)}. Give one of these as --chrom."
        )
    if len(labellers) == 1 or selector.spec.locus:
        return selector.make_plan(pd.concat([label(notes) for label in labellers.values()]), notes)
    return ShardedLocusPlan(selector, labellers, notes)


def _read_distinct_regions(
    path: str | None, genome: Genome | None, notes: Notes, errors: ErrorCollector
) -> pd.DataFrame | None:
    """Return a BED file's distinct regions in genome order, or None without a readable `path`."""
    if path is not None:
        with errors.collect():
            regions = read_regions(path, notes)
            if genome:
                regions = validate_coordinates(regions, genome, path, notes)
            distinct = (
                regions[REGION_COLUMNS].drop_duplicates().sort_values(REGION_COLUMNS, ignore_index=True)
            )
            notes.add(
                f"rows of {get_file_name(path)} merged: the same region again", len(regions) - len(distinct)
            )
            return distinct
    return None


def _resolve_named_loci(
    spec: LocusJob, listed_loci: pd.DataFrame | None, genome: Genome, errors: ErrorCollector
) -> pd.DataFrame | None:
    """Return the region of each --locus, or with --loci the rows of `listed_loci` that it matches."""
    tables = []
    for text in spec.locus:
        with errors.collect():
            region = resolve_region(text, genome)
            if listed_loci is None:
                tables.append(pd.DataFrame([region]))
            elif len(rows := find_matching_rows(region, listed_loci)):
                tables.append(listed_loci.iloc[rows])
            else:
                raise InputError(
                    f"--locus {text} matches no row of {spec.loci}. Check it, or leave --loci out."
                )
    if not tables:
        return listed_loci
    return pd.concat(tables).drop_duplicates().sort_values(REGION_COLUMNS, ignore_index=True)


def _infer_loci(replicates: Sequence[pd.DataFrame], candidates: pd.DataFrame) -> pd.DataFrame:
    """Return the candidates that match a loop anchor, and the anchors that match no candidate."""
    anchors = pd.concat(
        [get_pair_side(loops, side) for loops in replicates for side in (1, 2)], ignore_index=True
    )
    anchor_rows, candidate_rows = find_matches(anchors, candidates)
    loci = pd.concat([candidates.iloc[candidate_rows], anchors.drop(anchor_rows)])
    return loci.drop_duplicates().sort_values(REGION_COLUMNS)


JOB_KIND = JobKind(
    prepare=prepare_locus_job,
    summarize=lambda run: run.verdicts,
    next_query="select task, model, split, auc, verdict from summary where {own} and verdict is not null",
    next_steps=("scan {run} {genome}", "predict {run} REGIONS.bed --task all {genome}", "serve"),
)
