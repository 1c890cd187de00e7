"""Parsing of a sequence or a region that a user typed or pasted into a text field."""

import re
from itertools import takewhile

from loopcast.core.chromosomes import format_name_list
from loopcast.core.errors import InputError
from loopcast.core.genome import Genome
from loopcast.core.regions import Region, parse_region, parse_size
from loopcast.core.sequences import check_length
from loopcast.formats.fasta import LETTERS

_COLON_REGION = re.compile(r"\s*[^\s>;:]{1,200}:[^\n]{0,200}\s*")
_BED_ROW = re.compile(
    r"\s*(?![ACGTNacgtn]+\s)(?P<chrom>[^\s>;:]{1,200})[ \t]+(?P<start>\d[\d,]*)[ \t]+(?P<end>\d[\d,]*)"
    r"(?:[ \t][^\n]{0,200})?\s*"
)


def is_region_text(text: str) -> bool:
    """Return whether `text` is written as `chrom:start-end` or as a BED row, even if it is invalid."""
    return bool(_COLON_REGION.fullmatch(text) or _BED_ROW.fullmatch(text))


def parse_genome_region(text: str, genome: Genome) -> Region:
    """Parse a 1-based `chrom:start-end` or a 0-based BED row, under the genome's chromosome name.

    The region starts within its chromosome, and may end beyond it.
    """
    if bed_row := _BED_ROW.fullmatch(text):
        region = Region(bed_row["chrom"], parse_size(bed_row["start"]), parse_size(bed_row["end"]))
        if region.end <= region.start:
            raise InputError(f"The end ({region.end:,}) must be greater than the start ({region.start:,}).")
    else:
        region = parse_region(text)
    chrom = genome.names.find(region.chrom)
    if chrom is None:
        chrom_names = format_name_list(genome.lengths, 10)
        raise InputError(f"The server's genome has no {region.chrom!r}. It holds {chrom_names}.")
    if region.start >= genome.lengths[chrom]:
        raise InputError(
            f"The region starts beyond the end of {chrom} ({genome.lengths[chrom]:,} bp). Check the build."
        )
    return region._replace(chrom=chrom)


def parse_pasted_sequence(text: str) -> str:
    """Extract one sequence in upper case, dropping a FASTA header, whitespace and position numbers."""
    lines = [line.strip() for line in text.replace("\ufeff", "").splitlines()]
    lines = [line for line in lines if line and not line.startswith(";") and line not in ("ORIGIN", "//")]
    header = lines.pop(0) if lines and lines[0].startswith(">") else ""
    body = "\n".join(lines)
    if not body:  # some programs copy a record as one line
        body = _extract_inline_sequence(header)
    if extra_record_count := body.count(">"):
        raise InputError(f"The text holds {extra_record_count + 1} FASTA records. Paste one sequence.")
    sequence = re.sub(r"[\s\d\u200b]+", "", body)
    if invalid := re.search(f"[^{LETTERS}]", sequence):
        raise InputError(f"{invalid[0]!r} is not a base. Paste DNA (A, C, G, T, N), not protein or RNA.")
    if not sequence:
        raise InputError("The sequence is empty. Paste DNA, bare or as FASTA.")
    sequence = sequence.upper()
    if 2 * sum(map(sequence.count, "ACGTN")) < len(sequence):
        raise InputError("Most letters are not A, C, G or T. Paste DNA, not protein.")
    check_length(len(sequence))
    return sequence


def _extract_inline_sequence(header: str) -> str:
    """Return the DNA that ends a header line, or all text after the name if it holds another record."""
    words = header.split()[1:]
    if any(word.startswith(">") for word in words):
        return " ".join(words)
    sequence_words = takewhile(re.compile("[ACGTNacgtn]+").fullmatch, reversed(words))
    return "".join(reversed(list(sequence_words)))
