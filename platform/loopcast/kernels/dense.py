"""Dense counts, for K <= 3.

Features are ordered (left k-mer, distance, right k-mer). A count is split into its low seven bits, which
byte products handle exactly, and an excess that only repeats and long sequences have. A block holds:

- `low`: uint8, shape (panels, features / 4, 16, 4). A panel interleaves 16 sequences, four features
  at a time, so that one vector holds the same four features of all 16.
- `excess`: int64, shape (3, m): the feature, row and amount of each excess, sorted by feature.
- `squares`: int64, shape (n,), each histogram's squared norm.

A right k-mer is one bit of a 64-bit word, so a vector holds the k-mers at eight distances from one
position. Carry-save addition of those vectors over the positions of one left k-mer counts 512 features
at once.
"""

from collections.abc import Iterator

import numpy as np

from loopcast.core.jit import jit
from loopcast.core.sequences import Sequences
from loopcast.core.types import Array, Ints
from loopcast.kernels import simd
from loopcast.kernels.kmer_buffer import KmerBuffer
from loopcast.kernels.params import OdhParams
from loopcast.kernels.simd import LANES

MAX_DENSE_K = 3
_CARRY = 128
_GROUP_SIZE = 8  # distances in a vector, and positions added in one step
_MAX_SHORT_LENGTH = 6_000  # positions; longer sequences keep their own bits in cache instead
_PREFETCH_DISTANCE = 256  # words of a panel
_SHORT_LEFT_KMER_COUNT = 8  # left k-mers in one pass over short sequences


def get_feature_count(odh: OdhParams) -> int:
    """Get the length of a histogram: `(distance + 1) * 16**k`."""
    return int((odh.distance + 1) * 16**odh.k)


@jit()
def _index_kmers(kmers: Array, kmer_count: int, bits: Array, positions: Array, edges: Ints) -> None:
    """Fill `bits` with each position's k-mer bit, and `positions[edges[a]:edges[a + 1]]` for each k-mer a.

    Each list is padded to a multiple of _GROUP_SIZE with a position past the end, where no bit is set.
    """
    cursors = np.zeros(kmer_count + 1, np.uint32)
    for i in range(len(kmers)):
        bits[i] = np.int64(kmers[i] < kmer_count) << (8 * (kmers[i] & 7) + (kmers[i] >> 3 & 7))
    for i in range(len(kmers), len(bits)):
        bits[i] = 0
    for kmer in kmers:
        cursors[kmer] += 1
    for kmer in range(kmer_count):
        edges[kmer + 1] = edges[kmer] + (cursors[kmer] + _GROUP_SIZE - 1) // _GROUP_SIZE * _GROUP_SIZE
        for i in range(edges[kmer] + cursors[kmer], edges[kmer + 1]):
            positions[i] = len(kmers)
        cursors[kmer] = edges[kmer]
    cursors[kmer_count] = edges[kmer_count]
    for i in range(len(kmers)):
        positions[cursors[kmers[i]]] = i
        cursors[kmers[i]] += 1


