import pytest

from loopcast.core.errors import InputError
from loopcast.core.intervals import REGION_COLUMNS
from loopcast.core.regions import parse_region
from loopcast.core.sequences import to_codes, to_text
from loopcast.formats.coordinate_validation import check_lengths, validate_coordinates
from loopcast.formats.loops import read_pairs
from loopcast.formats.regions import read_regions
from support.genomes import MemoryGenome
from support.saving import to_tab_separated


@pytest.fixture
def validate_rows(write, notes, small_genome):
    def read_and_validate(*lines, genome=small_genome):
        path = write(to_tab_separated(*lines))
        return validate_coordinates(read_regions(path, notes), genome, path, notes)

    return read_and_validate


def test_names_in_any_style(validate_rows):
    names = ["chr1", "1", "Chr1", "chrM", "MT", "M", "chrMT"]
    assert validate_rows(*(f"{name} 1 2" for name in names))["chrom"].tolist() == ["chr1"] * 3 + ["chrM"] * 4


def test_an_exact_name_wins_and_an_alias_must_be_unique(validate_rows):
    genome = MemoryGenome({"1": to_codes("ACGT"), "chr1": to_codes("ACGT")})
    assert validate_rows("1 1 2", "chr1 1 2", "Chr1 1 2", genome=genome)["chrom"].tolist() == ["1", "chr1"]


def test_scaffolds_are_skipped_and_overhangs_clipped(validate_rows, notes):
    table = validate_rows("chrUn_1 1 2", "2 4990 6000")
    assert table[[*REGION_COLUMNS, "summit"]].to_dict("index") == {
        1: {"chrom": "chr2", "start": 4990, "end": 5000, "summit": 4999}
    }
    assert [(note.split()[3], count) for note, count in notes] == [
        (word, 1) for word in ("skipped:", "renamed:", "clipped:")
    ]


def test_no_shared_chromosome_is_rejected(validate_rows):
    with pytest.raises(InputError, match=r"\(I, II\).*\(chr1, chr2, chrM\)"):
        validate_rows("I 1 2", "II 1 2")


def test_start_beyond_chromosome_end_is_rejected(validate_rows):
    with pytest.raises(InputError, match=r":2: position 5,000 .* chr2 \(5,000 bp.*wrong build or resolution"):
        validate_rows("chr2 1 2", "chr2 5000 5001")


def test_pair_needs_both_anchors_on_genome(write, notes, small_genome):
    path = write(to_tab_separated("1 1 2 . -1 -1", "1 1 2 2 5 6", "1 1 2 Un 5 6"))
    assert validate_coordinates(read_pairs(path, notes), small_genome, path, notes).index.tolist() == [1]


def test_declared_lengths(small_genome):
    check_lengths({"1": 10_000, "scaffold": 7}, small_genome, "a.cool")
    with pytest.raises(InputError, match=r"a.cool: 2 has 5,001 bp here and 5,000 bp"):
        check_lengths({"1": 10_000, "2": 5001}, small_genome, "a.cool")
    with pytest.raises(InputError, match="none of its chromosomes"):
        check_lengths({"2L": 5}, small_genome, "a.cool")


@pytest.mark.parametrize(
    "text", ["chr7:115,847,372-115,857,098", "chr7:115847372-115857098", "chr7: 115 847 372 \u2013 115857098"]
)
def test_typed_regions_are_one_based(text):
    assert parse_region(text) == ("chr7", 115847371, 115857098)


def test_a_typed_region_cannot_end_before_it_starts():
    with pytest.raises(InputError, match="ends before"):
        parse_region("chr7:20-10")


def test_windows_are_padded_and_never_wrap():
    assert to_text(MemoryGenome({"a": to_codes("ACGT")}).fetch("a", -2, 6)) == "NNACGTNN"


def test_out_of_bounds_rows_can_be_skipped(write, notes, small_genome):
    path = write(to_tab_separated("chr2 5000 5001", "chr2 1 2"))
    regions = validate_coordinates(
        read_regions(path, notes), small_genome, path, notes, skip_out_of_bounds=True
    )
    assert regions.index.tolist() == [1]
    assert list(notes) == [
        ("rows of input.txt skipped: beyond the end of the chromosome; check the build", 1)
    ]
