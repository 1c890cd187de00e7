"""Histograms as a sparse matrix."""

import numpy as np
from scipy.sparse import csr_array

from loopcast.core.sequences import Sequences
from loopcast.core.types import Ints
from loopcast.kernels.kmer_buffer import KmerBuffer
from loopcast.kernels.parallel import split_range
from loopcast.kernels.params import OdhParams

_PAIR_BATCH_SIZE = 4_000_000


def _count_row_features(kmers: Ints, odh: OdhParams) -> list[tuple[Ints, Ints]]:
    """Count one sequence's features, as (feature indices, counts) parts in ascending feature order."""
    kmer_count = 4**odh.k
    distance_count = odh.distance + 1
    following = np.lib.stride_tricks.sliding_window_view(kmers, len(kmers) - odh.distance)
    lefts = following[0].astype(np.int64)
    parts: list[tuple[Ints, Ints]] = []
    for distances in split_range(distance_count, max(_PAIR_BATCH_SIZE // len(kmers), 1)):
        rights = following[distances]
        features = (np.arange(distance_count)[distances, None] * kmer_count + lefts) * kmer_count + rights
        parts.append(np.unique(features[(lefts < kmer_count) & (rights < kmer_count)], return_counts=True))
    return parts


def count_sparse_features(sequences: Sequences, odh: OdhParams) -> csr_array:
    """Count raw features as an int64 `csr_array` with one row per sequence.

    k-mers a and b at distance d are column `(d * 4**k + a) * 4**k + b`.
    """

    buffer = KmerBuffer(sequences, odh)
    rows = [_count_row_features(kmers, odh) for kmers in np.split(buffer.kmers, buffer.bounds)[1:-1]]
    empty = np.empty(0, np.int64)
    features, counts = (np.concatenate([empty, *(part[i] for row in rows for part in row)]) for i in (0, 1))
    row_offsets = np.cumsum([0, *(sum(len(part[0]) for part in row) for row in rows)])
    return csr_array((counts, features, row_offsets), shape=(len(sequences), (odh.distance + 1) * 16**odh.k))
