"""The count and FDR cutoffs that select loops from a table of pairs."""

import pandas as pd

from loopcast.core.errors import InputError
from loopcast.core.types import Mask
from loopcast.formats.layouts import LIKE_MANGO, Layout

DEFAULT_FDR = 0.05  # for files that also list insignificant pairs
DEFAULT_MIN_COUNT = 2  # for files that have read counts and no test
MAX_CALLER_FDR = 0.25  # a list of called loops stays below this; Mustache's reach 0.2


def _has_insignificant_pairs(layout: Layout, pairs: pd.DataFrame) -> bool:
    if "fdr" not in pairs or "label" in pairs or layout.name == LIKE_MANGO:
        return False
    return layout.lists_all_tested or bool((pairs["fdr"] > MAX_CALLER_FDR).any())


def _has_untested_counts(layout: Layout, pairs: pd.DataFrame) -> bool:
    """Return whether read counts are the only evidence for each pair, as in hichipper's output."""
    is_tested = layout.name == "ibed" or not {"fdr", "p_value", "confidence", "label"}.isdisjoint(pairs)
    if "count" not in pairs or is_tested:
        return False
    counts = pairs["count"].dropna()
    return layout.name == "hichipper" or bool((counts % 1 == 0).all() and counts.max() > 1)


def _require_measure(layout: Layout, pairs: pd.DataFrame, column: str, option: str, description: str) -> None:
    if column not in pairs:
        raise InputError.from_location(
            layout.table.location,
            None,
            f"{option} needs a column of {description}, and this {layout.name} file has none. "
            f"Leave {option} out, or name a column `{column}` in a header.",
        )


def find_rows_failing_cutoffs(
    layout: Layout, pairs: pd.DataFrame, min_count: float | None, fdr: float | None
) -> dict[str, Mask]:
    """Apply the given cutoffs, and the default of each that is None where the file needs one.

    Parameters
    ----------
    layout, pairs : a file's layout, and one row of `pairs` for each row of its table
    min_count : the minimum number of reads
    fdr : the maximum false discovery rate

    Returns
    -------
    A mask of shape (row_count,) for each cutoff, keyed by a reason that names its column
    """
    fdr_source = "--fdr"
    if fdr is not None:
        _require_measure(layout, pairs, "fdr", "--fdr", "FDRs")
    elif _has_insignificant_pairs(layout, pairs) or (layout.name == LIKE_MANGO and min_count is not None):
        fdr = DEFAULT_FDR
        fdr_source = "the file lists insignificant pairs; change it with --fdr"
    count_source = "--min-count"
    if min_count is not None:
        _require_measure(layout, pairs, "count", "--min-count", "counts")
    elif _has_untested_counts(layout, pairs):
        min_count = DEFAULT_MIN_COUNT
        count_source = "the file lists untested single reads; change it with --min-count"
    masks = {}
    if min_count is not None:
        reason = f"count below {min_count:g} ({count_source}) in {layout.format_measure_columns('count')}"
        masks[reason] = ~(pairs["count"] >= min_count).to_numpy()
    if fdr is not None:
        measure = "fdr" if "fdr" in layout.measures else "p_value"
        problem = "is not an FDR, since it is above 1. If it is -log10, name the column -log10(fdr)."
        layout.table.reject_rows((pairs["fdr"] > 1).to_numpy(), layout.measures[measure][0], problem)
        reason = f"FDR above {fdr:g} ({fdr_source}) in {layout.format_measure_columns(measure)}"
        masks[reason] = ~(pairs["fdr"] <= fdr).to_numpy()
    return masks
