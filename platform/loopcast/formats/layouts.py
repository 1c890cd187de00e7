"""Recognizing the column layouts in which loop callers write pairs of anchors."""

import re
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd

from loopcast.formats.columns import (
    IntervalColumns,
    compute_equal_fraction,
    drop_row_names,
    find_named_intervals,
    is_mostly_matching,
    is_numeric,
    is_row_number_column,
    sample_column_values,
)
from loopcast.formats.files import get_file_name
from loopcast.formats.kinds import FORMATS_BY_KIND, get_explicit_format
from loopcast.formats.labels import LABEL
from loopcast.formats.tables import Table

type AnchorColumns = tuple[IntervalColumns, IntervalColumns]
type AnchorForm = Literal["intervals", "midpoints", "starts", "washu", "longrange", "primers"]

PACKED_ANCHOR_PATTERNS = {  # for the forms that write an anchor in one cell
    "washu": r"(?P<chrom>[^\s,|]+?)[:,](?P<start>\d[\d,]*)[-,](?P<end>\d[\d,]*)",
    "longrange": r"(?P<chrom>[^\s,]+):(?P<start>\d+)-(?P<end>\d+)(?:,(?P<score>.*))?",
    "primers": r".*\|(?P<chrom>[^\s|]+):(?P<start>[1-9]\d*)-(?P<end>\d+)",
}
LIKE_MANGO = "Mango-like BEDPE"  # its last two columns are a count and an FDR only if an option says so
_BEDPE_ANCHORS = (IntervalColumns(0, 1, 2), IntervalColumns(3, 4, 5))
_PACKED_ANCHORS = (IntervalColumns(0, 0, 0), IntervalColumns(1, 1, 1))
_FDR_NAME = "fdr|q|qval(ue)?(bias)?|padj|padjust|adjp(val(ue)?)?|adjustedp(val(ue)?)?"
_MEASURE_NAMES = {  # patterns for `Table.names`, in order of preference
    "count": ("observed|o", "(i?pet|contact|read|raw)?counts?|[ni]?pets?|n?reads|cc|cab|if"),
    "fdr": (_FDR_NAME,),
    "score": ("score",),
    "confidence": ("bayesmixture1",),
    "label": ("label|lable", "(is)?significant"),
}
# A loop must pass against every local background of HiCCUPS, cooltools dots or HiCPeaks.
_BACKGROUND_FDR_NAME = r"fdr(bl|bottomleft|donut|h|horizontal|v|vertical)|laexp\w+qval|(d|ll)qvalue"
_CALLERS_BY_COLUMN = {
    "fdrdonut": "HiCCUPS",
    "detectionscale": "Mustache",
    "piabdistance": "Mango",
    "baitchr": "ibed",
    "bayesmixture1": "YY1 loop list",
    "qvaluebias": "FitHiChIP",
    "cab": "ChIA-PET2",
    "laexpdonutqval": "cooltools dots",
    "sourcechrom": "UCSC interact",
}
_MIN_CORRELATION_Z = 3.0  # standard errors of a rank correlation
_CHROM_NUMBER = r"^(\d{1,2}|[XYM]|MT)$|(?<=\D)\d+"  # what differs between names of one style


@dataclass(frozen=True)
class Layout:
    """The columns in which a table keeps its anchors and measures.

    Attributes
    ----------
    name : the caller or format, for messages
    table : the table, without any row names
    anchors : each anchor's columns. A single position is both start and end; a packed anchor is all three.
    measures : the columns of `count`, `fdr` and so on. Of several columns, the largest value is used.
    form : how an anchor is written
    """

    name: str
    table: Table
    anchors: AnchorColumns = _BEDPE_ANCHORS
    measures: dict[str, list[int]] = field(default_factory=dict)
    form: AnchorForm = "intervals"

    @property
    def lists_all_tested(self) -> bool:
        """Whether the caller also writes its insignificant pairs."""
        return self.name in ("Fit-Hi-C", "FitHiChIP", "Mango", "ChIA-PET2") and "fdr" in self.measures

    def format_measure_columns(self, measure: str) -> str:
        """Return the names, or else the 1-based numbers, of the columns of `measure`."""
        header = self.table.header
        return ", ".join(
            header[column] if column < len(header) else f"column {self.table.first + column + 1}"
            for column in self.measures[measure]
        )


