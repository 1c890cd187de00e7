"""The site model that maps, loops and variant effects share: oriented sites, and how likely each is occupied.

A site is a motif hit, or a peak without one. It depends only on the sequence and the peaks within
`SITE_CONTEXT` bp, so sites can be recomputed near an edit. Reverse-complementing the input mirrors them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np

from loopcast.core.genome import Genome
from loopcast.core.haplotypes import HaplotypeData
from loopcast.core.intervals import expand_ranges
from loopcast.core.motif import Motif
from loopcast.core.odds import sigmoid
from loopcast.core.reference import ReferenceData
from loopcast.core.state import State
from loopcast.core.tracks import TrackIntervals
from loopcast.core.types import Codes, Floats, Ints, Mask
from loopcast.motifs.matrix import compute_score_threshold
from loopcast.motifs.scan import find_hits
from loopcast.motifs.site_features import FEATURE_RADIUS, compute_hit_features, get_weight_scales

if TYPE_CHECKING:
    from scipy.sparse import csr_array

SITE_CONTEXT = 1_000  # bp
PEAK_RADIUS = 60  # bp from a summit within which a hit or a stronger summit takes the peak
NO_MOTIF_LOG_ODDS = -10.0
_SITE_P_VALUE = 2e-4  # of a hit that is a site by itself, for each position and strand
_PEAK_P_VALUE = 2e-3  # of a hit that orients a peak
_PRIOR_SLOPE = 0.55  # log odds per bit of motif score, without training
_PRIOR_P_VALUE = 1e-6  # of the match that is occupied half of the time, without training
_TILE_LENGTH = 500_000


class Sites(NamedTuple):
    """Sites of one chromosome, in order of position.

    Attributes
    ----------
    positions : int64 array, shape (site_count,), the motif's central base or the peak's summit
    strands : int8 array, shape (site_count,), +1 forward, -1 reverse, 0 for a peak without a motif
    motif_scores : float32 array, shape (site_count,), in bits; 0 without a motif
    log_odds : float32 array, shape (site_count,), of occupancy, from sequence alone
    signals : float32 array, shape (site_count, track_count), the summed values of the peaks assigned to the
        site
    """

    positions: Ints
    strands: Ints
    motif_scores: Floats
    log_odds: Floats
    signals: Floats

    @property
    def occupancies(self) -> Floats:
        """The probability that each site is occupied, from sequence alone."""
        return sigmoid(self.log_odds)

    @classmethod
    def create_unoriented(cls, positions: Ints, track_count: int) -> Self:
        """Return sites without a motif or signal at `positions`."""
        count = len(positions)
        log_odds = np.full(count, NO_MOTIF_LOG_ODDS, np.float32)
        signals = np.zeros((count, track_count), np.float32)
        return cls(positions, np.zeros(count, np.int8), np.zeros(count, np.float32), log_odds, signals)

    @classmethod
    def concatenate(cls, parts: Sequence[Sites]) -> Self:
        """Join one or more collections, in the order given."""
        return cls._make(np.concatenate(columns) for columns in zip(*parts, strict=True))

    def take(self, rows: Ints | Mask | slice) -> Self:
        """Return the sites that `rows` selects."""
        columns: list[Any] = [column[rows] for column in self]
        return type(self)(*columns)

    def select(self, start: int, end: int) -> Self:
        """Return the sites whose position is in [start, end)."""
        return self.take(slice(*np.searchsorted(self.positions, (start, end))))


_tile_cache: WeakKeyDictionary[Genome, WeakKeyDictionary[SiteModel, dict[Any, Sites]]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class SiteModel:
    """A motif, and a logistic regression on the features of its hits (`site_features`).

    Attributes
    ----------
    motif : Motif, or None for a model whose sites are peaks alone
    weights : float64 array, shape (feature_count,)
    intercept : float
    peak_track_name : the track whose peaks the model was fitted to, if any
    """

    motif: Motif | None
    weights: Floats
    intercept: float
    peak_track_name: str | None = None

    @classmethod
    def from_motif(cls, motif: Motif | None) -> Self:
        """Return the untrained model, in which occupancy rises with the motif score alone."""
        if motif is None:
            return cls(None, np.zeros(0), 0.0)
        weights = np.zeros(len(get_weight_scales(motif.width)))
        weights[0] = _PRIOR_SLOPE
        return cls(motif, weights, -_PRIOR_SLOPE * compute_score_threshold(motif, _PRIOR_P_VALUE))

    def to_state(self) -> State:
        """Return the stored form, whose keys storage/format.md lists."""
        return {
            "motif_names": [self.motif.name] if self.motif else [],
            "motif_widths": [self.motif.width] if self.motif else [],
            "motif_probabilities": self.motif.probabilities if self.motif else np.empty((0, 4)),
            "weights": self.weights,
            "intercept": self.intercept,
            "peak_track": self.peak_track_name,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Restore a model from `to_state`."""
        motif = Motif(state["motif_names"][0], state["motif_probabilities"]) if state["motif_names"] else None
        return cls(
            motif, np.asarray(state["weights"], np.float64), float(state["intercept"]), state["peak_track"]
        )

    def find_sites(
        self, reference: ReferenceData, chrom: str, start: int, end: int, track_names: Sequence[str] = ()
    ) -> Sites:
        """Return the result of `compute_sites`, from tiles cached while the genome and the model exist."""
        genome = reference.require_genome()
        if isinstance(reference, HaplotypeData):
            return self._find_haplotype_sites(reference, chrom, start, end, track_names)
        tiles = _tile_cache.setdefault(genome, WeakKeyDictionary()).setdefault(self, {})
        tracks = tuple(reference.tracks[name] for name in track_names)
        parts = [Sites.create_unoriented(np.empty(0, np.int64), len(tracks))]
        length = genome.lengths[chrom]
        for tile_start in range(max(start, 0) // _TILE_LENGTH * _TILE_LENGTH, min(end, length), _TILE_LENGTH):
            key = (tracks, chrom, tile_start)
            if key not in tiles:
                tile_end = min(tile_start + _TILE_LENGTH, length)
                tiles[key] = self.compute_sites(reference, chrom, tile_start, tile_end, track_names)
            parts.append(tiles[key])
        return Sites.concatenate(parts).select(start, end)

    def _find_haplotype_sites(
        self, reference: HaplotypeData, chrom: str, start: int, end: int, track_names: Sequence[str]
    ) -> Sites:
        """Scan near the edits, and copy the other sites from the reference's tiles."""
        contig = reference.genome.contigs[chrom]
        copies, gaps = contig.partition(max(start, 0), min(end, contig.length), SITE_CONTEXT)
        parts = [Sites.create_unoriented(np.empty(0, np.int64), len(track_names))]
        parts += [self.compute_sites(reference, chrom, *gap, track_names) for gap in gaps]
        for copy in copies:
            sites = self.find_sites(reference.source, *copy.reference_region, track_names)
            strands = -sites.strands if copy.is_reverse else sites.strands
            parts.append(sites._replace(positions=copy.lift_positions(sites.positions), strands=strands))
        sites = Sites.concatenate(parts)
        return sites.take(np.argsort(sites.positions, kind="stable"))

    def compute_sites(
        self, reference: ReferenceData, chrom: str, start: int, end: int, track_names: Sequence[str] = ()
    ) -> Sites:
        """Find the sites whose position is in [start, end).

        Parameters
        ----------
        reference : the genome, and the tracks of `track_names`
        chrom, start, end : the region, 0-based and half-open
        track_names : the tracks whose peaks are assigned to sites, in the order of the columns of `signals`.
            A peak goes to the most occupied hit within `PEAK_RADIUS` bp of its summit. A peak without one
            goes to the summit of the strongest such peak, of any track, within that distance.
        """
        margin = 3 * PEAK_RADIUS
        peaks = [
            reference.tracks[name].read_peaks(chrom, start - margin, end + margin) for name in track_names
        ]
        summits = np.sort(np.concatenate([np.empty(0, np.int64), *(part.summits for part in peaks)]))
        if self.motif is None:
            hits = Sites.create_unoriented(summits[:0], 0)
        else:
            codes = reference.require_genome().fetch(chrom, start - SITE_CONTEXT, end + SITE_CONTEXT)
            hits = self.score_hits(codes, start - SITE_CONTEXT, summits)
        if not peaks:
            return hits.select(start, end)
        sites = _assign_peaks(hits, peaks).select(start, end)
        return sites.take((sites.motif_scores >= self._min_scores[0]) | sites.signals.any(axis=1))

    def score_hits(self, codes: Codes, offset: int = 0, summits: Ints | None = None) -> Sites:
        """Find and score the motif hits of a sequence. Of overlapping hits, the most occupied is kept.

        Parameters
        ----------
        codes : uint8 array; hits within `FEATURE_RADIUS` bp of its ends are left out
        offset : the position of `codes[0]`
        summits : sorted positions of peaks, near which weaker hits count too
        """
        assert self.motif is not None
        site_score, peak_score = self._min_scores
        has_peaks = summits is not None and len(summits) > 0
        hits = find_hits(codes, self.motif, peak_score if has_peaks else site_score)
        width = self.motif.width
        strands = (1 - 2 * hits.strand).astype(np.int8)
        centres = hits.start + np.where(strands > 0, width // 2, (width - 1) // 2)
        is_kept = hits.score >= site_score
        if summits is not None:
            is_kept[_find_neighbours(centres + offset, summits, PEAK_RADIUS)[0]] = True
        is_kept &= (centres >= FEATURE_RADIUS) & (centres < len(codes) - FEATURE_RADIUS)
        rows = np.flatnonzero(is_kept)
        rows = rows[np.argsort(centres[rows], kind="stable")]
        features = compute_hit_features(codes, centres[rows], strands[rows], hits.score[rows], width)
        log_odds = (features.multiply(self.weights) + self.intercept).astype(np.float32)
        signals = np.zeros((len(rows), 0), np.float32)
        sites = Sites(centres[rows] + offset, strands[rows], hits.score[rows], log_odds, signals)
        site_rows, neighbour_rows = _find_neighbours(sites.positions, sites.positions, width // 2)
        is_best = np.ones(len(rows), np.bool_)
        is_best[site_rows[log_odds[neighbour_rows] > log_odds[site_rows]]] = False
        return sites.take(is_best)

    def compute_features(self, genome: Genome, chrom: str, sites: Sites) -> csr_array:
        """Return the sparse matrix, shape (site_count, feature_count), that `weights` multiplies.

        For a site with a motif, `log_odds = features @ weights + intercept`. Other sites have rows of zeros.
        """
        from scipy.sparse import csr_array, vstack

        matrices = [csr_array((0 if self.motif else len(sites.positions), len(self.weights)))]
        if self.motif:
            for part in _split_into_tiles(sites):
                offset = int(part.positions[0]) - FEATURE_RADIUS
                codes = genome.fetch(chrom, offset, int(part.positions[-1]) + FEATURE_RADIUS + 1)
                features = compute_hit_features(
                    codes, part.positions - offset, part.strands, part.motif_scores, self.motif.width
                )
                matrices.append(features.to_matrix(len(self.weights)))
        return vstack(matrices, format="csr")

    @cached_property
    def _min_scores(self) -> tuple[float, float]:
        """The minimum motif scores of a site by itself, and of a site in a peak."""
        if self.motif is None:
            return np.inf, np.inf
        return compute_score_threshold(self.motif, _SITE_P_VALUE), compute_score_threshold(
            self.motif, _PEAK_P_VALUE
        )


def _split_into_tiles(sites: Sites) -> Iterator[Sites]:
    for tile in np.unique(sites.positions // _TILE_LENGTH):
        yield sites.select(tile * _TILE_LENGTH, (tile + 1) * _TILE_LENGTH)


def _find_neighbours(queries: Ints, targets: Ints, radius: int) -> tuple[Ints, Ints]:
    """Return the indices of all pairs of a query and a sorted target that are at most `radius` bp apart."""
    return expand_ranges(
        np.searchsorted(targets, queries - radius), np.searchsorted(targets, queries + radius, "right")
    )


def _choose_targets(summits: Ints, targets: Ints, priorities: Floats) -> tuple[Ints, Ints, Floats]:
    """Match each summit with the nearby target of highest priority.

    Returns the summits' indices, the targets' indices and weights. Tied targets share a summit equally,
    because any rule that chose one would depend on the strand.
    """
    summit_rows, target_rows = _find_neighbours(summits, targets, PEAK_RADIUS)
    best_priorities = np.full(len(summits), -np.inf)
    np.maximum.at(best_priorities, summit_rows, priorities[target_rows])
    is_best = priorities[target_rows] == best_priorities[summit_rows]
    summit_rows = summit_rows[is_best]
    return summit_rows, target_rows[is_best], 1 / np.bincount(summit_rows)[summit_rows]


def _assign_peaks(hits: Sites, peaks: Sequence[TrackIntervals]) -> Sites:
    """Add each track's peaks to `hits`, with new sites for the peaks that have no hit."""
    summits = np.concatenate([part.summits for part in peaks])
    values = np.concatenate([part.values for part in peaks])
    tracks = np.repeat(np.arange(len(peaks)), [len(part.summits) for part in peaks])
    hit_signals = np.zeros((len(hits.positions), len(peaks)), np.float32)
    peak_rows, site_rows, weights = _choose_targets(summits, hits.positions, hits.log_odds)
    np.add.at(hit_signals, (site_rows, tracks[peak_rows]), weights * values[peak_rows])

    is_unassigned = np.ones(len(summits), np.bool_)
    is_unassigned[peak_rows] = False
    summits = summits[is_unassigned]
    values = values[is_unassigned]
    tracks = tracks[is_unassigned]
    positions, position_rows = np.unique(summits, return_inverse=True)
    unoriented = Sites.create_unoriented(positions, len(peaks))
    peak_rows, site_rows, weights = _choose_targets(summits, positions, np.bincount(position_rows, values))
    np.add.at(unoriented.signals, (site_rows, tracks[peak_rows]), weights * values[peak_rows])

    sites = Sites.concatenate([hits._replace(signals=hit_signals), unoriented])
    return sites.take(np.argsort(sites.positions, kind="stable"))
