"""Variants from any supported file, checked against the genome a block at a time."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from loopcast.core.errors import InputError
from loopcast.core.genome import Genome
from loopcast.core.notes import Notes
from loopcast.core.regions import parse_region, parse_size
from loopcast.formats.coordinate_validation import (
    check_lengths,
)
from loopcast.formats.files import read_first_bytes
from loopcast.formats.kinds import BCF_SIGNATURE, get_explicit_format
from loopcast.formats.structural_tables import SYMBOLIC_TYPES
from loopcast.formats.tables import iter_table_blocks, read_table
from loopcast.formats.variant_tables import has_reference_column, is_vcf, read_table_records
from loopcast.formats.variant_validation import VariantValidator

_TYPED_INTERVAL = re.compile(rf"(?P<region>.+)[:\s]<?(?P<type>{SYMBOLIC_TYPES})>?", re.IGNORECASE)
_TYPED_ALLELES = re.compile(
    r"(?P<chrom>[^\s:]+?)[:_\s-]+(?P<pos>\d[\d,]*)[:_\s-]*(?P<ref>[ACGTN]+)[:_\s/>-]+(?P<alt>\S+)",
    re.IGNORECASE,
)
_TYPED_VCF_LINE = re.compile(
    r"(?P<chrom>\S+)\s+(?P<pos>\d+)\s+\S+\s+(?P<ref>[ACGTN]+)\s+(?P<alt>\S+)(\s.*)?", re.IGNORECASE
)


class VariantRecords(NamedTuple):
    """An open variant file, not yet compared with a genome.

    Attributes
    ----------
    blocks : see `iter_vcf_records`
    declared_lengths : the chromosome lengths in a VCF's header
    is_table : whether the genome decides which allele is REF, and `trusts_ref` whether the table names one
    """

    blocks: Iterator[pd.DataFrame]
    declared_lengths: dict[str, int]
    is_table: bool = False
    trusts_ref: bool = True


def is_bcf(location: str) -> bool:
    """Whether a file, once decompressed, starts as BCF does."""
    return read_first_bytes(location, len(BCF_SIGNATURE)) == BCF_SIGNATURE


def open_variant_records(location: str, notes: Notes, sample: str | None = None) -> VariantRecords:
    """Recognise a variant file by its first rows. `sample` names the genotypes to read."""
    from loopcast.formats import vcf  # pysam is slow to import, and `check` of other files needs none

    if is_bcf(location):
        lengths = vcf.read_declared_lengths(vcf.read_bcf_header(location))
        return VariantRecords(vcf.iter_bcf_records(location, sample), lengths)
    head = read_table(location, notes, head=True)
    explicit_format = get_explicit_format(location)
    if explicit_format == "vcf" or (explicit_format is None and is_vcf(head)):
        return VariantRecords(
            vcf.iter_vcf_records(head, sample, notes), vcf.read_declared_lengths(head.comments)
        )
    if sample is not None:
        raise InputError.from_location(location, None, "--sample needs genotypes. Give a VCF or BCF file.")
    blocks = (read_table_records(table, head) for table in iter_table_blocks(head, notes))
    return VariantRecords(blocks, {}, is_table=True, trusts_ref=has_reference_column(head))


def iter_variant_blocks(
    location: str, genome: Genome, notes: Notes, sample: str | None = None
) -> Iterator[pd.DataFrame]:
    """Read a VCF, a BCF or a variant table in blocks of bounded size, one row for each ALT, in file order.

    A file that does not fit `genome` may be refused as late as its end, so consume every block before
    reporting any result.

    Parameters
    ----------
    sample : the sample whose genotypes fill `haplotypes` (see `iter_vcf_records`)

    Yields
    ------
    DataFrame of chrom (as `genome` names it), pos (from 1), id, ref, alt, line, haplotypes, genome_ref, and
    the columns of `ParsedAllele`. `status` is empty where the allele can be applied, else the reason.
    `genome_ref` is filled where that is `ref-mismatch`. A table adds `swapped` and its own columns.
    """
    records = open_variant_records(location, notes, sample)
    check_lengths(records.declared_lengths, genome, location)
    validator = VariantValidator(location, genome, notes, records.is_table, records.trusts_ref)
    for block in records.blocks:
        yield validator.validate(block)
    validator.require_known_chromosome()


def read_variants(location: str, genome: Genome, notes: Notes, sample: str | None = None) -> pd.DataFrame:
    """Return all blocks of `iter_variant_blocks` as one table."""
    return pd.concat(iter_variant_blocks(location, genome, notes, sample), ignore_index=True)


def parse_typed_variant(text: str, genome: Genome) -> pd.DataFrame:
    """Read one variant, as a row of `read_variants`, or raise `InputError` if it cannot be applied.

    Parameters
    ----------
    text : `chr1:1001:A:G`, where ALT may be a breakend; a 1-based inclusive region and a type, as in
        `chr1:1001-2000:DEL`; or a line of a VCF
    """
    text = text.strip()
    record = {"id": text, "line": 1, "status": "", "sv_length": 0, "sv_sequence": "", "haplotypes": 0}
    if interval := _TYPED_INTERVAL.fullmatch(text) if "-" in text.partition("<")[0] else None:
        chrom, start, end = parse_region(interval["region"])
        alt = f"<{interval['type'][:3].upper()}>"
        record |= {"chrom": chrom, "pos": start, "ref": "N", "alt": alt, "sv_length": end - start}
    elif alleles := _TYPED_VCF_LINE.fullmatch(text) or _TYPED_ALLELES.fullmatch(text):
        record |= alleles.groupdict() | {"pos": parse_size(alleles["pos"])}
        if tag := re.search(r"\bSVLEN=-?(\d{1,12})", text):
            record["sv_length"] = int(tag[1])
        elif tag := re.search(r"\bEND=(\d{1,12})", text):
            record["sv_length"] = max(int(tag[1]) - parse_size(alleles["pos"]), 0)
    else:
        raise InputError(f"{text[:80]!r} is not a variant. Write it as chr1:1001:A:G or chr1:1001-2000:DEL.")
    validator = VariantValidator("The variant", genome, Notes())
    variant = validator.validate(pd.DataFrame([record]))
    validator.require_known_chromosome()
    if status := variant["status"][0]:
        detail = f": the genome has {variant['genome_ref'][0][:80]}" if status == "ref-mismatch" else ""
        raise InputError(f"The variant {text[:80]!r} cannot be applied ({status}{detail}). Correct it.")
    return variant
