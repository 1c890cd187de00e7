"""From alleles as written to edits of the genome.

Every spelling of one variant gives the same edit: a spelt-out inversion or tandem duplication equals its
symbolic allele, and so does the breakend of a deletion or duplication.
"""

import re
from os.path import commonprefix
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from loopcast.core.edits import MIN_STRUCTURAL_LENGTH, Breakend, Edit, Junction, Variant
from loopcast.core.genome import Genome
from loopcast.core.sequences import N, reverse_complement, to_codes, to_text
from loopcast.core.types import Mask

BASES_PATTERN = "[ACGTN]+"
_SYMBOLIC_ALLELE = re.compile(r"<(DEL|DUP|INV|INS|CN0|CN2)(:[^>]*)?>", re.IGNORECASE)
_COPY_NUMBER_TYPES = {"CN0": "DEL", "CN2": "DUP"}
_BREAKEND_ALLELE = re.compile(
    r"(?P<before>[ACGTN]*)(?P<bracket>[\[\]])(?P<chrom>.+):(?P<pos>\d{1,12})(?P=bracket)(?P<after>[ACGTN]*)",
    re.IGNORECASE,
)
_UNSCORED_ALLELES = {
    "no-alt": r"\.?",
    "overlapping-deletion": r"\*",
    "breakend": r".*[\[\]].*|\..+|.+\.",
    "unpadded-indel": "-",
}
_MAX_PALINDROME_LENGTH = 1_000  # bp compared at the ends of an inversion
EDIT_KINDS: dict[str, Any] = {"INV": "inversion", "DUP": "duplication"}


class ParsedAllele(NamedTuple):
    """An allele as columns of a table. `variant_type` is empty if `status` gives a reason to skip it.

    `inserted` replaces `[start, end)`, or lies between the copies of a duplication or at a junction. Where
    it is empty, `inserted_length` counts unknown bases. For a breakend, `start` is its boundary.
    """

    status: str = ""
    variant_type: str = ""
    start: int = 0
    end: int = 0
    inserted: str = ""
    inserted_length: int = 0
    keeps_left: bool = False
    mate_chrom: str = ""
    mate_position: int = 0
    mate_keeps_left: bool = False


def parse_alleles(records: pd.DataFrame, genome: Genome) -> pd.DataFrame:
    """Add the columns of `ParsedAllele` to the records. Only those with an empty status are parsed."""
    is_pending = records["status"] == ""
    is_snv = is_pending & records["ref"].isin(list("ACGTN")) & records["alt"].isin(list("ACGTN"))
    parsed = records.assign(**{**ParsedAllele()._asdict(), "status": records["status"]})
    parsed = parsed.assign(
        variant_type=parsed["variant_type"].mask(is_snv, "SNV"),
        start=(records["pos"] - 1).where(is_snv, 0),
        end=records["pos"].where(is_snv, 0),
        inserted=records["alt"].where(is_snv, ""),
        inserted_length=is_snv.astype(np.int64),
    )
    others = records.loc[is_pending & ~is_snv, ["chrom", "pos", "ref", "alt", "sv_length", "sv_sequence"]]
    if len(others):
        alleles = [_parse_allele(record, genome) for record in others.itertuples(index=False)]
        for name, values in zip(ParsedAllele._fields, zip(*alleles, strict=True), strict=True):
            parsed.loc[others.index, name] = values
    return parsed.drop(columns=["sv_length", "sv_sequence"])


def compute_variant_lengths(alleles: pd.DataFrame) -> pd.Series:
    """Return the longer of each allele's reference and inserted lengths in bp; null for a breakend."""
    lengths = np.maximum(alleles["end"] - alleles["start"], alleles["inserted_length"])
    return lengths.astype("Int64").mask(alleles["variant_type"] == "BND")


def is_structural(alleles: pd.DataFrame) -> Mask:
    """Return `is_structural` of each allele's variant, as a new array, without making the variants."""
    is_long = compute_variant_lengths(alleles).fillna(0) >= MIN_STRUCTURAL_LENGTH
    is_rearranged = alleles["variant_type"].isin(["INV", "DUP", "BND"])
    return np.array(is_rearranged | (is_long & (alleles["variant_type"] != "MNV")), np.bool_)


def make_variants(alleles: pd.DataFrame) -> list[Variant]:
    """Convert rows of `parse_alleles` that have an empty status to edits and junctions."""
    variants: list[Variant] = []
    for row in alleles[["chrom", *ParsedAllele._fields]].itertuples(index=False):
        codes = to_codes(row.inserted) if row.inserted else np.broadcast_to(np.uint8(N), row.inserted_length)
        if row.variant_type != "BND":
            kind = EDIT_KINDS.get(row.variant_type, "replacement")
            variants.append(Edit(kind, row.chrom, row.start, row.end, codes))
            continue
        breakend = Breakend(row.chrom, row.start, row.keeps_left)
        mate = Breakend(row.mate_chrom, row.mate_position, row.mate_keeps_left)
        # Both records of a breakend pair give one junction.
        variants.append(
            Junction(breakend, mate, codes)
            if breakend <= mate
            else Junction(mate, breakend, reverse_complement(codes))
        )
    return variants


def _count_shared_prefix(first: str, second: str) -> int:
    return len(commonprefix([first, second]))  # noqa: RUF071 (these are bases, not paths)


