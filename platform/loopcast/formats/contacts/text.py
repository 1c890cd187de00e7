"""Contact maps in text: Rao's files, HiC-Pro's, bg2, and tables of chromosome, two positions and a count."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from loopcast.core.errors import InputError
from loopcast.core.locations import split_format_suffix
from loopcast.core.notes import Notes
from loopcast.core.regions import parse_size
from loopcast.core.types import Floats, Mask
from loopcast.formats.columns import IntervalColumns, read_interval
from loopcast.formats.contacts.layouts import MIN_BIN_SIZE
from loopcast.formats.contacts.maps import (
    REBALANCE,
    Balance,
    ContactMap,
    Pixels,
    choose_source_resolution,
    mask_nonpositive,
)
from loopcast.formats.contacts.triangles import fold_to_upper_triangle, split_into_stripes
from loopcast.formats.files import get_file_name, is_existing_file, read_first_bytes
from loopcast.formats.layouts import Layout, detect_loop_layout
from loopcast.formats.region_layouts import find_region_columns
from loopcast.formats.tables import Table, read_grid, read_table

UNNAMED = ""  # the chromosome of a Rao file whose name does not give it
_CHROM_IN_NAME = re.compile(r"(?<![a-z0-9])(chr[a-z0-9]+)(_(?:\d{1,2}|[xy])(?=_))?", re.IGNORECASE)
_SIZE_IN_NAME = re.compile(r"(?<![a-z0-9])(\d+(?:\.\d+)?[km]b)(?![a-z0-9])", re.IGNORECASE)
_COMPRESSION_EXTENSIONS = ("", ".gz", ".zst")


@dataclass(frozen=True, eq=False)
class TextMap(ContactMap):
    """A map in memory, with each chromosome's sorted upper triangle and any weights from a file."""

    pixels_by_chrom: Mapping[str, Pixels]
    balances: Mapping[str, Balance]

    def _iter_stored_stripes(self, chrom: str, row_count: int) -> Iterator[Pixels]:
        return split_into_stripes(self.pixels_by_chrom[chrom], row_count)

    def _read_file_balance(self, chrom: str) -> Balance | None:
        return self.balances.get(chrom)

    def read_stored_balance(self, chrom: str) -> Balance | None:
        """Return the file's weights; or weights of 1 for fractional values, which are balanced already."""
        balance = super().read_stored_balance(chrom)
        i, j, counts = self.pixels_by_chrom[chrom]
        if balance is not None or not (counts % 1).any():
            return balance
        weights = np.full(self.count_bins(chrom), np.nan)
        weights[np.concatenate([i, j]) // (self.resolution // self.stored_resolution)] = 1
        return Balance(weights)


def _read_counts(table: Table, column: int, notes: Notes) -> Floats:
    counts = table.read_counts(column)
    file_name = get_file_name(table.location)
    notes.add(f"rows of {file_name} skipped: no count", np.isnan(counts).sum())
    if not (counts > 0).any():
        message = "no row has a count above zero. Give a map with contacts."
        raise InputError.from_location(table.location, None, message)
    if (counts % 1 > 0).any():
        notes.add(f"map taken as balanced already: {file_name} has fractional counts")
    return counts


def _build_map(
    location: str, chroms: pd.Series, pixels: Pixels, bin_size: int, resolution: int | None, notes: Notes
) -> TextMap:
    """Group the pixels that have a positive count by `chroms`, which has one entry for each."""
    choose_source_resolution(location, [bin_size], resolution)
    pixels_by_chrom = {}
    for chrom, rows in chroms.groupby(chroms, sort=False, observed=True).indices.items():
        rows = rows[pixels.value[rows] > 0]
        if len(rows):
            upper, summed_count = fold_to_upper_triangle(Pixels(*(column[rows] for column in pixels)))
            pixels_by_chrom[str(chrom)] = upper
            notes.add(
                f"rows of {get_file_name(location)} summed: their pair of bins is repeated", summed_count
            )
    extents = {chrom: int(upper.j.max()) * bin_size + 1 for chrom, upper in pixels_by_chrom.items()}
    return TextMap(location, resolution or bin_size, bin_size, extents, {}, pixels_by_chrom, {})


def _read_triplets(table: Table, first_column: int, bin_size: int | None, notes: Notes) -> tuple[Pixels, int]:
    """Read two bin starts and a count from `first_column` on. Return the pixels and the bin size in bp."""
    starts = [table.read_integers(column) for column in (first_column, first_column + 1)]
    bin_size = bin_size or int(np.gcd.reduce(np.concatenate(starts)))
    if bin_size < MIN_BIN_SIZE:  # the commonest step between bins identifies the misaligned rows
        steps = pd.Series(np.diff(np.unique(starts)))
        bin_size = max(int(steps.mode().max()) if len(steps) else 0, MIN_BIN_SIZE)
    for column, values in enumerate(starts, first_column):
        problem = f"is not a multiple of the resolution, {bin_size:,} bp. Give 0-based bin starts."
        table.reject_rows(values % bin_size > 0, column, problem)
    counts = _read_counts(table, first_column + 2, notes)
    return Pixels(starts[0] // bin_size, starts[1] // bin_size, counts), bin_size


def read_position_table(location: str, notes: Notes, resolution: int | None) -> TextMap:
    """Read rows of chromosome, two bin starts and a count. See `open_contacts` for the parameters."""
    table = read_table(location, notes)
    if table.width > 4:
        raise table.make_error(0, "has several columns of counts. Give each replicate a file of its own.")
    pixels, bin_size = _read_triplets(table, 1, None, notes)
    return _build_map(location, table.read_text(0), pixels, bin_size, resolution, notes)


def _get_stem(location: str) -> str:
    return re.sub(
        r"(\.(RAWobserved|matrix))?(\.txt)?(\.gz|\.zst)?$", "", split_format_suffix(location)[0], count=1
    )


def _find_first_file(locations: list[str]) -> str | None:
    candidates = (location + extension for location in locations for extension in _COMPRESSION_EXTENSIONS)
    return next(filter(is_existing_file, candidates), None)


def find_vector_file(location: str, extension: str) -> str | None:
    """Return the file with `extension`, such as "KRnorm", beside a .RAWobserved file, if it exists."""
    return _find_first_file([f"{_get_stem(location)}.{extension}"])


def _read_vector(location: str) -> Floats:
    """Read one value per line. Zero, NaN and blank lines become NaN at their index."""
    if not read_first_bytes(location, 64).strip():
        return np.empty(0)
    grid = read_grid(location)
    values = np.full(grid.lines[-1] - grid.lines[0] + 1, np.nan)
    values[grid.lines - grid.lines[0]] = grid.read_numbers(0, missing=True)
    return mask_nonpositive(values)


def _read_rao_balance(location: str, normalization: str, bin_count: int, notes: Notes) -> Balance | None:
    norm_file = find_vector_file(location, f"{normalization}norm")
    if norm_file is None:
        return None
    divisors = _read_vector(norm_file)
    if np.isnan(divisors).all():
        remedy = f"Remove it, or pass --normalization {REBALANCE}, to balance the map again."
        raise InputError.from_location(
            norm_file, None, f"holds no weight: balancing failed for {location}. {remedy}"
        )
    if len(divisors) < bin_count:
        problem = f"has {len(divisors):,} lines, but {location} has {bin_count:,} bins, so the two disagree."
        raise InputError.from_location(norm_file, None, f"{problem} Check their chromosome and resolution.")
    notes.add(f"map balanced: counts of {get_file_name(location)} are divided by {get_file_name(norm_file)}")
    expected_file = find_vector_file(location, f"{normalization}expected")
    if expected_file is None:
        return Balance(1 / divisors)
    notes.add(f"map compared with the expected counts of {get_file_name(expected_file)}")
    return Balance(1 / divisors, _read_vector(expected_file))


def read_rao(location: str, notes: Notes, resolution: int | None, normalization: str | None) -> TextMap:
    """Read Rao's triplets. See `open_contacts` for the parameters.

    The file name gives the chromosome and may give the bin size, as in chr1_5kb.RAWobserved.
    """
    chrom_match = _CHROM_IN_NAME.search(get_file_name(location))
    size_match = _SIZE_IN_NAME.search(get_file_name(location))
    if chrom_match and chrom_match[2]:
        raise InputError.from_location(
            location, None, "holds trans contacts. Give the file of one chromosome."
        )
    chrom = chrom_match[1] if chrom_match else UNNAMED
    named_size = parse_size(size_match[1]) if size_match else None
    pixels, bin_size = _read_triplets(read_table(location, notes), 0, named_size, notes)
    chroms = pd.Series(pd.Categorical.from_codes(np.zeros(len(pixels.i), np.int8), [chrom]))
    contacts = _build_map(location, chroms, pixels, bin_size, resolution, notes)
    if normalization == REBALANCE or contacts.resolution != bin_size:
        return contacts
    balance = _read_rao_balance(location, normalization or "KR", contacts.count_bins(chrom), notes)
    if balance is None:
        if normalization:
            problem = f"has no .{normalization}norm file beside it. Add it, or leave out --normalization."
            raise InputError.from_location(location, None, problem)
        return contacts
    extent = max(contacts.extents[chrom], int(np.flatnonzero(balance.weights > 0)[-1]) * bin_size + 1)
    return replace(contacts, extents={chrom: extent}, balances={chrom: balance})


def _read_bins(table: Table, columns: IntervalColumns, bin_size: int = 0) -> tuple[pd.DataFrame, int]:
    """Return chrom, start and end of fixed-size bins, and their size in bp, which is at least `bin_size`."""
    bins = read_interval(table, columns)
    bin_size = max(int((bins["end"] - bins["start"]).max()), bin_size, 1)
    problem = f"does not start a bin of {bin_size:,} bp. Bin at a fixed resolution."
    table.reject_rows(bins["start"].to_numpy() % bin_size > 0, columns.start, problem)
    return bins, bin_size


def _infer_chrom_lengths(bins: pd.DataFrame, bin_size: int) -> dict[str, int]:
    """Return the lengths that short bins reveal. A full bin may or may not end its chromosome."""
    last_bins = bins[bins["end"] - bins["start"] < bin_size].drop_duplicates("chrom")
    return dict(zip(last_bins["chrom"], map(int, last_bins["end"]), strict=True))


def _require_cis_rows(location: str, is_cis: Mask, notes: Notes) -> None:
    notes.add(f"rows of {get_file_name(location)} skipped: trans pairs", np.count_nonzero(~is_cis))
    if not is_cis.any():
        raise InputError.from_location(
            location, None, "holds trans pairs alone. Give a map with cis contacts."
        )


def read_bg2(location: str, notes: Notes, resolution: int | None) -> TextMap:
    """Read rows of two bins and a count, as from `cooler dump --join`. See `open_contacts`."""
    table = read_table(location, notes)
    layout = detect_loop_layout(table) or Layout("bg2", table)
    first_bins, bin_size = _read_bins(layout.table, layout.anchors[0])
    second_bins, _ = _read_bins(layout.table, layout.anchors[1], bin_size)
    count_column = layout.measures.get("count", [6])[0] if table.header else 6
    counts = _read_counts(layout.table, count_column, notes)
    is_cis = (first_bins["chrom"] == second_bins["chrom"]).to_numpy()
    _require_cis_rows(location, is_cis, notes)
    i, j = (bins["start"].to_numpy()[is_cis] // bin_size for bins in (first_bins, second_bins))
    pixels = Pixels(i, j, counts[is_cis])
    contacts = _build_map(location, first_bins["chrom"][is_cis], pixels, bin_size, resolution, notes)
    return replace(contacts, declared_lengths=_infer_chrom_lengths(second_bins, bin_size))


def find_bins_file(location: str) -> str | None:
    """Return the BED file of a HiC-Pro matrix: beside it or, for an iced one, in HiC-Pro's raw/ directory."""
    stem = _get_stem(location).removesuffix("_iced")
    stems = (stem, re.sub(r"(^|/)iced(/\d+/[^/]+)$", r"\1raw\2", stem))
    return _find_first_file([stem + extension for stem in stems for extension in ("_abs.bed", ".bed")])


def read_hicpro(location: str, notes: Notes, resolution: int | None) -> TextMap:
    """Read a HiC-Pro matrix with the BED file of its bins. See `open_contacts` for the parameters."""
    bins_file = find_bins_file(location)
    if bins_file is None:
        name = f"{get_file_name(_get_stem(location)).removesuffix('_iced')}_abs.bed"
        raise InputError.from_location(
            location, None, f"is a HiC-Pro matrix without its bins. Put {name} beside it."
        )
    bin_table, columns = find_region_columns(read_table(bins_file, notes))
    bins, bin_size = _read_bins(bin_table, columns)
    bin_ids = pd.Index(bin_table.read_integers(3))
    bin_table.reject_rows(bin_ids.duplicated(), 3, "is the id of an earlier bin. Give each bin its own.")
    table = read_table(location, notes)
    bin_rows = [bin_ids.get_indexer(table.read_integers(column)) for column in (0, 1)]
    for column, rows in enumerate(bin_rows):
        table.reject_rows(
            rows < 0, column, f"is no id of {bins_file}. Check that the two files belong together."
        )
    counts = _read_counts(table, 2, notes)
    chroms = pd.Categorical(bins["chrom"])
    is_cis = chroms.codes[bin_rows[0]] == chroms.codes[bin_rows[1]]
    _require_cis_rows(location, is_cis, notes)
    i, j = (bins["start"].to_numpy()[rows[is_cis]] // bin_size for rows in bin_rows)
    pixel_chroms = pd.Series(chroms[bin_rows[0][is_cis]])
    contacts = _build_map(location, pixel_chroms, Pixels(i, j, counts[is_cis]), bin_size, resolution, notes)
    return replace(contacts, declared_lengths=_infer_chrom_lengths(bins, bin_size))
