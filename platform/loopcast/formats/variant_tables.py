"""The layouts of variant files, and the records of GWAS, eQTL and interval tables."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from loopcast.core.errors import InputError
from loopcast.formats.columns import (
    IntervalColumns,
    find_named_intervals,
    get_extra_columns,
    is_mostly_matching,
    is_numeric,
    sample_column_values,
)
from loopcast.formats.structural_tables import find_type_column, read_structural_variants
from loopcast.formats.tables import Table

VCF_COLUMNS = ["chrom", "pos", "id", "ref", "alt", "qual", "filter", "info"]
EXTRA_PREFIX = "extra:"  # marks a table's own columns among loopcast's
_CHROM_NAMES = ("chr(om(osome)?)?(name|id)?", "(snp|variant|hm)chr(om)?|seqnames?|contig")
_POSITION_NAMES = (
    "pos(ition)?|bp|basepair(location|position)?",
    "(chr|snp|variant|hm|gen)pos(ition)?|posb\\d+",
)
_ID_NAMES = ("rsid|snp|snpid|snps|rs|markername|marker", "variantid|variant|id")
_REF_NAME = "ref(erence)?(allele)?"
_ALLELE_NAMES = (
    (_REF_NAME, "alt(ernat(e|ive))?(allele)?"),
    ("(other|noneffect|noncoded)allele|nea|oa", "(effect|coded|tested)allele|ea"),
    ("a[02]|allele[02b]", "a1|allele[1a]"),
    ("major(allele)?", "minor(allele)?"),
)
_PACKED_ID = (
    r"(?P<chrom>[^:_]+)[:_-](?P<pos>\d{1,12})[:_-](?P<ref>[A-Za-z]+)[:_/>-](?P<alt>[A-Za-z]+)(?:_b\d+)?"
)
_MISSING_CELL = r"(?i)|na|nan|n/a|#n/a|null|none|\.|-"


class VariantColumns(NamedTuple):
    """The columns of a table's alleles. `position_base` is 0 for the start of a BED interval, else 1."""

    chrom: int
    position: int
    ref: int
    alt: int
    position_base: int = 1


def _is_bed_of_alleles(table: Table, interval: IntervalColumns, ref_column: int) -> bool:
    """Whether an interval is as long as its REF when read as 0-based and half-open."""
    lengths = sample_column_values(table, interval.end) - sample_column_values(table, interval.start)
    return bool((lengths == table.head.read_text(ref_column).str.len()).mean() >= 0.5)


def is_vcf(table: Table) -> bool:
    """Whether a table has VCF's header or, without any header, its first five columns."""
    if any(comment.startswith("##fileformat=VCF") for comment in table.comments):
        return True
    if table.header:
        return len(table.names) >= 5 and table.names[:8] == VCF_COLUMNS[: len(table.names)]
    has_alleles = all(
        is_mostly_matching(table, column, r"(?i)[acgtn,]+|<.*|[.*]|.*[\[\]].*") for column in (3, 4)
    )
    has_bases = table.head.match_pattern(3, "(?i)[acgtn]{1,9}").any()
    if not (has_alleles and has_bases and is_numeric(table, 1)):
        return False
    return not _is_bed_of_alleles(table, IntervalColumns(0, 1, 2), 3)


def has_reference_column(table: Table) -> bool:
    """Whether a table says which of its two alleles is the reference."""
    return table.find(_REF_NAME) is not None or find_variant_columns(table) is None


def find_variant_columns(table: Table) -> VariantColumns | None:
    """Return the columns of chromosome, position and two alleles, if a table that is no VCF has them all."""
    if not table.header:
        for ref, position_base in ((2, 1), (3, 0)):
            has_alleles = all(
                is_mostly_matching(table, column, "(?i)[acgt]{1,9}") for column in (ref, ref + 1)
            )
            if has_alleles and is_numeric(table, *range(1, ref)):
                return VariantColumns(0, 1, ref, ref + 1, position_base)
        return None
    for ref_name, alt_name in _ALLELE_NAMES:
        ref_column = table.find(ref_name)
        alt_column = table.find(alt_name)
        if ref_column is None or alt_column is None:
            continue
        chrom = table.find(*_CHROM_NAMES)
        position = table.find(*_POSITION_NAMES)
        if chrom is not None and position is not None:
            return VariantColumns(chrom, position, ref_column, alt_column)
        for interval in find_named_intervals(table)[:1]:
            position_base = 0 if _is_bed_of_alleles(table, interval, ref_column) else 1
            return VariantColumns(interval.chrom, interval.start, ref_column, alt_column, position_base)
    return None