def _parse_allele(record: Any, genome: Genome) -> ParsedAllele:
    if re.fullmatch(BASES_PATTERN, record.ref) and re.fullmatch(BASES_PATTERN, record.alt):
        return _parse_spelt_out(record.chrom, record.pos - 1, record.ref, record.alt, genome)
    if record.ref == "-":
        return ParsedAllele("unpadded-indel")
    if symbolic := _SYMBOLIC_ALLELE.fullmatch(record.alt):
        name = symbolic[1].upper()
        return _parse_symbolic(record, _COPY_NUMBER_TYPES.get(name, name), genome)
    breakend = _BREAKEND_ALLELE.fullmatch(record.alt)
    if breakend and bool(breakend["before"]) != bool(breakend["after"]):
        return _parse_breakend(record, breakend, genome)
    reasons = (reason for reason, pattern in _UNSCORED_ALLELES.items() if re.fullmatch(pattern, record.alt))
    return ParsedAllele(next(reasons, "symbolic-allele"))


def _parse_spelt_out(chrom: str, start: int, ref: str, alt: str, genome: Genome) -> ParsedAllele:
    """Trim the shared suffix down to one base, then the shared prefix, as a split record would be written."""
    suffix_length = min(_count_shared_prefix(ref[::-1], alt[::-1]), len(ref) - 1, len(alt) - 1)
    ref = ref[: len(ref) - suffix_length]
    alt = alt[: len(alt) - suffix_length]
    prefix_length = 0 if ref == alt else _count_shared_prefix(ref, alt)
    ref = ref[prefix_length:]
    alt = alt[prefix_length:]
    start += prefix_length
    if len(ref) >= MIN_STRUCTURAL_LENGTH and ref != alt == to_text(reverse_complement(to_codes(ref))):
        return ParsedAllele("", "INV", start, start + len(ref))
    return _make_replacement(chrom, start, start + len(ref), alt, genome)


def _make_replacement(chrom: str, start: int, end: int, inserted: str, genome: Genome) -> ParsedAllele:
    if start == end and len(inserted) >= MIN_STRUCTURAL_LENGTH and inserted.strip("N"):
        copy_start = _find_tandem_copy(chrom, start, inserted, genome)
        if copy_start is not None:
            return ParsedAllele("", "DUP", copy_start, copy_start + len(inserted))
    if end - start == len(inserted):
        variant_type = "SNV" if len(inserted) == 1 else "MNV"
    elif start == end:
        variant_type = "INS"
    else:
        variant_type = "INDEL" if inserted else "DEL"
    return ParsedAllele("", variant_type, start, end, inserted, len(inserted))


def _find_tandem_copy(chrom: str, position: int, inserted: str, genome: Genome) -> int | None:
    """The start of the reference interval that an insertion at `position` duplicates, if there is one."""
    length = len(inserted)
    flanks = to_text(genome.fetch(chrom, position - length, position + length))
    for right_length in (0, _count_shared_prefix(inserted, flanks[length:])):
        copy_start = position - length + right_length
        if inserted[right_length:] == flanks[right_length:length] and copy_start >= 0:
            return copy_start
    return None


def _parse_symbolic(record: Any, variant_type: str, genome: Genome) -> ParsedAllele:
    start = record.pos  # POS is the base before the event
    if variant_type == "INS" and re.fullmatch(BASES_PATTERN, sequence := record.sv_sequence.upper()):
        return _make_replacement(record.chrom, start, start, sequence, genome)
    if record.sv_length == 0:
        return ParsedAllele("unknown-length")
    if variant_type == "INS":
        return ParsedAllele("", "INS", start, start, "", record.sv_length)
    end = min(start + record.sv_length, genome.lengths[record.chrom])
    if variant_type == "DEL":
        return ParsedAllele("", "DEL", start, end)
    if variant_type == "INV":  # palindromic ends do not change, and a spelt-out inversion loses them too
        margin = min((end - start - 1) // 2, _MAX_PALINDROME_LENGTH)
        left = to_text(genome.fetch(record.chrom, start, start + margin))
        right = to_text(reverse_complement(genome.fetch(record.chrom, end - margin, end)))
        shared_length = _count_shared_prefix(left, right)
        start += shared_length
        end -= shared_length
    if end - start >= MIN_STRUCTURAL_LENGTH:
        return ParsedAllele("", variant_type, start, end)
    ref = to_text(genome.fetch(record.chrom, start - 1, end))
    inverted = to_text(reverse_complement(to_codes(ref[1:])))
    alt = ref[0] + inverted if variant_type == "INV" else ref + ref[1:]
    return _parse_spelt_out(record.chrom, start - 1, ref, alt, genome)


def _parse_breakend(record: Any, allele: re.Match[str], genome: Genome) -> ParsedAllele:
    mate_chrom = genome.names.find(allele["chrom"])
    if mate_chrom is None:
        return ParsedAllele("unknown-chromosome")
    if not 0 < int(allele["pos"]) <= genome.lengths[mate_chrom]:
        return ParsedAllele("no-position")
    keeps_left = bool(allele["before"])
    mate_keeps_left = allele["bracket"] == "]"
    position = record.pos if keeps_left else record.pos - 1
    mate_position = int(allele["pos"]) if mate_keeps_left else int(allele["pos"]) - 1
    forward_bases = (allele["before"][1:] if keeps_left else allele["after"][:-1]).upper()
    if mate_chrom == record.chrom and keeps_left != mate_keeps_left:
        left_end, right_start = (position, mate_position) if keeps_left else (mate_position, position)
        if left_end <= right_start:
            return _make_replacement(record.chrom, left_end, right_start, forward_bases, genome)
        return ParsedAllele("", "DUP", right_start, left_end, forward_bases, len(forward_bases))
    inserted = forward_bases if keeps_left else to_text(reverse_complement(to_codes(forward_bases)))
    mate = (mate_chrom, mate_position, mate_keeps_left)
    return ParsedAllele("", "BND", position, position, inserted, len(inserted), keeps_left, *mate)
