import gzip
import pickle
import re
import struct
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

import fsspec
import numpy as np
import pysam
import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopcast.core.errors import InputError
from loopcast.core.notes import Notes
from loopcast.core.sequences import to_text
from loopcast.formats import files
from loopcast.formats.fasta_lines import encode_wrapped_lines
from loopcast.formats.genome import open_genome

_RANDOM = np.random.default_rng(1)
CHROMOSOMES = {
    "1": "N" * 70 + "".join(_RANDOM.choice(list("ACGTacgt"), 150_000)) + "RYKB",
    "chr2": "".join(_RANDOM.choice(list("ACGTN"), 1_001)),
    "tiny": "g",
}


def encode_fasta(width=60, newline="\n", between=""):
    lines = []
    for name, bases in CHROMOSOMES.items():
        lines += [f">{name} some description", *re.findall(f".{{1,{width}}}", bases), *between.splitlines()]
    return (newline.join(lines) + newline).encode()


def encode_two_bit(order="<", version=0):
    """The format as UCSC documents it, written base by base."""
    offset = "IQ"[version]
    records = []
    for bases in CHROMOSOMES.values():
        record = struct.pack(f"{order}I", len(bases))
        for pattern in ("[^ACGTacgt]+", "[a-z]+"):
            runs = [(run.start(), len(run[0])) for run in re.finditer(pattern, bases)]
            record += struct.pack(f"{order}{1 + 2 * len(runs)}I", len(runs), *np.transpose(runs).ravel())
        digits = "".join(str(max("TCAG".find(base), 0)) for base in bases.upper()) + "000"
        records.append(record + bytes(4) + bytes(int(digits[i : i + 4], 4) for i in range(0, len(bases), 4)))
    record_offset = 16 + sum(1 + len(name) + struct.calcsize(offset) for name in CHROMOSOMES)
    head = struct.pack(f"{order}4I", 0x1A412743, version, len(records), 0)
    for name, record in zip(CHROMOSOMES, records, strict=True):
        head += bytes([len(name)]) + name.encode() + struct.pack(order + offset, record_offset)
        record_offset += len(record)
    return head + b"".join(records)


def add_index(path):
    pysam.faidx(path)
    return path


def compress_with_bgzip(path):
    pysam.tabix_compress(path, f"{path}.gz")
    return f"{path}.gz"


def write_with_stale_index(write):
    path = add_index(write(encode_fasta(70)))
    Path(path).write_bytes(encode_fasta(60))
    return path


def write_to_memory_filesystem(write):
    path = add_index(compress_with_bgzip(write(encode_fasta())))
    for suffix in ("", ".fai", ".gzi"):
        fsspec.filesystem("memory").put_file(path + suffix, f"/genome/a.fa.gz{suffix}")
    return "memory://genome/a.fa.gz"


# For each form: how it is written, and the note that it earns.
FORMS = {
    "indexed": (lambda write: add_index(write(encode_fasta())), None),
    "indexed CRLF": (lambda write: add_index(write(encode_fasta(newline="\r\n"))), None),
    "indexed bgzip": (lambda write: add_index(compress_with_bgzip(write(encode_fasta()))), None),
    "remote": (write_to_memory_filesystem, None),
    "2bit": (lambda write: write(encode_two_bit()), None),
    "2bit, big-endian and long": (lambda write: write(encode_two_bit(">", 1)), None),
    "no index": (lambda write: write(encode_fasta()), None),
    "no index, CRLF and blank lines": (lambda write: write(encode_fasta(7, "\r\n", "\n\n").rstrip()), None),
    "no index, one line": (lambda write: write(encode_fasta(10**6)), None),
    "bgzip": (lambda write: compress_with_bgzip(write(encode_fasta())), "no .fai"),
    "gzip": (lambda write: write(gzip.compress(encode_fasta())), "plain gzip"),
    "CR and blank lines": (
        lambda write: write(encode_fasta(newline="\r", between="\n\n")),
        "cannot be indexed",
    ),
    "one line, BOM": (
        lambda write: write(b"\xef\xbb\xbf" + encode_fasta(10**6).rstrip()),
        "cannot be indexed",
    ),
    "uneven": (lambda write: write(encode_fasta().replace(b"AC", b"A\nC")), "cannot be indexed"),
    "stale index": (write_with_stale_index, None),
}


def get_expected_bases(chrom):
    return re.sub("[^ACGT]", "N", CHROMOSOMES[chrom].upper())


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_bases(write, notes, form):
    make, note = FORMS[form]
    location = make(write)
    sibling_files = sorted(Path(location).parent.glob("*"))
    genome = pickle.loads(pickle.dumps(open_genome([location], notes)))
    assert genome.lengths == {name: len(bases) for name, bases in CHROMOSOMES.items()}
    for chrom, length in genome.lengths.items():
        assert to_text(genome.fetch(chrom, 0, length)) == get_expected_bases(chrom)
    bases = get_expected_bases("1")
    starts = [*range(55, 75), *np.random.default_rng(2).integers(149_000, size=50)]
    with ThreadPoolExecutor(4) as pool:
        windows = pool.map(
            lambda start: to_text(genome.read_codes("1", start, start + 1 + start % 999)), starts
        )
    assert list(windows) == [bases[start : start + 1 + start % 999] for start in starts]
    assert [note in reason for reason, _ in notes] == [True] * bool(note)
    assert sorted(Path(location).parent.glob("*")) == sibling_files


