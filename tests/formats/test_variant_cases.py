"""Small variant files that are easy to misread, against the real hg19 chr20."""

from pathlib import Path

import pytest

from loopcast.core.errors import InputError
from loopcast.core.notes import Notes
from loopcast.formats.genome import open_genome
from loopcast.formats.variants import read_variants

CASES = Path(__file__).parent / "cases"


@pytest.fixture(scope="module")
def read_case(data):
    genome = open_genome([str(data / "hg19/chr20.fa.gz")], Notes())
    return lambda name: read_variants(str(CASES / name), genome, Notes())


def test_bed_of_snps_is_zero_based(read_case):
    variants = read_case("snps.bed")
    assert variants["pos"].tolist() == [1000000, 1000977, 1001954, 1002931]
    assert variants["status"].tolist() == [""] * 4


@pytest.mark.parametrize(
    ("name", "statuses"),
    [("pos0.vcf", ["no-position", ""]), ("one_row_na.tsv", ["", "", "", "no-position", "", ""])],
)
def test_one_unusable_record_gets_a_status(read_case, name, statuses):
    assert read_case(name)["status"].tolist() == statuses


def test_refseq_accession_is_chr20(read_case):
    assert read_case("dbsnp.vcf")[["chrom", "status"]].to_numpy().tolist() == [["chr20", ""]]


@pytest.mark.parametrize(
    ("name", "cause"), [("minus_strand.tsv", "minus-strand"), ("catalog.tsv", "second allele is missing")]
)
def test_error_names_the_true_cause(read_case, name, cause):
    with pytest.raises(InputError, match=cause):
        read_case(name)
