"""The effects of variants on a saved model's loops, contacts or map."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal

import pandas as pd

from loopcast.api.arguments import Input, Location, Paths, RunLike, open_run, to_list
from loopcast.api.export import resolve_scanned_tasks
from loopcast.api.reference_data import TrackLocations, open_reference
from loopcast.core.cached_genome import CachedGenome
from loopcast.core.errors import InputError
from loopcast.core.locations import to_location
from loopcast.core.notes import Notes
from loopcast.core.version import __version__
from loopcast.formats.cache import compute_file_digest
from loopcast.formats.genes import read_genes
from loopcast.formats.variants import iter_variant_blocks
from loopcast.runs.map_run import has_stored_map
from loopcast.specs.fields import parse_tracks
from loopcast.store.cache import CACHE_DIRECTORY_NAME
from loopcast.store.directory import Directory
from loopcast.store.run import Run
from loopcast.store.store import Store
from loopcast.workflows.progress import ProgressDisplay
from loopcast.workflows.variants.execution import VariantExecution
from loopcast.workflows.variants.map_scorer import MapRequest
from loopcast.workflows.variants.request import PairRequest


def variants(
    run: RunLike,
    vcf: Input,
    *,
    genome: Paths,
    track: TrackLocations = (),
    task: str | Sequence[str] = (),
    model: str | None = None,
    loops: Paths = (),
    top: int | None = None,
    sample: str | None = None,
    genes: Input | None = None,
    engine: Literal["ray", "inline"] = "ray",
    cpus: int | None = None,
    store: Location | None = None,
    notes: Notes | None = None,
) -> pd.DataFrame:
    """Predict what variants of any type change.

    Parameters
    ----------
    run : a finished locus, pair or map run or one of their scans, or its name in `store`
    vcf : a VCF or BCF file, a GWAS or eQTL table, or a table of chrom, start, end and type
    genome : FASTA or 2bit files
    track : files by the track names that the run was trained with
    task : for a locus run, the loci to use; by default all
    model : one of the run's models; by default its first
    loops : files of the pairs to report. By default they are a scan's `top` most probable (1,000), or the
        run's positives. A pair run also reports other loops that change.
    sample : apply this sample's variants together, one haplotype at a time, and not each allele alone
    genes : a BED file of named genes, of which the affected ones are listed
    engine, cpus : where a large file is scored, as in a job. It resumes in `store` after an interruption.
    notes : collects what was skipped

    Returns
    -------
    DataFrame with a row for each ALT allele and each pair that it changes, or for a map run one row for each
    allele. Every allele has a row, and `status` says whether it was scored. With `sample`, the rows are
    those of each haplotype.
    """
    tables = iter_variant_tables(
        run,
        vcf,
        genome=genome,
        track=track,
        task=task,
        model=model,
        loops=loops,
        top=top,
        sample=sample,
        genes=genes,
        engine=engine,
        cpus=cpus,
        store=store,
        notes=notes or Notes(),
        display=ProgressDisplay(quiet=True),
    )
    return pd.concat(tables, ignore_index=True)


def iter_variant_tables(
    run: RunLike,
    vcf: Input,
    *,
    genome: Paths,
    track: TrackLocations,
    task: str | Sequence[str],
    model: str | None,
    loops: Paths,
    top: int | None,
    sample: str | None,
    genes: Input | None,
    engine: Literal["ray", "inline"],
    cpus: int | None,
    store: Location | None,
    notes: Notes,
    display: ProgressDisplay,
) -> Iterator[pd.DataFrame]:
    """Yield the result of `variants` in consecutive tables of bounded size. Errors precede the first."""
    opened_run = open_run(run, store)
    loop_locations = to_list(loops)
    is_scan = opened_run.manifest.kind == "scan"
    if top is not None and (top < 1 or loop_locations or not is_scan):
        raise InputError(
            "--top is how many of a scan's pairs to use. Give 1 or more, a scan, and no --loops."
        )
    if engine not in ("ray", "inline") or (cpus is not None and cpus < 1):
        raise InputError("--engine is ray or inline, and --cpus is 1 or more.")
    reference = open_reference(genome, track, notes)
    reference = replace(reference, genome=CachedGenome(reference.require_genome()))
    gene_table = None if genes is None else read_genes(to_location(genes), reference.require_genome(), notes)
    tasks = to_list(task)
    request: MapRequest | PairRequest
    if has_stored_map(opened_run):
        if tasks or model or loop_locations or top:
            raise InputError(
                f"{opened_run.name!r} predicts a map. Leave out --task, --model, --loops and --top."
            )
        request = MapRequest(opened_run, reference, gene_table)
    else:
        tasks = resolve_scanned_tasks(opened_run, tasks) if is_scan and tasks else tasks
        request = PairRequest.prepare(
            opened_run,
            reference,
            notes,
            model=model,
            tasks=tasks,
            loops=loop_locations,
            top=top,
            genes=gene_table,
        )

    def get_work_directory() -> Directory:
        locations = [vcf, genome, list(parse_tracks(track).values()), loops, () if genes is None else genes]
        digests = [[compute_file_digest(location) for location in to_list(paths)] for paths in locations]
        options = [list(parse_tracks(track)), tasks, model, top, sample]
        identity = [__version__, opened_run.manifest.identity, opened_run.manifest.created, options, digests]
        name = hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:32]
        work_store = run.store if isinstance(run, Run) and store is None else Store(store).directory
        return work_store / CACHE_DIRECTORY_NAME / f"{name}-variants-v1"

    execution = VariantExecution(request.load_scorer, get_work_directory, sample, engine, cpus, display)
    blocks = iter_variant_blocks(to_location(vcf), reference.require_genome(), notes, sample)
    yield from execution.iter_tables(blocks, notes)
