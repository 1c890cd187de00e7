"""Labels from 5C matrices."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from loopcast.core.chromosomes import format_name_list
from loopcast.core.errors import InputError
from loopcast.core.genome import Genome
from loopcast.core.intervals import (
    PAIR_COLUMNS,
    REGION_COLUMNS,
    compute_midpoints,
    compute_pair_distances,
    find_matches,
    get_pair_side,
    make_region_pairs,
)
from loopcast.core.notes import Notes
from loopcast.core.types import Floats, Ints, Mask
from loopcast.formats.contacts.fragments import FiveC
from loopcast.formats.coordinate_validation import validate_coordinates
from loopcast.formats.files import get_file_name
from loopcast.labels.counts.base import CountRules, PeakCalls, combine_replicates
from loopcast.labels.counts.fragments import FragmentCounts
from loopcast.labels.counts.significance import MIN_PAIR_COUNT, call_peaks, smooth_by_distance

_OUTLIER_IQR_COUNT = 3.0  # interquartile ranges of log signal, beyond which a primer is an outlier
_MIN_OUTLIER_FOLD = 10.0  # a signal within this factor of the median is never an outlier


def _compute_primer_means(first: Ints, second: Ints, values: Floats, primer_count: int) -> Floats:
    """Return the mean value of each primer's pairs; NaN for a primer without any."""
    primer_indices = np.concatenate([first, second])
    totals = np.bincount(primer_indices, np.tile(values, 2), primer_count)
    with np.errstate(invalid="ignore"):
        return totals / np.bincount(primer_indices, minlength=primer_count)


def _find_outlier_primers(signal: Floats) -> Mask:
    """Return a mask of the primers with no reads, or far more or fewer than the others."""
    if not (signal > 0).any():
        return np.asarray(signal == 0)
    lower_quartile, median, upper_quartile = np.quantile(signal[signal > 0], [0.25, 0.5, 0.75])
    fence = (upper_quartile / lower_quartile) ** _OUTLIER_IQR_COUNT
    is_too_low = signal < min(lower_quartile / fence, median / _MIN_OUTLIER_FOLD)
    return np.asarray(is_too_low | (signal > max(upper_quartile * fence, median * _MIN_OUTLIER_FOLD)))


def call_five_c(experiment: FiveC, rules: CountRules, notes: Notes) -> tuple[pd.DataFrame, PeakCalls]:
    """Return one replicate's testable cis pairs as chrom1 ... end2, and the result for each.

    `notes` counts the primers that are corrected or dropped.
    """
    primers = experiment.primers
    file_name = get_file_name(experiment.location)
    first, second, count = (experiment.pairs[column].to_numpy() for column in ("first", "second", "count"))
    chrom = pd.factorize(primers["chrom"])[0]
    midpoints = compute_midpoints(primers)
    is_cis = chrom[first] == chrom[second]
    distance = np.abs(midpoints[second] - midpoints[first])
    _require_pairs(experiment, is_cis)
    if count[~is_cis].any():
        signal = _compute_primer_means(first[~is_cis], second[~is_cis], count[~is_cis], len(primers))
        is_outlier = _find_outlier_primers(signal)
        bias = np.where(signal > 0, signal / np.nanmean(signal[~is_outlier]), 1)
        count = count / (bias[first] * bias[second])
        notes.add(
            f"primers of {file_name} corrected by their mean trans count", np.sum((signal > 0) & ~is_outlier)
        )
    else:
        expected = smooth_by_distance(count[is_cis], distance[is_cis])
        ratio = np.divide(count[is_cis], expected, out=np.zeros(len(expected)), where=expected > 0)
        is_outlier = _find_outlier_primers(
            _compute_primer_means(first[is_cis], second[is_cis], ratio, len(primers))
        )
    notes.add(f"primers of {file_name} skipped: their signal is an outlier", is_outlier.sum())
    is_kept = is_cis & ~is_outlier[first] & ~is_outlier[second]
    _require_pairs(experiment, is_kept)
    pairs = make_region_pairs(primers.iloc[first[is_kept]], primers.iloc[second[is_kept]])
    return pairs, call_peaks(count[is_kept], compute_pair_distances(pairs), rules)


def _require_pairs(experiment: FiveC, is_usable: Mask) -> None:
    if is_usable.sum() < MIN_PAIR_COUNT:
        problem = f"has {is_usable.sum()} usable cis pairs, and calling peaks takes {MIN_PAIR_COUNT}."
        raise InputError.from_location(experiment.location, None, f"{problem} Give the whole matrix.")


