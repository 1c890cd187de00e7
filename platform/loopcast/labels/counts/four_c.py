"""Labels from 4C tracks."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from loopcast.core.chromosomes import ChromNames, format_name_list
from loopcast.core.errors import InputError
from loopcast.core.fdr import compute_q_values
from loopcast.core.genome import Genome
from loopcast.core.intervals import REGION_COLUMNS, compute_pair_distances, find_matches, make_region_pairs
from loopcast.core.notes import Notes
from loopcast.core.regions import Region
from loopcast.core.sequences import to_text
from loopcast.core.types import Floats, Ints, Mask
from loopcast.formats.contacts.fragments import FourC
from loopcast.formats.coordinate_validation import validate_coordinates
from loopcast.formats.files import get_file_name
from loopcast.labels.counts.base import CountRules, PeakCalls, combine_replicates
from loopcast.labels.counts.fragments import FragmentCounts
from loopcast.labels.counts.matching import select_distance_matched_rows
from loopcast.labels.counts.significance import MIN_PAIR_COUNT, call_peaks, smooth_by_distance

WINDOW_FRAGMENT_COUNT = 5  # fragments, centred on the one that is labelled
EXCLUDED_NEIGHBOUR_COUNT = 2  # fragments dropped on each side of the viewpoint, which re-ligation fills
_LOWESS_SPAN = 0.25  # the fraction of all fragments in a LOWESS neighbourhood
_MIN_STRATUM_SIZE = 1_000  # fragments at similar distances that are ranked together
_MAX_PEAK_RANK = 0.25
_DIGEST_CHUNK_LENGTH = 10_000_000  # bp digested at a time
_DIGEST_OVERLAP = 1_000


def find_enzyme(name: str) -> Any:
    """Return Biopython's restriction enzyme of this `name`, in any letter case."""
    from Bio.Restriction.Restriction import AllEnzymes

    enzymes = {str(enzyme).lower(): enzyme for enzyme in AllEnzymes if not enzyme.is_unknown()}
    if name.lower() not in enzymes:
        suggestions = [str(enzymes[other]) for other in get_close_matches(name.lower(), enzymes)]
        raise InputError(
            f"--enzyme {name!r} is unknown. Try {', '.join(suggestions or ['HindIII', 'DpnII'])}."
        )
    return enzymes[name.lower()]


def compute_restriction_fragments(genome: Genome, chrom: str, enzyme: str) -> pd.DataFrame:
    """Return chrom, start and end of the fragments between the forward-strand cuts of `enzyme`."""
    from Bio.Seq import Seq

    restriction_enzyme = find_enzyme(enzyme)
    length = genome.lengths[chrom]
    cut_arrays = [np.array([0, length])]
    for start in range(0, length, _DIGEST_CHUNK_LENGTH):
        codes = genome.fetch(chrom, start, min(start + _DIGEST_CHUNK_LENGTH + _DIGEST_OVERLAP, length))
        cut_arrays.append(np.array(restriction_enzyme.search(Seq(to_text(codes))), np.int64) - 1 + start)
    cuts = np.unique(np.concatenate(cut_arrays))
    return pd.DataFrame({"chrom": chrom, "start": cuts[:-1], "end": cuts[1:]})


def _count_fragment_reads(track: FourC, fragments: pd.DataFrame, notes: Notes) -> Floats:
    """Return each fragment's reads: zero if it is not listed, and NaN if its value is missing."""
    read_indices, fragment_indices = find_matches(track.reads, fragments)
    read_indices, first_matches = np.unique(read_indices, return_index=True)
    notes.add(
        f"rows of {get_file_name(track.location)} skipped: in no fragment",
        len(track.reads) - len(read_indices),
    )
    return np.bincount(
        fragment_indices[first_matches], track.reads["value"].to_numpy()[read_indices], len(fragments)
    ).astype(float)


def _compute_window_means(values: Floats, is_kept: Mask) -> Floats:
    """Return, for each kept fragment, the mean of `values` over the kept fragments in its window."""
    values_by_fragment = pd.Series(values, np.flatnonzero(is_kept)).reindex(range(len(is_kept)))
    return np.asarray(
        values_by_fragment.rolling(WINDOW_FRAGMENT_COUNT, center=True, min_periods=1).mean()[is_kept]
    )


