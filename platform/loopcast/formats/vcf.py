"""VCF and BCF records, through pysam.

htslib refuses text that users do bring: no header, undeclared tags, spaces for tabs, a byte-order mark.
So a text file goes through the table reader, which also numbers its lines, and pysam parses each block
under a standard header.
"""

import re
import tempfile
from collections.abc import Iterable, Iterator
from itertools import batched, count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc
import pysam

from loopcast.core.chromosomes import format_name_list
from loopcast.core.errors import InputError
from loopcast.core.notes import Notes
from loopcast.formats.cache import get_local_copy
from loopcast.formats.columns import read_chromosome_column
from loopcast.formats.tables import Table, iter_table_blocks
from loopcast.formats.variant_tables import VCF_COLUMNS

_RECORDS_PER_BLOCK = 50_000
_FORMAT_COLUMN = len(VCF_COLUMNS)
_SEQUENCE_TAGS = ("SEQ", "SVINSSEQ")
_STANDARD_HEADER = "".join(
    [
        "##fileformat=VCFv4.3\n",
        '##INFO=<ID=END,Number=1,Type=Integer,Description="">\n',
        '##INFO=<ID=SVLEN,Number=.,Type=Integer,Description="">\n',
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="">\n',
        "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO",
    ]
)
_RECORD_TYPES = {
    "chrom": "str",
    "pos": "int64",
    "id": "str",
    "ref": "str",
    "alt": "str",
    "line": "int64",
    "status": "str",
    "sv_length": "int64",
    "sv_sequence": "str",
    "haplotypes": "int64",
}


def read_declared_lengths(header_lines: Iterable[str]) -> dict[str, int]:
    """Return the chromosome lengths in a header's ##contig lines."""
    lengths = {}
    for line in header_lines:
        name = re.search(r"[<,]ID=([^,>]+)", line)
        length = re.search(r"[<,]length=(\d{1,15})", line)
        if line.startswith("##contig=") and name and length:
            lengths[name[1]] = int(length[1])
    return lengths


def read_bcf_header(location: str) -> list[str]:
    """Return the header lines of a BCF file."""
    with _open_variant_file(get_local_copy(location), location) as variant_file:
        return str(variant_file.header).splitlines()


def iter_bcf_records(location: str, sample: str | None) -> Iterator[pd.DataFrame]:
    """Yield a BCF file's alleles in blocks, as `iter_vcf_records` does. `line` counts records from 1."""
    with _open_variant_file(get_local_copy(location), location) as variant_file:
        if sample is not None:
            _find_sample(list(variant_file.header.samples), sample, location)
        variant_file.subset_samples([] if sample is None else [sample])
        alleles = _iter_alleles(variant_file, count(1), location)
        for block in batched(alleles, _RECORDS_PER_BLOCK, strict=False):
            yield _make_record_table(block)


def iter_vcf_records(head: Table, sample: str | None, notes: Notes) -> Iterator[pd.DataFrame]:
    """Yield a text VCF's alleles in blocks, one row for each ALT.

    Parameters
    ----------
    head : the first rows of the file
    sample : the sample whose genotypes are read, or None

    Yields
    ------
    DataFrame of chrom, pos (from 1), id, ref, alt, line and status, which is empty or the reason to skip the
    allele. A symbolic allele has `sv_length` in bp (0 if unknown) and perhaps `sv_sequence`. Bit h of
    `haplotypes` is set if haplotype h + 1 of the sample carries the allele.
    """
    columns = list(range(len(VCF_COLUMNS)))
    if sample is not None:
        sample_index = _find_sample(head.header[_FORMAT_COLUMN + 1 :], sample, head.location)
        columns += [_FORMAT_COLUMN, _FORMAT_COLUMN + 1 + sample_index]
    required_width = max(5, min(int(np.median(head.widths)), columns[-1] + 1))
    with tempfile.TemporaryDirectory(prefix="loopcast-vcf-") as directory:
        path = Path(directory) / "block.vcf"
        for table in iter_table_blocks(head, notes, max_column_count=columns[-1] + 1):
            table.require_width(required_width)
            path.write_text(_format_standard_vcf(table, columns, required_width), "utf-8")
            with _open_variant_file(str(path), head.location) as variant_file:
                yield _make_record_table(_iter_alleles(variant_file, table.lines.tolist(), head.location))


