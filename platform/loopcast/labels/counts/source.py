"""Opening replicates of contact counts for labelling, with every check that needs no full read."""

from collections.abc import Sequence

import pandas as pd

from loopcast.core.chromosomes import ChromNames, format_name_list
from loopcast.core.errors import ErrorCollector, InputError
from loopcast.core.genome import Genome
from loopcast.core.notes import Notes
from loopcast.formats.contacts.fragments import FiveC, FourC
from loopcast.formats.contacts.maps import ContactMap
from loopcast.formats.contacts.open import open_contacts
from loopcast.formats.contacts.text import UNNAMED
from loopcast.formats.coordinate_validation import (
    check_lengths,
    make_no_common_names_error,
    make_out_of_bounds_error,
)
from loopcast.formats.files import get_file_name
from loopcast.labels.counts.base import CountRules, Counts
from loopcast.labels.counts.five_c import open_five_c
from loopcast.labels.counts.four_c import open_four_c
from loopcast.labels.counts.hic import HiCCounts
from loopcast.labels.counts.read_counts import require_read_counts

__all__ = ["CountRules", "Counts", "match_map_chromosomes", "open_counts", "open_replicates"]


def open_replicates(
    locations: Sequence[str], notes: Notes, *, resolution: int | None, normalization: str | None
) -> list[ContactMap | FiveC | FourC]:
    """Open each distinct location with `open_contacts`, and report all their errors together."""
    distinct_locations = dict.fromkeys(locations)
    opened = []
    notes.add("files of contacts skipped: given twice", len(locations) - len(distinct_locations))
    with ErrorCollector() as problems:
        for location in distinct_locations:
            with problems.collect():
                opened.append(
                    open_contacts(location, notes, resolution=resolution, normalization=normalization)
                )
    return opened


def open_counts(
    locations: Sequence[str],
    genome: Genome | None,
    notes: Notes,
    *,
    rules: CountRules,
    resolution: int | None = None,
    normalization: str | None = None,
    loci: pd.DataFrame | None = None,
    candidates: pd.DataFrame | None = None,
) -> Counts:
    """Open the replicates of one Hi-C, 5C or 4C experiment.

    Parameters
    ----------
    locations : one file for each replicate, or for each replicate and chromosome
    genome : gives chromosome names and lengths. Without it, the first file's names are kept.
    notes : counts what is skipped or renamed
    rules : how counts become labels
    resolution, normalization : see `open_contacts`
    loci, candidates : chrom, start, end in the genome's naming; by default every bin or primer is both
    """
    opened = open_replicates(locations, notes, resolution=resolution, normalization=normalization)
    maps = [replicate for replicate in opened if isinstance(replicate, ContactMap)]
    five_c = [replicate for replicate in opened if isinstance(replicate, FiveC)]
    four_c = [replicate for replicate in opened if isinstance(replicate, FourC)]
    if len(opened) not in (len(maps), len(five_c), len(four_c)):
        kinds: dict[str, Sequence[ContactMap | FiveC | FourC]] = {"Hi-C": maps, "5C": five_c, "4C": four_c}
        description = ", ".join(f"{files[0].location} is {kind}" for kind, files in kinds.items() if files)
        raise InputError(f"Replicates must be of one kind, but {description}. Run them as separate jobs.")
    if four_c:
        return open_four_c(four_c, genome, rules, loci, candidates, notes)
    if rules.enzyme:
        raise InputError(f"--enzyme is for 4C tracks, and {locations[0]} is none. Leave it out.")
    if five_c:
        return open_five_c(five_c, genome, rules, loci, candidates, notes)
    return _open_hic(maps, genome, rules, loci, candidates, notes)


def match_map_chromosomes(
    maps: Sequence[ContactMap], genome: Genome | None, lengths: dict[str, int], notes: Notes
) -> dict[str, list[tuple[ContactMap, str]]]:
    """Check replicate maps against each other and the genome, and group them by chromosome.

    Parameters
    ----------
    maps : one for each replicate, or for each replicate and chromosome; all of one resolution
    genome : if given, a map of another build is an `InputError`
    lengths : the chromosomes to look for, with their lengths in bp
    notes : counts the skipped and renamed chromosomes

    Returns
    -------
    For each chromosome that all replicates cover, in the order of `lengths`: its maps, with their name for it
    """
    if len({contacts.resolution for contacts in maps}) > 1:
        description = ", ".join(f"{contacts.location} has {contacts.resolution}" for contacts in maps)
        raise InputError(
            f"Replicates differ in resolution: {description}. Give a --resolution that suits all."
        )
    maps_by_chrom: dict[str, list[tuple[ContactMap, str]]] = {}
    for contacts in maps:
        for chrom, name in _match_chromosomes(contacts, genome, lengths, notes).items():
            maps_by_chrom.setdefault(chrom, []).append((contacts, name))
    if not maps_by_chrom:
        raise InputError.from_location(
            maps[0].location, None, "has no cis contacts on the genome. Check the map."
        )
    # Single-chromosome files are replicates only of files with the same chromosome.
    replicate_count = max(map(len, maps_by_chrom.values()))
    shared_chroms = [chrom for chrom in lengths if len(maps_by_chrom.get(chrom, ())) == replicate_count]
    notes.add(
        "chromosomes skipped: a replicate has no contacts on them", len(maps_by_chrom) - len(shared_chroms)
    )
    return {chrom: maps_by_chrom[chrom] for chrom in shared_chroms}


