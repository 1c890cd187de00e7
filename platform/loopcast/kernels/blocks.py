"""Block encoding of sequences, and the kernel between two blocks.

Up to K = 3 a block holds counts (see `dense`). Above that it holds `codes`, `lengths` and `squares`,
because bases are smaller than their counts and faster to compare (see `matching`). A dense block
also holds `codes` and `lengths` where `dense_lookups` can use them.
All functions are single-threaded, and their compiled parts release the GIL.
"""

from dataclasses import replace

import numpy as np

from loopcast.core.sequences import Sequences
from loopcast.core.types import Array, Floats, Ints
from loopcast.kernels import dense, dense_lookups, dense_products, matching, simd
from loopcast.kernels.kmer_buffer import KmerBuffer, compute_buffer_lengths
from loopcast.kernels.parallel import split_range
from loopcast.kernels.params import OdhParams

type EncodedBlock = dict[str, Array]

_BLOCK_BYTES = 128_000_000
_BLOCK_POSITION_COUNT = 2_000_000  # in the buffer of a block for K >= 4
_MAX_ROW_COUNT = 1024


def is_dense(odh: OdhParams) -> bool:
    """Test whether blocks with these parameters hold dense counts."""
    return odh.k <= dense.MAX_DENSE_K and not odh.force_sparse


def is_matching_faster(odh: OdhParams, lengths_a: Ints, lengths_b: Ints) -> bool:
    """Test whether `matching` computes the kernel of sequences with these lengths faster than `dense`.

    A dense product costs the same at any length, so it loses on short sequences.
    """
    if odh.k < matching.MIN_K:
        return False
    sparse_seconds = estimate_gram_seconds(replace(odh, force_sparse=True), lengths_a, lengths_b)
    return sparse_seconds < estimate_gram_seconds(odh, lengths_a, lengths_b)


def encode_block(sequences: Sequences, odh: OdhParams) -> EncodedBlock:
    """Encode sequences as named arrays that determine their histograms exactly."""
    return BlockEncoder(odh).encode(sequences)


def _pack_bases(sequences: Sequences) -> EncodedBlock:
    codes = np.concatenate([np.empty(0, np.uint8), *sequences])
    return {"codes": codes, "lengths": sequences.lengths.astype(np.int64)}


