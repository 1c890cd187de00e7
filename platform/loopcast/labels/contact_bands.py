"""Observed Hi-C as bands of ln(observed / expected), whose pixel [i, d] joins bins i and i + d."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from loopcast.core.errors import InputError
from loopcast.core.genome import Genome
from loopcast.core.notes import Notes
from loopcast.core.types import Floats
from loopcast.formats.contacts.balance import load_or_compute_balance
from loopcast.formats.contacts.maps import ContactMap
from loopcast.labels.counts.matrix import require_balancing_direction
from loopcast.labels.counts.source import match_map_chromosomes, open_replicates

MAX_LOG_RATIO = 2.0  # ln(observed / expected) is clipped to +- this


class CountBand(NamedTuple):
    """Raw counts, and the factors that balance them; float32 arrays of shape (bin_count, diagonal_count).

    A factor is NaN where the pixel has a masked bin, spans an excluded region or leaves the chromosome.
    """

    counts: Floats
    factors: Floats

    def compute_log_ratios(self) -> tuple[Floats, Floats]:
        """Return the clipped ln(observed / expected), and each diagonal's expected value: its mean.

        A diagonal without contacts has the expected value 0, and its pixels are NaN.
        """
        band = self.counts * self.factors
        expected = np.nansum(band, axis=0, dtype=np.float64) / np.maximum(np.isfinite(band).sum(axis=0), 1)
        with np.errstate(divide="ignore", invalid="ignore"):
            np.log(np.divide(band, expected.astype(np.float32), out=band), out=band)
        return np.clip(band, -MAX_LOG_RATIO, MAX_LOG_RATIO, out=band), expected

    def split_reads(self, diagonal_count: int, seed: int) -> tuple[Self, Self] | None:
        """Assign each read of the first diagonals to one of two halves; None unless counts are integers."""
        counts = self.counts[:, :diagonal_count]
        if (counts != counts.round()).any():
            return None
        half = np.random.default_rng(seed).binomial(counts.astype(np.int64), 0.5).astype(np.float32)
        factors = self.factors[:, :diagonal_count]
        return type(self)(half, factors), type(self)(counts - half, factors)


@dataclass(frozen=True)
class ObservedMap:
    """Replicates of a Hi-C map, under a genome's chromosome names. It can be pickled.

    Attributes
    ----------
    replicates : for each chromosome with contacts, the maps that hold it and their own name for it
    resolution : bin size in bp
    excluded : DataFrame of chrom, start, end; pixels that span one of these regions are left out
    """

    replicates: Mapping[str, Sequence[tuple[ContactMap, str]]]
    resolution: int
    excluded: pd.DataFrame

    def select_chroms(self, chroms: Sequence[str]) -> Self:
        """Return the map of some of its chromosomes."""
        return replace(self, replicates={chrom: self.replicates[chrom] for chrom in chroms})

    def read_counts(self, chrom: str, bin_count: int, diagonal_count: int, notes: Notes) -> CountBand:
        """Sum the replicates' counts on one chromosome.

        Each replicate has its own balancing weights, stored or computed. Counts add, so the squares of the
        biases (reciprocal weights) add. Raises `BalanceError` if a replicate cannot be balanced.
        """
        counts = np.zeros((bin_count, diagonal_count), np.float32)
        squared_biases = np.zeros(bin_count + diagonal_count - 1)
        for contacts, name in self.replicates[chrom]:
            balance = load_or_compute_balance(contacts, name, notes)
            coverage = np.zeros(len(balance.weights))
            for first_bins, second_bins, values in contacts.iter_pixels(name):
                is_near = (second_bins - first_bins < diagonal_count) & (second_bins < bin_count)
                rows = first_bins[is_near]
                counts[rows, second_bins[is_near] - rows] += np.nan_to_num(values[is_near]).clip(0)
                for bins in (first_bins, second_bins):
                    coverage += np.bincount(bins, values, len(coverage))
            require_balancing_direction(contacts, name, balance, coverage * np.isfinite(balance.weights))
            weights = np.full(len(squared_biases), np.nan)
            weights[: min(bin_count, len(balance.weights))] = balance.weights[:bin_count]
            squared_biases += weights**-2
        weights = (squared_biases**-0.5).astype(np.float32)
        factors = weights[:bin_count, None] * sliding_window_view(weights, diagonal_count)
        is_excluded = np.zeros(len(weights), np.bool_)
        for start, end in self.excluded.loc[self.excluded["chrom"] == chrom, ["start", "end"]].to_numpy():
            is_excluded[start // self.resolution : -(-end // self.resolution)] = True
        factors[np.logical_or.accumulate(sliding_window_view(is_excluded, diagonal_count), axis=1)] = np.nan
        return CountBand(counts, factors)


def open_observed_map(
    locations: Sequence[str],
    genome: Genome,
    excluded: pd.DataFrame,
    notes: Notes,
    *,
    resolution: int | None,
    normalization: str | None = None,
) -> ObservedMap:
    """Open replicates of a Hi-C map and check them against `genome`, without reading binary files' pixels.

    Parameters
    ----------
    locations : paths or URLs
    genome : gives the chromosome names and lengths
    excluded : DataFrame of chrom, start, end, with chromosome names in any style
    notes : receives what was skipped or renamed
    resolution : bin size in bp; by default the files' only one
    normalization : the stored weights to use
    """
    maps = []
    for contacts in open_replicates(locations, notes, resolution=resolution, normalization=normalization):
        if not isinstance(contacts, ContactMap):
            message = "holds 4C or 5C counts, not a binned map. Give Hi-C, or use `loopcast locus`."
            raise InputError.from_location(contacts.location, None, message)
        maps.append(contacts)
    replicates = match_map_chromosomes(maps, genome, dict(genome.lengths), notes)
    return ObservedMap(replicates, maps[0].resolution, genome.names.rename_table(excluded))