def find_packed_id_column(table: Table) -> int | None:
    """Return the column of identifiers such as GTEx's chr1_13550_G_A_b38, if there is one."""
    columns = range(min(table.width, 30))
    return next((column for column in columns if is_mostly_matching(table, column, _PACKED_ID)), None)


def _find_lone_allele_column(table: Table) -> int | None:
    """Return an allele column of a table that has positions, such as the GWAS Catalog's risk allele."""
    return None if table.find(*_POSITION_NAMES) is None else table.find(".*allele.*", "a[012]|ea|ref|alt")


def is_variant_table(table: Table) -> bool:
    """Whether a table that is no VCF lists variants. `read_table_records` explains any missing column."""
    if find_variant_columns(table) or find_packed_id_column(table) == 0:
        return True
    return find_type_column(table) is not None or _find_lone_allele_column(table) is not None


def read_table_records(table: Table, head: Table) -> pd.DataFrame:
    """Read a block of a variant table, one row for each ALT, with the columns of `iter_vcf_records`.

    Parameters
    ----------
    table : the block
    head : the file's first rows, which decide the layout of every block

    The table's other columns follow as text, each title after `EXTRA_PREFIX`.
    """
    id_column = head.find(*_ID_NAMES)
    if (columns := find_variant_columns(head)) is not None:
        records = _read_allele_columns(table, columns)
        used_columns = list(columns[:4])
    elif (packed_column := find_packed_id_column(head)) is not None:
        records = _read_packed_ids(table, packed_column)
        used_columns = []
    elif (type_column := find_type_column(head)) is not None:
        records, used_columns = read_structural_variants(table, head, type_column)
        id_column = head.find("id|name")
    else:
        raise _make_layout_error(head)
    records["id"] = "." if id_column is None else table.read_text(id_column)
    records["line"] = table.lines
    defaults = {"status": "", "sv_length": 0, "sv_sequence": "", "haplotypes": 0}
    records = records.assign(**{name: value for name, value in defaults.items() if name not in records})
    skipped_columns = used_columns if id_column is None else [*used_columns, id_column]
    records = records.join(
        get_extra_columns(table, skipped_columns, None, head.width).add_prefix(EXTRA_PREFIX)
    )
    if records["alt"].str.contains(",", regex=False).any():
        records = records.assign(alt=records["alt"].str.split(",")).explode("alt", ignore_index=True)
    return records.astype({"alt": "str"})


def _read_allele_columns(table: Table, columns: VariantColumns) -> pd.DataFrame:
    table.require_width(max(columns[:4]) + 1)
    is_missing = table.match_pattern(columns.chrom, _MISSING_CELL)
    is_missing |= table.match_pattern(columns.position, _MISSING_CELL)
    positions = np.zeros(len(table), np.int64)
    if not is_missing.all():
        positions[~is_missing] = table.take(~is_missing).read_integers(columns.position)
        positions[~is_missing] += 1 - columns.position_base
    cells = {name: table.read_text(getattr(columns, name)) for name in ("chrom", "ref", "alt")}
    return pd.DataFrame(cells).assign(pos=positions)


def _read_packed_ids(table: Table, column: int) -> pd.DataFrame:
    is_valid = table.match_pattern(column, f"{_PACKED_ID}|{_MISSING_CELL}")
    table.reject_rows(~is_valid, column, "is not a variant. Write it as chr1_13550_G_A.")
    records = table.read_text(column).str.extract(f"^{_PACKED_ID}$")
    return records.fillna({"chrom": ".", "pos": "0", "ref": ".", "alt": "."}).astype({"pos": np.int64})


def _make_layout_error(head: Table) -> InputError:
    if (allele_column := _find_lone_allele_column(head)) is not None:
        return head.make_error(
            0,
            f"the column {head.header[allele_column]!r} gives one allele, and the second allele is missing. "
            "Add it, as the columns ref and alt or effect_allele and other_allele.",
        )
    return head.make_error(
        0,
        "these are no variants. Give a VCF, or a table with the columns chrom, pos, ref and alt, "
        "or chrom, start, end and type.",
    )
