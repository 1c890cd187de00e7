import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loopcast.core.composition import has_kmer, is_mostly_unknown
from loopcast.core.errors import InputError
from loopcast.core.limits import MAX_SEQUENCE_LENGTH
from loopcast.core.notes import Notes
from loopcast.core.sequences import to_text
from loopcast.formats.sequences import read_fasta, read_sequence_pairs
from support.saving import encode_table, forms, to_tab_separated

dna = st.text("ACGTNacgt", min_size=4, max_size=30)
pairs = st.lists(st.tuples(st.integers(0, 1), dna, dna), min_size=1, max_size=5)


@settings(max_examples=200)
@given(pairs, forms, st.sampled_from([(0, 1, 2), (1, 2, 0), (1, 2)]))
def test_any_ordinary_form_gives_the_same_pairs(write, rows, form, order):
    header = [("label", "seq1", "seq2")[column] for column in order]
    content = encode_table(header, [[row[column] for column in order] for row in rows], form)
    actual = read_sequence_pairs(write(content), Notes(), labelled=0 in order)
    upper = [(label, first.upper(), second.upper()) for label, first, second in rows]
    assert actual[header].to_numpy().tolist() == [[row[column] for column in order] for row in upper]


@pytest.mark.parametrize(("yes", "no"), [("TRUE", "FALSE"), ("+1", "-1"), ("pos", "neg"), ("1.0", "0.0")])
def test_label_spellings(write, notes, yes, no):
    text = to_tab_separated("id Sequence_2 Sequence_1 Class", f"a ACGT GGGG {yes}", f"b TTTT CCCA {no}")
    actual = read_sequence_pairs(write(text), notes, labelled=True)
    assert actual.to_numpy().tolist() == [["GGGG", "ACGT", 2, 1], ["CCCA", "TTTT", 3, 0]]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["1 ACGT ACGT", "2 ACGT ACGT"], ":2: '2' .* not a label"),
        (["1 ACGT ACGT", "0 ACGT MEEPQ"], ":2: 'MEEPQ' .* not DNA"),
        (["1 ACGT ACGT", "0 ACGT NA"], ":2: 'NA' .* not DNA"),
        (["1 ACGT ACGT", "0 ACGT"], ":2: short row"),
        (["1 ACGT"], "layout is unknown.*seq1 and seq2"),
        (["ACGT ACGT"], "column named label"),
    ],
)
def test_invalid_pairs_are_rejected(write, notes, lines, message):
    with pytest.raises(InputError, match=message):
        read_sequence_pairs(write(to_tab_separated(*lines)), notes, labelled=True)


def test_fasta_records_stay_in_order(write, notes):
    names, sequences = read_fasta(write(">+ one\r\nacG\r\nTRY\r\n\r\n>+\r\n>\r\nNNNA"), notes)
    assert names == ["+", "+", "sequence3"]
    assert [to_text(codes) for codes in sequences] == ["ACGTNN", "", "NNNA"]
    assert has_kmer(sequences, 3).tolist() == [True, False, False]
    assert is_mostly_unknown(sequences).tolist() == [False, False, True]


def test_long_sequences_are_complete_or_rejected(write, notes):
    bases = "A" * MAX_SEQUENCE_LENGTH
    assert read_fasta(write(f">a\n{bases}"), notes)[1].lengths.tolist() == [MAX_SEQUENCE_LENGTH]
    with pytest.raises(InputError, match=":1: a exceeds the limit"):
        read_fasta(write(f">a\n{bases}C"), notes)


def test_short_first_row_is_kept(write, notes):
    pairs = read_sequence_pairs(write("AC\tGT\nACGTA\tGGTCA\n"), notes, labelled=False)
    assert pairs["seq1"].tolist() == ["AC", "ACGTA"]


def test_missing_sequences_keep_their_rows_when_scoring(write, notes):
    text = "seq1,seq2\nACGT,GGTA\nNA,ACGT\nACGT,\nACGT\n"
    pairs = read_sequence_pairs(write(text), notes, labelled=False)
    assert pairs["seq1"].tolist() == ["ACGT", "", "ACGT", "ACGT"]
    assert pairs["seq2"].tolist() == ["GGTA", "ACGT", "", ""]
