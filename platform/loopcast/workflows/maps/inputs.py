"""Validation of the inputs that `map` jobs and map scans share."""

from collections.abc import Sequence

import pandas as pd

from loopcast.core.chromosomes import format_name_list
from loopcast.core.errors import InputError
from loopcast.core.intervals import REGION_COLUMNS
from loopcast.core.notes import Notes
from loopcast.core.reference import ReferenceData
from loopcast.formats.regions import read_regions
from loopcast.labels.contact_bands import ObservedMap


def read_excluded_regions(location: str | None, notes: Notes) -> pd.DataFrame:
    """Read chrom, start, end from the file of --exclude, on every chromosome that it names."""
    if location is None:
        return pd.DataFrame([], columns=REGION_COLUMNS)
    return read_regions(location, notes)[REGION_COLUMNS]


def require_contacts(observed: ObservedMap, chroms: Sequence[str]) -> None:
    """Raise `InputError` unless the map has contacts on each of `chroms`."""
    if missing := [chrom for chrom in chroms if chrom not in observed.replicates]:
        raise InputError(
            f"--contacts has no contacts on {format_name_list(missing)}. "
            f"Choose from {format_name_list(observed.replicates)}."
        )


def select_covered_chroms(
    reference: ReferenceData, track_names: Sequence[str], chroms: Sequence[str], notes: Notes
) -> list[str]:
    """Return those of `chroms` on which every track has signal, and note the others.

    This is for chromosomes that the user did not name, since tracks often lack chrY and scaffolds. Raises
    `InputError` if a track is missing, or if no chromosome remains.
    """
    reference.require_tracks(track_names)
    covered = list(chroms)
    for name in track_names:
        empty_chroms = dict.fromkeys(reference.find_empty_chroms(name, covered))
        reason = f"chromosomes skipped: the track {name!r} is empty on {format_name_list(empty_chroms)}"
        notes.add(reason, len(empty_chroms))
        covered = [chrom for chrom in covered if chrom not in empty_chroms]
    if not covered:
        reference.require_tracks(track_names, chroms)
    return covered
