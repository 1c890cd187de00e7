"""Validating a file's coordinates against a genome."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from loopcast.core.chromosomes import format_name_list
from loopcast.core.errors import InputError
from loopcast.core.genome import Genome
from loopcast.core.notes import Notes
from loopcast.core.types import Ints
from loopcast.formats.files import get_file_name

OTHER_STYLE = "the genome writes chromosome names in another style"
_MITOCHONDRIAL_LENGTHS = {16_571, 16_569}  # bp in hg19 and GRCh37, which are otherwise the same build


def make_no_common_names_error(names: Iterable[str], genome: Genome, location: str) -> InputError:
    """Return the error for the file at `location`, none of whose chromosome `names` is in `genome`."""
    return InputError.from_location(
        location,
        None,
        f"none of its chromosomes ({format_name_list(names)}) is in {genome.name} "
        f"({format_name_list(genome.lengths)}). Give a genome that has these chromosomes, or rename them "
        "to match it.",
    )


def look_up_chromosomes(chroms: pd.Series, genome: Genome) -> tuple[pd.Series, Ints]:
    """Return each row's chromosome in the genome's naming, and its length in bp (-1 if it is unknown)."""
    renamed = genome.names.rename_column(chroms)
    codes, names = pd.factorize(renamed)
    return renamed, np.array([genome.lengths.get(name, -1) for name in names], np.int64)[codes]


def make_out_of_bounds_error(
    location: str, line: int | None, chrom: str, position: int, genome: Genome
) -> InputError:
    """Return the error for a `position`, on the 1-based `line` of a file, beyond the end of `chrom`."""
    return InputError.from_location(
        location,
        line,
        f"position {position:,} is beyond the end of {chrom} ({genome.lengths[chrom]:,} bp in "
        f"{genome.name}). The likely cause is a wrong build or resolution: check that both files use the "
        "same assembly.",
    )


def validate_coordinates(
    table: pd.DataFrame, genome: Genome, location: str, notes: Notes, *, skip_out_of_bounds: bool = False
) -> pd.DataFrame:
    """Return the rows that lie on the genome, renamed and clipped to it, with their index kept.

    Parameters
    ----------
    table : regions or pairs, optionally with `summit` and `line`
    genome : gives the chromosome names and lengths
    location : the table's file, for messages
    notes : counts the skipped, renamed and clipped rows
    skip_out_of_bounds : skip a row that starts beyond its chromosome's end, which is otherwise an error
    """
    validated = table.copy()
    is_known = np.ones(len(table), np.bool_)
    is_renamed, is_clipped, is_out_of_bounds = np.zeros((3, len(table)), np.bool_)
    sides = ("",) if "chrom" in table else ("1", "2")
    for side in sides:
        chroms, lengths = look_up_chromosomes(table[f"chrom{side}"], genome)
        starts = table[f"start{side}"].to_numpy()
        ends = table[f"end{side}"].to_numpy()
        is_known &= (lengths >= 0) & (starts >= 0)
        is_out_of_bounds |= (lengths >= 0) & (starts >= lengths)
        if is_out_of_bounds.any() and not skip_out_of_bounds:
            row = int(is_out_of_bounds.argmax())
            line = int(table["line"].iloc[row]) if "line" in table else None
            raise make_out_of_bounds_error(location, line, chroms.iloc[row], starts[row], genome)
        is_renamed |= (chroms != table[f"chrom{side}"]).to_numpy()
        is_clipped |= ends > lengths
        validated[f"chrom{side}"] = chroms
        validated[f"end{side}"] = np.minimum(ends, lengths)
    if len(table) and not is_known.any():
        names = pd.concat([table[f"chrom{side}"] for side in sides]).unique()
        raise make_no_common_names_error(
            [name for name in names if not genome.names.find(name)], genome, location
        )
    if "summit" in validated:
        last_positions = np.maximum(validated["end"] - 1, validated["start"])
        validated["summit"] = np.minimum(validated["summit"], last_positions)
    is_kept = is_known & ~is_out_of_bounds
    prefix = f"rows of {get_file_name(location)}"
    notes.add(f"{prefix} skipped: on a chromosome that the genome lacks", (~is_known).sum())
    notes.add(
        f"{prefix} skipped: beyond the end of the chromosome; check the build", (is_known & ~is_kept).sum()
    )
    notes.add(f"{prefix} renamed: {OTHER_STYLE}", (is_renamed & is_kept).sum())
    notes.add(f"{prefix} clipped: past the end of the chromosome", (is_clipped & is_kept).sum())
    return validated[is_kept]


def is_same_length(first_length: int, second_length: int) -> bool:
    """Return whether two lengths of one chromosome, in bp, can belong to the same build."""
    return first_length == second_length or {first_length, second_length} == _MITOCHONDRIAL_LENGTHS


def check_lengths(
    declared_lengths: Mapping[str, int], genome: Genome, location: str, tolerance: int = 0
) -> None:
    """Raise `InputError` if a file's chromosome lengths differ from `genome`'s by over `tolerance` bp."""
    shared_chroms = {name: chrom for name in declared_lengths if (chrom := genome.names.find(name))}
    if declared_lengths and not shared_chroms:
        raise make_no_common_names_error(declared_lengths, genome, location)
    for name, chrom in shared_chroms.items():
        difference = abs(declared_lengths[name] - genome.lengths[chrom])
        if difference > tolerance and not is_same_length(declared_lengths[name], genome.lengths[chrom]):
            raise InputError.from_location(
                location,
                None,
                f"{name} has {declared_lengths[name]:,} bp here and {genome.lengths[chrom]:,} bp in "
                f"{genome.name}, so the builds differ. Give the genome that this file was made for.",
            )
