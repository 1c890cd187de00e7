"""Sequences without coordinates: FASTA records, tables of pairs, and pasted text."""

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from loopcast.core.errors import InputError
from loopcast.core.limits import MAX_SEQUENCE_LENGTH
from loopcast.core.notes import Notes
from loopcast.core.sequences import N, Sequences
from loopcast.formats.detect import find_sequence_columns as find_sequence_columns
from loopcast.formats.detect import require_file_kind
from loopcast.formats.fasta import LETTERS, Header, stream_fasta
from loopcast.formats.files import get_file_name
from loopcast.formats.labels import LABEL, read_labels
from loopcast.formats.numbers import MISSING
from loopcast.formats.tables import Table, read_table

_LENGTH_PROBLEM = f"exceeds the limit of {MAX_SEQUENCE_LENGTH:,} bp for one sequence. Cut it into windows."


def read_fasta(location: str, notes: Notes) -> tuple[list[str], Sequences]:
    """Return every record's name and sequence, in file order. `notes` counts the bases read as N.

    Names may repeat, and sequences may be empty.
    """
    headers: list[Header] = []
    lengths: list[int] = []
    codes = bytearray()
    for item in stream_fasta(location):
        if isinstance(item, Header):
            headers.append(item)
            lengths.append(0)
        else:
            codes += item
            lengths[-1] += len(item)
            if lengths[-1] > MAX_SEQUENCE_LENGTH:
                raise InputError.from_location(
                    location, headers[-1].line, f"{headers[-1].name} {_LENGTH_PROBLEM}"
                )
    if not codes:
        raise InputError.from_location(
            location, None, "the file holds names and no bases. Check it for truncation."
        )
    notes.add(f"bases of {get_file_name(location)} read as N: not A, C, G or T", codes.count(N))
    names = [header.name or f"sequence{number}" for number, header in enumerate(headers, 1)]
    return names, Sequences.from_packed_codes(np.frombuffer(codes, np.uint8), np.array(lengths, np.int64))


def find_label_column(table: Table, sequence_columns: list[int]) -> int | None:
    """Return the column named as labels, or else the only other column that fits; None if ambiguous."""
    named_column = table.find("labels?|lable", "class|y|target")
    if named_column is not None:
        return named_column
    other_columns = [column for column in range(min(table.width, 100)) if column not in sequence_columns]
    label_columns = [
        column for column in other_columns if table.head.match_pattern(column, LABEL).mean() > 0.9
    ]
    return (
        label_columns[0] if len(label_columns) == 1 else other_columns[0] if len(other_columns) == 1 else None
    )


def _read_sequence_column(table: Table, column: int, *, allow_missing: bool) -> pd.Series:
    if not allow_missing:
        table.require_width(column + 1)
    cells = pc.ascii_upper(table.get_cells(column).fill_null(""))
    if not pc.all(pc.ascii_is_alpha(cells)).as_py():
        cells = pc.replace_substring_regex(cells, r"\s+", "")
    text = pd.Series(pd.array(cells, dtype="str"))
    is_missing = text.isin([value.upper() for value in MISSING])
    text = text.mask(is_missing, "")
    is_dna = text.str.fullmatch(f"[{LETTERS}]*" if allow_missing else f"[{LETTERS}]+")
    table.reject_rows(
        ~is_dna.to_numpy(), column, "is not DNA. Give A, C, G, T, N or IUPAC codes, or remove the row."
    )
    table.reject_rows(np.asarray(pc.binary_length(cells)) > MAX_SEQUENCE_LENGTH, column, _LENGTH_PROBLEM)
    return text


def read_sequence_pairs(location: str, notes: Notes, *, labelled: bool) -> pd.DataFrame:
    """Return seq1, seq2 (in upper case) and line for every row in file order, with `label` if `labelled`.

    Without labels, a missing sequence is "", so that its row gets a null score.
    """
    require_file_kind(
        location, ("sequence-pairs",), "a table with the DNA columns seq1 and seq2", "sequence-pairs"
    )
    table = read_table(location, notes)
    columns = find_sequence_columns(table)
    if len(columns) != 2:
        message = (
            f"{len(columns)} of its columns hold DNA, and pairs need 2. Name them seq1 and seq2 in a header."
        )
        raise table.make_error(0, message)
    seq1, seq2 = (_read_sequence_column(table, column, allow_missing=not labelled) for column in columns)
    pairs = pd.DataFrame({"seq1": seq1, "seq2": seq2, "line": table.lines})
    if labelled:
        label_column = find_label_column(table, columns)
        if label_column is None:
            raise table.make_error(
                0, "no single column holds the labels. Give 1 or 0 in a column named label."
            )
        pairs["label"] = read_labels(table, label_column)
    return pairs
