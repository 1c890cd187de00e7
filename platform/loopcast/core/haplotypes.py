"""A variant as another genome: contigs spliced from the reference, with coordinates mapped both ways."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from loopcast.core.edits import Variant
from loopcast.core.genome import Genome
from loopcast.core.intervals import REGION_COLUMNS
from loopcast.core.rearrangements import assemble_contigs
from loopcast.core.reference import ReferenceData
from loopcast.core.regions import Region
from loopcast.core.segments import Segment
from loopcast.core.types import Array, Codes, Ints

_MIN_COPY_LENGTH = 10_000  # bp; a shorter stretch is quicker to scan again than to look up


class CopiedInterval(NamedTuple):
    """`[start, end)` of a contig, which equals `reference_region` or its reverse complement."""

    start: int
    end: int
    reference_region: Region
    is_reverse: bool

    def lift_positions(self, positions: Ints) -> Ints:
        """Map reference bases to contig positions."""
        if self.is_reverse:
            return self.start + self.reference_region.end - 1 - positions
        return self.start + positions - self.reference_region.start


class Contig:
    """Segments end to end. `offsets[i]` is the contig position of segment i, and the last is the length."""

    def __init__(self, name: str, segments: Sequence[Segment]) -> None:
        self.name = name
        self.segments = segments
        self.offsets = [0, *accumulate(segment.length for segment in segments)]

    @property
    def length(self) -> int:
        return self.offsets[-1]

    def iter_segments(self, start: int, end: int) -> Iterator[tuple[Segment, int, int, int]]:
        """Yield each segment under `[start, end)`, its contig position, and the covered offsets in it."""
        first = max(bisect_right(self.offsets, start) - 1, 0)
        for index in range(first, min(bisect_left(self.offsets, end), len(self.segments))):
            segment = self.segments[index]
            position = self.offsets[index]
            yield segment, position, max(start - position, 0), min(end - position, segment.length)

    def list_edit_positions(self) -> Ints:
        """Return the sorted contig positions of the junctions and of the small replacements."""
        positions: list[Ints] = [np.array(self.offsets[1:-1], np.int64)]
        for segment, position in zip(self.segments, self.offsets, strict=False):
            positions.append(position + segment.find_unedited_offsets()[0][1:])
        return np.unique(np.minimum(np.concatenate(positions), self.length - 1))

    def partition(
        self, start: int, end: int, context_length: int
    ) -> tuple[list[CopiedInterval], list[tuple[int, int]]]:
        """Split `[start, end)` for a computation that reads `context_length` bp on each side of a position.

        Returns
        -------
        The intervals whose results can be copied from the reference, and the intervals between them.
        """
        copies = []
        for segment, position, start_offset, end_offset in self.iter_segments(start, end):
            starts, ends = segment.find_unedited_offsets()
            starts = np.maximum(starts + context_length, start_offset)
            ends = np.minimum(ends - context_length, end_offset)
            for index in np.flatnonzero(ends - starts >= _MIN_COPY_LENGTH):
                first, last = sorted(
                    segment.unlift_offsets(np.array([starts[index], ends[index] - 1])).tolist()
                )
                bounds = (position + int(starts[index]), position + int(ends[index]))
                copies.append(
                    CopiedInterval(*bounds, Region(segment.chrom, first, last + 1), segment.is_reverse)
                )
        gaps = zip(
            [start, *(copy.end for copy in copies)], [*(copy.start for copy in copies), end], strict=True
        )
        return copies, [(gap_start, gap_end) for gap_start, gap_end in gaps if gap_start < gap_end]

    def lift_positions(self, chrom: str, positions: Ints) -> tuple[Ints, Ints]:
        """Find every copy of some reference bases.

        Returns
        -------
        For each copy, its index in `positions` and its contig position. A base that a structural variant
        deleted has no copy, and a duplicated base has two.
        """
        indices = [np.empty(0, np.int64)]
        lifted: list[Ints] = [np.empty(0, np.int64)]
        for segment, position in zip(self.segments, self.offsets, strict=False):
            if segment.chrom == chrom:
                indices.append(np.flatnonzero((positions >= segment.start) & (positions < segment.end)))
                lifted.append(position + segment.lift_positions(positions[indices[-1]]))
        return np.concatenate(indices), np.concatenate(lifted)

    def lift_windows(self, chroms: Array, centres: Ints, width: int) -> tuple[Ints, Ints]:
        """As `lift_positions`, for the centres of windows of `width` bp, and sorted by index.

        A window whose centre is deleted moves to the junction, unless over half of it is deleted too.
        """
        indices = [np.empty(0, np.int64)]
        lifted: list[Ints] = [np.empty(0, np.int64)]
        previous: Segment | None = None
        for segment, position in zip(self.segments, self.offsets, strict=False):
            if segment.is_inserted:
                continue
            start = segment.start
            if (
                previous is not None
                and segment.is_continuation_of(previous)
                and start - previous.end <= width // 2
            ):
                start = previous.end
            indices.append(
                np.flatnonzero((centres >= start) & (centres < segment.end) & (chroms == segment.chrom))
            )
            lifted.append(position + segment.lift_positions(np.maximum(centres[indices[-1]], segment.start)))
            previous = segment
        order = np.argsort(np.concatenate(indices), kind="stable")
        return np.concatenate(indices)[order], np.concatenate(lifted)[order]

    def unlift_positions(self, positions: Ints) -> tuple[Ints, Ints]:
        """Return the index in `segments` and the reference position of each contig position in the contig.

        An inserted base maps to its point of insertion.
        """
        segment_indices = np.searchsorted(self.offsets[1:-1], positions, "right")
        reference_positions = np.empty(len(positions), np.int64)
        for index in np.unique(segment_indices).tolist():
            inside = segment_indices == index
            offsets = positions[inside] - self.offsets[index]
            reference_positions[inside] = self.segments[index].unlift_offsets(offsets)
        return segment_indices, reference_positions


class HaplotypeGenome(Genome):
    """The contigs that replace the edited chromosomes of `reference`. Other chromosomes are not included."""

    def __init__(self, reference: Genome, contigs: Sequence[Contig]) -> None:
        self.reference = reference
        self.contigs: Mapping[str, Contig] = {contig.name: contig for contig in contigs}
        self.name = f"a haplotype of {reference.name}"
        self.lengths = {contig.name: contig.length for contig in contigs}

    @classmethod
    def from_variants(cls, reference: Genome, variants: Sequence[Variant], suffix: str = "") -> Self:
        """Apply compatible `variants` together (see `find_compatible_variants`).

        A contig is named after the chromosome of its first segment, then `suffix`, then a prime for each
        earlier contig of that name.
        """
        contigs: dict[str, Contig] = {}
        for segments in assemble_contigs(reference.lengths, variants):
            name = segments[0].chrom + suffix
            while name in contigs:
                name += "'"
            contigs[name] = Contig(name, segments)
        return cls(reference, list(contigs.values()))

    def read_codes(self, chrom: str, start: int, end: int) -> Codes:
        pieces = [
            segment.read_codes(self.reference, start_offset, end_offset)
            for segment, _, start_offset, end_offset in self.contigs[chrom].iter_segments(start, end)
        ]
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)

    def lift_regions(self, regions: pd.DataFrame) -> pd.DataFrame:
        """Map reference regions on the edited chromosomes to the contigs.

        Parameters
        ----------
        regions : DataFrame of chrom, start, end

        Returns
        -------
        DataFrame with a row for each piece of each region, sorted by `row`, the position in `regions`.
        `chrom, start, end` are on a contig, `strand` is 1 or -1, and `reference_start, reference_end` bound
        the part of the region that the piece holds. `status` is `kept` for a whole copy, `split` for a part,
        and `deleted` for the single row, with -1 as coordinates, of a region that has no piece.
        """
        chroms, starts, ends = (regions[column].to_numpy() for column in REGION_COLUMNS)
        contig_names: list[str] = []
        pieces = [np.empty((6, 0), np.int64)]
        for contig in self.contigs.values():
            for segment, position in zip(contig.segments, contig.offsets, strict=False):
                kept_starts = np.maximum(starts, segment.start)
                kept_ends = np.minimum(ends, segment.end)
                rows = np.flatnonzero((kept_starts < kept_ends) & (chroms == segment.chrom))
                lifted = position + np.stack(segment.lift_intervals(starts[rows], ends[rows]))
                strands = np.full(len(rows), -1 if segment.is_reverse else 1)
                pieces.append(np.vstack([rows, lifted, strands, kept_starts[rows], kept_ends[rows]]))
                contig_names += [contig.name] * len(rows)
        columns = ["row", "start", "end", "strand", "reference_start", "reference_end"]
        table = pd.DataFrame(np.hstack(pieces).T, columns=columns)
        table.insert(1, "chrom", pd.array(contig_names, "str"))
        is_whole = table["reference_end"] - table["reference_start"] == (ends - starts)[table["row"]]
        table["status"] = np.where(is_whole, "kept", "split")
        deleted_rows = np.setdiff1d(np.arange(len(regions)), table["row"])
        deleted = pd.DataFrame(dict.fromkeys(columns, -1) | {"row": deleted_rows, "status": "deleted"})
        return pd.concat([table, deleted]).sort_values("row", kind="stable", ignore_index=True)


@dataclass(frozen=True, eq=False)
class HaplotypeData(ReferenceData):
    """A `HaplotypeGenome` with lifted tracks, and the `source` whose cached results it may copy."""

    genome: HaplotypeGenome
    source: ReferenceData = field(kw_only=True)