def _find_named_measures(table: Table) -> dict[str, list[int]]:
    columns = {measure: table.find(*patterns) for measure, patterns in _MEASURE_NAMES.items()}
    background_fdrs = [i for i, name in enumerate(table.names) if re.fullmatch(_BACKGROUND_FDR_NAME, name)]
    if columns["fdr"] is None:
        columns["fdr"] = table.find(f"(neg|minus|m)?log10(of)?({_FDR_NAME})")
    if columns["fdr"] is None and columns["confidence"] is None and not background_fdrs:
        columns["p_value"] = table.find("p|pval(ue)?")
    if columns["label"] is not None and not is_mostly_matching(table, columns["label"], LABEL):
        columns["label"] = None  # it holds the loops' names
    measures = {measure: [column] for measure, column in columns.items() if column is not None}
    if background_fdrs:
        measures["fdr"] = background_fdrs
    return measures


def _make_positional_layout(format_name: str, table: Table) -> Layout:
    """Return the standard columns of one of the loop formats in `FORMATS_BY_KIND`."""
    match format_name:
        case "hichipper":
            return Layout("hichipper", table, measures={"count": [7]})
        case "mango":
            return Layout("Mango", table, measures={"count": [6], "fdr": [7]})
        case "mustache":
            return Layout("Mustache", table, measures={"fdr": [6]})
        case "hiccups":
            count_column = 7 if table.width in (20, 30) else 11
            fdr_columns = list(range(count_column + 5, count_column + 9))
            return Layout("HiCCUPS", table, measures={"count": [count_column], "fdr": fdr_columns})
        case "fithic":
            anchors = (IntervalColumns(0, 1, 1), IntervalColumns(2, 3, 3))
            return Layout("Fit-Hi-C", table, anchors, {"count": [4], "fdr": [6]}, "midpoints")
        case "ibed":
            measures = {"count": [8], "score": [9]} if is_numeric(table, 8, 9) else {}
            return Layout("ibed", table, (IntervalColumns(0, 1, 2), IntervalColumns(4, 5, 6)), measures)
        case "interact":
            anchors = (IntervalColumns(8, 9, 10), IntervalColumns(13, 14, 15))
            return Layout("UCSC interact", table, anchors, {"score": [4]})
    score_column = 6 if table.width == 7 else 7
    return Layout(
        "BEDPE", table, measures={"score": [score_column]} if is_numeric(table, score_column) else {}
    )


def _is_probability_column(table: Table, column: int) -> bool:
    values = sample_column_values(table, column)
    return is_numeric(table, column) and not ((values < 0) | (values > 1)).any()


def _is_integer_column(table: Table, column: int) -> bool:
    values, _ = table.head.try_read_numbers(column, whole=True)
    return bool((values == np.floor(values)).all())


def _is_chromosome_column(table: Table, column: int) -> bool:
    """Return whether `column` holds chromosomes, as column 0 does, rather than a BED row's name."""
    names = table.head.read_text(column)
    first_names = table.head.read_text(0)
    if names.isin(first_names).mean() >= 0.5 or is_mostly_matching(table, column, r"(?i)chr\w+"):
        return True
    starts, ends = (sample_column_values(table, column + offset) for offset in (1, 2))
    is_interval = (starts < ends) | ((starts == -1) & (ends == -1))
    styles, first_styles = (text.str.replace(_CHROM_NUMBER, "#", regex=True) for text in (names, first_names))
    return bool(is_interval.all() and (styles.isin(first_styles) | (starts == -1)).mean() >= 0.5)


def _is_mango(table: Table) -> bool:
    """Return whether columns 7 and 8 are PETs and Q, rather than BEDPE's numeric name and a score up to 1.

    Either the file name says so, or Q exceeds 0.5 somewhere and falls significantly as the PETs rise.
    """
    if "mango" in get_file_name(table.location).lower():
        return True
    pet_counts = pd.Series(sample_column_values(table, 6))
    q_values = pd.Series(sample_column_values(table, 7))
    if not (
        1 < pet_counts.nunique() < len(pet_counts) / 2 and q_values.nunique() > 1 and q_values.max() > 0.5
    ):
        return False
    return bool(pet_counts.rank().corr(q_values.rank()) < -_MIN_CORRELATION_Z / np.sqrt(len(pet_counts)))


