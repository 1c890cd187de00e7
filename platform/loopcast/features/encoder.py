"""The interface between features and vector models."""

from collections.abc import Sequence
from typing import Protocol

import pandas as pd

from loopcast.core.samples import Samples
from loopcast.core.state import FeatureCache, SequenceLoader, State
from loopcast.core.types import Floats


class Encoding(Protocol):
    """A fitted encoder."""

    @property
    def names(self) -> Sequence[str]:
        """A name for each column."""

    @property
    def paired(self) -> bool:
        """Whether features depend on a sample's first sequence as well as its second."""

    @property
    def needs_genome(self) -> bool:
        """Whether features depend on bases outside a sample's sequences."""

    def get_input_regions(self, samples: Samples) -> pd.DataFrame:
        """Get sample_index, chrom, start, end of every interval that a sample's features depend on."""

    def transform(self, samples: Samples, feature_cache: FeatureCache) -> Floats:
        """Encode samples; float32, shape (sample_count, len(names)). The cache is that of their sequences."""

    def to_state(self) -> State: ...


class Encoder(Protocol):
    """Fits and restores encodings."""

    def fit(self, train: Samples, feature_cache: FeatureCache) -> Encoding:
        """Fit to the sequences that `train` references; `train.sequences` also contains held-out ones."""

    def load(self, state: State, sequence_loader: SequenceLoader) -> Encoding:
        """Restore an encoding from the result of `to_state`. `sequence_loader` resolves sequence ids."""
