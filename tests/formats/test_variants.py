import gzip

import pysam
import pytest
from hypothesis import given, settings

from loopcast.core.errors import InputError
from loopcast.core.notes import Notes
from loopcast.core.sequences import to_codes
from loopcast.formats.variants import iter_variant_blocks, parse_typed_variant, read_variants
from support.genomes import MemoryGenome
from support.saving import encode_table, forms, to_tab_separated

GENOME = MemoryGenome({"chr1": to_codes("ACGT" * 25 + "NNNN")})
ALLELE_COLUMNS = ["chrom", "pos", "ref", "alt", "status"]
EDIT_COLUMNS = ["variant_type", "start", "end", "inserted_length", "status"]


def format_vcf(*records, meta="", samples=""):
    """Records are the first five columns, or more."""
    header = "#CHROM POS ID REF ALT QUAL FILTER INFO" + (f" FORMAT {samples}" if samples else "")
    rows = [record + " ." * (8 - len(record.split())) for record in records]
    return f"##fileformat=VCFv4.2\n{meta}" + to_tab_separated(header, *rows)


def read_rows(location, columns=ALLELE_COLUMNS, sample=None):
    return read_variants(str(location), GENOME, Notes(), sample)[columns].to_numpy().tolist()


def convert_to_bcf(location):
    with (
        pysam.VariantFile(location) as source,
        pysam.VariantFile(f"{location}.bcf", "wb", header=source.header) as target,
    ):
        for record in source:
            target.write(record)
    return f"{location}.bcf"


def test_every_file_form_gives_one_row_for_each_alt(write):
    split = ["chr1 5 a A C", "chr1 5 a A T", "chr1 2 b CGT C", "chr1 3 c G GAA"]
    expected = [["chr1", int(pos), ref, alt, ""] for _, pos, _, ref, alt in map(str.split, split)]
    records = [record.removeprefix("chr") for record in ("1 5 a a c,T", *split[2:])]
    plain = write(format_vcf(*records, meta="##contig=<ID=1,length=104>\n"))
    pysam.tabix_compress(plain, f"{plain}.gz")
    windows_text = "\ufeff" + format_vcf(*split).replace("\n", "\r\n")
    others = [
        gzip.compress(format_vcf(*split).encode()),
        to_tab_separated(*split),
        "\n".join(split),
        windows_text,
    ]
    for location in (plain, f"{plain}.gz", convert_to_bcf(plain), *map(write, others)):
        assert read_rows(location) == expected


def test_unscorable_records_have_a_status(write, notes):
    records = {
        "1 1 . A <CNV>,C,<NON_REF>,*": ["symbolic-allele", "", "symbolic-allele", "overlapping-deletion"],
        "1 2 . AT C": ["ref-mismatch"],
        "1 1 . A .": ["no-alt"],
        "1 1 . A A.": ["breakend"],
        "1 1 . A A]chr2:5]": ["unknown-chromosome"],
        "Un 1 . A C": ["unknown-chromosome"],
        "1 102 . A C": ["unknown-sequence"],
        "1 0 . N .[1:50[": ["no-position"],
        "1 1 . A <DEL>,<INS>": ["unknown-length"] * 2,
        "1 1 . A C 3 LowQual": ["filtered"],
        "1 1 . A C 3 PASS": [""],
    }
    table = read_variants(write(format_vcf(*records)), GENOME, notes)
    assert table["status"].tolist() == [status for statuses in records.values() for status in statuses]
    assert table.loc[4, ["ref", "alt", "genome_ref"]].tolist() == ["AT", "C", "CG"]
    assert sum(count for reason, count in notes if "not scored" in reason) == 13


def test_structural_variants_are_read_alike_from_vcf_table_and_typed_text(write):
    expected = [["DEL", 10, 70, 0, ""], ["DUP", 10, 70, 0, ""], ["INS", 10, 10, 60, ""]]
    vcf = format_vcf(
        "1 10 . N <DEL> . . END=70",
        "1 10 . C <DUP:TANDEM> . . SVLEN=60",
        "1 10 . C <INS> . . END=10;SVLEN=60",
    )
    table = ["chr1 10 70 DEL", "chr1 10 70 duplication", "chr1 10 70 <INS>"]
    for text in (vcf, to_tab_separated(*table), to_tab_separated("chrom start end type", *table)):
        assert read_rows(write(text), EDIT_COLUMNS) == expected
    typed = ["chr1:11-70:DEL", "1:11-70 duplication", "1 10 . C <INS> . . SVLEN=60"]
    assert [parse_typed_variant(text, GENOME).loc[0, EDIT_COLUMNS].tolist() for text in typed] == expected


@pytest.mark.parametrize("text", ["chr1:5:A:G", "1_5_a_g", "chr1:5 A>G", "chr1\t5\trs1\tA\tG\t.\tPASS\t."])
def test_typed_substitution(text):
    assert parse_typed_variant(text, GENOME).loc[0, ALLELE_COLUMNS].tolist() == ["chr1", 5, "A", "G", ""]