def _call_windows(count: Floats, is_kept: Mask, distance: Ints, rules: CountRules) -> PeakCalls:
    """Test the window around each kept fragment.

    PCR duplicates raise single fragments far above any fitted tail, and a LOWESS span of 1% follows the
    peaks. So the default rule ranks fragments against a wide-span curve and combines a window's ranks by
    Fisher's method, which is valid for independent noise of any distribution. The central fragment must
    also rank high.
    """
    from scipy.special import gammaincc, ndtri

    mean = _compute_window_means(count, is_kept)
    if rules.labels == "paper":
        return call_peaks(mean, distance, rules)
    read_value = count[count > 0].min()  # one read, in a scaled track
    expected = read_value * np.expm1(smooth_by_distance(np.log1p(mean / read_value), distance, _LOWESS_SPAN))
    stratum_count = np.clip(len(count) // _MIN_STRATUM_SIZE, 1, round(1 / _LOWESS_SPAN))
    stratum = distance.argsort().argsort() * stratum_count // len(count)
    ratio = pd.Series(count / (expected + read_value))
    tail_fraction = ratio.groupby(stratum).rank(method="max", ascending=False, pct=True).to_numpy()
    window_sizes = np.convolve(is_kept, np.ones(WINDOW_FRAGMENT_COUNT), "same")[is_kept]
    p = gammaincc(window_sizes, window_sizes * _compute_window_means(-np.log(tail_fraction), is_kept))
    q = compute_q_values(p, len(p))
    return PeakCalls(
        (q <= rules.fdr) & (tail_fraction <= _MAX_PEAK_RANK), mean, expected, -ndtri(np.minimum(p, 0.9999)), q
    )


@dataclass(eq=False)
class FourCCounts(FragmentCounts):
    """4C `replicates`, with cis rows only. Without `fragments`, the genome is digested."""

    replicates: Sequence[FourC]
    rules: CountRules
    viewpoint: Region
    fragments: pd.DataFrame | None
    genome: Genome | None

    def __post_init__(self) -> None:
        self.chroms = [self.viewpoint.chrom]

    def _call_pairs(self, chrom: str, notes: Notes) -> pd.DataFrame:
        fragments = self.fragments
        if fragments is None:
            assert self.genome is not None and self.rules.enzyme is not None
            fragments = compute_restriction_fragments(self.genome, chrom, self.rules.enzyme)
        counts = np.array([_count_fragment_reads(track, fragments, notes) for track in self.replicates])
        _, start, end = self.viewpoint
        first_excluded = np.count_nonzero(fragments["end"] <= start) - EXCLUDED_NEIGHBOUR_COUNT
        end_excluded = np.count_nonzero(fragments["start"] < end) + EXCLUDED_NEIGHBOUR_COUNT
        is_near_viewpoint = (np.arange(len(fragments)) >= first_excluded) & (
            np.arange(len(fragments)) < end_excluded
        )
        is_missing = np.isnan(counts).any(axis=0)
        notes.add("fragments skipped: the viewpoint and its neighbours", is_near_viewpoint.sum())
        notes.add("fragments skipped: their count is missing", np.sum(is_missing & ~is_near_viewpoint))
        is_kept = ~is_near_viewpoint & ~is_missing
        for track, count in zip(self.replicates, counts[:, is_kept], strict=True):
            if np.count_nonzero(count) < MIN_PAIR_COUNT:
                problem = f"has reads in {np.count_nonzero(count)} cis fragments, and calling peaks takes "
                remedy = f"{MIN_PAIR_COUNT}. Check the viewpoint and the fragments."
                raise InputError.from_location(track.location, None, problem + remedy)
        pairs = make_region_pairs(
            pd.DataFrame([self.viewpoint] * is_kept.sum(), columns=REGION_COLUMNS), fragments[is_kept]
        )
        calls = [
            _call_windows(count[is_kept], is_kept, compute_pair_distances(pairs), self.rules)
            for count in counts
        ]
        return pairs.assign(**combine_replicates(calls))

    def label(self, chrom: str, notes: Notes, *, min_positives: int = 1) -> pd.DataFrame:
        samples = self._label_candidates(chrom, notes)
        if self.rules.labels == "paper":
            return samples
        rng = np.random.default_rng(self.rules.seed)
        rows = select_distance_matched_rows(compute_pair_distances(samples), samples["label"].to_numpy(), rng)
        return samples.iloc[rows].reset_index(drop=True)


def _select_cis_reads(track: FourC, chrom: str, genome: Genome | None, notes: Notes) -> FourC:
    names = track.reads["chrom"].unique()
    name = ChromNames(names).find(chrom)
    if name is None:
        problem = (
            f"has only trans rows: none on {chrom}, where the viewpoint is, but on {format_name_list(names)}."
        )
        raise InputError.from_location(track.location, None, f"{problem} Check --locus.")
    reads = track.reads[track.reads["chrom"] == name]
    notes.add(
        f"rows of {get_file_name(track.location)} skipped: trans contacts", len(track.reads) - len(reads)
    )
    if genome is not None:
        reads = validate_coordinates(reads, genome, track.location, notes)
    return FourC(track.location, reads.assign(chrom=chrom))


def _infer_fragments(replicates: Sequence[FourC], notes: Notes) -> pd.DataFrame:
    """Return the tracks' rows if they are complete fragments, which vary in size, unlike fragment ends."""
    rows = pd.concat([track.reads[REGION_COLUMNS] for track in replicates])
    if (rows["end"] - rows["start"]).value_counts(normalize=True).max() > 0.5:
        problem = "lists fragment ends, not whole fragments. Give --enzyme, or the fragments as --candidates."
        raise InputError.from_location(replicates[0].location, None, problem)
    notes.add("track taken to list every fragment: there is no --enzyme and no --candidates")
    return rows


def open_four_c(
    replicates: Sequence[FourC],
    genome: Genome | None,
    rules: CountRules,
    loci: pd.DataFrame | None,
    candidates: pd.DataFrame | None,
    notes: Notes,
) -> FourCCounts:
    """Check 4C replicates, whose viewpoint is the one row of `loci`. See `open_counts` for the parameters."""
    if loci is None or len(loci) != 1:
        problem = "is a 4C track, which has one viewpoint and does not say where. Give it as one --locus."
        raise InputError.from_location(replicates[0].location, None, problem)
    viewpoint = Region(*next(loci[REGION_COLUMNS].itertuples(index=False)))
    replicates = [_select_cis_reads(track, viewpoint.chrom, genome, notes) for track in replicates]
    if rules.enzyme:
        if candidates is not None or genome is None:
            raise InputError("4C fragments come from --enzyme with --genome, or from --candidates. Give one.")
        find_enzyme(rules.enzyme)
        return FourCCounts(replicates, rules, viewpoint, None, genome)
    fragments = _infer_fragments(replicates, notes) if candidates is None else candidates
    fragments = fragments.loc[fragments["chrom"] == viewpoint.chrom, REGION_COLUMNS].drop_duplicates()
    if fragments.empty:
        raise InputError(f"No candidate is on {viewpoint.chrom}, where the viewpoint is. Check --candidates.")
    return FourCCounts(replicates, rules, viewpoint, fragments.sort_values(REGION_COLUMNS), None)
