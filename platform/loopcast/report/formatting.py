"""Formatting of numbers, lists, splits, controls and verdicts for reports."""

from collections.abc import Sequence

import pandas as pd

from loopcast.report.blocks import Cell

VERDICT_SIGNIFICANT = "beats controls"
VERDICT_INSUFFICIENT_SAMPLES = "too few samples"
SPLIT_NAMES = {
    "blocked": "blocked folds",
    "random": "random folds",
    "test": "the test set",
    "test-all": "the whole test table",
    "all": "all candidates",
    "beyond-1mb": "candidates beyond 1 Mb",
}
METRIC_NAMES = {"auc": "AUC", "average_precision": "Average precision", "pearson": "Pearson r"}
_CONTROL_DESCRIPTIONS = {
    "control-distance": "genomic distance",
    "control-length": "sequence length",
    "control-formula": "Xi and Beer's loop-extrusion formula",
    "control-convergent": "convergent motifs and genomic distance",
    "control-gc": "GC content",
    "control-gc-distance": "GC content and genomic distance",
    "control-memory": "how often each region was positive in training",
    "control-position": "where the training positives lie",
    "control-all": "all the shortcuts together",
}


def format_control(control_name: str) -> str:
    """Describe the input that a control reads. An unknown name is returned unchanged."""
    return _CONTROL_DESCRIPTIONS.get(control_name, control_name)


def format_split_title(split: str) -> str:
    """Format a split's name as a heading."""
    name = SPLIT_NAMES[split].removeprefix("the ")
    return name[0].upper() + name[1:]


def format_count(item_count: int, singular: str, plural: str = "") -> str:
    """Format a count with its noun: `1 locus`, `1,200 loci`. `plural` defaults to `singular` plus s."""
    noun = singular if item_count == 1 else plural or f"{singular}s"
    return f"{item_count:,} {noun}"


def format_list(names: Sequence[str], max_count: int = 6) -> str:
    """Join names as `a, b and c`, or as `a, b and 12 others` if there are more than `max_count`."""
    items = list(names)
    if len(items) > max_count:
        items = [*items[: max_count - 1], format_count(len(names) - max_count + 1, "other")]
    if len(items) < 2:
        return "".join(items)
    return f"{', '.join(items[:-1])} and {items[-1]}"


def format_number(value: float, format: str = ".3f") -> str:
    """Format `value` with a typographic minus sign. A null becomes a dash."""
    return "\N{EN DASH}" if pd.isna(value) else f"{value:{format}}".replace("-", "\N{MINUS SIGN}")


def make_number_cell(value: float, format: str = ".3f") -> Cell:
    """Make a right-aligned table cell that sorts numerically."""
    return Cell(format_number(value, format), "number", None if pd.isna(value) else round(float(value), 12))


def get_verdict_style(verdict: str) -> str:
    """Return the CSS class of a verdict."""
    return {VERDICT_SIGNIFICANT: "beats", VERDICT_INSUFFICIENT_SAMPLES: "few"}.get(verdict, "not-shown")


def make_verdict_cell(verdict: str, brief: bool = False) -> Cell:
    """Make a verdict's table cell. `brief` shortens "not shown to beat controls" to "not shown"."""
    text = verdict.removesuffix(" to beat controls") if brief else verdict
    return Cell(text, f"verdict {get_verdict_style(verdict)}")
