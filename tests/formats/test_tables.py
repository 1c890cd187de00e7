import numpy as np
import pytest

from loopcast.core.errors import InputError
from loopcast.formats import tables
from loopcast.formats.tables import read_grid, read_table
from support.saving import to_tab_separated


@pytest.mark.parametrize(
    ("text", "header"),
    [
        ("chr1\t1\t2\n", []),
        ("chr1\tx1\tx2\nchr1\t1\t2\n", ["chr1", "x1", "x2"]),
        ("#chrom start end\n# version 2\nchr1\t1\t2\n", ["chrom", "start", "end"]),
        ("#chr1\t7\t9\nchr1\t1\t2\n", []),
        ("Table S1: peaks\t\t\n\t\t\nc\ts\te\nchr1\t1\t2\n\t\t\n", ["c", "s", "e"]),
        ("Loops of run 12\nchrom start end\nchr1 1 2\n", ["chrom", "start", "end"]),
        ("Rows,1\n\nchrom,start,end\nchr1,1,2\n", ["chrom", "start", "end"]),
        ("sep=;\nc;s;e;;\nchr1;1;2;;\n", ["c", "s", "e"]),
        (",0,1,2\n0,chr1,1,2\n", ["0", "1", "2"]),
        ('"c" "s" "e"\n"peak_a" "chr1" 1 2\n', ["c", "s", "e"]),
    ],
)
def test_header_is_distinguished_from_data(write, notes, text, header):
    table = read_table(write(text), notes)
    assert (table.header, len(table), table.get_row(0)[:3]) == (header, 1, ["chr1", "1", "2"])


def test_first_row_is_data_even_with_header_words(write, notes):
    assert len(read_table(write(to_tab_separated("chr1 1 2 start . +", "chr1 5 6 pos . -")), notes)) == 2


def test_line_numbers_include_comments_and_blanks(write, notes):
    text = '# a\n\nc,s,e,n\nchr1,1,2,"two\nlines, ""quoted"""\n# b\nc,s,e,n\nchr1,3,4,x\n'
    table = read_table(write(text), notes)
    assert table.lines.tolist() == [4, 8]
    assert table.read_text(3).tolist() == ['two\nlines, "quoted"', "x"]
    assert list(notes) == [("lines of input.txt skipped: the header repeated", 1)]


def test_blocks_join_without_loss(write, notes, monkeypatch):
    monkeypatch.setattr(tables, "BLOCK_BYTES", 50)
    table = read_table(write("".join(f"chr1\t{i}\t{i + 1}\r\n\r\n" for i in range(100))), notes)
    assert table.read_integers(1).tolist() == list(range(100))
    assert table.lines.tolist() == list(range(1, 200, 2))


def test_cells_of_a_tab_separated_file_keep_spaces_and_commas(write, notes):
    table = read_table(write('chr1\t1\t2\ta b, 5" end\nchr1 3  4 typed\n'), notes)
    assert table.read_text(3).tolist() == ['a b, 5" end', "typed"]


@pytest.mark.parametrize(
    ("separator", "cell", "value"),
    [
        *[("\t", cell, 100_000) for cell in ("1e+05", "100000.0", "100,000", "100 000", "+100000")],
        ("\t", "1.86E+08", 186_000_000),
        ("\t", "1.000.000", 1_000_000),
        (",", '"100,000"', 100_000),
        *[(";", cell, 100_000) for cell in ("100.000", "100,000", "100000,0", "1,0E+05", "100000.0")],
    ],
)
def test_integers_in_any_notation(write, notes, separator, cell, value):
    assert read_table(write(separator.join(["chr1", "5", cell, "7"])), notes).read_integers(2).tolist() == [
        value
    ]


@pytest.mark.parametrize(
    ("separator", "cells", "values"),
    [
        (";", ["0,05", "1,234"], [0.05, 1.234]),
        (";", ["1,234", "1.5"], [1.234, 1.5]),
        (";", ["1.234,5", "7"], [1234.5, 7]),
        ("\t", ["0,05", "1,234"], [0.05, 1.234]),
        ("\t", ["1,234", "1,234.5"], [1234, 1234.5]),
        ("\t", ["NA", "", ".", "nan", "2"], [np.nan] * 4 + [2]),
    ],
)
def test_column_decides_meaning_of_comma(write, notes, separator, cells, values):
    text = "\n".join(separator.join(["chr1", "1", "2", cell]) for cell in cells)
    np.testing.assert_array_equal(read_table(write(text), notes).read_numbers(3, missing=True), values)


@pytest.mark.parametrize("cell", ["100000.5", "NA", "", "-5", "inf", "1e400", "0x10", "12kb", "100.000"])
def test_bad_coordinates_name_the_line_and_the_column(write, notes, cell):
    with pytest.raises(InputError, match=r"input.txt:3: .* in column 2 \(start\)"):
        read_table(
            write(to_tab_separated("chrom start end", "chr1 1 2", f"chr1 {cell} 9")), notes
        ).read_integers(1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        ("chrom\tstart\tend\n", "header and no rows"),
        ("#chrom\tstart\tend\n", "only a header"),
        ("chr1\t1\t2\nchr1\t5\n", ":2: short row"),
        ("chr1,1,2\nchr1,3,4\nchr1,100,000,200,000\n", ":3: .* past the 3 columns"),
        ('chr1,1,2,a\nchr1,3,4,"b\nchr1,5,6,c\n', ":2: a quoted field"),
        ("1\t2\t3\n#DIV/0!\t2\tx\n", ":2: 'x'"),
    ],
)
def test_malformed_tables_report_the_cause(write, notes, text, message):
    with pytest.raises(InputError, match=message):
        read_table(write(text), notes).read_integers(2)


def test_row_limit(write, notes):
    assert len(read_table(write("# a\nc\ts\te\n" + "chr1\t1\t2\n" * 50), notes, max_row_count=50)) == 50
    with pytest.raises(InputError, match="limit of 50 rows"):
        read_grid(write("chr1\t1\t2\n" * 60), max_row_count=50)
