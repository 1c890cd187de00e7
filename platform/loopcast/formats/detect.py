"""The one decision on what a file is, which `check` and every reader share."""

from loopcast.core.errors import InputError
from loopcast.core.notes import Notes
from loopcast.formats.columns import is_mostly_matching, is_numeric
from loopcast.formats.contacts.layouts import detect_contact_layout, is_labelled_matrix, is_pixel_table
from loopcast.formats.fasta import LETTERS
from loopcast.formats.kinds import FileKind, detect_kind_from_signature, make_kind_error
from loopcast.formats.layouts import detect_loop_layout
from loopcast.formats.region_layouts import find_region_columns, is_bedgraph, is_region_table
from loopcast.formats.tables import Table, extract_table, read_grid
from loopcast.formats.variant_tables import (
    find_packed_id_column,
    is_variant_table,
    is_vcf,
)

_SEQUENCE_NAME = "(seq|sequence|dna)"
_SIDE_NAMES = ("(anchor)?(1|a|left|first)", "(anchor)?(2|b|right|second)")
_DNA = rf"[ACGTNacgtn]{{2}}[\s{LETTERS}]{{2,}}"


def find_sequence_columns(table: Table) -> list[int]:
    """Return the two DNA columns that the header names, or else all columns that mostly hold DNA."""
    named_columns = [table.find(f"{_SEQUENCE_NAME}{side}|{side}{_SEQUENCE_NAME}") for side in _SIDE_NAMES]
    if None not in named_columns:
        return [column for column in named_columns if column is not None]
    return [column for column in range(min(table.width, 100)) if is_mostly_matching(table, column, _DNA)]


def _list_table_kinds(table: Table) -> list[FileKind]:
    """Return the kinds that fit a table's columns, most specific first."""
    if is_vcf(table):
        return ["vcf"]
    kinds: list[FileKind] = []
    if is_variant_table(table):
        kinds.append("variant-table")
    layout = detect_loop_layout(table)
    is_from_loop_caller = layout is not None and layout.name != "BEDPE"  # its DNA is that of motif hits
    if not kinds and not is_from_loop_caller and len(find_sequence_columns(table)) >= 2:
        kinds.append("sequence-pairs")
    if layout:
        kinds.append("contact-table" if is_pixel_table(layout) else "loops")
    elif detect_contact_layout(table):
        kinds.append("contact-table")
    elif is_region_table(table):
        kinds.append("bedgraph" if is_bedgraph(find_region_columns(table)[0]) else "regions")
    elif not kinds and find_packed_id_column(table) is not None:
        kinds.append("variant-table")
    elif table.width == 1 and not table.try_read_numbers(0)[1].any():
        kinds.append("vector")
    return kinds


def _make_unknown_layout_error(table: Table, expected: str | None, override: str | None) -> InputError:
    columns = " ".join(table.header or table.get_row(0))[:80]
    remedy = "Name them in a header (chrom, start, end; or chrom1, start1, end1, chrom2, start2, end2)"
    if table.width >= 8 and is_mostly_matching(table, 6, "[+.?-]") and is_numeric(table, 3, 4):
        message = "this is GTF or GFF. Convert its gene rows to BED, with each name in column 4."
        return table.make_error(0, message)
    if expected:
        remedy = f"Give {expected}, with a header that names its columns"
    return table.make_error(
        0,
        f"the layout is unknown: cannot tell what this is from the columns {columns!r}. {remedy}, or name "
        f"the format, as in {table.location}::format={override or 'bed'}",
    )


def list_file_kinds(
    location: str, expected: str | None = None, override: str | None = None
) -> list[FileKind]:
    """Return the kinds as which a file can be read, most specific first, from its first rows.

    There are two where a table has the columns of both, such as sequence pairs with their coordinates.
    An unknown layout is an `InputError`, whose remedy uses `expected` and `override` as in `make_kind_error`.
    """
    if kind := detect_kind_from_signature(location):
        return [kind]
    grid = read_grid(location, head=True)
    if is_labelled_matrix(grid):
        return ["my5c"]
    table = extract_table(grid, Notes())
    kinds = _list_table_kinds(table)
    if not kinds:
        raise _make_unknown_layout_error(table, expected, override)
    return kinds


def detect_file_kind(location: str) -> FileKind:
    """Return the most specific of `list_file_kinds(location)`."""
    return list_file_kinds(location)[0]


def require_file_kind(
    location: str, accepted_kinds: tuple[FileKind, ...], expected: str, override: str
) -> None:
    """Raise `InputError` unless a file has one of `accepted_kinds`. See `make_kind_error` for the rest."""
    kinds = list_file_kinds(location, expected, override)
    if not any(kind in accepted_kinds for kind in kinds):
        raise make_kind_error(location, kinds[0], expected, override)
