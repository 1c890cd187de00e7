"""Labels from Hi-C maps."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from loopcast.core.intervals import REGION_COLUMNS, compute_midpoints, find_matches
from loopcast.core.notes import Notes
from loopcast.core.types import Array, Ints, Mask
from loopcast.formats.contacts.balance import BalanceError
from loopcast.formats.contacts.maps import ContactMap
from loopcast.labels.counts.base import COLUMNS, CountRules, Counts, combine_replicates, make_empty_samples
from loopcast.labels.counts.callers import COARSENING_FACTORS, PaperCaller, PoissonCaller
from loopcast.labels.counts.matching import sample_candidate_bins, select_distance_matched_rows
from loopcast.labels.counts.matrix import ChromosomeMatrix
from loopcast.labels.peaks import select_consistent_labels


class Bins(NamedTuple):
    """A chromosome's bin midpoints in bp, and the candidate bins as a mask and as sorted indices."""

    midpoints: Ints
    is_candidate: Mask
    candidate_indices: Ints


class Locus(NamedTuple):
    """A locus in bp, the `bins` under it, and the bin ranges that bound and exclude its candidates."""

    start: int
    end: int
    bins: list[int]
    excluded_range: slice
    candidate_range: slice


@dataclass(eq=False)
class HiCCounts(Counts):
    """Hi-C replicates. `maps` lists each chromosome's maps, with their name for it; `lengths` are in bp."""

    maps: Mapping[str, Sequence[tuple[ContactMap, str]]]
    lengths: Mapping[str, int]
    resolution: int
    rules: CountRules
    loci: pd.DataFrame | None
    candidates: pd.DataFrame | None

    def __post_init__(self) -> None:
        self.chroms = list(self.maps)

    def label(self, chrom: str, notes: Notes, *, min_positives: int = 1) -> pd.DataFrame:
        threshold = min_positives if self.loci is None else 0
        return self._label_loci(chrom, notes, threshold, matches_distances=self.rules.labels == "default")

    def _label_candidates(self, chrom: str, notes: Notes) -> pd.DataFrame:
        return self._label_loci(chrom, notes, 0, matches_distances=False)

    def _label_loci(
        self, chrom: str, notes: Notes, min_positives: int, matches_distances: bool
    ) -> pd.DataFrame:
        starts = np.arange(0, self.lengths[chrom], self.resolution)
        ends = np.minimum(starts + self.resolution, self.lengths[chrom])
        bins = pd.DataFrame({"chrom": chrom, "start": starts, "end": ends})
        loci = self._list_loci(bins)
        with ExitStack() as stack:
            try:
                callers = list(self._iter_callers(chrom, loci, len(bins), stack, notes))
            except BalanceError:
                if len(self.chroms) == 1:
                    raise
                notes.add(f"chromosome skipped: {chrom} could not be balanced")
                return make_empty_samples()
            is_candidate = np.all([caller.matrix.valid for caller in callers], axis=0)
            notes.add("bins skipped: they have no balancing weight", np.count_nonzero(~is_candidate))
            if self.candidates is not None:
                is_candidate &= np.bincount(find_matches(self.candidates, bins)[1], minlength=len(bins)) > 0
            locus_tables = []
            candidate_bins = Bins(compute_midpoints(bins), is_candidate, np.flatnonzero(is_candidate))
            for locus in loci:
                if all(caller.matrix.valid[locus.bins].any() for caller in callers):
                    locus_tables.append(
                        self._label_locus(
                            locus, callers, candidate_bins, min_positives, matches_distances, notes
                        )
                    )
                elif self.loci is not None:
                    notes.add("loci skipped: the bins under them have no balancing weight", scope="task")
        parts = [part for part in locus_tables if part is not None]
        if not parts:
            return make_empty_samples()
        table = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        partner_bins = table.pop("bin")
        partner_columns = {
            "chrom1": chrom,
            "chrom2": chrom,
            "start2": starts[partner_bins],
            "end2": ends[partner_bins],
        }
        return pd.DataFrame(table | partner_columns, columns=COLUMNS, copy=False)

    def _list_loci(self, bins: pd.DataFrame) -> list[Locus]:
        """Return the sorted loci of the chromosome that `bins` tile."""
        regions = bins
        if self.loci is not None:
            regions = self.loci.loc[self.loci["chrom"] == bins["chrom"].iloc[0], REGION_COLUMNS]
            regions = regions.drop_duplicates().sort_values(REGION_COLUMNS)
        locus_indices, bin_indices = find_matches(regions, bins)
        bins_by_locus = np.split(bin_indices, np.searchsorted(locus_indices, np.arange(1, len(regions))))
        max_distance = self.rules.max_distance
        bin_size = self.resolution
        max_distance = int(bins["end"].max()) if max_distance is None else max_distance
        lows = np.searchsorted(compute_midpoints(bins), compute_midpoints(regions) - max_distance)
        highs = np.searchsorted(compute_midpoints(bins), compute_midpoints(regions) + max_distance, "right")
        rows = zip(regions["start"], regions["end"], bins_by_locus, lows, highs, strict=False)
        return [
            Locus(start, end, group.tolist(), slice(start // bin_size, -(-end // bin_size)), slice(low, high))
            for start, end, group, low, high in rows
        ]

    def _iter_callers(
        self, chrom: str, loci: Sequence[Locus], bin_count: int, stack: ExitStack, notes: Notes
    ) -> Iterator[PoissonCaller]:
        rows = np.array([row for locus in loci for row in locus.bins], np.int64)

        def read_matrix(contacts: ContactMap, name: str, factor: int) -> ChromosomeMatrix:
            is_needed_row = np.bincount(rows // factor, minlength=-(-bin_count // factor)) > 0
            matrix = ChromosomeMatrix(
                contacts.to_resolution(self.resolution * factor), name, is_needed_row, notes
            )
            return stack.enter_context(closing(matrix))

        for contacts, name in self.maps[chrom]:
            finest = read_matrix(contacts, name, 1)
            if self.rules.labels == "paper":
                yield PaperCaller(
                    finest, {factor: read_matrix(contacts, name, factor) for factor in COARSENING_FACTORS}
                )
            else:
                yield PoissonCaller(finest, self.rules.fdr)

    def _label_locus(
        self,
        locus: Locus,
        callers: Sequence[PoissonCaller],
        bins: Bins,
        min_positives: int,
        matches_distances: bool,
        notes: Notes,
    ) -> dict[str, Array] | None:
        """Return one locus's sample columns, or None if it has fewer than `min_positives` positives."""
        is_tested = np.zeros(len(bins.is_candidate), np.bool_)
        is_tested[locus.candidate_range] = bins.is_candidate[locus.candidate_range]
        is_tested[locus.excluded_range] = False
        replicate_calls = [caller.call(locus.bins, is_tested) for caller in callers]
        peaks = np.concatenate([columns[calls.peak] for columns, calls in replicate_calls])
        replicate_counts = np.unique(peaks, return_counts=True)[1]
        if np.count_nonzero(replicate_counts == len(callers)) < min_positives:
            notes.add(f"loci skipped: fewer positives than {min_positives}", scope="task")
            return None
        rng = np.random.default_rng([self.rules.seed, locus.start, locus.end])
        if matches_distances:
            low, high = np.searchsorted(
                bins.candidate_indices, [locus.candidate_range.start, locus.candidate_range.stop]
            )
            partner_bins = np.union1d(
                peaks,
                sample_candidate_bins(bins.candidate_indices[low:high], locus.bins[0], np.sort(peaks), rng),
            )
            partner_bins = partner_bins[is_tested[partner_bins]]
        elif self.rules.labels == "paper":
            partner_bins = np.unique(np.concatenate([columns for columns, _ in replicate_calls]))
        else:
            partner_bins = np.flatnonzero(is_tested)
        results = zip(callers, replicate_calls, strict=True)
        table = combine_replicates(
            [caller.expand_calls(locus.bins, *result, partner_bins) for caller, result in results]
        )
        rows = np.flatnonzero(
            select_consistent_labels(table["label"], notes) & np.isfinite(table["expected"])
        )
        if matches_distances:
            distance = np.abs(bins.midpoints[partner_bins[rows]] - (locus.start + locus.end) // 2)
            rows = rows[select_distance_matched_rows(distance, table["label"][rows], rng)]
        columns = {name: values[rows] for name, values in table.items()}
        columns["start1"] = np.full(len(rows), locus.start)
        columns["end1"] = np.full(len(rows), locus.end)
        columns["bin"] = partner_bins[rows]
        return columns
