"""Choosing motifs by their enrichment in bound regions: peaks, or loop anchors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from loopcast.core.composition import is_mostly_unknown
from loopcast.core.errors import InputError
from loopcast.core.genome import Genome
from loopcast.core.intervals import (
    REGION_COLUMNS,
    cluster_overlapping_regions,
    compute_midpoints,
    find_overlaps,
)
from loopcast.core.motif import Motif
from loopcast.core.reference import ReferenceData
from loopcast.core.sequences import Sequences
from loopcast.core.types import Floats
from loopcast.motifs.discover import compute_motif_enrichment, discover_motifs
from loopcast.motifs.site_features import MAX_MOTIF_WIDTH
from loopcast.motifs.sites import PEAK_RADIUS, SiteModel

_MIN_Z_SCORE = 5.0
_MAX_ENRICHMENT_LENGTH = 4_000_000  # bp of bound regions that one motif is tested on
_MAX_ENRICHMENT_WORK = 150_000_000  # that length, summed over all motifs
_MAX_DISCOVERY_LENGTH = 30_000_000
_DISCOVERY_PEAK_COUNT = 500  # the strongest of each track
_CHECKED_PEAK_COUNT = 300  # with this many, the peaks of a factor reach a z-score near 20
_MIN_CHECKED_Z_SCORE = 4.0


class MotifChoice(NamedTuple):
    """A motif, the disjoint regions in which it is most enriched, and the track that those come from.

    `bound` is None if no motif is enriched, and `motif` too if none was given. `track_name` is set only if
    the enrichment is strong enough for `check_peak_build` to rely on.
    """

    motif: Motif | None
    bound: pd.DataFrame | None = None
    track_name: str | None = None


def check_motif_widths(motifs: Sequence[Motif]) -> None:
    """Raise `InputError` for a motif that is too wide for the site model."""
    for motif in motifs:
        if motif.width > MAX_MOTIF_WIDTH:
            raise InputError(
                f"The motif {motif.name} is wider than {MAX_MOTIF_WIDTH} bp. Trim it, or remove it."
            )


def choose_motif(
    motifs: Sequence[Motif], reference: ReferenceData, regions: pd.DataFrame, bound: pd.DataFrame | None
) -> MotifChoice:
    """Choose the motif most enriched in `bound` or in one track's peaks. See `fit_site_model`."""
    genome = reference.require_genome()
    check_motif_widths(motifs)
    bound_sets: dict[str | None, pd.DataFrame] = {
        name: _read_peak_regions(reference, name, regions) for name in sorted(reference.tracks)
    }
    if bound is not None:
        bound_sets[None] = _merge_regions(_keep_inside(bound, regions))
    bound_sets = {name: table for name, table in bound_sets.items() if len(table)}
    if not bound_sets:
        return MotifChoice(motifs[0] if motifs else None)
    candidates = motifs or _discover_motifs(genome, list(bound_sets.values()))
    z_scores = np.array([_compute_enrichments(candidates, genome, table) for table in bound_sets.values()])
    set_index, motif_index = divmod(int(z_scores.argmax()), len(candidates))
    if z_scores.max() < _MIN_Z_SCORE:
        return MotifChoice(motifs[motif_index] if motifs else None)
    track_name = list(bound_sets)[set_index]
    motif = candidates[motif_index]
    table = bound_sets[track_name]
    if track_name and _compute_peak_enrichment(motif, genome, table) < 3 * _MIN_CHECKED_Z_SCORE:
        track_name = None
    return MotifChoice(motif, _merge_regions(table), track_name)


def select_enriched_motifs(
    motifs: Sequence[Motif], genome: Genome, bound: pd.DataFrame, max_count: int
) -> tuple[Motif, ...]:
    """Return up to `max_count` motifs that are enriched in `bound`, the best first; at least the best."""
    z_scores = _compute_enrichments(motifs, genome, _merge_regions(bound))
    count = np.clip(np.count_nonzero(z_scores >= _MIN_Z_SCORE), 1, max_count)
    return tuple(motifs[index] for index in np.argsort(-z_scores, kind="stable")[:count])


