"""The oriented pieces of reference sequence from which a haplotype's contigs are made."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from loopcast.core.edits import Edit
from loopcast.core.genome import Genome
from loopcast.core.sequences import reverse_complement
from loopcast.core.types import Codes, Ints


@dataclass(frozen=True, eq=False)
class Segment:
    """`[start, end)` of a reference chromosome, with small replacements applied.

    An *offset* counts bases from the segment's first base in its contig, after any reversal.

    Attributes
    ----------
    replacements : edits inside the interval, sorted and not overlapping
    is_reverse : whether the contig holds the reverse complement

    A structural insertion is a segment with `start == end` and one replacement that holds its bases.
    """

    chrom: str
    start: int
    end: int
    replacements: Sequence[Edit] = ()
    is_reverse: bool = False

    @property
    def is_inserted(self) -> bool:
        return self.start == self.end

    @cached_property
    def length(self) -> int:
        """The number of bases in the contig."""
        length_change = sum(len(edit.codes) - (edit.end - edit.start) for edit in self.replacements)
        return self.end - self.start + length_change

    @cached_property
    def _edit_bounds(self) -> tuple[Ints, Ints]:
        """Each replacement's start and end, as reference positions and as forward offsets; shapes (2, n + 1).

        Column 0 is an empty replacement at the segment's start, so every position follows some column.
        """
        rows = [(self.start, self.start, 0)]
        rows += [(edit.start, edit.end, len(edit.codes)) for edit in self.replacements]
        starts, ends, new_lengths = np.array(rows, np.int64).T
        offset_ends = ends - self.start + np.cumsum(new_lengths - (ends - starts))
        return np.stack([starts, ends]), np.stack([offset_ends - new_lengths, offset_ends])

    def is_continuation_of(self, previous: Segment) -> bool:
        """Whether this segment continues `previous` along the forward strand, perhaps after a deletion."""
        is_forward = not self.is_reverse and not previous.is_reverse
        return is_forward and self.chrom == previous.chrom and self.start >= previous.end

    def get_edited_intervals(self) -> tuple[Ints, Ints]:
        """Return the sorted reference starts and ends of the replacements, and of the two empty ends."""
        starts, ends = self._edit_bounds[0]
        return np.append(starts, self.end), np.append(ends, self.end)

    def find_unedited_offsets(self) -> tuple[Ints, Ints]:
        """Return the sorted start and end offsets of the stretches between the replacements."""
        edit_starts, edit_ends = self._edit_bounds[1]
        starts = edit_ends
        ends = np.append(edit_starts[1:], self.length)
        if self.is_reverse:
            return self.length - ends[::-1], self.length - starts[::-1]
        return starts, ends

    def lift_positions(self, positions: Ints) -> Ints:
        """Map reference bases in `[start, end)` to offsets. A deleted base maps to the base after it."""
        offsets = positions - self.start
        if self.replacements:
            offsets = np.minimum(_map_positions(positions, *self._edit_bounds), self.length - 1)
        return self.length - 1 - offsets if self.is_reverse else offsets

    def unlift_offsets(self, offsets: Ints) -> Ints:
        """Map offsets to reference bases. An inserted base maps to the reference base after it."""
        forward_offsets = self.length - 1 - offsets if self.is_reverse else offsets
        if not self.replacements:
            return forward_offsets + self.start
        reference_bounds, offset_bounds = self._edit_bounds
        return _map_positions(forward_offsets, offset_bounds, reference_bounds)

    def lift_intervals(self, starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
        """Clip reference intervals that overlap the segment to it, and map them to offsets."""
        first = self.lift_positions(np.maximum(starts, self.start))
        last = self.lift_positions(np.minimum(ends, self.end) - 1)
        return np.minimum(first, last), np.maximum(first, last) + 1

    def get_reference_span(self, start_offset: int, end_offset: int) -> tuple[int, int]:
        """Return a reference interval that holds every base that maps into `[start_offset, end_offset)`."""
        bounds = self.unlift_offsets(np.array([max(start_offset - 1, 0), min(end_offset, self.length - 1)]))
        return max(int(bounds.min()), self.start), min(int(bounds.max()) + 1, self.end)

    def read_codes(self, reference: Genome, start_offset: int, end_offset: int) -> Codes:
        """Return the bases of `[start_offset, end_offset)`, a non-empty interval inside the segment."""
        if self.is_reverse:
            forward = self._read_forward(reference, self.length - end_offset, self.length - start_offset)
            return reverse_complement(forward)
        return self._read_forward(reference, start_offset, end_offset)

    def _read_forward(self, reference: Genome, start_offset: int, end_offset: int) -> Codes:
        if not self.replacements:
            return reference.fetch(self.chrom, self.start + start_offset, self.start + end_offset)
        if self.is_inserted:
            return self.replacements[0].codes[start_offset:end_offset].copy()
        reference_bounds, offset_bounds = self._edit_bounds
        # Column `first - 1` is the last replacement that ends at or before start_offset.
        first = int(np.searchsorted(offset_bounds[1], start_offset, "right"))
        edits = self.replacements[first - 1 : int(np.searchsorted(offset_bounds[0], end_offset)) - 1]
        shift = int(reference_bounds[1, first - 1] - offset_bounds[1, first - 1])
        read_start = min(start_offset + shift, edits[0].start) if edits else start_offset + shift
        read_end = end_offset + shift + sum(edit.end - edit.start for edit in edits)
        codes = reference.fetch(self.chrom, read_start, read_end)
        pieces = []
        position = read_start
        for edit in edits:
            pieces += [codes[position - read_start : edit.start - read_start], edit.codes]
            position = edit.end
        pieces.append(codes[position - read_start :])
        skipped_count = start_offset + shift - read_start
        return np.concatenate(pieces)[skipped_count : skipped_count + end_offset - start_offset]


def _map_positions(positions: Ints, source_bounds: Ints, target_bounds: Ints) -> Ints:
    """Map bases across replacements. Inside a replacement, bases pair up from the left."""
    index = np.maximum(np.searchsorted(source_bounds[0], positions, "right") - 1, 0)
    source_starts, source_ends = source_bounds[:, index]
    target_starts, target_ends = target_bounds[:, index]
    inside = np.minimum(target_starts + positions - source_starts, target_ends)
    return np.asarray(np.where(positions >= source_ends, target_ends + positions - source_ends, inside))
