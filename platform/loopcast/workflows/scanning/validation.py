"""What the validation of locus scans and loop scans shares: called loops, splits and training regions."""

import numpy as np
import pandas as pd

from loopcast.core.errors import ErrorCollector, InputError
from loopcast.core.genome import Genome
from loopcast.core.intervals import find_overlaps, get_pair_side
from loopcast.core.notes import Notes
from loopcast.core.types import Mask
from loopcast.formats.coordinate_validation import is_same_length
from loopcast.formats.loops import read_loops
from loopcast.runs.trained_run import TrainedRun
from loopcast.specs.analyses import ScanJob
from loopcast.store.run import Run

LONG_RANGE_DISTANCE = 1_000_000
SPLIT_DISTANCES = {"all": -1, "beyond-1mb": LONG_RANGE_DISTANCE}  # a split has the pairs farther apart, in bp
TRAINING_OVERLAP_NOTE = "pairs left out of validation: they overlap a training sample"
DISTANCE_CONTROL = "control-distance"
_MAX_BUILD_LENGTH_CHANGE = 0.05  # the median between builds; chr21 changed by 3% from hg19 to hg38


def read_called_loops(spec: ScanJob, genome: Genome, notes: Notes) -> list[pd.DataFrame]:
    """Read each file of --loops with the job's cutoffs, reporting all errors together."""
    tables = []
    with ErrorCollector() as errors:
        for location in spec.loops:
            with errors.collect():
                cutoffs = {"min_count": spec.min_count, "fdr": spec.fdr}
                tables.append(
                    read_loops(location, notes, resolution=spec.resolution, genome=genome, **cutoffs)
                )
    return tables


def check_scan_genome(spec: ScanJob, trained_run: TrainedRun, genome: Genome, notes: Notes) -> None:
    """Note a genome that is not the run's. Validating on one is an `InputError` without --other-genome."""
    trained_run.check_build(genome, notes)
    if not spec.validated or not any(_list_length_changes(trained_run.run, genome)):
        return
    if not spec.other_genome:
        raise InputError(
            f"{genome.name} and the genome of the run {trained_run.run.name!r} have different chromosome "
            "lengths, so the builds differ. Give the genome of training, or add --other-genome to validate "
            "on another species or build."
        )
    if trained_run.record.kind == "locus" and not spec.locus:
        raise InputError("A run's loci are positions in its own genome. With --other-genome, give --locus.")


def _list_length_changes(run: Run, genome: Genome) -> list[float]:
    """Return the relative difference from its training length of each chromosome that `genome` also has."""
    return [
        0 if is_same_length(length, genome.lengths[chrom]) else abs(genome.lengths[chrom] / length - 1)
        for name, length in run.read_lengths().items()
        if (chrom := genome.names.find(name))
    ]


def get_training_regions(run: Run, samples: pd.DataFrame, genome: Genome) -> pd.DataFrame:
    """Return chrom, start and end of the regions of `genome` that `run` may have learned from.

    In the build of training, these are both sides of `samples` (chrom1 ... end2). In another build their
    positions are unknown, so they are those samples' entire chromosomes. Another species has none.
    """
    regions = pd.concat([get_pair_side(samples, 1), get_pair_side(samples, 2)])
    regions = genome.names.rename_table(regions.drop_duplicates(ignore_index=True))
    length_changes = _list_length_changes(run, genome)
    if not any(length_changes):
        return regions
    if np.median(length_changes) > _MAX_BUILD_LENGTH_CHANGE:
        return regions[:0]
    chroms = [chrom for chrom in regions["chrom"].unique() if chrom in genome.lengths]
    return pd.DataFrame({"chrom": chroms, "start": 0, "end": [genome.lengths[chrom] for chrom in chroms]})


def is_overlapping(regions: pd.DataFrame, others: pd.DataFrame) -> Mask:
    """Return whether each of `regions` shares a base with any of `others`."""
    return np.bincount(find_overlaps(regions, others)[0], minlength=len(regions)) > 0


def write_split_results(run: Run, split: str, summary: pd.DataFrame, verdicts: pd.DataFrame) -> None:
    """Write one split's part of `summary` and `verdicts`."""
    run.write_table("summary", summary.assign(split=split), split)
    run.write_table("verdicts", verdicts.assign(split=split), split)
