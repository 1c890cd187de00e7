"""Contact maps in .cool, .mcool and .scool files.

The HDF5 datasets are read directly, by cooler's published schema. hictkpy rejects files that cooler opens,
and cooler's pixel queries do not sum duplicate pixels. The tests compare the counts with cooler's matrices.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise

import h5py
import numpy as np

from loopcast.core.errors import InputError
from loopcast.core.types import Floats, Ints
from loopcast.formats.cache import get_local_copy
from loopcast.formats.contacts.maps import Pixels
from loopcast.formats.contacts.triangles import fold_to_upper_triangle, split_into_stripes

_DIVISIVE_SUFFIXES = ("KR", "SCALE", "VC", "VC_SQRT")  # of the column names that converters from .hic keep


@dataclass(frozen=True)
class CoolerReader:
    """The cooler in HDF5 group `group_path` of the file at `location`, with bins of `resolution` bp."""

    location: str
    group_path: str
    resolution: int
    states_weight_direction = False

    @contextmanager
    def _open_group(self) -> Iterator[h5py.Group]:
        with h5py.File(get_local_copy(self.location)) as file:
            yield file[self.group_path]

    def read_chrom_lengths(self) -> dict[str, int]:
        """Return each chromosome's length in bp, in file order."""
        with self._open_group() as group:
            return _read_chrom_lengths(group)

    def list_normalizations(self) -> list[str]:
        """Return the names of the bin columns that may hold weights."""
        with self._open_group() as group:
            return [name for name in group["bins"] if name not in ("chrom", "start", "end")]

    def is_divisive(self, name: str) -> bool:
        """Return whether counts are divided by column `name`, by its attribute or else by its name."""
        with self._open_group() as group:
            attribute = group["bins"][name].attrs.get("divisive_weights")
        return name.endswith(_DIVISIVE_SUFFIXES) if attribute is None else bool(attribute)

    def read_weights(self, chrom: str, name: str) -> Floats:
        """Return column `name` for every bin of `chrom`, with NaN for bins that the file omits."""
        with self._open_group() as group:
            bin_ids, bin_indices = self._locate_bins(group, chrom)
            weights = np.full(-(-_read_chrom_lengths(group)[chrom] // self.resolution), np.nan)
            weights[bin_indices] = group["bins"][name][bin_ids]
        return weights

    def has_contacts(self, chrom: str) -> bool:
        """Return whether `chrom` has a cis pixel."""
        return any(len(stripe.i) for stripe in self._read_stored_rows(chrom, 64))

    def read_stripes(self, chrom: str, row_count: int) -> Iterator[Pixels]:
        """Yield the upper triangle of `chrom` in stripes of `row_count` rows, with duplicates summed."""
        with self._open_group() as group:
            is_square = group.attrs.get("storage-mode") in ("square", b"square")
        stripes = (stripe for stripe in self._read_stored_rows(chrom, row_count) if len(stripe.i))
        for stripe_index, stripe in enumerate(stripes):
            if not is_square and (stripe.i <= stripe.j).all():
                yield stripe
            elif stripe_index == 0:  # folding the lower triangle needs the entire chromosome
                pixels = Pixels(*map(np.concatenate, zip(stripe, *stripes, strict=True)))
                yield from split_into_stripes(fold_to_upper_triangle(pixels)[0], row_count)
            else:
                problem = f"is declared upper-triangular, but {chrom} has pixels below the diagonal."
                raise InputError.from_location(
                    self.location, None, f"{problem} Write it again with `cooler load`."
                )

    def _locate_bins(self, group: h5py.Group, chrom: str) -> tuple[slice, Ints]:
        """Return the range of bin ids of `chrom`, and each bin's index from the chromosome's start."""
        chrom_index = list(_read_chrom_lengths(group)).index(chrom)
        bin_ids = slice(*group["indexes/chrom_offset"][chrom_index : chrom_index + 2].tolist())
        return bin_ids, group["bins/start"][bin_ids].astype(np.int64) // self.resolution

    def _read_stored_rows(self, chrom: str, row_count: int) -> Iterator[Pixels]:
        with self._open_group() as group:
            bin_ids, bin_indices = self._locate_bins(group, chrom)
            if not len(bin_indices):
                return
            row_offsets = group["indexes/bin1_offset"][bin_ids.start : bin_ids.stop + 1].astype(np.int64)
            stripe_starts = np.arange(0, bin_indices[-1] + row_count + 1, row_count)
            boundaries = np.searchsorted(bin_indices, stripe_starts).tolist()
            for first_row, end_row in pairwise(boundaries):
                stored = slice(row_offsets[first_row], row_offsets[end_row])
                rows = np.repeat(
                    bin_indices[first_row:end_row], np.diff(row_offsets[first_row : end_row + 1])
                )
                columns = group["pixels/bin2_id"][stored].astype(np.int64) - bin_ids.start
                counts = group["pixels/count"][stored].astype(np.float64)
                is_kept = (columns >= 0) & (columns < len(bin_indices)) & np.isfinite(counts) & (counts != 0)
                stripe = Pixels(rows[is_kept], bin_indices[columns[is_kept]], counts[is_kept])
                is_distinct = (np.diff(stripe.i) > 0) | (np.diff(stripe.j) > 0)
                yield stripe if is_distinct.all() else stripe.sum_duplicates()


def _read_chrom_lengths(group: h5py.Group) -> dict[str, int]:
    names = group["chroms/name"].asstr("utf-8")[:]
    return dict(zip(names, group["chroms/length"][:].tolist(), strict=True))


def _find_cooler_groups(group: h5py.Group, depth: int = 3) -> list[h5py.Group]:
    if "pixels" in group and "bins" in group:
        return [group]
    children = [child for child in group.values() if isinstance(child, h5py.Group)] if depth else []
    return [cooler for child in children for cooler in _find_cooler_groups(child, depth - 1)]


def _get_bin_size(location: str, group: h5py.Group) -> int:
    bin_size = str(group.attrs.get("bin-size")).removesuffix(".0")
    if not bin_size.isdigit() or not int(bin_size):
        raise InputError.from_location(
            location, None, "has bins of uneven size. Bin the reads at a fixed resolution."
        )
    return int(bin_size)


def _is_resolution_level(group: h5py.Group) -> bool:
    """Return whether a group is named after its bin size, as in an .mcool file."""
    return bool(group.name.rpartition("/")[2] == str(group.attrs.get("bin-size")))


def _is_one_map(groups: list[h5py.Group]) -> bool:
    """Return whether the groups are resolutions of one map: siblings, numbered by bin size or zoom level."""
    is_numbered = all(group.name.rpartition("/")[2].isdigit() for group in groups)
    parent_count = len({group.parent.name for group in groups})
    bin_size_count = len({str(group.attrs.get("bin-size")) for group in groups})
    return len(groups) == 1 or (is_numbered and parent_count == 1 and bin_size_count == len(groups))


def find_coolers(location: str, group_path: str) -> tuple[Mapping[int, CoolerReader], int | None]:
    """Find the resolutions of the one map that `group_path` selects.

    Parameters
    ----------
    location : an HDF5 file
    group_path : the text after `::` without outer slashes, or "" for the whole file

    Returns
    -------
    readers : one for each stored resolution in bp, including the siblings of an .mcool level
    selected_resolution : the resolution that `group_path` names, or None
    """
    parent_path, _, last_name = group_path.rpartition("/")
    selected_resolution = None
    with h5py.File(get_local_copy(location)) as file:
        selected = file.get(f"/{group_path}")
        groups = _find_cooler_groups(selected) if isinstance(selected, h5py.Group) else []
        if last_name.isdigit() and all(map(_is_resolution_level, groups)):
            parent = file.get(f"/{parent_path}")
            siblings = _find_cooler_groups(parent) if isinstance(parent, h5py.Group) else []
            if siblings and _is_one_map(siblings):
                groups = siblings
                selected_resolution = int(last_name)
        if not groups or not _is_one_map(groups):
            raise _make_selection_error(
                location, group_path, groups or _find_cooler_groups(file), bool(groups)
            )
        paths = {_get_bin_size(location, group): group.name for group in groups}
    return {size: CoolerReader(location, path, size) for size, path in paths.items()}, selected_resolution


def _make_selection_error(
    location: str, group_path: str, groups: list[h5py.Group], is_ambiguous: bool
) -> InputError:
    if not groups:
        return InputError.from_location(
            location, None, "is an HDF5 file without a cooler. Give a .cool or .mcool file."
        )
    cause = f"holds {len(groups)} separate maps" if is_ambiguous else f"has no map at ::{group_path}"
    choices = ", ".join(f"::{group.name}" for group in groups[:20])
    return InputError.from_location(
        location, None, f"{cause}. Choose from {choices}, and append it to the file name."
    )
