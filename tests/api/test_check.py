import gzip
import random

import pytest

import loopcast
from loopcast.api.check import check
from support.saving import to_tab_separated

SAMPLES = {
    "regions": to_tab_separated("chr1 10 20 . 0 . 5.5 -1 2 3", "chrUn 30 40 . 0 . 5.5 -1 2 3"),
    "bedgraph": to_tab_separated("chr1 10 20 0.5", "chr1 30 40 1.5"),
    "loops": to_tab_separated("1 10 20 1 50 60 9 0.001", "1 10 20 1 70 80 1 1"),
    "sequence-pairs": 'label,seq1,seq2\n1,ACGTAC,"GGTACA"\n0,TTGACA,ACGTTT\n',
    "fasta": ">a\nACGT\n>a\nGGTA\n",
    "motifs": ">MA1 X\nA [8 1]\nC [1 2]\nG [1 3]\nT [0 4]\n",
    "vcf": to_tab_separated("##fileformat=VCFv4.2", "#CHROM POS ID REF ALT", "1 1 . A C,<DEL>"),
    "variant-table": "SNP CHR BP A1 A2\nrs1 1 2 C T\nrs2 1 3 A G\n",
}


@pytest.fixture
def save(tmp_path, monkeypatch):
    monkeypatch.setenv("LOOPCAST_CACHE", str(tmp_path / "cache"))

    def write_file(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return str(tmp_path / name)

    return write_file


@pytest.fixture
def genome(save):
    return [save("genome.fa", ">chr1\n" + "ACGT" * 25)]


def test_each_file_is_named_and_counted(save, genome):
    table = check([save(f"{kind}.mango", text) for kind, text in SAMPLES.items()], genome)
    assert table["kind"].tolist() == list(SAMPLES)
    assert table["problem"].tolist() == [""] * 8
    assert table["rows"].tolist() == [2, 2, 2, 2, 2, 1, 2, 2]
    assert table["usable"].tolist() == [1, 2, 1, 2, 2, 1, 1, 2]
    assert table["genome"].tolist() == ["fits"] * 3 + [""] * 3 + ["fits"] * 2
    assert table["read_as"][2] == "Mango (tabs, no header); count from column 7; fdr from column 8"
    assert "1 rows of loops.mango skipped: FDR above 0.05" in table["notes"][2]


def test_cutoffs_apply(save):
    assert check([save("loops", SAMPLES["loops"])], fdr=1)["usable"].tolist() == [2]


def test_invalid_file_does_not_stop_later_checks(save, genome):
    files = [
        "absent.bed",
        save("a", "chr1\t500\t600\n"),
        save("b", "chr1\t9\t5\n"),
        save("c", "chr1\t1\t5\n"),
    ]
    table = check(files, genome)
    assert table["genome"].tolist() == ["", "does not fit", "", "fits"]
    for problem, cause in zip(
        table["problem"], ["no such file", "wrong build", "before its start"], strict=False
    ):
        assert cause in problem


def test_a_bad_genome_gets_a_row(save):
    table = check([save("a", SAMPLES["regions"])], [save("genome.fa", SAMPLES["fasta"])])
    assert table["kind"].tolist() == ["genome", "regions"]
    assert ["used twice" in problem for problem in table["problem"]] == [True, False]


def test_a_job_is_checked_with_its_inputs(save):
    job = save("job.yaml", "kind: pairs\nsequences: absent.tsv\n")
    (row,) = check([job]).itertuples()
    assert (row.kind, row.read_as) == ("job", "a pairs job")
    assert "absent.tsv: no such file" in row.problem


@pytest.mark.parametrize("kind", SAMPLES)
def test_damage_never_crashes_a_reader(save, genome, kind):
    rng = random.Random(0)
    original = SAMPLES[kind].encode()
    damaged = [original[:size] for size in range(0, len(original), 5)]
    for _ in range(25):
        offset = rng.randrange(len(original))
        damaged.append(
            original[:offset] + bytes([rng.choice(b'\xff\0\t\n ,;"#>-.e9')]) + original[offset + 1 :]
        )
    table = check([save(str(number), content) for number, content in enumerate(damaged)], genome)
    assert len(table) == len(damaged)
    assert all(row.problem.startswith(row.file) for row in table.itertuples() if row.problem)


@pytest.mark.parametrize("kind", SAMPLES)
def test_truncated_gzip_is_always_an_error(save, genome, kind):
    compressed = gzip.compress(SAMPLES[kind].encode())
    table = check([save(str(size), compressed[:size]) for size in range(2, len(compressed), 3)], genome)
    assert table["problem"].str.contains("cut off").all()


def test_public_contact_files(data):
    files = sorted(map(str, [*data.glob("formats/*"), *data.glob("rao2014_hic/*chr21*")]))
    table = check(files).set_index("file")
    problems = table["problem"][table["problem"] != ""]
    assert list(problems.index) == [str(data / "formats/test_4dn.pairs.gz")]
    assert "cooler cload pairs" in problems.iloc[0]
    assert table["rows"][str(data / "formats/chr16_1mb.RAWobserved")] == 3321
    assert "100000, 500000" in table["read_as"][str(data / "formats/liver_18_10M.mcool")]


def test_contact_maps_against_a_genome(data):
    files = [
        str(data / "rao2014_hic/GM12878.chr21.10kb.cool") + "::10000",
        str(data / "formats/liver_18_10M.hic"),
    ]
    assert check(files, [str(data / "hg19/chr21.fa.gz")])["genome"].tolist() == ["fits", "does not fit"]


def test_exported_run_is_recognized(pair_run, tmp_path):
    loopcast.export(pair_run, out=tmp_path / "model.loopcast")
    assert check(tmp_path / "model.loopcast")["read_as"].tolist() == ["an exported pairs run"]


def test_yeast_maps_against_their_genome(data):
    table = check(sorted(data.glob("yeast/*.cool")), data / "yeast/sacCer3.fa.gz")
    assert table["genome"].tolist() == ["fits", "fits"]  # the second's lengths differ by up to 11 bp