def check_peak_build(model: SiteModel, reference: ReferenceData, chroms: Sequence[str]) -> None:
    """Raise `InputError` if the track whose peaks trained `model` has lost its motif on `chroms`.

    A peak file declares no chromosome lengths, so this is the only sign of another build or another factor.
    """
    name = model.peak_track_name
    if model.motif is None or name is None or name not in reference.tracks:
        return
    genome = reference.require_genome()
    longest = sorted(chroms, key=genome.lengths.__getitem__)[-3:]
    regions = pd.DataFrame([(chrom, 0, genome.lengths[chrom]) for chrom in longest], columns=REGION_COLUMNS)
    peaks = _read_peak_regions(reference, name, regions)
    if len(peaks) >= _CHECKED_PEAK_COUNT:
        peaks = peaks[~is_mostly_unknown(genome.read_sequences(peaks))]
    if len(peaks) < _CHECKED_PEAK_COUNT:
        return
    if _compute_peak_enrichment(model.motif, genome, peaks) < _MIN_CHECKED_Z_SCORE:
        raise InputError(
            f"In training, the peaks of the track {name!r} held the motif {model.motif.name}, but those of "
            f"{reference.tracks[name].name} are no richer in it than the sequence beside them. "
            f"Check that this file is of the same factor, and of the same build as {genome.name}."
        )


def _compute_peak_enrichment(motif: Motif, genome: Genome, peaks: pd.DataFrame) -> float:
    return float(_compute_enrichments([motif], genome, peaks.nlargest(_CHECKED_PEAK_COUNT, "value"))[0])


def _compute_enrichments(motifs: Sequence[Motif], genome: Genome, bound: pd.DataFrame) -> Floats:
    """Return each motif's enrichment z-score in the `bound` regions, against the sequence beside them."""
    max_length = min(_MAX_ENRICHMENT_LENGTH, _MAX_ENRICHMENT_WORK // len(motifs))
    foreground, background = _read_with_background(genome, bound, max_length)
    return np.array([compute_motif_enrichment(motif, foreground, background) for motif in motifs])


def _keep_inside(table: pd.DataFrame, regions: pd.DataFrame) -> pd.DataFrame:
    centres = compute_midpoints(table)
    return table.iloc[np.unique(find_overlaps(table.assign(start=centres, end=centres + 1), regions)[0])]


def _merge_regions(table: pd.DataFrame) -> pd.DataFrame:
    groups = table.groupby(cluster_overlapping_regions(table))
    return groups.agg(chrom=("chrom", "first"), start=("start", "min"), end=("end", "max"))


def _read_peak_regions(reference: ReferenceData, name: str, regions: pd.DataFrame) -> pd.DataFrame:
    """Return chrom, start, end, value of a window on each summit of the track `name`."""
    rows = []
    for chrom, start, end in regions.itertuples(index=False):
        peaks = reference.tracks[name].read_peaks(chrom, start, end)
        for summit, value in zip(peaks.summits.tolist(), peaks.values.tolist(), strict=True):
            rows.append((chrom, summit - PEAK_RADIUS, summit + PEAK_RADIUS + 1, value))
    return pd.DataFrame(rows, columns=[*REGION_COLUMNS, "value"])


def _read_with_background(
    genome: Genome, bound: pd.DataFrame, max_length: int
) -> tuple[Sequences, Sequences]:
    """Read a shuffled sample of at most about `max_length` bp of regions, and an equal region beside each."""
    bound = bound[REGION_COLUMNS].sample(frac=1, random_state=0)
    lengths = (bound["end"] - bound["start"]).to_numpy()
    count = int(np.searchsorted(np.cumsum(lengths), max_length)) + 1
    bound = bound[:count]
    shifts = (lengths[:count] + 2 * PEAK_RADIUS) * np.resize([1, -1], len(bound))
    sequences = genome.read_sequences(
        pd.concat([bound, bound.assign(start=bound["start"] + shifts, end=bound["end"] + shifts)])
    )
    return sequences.take(slice(len(bound))), sequences.take(slice(len(bound), None))


def _discover_motifs(genome: Genome, bound_sets: Sequence[pd.DataFrame]) -> tuple[Motif, ...]:
    """Search the tracks' strongest peaks if there are tracks, since peaks are narrower than anchors."""
    strongest = [table.nlargest(_DISCOVERY_PEAK_COUNT, "value") for table in bound_sets if "value" in table]
    bound = _merge_regions(pd.concat(strongest or bound_sets, ignore_index=True))
    return discover_motifs(*_read_with_background(genome, bound, _MAX_DISCOVERY_LENGTH))
