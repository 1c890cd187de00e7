"""Tables of structural variants: a type, with an interval, a position and a length, or two breakpoints."""

import numpy as np
import pandas as pd

from loopcast.core.types import Ints
from loopcast.formats.columns import (
    IntervalColumns,
    is_mostly_matching,
    read_chromosome_column,
    read_interval,
)
from loopcast.formats.layouts import Layout, detect_loop_layout
from loopcast.formats.region_layouts import find_region_columns, is_region_table
from loopcast.formats.tables import Table

SYMBOLIC_TYPES = "del(?:etion)?|dup(?:lication)?|inv(?:ersion)?|ins(?:ertion)?"
_COPY_NUMBER_TYPES = {"LOSS": "DEL", "GAIN": "DUP"}
_TYPE_CELL = rf"(?i)<?(?:{SYMBOLIC_TYPES})(?::[\w:]+)?>?"


def find_type_column(table: Table) -> int | None:
    """Return the column of types such as DEL or inversion, if there is one.

    `loss` and `gain` count only under a header such as `type`, since they also describe differential peaks.
    """
    named_column = table.find("(sv|cnv|variant)?(sub)?type")
    if named_column is not None and table.head.match_pattern(named_column, f"{_TYPE_CELL}|loss|gain").any():
        return named_column
    columns = range(min(table.width, 30))
    return next((column for column in columns if is_mostly_matching(table, column, _TYPE_CELL)), None)


def _read_breakpoint(table: Table, columns: IntervalColumns) -> tuple[pd.Series, Ints]:
    """Return the chromosome and 1-based centre of each of BEDPE's confidence intervals."""
    regions = read_interval(table, columns, unknown=True)
    return regions["chrom"], np.maximum((regions["start"] + regions["end"] + 1) // 2, 0).to_numpy()


def _read_breakpoint_pairs(table: Table, layout: Layout) -> pd.DataFrame:
    first_chroms, first_positions = _read_breakpoint(table, layout.anchors[0])
    second_chroms, second_positions = _read_breakpoint(table, layout.anchors[1])
    lengths = np.where(first_chroms == second_chroms, np.abs(second_positions - first_positions), 0)
    positions = np.where(lengths > 0, np.minimum(first_positions, second_positions), first_positions)
    return pd.DataFrame({"chrom": first_chroms, "pos": positions, "sv_length": lengths})


def _read_extents(table: Table, head: Table, has_lengths: bool) -> tuple[pd.DataFrame, list[int]]:
    """Return chrom, pos and sv_length (0 if the coordinates give none), and the columns that they use."""
    layout = detect_loop_layout(head)
    if layout is not None and layout.form == "intervals":
        return _read_breakpoint_pairs(table, layout), [*layout.anchors[0], *layout.anchors[1]]
    chrom_column = head.find("chr(om(osome)?)?")
    position_column = head.find("pos(ition)?")
    end_column = head.find("end|stop")
    if chrom_column is not None and position_column is not None and end_column is not None:
        interval = IntervalColumns(chrom_column, position_column, end_column)  # POS and END, as in VCF
    elif chrom_column is not None and position_column is not None and has_lengths:
        chroms = read_chromosome_column(table, chrom_column)
        extents = pd.DataFrame({"chrom": chroms, "pos": table.read_integers(position_column), "sv_length": 0})
        return extents, [chrom_column, position_column]
    elif is_region_table(head):
        region_table, interval = find_region_columns(head)
        interval = IntervalColumns(*(column + region_table.first - head.first for column in interval))
    else:
        raise head.make_error(
            0, "structural variants need the columns chrom, start and end, or chrom, pos and svlen."
        )
    regions = read_interval(table, interval)
    extents = {
        "chrom": regions["chrom"],
        "pos": regions["start"],
        "sv_length": regions["end"] - regions["start"],
    }
    return pd.DataFrame(extents), list(interval)


def read_structural_variants(table: Table, head: Table, type_column: int) -> tuple[pd.DataFrame, list[int]]:
    """Read a block of a table as symbolic alleles.

    Parameters
    ----------
    table, head : the block, and the file's first rows, which decide the layout
    type_column : from `find_type_column`

    Returns
    -------
    records : chrom, pos (the 1-based base before the variant), ref, alt and sv_length in bp. A column of
        lengths applies to insertions, and wherever the coordinates span nothing.
    used_columns : the columns that `records` replaces
    """
    length_column = head.find("svlen|svlength|length|size")
    records, used_columns = _read_extents(table, head, length_column is not None)
    types = table.read_text(type_column).str.strip("<>").str.upper()
    types = types.str[:3].where(
        table.match_pattern(type_column, _TYPE_CELL), types.replace(_COPY_NUMBER_TYPES)
    )
    if length_column is not None:
        lengths = np.abs(np.nan_to_num(table.read_numbers(length_column, missing=True))).astype(np.int64)
        uses_length = ((types == "INS") | (records["sv_length"] == 0)) & (lengths > 0)
        records["sv_length"] = records["sv_length"].mask(uses_length, lengths)
    return records.assign(ref="N", alt="<" + types + ">"), [*used_columns, type_column]