class BlockEncoder:
    """As `encode_block`, but reuses its memory, so each block is valid only until the next is encoded."""

    def __init__(self, odh: OdhParams) -> None:
        self._odh = odh
        self._dense_encoder = dense.DenseEncoder(odh) if is_dense(odh) else None
        self._memory = simd.allocate_aligned(0)

    def encode(self, sequences: Sequences) -> EncodedBlock:
        """Encode `sequences` as one block."""
        if self._dense_encoder is None:
            return _pack_bases(sequences) | {"squares": compute_squared_norms(sequences, self._odh)}
        byte_count = -(-len(sequences) // simd.LANES) * simd.LANES * self._dense_encoder.features
        if len(self._memory) < byte_count:
            self._memory = simd.allocate_aligned(byte_count)
        block = self._dense_encoder.encode(sequences, self._memory)
        if dense_lookups.is_applicable(self._odh, sequences.lengths):
            block |= _pack_bases(sequences)
        return block


def compute_squared_norms(sequences: Sequences, odh: OdhParams) -> Ints:
    """Compute the squared norm of each sequence's raw histogram; int64, shape (sequence_count,)."""
    if is_dense(odh):
        parts = [block["squares"] for block in dense.iter_transient_blocks(sequences, odh)]
    else:
        row_slices = split_range(len(sequences), choose_block_row_count(odh, sequences.lengths))
        parts = [matching.compute_squared_norms(KmerBuffer(sequences.take(rows), odh)) for rows in row_slices]
    return np.concatenate([np.empty(0, np.int64), *parts])


def _make_buffer(block: EncodedBlock, odh: OdhParams) -> KmerBuffer:
    ends = np.cumsum(block["lengths"])
    return KmerBuffer(Sequences(block["codes"], ends - block["lengths"], ends, np.arange(len(ends))), odh)


def is_lookup_faster(odh: OdhParams, lengths_a: Ints, lengths_b: Ints) -> bool:
    """Test whether `dense_lookups` beats a product of counts. The same object twice means half the kernel."""
    is_applicable = all(dense_lookups.is_applicable(odh, lengths) for lengths in (lengths_a, lengths_b))
    if not is_applicable or not is_dense(odh) or simd.has_cpu_feature("avx512vnni"):
        return False
    is_upper = lengths_a is lengths_b
    product_seconds = estimate_gram_seconds(odh, lengths_a, lengths_b) / (2 if is_upper else 1)
    return dense_lookups.estimate_seconds(odh, lengths_a, len(lengths_b), is_upper) < product_seconds


def mirror_upper_triangle(matrix: Array) -> Array:
    """Return the symmetric matrix with the upper triangle of the square `matrix`."""
    return np.where(np.tri(len(matrix), dtype=bool), matrix.T, matrix)


def compute_gram_matrix(a: EncodedBlock, b: EncodedBlock, odh: OdhParams) -> Ints:
    """Compute the raw kernel; int64, shape (rows of `a`, rows of `b`). It takes half the time if `a is b`."""
    if not is_dense(odh):
        buffer = _make_buffer(a, odh)
        raw = matching.compute_gram_matrix(buffer, buffer if a is b else _make_buffer(b, odh))
    elif "codes" in a and "codes" in b and is_lookup_faster(odh, a["lengths"], b["lengths"]):
        raw = dense_lookups.compute_gram_matrix(_make_buffer(a, odh), a, b)
    else:
        raw = dense_products.compute_gram_matrix(a, b)
    return mirror_upper_triangle(raw) if a is b else np.ascontiguousarray(raw)


def compute_cosine_matrix(a: EncodedBlock, b: EncodedBlock, odh: OdhParams) -> Floats:
    """Compute the cosine kernel; float64, shaped as the raw one, and 0 for a sequence with no valid k-mer."""
    squares_a, squares_b = (np.maximum(block["squares"], 1).astype(np.float64) for block in (a, b))
    return np.asarray(compute_gram_matrix(a, b, odh) / np.sqrt(np.outer(squares_a, squares_b)))


def estimate_block_bytes(odh: OdhParams, lengths: Ints) -> int:
    """Estimate the size in bytes of one block of sequences with these `lengths` in bp."""
    if not is_dense(odh):
        return int(np.sum(lengths)) + 16 * len(lengths)
    feature_count = dense.get_feature_count(odh)
    pair_counts = compute_buffer_lengths(odh, lengths) * (odh.distance + 1)
    # An excess takes 24 bytes. Few features have one until the mean count nears 128.
    overflowing = np.minimum((pair_counts / feature_count / 128) ** 2, 1).sum()
    return int(feature_count * (-(-len(lengths) // simd.LANES) * simd.LANES + 24 * overflowing))


def choose_block_row_count(odh: OdhParams, lengths: Ints) -> int:
    """Choose the number of sequences per block for consecutive sequences with these `lengths` in bp."""
    if len(lengths) == 0:
        return 1
    if is_dense(odh):
        rows = _BLOCK_BYTES * max(len(lengths), simd.LANES) / estimate_block_bytes(odh, lengths)
    else:
        rows = _BLOCK_POSITION_COUNT / compute_buffer_lengths(odh, lengths).mean()
    max_row_count = int(np.clip(rows, 1, _MAX_ROW_COUNT))
    row_multiple = 2 * simd.LANES if max_row_count >= 2 * simd.LANES else 1
    block_count = -(-len(lengths) // (max_row_count // row_multiple * row_multiple))
    return -(-len(lengths) // (block_count * row_multiple)) * row_multiple


def estimate_encode_seconds(odh: OdhParams, lengths: Ints) -> float:
    """Estimate the CPU seconds to encode sequences with these `lengths` in bp."""
    per_hundred_distances = (odh.distance + 30) / 130
    position_count = float(compute_buffer_lengths(odh, lengths).sum())
    if is_dense(odh):
        per_feature = 1e-10 if simd.has_cpu_feature("avx512vnni") else 2.6e-10
        feature_count = len(lengths) * dense.get_feature_count(odh)
        return 7e-9 * position_count * per_hundred_distances + per_feature * feature_count
    return 15e-9 * position_count * per_hundred_distances


def _get_seconds_per_byte_product() -> float:
    if simd.has_cpu_feature("avx512vnni"):
        return 2.5e-12
    return 7e-12 if simd.has_cpu_feature("avx2") else 2.5e-11


def estimate_sparse_norm_seconds(odh: OdhParams, lengths: Ints) -> float:
    """Estimate the CPU seconds for `matching` to compute the norms of sequences with `lengths` in bp."""
    position_counts = np.asarray(lengths, np.float64) * odh.strand_count
    matches_per_position = np.minimum(1.6 * position_counts / 4**odh.k, 400)
    return float(position_counts @ (2e-8 + matching.estimate_seconds_per_match(odh) * matches_per_position))


def estimate_gram_seconds(odh: OdhParams, lengths_a: Ints, lengths_b: Ints) -> float:
    """Estimate the CPU seconds of the kernel between two different sets of sequences, from lengths in bp."""
    if is_dense(odh):
        product_count = len(lengths_a) * len(lengths_b) * dense.get_feature_count(odh)
        return _get_seconds_per_byte_product() * product_count
    # Each sequence of `a` makes a pass over `b`, whose cost grows with its length until tables take over.
    a = float(np.minimum(compute_buffer_lengths(odh, lengths_a) + 4**odh.k / 4, 400 * 4**odh.k).sum())
    b = float(compute_buffer_lengths(odh, lengths_b).sum())
    return float(
        matching.estimate_seconds_per_match(odh) * 1.6 * a * b / 4**odh.k + 1e-8 * (np.sum(lengths_a) + b)
    )