@dataclass(eq=False)
class FiveCCounts(FragmentCounts):
    """5C replicates. `loci` pairs each locus (region 1) with a primer under it (region 2)."""

    replicates: Sequence[FiveC]
    rules: CountRules
    loci: pd.DataFrame
    candidates: pd.DataFrame | None
    loci_given: bool

    def __post_init__(self) -> None:
        self.chroms = list(self.loci["chrom1"].unique())

    @cached_property
    def _genome_wide_calls(self) -> tuple[pd.DataFrame, Notes]:
        """The pairs that every replicate tested. All chromosomes share one distance curve and one FDR."""
        notes = Notes()
        replicate_calls = [call_five_c(experiment, self.rules, notes) for experiment in self.replicates]
        tables = [
            pairs.assign(**vars(calls)).drop_duplicates(PAIR_COLUMNS).set_index(PAIR_COLUMNS)
            for pairs, calls in replicate_calls
        ]
        shared_pairs = tables[0].index
        for table in tables[1:]:
            shared_pairs = shared_pairs.intersection(table.index)
        notes.add("pairs unused: not tested in every replicate", max(map(len, tables)) - len(shared_pairs))
        columns = [table.loc[shared_pairs].to_dict("series") for table in tables]
        calls = [
            PeakCalls(**{name: values.to_numpy() for name, values in replicate.items()})
            for replicate in columns
        ]
        return shared_pairs.to_frame(index=False).assign(**combine_replicates(calls)), notes

    def _call_pairs(self, chrom: str, notes: Notes) -> pd.DataFrame:
        pairs, calling_notes = self._genome_wide_calls
        if chrom == self.chroms[0]:
            notes.extend(calling_notes)
        pairs = pairs[pairs["chrom1"] == chrom]
        swapped = pairs.rename(
            columns=dict(zip(PAIR_COLUMNS, PAIR_COLUMNS[3:] + PAIR_COLUMNS[:3], strict=True))
        )
        pairs = pd.concat([pairs, swapped], ignore_index=True)
        if self.candidates is not None:
            pairs = pairs.iloc[np.unique(find_matches(get_pair_side(pairs, 2), self.candidates)[0])]
        locus_primers = self.loci.set_axis(["chrom", "start", "end", *PAIR_COLUMNS[:3]], axis=1)
        pairs = (
            pairs.merge(locus_primers)
            .drop(columns=PAIR_COLUMNS[:3])
            .rename(columns=dict(zip(REGION_COLUMNS, PAIR_COLUMNS, strict=False)))
        )
        # A locus over several primers takes each partner's strongest call.
        pairs = pairs.assign(strength=pairs["label"].map({1: 0, -1: 1, 0: 2})).sort_values(["strength", "q"])
        is_self_pair = pd.MultiIndex.from_frame(pairs[PAIR_COLUMNS]).isin(pd.MultiIndex.from_frame(self.loci))
        return pairs[~is_self_pair].drop_duplicates(PAIR_COLUMNS)

    def label(self, chrom: str, notes: Notes, *, min_positives: int = 1) -> pd.DataFrame:
        samples = self._label_candidates(chrom, notes)
        if self.loci_given:
            return samples
        has_enough_positives = samples.groupby(PAIR_COLUMNS[:3])["label"].transform("sum") >= min_positives
        dropped_loci = samples.loc[~has_enough_positives, PAIR_COLUMNS[:3]].drop_duplicates()
        notes.add(f"loci skipped: fewer positives than {min_positives}", len(dropped_loci))
        return samples[has_enough_positives].reset_index(drop=True)


def _fit_to_genome(experiment: FiveC, genome: Genome, notes: Notes) -> tuple[FiveC, pd.DataFrame]:
    """Return the renamed experiment and its primers on the genome. The others still count as trans."""
    valid_primers = validate_coordinates(experiment.primers, genome, experiment.location, notes)
    primers = pd.concat([valid_primers, experiment.primers.drop(valid_primers.index)]).sort_index()
    return replace(experiment, primers=primers), valid_primers


def open_five_c(
    replicates: Sequence[FiveC],
    genome: Genome | None,
    rules: CountRules,
    loci: pd.DataFrame | None,
    candidates: pd.DataFrame | None,
    notes: Notes,
) -> FiveCCounts:
    """Check 5C replicates against each other and the genome. See `open_counts` for the parameters.

    Without `loci`, each reverse primer is a locus, or each primer if the names give no orientation.
    """
    primers = replicates[0].primers
    location = replicates[0].location
    if genome is not None:
        fitted = [_fit_to_genome(experiment, genome, notes) for experiment in replicates]
        replicates = [experiment for experiment, _ in fitted]
        primers = fitted[0][1]
    for replicate in replicates[1:]:
        if primers[REGION_COLUMNS].merge(replicate.primers[REGION_COLUMNS]).empty:
            raise InputError.from_location(
                replicate.location, None, f"shares no primer with {location}. Give replicates."
            )
    if loci is None:
        anchors = primers[primers["orientation"] != "FOR"]
        locus_primers = make_region_pairs(anchors, anchors)
    else:
        locus, primer = find_matches(loci, primers)
        notes.add("loci skipped: no 5C primer lies under them", len(loci) - len(np.unique(locus)))
        locus_primers = make_region_pairs(loci.iloc[locus], primers.iloc[primer])
    if locus_primers.empty:
        problem = (
            f"has no primer under the loci. Its primers are on {format_name_list(primers['chrom'].unique())}."
        )
        raise InputError.from_location(location, None, f"{problem} Check the loci and their assembly.")
    return FiveCCounts(replicates, rules, locus_primers.drop_duplicates(), candidates, loci is not None)
