"""Contact maps in binary files: the choice of resolution and of stored weights."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Self

import h5py

from loopcast.core.errors import InputError
from loopcast.core.notes import Notes
from loopcast.formats.cache import get_local_copy
from loopcast.formats.contacts.cool import CoolerReader, find_coolers
from loopcast.formats.contacts.hic import HicReader, find_hic_levels
from loopcast.formats.contacts.maps import (
    REBALANCE,
    Balance,
    ContactMap,
    Pixels,
    choose_source_resolution,
    mask_nonpositive,
)
from loopcast.formats.files import get_file_name

type _Readers = Mapping[int, CoolerReader | HicReader]
_PREFERRED_WEIGHTS = ("weight", "KR", "SCALE", "ICE", "GW_KR", "GW_SCALE", "GW_ICE", "VC_SQRT", "VC")


@contextmanager
def _translate_read_errors(location: str) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        problem = f"lacks a dataset that a contact map needs ({error.args[0]}). Write it again with cooler."
        raise InputError.from_location(location, None, problem) from None
    except (RuntimeError, OSError) as error:
        cause = str(error).partition("\n")[0]
        problem = f"cannot be read as a contact map ({cause}). If it is truncated, download it again."
        raise InputError.from_location(location, None, problem) from None


@dataclass(frozen=True, eq=False)
class BinaryMap(ContactMap):
    """A map that is streamed from a file. `readers` has one entry for each stored resolution."""

    readers: _Readers
    normalization: str | None

    @contextmanager
    def _open_reader(self) -> Iterator[CoolerReader | HicReader]:
        with _translate_read_errors(self.location):
            yield self.readers[self.stored_resolution]

    def to_resolution(self, resolution: int) -> Self:
        stored = choose_source_resolution(self.location, list(self.readers), resolution)
        return replace(self, resolution=resolution, stored_resolution=stored)

    def has_contacts(self, chrom: str) -> bool:
        with self._open_reader() as reader:
            return reader.has_contacts(chrom)

    def _iter_stored_stripes(self, chrom: str, row_count: int) -> Iterator[Pixels]:
        with self._open_reader() as reader:
            yield from reader.read_stripes(chrom, row_count)

    def choose_weights(self) -> tuple[str, bool] | None:
        """Return the name of the stored weights to use and whether they divide the counts, or None."""
        name, _, direction = (self.normalization or "").partition(":")
        with self._open_reader() as reader:
            available = reader.list_normalizations()
            name = name or next((preferred for preferred in _PREFERRED_WEIGHTS if preferred in available), "")
            if name == REBALANCE or name not in available:
                return None
            return name, direction == "divide" if direction else reader.is_divisive(name)

    def _read_file_balance(self, chrom: str) -> Balance | None:
        choice = self.choose_weights()
        if choice is None:
            return None
        name, is_divisive = choice
        with self._open_reader() as reader:
            weights = mask_nonpositive(reader.read_weights(chrom, name))
        reverse = None
        if not reader.states_weight_direction and ":" not in (self.normalization or ""):
            reverse = f"{name}:{'multiply' if is_divisive else 'divide'}"
        return Balance(1 / weights if is_divisive else weights, reverse=reverse)


def _find_readers(file: str, group_path: str) -> tuple[_Readers, int | None]:
    """Return a reader for each stored resolution, and the resolution that `group_path` names."""
    with _translate_read_errors(file):
        if h5py.is_hdf5(get_local_copy(file)):
            return find_coolers(file, group_path)
        last_name = group_path.rpartition("/")[2]
        return find_hic_levels(file), int(last_name) if last_name.isdigit() else None


def list_binary_resolutions(file: str, group_path: str) -> list[int]:
    """Return the resolution in bp that `group_path` names, or else all stored ones in ascending order."""
    readers, selected_resolution = _find_readers(file, group_path)
    return [selected_resolution] if selected_resolution else sorted(readers)


def open_binary(
    location: str, file: str, group_path: str, notes: Notes, resolution: int | None, normalization: str | None
) -> BinaryMap:
    """Open a .cool, .mcool or .hic file without reading pixels.

    Parameters
    ----------
    location : the location as the user wrote it, for messages
    file, group_path : the parts of `location` before and after `::`, without the group's outer slashes
    notes : records which stored weights are used
    resolution : bin size in bp; optional if the file or `group_path` has only one
    normalization : see `open_contacts`
    """
    readers, selected_resolution = _find_readers(file, group_path)
    if selected_resolution:
        choose_source_resolution(location, list(readers), selected_resolution)
        choose_source_resolution(location, [selected_resolution], resolution)
        resolution = resolution or selected_resolution
    stored = choose_source_resolution(location, list(readers), resolution)
    with _translate_read_errors(location):
        lengths = readers[stored].read_chrom_lengths()
        choices = [*readers[stored].list_normalizations(), REBALANCE]
    name, _, direction = (normalization or REBALANCE).partition(":")
    if name not in choices or direction not in ("", "divide", "multiply"):
        raise InputError.from_location(
            location,
            None,
            f"has no normalization {normalization!r}. Choose from {', '.join(choices)}; "
            "a stored one may be followed by :divide or :multiply.",
        )
    contacts = BinaryMap(location, resolution or stored, stored, lengths, lengths, readers, normalization)
    choice = contacts.choose_weights()
    if choice and choice != ("weight", False) and contacts.resolution == stored:
        verb = "divided" if choice[1] else "multiplied"
        notes.add(f"map balanced: counts of {get_file_name(file)} are {verb} by its {choice[0]} weights")
    return contacts
