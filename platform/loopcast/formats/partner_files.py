"""Files of candidate partners to score, read so that results keep the file's row order."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from loopcast.core.errors import InputError
from loopcast.core.genome import Genome
from loopcast.core.intervals import REGION_COLUMNS
from loopcast.core.notes import Notes
from loopcast.core.sequences import Sequences
from loopcast.core.types import Ints
from loopcast.formats.coordinate_validation import validate_coordinates
from loopcast.formats.detect import detect_file_kind
from loopcast.formats.regions import read_regions
from loopcast.formats.sequences import read_fasta


@dataclass(frozen=True)
class Partners:
    """`table` has every row of a file; `sequences` belong to the indices `rows`, which are on the genome."""

    table: pd.DataFrame
    rows: Ints
    sequences: Sequences


def require_genome(genome: Genome | None, location: str) -> Genome:
    """Return `genome`; if it is None, raise `InputError` because `location` holds coordinates."""
    if genome is None:
        raise InputError.from_location(location, None, "this file holds coordinates. Give their --genome.")
    return genome


def read_partners(
    location: str, genome: Genome | None, notes: Notes, *, skip_out_of_bounds: bool = False
) -> Partners:
    """Read the records of a FASTA file, or the regions of a BED file, which needs `genome`.

    See `validate_coordinates` for `notes` and `skip_out_of_bounds`.
    """
    if detect_file_kind(location) == "fasta":
        names, sequences = read_fasta(location, notes)
        return Partners(pd.DataFrame({"name": names}), np.arange(len(names)), sequences)
    table = read_regions(location, notes).reset_index(drop=True)
    genome = require_genome(genome, location)
    valid_regions = validate_coordinates(
        table, genome, location, notes, skip_out_of_bounds=skip_out_of_bounds
    )
    return Partners(
        table.filter([*REGION_COLUMNS, "name"]),
        valid_regions.index.to_numpy(),
        genome.read_sequences(valid_regions),
    )
