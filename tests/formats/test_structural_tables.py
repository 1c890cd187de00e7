import pytest

import loopcast
from loopcast.formats.variants import read_variants
from support.saving import to_tab_separated


@pytest.mark.parametrize(
    "text",
    [
        to_tab_separated("chr1 1000 4000 DEL"),
        to_tab_separated("chr1 1000 4000 sv1 deletion"),
        to_tab_separated("chr1 995 1005 chr1 3995 4005 sv1 30 + - DEL"),
        to_tab_separated("chrom1 start1 end1 chrom2 start2 end2 type", "1 999 1000 1 3999 4000 DEL"),
        to_tab_separated("AnnotSV_ID SV_chrom SV_start SV_end SV_type", "x 1 1000 4000 DEL"),
        "ID,SVTYPE,CHROM,POS,END,SVLEN\nsv1,DEL,1,1000,4000,-3000\n",
        "chrom;pos;svlen;svtype\n1;1000;-3000;DEL\n",
        "chr,start,end,type\n1,1000,4000,Loss\n",
    ],
    ids=["BED", "named BED", "LUMPY", "BEDPE", "AnnotSV", "VCF columns", "length", "copy number"],
)
def test_every_layout_gives_the_same_deletion(write, notes, small_genome, text):
    path = write(text)
    variants = read_variants(path, small_genome, notes)
    assert variants[["chrom", "pos", "end", "alt", "status"]].to_numpy().tolist() == [
        ["chr1", 1000, 4000, "<DEL>", ""]
    ]
    assert loopcast.check(path)["kind"].tolist() == ["variant-table"]


def test_breakpoints_on_two_chromosomes_get_a_status(write, notes, small_genome):
    path = write(to_tab_separated("chr1 999 1000 chr2 3999 4000 a 3 + - DEL"))
    assert read_variants(path, small_genome, notes)["status"].tolist() == ["unknown-length"]


def test_check_names_the_missing_second_allele(write):
    path = write(to_tab_separated("CHR_ID CHR_POS STRONGEST_SNP-RISK_ALLELE SNPS", "20 1000000 rs0-A rs0"))
    assert "second allele is missing" in loopcast.check(path)["problem"][0]
