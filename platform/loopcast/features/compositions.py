"""Composition encoders: k-mer frequencies, EIIP and the natural vector."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np

from loopcast.core.jit import jit
from loopcast.core.sequences import BASES, N, Sequences
from loopcast.core.state import FeatureCache, SequenceLoader, State
from loopcast.core.types import Codes, Floats, Ints
from loopcast.features.anchors import get_cached_vectors
from loopcast.features.kmers import compute_kmer_frequencies

_POTENTIALS = np.array([0.1260, 0.1340, 0.0806, 0.1335, 0.118525])  # of A, C, G and T; N has their mean
_MAX_SEGMENT_COUNT = 512


class Composition(ABC):
    """An encoder without fitted parameters, which therefore serves as its own encoding."""

    @property
    @abstractmethod
    def names(self) -> Sequence[str]: ...

    @abstractmethod
    def encode(self, sequences: Sequences) -> Floats:
        """Encode each sequence; float32 array, shape (sequence_count, len(names))."""

    def encode_rows(self, sequences: Sequences, rows: Ints, feature_cache: FeatureCache) -> Floats:
        return get_cached_vectors(repr(self), len(self.names), self.encode, sequences, rows, feature_cache)

    def fit(self, sequences: Sequences, rows: Ints, feature_cache: FeatureCache) -> Self:
        return self

    def to_state(self) -> State:
        return {}

    def load(self, state: State, sequence_loader: SequenceLoader) -> Self:
        return self


@dataclass(frozen=True)
class KmerFrequencies(Composition):
    """The frequency of each k-mer among a sequence's valid k-mers."""

    k: int

    @property
    def names(self) -> Sequence[str]:
        return list(map("".join, product(BASES, repeat=self.k)))

    def encode(self, sequences: Sequences) -> Floats:
        return compute_kmer_frequencies(sequences, self.k)


@jit()
def _compute_mean_potentials(codes: Codes, starts: Ints, ends: Ints, segment_count: int) -> Floats:
    means = np.full((len(starts), segment_count), _POTENTIALS[N], np.float32)
    for row in range(len(starts)):
        bases = codes[starts[row] : ends[row]]
        for segment in range(segment_count if len(bases) else 0):
            low = segment * len(bases) // segment_count
            high = max((segment + 1) * len(bases) // segment_count, low + 1)
            total = 0.0
            for base in bases[low:high]:
                total += _POTENTIALS[base]
            means[row, segment] = total / (high - low)
    return means


@dataclass(frozen=True)
class Eiip(Composition):
    """The mean electron-ion interaction potential in equal segments of a sequence.

    The segment count is the median length of the training sequences, up to 512. Sequences of that length
    get one value per base, and other lengths are resampled.
    """

    segment_count: int = _MAX_SEGMENT_COUNT

    @property
    def names(self) -> Sequence[str]:
        return [f"eiip{i + 1}" for i in range(self.segment_count)]

    def encode(self, sequences: Sequences) -> Floats:
        return _compute_mean_potentials(sequences.codes, sequences.starts, sequences.ends, self.segment_count)

    def fit(self, sequences: Sequences, rows: Ints, feature_cache: FeatureCache) -> Self:
        return type(self)(int(np.clip(np.median(sequences.lengths[rows]), 1, _MAX_SEGMENT_COUNT)))

    def to_state(self) -> State:
        return {"stretches": self.segment_count}

    def load(self, state: State, sequence_loader: SequenceLoader) -> Self:
        return type(self)(int(state["stretches"]))


@jit()
def _compute_natural_vectors(codes: Codes, starts: Ints, ends: Ints) -> Floats:
    vectors = np.zeros((len(starts), 3 * N), np.float32)
    for row in range(len(starts)):
        bases = codes[starts[row] : ends[row]]
        sums = np.zeros((N + 1, 3))
        for i in range(len(bases)):
            sums[bases[i], 0] += 1
            sums[bases[i], 1] += i + 1
            sums[bases[i], 2] += (i + 1) ** 2
        for base in range(N):
            count = sums[base, 0]
            total = sums[base, 1]
            squares = sums[base, 2]
            if count:
                vectors[row, 3 * base] = count
                vectors[row, 3 * base + 1] = total / count
                vectors[row, 3 * base + 2] = (squares - total * total / count) / (count * len(bases))
    return vectors


@dataclass(frozen=True)
class NaturalVector(Composition):
    """For each base: its count, its mean 1-based position, and its position variance divided by length."""

    @property
    def names(self) -> Sequence[str]:
        return [f"{base}_{measure}" for base in BASES for measure in ("count", "position", "spread")]

    def encode(self, sequences: Sequences) -> Floats:
        return _compute_natural_vectors(sequences.codes, sequences.starts, sequences.ends)
