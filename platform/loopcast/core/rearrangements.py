"""Assembly of a haplotype's contigs, as lists of segments, from its variants."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from loopcast.core.edits import Breakend, Edit, Junction, Variant, get_breakpoints
from loopcast.core.segments import Segment
from loopcast.core.types import Codes, Mask

_MAX_HOMOLOGY = 100  # bp by which the two sides of one break may overlap


def find_compatible_variants(variants: Sequence[Variant]) -> Mask:
    """Choose variants that can all be applied to one haplotype.

    Junctions take priority over other structural variants, and those over small ones. Among overlapping
    variants of one rank, the leftmost is kept. A small variant may lie inside an inversion or duplication.

    Returns
    -------
    bool array, shape (len(variants),)
    """
    compatible = np.ones(len(variants), np.bool_)
    breakpoints: dict[str, list[int]] = defaultdict(list)
    deleted: dict[str, list[tuple[int, int]]] = defaultdict(list)
    edits = []
    for index, variant in enumerate(variants):
        if isinstance(variant, Junction):
            for chrom, position in get_breakpoints(variant):
                breakpoints[chrom].append(position)
        else:
            edits.append((variant.chrom, variant.start, variant.end, index, variant))
    edits.sort(key=lambda row: row[:4])
    for is_structural in (True, False):
        cuts = {chrom: sorted(positions) for chrom, positions in breakpoints.items()}
        previous: dict[str, tuple[int, int]] = {}
        for chrom, start, end, index, edit in edits:
            if edit.is_structural != is_structural:
                continue
            previous_start, previous_end = previous.get(chrom, (-1, -1))
            chrom_cuts = cuts.get(chrom, [])
            deletion_index = bisect_left(deleted[chrom], (end, 0)) - 1
            if (
                start < previous_end
                or (start, end) == (previous_start, previous_end)
                or bisect_right(chrom_cuts, start) < bisect_left(chrom_cuts, end)
                or (deletion_index >= 0 and start < deleted[chrom][deletion_index][1])
            ):
                compatible[index] = False
                continue
            previous[chrom] = (start, end)
            if is_structural:
                breakpoints[chrom] += [start, end]
                if edit.kind == "replacement":
                    deleted[chrom].append((start, end))
    return compatible


def assemble_contigs(lengths: Mapping[str, int], variants: Sequence[Variant]) -> list[list[Segment]]:
    """Apply compatible `variants` together, and return the contigs that replace their chromosomes.

    Without a junction, each edited chromosome gives one contig. Junctions give derivative chromosomes, and
    any piece that they leave unjoined is a contig of its own.

    Parameters
    ----------
    lengths : the reference chromosomes' lengths in bp
    """
    junctions = [variant for variant in variants if isinstance(variant, Junction)]
    edits_by_chrom: dict[str, list[Edit]] = defaultdict(list)
    for edit in variants:
        if isinstance(edit, Edit):
            edits_by_chrom[edit.chrom].append(edit)
    for edits in edits_by_chrom.values():
        edits.sort(key=lambda edit: (edit.start, edit.end))
    paths = _trace_junctions(lengths, junctions)
    joined_pieces = [piece for path in paths for piece in path if not piece.is_inserted]
    for chrom in dict.fromkeys([*edits_by_chrom, *(piece.chrom for piece in joined_pieces)]):
        position = 0
        spans = sorted((piece.start, piece.end) for piece in joined_pieces if piece.chrom == chrom)
        for start, end in [*spans, (lengths[chrom], lengths[chrom])]:
            if start > position:
                paths.append([Segment(chrom, position, start)])
            position = max(position, end)
    contigs = []
    for path in paths:
        segments = [segment for piece in path for segment in _apply_edits(piece, edits_by_chrom[piece.chrom])]
        contigs.append([segment for segment in segments if segment.length])
    return [segments for segments in contigs if segments]


def _make_insertion(chrom: str, position: int, codes: Codes) -> Segment:
    return Segment(chrom, position, position, [Edit("replacement", chrom, position, position, codes)])


def _reverse_segments(segments: Sequence[Segment]) -> list[Segment]:
    return [replace(segment, is_reverse=not segment.is_reverse) for segment in reversed(segments)]


def _select_edits(edits: Sequence[Edit], start: int, end: int) -> list[Edit]:
    """The sorted `edits` inside `[start, end)`. An insertion belongs to the base on its left."""
    first = bisect_left(edits, start, key=lambda edit: edit.start)
    last = bisect_right(edits, end, key=lambda edit: edit.start)
    return [edit for edit in edits[first:last] if edit.end <= end and (edit.end > start or start == 0)]


def _apply_edits(piece: Segment, chrom_edits: Sequence[Edit]) -> list[Segment]:
    """Split an unedited piece at its structural edits, and attach the small ones."""
    if piece.is_inserted:
        return [piece]
    edits = _select_edits(chrom_edits, piece.start, piece.end)
    small_edits = [edit for edit in edits if not edit.is_structural]

    def make_segment(start: int, end: int, is_reverse: bool = False) -> Segment:
        replacements = _select_edits(small_edits, start, end) if start < end else []
        return Segment(piece.chrom, start, end, replacements, is_reverse)

    segments = []
    position = piece.start
    for edit in edits:
        if not edit.is_structural:
            continue
        kept_end = edit.end if edit.kind == "duplication" else edit.start
        segments += [make_segment(position, kept_end), _make_insertion(piece.chrom, kept_end, edit.codes)]
        if edit.kind == "inversion":
            segments.append(make_segment(edit.start, edit.end, is_reverse=True))
        position = edit.start if edit.kind == "duplication" else edit.end
    segments.append(make_segment(position, piece.end))
    return _reverse_segments(segments) if piece.is_reverse else segments


def _trace_junctions(lengths: Mapping[str, int], junctions: Sequence[Junction]) -> list[list[Segment]]:
    """Chain junctions into derivative chromosomes, using each once."""
    unused = list(junctions)
    paths = []
    while unused:
        junction = unused.pop(0)
        inserted = _make_insertion(junction.first.chrom, junction.first.position, junction.codes)
        before = _follow_breakend(lengths, junction.first, unused)
        after = _follow_breakend(lengths, junction.second, unused)
        path = [piece for piece in [*_reverse_segments(before), inserted, *after] if piece.length]
        reverse_length = sum(piece.length for piece in path if piece.is_reverse)
        is_mostly_reverse = 2 * reverse_length > sum(piece.length for piece in path)
        paths.append(_reverse_segments(path) if is_mostly_reverse else path)
    return paths


def _follow_breakend(lengths: Mapping[str, int], breakend: Breakend, unused: list[Junction]) -> list[Segment]:
    """Walk away from a junction to a chromosome end, through the `unused` junctions, which are removed."""
    pieces = []
    while True:
        direction = -1 if breakend.keeps_left else 1
        exits = []
        for index, junction in enumerate(unused):
            for side, other in enumerate(junction[:2]):
                assert isinstance(other, Breakend)
                distance = direction * (other.position - breakend.position)
                faces_walk = other.chrom == breakend.chrom and other.keeps_left != breakend.keeps_left
                if faces_walk and distance > _MAX_HOMOLOGY:
                    exits.append((distance, index, side))
        if exits:
            stop = breakend.position + direction * min(exits)[0]
        else:
            stop = 0 if breakend.keeps_left else lengths[breakend.chrom]
        start, end = sorted((breakend.position, stop))
        pieces.append(Segment(breakend.chrom, start, end, is_reverse=breakend.keeps_left))
        if not exits:
            return pieces
        _, index, side = min(exits)
        junction = unused.pop(index)
        inserted = _make_insertion(junction.first.chrom, junction.first.position, junction.codes)
        pieces.append(replace(inserted, is_reverse=side == 1))
        breakend = junction.first if side == 1 else junction.second
