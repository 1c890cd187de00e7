"""A run's distinct sequences, which its samples and models refer to by id."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from loopcast.core.intervals import REGION_COLUMNS, expand_ranges
from loopcast.core.sequences import Sequences
from loopcast.core.types import Ints
from loopcast.store.arrays import append_rows, open_array, read_selection, write_array
from loopcast.store.directory import Directory
from loopcast.store.parquet import read_frame, write_frame

_INDEX_FILE_NAME = "index.parquet"


@dataclass(frozen=True)
class StoredSequences:
    """The sequences in `directory`. An instance reads their index and opens their array once."""

    directory: Directory

    def write(self, sequences: Sequences) -> None:
        """Store `sequences` with the ids 0, 1, ..., replacing any that are stored."""
        write_array(self.directory / "codes", np.concatenate(list(sequences)), replace=True)
        write_frame(self.directory, _INDEX_FILE_NAME, _make_index(sequences))

    def append(self, sequences: Sequences) -> None:
        """Store `sequences` with the ids that follow the stored ones."""
        append_rows(self.directory / "codes", np.concatenate(list(sequences)))
        index = pd.concat([read_frame(self.directory, _INDEX_FILE_NAME), _make_index(sequences)])
        write_frame(self.directory, _INDEX_FILE_NAME, index)

    @property
    def regions(self) -> pd.DataFrame | None:
        """chrom, start and end for each id, or None for sequences without coordinates."""
        return self._index[REGION_COLUMNS] if "chrom" in self._index else None

    def __call__(self, ids: Ints) -> Sequences:
        """Return the sequences of `ids`, in that order. Only the chunks that hold them are read."""
        lengths = self._index["length"].to_numpy()
        chunk_length = self._codes.chunks[0]
        ends = np.cumsum(lengths)[ids]
        starts = ends - lengths[ids]
        chunks = np.unique(expand_ranges(starts // chunk_length, -(-ends // chunk_length))[1])
        pieces = []
        for adjacent_chunks in np.split(chunks, np.flatnonzero(np.diff(chunks) > 1) + 1):
            if len(adjacent_chunks):
                selection = slice(adjacent_chunks[0] * chunk_length, (adjacent_chunks[-1] + 1) * chunk_length)
                pieces.append(read_selection(self.directory / "codes", self._codes, selection))
        offsets = np.searchsorted(chunks, starts // chunk_length) * chunk_length + starts % chunk_length
        regions = self.regions
        if regions is not None:
            regions = regions.iloc[ids].reset_index(drop=True)
        buffer = pieces[0] if len(pieces) == 1 else np.concatenate([np.empty(0, np.uint8), *pieces])
        return Sequences(buffer, offsets, offsets + lengths[ids], np.asarray(ids, np.int64), regions)

    @cached_property
    def _index(self) -> pd.DataFrame:
        return read_frame(self.directory, _INDEX_FILE_NAME)

    @cached_property
    def _codes(self) -> Any:
        return open_array(self.directory / "codes")


def _make_index(sequences: Sequences) -> pd.DataFrame:
    return pd.concat([pd.DataFrame({"length": sequences.lengths}), sequences.regions], axis=1)


def compute_sequence_digest(sequences: Sequences) -> str:
    """Return a hash of the bases of `sequences` and of their order. Coordinates do not affect it."""
    digest = hashlib.sha256(sequences.lengths.astype("<i8").tobytes())
    for codes in sequences:
        digest.update(codes.data)
    return digest.hexdigest()[:32]
