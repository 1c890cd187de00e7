import pytest

from loopcast.core.chromosomes import ChromNames
from loopcast.core.errors import ErrorCollector, InputError
from loopcast.core.regions import Region, parse_region, parse_size


@pytest.mark.parametrize(
    "text",
    [
        "chr7:115,847,372-115,857,098",
        "chr7:115847372-115857098",
        " chr7 : 115 847 372 - 115 857 098 ",
        "chr7:115,847,372\u2013115,857,098",
    ],
)
def test_a_typed_region_is_one_based_and_inclusive(text):
    assert parse_region(text) == Region("chr7", 115847371, 115857098)
    assert str(parse_region(text)) == "chr7:115847372-115857098"


def test_a_chromosome_name_may_hold_colons_and_dashes():
    assert parse_region("HLA-A*01:01:5-10") == Region("HLA-A*01:01", 4, 10)


@pytest.mark.parametrize(
    ("text", "message"), [("chr1:20-10", "ends before"), ("chr1:0-10", "1-based"), ("chr1", "not a region")]
)
def test_invalid_region_error_names_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        parse_region(text)


@pytest.mark.parametrize(
    ("text", "size"),
    [("25000", 25_000), ("25,000", 25_000), ("25kb", 25_000), ("2.5 Mb", 2_500_000), ("1e+05", 10**5)],
)
def test_sizes_are_parsed_in_any_notation(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize("text", ["", "1.5", "-5", "2 miles", "2,5kb"])
def test_invalid_sizes_are_rejected(text):
    with pytest.raises(InputError, match="not a size"):
        parse_size(text)


def test_an_exact_name_wins_and_then_one_unique_alias():
    names = ChromNames(["chr1", "chrM", "2", "chr2"])
    assert [names.find(name) for name in ("1", "Chr1", "MT", "2", "chr2")] == [
        "chr1",
        "chr1",
        "chrM",
        "2",
        "chr2",
    ]
    assert names.find("CHR2") is None
    with pytest.raises(InputError, match="has no chromosome '9'"):
        names.require("9", "genome.fa")


def test_collected_errors_are_raised_together():
    with pytest.raises(InputError, match=r"a\.bed:3: first\nsecond"), ErrorCollector() as errors:
        with errors.collect():
            raise InputError.from_location("a.bed", 3, "first")
        raise InputError("second")
