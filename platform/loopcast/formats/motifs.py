"""Motif files: JASPAR, HOMER, HOCOMOCO, CIS-BP, MEME and TRANSFAC.

Biopython reads TRANSFAC. Its other readers report no line numbers, and its MEME reader needs optional lines.
"""

import io
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from loopcast.core.errors import InputError
from loopcast.core.motif import Motif
from loopcast.core.notes import Notes
from loopcast.core.sequences import BASES
from loopcast.core.types import Floats
from loopcast.formats.files import create_file, get_file_name, iter_line_blocks
from loopcast.formats.kinds import detect_kind_from_signature, get_explicit_format, make_kind_error
from loopcast.formats.motif_text import (
    BASE_COLUMN_HEADER,
    MATRIX_ROW,
    has_equal_row_sums,
    is_meme_text,
    is_transfac_text,
    parse_row_numbers,
)

PSEUDOCOUNT = 1e-3  # the minimum probability, so that counts and probabilities give the same motif
_FORMAT_REMEDY = "Give JASPAR, MEME, HOMER, HOCOMOCO, CIS-BP or TRANSFAC motifs."
_ALPHABET = re.compile(r"ALPHABET\s*=?\s*(.*)")
_HOMER_HEADER = re.compile(r">[ACGTRYKMSWBDHVN]+\t[^\t]+\t-?\d+\.?\d*(\t.*)?")  # consensus, name, threshold
_CISBP_FIELD = re.compile(r"(TF|TF Name|Gene|Motif|Family|Species)(?:\t(.*))?")


@dataclass
class _Record:
    """A matrix as it is written. `has_position_rows` is None until its orientation is known."""

    location: str
    name: str
    line_number: int | None
    has_position_rows: bool | None = None
    rows: list[list[float]] = field(default_factory=list)
    base_order: str = ""
    has_index_column: bool = False
    declared_width: int | None = None

    def add_row(self, row: re.Match[str]) -> None:
        numbers = parse_row_numbers(row)
        self.rows.append(numbers[1:] if self.has_index_column else numbers)
        if row["base"]:
            self.base_order += row["base"].upper()
            self.has_position_rows = False

    def make_error(self, problem: str) -> InputError:
        return InputError.from_location(self.location, self.line_number, f"motif {self.name} {problem}")


def _make_motif_name(words: list[str], index: int) -> str:
    """Join the identifier and the factor's name, as in `MA0139.1 CTCF`."""
    return " ".join(words[:2]) or f"motif{index + 1}"


def _parse_matrices(location: str, lines: list[str]) -> list[_Record]:
    """Parse matrices of either orientation, each under a `>` line, CIS-BP's fields, or no header."""
    records: list[_Record] = []
    default_name = get_file_name(location).rsplit(".", 1)[0]
    for line_number, line in enumerate(lines, 1):
        if line.startswith(">"):
            name = _make_motif_name(line[1:].split(), len(records))
            records.append(
                _Record(location, name, line_number, True if _HOMER_HEADER.fullmatch(line) else None)
            )
        elif header := BASE_COLUMN_HEADER.fullmatch(line):
            if not records or records[-1].rows:
                records.append(_Record(location, default_name, line_number))
            records[-1].has_position_rows = True
            records[-1].base_order = re.sub(r"[\s,]", "", header["bases"]).upper()
            records[-1].has_index_column = bool(header["index"])
        elif row := MATRIX_ROW.fullmatch(line):
            records = records or [_Record(location, default_name, line_number)]
            records[-1].add_row(row)
        elif cisbp_field := _CISBP_FIELD.fullmatch(line):
            if cisbp_field[1] == "Motif" and cisbp_field[2]:
                default_name = cisbp_field[2]
        elif line and not line.startswith("#"):
            is_log_odds = MATRIX_ROW.fullmatch(line.replace("-", ""))
            remedy = "Give counts or probabilities, not log-odds." if is_log_odds else _FORMAT_REMEDY
            message = f"{line[:40]!r} is not a row of counts. {remedy}"
            raise InputError.from_location(location, line_number, message)
    return records


