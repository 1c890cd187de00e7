"""Composition of a region and of its flanks, at the scales of domains and compartments."""

from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from loopcast.core.errors import InputError
from loopcast.core.genome import Genome
from loopcast.core.input_regions import get_sequence_regions
from loopcast.core.samples import Samples
from loopcast.core.sequences import BASES, Sequences
from loopcast.core.state import FeatureCache, SequenceLoader, State
from loopcast.core.types import Floats, Ints, Mask
from loopcast.features.anchors import AnchorEncoding
from loopcast.features.compositions import Composition
from loopcast.features.kmers import count_kmers

FLANKS = (25_000, 100_000, 400_000)  # bp added on each side
TILE = 5_000  # surroundings are widened to whole tiles, which neighbouring regions share
_TILE_BATCH_SIZE = 4_000
_DINUCLEOTIDES = [
    (a, b) for a in range(4) for b in range(4) if (a, b) <= (3 - b, 3 - a)
]  # one strand's of each
_MEASURES = ["GC_content", *(BASES[a] + BASES[b] for a, b in _DINUCLEOTIDES)]
FEATURE_NAMES = [*_MEASURES, *(f"{measure}_{flank // 1000}kb" for flank in FLANKS for measure in _MEASURES)]
_tile_count_cache: WeakKeyDictionary[Genome, dict[str, tuple[Ints, Mask]]] = WeakKeyDictionary()


def compute_signature(counts: Floats | Ints) -> Floats:
    """Compute GC content and strand-symmetric dinucleotide log(observed / expected).

    Parameters
    ----------
    counts : array, shape (n, 16), dinucleotide counts

    Returns
    -------
    float64 array, shape (n, 11)
    """
    table = counts.reshape(-1, 4, 4) + 1.0
    table = table + table[:, ::-1, ::-1].transpose(0, 2, 1)
    table /= table.sum(axis=(1, 2), keepdims=True)
    bases = (table.sum(axis=1) + table.sum(axis=2)) / 2
    ratios = [np.log(table[:, a, b] / (bases[:, a] * bases[:, b])) for a, b in _DINUCLEOTIDES]
    return np.stack([bases[:, 1] + bases[:, 2], *ratios], axis=1)


def _compute_flank_signatures(genome: Genome, chrom: str, start: Ints, end: Ints) -> Floats:
    """Compute the signature of each region extended by each of FLANKS. Each covered tile is read once."""
    tile_count = -(-genome.lengths[chrom] // TILE)
    flanks = np.array(FLANKS)[:, None]
    low = np.clip((start - flanks) // TILE, 0, tile_count)
    high = np.clip(-(-(end + flanks) // TILE), 0, tile_count)
    coverage = np.cumsum(
        np.bincount(low[-1], minlength=tile_count + 1) - np.bincount(high[-1], minlength=tile_count + 1)
    )
    counts, is_counted = _tile_count_cache.setdefault(genome, {}).setdefault(
        chrom, (np.zeros((tile_count + 1, 16), np.int32), np.zeros(tile_count + 1, np.bool_))
    )
    missing = np.flatnonzero((coverage > 0) & ~is_counted)
    for first in range(0, len(missing), _TILE_BATCH_SIZE):
        batch = missing[first : first + _TILE_BATCH_SIZE]
        regions = pd.DataFrame({"chrom": chrom, "start": batch * TILE, "end": (batch + 1) * TILE})
        counts[batch + 1] = count_kmers(genome.read_sequences(regions), 2)
        is_counted[batch] = True
    sums = counts.cumsum(axis=0, dtype=np.int64)
    return np.hstack([compute_signature(span_counts) for span_counts in sums[high] - sums[low]])


@dataclass(frozen=True, repr=False)
class _SignatureEncoder(Composition):
    genome: Genome | None = None

    def __repr__(self) -> str:
        return "context"

    @property
    def names(self) -> Sequence[str]:
        return FEATURE_NAMES

    def encode(self, sequences: Sequences) -> Floats:
        if self.genome is None or sequences.regions is None:
            raise InputError(
                "context features read the genome around each region, which bare sequences lack. "
                "Give coordinates with --genome, or choose features such as dnc."
            )
        start, end = (sequences.regions[column].to_numpy(np.int64) for column in ("start", "end"))
        vectors = np.empty((len(sequences), len(FEATURE_NAMES)), np.float32)
        vectors[:, : len(_MEASURES)] = compute_signature(count_kmers(sequences, 2))
        for chrom, rows in sequences.regions.groupby("chrom").indices.items():
            vectors[rows, len(_MEASURES) :] = _compute_flank_signatures(
                self.genome, chrom, start[rows], end[rows]
            )
        return vectors


@dataclass(frozen=True)
class ContextEncoder:
    """Encodes regions by their signatures. Its only state is whether samples are pairs."""

    paired: bool = False

    @property
    def names(self) -> Sequence[str]:
        return AnchorEncoding(_SignatureEncoder(), self.paired).names

    @property
    def needs_genome(self) -> bool:
        return True

    def get_input_regions(self, samples: Samples) -> pd.DataFrame:
        return get_sequence_regions(samples, include_first=self.paired, flank_length=max(FLANKS) + TILE)

    def fit(self, train: Samples, feature_cache: FeatureCache) -> ContextEncoder:
        return ContextEncoder(train.kind == "pairs")

    def transform(self, samples: Samples, feature_cache: FeatureCache) -> Floats:
        return AnchorEncoding(_SignatureEncoder(samples.genome), self.paired).transform(
            samples, feature_cache
        )

    def to_state(self) -> State:
        return {"paired": self.paired}

    def load(self, state: State, sequence_loader: SequenceLoader) -> ContextEncoder:
        return ContextEncoder(bool(state["paired"]))
