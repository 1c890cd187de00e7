"""Contact maps in .hic files, through hictkpy."""

import os
import signal
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from loopcast.core.types import Floats
from loopcast.formats.cache import get_local_copy
from loopcast.formats.contacts.maps import Pixels


@cache
def load_hictkpy() -> Any:
    """Import hictkpy and stop its logger thread.

    The thread keeps a core busy, and holds a lock that deadlocks forked children, such as those that start
    Ray. hictkpy has no call to stop it, but stops it at the first fork, so one child is forked and discarded.
    """
    hictkpy = import_module("hictkpy")
    warnings.filterwarnings("ignore", "hictkpy: detected a call to fork")
    with warnings.catch_warnings(action="ignore"):
        child_pid = os.fork()
    if not child_pid:
        os._exit(0)
    os.kill(child_pid, signal.SIGKILL)
    os.waitpid(child_pid, 0)
    return hictkpy


@dataclass(frozen=True)
class HicReader:
    """The level with bins of `resolution` bp in the .hic file at `location`."""

    location: str
    resolution: int
    states_weight_direction = True

    def _open_file(self) -> Any:
        return load_hictkpy().File(get_local_copy(self.location), self.resolution)

    def read_chrom_lengths(self) -> dict[str, int]:
        """Return each chromosome's length in bp, in file order."""
        return dict(self._open_file().chromosomes())

    def list_normalizations(self) -> list[str]:
        """Return the names of the stored weight vectors."""
        return [str(name) for name in self._open_file().avail_normalizations()]

    def is_divisive(self, name: str) -> bool:
        """Return True: every vector of a .hic file divides the counts."""
        return True

    def _get_bin_ids(self, file: Any, chrom: str) -> slice:
        lengths = file.chromosomes()
        bin_counts = [-(-length // self.resolution) for length in lengths.values()]
        chrom_index = list(lengths).index(chrom)
        return slice(sum(bin_counts[:chrom_index]), sum(bin_counts[: chrom_index + 1]))

    def read_weights(self, chrom: str, name: str) -> Floats:
        """Return vector `name` for every bin of `chrom`."""
        file = self._open_file()
        return np.asarray(file.weights(name), np.float64)[self._get_bin_ids(file, chrom)]

    def has_contacts(self, chrom: str) -> bool:
        """Return whether `chrom` has a cis pixel."""
        file = self._open_file()
        pixels = file.fetch(f"{chrom}\t0\t{file.chromosomes()[chrom]}", query_type="BED")
        return next(iter(pixels), None) is not None

    def read_stripes(self, chrom: str, row_count: int) -> Iterator[Pixels]:
        """Yield the upper triangle of `chrom` in stripes of `row_count` rows."""
        file = self._open_file()
        chrom_length = file.chromosomes()[chrom]
        first_bin_id = self._get_bin_ids(file, chrom).start
        stripe_length = row_count * self.resolution
        for start in range(0, chrom_length, stripe_length):
            rows = f"{chrom}\t{start}\t{min(start + stripe_length, chrom_length)}"
            columns = f"{chrom}\t{start}\t{chrom_length}"
            table = file.fetch(rows, columns, count_type="float", query_type="BED").to_arrow()
            i, j, counts = (column.to_numpy() for column in table.columns)
            yield Pixels(i - first_bin_id, j - first_bin_id, counts)


def find_hic_levels(location: str) -> dict[int, HicReader]:
    """Return a reader for each resolution, in bp, of the .hic file at `location`."""
    resolutions = np.asarray(load_hictkpy().MultiResFile(get_local_copy(location)).resolutions()).tolist()
    return {resolution: HicReader(location, resolution) for resolution in resolutions}