def _parse_meme(location: str, lines: list[str]) -> list[_Record]:
    records: list[_Record] = []
    is_in_matrix = False
    for line_number, line in enumerate(lines, 1):
        alphabet = _ALPHABET.fullmatch(line)
        if alphabet and alphabet[1].upper() not in ("ACGT", "ACGU") and "DNA" not in alphabet[1]:
            message = (
                f"the alphabet is {alphabet[1]}, as for proteins. Give DNA motifs, with the alphabet ACGT."
            )
            raise InputError.from_location(location, line_number, message)
        if line.split()[:1] == ["MOTIF"]:
            records.append(
                _Record(location, _make_motif_name(line.split()[1:], len(records)), line_number, True)
            )
            is_in_matrix = False
        elif records and line.startswith("letter-probability"):
            width = re.search(r"\bw\s*=\s*(\d+)", line)
            records[-1].declared_width = int(width[1]) if width else None
            is_in_matrix = True
        elif is_in_matrix and (row := MATRIX_ROW.fullmatch(line)):
            records[-1].add_row(row)
        elif is_in_matrix and re.match(r"-?[\d.]", line):
            message = f"motif {records[-1].name} has a row that is not four probabilities. Correct it."
            raise InputError.from_location(location, line_number, message)
        elif line:
            is_in_matrix = False
    return records


def _parse_transfac(location: str, lines: list[str]) -> list[_Record]:
    from Bio.motifs import transfac

    # In one call, Biopython would give an entry without a matrix the previous entry's matrix.
    entries = re.split(r"(?m)^//\n", "".join(f"{line}\n" for line in lines if line))
    try:
        parsed = [
            motif for entry in entries for motif in transfac.read(io.StringIO(f"{entry}//"), strict=False)
        ]
    except (ValueError, IndexError) as error:
        message = f"this is not valid TRANSFAC ({error}). Correct that line."
        raise InputError.from_location(location, None, message) from None
    records = []
    for index, motif in enumerate(parsed):
        words = [word for key in ("AC", "ID", "NA") for word in motif.get(key, "").split()[:1]]
        rows = [list(motif.counts[base]) for base in BASES]
        records.append(_Record(location, _make_motif_name(words, index), None, False, rows))
    return records


def _infer_orientation(record: _Record) -> bool | None:
    """Return whether the rows are positions, or None for a 4 x 4 matrix whose sums fit both or neither."""
    if record.has_position_rows is not None:
        return record.has_position_rows
    if {len(row) for row in record.rows} != {4}:
        return len(record.rows) > 4 and len(record.rows[0]) == 4
    matrix = np.array(record.rows)
    if len(matrix) != 4:
        return len(matrix) > 4 or has_equal_row_sums(matrix)
    rows_fit = has_equal_row_sums(matrix)
    return None if rows_fit == has_equal_row_sums(matrix.T) else rows_fit


def _build_matrix(record: _Record, has_position_rows: bool | None) -> Floats:
    """Return a record's validated values, shape (width, 4), with columns A, C, G, T."""
    if not record.rows:
        message = f"Motif {record.name} has no matrix. Add it, or remove the motif."
        raise InputError.from_location(record.location, record.line_number, message)
    if has_position_rows is None:
        raise record.make_error(
            "is 4 x 4, and nothing says whether its rows are bases or positions. Append ::format=jaspar "
            "(rows are A, C, G, T) or ::format=homer (rows are positions) to the file name."
        )
    row_lengths = [len(row) for row in record.rows]
    has_all_bases = sorted(record.base_order or BASES) == list(BASES)
    if has_position_rows and (set(row_lengths) != {4} or not has_all_bases):
        cause = "Give DNA motifs, not protein ones." if min(row_lengths) >= 20 else "Check for truncation."
        raise record.make_error(f"needs four columns, one each for A, C, G and T. {cause}")
    if len(set(row_lengths)) > 1:
        lengths = ", ".join(map(str, row_lengths[:8]))
        raise record.make_error(f"has rows of unequal length ({lengths}). Give each base every position.")
    if not has_position_rows and (len(record.rows) != 4 or not has_all_bases):
        raise record.make_error("needs four rows, one each for A, C, G and T. Check for truncation.")
    if record.declared_width not in (None, len(record.rows)):
        raise record.make_error(
            f"has {len(record.rows)} of {record.declared_width} rows. Check for truncation."
        )
    matrix = np.array(record.rows) if has_position_rows else np.array(record.rows).T
    if (matrix < 0).any():
        raise record.make_error("has negative values. Give counts or probabilities, not log-odds.")
    totals = matrix.sum(axis=1)
    if not (np.isfinite(totals) & (totals > 0)).all():
        raise record.make_error("has a position without counts. Remove that position.")
    return matrix[:, np.argsort(list(record.base_order or BASES))]


