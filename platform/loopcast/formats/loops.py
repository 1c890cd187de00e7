"""Reading pairs of anchors, and selecting the loops among them."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from loopcast.core.chromosomes import ChromNames
from loopcast.core.errors import InputError
from loopcast.core.fdr import compute_q_values
from loopcast.core.genome import Genome
from loopcast.core.intervals import PAIR_COLUMNS, make_region_pairs, order_left_first
from loopcast.core.notes import Notes
from loopcast.core.types import Array, Mask
from loopcast.formats.columns import IntervalColumns, read_chromosome_column, read_interval
from loopcast.formats.coordinate_validation import validate_coordinates
from loopcast.formats.detect import detect_file_kind, require_file_kind
from loopcast.formats.files import get_file_name
from loopcast.formats.kinds import make_kind_error
from loopcast.formats.labels import read_labels
from loopcast.formats.layouts import LIKE_MANGO, PACKED_ANCHOR_PATTERNS, Layout, detect_loop_layout
from loopcast.formats.loop_cutoffs import DEFAULT_FDR, MAX_CALLER_FDR, find_rows_failing_cutoffs
from loopcast.formats.numbers import parse_numbers
from loopcast.formats.tables import Table, read_table

_DUPLICATE_AGGREGATIONS = {"count": "max", "fdr": "min", "score": "max", "confidence": "max"}
_MAX_POSITION = 1e12


def _read_packed_anchor(table: Table, column: int, form: str) -> pd.DataFrame:
    """Return chrom, start, end and any score from cells such as `chr1:9000-9500,6.1`."""
    table.require_width(column + 1)
    fields = pc.extract_regex(table.get_cells(column), f"^{PACKED_ANCHOR_PATTERNS[form]}$")
    example = "name|hg19|chr1:9001-9500" if form == "primers" else "chr1:9000-9500"
    table.reject_rows(np.asarray(fields.is_null()), column, f"is not an anchor. Write it as {example}.")
    anchor = pd.DataFrame({"chrom": pd.array(fields.field("chrom"), dtype="str")})
    for bound in ("start", "end"):
        positions = np.asarray(pc.cast(pc.replace_substring(fields.field(bound), ",", ""), pa.float64()))
        table.reject_rows(positions > _MAX_POSITION, column, "is too large. Correct or remove the row.")
        anchor[bound] = positions.astype(np.int64)
    is_reversed = (anchor["end"] < anchor["start"]).to_numpy()
    table.reject_rows(is_reversed, column, "ends before it starts. Swap the two.")
    if form == "primers":  # my5C labels are 1-based
        anchor["start"] -= 1
    if form == "longrange":
        anchor["score"] = parse_numbers(fields.field("score"), whole=False, decimal_comma=False)[0]
    return anchor


def _read_anchor(layout: Layout, columns: IntervalColumns, resolution: int | None) -> pd.DataFrame:
    table = layout.table
    if columns.chrom == columns.start:
        return _read_packed_anchor(table, columns.chrom, layout.form)
    if columns.start != columns.end:
        return read_interval(table, columns, unknown=True)
    if resolution is None:
        message = f"{layout.name} lists bin {layout.form}, so it needs the bin size. Give --resolution."
        raise InputError.from_location(table.location, None, message)
    starts = table.read_integers(columns.start)
    if layout.form == "midpoints":
        starts = starts - resolution // 2
    chroms = read_chromosome_column(table, columns.chrom)
    return pd.DataFrame({"chrom": chroms, "start": np.maximum(starts, 0), "end": starts + resolution})


def _read_measure(table: Table, measure: str, columns: list[int]) -> Array:
    if measure == "label":
        return read_labels(table, columns[0])
    if measure in ("score", "p_value"):  # optional values, in whose column any text is allowed
        return table.try_read_numbers(columns[0])[0]
    if measure == "count":
        return table.read_counts(columns[0])
    table.require_width(max(columns) + 1)
    values = np.asarray(np.max([table.read_numbers(column, missing=True) for column in columns], axis=0))
    is_logarithm = measure == "fdr" and "log10" in "".join(table.names[columns[0] : columns[0] + 1])
    return 10 ** -np.abs(values) if is_logarithm else values


def read_layout(location: str, notes: Notes, *, head: bool = False, accept_pixels: bool = True) -> Layout:
    """Read a table of pairs and detect its layout.

    With `head`, only the start of the file is read. With `accept_pixels`, a bg2 map counts as pairs.
    """
    expected = "a table of loops"
    require_file_kind(
        location, ("loops", "contact-table") if accept_pixels else ("loops",), expected, "bedpe"
    )
    layout = detect_loop_layout(read_table(location, notes, head=head))
    if layout is None:
        raise make_kind_error(location, detect_file_kind(location), expected, "bedpe")
    return layout


def _read_layout_rows(layout: Layout, resolution: int | None) -> pd.DataFrame:
    first_anchors = _read_anchor(layout, layout.anchors[0], resolution)
    second_anchors = _read_anchor(layout, layout.anchors[1], resolution)
    measures = {name: _read_measure(layout.table, name, columns) for name, columns in layout.measures.items()}
    if "p_value" in measures:
        p_values = measures["p_value"]
        if (p_values > MAX_CALLER_FDR).any() and not (p_values > 1).any():  # all tested pairs are listed
            measures["fdr"] = compute_q_values(np.nan_to_num(p_values, nan=1), len(p_values))
    if "score" in second_anchors:
        measures["score"] = second_anchors["score"]
    if "score" in measures and np.isnan(measures["score"]).all():
        del measures["score"]
    return make_region_pairs(first_anchors, second_anchors).assign(line=layout.table.lines, **measures)


def read_pairs(location: str, notes: Notes, *, resolution: int | None = None) -> pd.DataFrame:
    """Read every row of a table of pairs, in file order and with the anchors as written.

    Parameters
    ----------
    location : a file in any layout that `detect_loop_layout` recognizes
    notes : counts the skipped title and header lines
    resolution : bin size in bp, for layouts that give each anchor as one position

    Returns
    -------
    DataFrame with chrom1 ... end2 (-1 for an unknown anchor), the 1-based `line`, and those of `count`,
    `fdr`, `p_value`, `score`, `confidence` and `label` that the layout has
    """
    return _read_layout_rows(read_layout(location, notes), resolution)


def _normalize_chromosome_names(pairs: pd.DataFrame) -> pd.DataFrame:
    """Give each chromosome one name, where a file mixes `chr1` and `1`."""
    names = pd.concat([pairs["chrom1"], pairs["chrom2"]]).unique().tolist()
    prefixed_names = [name for name in names if name.lower().startswith("chr")]
    return ChromNames(prefixed_names).rename_table(pairs) if 0 < len(prefixed_names) < len(names) else pairs


def _drop_rows(pairs: pd.DataFrame, masks: dict[str, Mask], location: str, notes: Notes) -> pd.DataFrame:
    """Drop the rows in any of `masks`, and count each under the first reason that applies."""
    is_kept = np.ones(len(pairs), np.bool_)
    row_counts = {}
    for reason, mask in masks.items():
        row_counts[reason] = int((is_kept & np.asarray(mask)).sum())
        is_kept &= ~np.asarray(mask)
    if not is_kept.any():
        causes = "; ".join(f"{reason}: {count:,}" for reason, count in row_counts.items() if count)
        message = f"no loop is left. Rows skipped for {causes}. Give cis loops that pass the cutoffs."
        raise InputError.from_location(location, None, message)
    for reason, count in row_counts.items():
        notes.add(f"rows of {get_file_name(location)} skipped: {reason}", count)
    return pairs[is_kept]


def _merge_duplicates(pairs: pd.DataFrame) -> pd.DataFrame:
    """Sort cis pairs, and give a repeated one its first line and its best count, FDR and score."""
    sort_keys = [pd.factorize(pairs["chrom1"], sort=True)[0]]
    sort_keys += [pairs[column].to_numpy() for column in ("start1", "end1", "start2", "end2")]
    order = np.lexsort(sort_keys[::-1])
    is_first = np.append(True, np.any([np.diff(key[order]) != 0 for key in sort_keys], axis=0))
    loops = pairs.iloc[order[is_first]].reset_index(drop=True)
    for column, aggregation in _DUPLICATE_AGGREGATIONS.items():
        if column in pairs and not is_first.all():
            loops[column] = pairs[column].iloc[order].groupby(np.cumsum(is_first)).agg(aggregation).to_numpy()
    return loops


def read_loops(
    location: str,
    notes: Notes,
    *,
    min_count: float | None = None,
    fdr: float | None = None,
    resolution: int | None = None,
    genome: Genome | None = None,
) -> pd.DataFrame:
    """Read the loops of a file: cis, left anchor first, distinct and sorted.

    Parameters
    ----------
    location, resolution : see `read_pairs`
    notes : counts the skipped, merged, clipped and renamed rows. Rows with label 0 are skipped.
    min_count, fdr : cutoffs; see `find_rows_failing_cutoffs` for their defaults
    genome : if given, the loops are renamed, clipped and filtered to fit it

    Returns
    -------
    DataFrame with the columns of `read_pairs`, and at least one row
    """
    layout = read_layout(location, notes, accept_pixels=False)
    pairs = _normalize_chromosome_names(_read_layout_rows(layout, resolution))
    chrom1, start1, end1, chrom2, start2, end2 = (pairs[column] for column in PAIR_COLUMNS)
    masks = {
        "an unknown end": (chrom1 == ".") | (chrom2 == ".") | (start1 < 0) | (start2 < 0),
        "trans pairs": chrom1 != chrom2,
        "an anchor paired with itself": (start1 == start2) & (end1 == end2),
    }
    if "label" in pairs:
        masks["labelled as no loop"] = pairs["label"] == 0
    masks |= find_rows_failing_cutoffs(layout, pairs, min_count, fdr)
    pairs = _drop_rows(pairs, masks, location, notes)
    if genome is not None:
        pairs = validate_coordinates(pairs, genome, location, notes)
    loops = _merge_duplicates(order_left_first(pairs))
    file_name = get_file_name(location)
    notes.add(f"rows of {file_name} merged: the same loop again", len(pairs) - len(loops))
    if layout.name == LIKE_MANGO and min_count is None and fdr is None:
        reason = f"loops of {file_name} kept: if {layout.format_measure_columns('fdr')} is an FDR, give --fdr"
        notes.add(reason, (loops["fdr"] > DEFAULT_FDR).sum())
    return loops
