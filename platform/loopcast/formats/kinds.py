"""The kinds of input file, their explicit format names, and detection from a file's first bytes."""

import re
from typing import Literal

from loopcast.core.errors import InputError
from loopcast.core.locations import split_format_suffix
from loopcast.formats.files import read_first_bytes
from loopcast.formats.motif_text import is_motif_text
from loopcast.formats.twobit import BYTE_ORDERS

type FileKind = Literal[
    "fasta",
    "2bit",
    "regions",
    "bedgraph",
    "bigwig",
    "loops",
    "sequence-pairs",
    "motifs",
    "vcf",
    "variant-table",
    "cooler",
    "hic",
    "my5c",
    "contact-table",  # Rao text, HiC-Pro, bg2, or chromosome, two positions and a count
    "vector",  # one number per line, such as KRnorm
    "job",
]
FORMATS_BY_KIND: dict[FileKind, tuple[str, ...]] = {
    "regions": ("bed", "narrowpeak", "broadpeak"),
    "bedgraph": ("bedgraph",),
    "loops": ("bedpe", "hichipper", "mango", "hiccups", "mustache", "fithic", "ibed", "interact"),
    "contact-table": ("bg2", "hicpro", "rao", "positions"),
    "my5c": ("my5c",),
    "motifs": ("jaspar", "homer", "meme", "transfac"),
    "sequence-pairs": ("sequence-pairs",),
    "fasta": ("fasta",),
    "vcf": ("vcf",),
    "variant-table": ("variant-table",),
}
_KINDS_BY_FORMAT = {name: kind for kind, names in FORMATS_BY_KIND.items() for name in names}
BCF_SIGNATURE = b"BCF\2"
BINARY_MAPS: dict[bytes, FileKind] = {b"\x89HDF": "cooler", b"HIC\0": "hic"}
_SIGNATURES: dict[bytes, FileKind] = {
    **BINARY_MAPS,
    **dict.fromkeys(BYTE_ORDERS, "2bit"),
    b"\x26\xfc\x8f\x88": "bigwig",
    BCF_SIGNATURE: "vcf",
}
_UNSUPPORTED_SIGNATURES = {
    b"\xeb\xf2\x89\x87": "this is a bigBed file. Convert it with `bigBedToBed`.",
    b"BAM\1": "this is a BAM file of reads. Bin the reads into a .cool or .hic file.",
}
_DESCRIPTIONS: dict[FileKind, str] = {
    "fasta": "FASTA. A genome goes to --genome",
    "2bit": "a genome. Give it as --genome",
    "regions": "a table of regions (BED). Peaks go to --sites or --track",
    "bedgraph": "a bedGraph. Signal goes to --track, and 4C counts to --contacts",
    "bigwig": "a bigWig file. Give it as --track",
    "loops": "pairs of regions. Called loops go to --loops",
    "sequence-pairs": "pairs of sequences. Give it as --sequences",
    "motifs": "a file of motifs. Give it as --motif",
    "vcf": "a VCF. Give it to `loopcast variants`",
    "variant-table": "a table of variants. Give it to `loopcast variants`",
    "cooler": "a contact map. Give it as --contacts",
    "hic": "a contact map. Give it as --contacts",
    "my5c": "a 5C matrix. Give it as --contacts",
    "contact-table": "a contact map. Give it as --contacts",
    "vector": "one number on each row. A normalization vector is read with the RAWobserved file beside it",
    "job": "a job file. Give it to `loopcast run`",
}
NON_TABLE_KINDS = ("cooler", "hic", "2bit", "fasta", "motifs", "bigwig")
_JOB_KEY = re.compile(
    r"""(^|[{,])\s*["']?(kind|model|genome|loops|sequences|contacts)["']?\s*:(\s|")""", re.MULTILINE
)
_PRIMER_LABEL = re.compile(r"\|[^\s|]+:\d+-\d+")


def get_explicit_format(location: str) -> str | None:
    """Return the lower-case NAME of `FILE::format=NAME`, or None. An unknown name is an `InputError`."""
    format_name = split_format_suffix(location)[1]
    if format_name is not None and format_name not in _KINDS_BY_FORMAT:
        message = f"there is no format {format_name!r}. Choose from {', '.join(_KINDS_BY_FORMAT)}."
        raise InputError.from_location(location, None, message)
    return format_name


def _detect_kind_from_lines(lines: list[str]) -> FileKind | None:
    if is_motif_text(lines):
        return "motifs"
    if lines[0].startswith(">"):
        return "fasta"
    if _JOB_KEY.search("\n".join(lines)):
        return "job"
    label_counts = [len(_PRIMER_LABEL.findall(line)) for line in lines[:2]]
    return "my5c" if label_counts[0] > 1 and label_counts[1:] == [1] else None


def detect_kind_from_signature(location: str) -> FileKind | None:
    """Return the kind that the first bytes or an explicit format give, or None if the columns decide.

    A format that must be converted first, such as BAM, is an `InputError`.
    """
    first_bytes = read_first_bytes(location, 1 << 16)
    if first_bytes[:4] in _SIGNATURES:
        return _SIGNATURES[first_bytes[:4]]
    if first_bytes[:4] in _UNSUPPORTED_SIGNATURES:
        raise InputError.from_location(location, None, _UNSUPPORTED_SIGNATURES[first_bytes[:4]])
    if format_name := get_explicit_format(location):
        return _KINDS_BY_FORMAT[format_name]
    lines = [line.strip() for line in first_bytes.decode("utf-8-sig", "replace").splitlines()]
    if any(re.match(r"## pairs format|#columns:\s*readID", line) for line in lines):
        raise InputError.from_location(
            location,
            None,
            "this is a .pairs file of single reads. Bin it first: "
            f"cooler cload pairs -c1 2 -p1 3 -c2 4 -p2 5 CHROM.SIZES:10000 {location} OUT.cool",
        )
    content_lines = [line for line in lines if line and line[0] not in "#;"]
    return _detect_kind_from_lines(content_lines) if content_lines else None


def make_kind_error(location: str, kind: FileKind, expected: str, override: str | None = None) -> InputError:
    """Return the error for a file of one kind where another is needed.

    Parameters
    ----------
    location, kind : the file, and the kind that was detected
    expected : what is needed, with its article, such as "a table"
    override : a format name to suggest, in case the detection is wrong
    """
    message = f"{expected} is needed here, and this is {_DESCRIPTIONS[kind]}."
    if override and kind not in NON_TABLE_KINDS and not get_explicit_format(location):
        message += f" To read it here anyway, name its format, as in {location}::format={override}"
    return InputError.from_location(location, None, message)


def require_table(location: str) -> None:
    """Raise `InputError` for a file whose signature shows that it is not a table."""
    kind = detect_kind_from_signature(location)
    if kind is not None and kind in NON_TABLE_KINDS:
        raise make_kind_error(location, kind, "a table")
