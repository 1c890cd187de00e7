"""The listed pairs of a request: tables of task and chrom1 ... end2, as the model's windows."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from loopcast.core.errors import InputError
from loopcast.core.genome import Genome
from loopcast.core.intervals import PAIR_COLUMNS, find_matching_pairs
from loopcast.core.notes import Notes
from loopcast.core.reference import ReferenceData
from loopcast.core.samples import Samples
from loopcast.formats.coordinate_validation import (
    check_lengths,
    make_no_common_names_error,
)
from loopcast.formats.loops import read_loops
from loopcast.models.predictor import Predictor
from loopcast.runs.pair_samples import convert_pairs_to_samples
from loopcast.runs.trained_run import TrainedRun
from loopcast.store.run import Run

_COLUMNS = ["task", *PAIR_COLUMNS]


def load_stored_pairs(
    run: Run, pairs: pd.DataFrame, genome: Genome, notes: Notes, *, required: bool
) -> pd.DataFrame:
    """Select the rows of one of a run's tables that lie on `genome`, which must be of the run's build.

    Parameters
    ----------
    required : whether it is an error if no pair remains
    """
    if pairs["chrom1"].isna().any():
        raise InputError(
            f"{run.name!r} learned from bare sequences, so it has no pairs of its own. Give --loops."
        )
    if pairs.empty and required:
        raise InputError(f"{run.name!r} has no pairs for this task and model. Give --loops.")
    shared_lengths = {
        chrom: length for chrom, length in run.read_lengths().items() if genome.names.find(chrom)
    }
    try:
        check_lengths(shared_lengths, genome, f"The run {run.name!r}")
    except InputError as error:
        raise InputError(f"{error} To use the model on this genome, give its loops as --loops.") from None
    pairs = genome.names.rename_table(pairs[_COLUMNS])
    on_genome = pairs["chrom1"].isin(genome.lengths) & pairs["chrom2"].isin(genome.lengths)
    if required and not on_genome.any():
        raise make_no_common_names_error(pairs["chrom1"].unique(), genome, f"The run {run.name!r}")
    notes.add(f"pairs of {run.name} skipped: on a chromosome that the genome lacks", (~on_genome).sum())
    return (
        pairs[on_genome]
        .astype({name: np.int64 for name in PAIR_COLUMNS if "chrom" not in name})
        .reset_index(drop=True)
    )


def read_user_pairs(
    predictor: Predictor,
    locations: Sequence[str],
    reference: ReferenceData,
    notes: Notes,
    tasks: Sequence[str],
) -> pd.DataFrame:
    """Read the loops of `--loops`. If `tasks` is not empty, only those of these tasks are kept."""
    genome = reference.require_genome()
    loops = pd.concat(
        [read_loops(location, notes, genome=genome) for location in locations], ignore_index=True
    )
    _, samples, pair_tasks = convert_pairs_to_samples(
        predictor, loops[PAIR_COLUMNS], genome, notes, tasks, reference.tracks
    )
    pairs = genome.names.rename_table(samples.get_coordinates().assign(task=pair_tasks)[_COLUMNS])
    if tasks:
        notes.add("pairs not scored: neither anchor is a locus of --task", (~pairs["task"].isin(tasks)).sum())
        pairs = pairs[pairs["task"].isin(tasks)]
    if pairs.empty and predictor.kind == "pairs":
        raise InputError(f"No loop of {', '.join(locations)} can be scored:{notes.format_lines()}")
    if pairs.empty:
        raise InputError(
            f"No loop of {', '.join(locations)} has an anchor at a locus of {predictor.model.name}. "
            "Give loops of the run's loci, or choose a multitask model such as odh3-mtl."
        )
    return pairs.drop_duplicates(ignore_index=True)


def make_samples(predictor: Predictor, pairs: pd.DataFrame, reference: ReferenceData) -> Samples:
    """Make a sample of each listed pair. A task that the model lacks is a new locus."""
    samples = Samples.from_regions(predictor.kind, pairs, reference)
    if set(samples.tasks) <= set(predictor.tasks):
        return samples
    locus_rows, locus_indices = np.unique(samples.first, return_inverse=True)
    partner_rows, partner_indices = np.unique(samples.second, return_inverse=True)
    partners = samples.sequences.take(partner_rows)
    loci = samples.sequences.take(locus_rows)
    return predictor.make_partner_samples(partners, locus_indices, partner_indices, reference.genome, loci)


def find_training_pairs(
    trained_run: TrainedRun, pairs: pd.DataFrame, genome: Genome
) -> pd.arrays.BooleanArray:
    """Whether each pair matches a training sample of the final model, of either label.

    The result is null for a run that was trained on bare sequences.
    """
    training_pairs = trained_run.read_training_samples(PAIR_COLUMNS)
    if training_pairs["chrom1"].isna().any():
        return pd.array([None] * len(pairs), "boolean")
    matched_rows, _ = find_matching_pairs(pairs, genome.names.rename_table(training_pairs))
    return pd.array(np.isin(np.arange(len(pairs)), matched_rows), "boolean")