def _find_sample(names: list[str], sample: str, location: str) -> int:
    if sample not in names:
        remedy = f"Choose from {format_name_list(names, 10)}" if names else "Leave --sample out"
        raise InputError.from_location(location, None, f"there are no genotypes of {sample!r}. {remedy}.")
    return names.index(sample)


def _format_standard_vcf(table: Table, columns: list[int], width: int) -> str:
    """Write `columns` of the rows as VCF text. QUAL is blanked, and so is any column of a partial layout."""
    cells = [table.read_text(column).replace("", ".") for column in columns]
    cells[0] = read_chromosome_column(table, 0)
    cells[1] = pd.Series(table.read_integers(1)).astype("str")
    for column in range(5, 6 if width >= len(VCF_COLUMNS) or table.header else len(VCF_COLUMNS)):
        cells[column] = pd.Series(".", cells[0].index, "str")
    rows = pc.binary_join_element_wise(
        *(pc.cast(column.array.__arrow_array__(), "string") for column in cells), "\t"
    )
    sample_header = "\tFORMAT\tsample" if len(columns) > len(VCF_COLUMNS) else ""
    return "\n".join([_STANDARD_HEADER + sample_header, *rows.to_pylist(), ""])


def _open_variant_file(path: str, location: str) -> pysam.VariantFile:
    pysam.set_verbosity(0)  # htslib would warn of every undeclared contig and tag
    try:
        return pysam.VariantFile(path)
    except (OSError, ValueError) as error:
        message = f"cannot be read ({error}). Copy or download it again."
        raise InputError.from_location(location, None, message) from None


def _make_record_table(alleles: Iterable[tuple[Any, ...]]) -> pd.DataFrame:
    return pd.DataFrame(list(alleles), columns=list(_RECORD_TYPES)).astype(_RECORD_TYPES)


def _iter_alleles(
    variant_file: pysam.VariantFile, lines: Iterable[int], location: str
) -> Iterator[tuple[Any, ...]]:
    """Yield a row of `_RECORD_TYPES` for each ALT."""
    has_sample = len(variant_file.header.samples) > 0
    for line in lines:
        try:
            record = next(variant_file, None)
        except OSError, ValueError:
            message = "this record is not valid VCF. Correct or remove it, and check that the file is whole."
            raise InputError.from_location(location, line, message) from None
        if record is None:
            return
        shared = (record.chrom, record.pos, record.id or ".", record.ref)
        passes = all(name == "PASS" for name in record.filter)
        for index, alt in enumerate(record.alts or ["."], 1):
            haplotypes, status = _read_genotype(record, index) if has_sample else (0, "")
            details = _read_symbolic_details(record, index) if alt.startswith("<") else (0, "")
            yield *shared, alt, line, status if passes else "filtered", *details, haplotypes


def _read_genotype(record: Any, allele_index: int) -> tuple[int, str]:
    """The bits of the haplotypes that carry an allele, and the status of one that cannot be applied."""
    call = record.samples[0]
    genotype = call.get("GT") or ()
    haplotypes = sum(1 << number for number, allele in enumerate(genotype) if allele == allele_index)
    if not haplotypes:
        return 0, "not-carried"
    is_homozygous = haplotypes.bit_count() == len(genotype)
    return haplotypes, "" if is_homozygous or call.phased else "unphased"


def _read_symbolic_details(record: Any, allele_index: int) -> tuple[int, str]:
    """A symbolic allele's length in bp, from END or else SVLEN, and its inserted sequence."""
    tags = dict(record.info)  # `record.info.get` raises for a tag that the header lacks
    declared_lengths = tags.get("SVLEN", ())
    if not isinstance(declared_lengths, tuple):
        declared_lengths = (declared_lengths,)
    is_per_allele = len(declared_lengths) >= allele_index
    declared_length = abs(int(declared_lengths[allele_index - 1] or 0)) if is_per_allele else 0
    span = record.stop - record.pos - len(record.ref) + 1
    prefers_svlen = len(record.alts) > 1 or record.alts[allele_index - 1].startswith("<INS")
    length = (declared_length or span) if prefers_svlen else (span or declared_length)
    sequence = next((tags[tag] for tag in _SEQUENCE_TAGS if tag in tags), "")
    return max(length, 0), sequence[0] if isinstance(sequence, tuple) else str(sequence)