def _read_records(location: str) -> list[_Record]:
    kind = detect_kind_from_signature(location)
    if kind not in ("motifs", None):
        raise make_kind_error(location, kind, "a file of motifs")
    format_name = get_explicit_format(location)
    lines = [line.strip() for block in iter_line_blocks(location) for line in block.split("\n")]
    if format_name == "meme" or (not format_name and is_meme_text(lines)):
        return _parse_meme(location, lines)
    if format_name == "transfac" or (not format_name and is_transfac_text(lines)):
        return _parse_transfac(location, lines)
    records = _parse_matrices(location, lines)
    if records and kind is None:
        message = "these numbers have no header, and no equal sums as a motif has. Begin with a line `>name`."
        raise InputError.from_location(location, records[0].line_number, message)
    for record in records:
        if format_name and not record.base_order:
            record.has_position_rows = format_name == "homer"
    return records


def read_motifs(location: str, notes: Notes) -> list[Motif]:
    """Read every motif of a file, in file order.

    Each position is rescaled to sum to 1, with probabilities of at least about `PSEUDOCOUNT`. A 4 x 4 matrix
    is oriented by its labels, its header, its sums or the file's other motifs; otherwise it is an error.
    `notes` counts the motifs that are renamed because their name repeats.
    """
    records = _read_records(location)
    if not records:
        raise InputError.from_location(location, None, f"the file is empty of motifs. {_FORMAT_REMEDY}")
    orientations = [_infer_orientation(record) for record in records]
    known_orientations = set(orientations) - {None}
    file_orientation = known_orientations.pop() if len(known_orientations) == 1 else None
    motifs: dict[str, Motif] = {}
    for record, orientation in zip(records, orientations, strict=True):
        matrix = _build_matrix(record, file_orientation if orientation is None else orientation)
        probabilities = np.maximum(matrix / matrix.sum(axis=1, keepdims=True), PSEUDOCOUNT)
        name = record.name
        if name in motifs:
            name = f"{name}-{len(motifs) + 1}"
            notes.add(f"motifs of {get_file_name(location)} renamed: the name is used twice")
        motifs[name] = Motif(name, probabilities / probabilities.sum(axis=1, keepdims=True))
    return list(motifs.values())


def write_meme(location: str, motifs: Iterable[Motif]) -> None:
    """Write motifs to `location` in MEME's minimal format, with a uniform background."""
    lines = ["MEME version 4", "", f"ALPHABET= {BASES}", "", "strands: + -", ""]
    lines += ["Background letter frequencies", " ".join(f"{base} 0.25" for base in BASES)]
    for motif in motifs:
        identifier, *other_words = motif.name.split() or ["motif"]
        lines += ["", f"MOTIF {identifier} {'_'.join(other_words)}".rstrip()]
        lines.append(f"letter-probability matrix: alength= 4 w= {motif.width} nsites= 20 E= 0")
        lines += [" ".join(f"{value:.6f}" for value in row) for row in motif.probabilities]
    with create_file(location) as stream:
        stream.write("\n".join([*lines, ""]).encode())
