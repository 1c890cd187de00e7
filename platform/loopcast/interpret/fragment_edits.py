"""Variants applied to fragments: regions that keep their two ends, and so change length."""

import numpy as np
import pandas as pd

from loopcast.core.edits import Edit
from loopcast.core.haplotypes import HaplotypeGenome
from loopcast.core.intervals import REGION_COLUMNS, find_overlaps
from loopcast.core.limits import MAX_SEQUENCE_LENGTH
from loopcast.core.samples import Samples
from loopcast.core.sequences import Sequences
from loopcast.core.types import Ints
from loopcast.interpret.effects import UNEDITED, EditedSamples
from loopcast.interpret.haplotype_batches import list_footprints
from loopcast.kernels.edit_features import Edits


def make_fragment_edits(replacements: list[Edit], fragments: pd.DataFrame) -> tuple[Ints, Edits]:
    """Make an edit for each replacement and each fragment that it overlaps.

    Of a replacement across a fragment's edge, the part inside counts, with bases paired from the left. An
    insertion belongs to the fragment of the base on its left.

    Parameters
    ----------
    fragments : DataFrame of chrom, start, end

    Returns
    -------
    Each edit's index in `replacements`, and the edits, whose `row` is a position in `fragments`
    """
    indices, rows = find_overlaps(list_footprints(replacements), fragments)
    bounds = np.array([(edit.start, edit.end) for edit in replacements], np.int64).reshape(-1, 2)
    starts, ends = bounds[indices].T
    fragment_starts, fragment_ends = fragments[["start", "end"]].to_numpy(np.int64)[rows].T
    # A longer insertion is of unknown bases, and makes a fragment mostly N at either length.
    alts = Sequences.from_codes([edit.codes[: MAX_SEQUENCE_LENGTH // 2] for edit in replacements]).take(
        indices
    )
    clipped_starts = np.maximum(starts, fragment_starts)
    clipped_ends = np.minimum(ends, fragment_ends)
    alt_starts = np.minimum(alts.starts + clipped_starts - starts, alts.ends)
    alt_ends = np.where(
        clipped_ends == ends, alts.ends, np.minimum(alts.starts + clipped_ends - starts, alts.ends)
    )
    clipped_alts = Sequences(alts.codes, alt_starts, alt_ends, alts.ids)
    return indices, Edits(rows, clipped_starts - fragment_starts, clipped_ends - clipped_starts, clipped_alts)


def edit_samples(replacements: list[Edit], samples: Samples) -> tuple[Ints, EditedSamples]:
    """Apply each replacement alone to each sample that it overlaps.

    Returns
    -------
    Each row's index in `replacements`, and the rows, sorted by that index and then by sample
    """
    assert samples.sequences.regions is not None
    indices, edits = make_fragment_edits(replacements, samples.sequences.regions)
    hits = pd.DataFrame({"variant": indices, "row": edits.row, "edit": np.arange(len(indices))})
    first, second = (
        hits.merge(pd.DataFrame({"row": sequence_rows, "sample": np.arange(len(samples))}))
        for sequence_rows in (samples.first, samples.second)
    )
    table = first.merge(second, "outer", ["variant", "sample"]).fillna(UNEDITED).astype(np.int64)
    variant_indices, sample_indices, first_edits, second_edits = (
        table[["variant", "sample", "edit_x", "edit_y"]].to_numpy().T
    )
    return variant_indices, EditedSamples(samples.take(sample_indices), edits, first_edits, second_edits)


def concatenate_edited_samples(
    samples: Samples, first: EditedSamples, second: EditedSamples
) -> EditedSamples:
    """Join two sets of rows drawn from `samples`, so that one pass over a model's weights serves both."""
    alts = [part.edits.alts for part in (first, second)]
    starts = np.append(alts[0].starts, alts[1].starts + len(alts[0].codes))
    ends = np.append(alts[0].ends, alts[1].ends + len(alts[0].codes))
    edits = Edits(
        np.append(first.edits.row, second.edits.row),
        np.append(first.edits.offset, second.edits.offset),
        np.append(first.edits.ref_length, second.edits.ref_length),
        Sequences(np.append(alts[0].codes, alts[1].codes), starts, ends, np.arange(len(starts))),
    )
    edit_indices = [
        np.append(
            first_indices,
            np.where(second_indices == UNEDITED, UNEDITED, second_indices + len(first.edits.row)),
        )
        for first_indices, second_indices in ((first.first, second.first), (first.second, second.second))
    ]
    return EditedSamples(
        samples.take(np.append(first.samples.sample, second.samples.sample)), edits, *edit_indices
    )


def lift_fragments(genome: HaplotypeGenome, fragments: pd.DataFrame) -> pd.DataFrame:
    """Find the longest contiguous remnant of each fragment, with whatever was inserted into it.

    Returns
    -------
    DataFrame of chrom, start, end on the contigs, with the positions in `fragments` as its index. A deleted
    fragment has no row.
    """
    pieces = (
        genome.lift_regions(fragments).query("status != 'deleted'").sort_values(["row", "chrom", "start"])
    )
    previous = pieces.shift()
    is_forward = (pieces["strand"] > 0) & (previous["strand"] > 0)
    is_collinear = is_forward & (pieces["reference_start"] >= previous["reference_end"])
    is_same_copy = (pieces["row"] == previous["row"]) & (pieces["chrom"] == previous["chrom"])
    continues = is_same_copy & (is_collinear | (pieces["start"] == previous["end"]))
    remnants = pieces.groupby((~continues).cumsum()).agg(
        {"row": "first", "chrom": "first", "start": "min", "end": "max"}
    )
    longest_first = np.argsort((remnants["start"] - remnants["end"]).to_numpy(), kind="stable")
    return remnants.iloc[longest_first].drop_duplicates("row").set_index("row")[REGION_COLUMNS]
