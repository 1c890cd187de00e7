"""Sample features from sequence features: both anchors of a pair, or the candidate of a locus sample."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd

from loopcast.core.input_regions import get_sequence_regions
from loopcast.core.samples import Samples
from loopcast.core.sequences import Sequences
from loopcast.core.state import FeatureCache, SequenceLoader, State
from loopcast.core.types import Floats, Ints

_MAX_CACHED_VALUE_COUNT = 2**26  # values in one array that folds share


class SequenceEncoding(Protocol):
    """A fitted encoder of single sequences."""

    @property
    def names(self) -> Sequence[str]:
        """A name for each column."""

    def encode_rows(self, sequences: Sequences, rows: Ints, feature_cache: FeatureCache) -> Floats:
        """Encode `rows` of `sequences`; shape (len(rows), feature_count). The cache is for `sequences`."""

    def to_state(self) -> State: ...


class SequenceEncoder(Protocol):
    def fit(self, sequences: Sequences, rows: Ints, feature_cache: FeatureCache) -> SequenceEncoding:
        """Fit to the distinct `rows` of `sequences`, without reading any other row."""

    def load(self, state: State, sequence_loader: SequenceLoader) -> SequenceEncoding: ...


def get_cached_vectors(
    key: str,
    feature_count: int,
    encode: Callable[[Sequences], Floats],
    sequences: Sequences,
    rows: Ints,
    feature_cache: FeatureCache,
) -> Floats:
    """Encode `rows` of `sequences` with a function that has no fitted parameters.

    If the vectors of all sequences fit in 256 MB, they are computed once and cached under `key`.

    Returns
    -------
    float array, shape (len(rows), feature_count)
    """
    if len(sequences) * feature_count > _MAX_CACHED_VALUE_COUNT:
        return encode(sequences.take(rows))
    return feature_cache.get(key, lambda: encode(sequences))[rows]


def _find_distinct_rows(samples: Samples, paired: bool) -> tuple[Ints, Ints]:
    """Find the distinct sequence rows, and each sample's indices into them, shape (sample_count, 1 or 2)."""
    sides = np.stack([samples.first, samples.second] if paired else [samples.second], axis=1)
    rows, inverse = np.unique(sides, return_inverse=True)
    return rows, inverse.reshape(sides.shape)


@dataclass(frozen=True)
class AnchorEncoding:
    """Concatenates the vectors of both anchors if `paired`; otherwise encodes the second sequence only."""

    sequence_encoding: SequenceEncoding
    paired: bool

    @property
    def names(self) -> Sequence[str]:
        if not self.paired:
            return self.sequence_encoding.names
        return [f"anchor{side}:{name}" for side in (1, 2) for name in self.sequence_encoding.names]

    @property
    def needs_genome(self) -> bool:
        return False

    def get_input_regions(self, samples: Samples) -> pd.DataFrame:
        return get_sequence_regions(samples, include_first=self.paired)

    def transform(self, samples: Samples, feature_cache: FeatureCache) -> Floats:
        rows, inverse = _find_distinct_rows(samples, self.paired)
        vectors = self.sequence_encoding.encode_rows(samples.sequences, rows, feature_cache).astype(
            np.float32, copy=False
        )
        return vectors[inverse].reshape(len(samples), inverse.shape[1] * vectors.shape[1])

    def to_state(self) -> State:
        return {"paired": self.paired, **self.sequence_encoding.to_state()}


@dataclass(frozen=True)
class AnchorEncoder:
    """Adapts a `SequenceEncoder` to the `Encoder` interface."""

    sequence_encoder: SequenceEncoder

    def fit(self, train: Samples, feature_cache: FeatureCache) -> AnchorEncoding:
        paired = train.kind == "pairs"
        return AnchorEncoding(
            self.sequence_encoder.fit(train.sequences, _find_distinct_rows(train, paired)[0], feature_cache),
            paired,
        )

    def load(self, state: State, sequence_loader: SequenceLoader) -> AnchorEncoding:
        return AnchorEncoding(self.sequence_encoder.load(state, sequence_loader), bool(state["paired"]))
