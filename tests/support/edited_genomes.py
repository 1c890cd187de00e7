"""Variants of every type as VCF records, and a reference implementation that applies them to text."""

from pathlib import Path
from typing import NamedTuple

VARIANT_TYPES = [
    "SNV",
    "MNV",
    "indel",
    "DEL",
    "INS",
    "INS-unknown",
    "INV",
    "DUP",
    "t[p[",
    "t]p]",
    "]p]t",
    "[p[t",
]


class SimulatedVariant(NamedTuple):
    """A VCF record, the same variant spelt out if it is symbolic, and the chromosome that it gives."""

    record: tuple
    spelt_out_record: tuple
    edited_text: str


def reverse_complement_text(text):
    return text[::-1].translate(str.maketrans("ACGT", "TGCA"))


def draw_bases(rng, length):
    return "".join(rng.choice(list("ACGT"), length))


def simulate_variant(variant_type, rng, chromosomes, chrom, start, length, mate=None):
    """Make a variant whose event begins at the 0-based `start`. `mate` is a breakend's chrom and POS."""
    text = chromosomes[chrom]
    padding = text[start - 1]
    if "p" in variant_type:
        mate_chrom, mate_pos = mate
        mate_text = chromosomes[mate_chrom]
        inserted = draw_bases(rng, rng.integers(3))
        left = text[:start] + inserted
        right = inserted + text[start - 1 :]
        edited_text = {
            "t[p[": left + mate_text[mate_pos - 1 :],
            "t]p]": left + reverse_complement_text(mate_text[:mate_pos]),
            "]p]t": mate_text[:mate_pos] + right,
            "[p[t": reverse_complement_text(mate_text[mate_pos - 1 :]) + right,
        }[variant_type]
        bases = padding + inserted if variant_type[0] == "t" else inserted + padding
        alt = variant_type.replace("t", bases).replace("p", f"{mate_chrom}:{mate_pos}")
        return SimulatedVariant((chrom, start, padding, alt), (chrom, start, padding, alt), edited_text)
    length = {"SNV": 1, "MNV": 6, "indel": rng.integers(12), "INS": 0, "INS-unknown": 0}.get(
        variant_type, length
    ) or 0
    removed = text[start : start + length]
    inserted = {
        "SNV": removed.translate(str.maketrans("ACGT", "CGTA")),
        "MNV": removed.translate(str.maketrans("ACGT", "CGTA")),
        "indel": draw_bases(rng, rng.integers(12)),
        "DEL": "",
        "INS": draw_bases(rng, 300),
        "INS-unknown": "N" * 120,
        "INV": reverse_complement_text(removed),
        "DUP": 2 * removed,
    }[variant_type]
    spelt_out = (chrom, start, padding + removed, padding + inserted)
    symbolic = {name: (f"<{name}>", f"END={start + length}") for name in ("DEL", "INV", "DUP")}
    symbolic["INS"] = ("<INS>", f"SVLEN=300;SEQ={inserted}")
    symbolic["INS-unknown"] = ("<INS:ME:ALU>", "SVLEN=120")
    record = (chrom, start, padding, *symbolic[variant_type]) if variant_type in symbolic else spelt_out
    return SimulatedVariant(record, spelt_out, text[:start] + inserted + text[start + length :])


def write_vcf(path, records, genotypes=None):
    """Write records of chrom, pos, ref, alt and perhaps INFO, with the ids v0, v1 ... and a sample `S`."""
    header = "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO" + ("\tFORMAT\tS" if genotypes else "")
    lines = ["##fileformat=VCFv4.2", header]
    for index, (chrom, pos, ref, alt, *info) in enumerate(records):
        call = f"\tGT\t{genotypes[index]}" if genotypes else ""
        lines.append(f"{chrom}\t{pos}\tv{index}\t{ref}\t{alt}\t.\t.\t{''.join(info) or '.'}{call}")
    path.write_text("\n".join(lines) + "\n")
    return path


def read_chromosomes(path):
    """Read a FASTA file into texts by chromosome name."""
    records = [record.split("\n") for record in Path(path).read_text().split(">")[1:]]
    return {lines[0].split()[0]: "".join(lines[1:]) for lines in records}


def write_fasta(path, chromosomes):
    path.write_text("".join(f">{chrom}\n{text}\n" for chrom, text in chromosomes.items()))
    return path


def write_loops(path, *pairs):
    path.write_text("".join("\t".join(map(str, pair)) + "\n" for pair in pairs))
    return path


def make_snv(chromosomes, chrom, position):
    """Return the record of a substitution at a 0-based position."""
    base = chromosomes[chrom][position]
    return chrom, position + 1, base, "CGTA"["ACGT".index(base)]


def make_replacement(chromosomes, chrom, start, end, inserted):
    """Return the record that replaces a 0-based interval, with a base of padding."""
    text = chromosomes[chrom]
    return chrom, start, text[start - 1 : end], text[start - 1] + inserted