@given(st.lists(st.lists(st.text("ACGT", max_size=3), max_size=4), min_size=1, max_size=3), st.booleans())
def test_lines_of_any_widths(write, records, crlf):
    records[0].append("A")
    text = "\n".join(line for name, lines in enumerate(records) for line in [f">{name}", *lines])
    genome = open_genome([write(text.replace("\n", "\r\n") if crlf else text)], Notes())
    actual = [to_text(genome.fetch(chrom, 0, length)) for chrom, length in genome.lengths.items()]
    assert actual == ["".join(lines) for lines in records]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("width", [1, 7, 60, 200_000])
def test_vectorized_reads_give_the_same_bases(write, notes, monkeypatch, width, newline):
    monkeypatch.setattr("loopcast.formats.fasta_access._MIN_VECTORIZED_BYTES", 1)
    genome = open_genome([write(encode_fasta(width, newline))], notes)
    bases = get_expected_bases("1")
    for start, length in product(range(55, 125), (1, 2, 7, 60, 61, 500)):
        assert to_text(genome.read_codes("1", start, start + length)) == bases[start : start + length]
    assert to_text(genome.read_codes("1", 3, len(bases))) == bases[3:]


@pytest.mark.parametrize("damaged_lines", ["ACGT\nAC*T\nACGT", "ACGTAACGT\nACGT", "ACG\nTACGT\nACGT"])
def test_vectorized_encoding_rejects_other_letters_and_line_widths(damaged_lines):
    assert to_text(encode_wrapped_lines(b"ACGT\nacgn\nACGT", 0, 4, 5)) == "ACGTACGNACGT"
    assert encode_wrapped_lines(damaged_lines.encode(), 0, 4, 5) is None


def test_vectorized_encoding_rejects_a_base_in_the_carriage_return_column():
    assert to_text(encode_wrapped_lines(b"ACG\r\nACG\r\nA", 0, 3, 5)) == "ACGACGA"
    assert encode_wrapped_lines(b"ACGT\nACGT\nA", 0, 3, 5) is None


def test_header_may_end_with_a_carriage_return_alone(write, notes):
    assert open_genome([write(">a\rAC\nGT\nGT\n")], notes).lengths == {"a": 6}


def test_headers_may_span_blocks(write, notes, monkeypatch):
    text = ">a one\nAC\n\n>bb > two\nGGT\nT\n; note\n>c\nA"
    for size in range(1, 12):
        monkeypatch.setattr(
            "loopcast.formats.fasta.iter_text_blocks", lambda p, n=size: files.iter_text_blocks(p, n)
        )
        assert open_genome([write(text)], notes).lengths == {"a": 2, "bb": 4, "c": 1}


def test_multi_file_genome_is_independent_of_working_directory(write, notes, monkeypatch, tmp_path):
    first = write(">a\nAC\n", "a.fa")
    second = write(">b\nGT\n")
    monkeypatch.chdir(Path(first).parent)
    pickled = pickle.dumps(open_genome(["a.fa", second], notes))
    monkeypatch.chdir(tmp_path)
    assert [to_text(pickle.loads(pickled).fetch(chrom, 0, 2)) for chrom in "ab"] == ["AC", "GT"]
    with pytest.raises(InputError, match="a is also in"):
        open_genome([first, write(">a\nTT\n")], notes)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (">a\nAC\n>b\nA\n>a x\nGT\n", ":5: the name 'a' is used twice"),
        (">a\nACGT\nMEEPQ\n", ":3: 'E' is not a base"),
        ("chr1\t1\t2\n", "not FASTA"),
        (">a\n", "no bases"),
        ("", "empty"),
    ],
)
def test_invalid_fasta_is_rejected(write, notes, content, message):
    with pytest.raises(InputError, match=message):
        open_genome([write(content)], notes)


@pytest.mark.parametrize("form", ["2bit", "gzip", "indexed bgzip", "indexed"])
def test_truncated_genomes_are_rejected(write, notes, form):
    path = Path(FORMS[form][0](write))
    content = path.read_bytes()
    for size in (10, 30, len(content) // 2, len(content) - 28):
        path.write_bytes(content[:size])
        with pytest.raises(InputError, match="cut off"):
            open_genome([str(path)], notes)


def test_a_damaged_block_is_an_error(write, notes):
    path = Path(FORMS["indexed bgzip"][0](write))
    damaged = bytearray(path.read_bytes())
    damaged[len(damaged) // 2] ^= 0xFF
    path.write_bytes(damaged)
    with pytest.raises(InputError, match="damaged"):
        open_genome([str(path)], notes).fetch("1", 0, 150_000)
