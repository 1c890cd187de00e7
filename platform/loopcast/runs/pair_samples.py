"""From any pairs of regions to the samples that a saved model scores."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from loopcast.core.genome import Genome
from loopcast.core.intervals import (
    REGION_COLUMNS,
    find_matches,
    format_region_names,
    get_pair_side,
    order_left_first,
)
from loopcast.core.notes import Notes
from loopcast.core.reference import ReferenceData
from loopcast.core.samples import PAIR_TASK, Samples
from loopcast.core.tracks import SignalTrack
from loopcast.core.types import Ints
from loopcast.models.predictor import Predictor
from loopcast.runs.anchor_sites import get_out_of_range_reasons, select_best_sites

NO_LOCUS_REASON = "neither anchor is a locus of the model"


def convert_pairs_to_samples(
    predictor: Predictor,
    pairs: pd.DataFrame,
    genome: Genome,
    notes: Notes,
    preferred_tasks: Sequence[str] = (),
    tracks: Mapping[str, SignalTrack] | None = None,
) -> tuple[Ints, Samples, list[str]]:
    """The index of the rows of `pairs` that can be scored, their samples, and each one's task.

    Either anchor may be written first. In a locus run, the anchor that matches a task is the locus. Where
    neither does, a multitask model takes the left one as a new locus, and other models have no score. Where
    both do, one of `preferred_tasks` is taken, else the left one. A pair run scores a wide anchor at its best
    site, and skips pairs that are outside its range.
    """
    index = pairs.index.to_numpy()
    pairs = order_left_first(pairs)
    if predictor.loci is None:
        reasons = get_out_of_range_reasons(predictor, pairs)
        in_range = (reasons == "").to_numpy()
        notes.extend((f"pairs not scored: {why}", n) for why, n in reasons[~in_range].value_counts().items())
        sites = select_best_sites(predictor, pairs[in_range], ReferenceData(genome, tracks or {}))
        return index[in_range], predictor.make_pair_samples(sites, genome, tracks), [PAIR_TASK] * len(sites)
    loci = predictor.loci.regions
    assert loci is not None
    loci = genome.names.rename_table(loci)
    task = np.full(len(pairs), -1)
    partners = get_pair_side(pairs, 2)
    for locus_rows in (np.arange(len(loci)), np.flatnonzero(pd.Index(predictor.tasks).isin(preferred_tasks))):
        for near, far in ((2, 1), (1, 2)):
            row, locus = find_matches(get_pair_side(pairs, near), loci.iloc[locus_rows])
            task[row] = locus_rows[locus]
            partners.loc[row] = get_pair_side(pairs, far).loc[row]
    known = task >= 0
    if known.all() or not predictor.can_score_new_loci:
        notes.add(f"pairs not scored: {NO_LOCUS_REASON}", (~known).sum())
        samples = predictor.make_partner_samples(
            genome.read_sequences(partners[known]), task[known], np.arange(known.sum()), genome
        )
        return index[known], samples, [predictor.tasks[number] for number in task[known]]
    locus_regions = get_pair_side(pairs, 1)
    locus_regions.loc[known] = loci.iloc[task[known]].set_axis(locus_regions.index[known])
    distinct = locus_regions.groupby(REGION_COLUMNS)
    new_loci = genome.read_sequences(distinct.size().reset_index())
    locus = distinct.ngroup().to_numpy()
    return (
        index,
        predictor.make_partner_samples(
            genome.read_sequences(partners), locus, np.arange(len(locus_regions)), genome, new_loci
        ),
        format_region_names(locus_regions),
    )
