"""Reading and checking the inputs of a pair job that learns from called loops."""

from dataclasses import dataclass, replace

import pandas as pd

from loopcast.core.errors import ErrorCollector
from loopcast.core.intervals import get_pair_side
from loopcast.core.notes import Notes
from loopcast.core.reference import ReferenceData
from loopcast.formats.genome import open_genome
from loopcast.formats.loops import read_loops
from loopcast.formats.signal_tracks import open_tracks
from loopcast.formats.sites import read_sites
from loopcast.labels.pairs.called import is_loop
from loopcast.models.base import ModelOptions
from loopcast.motifs.selection import check_motif_widths, select_enriched_motifs
from loopcast.specs.training import PairsJob
from loopcast.workflows.training.plan import make_model_options

_MAX_UNFILTERED_MOTIF_COUNT = 10  # a longer file is a database, which is filtered by enrichment
_MAX_SELECTED_MOTIF_COUNT = 3


@dataclass(frozen=True, eq=False)
class LoopInputs:
    """A job's parsed inputs. `loops` and `sites` are pooled over their files, under the genome's names."""

    reference: ReferenceData
    loops: pd.DataFrame
    sites: pd.DataFrame | None
    test_chroms: list[str]
    options: ModelOptions


def read_loop_inputs(spec: PairsJob, notes: Notes) -> LoopInputs:
    """Read the files of `spec`, and report all their errors together."""
    genome = None
    tracks = {}
    tables = []
    sites = None
    test_chroms = []
    with ErrorCollector() as errors:
        with errors.collect():
            genome = open_genome(spec.genome, notes)
            test_chroms = [genome.names.require(name, genome.name) for name in spec.test_chrom]
        for path in spec.loops:
            with errors.collect():
                tables.append(
                    read_loops(
                        path,
                        notes,
                        min_count=spec.min_count,
                        fdr=spec.fdr,
                        resolution=spec.resolution,
                        genome=genome,
                    )
                )
        if spec.sites:
            with errors.collect():
                sites = read_sites(spec.sites, genome, notes)
        if genome:
            with errors.collect():
                tracks = open_tracks(spec.track, genome, notes)
        options = make_model_options(spec, notes)
        if spec.labels != "paper":
            check_motif_widths(options.motifs)
    reference = ReferenceData(genome, tracks)
    loops = _keep_covered_loops(pd.concat(tables, ignore_index=True), reference, test_chroms, notes)
    training_loops = loops[is_loop(loops) & ~loops["chrom1"].isin(test_chroms)]
    if len(options.motifs) > _MAX_UNFILTERED_MOTIF_COUNT and len(training_loops) and spec.labels != "paper":
        anchors = pd.concat([get_pair_side(training_loops, side) for side in (1, 2)], ignore_index=True)
        motifs = select_enriched_motifs(
            options.motifs, reference.require_genome(), anchors, _MAX_SELECTED_MOTIF_COUNT
        )
        names = ", ".join(motif.name for motif in motifs)
        notes.add(
            f"motifs skipped: less enriched in the anchors than {names}", len(options.motifs) - len(motifs)
        )
        options = replace(options, motifs=motifs)
    return LoopInputs(reference, loops, sites, test_chroms, options)


def _keep_covered_loops(
    loops: pd.DataFrame, reference: ReferenceData, test_chroms: list[str], notes: Notes
) -> pd.DataFrame:
    """Drop the loops of chromosomes on which a track is empty. Raise for a test chromosome, or for all."""
    training_chroms = [chrom for chrom in loops["chrom1"].unique() if chrom not in test_chroms]
    covered_chroms = set(training_chroms)
    for name in reference.tracks:
        empty_chroms = reference.find_empty_chroms(name, training_chroms)
        covered_chroms -= set(empty_chroms)
        is_skipped = loops["chrom1"].isin(empty_chroms)
        notes.add(f"loops skipped: the track {name} is empty on their chromosome", is_skipped.sum())
        loops = loops[~is_skipped]
    reference.require_tracks(list(reference.tracks), test_chroms if covered_chroms else training_chroms)
    return loops


def pool_track_peaks(reference: ReferenceData, chroms: list[str]) -> pd.DataFrame:
    """Return chrom, start, end and summit of all tracks' peaks on `chroms`."""
    lengths = reference.require_genome().lengths
    tables = []
    for chrom in chroms:
        for track in reference.tracks.values():
            peaks = track.read_peaks(chrom, 0, lengths[chrom])
            tables.append(
                pd.DataFrame(
                    {"chrom": chrom, "start": peaks.starts, "end": peaks.ends, "summit": peaks.summits}
                )
            )
    return pd.concat(tables, ignore_index=True)
