from pathlib import Path

import numpy as np
import pytest

from loopcast.core.errors import InputError
from loopcast.formats.detect import detect_file_kind
from loopcast.formats.motifs import read_motifs, write_meme

CASES = Path(__file__).parent / "cases"
EXPECTED = [[0.8, 0.1, 0.1, 0], [0.1, 0.2, 0.3, 0.4]]
JASPAR = ">MA1 X\nA [ 8 1 ]\nC [ 1 2 ]\nG [ 1 3 ]\nT [ 0 4 ]\n"
MEME = "MEME version 4\n\nMOTIF MA1 X\nletter-probability matrix:{}\n0.8 0.1 0.1 0\n0.1 0.2 0.3 0.4\n"


def read_consensus(location, notes):
    motifs = read_motifs(location, notes)
    return ["".join("ACGT"[base] for base in motif.probabilities.argmax(axis=1)) for motif in motifs]


@pytest.mark.parametrize(
    "text",
    [
        JASPAR,
        ">MA1\tX\r\n8\t1\r\n1\t2\r\n1\t3\r\n0\t4",
        ">MA1 X\nT[0 1.0]\nG[.25 0.75]\nC[0.25 .5]\nA[2.00 2.5e-1]\n",
        MEME.format(""),
        MEME.format(" alength= 4 w= 2 nsites= 10 E= 1e-9").replace("0.4", "0.399") + "URL none\n",
        MEME.format("").replace("4\n\n", "4\nALPHABET= ACGT\nBackground letter frequencies\nA .3 C .2\n"),
    ],
)
def test_every_form_gives_the_same_matrix(write, notes, text):
    (motif,) = read_motifs(write(text), notes)
    assert motif.name == "MA1 X"
    np.testing.assert_allclose(motif.probabilities, EXPECTED, atol=1.1e-3)
    np.testing.assert_allclose(motif.probabilities.sum(axis=1), 1)
    assert motif.probabilities.min() > 0


def test_meme_output_round_trips(write, notes, tmp_path):
    motifs = read_motifs(write(JASPAR + "\n" + JASPAR + JASPAR.replace("MA1 X", "B")), notes)
    write_meme(str(tmp_path / "new" / "a.meme"), motifs)
    reloaded = read_motifs(str(tmp_path / "new" / "a.meme"), notes)
    assert [motif.name for motif in reloaded] == ["MA1 X", "MA1 X-2", "B"]
    np.testing.assert_allclose(reloaded[2].probabilities, motifs[2].probabilities, atol=1e-5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (JASPAR.replace("1 3", "1"), "motif MA1 X has rows of unequal length"),
        (JASPAR[:-10], "needs four rows"),
        (JASPAR.replace("8", "-8"), ":2: .*not a row of counts"),
        (">a\n0\n0\n0\n0\n", "without counts"),
        (MEME.format(" w= 3"), "2 of 3 rows"),
        (MEME.format("")[:-5], "four columns"),
        (MEME.format("").replace("\n\n", "\nALPHABET= ACDEFGHIKLMNPQRSTVWY\n"), "protein"),
        ("", "empty"),
    ],
)
def test_invalid_motifs_are_rejected(write, notes, text, message):
    with pytest.raises(InputError, match=message):
        read_motifs(write(text), notes)


@pytest.mark.parametrize(
    ("name", "consensus"),
    [("homer4.motif", "GATA"), ("homer.motif", "CACGTG"), ("jaspar.transfac", "CACGTG")],
)
def test_case_motifs(notes, name, consensus):
    assert detect_file_kind(str(CASES / name)) == "motifs"
    assert read_consensus(str(CASES / name), notes) == [consensus]


def test_meme_motif_without_matrix(notes):
    with pytest.raises(InputError, match=r"hollow\.meme:3: Motif hollow has no matrix"):
        read_motifs(str(CASES / "hollow.meme"), notes)


@pytest.mark.parametrize(
    ("text", "consensus"),
    [
        (">HOCOMOCO\n1 1 7 1\n7 1 1 1\n1 1 1 7\n7 1 1 1\n", ["GATA"]),
        (">JASPAR\n1 7 1 7\n1 1 1 1\n7 1 1 1\n1 1 7 1\n", ["GATA"]),
        ("1 7 1 7 1\n1 1 1 1 7\n7 1 1 1 1\n1 1 7 1 1\n", ["GATAC"]),
        (".1 .1 .7 .1\n.7 .1 .1 .1\n", ["GA"]),
        ("TF\tT1\nMotif\tM1\nPos\tA\tC\tG\tT\n1\t.1\t.1\t.7\t.1\n2\t.7\t.1\t.1\t.1\n", ["GA"]),
        ("T,G,C,A\n1,7,1,1\n1,1,1,7\n", ["GA"]),
        (">a\n1 7 1 1\n1 1 7 1\n7 1 1 1\n1 1 1 7\n>b\n" + "7 1 1 1\n" * 5, ["CGAT", "AAAAA"]),
    ],
    ids=[
        "row sums",
        "column sums",
        "bare pfm",
        "bare probabilities",
        "CIS-BP",
        "base header",
        "other motifs",
    ],
)
def test_orientation_follows_the_evidence(write, notes, text, consensus):
    assert detect_file_kind(write(text)) == "motifs"
    assert read_consensus(write(text), notes) == consensus


def test_ambiguous_square_matrix_needs_an_explicit_format(write, notes):
    path = write(">a\n1 7 1 1\n1 1 7 1\n7 1 1 1\n1 1 1 7\n")
    with pytest.raises(InputError, match=r"4 x 4.*::format=jaspar"):
        read_motifs(path, notes)
    assert read_consensus(f"{path}::format=homer", notes) == ["CGAT"]
    assert read_consensus(f"{path}::format=jaspar", notes) == ["GACT"]


@pytest.mark.parametrize(
    ("text", "message"), [("1\t100\t200\t5\n" * 6, "no header"), (">a\n-1.2 0.3 1.1 -2\n", "not log-odds")]
)
def test_other_numbers_are_not_read_as_motifs(write, notes, text, message):
    with pytest.raises(InputError, match=message):
        read_motifs(write(text), notes)
