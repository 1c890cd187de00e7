"""Sequences concatenated as k-mer codes, with padding so that counting needs no boundary checks."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from loopcast.core.jit import jit
from loopcast.core.sequences import N, Sequences
from loopcast.core.types import Array, Codes, Ints
from loopcast.kernels.params import OdhParams

_TAIL_PADDING = 256  # unknown bases after the last sequence, for kernels that read whole words
_CHUNK_LENGTH = 8192


class KmerIndex(NamedTuple):
    """K-mer a occurs at `positions[offsets[a]:offsets[a + 1]]`, ascending; `owners` gives their rows."""

    offsets: Ints
    positions: Ints
    owners: Ints


def make_read_only(array: Array) -> Array:
    """Return a contiguous read-only view, so that numba compiles one signature for any input."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def compute_buffer_lengths(odh: OdhParams, lengths: Ints) -> Ints:
    """Compute the padded buffer length of each sequence, from its length in bp."""
    return (np.asarray(lengths, np.int64) + odh.distance + 1) * odh.strand_count


@jit()
def _copy_padded_sequences(
    codes: Codes, starts: Ints, ends: Ints, bounds: Ints, both_strands: bool, out: Codes
) -> None:
    for row in range(len(starts)):
        bases = codes[starts[row] : ends[row]]
        forward = out[bounds[row] :]
        for i in range(len(bases)):
            forward[i] = bases[i]
        if both_strands:
            reverse = out[(bounds[row] + bounds[row + 1]) // 2 :]
            for i in range(len(bases)):
                base = bases[np.uint64(len(bases) - 1 - i)]
                reverse[i] = 3 - base if base < N else N


@jit()
def _encode_kmers(codes: Codes, k: int, out: Array) -> None:
    for start in range(0, len(codes) - k, _CHUNK_LENGTH):
        chunk = out[start : min(start + _CHUNK_LENGTH, len(codes) - k)]
        for i in range(len(chunk)):
            chunk[i] = 0
        for j in range(k):
            bases = codes[start + j :]
            shift = (2 * (k - 1 - j)) & 15
            for i in range(len(chunk)):
                chunk[i] |= np.uint16(bases[i] << shift) if bases[i] < N else np.uint16(0xFFFF)
        unknown = np.uint16(1 << 2 * k)
        for i in range(len(chunk)):
            chunk[i] = min(chunk[i], unknown)


@jit()
def _sort_by_kmer(kmers: Array, bounds: Ints, offsets: Ints, positions: Ints, owners: Ints) -> None:
    unknown = len(offsets) - 2
    for position in range(bounds[-1]):
        if kmers[position] < unknown:
            offsets[kmers[position] + 2] += 1
    for kmer in range(unknown):
        offsets[kmer + 2] += offsets[kmer + 1]
    for row in range(len(bounds) - 1):
        for position in range(np.uint64(bounds[row]), np.uint64(bounds[row + 1])):
            kmer = kmers[position]
            if kmer < unknown:
                slot = np.uint64(offsets[kmer + 1])
                positions[slot] = position
                owners[slot] = row
                offsets[kmer + 1] += 1


def build_kmer_index(kmers: Array, bounds: Ints, kmer_count: int) -> KmerIndex:
    """Index the codes below `kmer_count` in the uint16 array `kmers`, whose rows start at `bounds`."""
    offsets = np.zeros(kmer_count + 2, np.int64)
    positions = np.empty(bounds[-1], np.uint32 if bounds[-1] < 2**32 else np.uint64)
    owners = np.empty(bounds[-1], np.uint32)
    _sort_by_kmer(kmers, bounds, offsets, positions, owners)
    return KmerIndex(offsets[:-1], positions, owners)


class KmerBuffer:
    """Row i occupies `bounds[i]:bounds[i + 1]`: its bases, then more N padding than any k-mer pair spans.

    With both strands, the second half of that range holds the reverse complement, padded likewise.

    Attributes
    ----------
    codes : uint8 array of bases
    kmers : uint16 array, the code of the k-mer that starts at each position, or 4**k where it is invalid
    """

    def __init__(self, sequences: Sequences, odh: OdhParams) -> None:
        self.odh = odh
        self.bounds = np.concatenate([[0], np.cumsum(compute_buffer_lengths(odh, sequences.lengths))])
        self.codes = np.full(self.bounds[-1] + _TAIL_PADDING, N, np.uint8)
        starts, ends = (np.array(edge, np.int64) for edge in (sequences.starts, sequences.ends))
        _copy_padded_sequences(
            make_read_only(sequences.codes), starts, ends, self.bounds, odh.strand == "both", self.codes
        )
        self.kmers = np.empty(len(self.codes), np.uint16)
        self.kmers[-odh.k :] = 4**odh.k
        _encode_kmers(self.codes, int(odh.k), self.kmers)

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @cached_property
    def kmer_index(self) -> KmerIndex:
        return build_kmer_index(self.kmers, self.bounds, 4**self.odh.k)