@pytest.mark.parametrize(("text", "message"), [("chr1:5:C:G", "genome has A"), ("rs1", "is not a variant")])
def test_invalid_typed_variant(text, message):
    with pytest.raises(InputError, match=message):
        parse_typed_variant(text, GENOME)


def test_genotypes_give_haplotype_bits(write):
    genotypes = ["0|0", "0|1", "2|1", "1/1", "0/1", "./.", "1"]
    records = [f"1 1 . A C,G . . . GT 1|1 {genotype}" for genotype in genotypes]
    meta = '##contig=<ID=1>\n##FORMAT=<ID=GT,Number=1,Type=String,Description="">\n'
    location = write(format_vcf(*records, meta=meta, samples="other Mine"))
    absent = [0, "not-carried"]
    for form in (location, convert_to_bcf(location)):
        rows = read_rows(form, ["haplotypes", "status"], "Mine")
        assert rows[::2] == [absent, [2, ""], [2, ""], [3, ""], [2, "unphased"], absent, [1, ""]]
        assert rows[5] == [1, ""]
        with pytest.raises(InputError, match="Choose from other, Mine"):
            read_rows(form, sample="mine")


def test_vcf_alleles_are_never_swapped(write):
    assert read_rows(write(format_vcf("1 1 . C A"))) == [["chr1", 1, "C", "A", "ref-mismatch"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (format_vcf(*(f"1 {4 * i} . A T" for i in range(1, 20))), "off by one. Add 1"),
        (format_vcf(*(f"1 {i} . AA TT" for i in range(1, 20))), "19 of 19 records.*another build"),
        (format_vcf("1 1 . A C", meta="##contig=<ID=chr1,length=999>\n"), "999 bp here and 104 bp"),
        (format_vcf("1 500 . A C"), ":3: position 500 is beyond"),
        (format_vcf("2L 1 . A C"), "none of its chromosomes"),
        (format_vcf("1 1 . A C", "1 1 . A G") + "1\t1\t.\tA\tC", ":5: short row"),
        (format_vcf(), "no rows"),
        (to_tab_separated("chr1 1 2"), "no variants"),
        (to_tab_separated("CHR_ID CHR_POS RISK-ALLELE", "1 5 rs1-A"), "second allele is missing"),
        (
            to_tab_separated("CHR BP A1 A2", *(["1 5 T G", "1 6 G T"] * 9)),
            "minus-strand",
        ),
    ],
)
def test_errors(write, text, message):
    with pytest.raises(InputError, match=message):
        read_rows(write(text))


@settings(max_examples=25)
@given(forms)
def test_genome_decides_which_allele_of_a_table_is_ref(write, form):
    table = [
        ["rs1", "1", 1, "a", "g", "1e-400"],
        ["rs2", "1", 2, "T", "C", "x"],
        ["rs3", "1", 3, "G", "GT", "y"],
    ]
    location = write(encode_table(["SNP", "CHR", "BP", "A1", "A2", "P"], table, form, needs_header=True))
    assert read_rows(location, ["id", "ref", "alt", "swapped", "status", "extra:P"]) == [
        ["rs1", "A", "G", True, "", "1e-400"],
        ["rs2", "C", "T", False, "", "x"],
        ["rs3", "GT", "G", False, "ambiguous-indel", "y"],
    ]


@pytest.mark.parametrize(
    "lines",
    [
        ["chromosome base_pair_location effect_allele other_allele status", "1 2 T C new"],
        ["variant_id gene_id slope", "chr1_2_C_T_b38 ENSG1 0.5"],
        ["chr1 2 C T"],
        ["chr1 1 2 C T"],
        ["chrom start end ref alt", "chr1 1 2 C T"],
        ["Chr Start End Ref Alt", "chr1 2 2 C T"],
    ],
)
def test_other_table_layouts(write, lines):
    assert read_rows(write(to_tab_separated(*lines))) == [["chr1", 2, "C", "T", ""]]


def test_row_without_a_position_has_a_status(write):
    location = write(to_tab_separated("SNP CHR BP A1 A2", "rs0 1 2 T C", "rs1 NA NA C T"))
    assert read_rows(location, ["id", "status"]) == [["rs0", ""], ["rs1", "no-position"]]


def test_large_table_is_read_in_blocks(write):
    row = "1 2 T C " + "x" * 1_000
    location = write(to_tab_separated("CHR BP A1 A2 note", *[row] * 5_000, "CHR BP A1 A2 note", row))
    blocks = list(iter_variant_blocks(location, GENOME, Notes()))
    assert len(blocks) > 1
    assert sum((block["status"] == "").sum() for block in blocks) == sum(map(len, blocks)) == 5_001
    assert blocks[-1]["line"].iloc[-1] == 5_003