@jit()
def _count_following_kmers(
    bits: Array, positions: Array, depth: int, out: Array, carries: Array, spill: Array
) -> bool:
    """Count the k-mers that follow `positions`, and return whether any count overflowed seven bits.

    `out` receives the low bits, with shape (distance / 8, right k-mer / 8 < depth, distance % 8,
    right k-mer % 8). The overflow is added to `carries[distance, right k-mer]`. `spill` is scratch memory of
    `len(positions)` words. The upper four bits have their own loop, as AVX2 has too few registers for seven.
    """
    carried = False
    step_count = len(positions) // _GROUP_SIZE
    for group in range(len(carries) // _GROUP_SIZE):
        d = group * _GROUP_SIZE
        ones = twos = fours = eights = sixteens = thirty_twos = sixty_fours = simd.zeros()
        for step in range(step_count):
            i = step * _GROUP_SIZE
            a, ones = simd.add_bits(
                simd.load(bits, positions[i] + d), simd.load(bits, positions[i + 1] + d), ones
            )
            b, ones = simd.add_bits(
                simd.load(bits, positions[i + 2] + d), simd.load(bits, positions[i + 3] + d), ones
            )
            first, twos = simd.add_bits(a, b, twos)
            a, ones = simd.add_bits(
                simd.load(bits, positions[i + 4] + d), simd.load(bits, positions[i + 5] + d), ones
            )
            b, ones = simd.add_bits(
                simd.load(bits, positions[i + 6] + d), simd.load(bits, positions[i + 7] + d), ones
            )
            second, twos = simd.add_bits(a, b, twos)
            carry, fours = simd.add_bits(first, second, fours)
            simd.store(spill, i, carry)
        for step in range(step_count):
            carry = simd.load(spill, step * _GROUP_SIZE)
            carry, eights = carry & eights, carry ^ eights
            carry, sixteens = carry & sixteens, carry ^ sixteens
            carry, thirty_twos = carry & thirty_twos, carry ^ thirty_twos
            carry, sixty_fours = carry & sixty_fours, carry ^ sixty_fours
            if simd.has_any_bit(carry):
                carried = True
                simd.store(spill, 0, carry)
                for lane in range(_GROUP_SIZE):
                    word = spill[lane]
                    while word:
                        bit = simd.count_trailing_zeros(word)
                        carries[d + lane, 8 * (bit & 7) + (bit >> 3)] += _CARRY
                        word &= word - 1
        planes = (ones, twos, fours, eights, sixteens, thirty_twos, sixty_fours, simd.zeros())
        counts = simd.convert_planes_to_bytes(planes)
        for r in range(8):
            if r < depth:
                simd.store(out, (group * depth + r) * 64, counts[r])
    return carried


@jit()
def _count_row(
    bits: Array,
    positions: Array,
    edges: Ints,
    kmer_count: int,
    span: int,
    out: Array,
    carries: Array,
    excess: Array,
) -> int:
    """Count each left k-mer into `out`, write (feature, _, amount) to `excess`, and return how many."""
    depth = (kmer_count + 7) // 8
    excess_count = 0
    spill = np.empty(len(positions), np.int64)
    for left in range(len(edges) - 1):
        part = out[left * len(carries) * depth * 8 :]
        if _count_following_kmers(
            bits, positions[edges[left] : edges[left + 1]], depth, part, carries, spill
        ):
            for d in range(len(carries)):
                total = 0
                for right in range(kmer_count):
                    total += carries[d, right]
                for right in range(kmer_count if total else 0):
                    if carries[d, right] and d < span:
                        excess[excess_count, 0] = (left * span + d) * kmer_count + right
                        excess[excess_count, 2] = carries[d, right]
                        excess_count += 1
                    carries[d, right] = 0
    return excess_count


@jit()
def _interleave_rows(
    rows: Array, left_count: int, kmer_count: int, span: int, panel: Array, squares: Ints
) -> None:
    """Transpose 16 rows of counts into `panel`, and add their squared norms to `squares`."""
    depth = (kmer_count + 7) // 8
    words = kmer_count // 4
    groups = (span + _GROUP_SIZE - 1) // _GROUP_SIZE
    positions = np.zeros(LANES, np.int64)
    for left in range(left_count):
        for group in range(groups):
            # A word that is only padding goes to offset 0, which is written last.
            for word in range(LANES):
                is_data = group * _GROUP_SIZE + word // 2 < span and word % 2 < words
                positions[word] = (word // 2 * words + word % 2) * 64 if is_data else 0
            first_word = (left * span + group * _GROUP_SIZE) * words
            for r in range(depth):
                for word in range(LANES):
                    simd.prefetch(panel, (first_word + LANES * r + word + _PREFETCH_DISTANCE) * 64)
                source = ((left * groups + group) * depth + r) * 64
                simd.transpose_words(rows, source, rows.shape[1], panel, positions, (first_word + 2 * r) * 64)
        total = simd.zeros()
        for word in range(left * span * words, (left + 1) * span * words):
            counts = simd.load(panel, word * 64)
            total = simd.dot_bytes(total, counts, counts)
        simd.add_widened(squares, 0, 0, (total,))


@jit()
def _count_panel(
    kmers: Array,
    bounds: Ints,
    lefts: Ints,
    kmer_count: int,
    span: int,
    rows: Array,
    panel: Array,
    squares: Ints,
) -> Array:
    """Fill `panel` in one pass per interval of `lefts`, and return (feature, row, amount) excess rows."""
    row_count = len(bounds) - 1
    max_length = 0
    for row in range(row_count):
        max_length = max(max_length, bounds[row + 1] - bounds[row])
    padded = -(-span // _GROUP_SIZE) * _GROUP_SIZE
    indexed_row_count = row_count if len(lefts) > 2 else 1  # rows whose index is held at once
    bits = np.empty((indexed_row_count, max_length + padded), np.int64)
    positions = np.empty((indexed_row_count, max_length + _GROUP_SIZE * kmer_count), np.uint32)
    edges = np.zeros((indexed_row_count, kmer_count + 1), np.int64)
    carries = np.zeros((padded, kmer_count), np.int64)
    excess = np.empty((min(bounds[-1] * span // _CARRY, panel.size), 3), np.int64)
    excess_count = 0
    rows[row_count:] = 0
    for step in range(len(lefts) - 1):
        first = lefts[step]
        stop = lefts[step + 1]
        feature_offset = (first - lefts[0]) * span * kmer_count
        for row in range(row_count):
            row_kmers = kmers[bounds[row] : bounds[row + 1]]
            slot = row % indexed_row_count
            if step == 0:
                _index_kmers(
                    row_kmers, kmer_count, bits[slot, : len(row_kmers) + padded], positions[slot], edges[slot]
                )
            kmer_offsets = edges[slot, first : stop + 1]
            new_excess = excess[excess_count:]
            new_count = _count_row(
                bits[slot], positions[slot], kmer_offsets, kmer_count, span, rows[row], carries, new_excess
            )
            for entry in range(new_count):
                new_excess[entry, 0] += feature_offset
                new_excess[entry, 1] = row
            excess_count += new_count
        _interleave_rows(rows, stop - first, kmer_count, span, panel[feature_offset // 4 :], squares)
    return excess[:excess_count].copy()


class DenseEncoder:
    """Encodes dense blocks, reusing scratch memory between calls. It is not thread-safe.

    With `lefts`, only the features of those left k-mers are counted, and they are numbered from 0.
    """

    def __init__(self, odh: OdhParams, lefts: range | None = None) -> None:
        self.odh = odh
        self.size = int(4**odh.k)
        self.span = int(odh.distance + 1)
        self.lefts = range(self.size) if lefts is None else lefts
        self.features = len(self.lefts) * self.span * self.size
        padded = -(-self.span // _GROUP_SIZE) * _GROUP_SIZE
        # One more cache line keeps the 16 rows out of each other's cache sets.
        row_bytes = len(self.lefts) * padded * max(self.size, 8) + 64
        self._rows = simd.allocate_aligned(LANES * row_bytes).reshape(LANES, row_bytes)

    def encode(self, sequences: Sequences, memory: Array | None = None) -> dict[str, Array]:
        """Encode one block. If the uint8 array `memory` is given, the block's `low` is a view of it."""
        row_count = len(sequences)
        panels = -(-row_count // LANES)
        byte_count = panels * LANES * self.features
        low = simd.allocate_aligned(byte_count) if memory is None else memory[:byte_count]
        low = low.reshape(panels, self.features // 4, LANES, 4)
        squares = np.zeros(panels * LANES, np.int64)
        excess_parts = [np.empty((3, 0), np.int64)]
        for panel in range(panels):
            rows = slice(panel * LANES, (panel + 1) * LANES)
            buffer = KmerBuffer(sequences.take(rows), self.odh)
            excess_parts.append(
                (self._encode_panel(buffer, low[panel], squares[rows]) + np.array([0, rows.start, 0])).T
            )
        excess = np.concatenate(excess_parts, axis=1)
        feature, row, amount = excess = np.take(excess, np.argsort(excess[0], kind="stable"), axis=1)
        low_counts = low[row // LANES, feature // 4, row % LANES, feature % 4].astype(np.int64)
        np.add.at(squares, row, amount * (amount + 2 * low_counts))
        return {"low": low, "excess": excess, "squares": squares[:row_count]}

    def _encode_panel(self, buffer: KmerBuffer, panel: Array, squares: Ints) -> Array:
        """Short sequences are counted a few left k-mers at a time, so that their counts stay in cache."""
        step = _SHORT_LEFT_KMER_COUNT if np.diff(buffer.bounds).max() < _MAX_SHORT_LENGTH else len(self.lefts)
        lefts = np.array([*self.lefts[::step], self.lefts.stop])
        return _count_panel(
            buffer.kmers, buffer.bounds, lefts, self.size, self.span, self._rows, panel, squares
        )


def iter_transient_blocks(sequences: Sequences, odh: OdhParams) -> Iterator[dict[str, Array]]:
    """Yield blocks of one panel each. They share memory, so each is valid only until the next is yielded."""
    encoder = DenseEncoder(odh)
    memory = simd.allocate_aligned(LANES * encoder.features)
    for start in range(0, len(sequences), LANES):
        yield encoder.encode(sequences.take(slice(start, start + LANES)), memory)


def unpack_low_counts(low: Array, start: int, stop: int) -> Array:
    """Extract features `start:stop` (multiples of 4) of `low`; uint8, shape (padded rows, stop - start)."""
    words = low.view(np.uint32)[:, start // 4 : stop // 4, :, 0].transpose(0, 2, 1)
    return np.ascontiguousarray(words).reshape(len(low) * LANES, words.shape[2]).view(np.uint8)
