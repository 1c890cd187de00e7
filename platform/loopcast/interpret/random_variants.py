"""Random variants of a given type and length, against which a change of the map is ranked."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from loopcast.core.edits import Breakend, Edit, Junction, Variant
from loopcast.core.genome import Genome
from loopcast.core.sequences import N, to_text
from loopcast.formats.variant_alleles import EDIT_KINDS, ParsedAllele

_BLOCK_COUNT = 200  # positions are drawn in blocks, so that a large genome is not read whole
_BLOCK_LENGTH = 100_000
_MAX_DRAW_COUNT = 20


def draw_known_positions(
    genome: Genome, chroms: Sequence[str], count: int, rng: np.random.Generator
) -> pd.DataFrame:
    """Draw up to `count` rows of `chrom` and `position`, uniformly among the bases that are not N.

    Consecutive rows lie in different random blocks of the genome.
    """
    lengths = np.array([genome.lengths[chrom] for chrom in chroms], np.float64)
    rows: list[tuple[int, str, int]] = []
    for _ in range(_MAX_DRAW_COUNT * _BLOCK_COUNT if chroms else 0):
        chrom = chroms[rng.choice(len(chroms), p=lengths / lengths.sum())]
        start = int(rng.integers(genome.lengths[chrom]))
        codes = genome.fetch(chrom, start, min(start + _BLOCK_LENGTH, genome.lengths[chrom]))
        if codes[0] < N:
            offsets = [0, *rng.choice(np.flatnonzero(codes < N), count // _BLOCK_COUNT - 1).tolist()]
            rows += [(rank, chrom, start + offset) for rank, offset in enumerate(offsets)]
        if len(rows) >= count:
            break
    return pd.DataFrame(rows, columns=["rank", "chrom", "position"]).sort_values(
        "rank", kind="stable", ignore_index=True
    )


def make_structural_variants(
    genome: Genome, positions: pd.DataFrame, variant_type: str, length: int
) -> list[Variant]:
    """Make a variant at each of the first half of `positions`.

    Parameters
    ----------
    variant_type : DEL, DUP, INV, BND, INS, or INS-N for an insertion of unknown bases. The second half of
        `positions` gives the mates of breakends and the inserted sequences.
    length : in bp. An interval is centred on its position, and moved to fit its chromosome.
    """
    points = list(zip(positions["chrom"], positions["position"].tolist(), strict=True))
    variants: list[Variant] = []
    for index, ((chrom, position), (other_chrom, other)) in enumerate(
        zip(points, points[len(points) // 2 :], strict=False)
    ):
        start = max(min(position - length // 2, genome.lengths[chrom] - length), 0)
        end = min(start + length, genome.lengths[chrom])
        if variant_type == "BND":
            variants.append(
                Junction(
                    Breakend(chrom, position, index % 2 == 0), Breakend(other_chrom, other, index % 4 < 2)
                )
            )
        elif variant_type == "INS":
            variants.append(
                Edit(
                    "replacement", chrom, position, position, genome.fetch(other_chrom, other, other + length)
                )
            )
        elif variant_type == "INS-N":
            variants.append(
                Edit("replacement", chrom, position, position, np.broadcast_to(np.uint8(N), length))
            )
        else:
            variants.append(Edit(EDIT_KINDS.get(variant_type, "replacement"), chrom, start, end))
    return variants


def draw_small_edits(
    genome: Genome, positions: pd.DataFrame, variant_type: str, length: int, rng: np.random.Generator
) -> pd.DataFrame:
    """Draw a substitution, insertion or deletion of `length` bp at each position, as parsed alleles."""
    removed_length = 0 if variant_type.startswith("INS") else length
    inserted_length = 0 if variant_type == "DEL" else length
    positions = positions[positions["position"] + length < positions["chrom"].map(genome.lengths)]
    codes = rng.integers(N, size=(len(positions), inserted_length), dtype=np.uint8)
    if removed_length and inserted_length:  # the first base must change
        points = zip(positions["chrom"], positions["position"].tolist(), strict=True)
        old_bases = np.array(
            [genome.fetch(chrom, position, position + 1)[0] for chrom, position in points], np.uint8
        )
        codes[:, 0] = (old_bases + rng.integers(1, N, len(positions))) % N
    return (
        positions[["chrom"]]
        .assign(**ParsedAllele()._asdict())
        .assign(
            start=positions["position"],
            end=positions["position"] + removed_length,
            inserted=[to_text(row) for row in codes],
            inserted_length=inserted_length,
        )
    )
