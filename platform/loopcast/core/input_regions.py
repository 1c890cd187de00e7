"""The genome intervals on which the scores of samples depend."""

import numpy as np
import pandas as pd

from loopcast.core.samples import Samples
from loopcast.core.types import Ints

INPUT_REGION_COLUMNS = ["sample_index", "chrom", "start", "end"]


def get_sequence_regions(samples: Samples, *, include_first: bool, flank_length: int = 0) -> pd.DataFrame:
    """Get the region of each sample's second sequence and, with `include_first`, of its first.

    Parameters
    ----------
    flank_length : bp added on each side; the result may overhang a chromosome end

    Returns
    -------
    DataFrame of INPUT_REGION_COLUMNS, where `sample_index` is a position in `samples`; empty for samples
    without coordinates
    """
    regions = samples.sequences.regions
    if regions is None:
        return _make_table(np.empty(0, np.int64), pd.DataFrame(columns=INPUT_REGION_COLUMNS[1:]), 0)
    sides = [samples.first, samples.second] if include_first else [samples.second]
    sample_indices = np.tile(np.arange(len(samples)), len(sides))
    return _make_table(sample_indices, regions.iloc[np.concatenate(sides)], flank_length)


def get_spanned_regions(samples: Samples, flank_length: int = 0) -> pd.DataFrame:
    """Get the interval from each sample's left sequence to its right one, both included.

    A sample on two chromosomes has one row for each sequence. Parameters and result are those of
    `get_sequence_regions`.
    """
    regions = get_sequence_regions(samples, include_first=True, flank_length=flank_length)
    groups = regions.groupby(["sample_index", "chrom"], as_index=False)
    return groups.agg(start=("start", "min"), end=("end", "max"))


def _make_table(sample_indices: Ints, regions: pd.DataFrame, flank_length: int) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "sample_index": sample_indices,
            "chrom": regions["chrom"].array,
            "start": regions["start"].to_numpy(np.int64) - flank_length,
            "end": regions["end"].to_numpy(np.int64) + flank_length,
        }
    )
