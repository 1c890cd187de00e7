"""Peaks among fragment counts: z-scores against distance, and a Weibull tail (Sanyal et al. 2012)."""

import numpy as np
import pandas as pd

from loopcast.core.fdr import compute_q_values
from loopcast.core.types import Floats, Ints
from loopcast.labels.counts.base import CountRules, PeakCalls

MIN_PAIR_COUNT = 50  # to fit the distance curve and the Weibull distribution
_LOWESS_SPAN = 0.01  # the fraction of all pairs in a LOWESS neighbourhood
_MIN_NEIGHBOURHOOD_SIZE = 250  # pairs in a neighbourhood, for a stable standard deviation


def smooth_by_distance(values: Floats, distance: Ints, span: float = _LOWESS_SPAN) -> Floats:
    """Fit non-negative `values` against log `distance` (bp) by LOWESS, and return the fit at each.

    `span` is the minimum fraction of the values in a neighbourhood.
    """
    from statsmodels.nonparametric.smoothers_lowess import lowess

    log_distance = np.log1p(distance)
    fraction = float(np.clip(_MIN_NEIGHBOURHOOD_SIZE / len(log_distance), span, 0.3))
    step = float(np.median(np.abs(log_distance - np.median(log_distance)))) * fraction / 2
    fitted = lowess(values, log_distance, frac=fraction, it=0, delta=step, return_sorted=False)
    # A local regression can fall to zero at either end, which would make any count there a peak.
    neighbourhoods = (
        pd.Series(values)
        .iloc[np.argsort(log_distance)]
        .rolling(int(fraction * len(log_distance)), center=True, min_periods=1)
    )
    return np.asarray(np.fmax(fitted, neighbourhoods.median().sort_index() / 2))


def compute_weibull_p_values(z: Floats) -> Floats:
    """Return each z-score's upper-tail p-value under a shifted Weibull distribution fitted to all of them."""
    from scipy.stats import weibull_min

    return np.asarray(weibull_min.sf(z, *weibull_min.fit(z, 2, loc=z.min() - 0.1, scale=2)))


def call_peaks(count: Floats, distance: Ints, rules: CountRules) -> PeakCalls:
    """Test each `count` against the others at a similar `distance` in bp. Both have shape (pair_count,).

    The default rule takes z-scores of the counts' square roots. The paper's z-scores of raw counts have a
    longer tail than a Weibull when the noise is overdispersed, and so give too many peaks.
    """
    values = count if rules.labels == "paper" else np.sqrt(count)
    mean = smooth_by_distance(values, distance)
    variance = smooth_by_distance((values - mean) ** 2, distance)
    z = np.divide(values - mean, np.sqrt(variance), out=np.zeros(len(mean)), where=variance > 1e-9 * mean**2)
    q = compute_q_values(compute_weibull_p_values(z), len(z)) if z.any() else np.ones(len(z))
    expected = mean if rules.labels == "paper" else mean**2 + variance
    return PeakCalls((q <= rules.fdr) & (z > 0), count, expected, z, q)
