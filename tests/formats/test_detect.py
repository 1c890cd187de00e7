import pytest

import loopcast
from loopcast.core.errors import InputError
from loopcast.formats.cache import compute_file_digest
from loopcast.formats.detect import detect_file_kind
from loopcast.formats.loops import read_loops
from loopcast.formats.regions import read_regions
from support.saving import to_tab_separated


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        ("\n>a\nACGT\n", "fasta"),
        (b"\x43\x27\x41\x1a", "2bit"),
        (to_tab_separated("1 100 200", "2 300 400"), "regions"),
        (to_tab_separated("chr1 100 200 a 0 + 100 200 0 1 100, 0,"), "regions"),
        (to_tab_separated("1 100 200 . 0 . 5.5 0.5 0.1 10"), "regions"),
        (to_tab_separated("chr1 100 200 peak1 5 300"), "regions"),
        (to_tab_separated("1 100 200 100 150 170"), "regions"),
        (to_tab_separated("label seq1 seq2", "1 ACG AC"), "sequence-pairs"),
        (to_tab_separated("chr1 100 200 0.5"), "bedgraph"),
        ("1,100,200,1,500,600", "loops"),
        (to_tab_separated("1 ACGT ACGT"), "sequence-pairs"),
        (to_tab_separated("id label seq1 seq2", "a 1 ACGT ACGT"), "sequence-pairs"),
        (to_tab_separated("a 1 ACGTACGTACGTACGTACGTA ACGTACGTACGTACGTACGTC"), "sequence-pairs"),
        (">MA1\nA [1]\nC [1]\nG [1]\nT [1]\n", "motifs"),
        ("MEME version 5\n", "motifs"),
        (to_tab_separated("##fileformat=VCFv4.2", "1 5 . A <DEL>"), "vcf"),
        (to_tab_separated("CHR BP A1 A2", "1 5 A C"), "variant-table"),
        (b"\x89HDF\r\n", "cooler"),
        (b"HIC\0", "hic"),
        (b"\x26\xfc\x8f\x88", "bigwig"),
        (to_tab_separated(" a|hg19|chr1:1-5 b|hg19|chr1:6-9", "c|hg19|chr1:11-15 1 2"), "my5c"),
        (to_tab_separated("0 0 5.0", "0 5000 2.0"), "contact-table"),
        (to_tab_separated("1 1 50", "1 2 30", "2 2 60"), "contact-table"),
        ("NaN\n0.98\n", "vector"),
        ("# a job\nname: a, b\nkind: locus\n", "job"),
    ],
)
def test_kind_is_detected_from_content(write, content, kind):
    assert detect_file_kind(write(content, "misnamed.fa")) == kind


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("## pairs format v1.0\nr1\tchr1\t1\tchr1\t9\t+\t-\n", "cooler cload pairs"),
        (b"BAM\1", "BAM file"),
        (to_tab_separated("gene value", "a 1"), "cannot tell what this is"),
        ("Dear reader,\nthis is prose.\n", "right file"),
    ],
)
def test_unsupported_files_are_rejected(write, content, message):
    with pytest.raises(InputError, match=message):
        detect_file_kind(write(content))


@pytest.mark.parametrize(
    "lines",
    [
        ["name length score", "a 100 200"],
        ["chr anchorA anchorB strength", "chr1 100000 400000 3.5"],
        ["chr1 100 200 + 7 chr1 5000 5100 - 9"],
    ],
)
def test_unknown_layout_is_not_read_as_bed_unless_stated(write, notes, lines):
    path = write(to_tab_separated(*lines))
    (row,) = loopcast.check(path).itertuples()
    assert row.kind == "unknown"
    with pytest.raises(InputError, match=r"layout is unknown.*::format=bed"):
        read_regions(path, notes)
    assert loopcast.check(f"{path}::format=bed")["usable"].tolist() == [1]
    assert len(read_regions(f"{path}::format=BED", notes)) == 1


def test_explicit_format_selects_columns_and_changes_the_digest(write, notes):
    path = write(to_tab_separated("chr1 1 2 chr1 5 6 9 0.001", "chr1 1 2 chr1 7 8 4 0.9"))
    assert len(read_loops(f"{path}::format=bedpe", notes)) == 2
    assert len(read_loops(f"{path}::format=mango", notes)) == 1
    assert compute_file_digest(f"{path}::format=bedpe") != compute_file_digest(f"{path}::format=mango")
    with pytest.raises(InputError, match=r"no format 'mangoo'. Choose from bed, "):
        read_loops(f"{path}::format=mangoo", notes)


def test_explicit_format_in_a_job_file(tmp_path):
    (tmp_path / "loops.txt").write_text("a 1000 2000 a 9000 9500\n")
    (tmp_path / "origins.txt").write_text("name length score\na 3000 4000\n")
    (tmp_path / "job.yaml").write_text("kind: profile\nloops: loops.txt\nfeatures: origins.txt::format=bed\n")
    run = loopcast.run(loopcast.load_job(tmp_path / "job.yaml", store=tmp_path, engine="inline"), quiet=True)
    assert len(run.table("profile"))


def test_bigwig_is_checked_against_the_genome(data):
    table = loopcast.check(data / "hg38/GM12878_CTCF.chr21.bw", data / "hg19/chr21.fa.gz")
    assert table[["kind", "genome"]].to_numpy().tolist() == [["bigwig", "does not fit"]]
