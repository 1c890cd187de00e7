"""Folds of a contact map: whole chromosomes, or contiguous stretches if there are too few of them."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from loopcast.core.regions import Region
from loopcast.core.types import Floats, Mask


def make_map_folds(observed_bins: Mapping[str, Mask], resolution: int, fold_count: int) -> list[list[Region]]:
    """Partition chromosomes into folds that have similar numbers of observed bins.

    Parameters
    ----------
    observed_bins : for each chromosome, whether each bin's row has an observed pixel; at least
        `fold_count` do
    resolution : bin size in bp
    fold_count : int

    Returns
    -------
    Each fold's regions. They are whole bins, and together they tile the chromosomes.
    """
    folds: list[list[Region]] = [[] for _ in range(fold_count)]
    sizes = {chrom: int(is_observed.sum()) for chrom, is_observed in observed_bins.items()}
    total_size = sum(sizes.values())
    if len(sizes) >= fold_count and max(sizes.values()) <= 2 * total_size / fold_count:
        fold_sizes = np.zeros(fold_count)
        for chrom in sorted(sizes, key=sizes.__getitem__, reverse=True):
            fold = int(fold_sizes.argmin())
            folds[fold].append(Region(chrom, 0, len(observed_bins[chrom]) * resolution))
            fold_sizes[fold] += sizes[chrom]
        return folds
    previous_size = 0
    for chrom, is_observed in observed_bins.items():
        ranks = previous_size + np.maximum(np.cumsum(is_observed) - 1, 0)
        edges = np.searchsorted(ranks * fold_count // total_size, np.arange(fold_count + 1)).tolist()
        for fold, (start, end) in enumerate(pairwise(edges)):
            if start < end:
                folds[fold].append(Region(chrom, start * resolution, end * resolution))
        previous_size += sizes[chrom]
    return folds


def merge_adjacent_regions(regions: Sequence[Region]) -> list[Region]:
    """Sort disjoint regions, and join those that abut."""
    merged: list[Region] = []
    for region in sorted(regions):
        if merged and (merged[-1].chrom, merged[-1].end) == (region.chrom, region.start):
            merged[-1] = merged[-1]._replace(end=region.end)
        else:
            merged.append(region)
    return merged


def mask_pixels_beyond_rows(band: Floats) -> Floats:
    """Return a band with NaN at each pixel [i, d] whose right bin i + d is not one of its rows.

    A training band that is cut to a region this way has no pixel that ends in or spans a held-out bin.
    """
    is_inside = np.arange(len(band))[:, None] + np.arange(band.shape[1]) < len(band)
    return np.where(is_inside, band, np.nan)


def compute_training_offsets(band: Floats, training_parts: Sequence[Floats]) -> Floats:
    """Return the log of each diagonal's mean contact in the training parts, over that in the chromosome.

    Subtracting this from the training targets takes the held-out pixels out of their expected values.
    Otherwise a fold's mean would anticorrelate with its training mean, and bias every metric downward.

    Parameters
    ----------
    band : ln(observed / expected) of the whole chromosome, shape (bin_count, diagonal_count)
    training_parts : bands of its training regions
    """

    def compute_log_means(values: Floats) -> Floats:
        sums = np.nansum(np.exp(values), axis=0, dtype=np.float64)
        return np.asarray(np.log((sums + 1) / (np.isfinite(values).sum(axis=0) + 1)), np.float32)

    return compute_log_means(np.concatenate(training_parts)) - compute_log_means(band)


def sample_training_windows(
    regions: Sequence[Region], observed_bins: Mapping[str, Mask], resolution: int, max_bin_count: int
) -> list[Region]:
    """Return the parts of `regions` that have observed bins, or an even sample of windows if they are long.

    Parameters
    ----------
    regions : whole bins
    observed_bins, resolution : as for `make_map_folds`
    max_bin_count : the approximate limit on the total number of bins; windows have a twelfth of that
    """
    window_length = max_bin_count // 12 * resolution
    windows = [
        Region(chrom, start, min(start + window_length, region_end))
        for chrom, region_start, region_end in regions
        for start in range(region_start, region_end, window_length)
        if observed_bins[chrom][
            start // resolution : min(start + window_length, region_end) // resolution
        ].any()
    ]
    bin_count = sum(window.end - window.start for window in windows) // resolution
    if bin_count > max_bin_count:
        indices = np.linspace(0, len(windows), len(windows) * max_bin_count // bin_count, endpoint=False)
        windows = [windows[int(index)] for index in indices]
    return merge_adjacent_regions(windows)
