"""What a map run or a map scan stores: bands of whole chromosomes, and for a map run its fitted model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
import pandas as pd

from loopcast.core.chromosomes import ChromNames
from loopcast.core.errors import InputError
from loopcast.core.intervals import REGION_COLUMNS
from loopcast.core.regions import Region
from loopcast.core.types import Floats
from loopcast.models.contact_map.gc_control import GcControl
from loopcast.models.contact_map.geometry import BandGeometry
from loopcast.models.contact_map.insulation import compute_insulation
from loopcast.models.contact_map.model import ContactMapModel, get_bin_range
from loopcast.store.arrays import (
    open_array,
    read_array,
    read_selection,
    read_states,
    require_array,
    write_array,
    write_states,
)
from loopcast.store.directory import Directory
from loopcast.store.run import Run

type BandName = Literal["predicted", "observed", "signals"]

CHUNK_BIN_COUNT = 512  # rows in a chunk; every chromosome starts a new chunk
GC_COLUMN = 0  # of `signals`, whose columns are those of `ContactMapModel.compute_bin_signals`
_LAYOUT_FILE = "map.json"
_TRAINING_FILE = "map-training.json"
_MODEL_DIRECTORY = "map-model"


def has_stored_map(run: Run) -> bool:
    """Return whether `run` is a map run or a scan of one."""
    return run.directory.contains(_LAYOUT_FILE)


@dataclass(frozen=True)
class StoredMap:
    """The bands of a map run, which are its held-out predictions, or of a map scan.

    `predicted` and `observed` hold ln(observed / expected) as float32. Pixel [i, d] joins the bins i and
    i + d of a chromosome, and NaN is missing. `signals` has a row for each bin.

    Attributes
    ----------
    run : Run
    resolution : bin size in bp
    diagonal_count : int
    lengths : the stored chromosomes' lengths in bp, in storage order
    track_names : the tracks in `signals`
    observed_chroms : the chromosomes for which the run was given contacts
    """

    run: Run
    resolution: int
    diagonal_count: int
    lengths: Mapping[str, int]
    track_names: Sequence[str]
    observed_chroms: Sequence[str]

    @classmethod
    def open(cls, run: Run) -> Self:
        """Read the layout of a run's bands, or raise `InputError` if it has none."""
        if not has_stored_map(run):
            raise InputError(f"The run {run.name!r} holds no contact map. Give a map run, or a scan of one.")
        layout = run.directory.read_json(_LAYOUT_FILE)
        keys = ("resolution", "diagonal_count", "lengths", "track_names", "observed_chroms")
        return cls(run, *(layout[key] for key in keys))

    def create(self) -> None:
        """Write the layout and create the empty arrays. Existing arrays keep their content."""
        row_count = sum(self._count_chunks(chrom) for chrom in self.lengths) * CHUNK_BIN_COUNT
        widths = {"predicted": self.diagonal_count, "signals": 3 + len(self.track_names)}
        if self.observed_chroms:
            widths["observed"] = self.diagonal_count
        for name, width in widths.items():
            require_array(self._get_location(name), (row_count, width), np.float32, (CHUNK_BIN_COUNT, width))
        layout = {
            "resolution": self.resolution,
            "diagonal_count": self.diagonal_count,
            "lengths": dict(self.lengths),
            "track_names": list(self.track_names),
            "observed_chroms": list(self.observed_chroms),
        }
        self.run.directory.write_json(_LAYOUT_FILE, layout)

    @property
    def geometry(self) -> BandGeometry:
        return BandGeometry(self.resolution, self.diagonal_count)

    @cached_property
    def names(self) -> ChromNames:
        return ChromNames(self.lengths)

    @cached_property
    def distance_decay(self) -> Floats:
        """The model's factor on each diagonal: the predicted balanced contact is `exp(band)` times this."""
        return read_array(self._get_location("distance_decay"))

    def write_distance_decay(self, distance_decay: Floats) -> None:
        write_array(self._get_location("distance_decay"), distance_decay[: self.diagonal_count])

    def count_bins(self, chrom: str) -> int:
        return -(-self.lengths[chrom] // self.resolution)

    def get_whole_chromosome(self, chrom: str) -> Region:
        """Return the region of all of a chromosome's bins."""
        return Region(chrom, 0, self.count_bins(chrom) * self.resolution)

    def read_band(self, region: Region, name: BandName = "predicted") -> Floats:
        """Read the rows of the bins that overlap `region`, which starts inside a stored chromosome.

        Row 0 is the bin `region.start // resolution`. Rows beyond the chromosome's end are left out.
        """
        bins = get_bin_range(region, self.resolution)
        first_row = self._first_rows[region.chrom]
        end_row = first_row + min(bins.stop, self.count_bins(region.chrom))
        if name == "observed" and region.chrom not in self.observed_chroms:
            return np.full((end_row - first_row - bins.start, self.diagonal_count), np.nan, np.float32)
        location = self._get_location(name)
        return read_selection(location, open_array(location), slice(first_row + bins.start, end_row))

    def write_band(self, region: Region, name: BandName, values: Floats) -> None:
        """Write whole chunks from the start of `region`, which starts one. NaN fills up the last chunk."""
        values = np.pad(values, ((0, -len(values) % CHUNK_BIN_COUNT), (0, 0)), constant_values=np.nan)
        first_row = self._first_rows[region.chrom] + region.start // self.resolution
        open_array(self._get_location(name), "r+")[first_row : first_row + len(values)] = values

    def read_insulation(self, chrom: str, name: BandName = "predicted") -> Floats:
        """Compute a chromosome's log2 insulation track from a stored band; shape (bin_count,)."""
        band = self.read_band(self.get_whole_chromosome(chrom), name)
        return compute_insulation(band, self.distance_decay, self.resolution)

    def _get_location(self, name: str) -> Directory:
        return self.run.directory / "bands" / name

    def _count_chunks(self, chrom: str) -> int:
        return -(-self.count_bins(chrom) // CHUNK_BIN_COUNT)

    @cached_property
    def _first_rows(self) -> dict[str, int]:
        chunk_starts = np.cumsum([0, *map(self._count_chunks, self.lengths)])
        return dict(zip(self.lengths, (chunk_starts[:-1] * CHUNK_BIN_COUNT).tolist(), strict=True))


def write_map_model(location: Directory, model: ContactMapModel, gc_control: GcControl) -> None:
    """Save a model and its GC control."""
    write_states(location, [model.to_state(), gc_control.to_state()])


def read_map_model(location: Directory) -> tuple[ContactMapModel, GcControl]:
    """Load what `write_map_model` saved."""
    model_state, control_state = read_states(location)
    return ContactMapModel.from_state(model_state), GcControl.from_state(control_state)


def get_model_location(run: Run) -> Directory:
    """Return where a map run keeps its final model."""
    return run.directory / _MODEL_DIRECTORY


def load_map_model(run: Run) -> ContactMapModel:
    """Load the final model of a map run, or of the map run that a scan used, which the scan keeps too."""
    StoredMap.open(run)
    return read_map_model(get_model_location(run))[0]


def write_training_regions(run: Run, trained_lengths: Mapping[str, int], excluded: pd.DataFrame) -> None:
    """Save the chromosomes that the final model learned from, and the regions of --exclude."""
    document = {
        "trained_lengths": dict(trained_lengths),
        "excluded": excluded[REGION_COLUMNS].to_numpy(object).tolist(),
    }
    run.directory.write_json(_TRAINING_FILE, document)


def read_training_regions(run: Run) -> tuple[dict[str, int], pd.DataFrame]:
    """Load what `write_training_regions` saved."""
    document = run.directory.read_json(_TRAINING_FILE)
    return document["trained_lengths"], pd.DataFrame(document["excluded"], columns=REGION_COLUMNS)
