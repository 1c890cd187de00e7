"""Opening a file of contact counts in any supported format."""

import re

from loopcast.core.errors import InputError
from loopcast.core.locations import split_format_suffix
from loopcast.core.notes import Notes
from loopcast.formats.contacts import text
from loopcast.formats.contacts.fragments import FiveC, FourC, read_five_c, read_four_c
from loopcast.formats.contacts.layouts import detect_contact_layout
from loopcast.formats.contacts.maps import REBALANCE, ContactMap
from loopcast.formats.detect import list_file_kinds
from loopcast.formats.files import read_first_bytes
from loopcast.formats.kinds import BINARY_MAPS, get_explicit_format, make_kind_error
from loopcast.formats.tables import read_table

_TEXT_READERS = {"hicpro": text.read_hicpro, "positions": text.read_position_table, "bg2": text.read_bg2}


def split_group_path(location: str) -> tuple[str, str]:
    """Return the file and the HDF5 group after `::`, without outer slashes. A chained URL has no group."""
    match = re.fullmatch(r"(.+)::([^:]*)", location)
    if not match or split_format_suffix(location)[1] is not None:
        return location, ""
    return match[1], match[2].strip("/")


def detect_contact_format(file: str) -> str:
    """Return "binary", "my5c", "4c" or a `ContactLayout` for a location without a group."""
    expected = "a file of contact counts"
    kind = list_file_kinds(file, expected, "positions")[0]
    if kind in BINARY_MAPS.values():
        if read_first_bytes(file, 4, unpack=False) not in BINARY_MAPS:
            raise InputError.from_location(file, None, "is a compressed contact map. Decompress it first.")
        return "binary"
    if kind == "my5c":
        return "my5c"
    if kind == "bedgraph":
        return "4c"
    if kind != "contact-table":
        override = "bg2" if kind == "loops" else "bedgraph"
        raise make_kind_error(file, kind, expected, override)
    return get_explicit_format(file) or detect_contact_layout(read_table(file, Notes(), head=True)) or "bg2"


def find_companion_files(location: str) -> list[str]:
    """Return the file of a contact location, followed by the bins or weight files that are read with it."""
    file, _ = split_group_path(location)
    format_name = detect_contact_format(file)
    companions = []
    if format_name == "hicpro":
        companions = [text.find_bins_file(file)]
    elif format_name == "rao":
        extensions = [f"{name}{part}" for name in ("KR", "VC", "SQRTVC") for part in ("norm", "expected")]
        companions = [text.find_vector_file(file, extension) for extension in extensions]
    return [file, *filter(None, companions)]


def list_resolutions(location: str) -> list[int]:
    """Return the resolutions in bp of a binary map, or the one that its group names. Text has none."""
    file, group_path = split_group_path(location)
    if detect_contact_format(file) != "binary":
        return []
    from loopcast.formats.contacts.binary import list_binary_resolutions

    return list_binary_resolutions(file, group_path)


def open_contacts(
    location: str, notes: Notes, *, resolution: int | None = None, normalization: str | None = None
) -> ContactMap | FiveC | FourC:
    """Open contact counts. Text is read completely; of a binary map, only the header is read.

    Parameters
    ----------
    location : a path or URL, optionally followed by `::` and an HDF5 group
    notes : counts skipped and summed rows, and records which weights are used
    resolution : bin size in bp, a multiple of a stored one; required if the file has several
    normalization : the name of stored weights, optionally with `:divide` or `:multiply`; or "cooler" to
        ignore stored weights and balance the map again
    """
    file, group_path = split_group_path(location)
    format_name = detect_contact_format(file)
    if format_name == "binary":
        from loopcast.formats.contacts.binary import open_binary

        return open_binary(location, file, group_path, notes, resolution, normalization)
    if group_path:
        raise InputError.from_location(file, None, f"is text, and has no group ::{group_path}. Leave it out.")
    if format_name == "rao":
        return text.read_rao(file, notes, resolution, normalization)
    if format_name in ("my5c", "4c"):
        if resolution or normalization:
            problem = "counts fragments, not bins. Leave out --resolution and --normalization."
            raise InputError.from_location(file, None, problem)
        return read_five_c(file, notes) if format_name == "my5c" else read_four_c(file, notes)
    if normalization not in (None, REBALANCE):
        raise InputError.from_location(file, None, "has no stored weights. Leave out --normalization.")
    return _TEXT_READERS[format_name](file, notes, resolution)