def _detect_bedpe_caller(table: Table) -> Layout:
    """Distinguish the callers that write BEDPE's first six columns by the unnamed columns that follow."""
    if table.width in (20, 24, 30, 34):  # Juicer's motif finder appends ten columns
        hiccups = _make_positional_layout("hiccups", table)
        has_fdrs = _is_probability_column(table, hiccups.measures["fdr"][0])
        if has_fdrs and is_numeric(table, *hiccups.measures["count"]):
            return hiccups
    if table.width == 8 and is_numeric(table, 7):
        is_seventh_integer = _is_integer_column(table, 6)
        eighth_values = sample_column_values(table, 7)
        if is_seventh_integer and _is_probability_column(table, 7) and not is_row_number_column(table, 6):
            mango = _make_positional_layout("mango", table)
            return mango if _is_mango(table) else replace(mango, name=LIKE_MANGO)
        if _is_probability_column(table, 6) and not is_seventh_integer and np.nanmin(eighth_values) > 1:
            is_mostly_small = np.nanmedian(sample_column_values(table, 6)) < 0.5  # Peakachu's are large
            return _make_positional_layout("mustache" if is_mostly_small else "bedpe", table)
        has_counts = _is_integer_column(table, 7) and (table.separator == " " or eighth_values.min() == 1)
        if has_counts and table.head.match_pattern(6, r"\.").all():
            return _make_positional_layout("hichipper", table)
    return _make_positional_layout("bedpe", table)


def _detect_layout_from_values(table: Table) -> Layout | None:
    packed_forms: dict[str, AnchorForm] = {"5C primer pairs": "primers", "washU text": "washu"}
    for name, form in packed_forms.items():
        if all(is_mostly_matching(table, column, PACKED_ANCHOR_PATTERNS[form]) for column in (0, 1)):
            return Layout(name, table, _PACKED_ANCHORS, {"score": [2]} if is_numeric(table, 2) else {}, form)
    has_p_and_q = all(_is_probability_column(table, column) for column in (5, 6))
    if has_p_and_q and is_numeric(table, 1, 3, 4) and compute_equal_fraction(table, 0, 2):
        return _make_positional_layout("fithic", table)
    table = drop_row_names(table)
    if not is_numeric(table, 1, 2):
        return None
    if is_numeric(table, 9, 10, 14, 15) and all(_is_chromosome_column(table, column) for column in (8, 13)):
        return _make_positional_layout("interact", table)
    if is_mostly_matching(table, 3, r"\S+:\d+-\d+,.*"):
        anchors = (IntervalColumns(0, 1, 2), IntervalColumns(3, 3, 3))
        return Layout("washU longrange", table, anchors, form="longrange")
    if is_numeric(table, 5, 6) and compute_equal_fraction(table, 0, 4) > compute_equal_fraction(table, 0, 3):
        return _make_positional_layout("ibed", table)
    return (
        _detect_bedpe_caller(table) if is_numeric(table, 4, 5) and _is_chromosome_column(table, 3) else None
    )


def _find_named_positions(table: Table, position_pattern: str) -> AnchorColumns | None:
    """Return the columns of two anchors that the header gives as one position each."""
    anchors = []
    for side in "12":
        chrom = table.find(f"chr(om)?{side}", "chr(om)?(label)?")
        position = table.find(f"({position_pattern}){side}")
        if chrom is None or position is None:
            return None
        anchors.append(IntervalColumns(chrom, position, position))
    return anchors[0], anchors[1]


def _detect_layout_from_header(table: Table) -> Layout | None:
    measures = _find_named_measures(table)
    intervals = find_named_intervals(table)
    if len(intervals) >= 2:
        anchors = (intervals[0], intervals[1])
        if len(table.header) < table.width and anchors == _BEDPE_ANCHORS and not measures:
            return _detect_bedpe_caller(table)
        return Layout("BEDPE", table, anchors, measures)
    if midpoints := _find_named_positions(table, "(fragment)?mid"):
        return Layout("Fit-Hi-C", table, midpoints, measures, "midpoints")
    if starts := _find_named_positions(table, "loc"):
        return Layout("HiCPeaks", table, starts, measures, "starts")
    return None


def detect_loop_layout(table: Table) -> Layout | None:
    """Return a table's layout by its explicit format, its header or its values; None if it has no pairs."""
    format_name = get_explicit_format(table.location)
    if format_name in FORMATS_BY_KIND["loops"]:
        layout = _make_positional_layout(format_name, table)
        return replace(layout, measures=layout.measures | _find_named_measures(table))
    detected = _detect_layout_from_header(table) or _detect_layout_from_values(table)
    if detected is None:
        return None
    callers = (caller for column, caller in _CALLERS_BY_COLUMN.items() if column in table.names)
    measures = _find_named_measures(detected.table) or detected.measures
    return replace(detected, name=next(callers, detected.name), measures=measures)