def _open_hic(
    maps: Sequence[ContactMap],
    genome: Genome | None,
    rules: CountRules,
    loci: pd.DataFrame | None,
    candidates: pd.DataFrame | None,
    notes: Notes,
) -> HiCCounts:
    lengths = dict(genome.lengths) if genome else _infer_lengths(maps)
    maps_by_chrom = match_map_chromosomes(maps, genome, lengths, notes)
    if loci is not None:
        locus_chroms = list(loci["chrom"].unique())
        is_covered = loci["chrom"].isin(list(maps_by_chrom))
        notes.add("loci skipped: the map has no contacts on their chromosome", (~is_covered).sum())
        if not is_covered.any():
            raise InputError.from_location(
                maps[0].location,
                None,
                f"has contacts on {format_name_list(maps_by_chrom)}, but the loci are on "
                f"{format_name_list(locus_chroms)}. Give a map of their chromosomes.",
            )
        maps_by_chrom = {chrom: maps_by_chrom[chrom] for chrom in maps_by_chrom if chrom in locus_chroms}
    if rules.labels == "default":
        for replicates in maps_by_chrom.values():
            for contacts, name in replicates:
                require_read_counts(contacts, name)
    lengths = {chrom: lengths[chrom] for chrom in maps_by_chrom}
    return HiCCounts(maps_by_chrom, lengths, maps[0].resolution, rules, loci, candidates)


def _infer_lengths(maps: Sequence[ContactMap]) -> dict[str, int]:
    lengths: dict[str, int] = {}
    for contacts in maps:
        known_names = ChromNames(lengths)
        for name in contacts.extents:
            chrom = known_names.find(name) or name
            length = contacts.count_bins(name) * contacts.resolution
            lengths[chrom] = max(lengths.get(chrom, 0), contacts.declared_lengths.get(name, length))
    return lengths


def _match_chromosomes(
    contacts: ContactMap, genome: Genome | None, lengths: dict[str, int], notes: Notes
) -> dict[str, str]:
    """Return the map's name for each of the genome's chromosomes on which it has contacts."""
    names = ChromNames(lengths)
    map_names = {chrom: name for name in contacts.extents if (chrom := names.find(name)) is not None}
    if UNNAMED in contacts.extents:
        if len(lengths) > 1:
            problem = "does not say which chromosome it holds. Name it so, as in chr1_5kb.RAWobserved."
            raise InputError.from_location(contacts.location, None, problem)
        map_names = dict.fromkeys(lengths, UNNAMED)
    if genome is not None:
        if not map_names:
            raise make_no_common_names_error(contacts.extents, genome, contacts.location)
        declared = {
            name: contacts.declared_lengths[name]
            for name in map_names.values()
            if name in contacts.declared_lengths
        }
        check_lengths(declared, genome, contacts.location, contacts.length_tolerance)
        for chrom, name in map_names.items():
            last_bin_start = (contacts.count_bins(name) - 1) * contacts.resolution
            if last_bin_start >= lengths[chrom]:
                raise make_out_of_bounds_error(contacts.location, None, chrom, last_bin_start, genome)
    nonempty_names = {chrom: name for chrom, name in map_names.items() if contacts.has_contacts(name)}
    note_prefix = f"chromosomes of {get_file_name(contacts.location)}"
    notes.add(f"{note_prefix} skipped: the genome lacks them", len(contacts.extents) - len(map_names))
    notes.add(f"{note_prefix} skipped: no contacts", len(map_names) - len(nonempty_names))
    notes.add(
        f"{note_prefix} renamed as the genome writes them",
        sum(chrom != name for chrom, name in nonempty_names.items()),
    )
    return nonempty_names
