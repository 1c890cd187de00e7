import pytest

from loopcast.core.errors import InputError
from loopcast.web.pasted_text import is_region_text, parse_genome_region, parse_pasted_sequence
from support.genomes import MemoryGenome


@pytest.mark.parametrize(
    "text",
    [
        "ACGTNACG",
        " >x 12\r\nacgtn\r\nacg\n",
        "ORIGIN\n  1 acgt n\n 6 acg\n//",
        "ACGT\u00a0NACG",
        ">name ACGTNACG",
        ">name with a description ACGT nacg",
        ">x A>G cat\nACGTNACG",
    ],
)
def test_sequence_is_extracted(text):
    assert not is_region_text(text)
    assert parse_pasted_sequence(text) == "ACGTNACG"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("MEEPQSD", "protein"),
        ("MKVHWSDRA", "protein"),
        (">x only a description\n", "empty"),
        (">a\nAC\n>b\nGT", "2 FASTA"),
        ("AC\n>b\nGT", "2 FASTA"),
        (">a AC >b GT", "2 FASTA"),
    ],
)
def test_invalid_sequence_is_rejected(text, message):
    with pytest.raises(InputError, match=message):
        parse_pasted_sequence(text)


@pytest.mark.parametrize("text", ["chr2:11-50", "2:11-50", "chr2 10 50", "chr2\t10\t50\tname\t0\t+\n"])
def test_typed_regions_are_one_based_and_bed_rows_zero_based(text):
    assert is_region_text(text)
    assert parse_genome_region(text, MemoryGenome({"chr2": "A" * 100})) == ("chr2", 10, 50)
