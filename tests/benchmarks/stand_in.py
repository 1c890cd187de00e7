"""A stand-in for a human genome: 24 chromosomes of hg19's lengths, filled with copies of chr20.

$LOOPCAST_BENCH_SCALE multiplies every length. At 1, the default, the genome has 3.1 Gb.
"""

import os

import pandas as pd

from benchmarks.harness import read_chromosome
from loopcast.core.sequences import to_text

COPY_LENGTH = 63_000_000
_HG19_MEGABASES = [250, 243, 198, 191, 181, 171, 159, 146, 141, 136, 135, 134]
_HG19_MEGABASES += [115, 107, 103, 90, 81, 78, 59, 63, 48, 51, 155, 59]
_LINE_LENGTH = 50_000  # which divides every length


def get_scale():
    return float(os.environ.get("LOOPCAST_BENCH_SCALE", 1))


def get_lengths(scale):
    """Return each chromosome's length in bp, a multiple of 50 kb."""
    names = [f"chr{name}" for name in [*range(1, 23), "X", "Y"]]
    return {
        name: max(round(megabases * 1e6 * scale / _LINE_LENGTH), 1) * _LINE_LENGTH
        for name, megabases in zip(names, _HG19_MEGABASES, strict=True)
    }


def write_genome(path, lengths):
    """Write a FASTA file in which each chromosome repeats chr20 up to its length."""
    text = to_text(read_chromosome()[:COPY_LENGTH])
    with path.open("w") as stream:
        for name, length in lengths.items():
            stream.write(f">{name}\n")
            for start in range(0, length, _LINE_LENGTH):
                stream.write(text[start % COPY_LENGTH : start % COPY_LENGTH + _LINE_LENGTH] + "\n")
    return path


def copy_rows(source, path, lengths, side_count=1, offset=0):
    """Write the chr20 rows of the BED or BEDPE file `source`, moved by `offset` bp, at each copy of chr20."""
    rows = pd.read_table(source, header=None)
    rows = rows[rows[0] == "chr20"]
    chrom_columns = [3 * side for side in range(side_count)]
    position_columns = [column + step for column in chrom_columns for step in (1, 2)]
    copies = []
    for chrom, length in lengths.items():
        for start in range(0, length, COPY_LENGTH):
            copy = rows.copy()
            copy[chrom_columns] = chrom
            copy[position_columns] += start + offset
            copies.append(copy[copy[position_columns].max(axis=1) < length])
    pd.concat(copies).to_csv(path, sep="\t", header=False, index=False)
    return path
