"""Writes bands of contacts as .cool and .mcool files."""

import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from loopcast.core.regions import Region
from loopcast.core.types import Array, Floats
from loopcast.formats.files import create_file

_CHUNK_PIXEL_COUNT = 1_000_000
_ZOOM_FACTORS = (2, 4, 10, 20, 40)
_MIN_ZOOMED_DIAGONAL_COUNT = 4
_HDF5_OPTIONS = {"compression": "gzip", "compression_opts": 1}

type ContactReader = Callable[[Region], Floats]
"""Returns the rows of a region's bins, where pixel [i, d] is the contact of bins i and i + d, or NaN."""


def _iter_pixels(
    read_contacts: ContactReader,
    lengths: Mapping[str, int],
    resolution: int,
    diagonal_count: int,
    weights: Floats,
) -> Iterator[dict[str, Array]]:
    """Yield the finite pixels in order, and set the weight of each bin that has one to 1."""
    step = max(_CHUNK_PIXEL_COUNT // diagonal_count, 1) * resolution
    first_bin = 0
    for chrom, length in lengths.items():
        for start in range(0, length, step):
            contacts = read_contacts(Region(chrom, start, min(start + step, length)))
            rows, diagonals = np.nonzero(np.isfinite(contacts))
            bins = first_bin + rows
            weights[bins] = 1
            if len(bins):
                yield {"bin1_id": bins, "bin2_id": bins + diagonals, "count": contacts[rows, diagonals]}
            first_bin += len(contacts)


def _write_weights(path: str, weights: Floats) -> None:
    import h5py

    file, _, group = path.partition("::")
    with h5py.File(file, "r+") as cool:
        cool[group or "/"]["bins"].create_dataset("weight", data=weights, **_HDF5_OPTIONS)


def write_cooler(
    location: str,
    read_contacts: ContactReader,
    lengths: Mapping[str, int],
    resolution: int,
    diagonal_count: int,
) -> int:
    """Write balanced contacts as the `count` of a .cool file, or of a .mcool file with coarser resolutions.

    `weight` is 1, or NaN for a bin without contacts, so readers that balance get the same values. At a
    coarser resolution a count is the sum of its pixels, and the partly covered far diagonals are too low.

    Parameters
    ----------
    location : path or URL that ends in .cool or .mcool
    read_contacts : called for consecutive regions
    lengths : chromosome lengths in bp
    resolution, diagonal_count : the shape of the bands

    Returns
    -------
    The number of pixels at `resolution`
    """
    import cooler

    bins = cooler.binnify(pd.Series(dict(lengths)), resolution)
    weights = np.full(len(bins), np.nan)
    is_multiresolution = location.lower().endswith(".mcool")
    with tempfile.TemporaryDirectory() as scratch:  # HDF5 writes to local paths only
        path = Path(scratch, "map")
        base = f"{path}::resolutions/{resolution}" if is_multiresolution else str(path)
        pixels = _iter_pixels(read_contacts, lengths, resolution, diagonal_count, weights)
        cooler.create_cooler(
            base,
            bins,
            pixels,
            dtypes={"count": np.float32},
            ordered=True,
            dupcheck=False,
            h5opts=_HDF5_OPTIONS,
        )
        _write_weights(base, weights)
        pixel_count = int(cooler.Cooler(base).info["nnz"])
        if is_multiresolution:
            _add_coarser_resolutions(path, bins.assign(weight=weights), resolution, diagonal_count)
        with path.open("rb") as source, create_file(location) as target:
            shutil.copyfileobj(source, target)
    return pixel_count


def _add_coarser_resolutions(path: Path, bins: pd.DataFrame, resolution: int, diagonal_count: int) -> None:
    import cooler
    import h5py

    written_factors = [1]
    for factor in _ZOOM_FACTORS:
        if diagonal_count // factor >= _MIN_ZOOMED_DIAGONAL_COUNT:
            source_factor = max(written for written in written_factors if factor % written == 0)
            source, target = (f"{path}::resolutions/{resolution * size}" for size in (source_factor, factor))
            cooler.coarsen_cooler(
                source, target, factor // source_factor, _CHUNK_PIXEL_COUNT, mode="r+", h5opts=_HDF5_OPTIONS
            )
            coarse_bins = bins.groupby(["chrom", bins["start"] // (resolution * factor)], sort=False)
            _write_weights(target, coarse_bins["weight"].max().to_numpy())
            written_factors.append(factor)
    with h5py.File(path, "r+") as file:
        file.attrs.update({"format": "HDF5::MCOOL", "format-version": 2})
