"""Histograms of the two classes' covariates: length, distance and contact strength."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from loopcast.core.intervals import compute_pair_distances
from loopcast.core.types import Floats
from loopcast.report.canvas import (
    BLUE,
    FULL_WIDTH,
    GREY,
    HALF_WIDTH,
    LegendEntry,
    create_panels,
    set_decimal_ticks,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CLASS_LEGEND = {0: LegendEntry("negative", {"color": GREY}), 1: LegendEntry("positive", {"color": BLUE})}
_BIN_COUNT = 30


def compute_sample_measures(samples: pd.DataFrame) -> dict[str, Floats]:
    """Compute the covariates of rows of the `samples` table, omitting unknown and constant ones.

    Returns arrays of shape (sample_count,), keyed by axis label, with NaN for missing values.
    """
    is_cis = (samples["chrom1"] == samples["chrom2"]).to_numpy()
    covariates = {
        "Length of the partner (kb)": (samples["end2"] - samples["start2"]) / 1e3,
        "Distance (Mb)": pd.Series(compute_pair_distances(samples) / 1e6).where(is_cis),
        "z-score of the count": samples["z"],
    }
    if samples["z"].isna().all():
        covariates["Observed / expected count"] = samples["count"] / samples["expected"]
    finite = {name: values.where(np.isfinite(values)) for name, values in covariates.items()}
    return {
        name: values.to_numpy()
        for name, values in finite.items()
        if values.quantile(0.005) < values.quantile(0.995)
    }


def plot_class_histograms(covariates: Mapping[str, Floats], labels: Floats) -> Figure:
    """Draw one panel for each covariate, by label. Values are clipped to the 0.5% and 99.5% quantiles."""
    width = FULL_WIDTH if len(covariates) > 1 else HALF_WIDTH
    figure, all_axes = create_panels(
        [1.9], len(covariates), width=width, keys=[_CLASS_LEGEND[1], _CLASS_LEGEND[0]]
    )
    for axes, (name, values) in zip(all_axes, covariates.items(), strict=True):
        low, high = np.nanquantile(values, [0.005, 0.995])
        for label, entry in _CLASS_LEGEND.items():
            class_values = values[(labels == label) & ~np.isnan(values)]
            counts, edges = np.histogram(class_values.clip(low, high), _BIN_COUNT, (low, high))
            percentages = 100 * counts / max(int(counts.sum()), 1)
            axes.stairs(percentages, edges, fill=True, alpha=0.16, **entry.style)
            axes.stairs(percentages, edges, linewidth=1.3, **entry.style)
        axes.set(xlabel=name, ylabel="Share of the class (%)")
        set_decimal_ticks(axes.xaxis)
        set_decimal_ticks(axes.yaxis, 4)
    return figure
