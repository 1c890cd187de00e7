"""Signal tracks on a haplotype: intervals move with the sequence, and peaks follow their motifs."""

from collections.abc import Sequence

import numpy as np

from loopcast.core.haplotypes import Contig, HaplotypeData, HaplotypeGenome
from loopcast.core.reference import ReferenceData
from loopcast.core.segments import Segment
from loopcast.core.tracks import SignalTrack, TrackIntervals
from loopcast.core.types import Floats, Ints
from loopcast.motifs.site_changes import MOTIF_RADIUS, compute_peak_factors, compute_peak_occupancies
from loopcast.motifs.sites import PEAK_RADIUS, SiteModel

_MAX_NARROW_PEAK_WIDTH = 2_000  # bp; a narrower peak disappears whole with its summit


def lift_reference(
    reference: ReferenceData, genome: HaplotypeGenome, site_models: Sequence[SiteModel]
) -> HaplotypeData:
    """Return `genome` with the tracks of `reference` lifted to it. `site_models` scale the edited peaks."""
    tracks = {name: LiftedTrack(track, genome, site_models) for name, track in reference.tracks.items()}
    return HaplotypeData(genome, tracks, source=reference)


class LiftedTrack(SignalTrack):
    """A reference track on the contigs of `genome`, with the reference's scale.

    A peak goes wherever its summit does, and signal is clipped at junctions. Inserted bases have no signal.
    """

    def __init__(
        self, source: SignalTrack, genome: HaplotypeGenome, site_models: Sequence[SiteModel]
    ) -> None:
        self.name = source.name
        self._source = source
        self._genome = genome
        self._site_models = site_models
        self._peak_factors: dict[Segment, TrackIntervals] = {}

    def read_peaks(self, chrom: str, start: int, end: int) -> TrackIntervals:
        peaks = self._lift_intervals(chrom, start, end, are_peaks=True)
        peaks = peaks.take((peaks.summits >= start) & (peaks.summits < end))
        return peaks.take(np.argsort(peaks.summits, kind="stable"))

    def read_signal(self, chrom: str, start: int, end: int) -> TrackIntervals:
        signal = self._lift_intervals(chrom, start, end, are_peaks=False)
        return signal.take((signal.ends > start) & (signal.starts < end))

    def _lift_intervals(self, chrom: str, start: int, end: int, *, are_peaks: bool) -> TrackIntervals:
        contig = self._genome.contigs[chrom]
        read_intervals = self._source.read_peaks if are_peaks else self._source.read_signal
        parts = [TrackIntervals.create_empty()]
        for segment, position, start_offset, end_offset in contig.iter_segments(start, end):
            if segment.is_inserted:
                continue
            intervals = read_intervals(segment.chrom, *segment.get_reference_span(start_offset, end_offset))
            if not len(intervals.values):
                continue
            if segment not in self._peak_factors:
                self._peak_factors[segment] = self._compute_peak_factors(contig, segment, position)
            values = intervals.values.copy()
            for peak_start, peak_end, summit, factor in zip(*self._peak_factors[segment], strict=True):
                in_peak = (intervals.summits >= peak_start) & (intervals.summits < peak_end)
                values[intervals.summits == summit if are_peaks else in_peak] *= factor
            starts, ends = segment.lift_intervals(intervals.starts, intervals.ends)
            summits = segment.lift_positions(np.clip(intervals.summits, segment.start, segment.end - 1))
            parts.append(TrackIntervals(position + starts, position + ends, position + summits, values))
        return TrackIntervals._make(np.concatenate(columns) for columns in zip(*parts, strict=True))

    def _compute_peak_factors(self, contig: Contig, segment: Segment, position: int) -> TrackIntervals:
        """The reference peaks whose signal in `segment` is scaled, with the factors as values."""
        edit_starts, edit_ends = segment.get_edited_intervals()
        parts = [self._find_deleted_peaks(contig, segment)]
        peaks = self._source.read_peaks(segment.chrom, segment.start, segment.end)
        radius = PEAK_RADIUS + MOTIF_RADIUS
        is_edited = np.searchsorted(edit_starts, peaks.summits + radius, "right") > np.searchsorted(
            edit_ends, peaks.summits - radius
        )
        if self._site_models and is_edited.any():
            peaks = peaks.take(is_edited)
            lifted_summits = position + segment.lift_positions(peaks.summits)
            parts.append(
                peaks._replace(values=self._compare_occupancies(segment, peaks, contig, lifted_summits))
            )
        return TrackIntervals._make(np.concatenate(columns) for columns in zip(*parts, strict=True))

    def _compare_occupancies(
        self, segment: Segment, peaks: TrackIntervals, contig: Contig, lifted_summits: Ints
    ) -> Floats:
        before = compute_peak_occupancies(
            self._site_models, self._genome.reference, segment.chrom, peaks.summits
        )
        after = compute_peak_occupancies(self._site_models, self._genome, contig.name, lifted_summits)
        return compute_peak_factors(before, after)

    def _find_deleted_peaks(self, contig: Contig, segment: Segment) -> TrackIntervals:
        """Narrow peaks that reach into `segment` from a summit that `contig` lacks, with factor 0."""
        parts = [
            self._source.read_peaks(segment.chrom, segment.start - _MAX_NARROW_PEAK_WIDTH, segment.start),
            self._source.read_peaks(segment.chrom, segment.end, segment.end + _MAX_NARROW_PEAK_WIDTH),
        ]
        peaks = TrackIntervals._make(np.concatenate(columns) for columns in zip(*parts, strict=True))
        is_deleted = peaks.ends - peaks.starts <= _MAX_NARROW_PEAK_WIDTH
        if is_deleted.any():
            is_deleted[contig.lift_positions(segment.chrom, peaks.summits)[0]] = False
        return peaks.take(is_deleted)._replace(values=np.zeros(is_deleted.sum(), np.float32))
