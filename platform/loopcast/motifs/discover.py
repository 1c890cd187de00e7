"""De novo discovery of the motifs that are enriched in a set of anchors.

Enriched k-mers seed matrices, which are refined on two thirds of the anchors and validated on the rest.
The best is kept, its matches are masked, and the search repeats.
"""

import numpy as np

from loopcast.core.jit import jit
from loopcast.core.motif import Motif
from loopcast.core.sequences import N, Sequences, to_text
from loopcast.core.types import Codes, Floats, Ints
from loopcast.motifs.scan import REVERSE, find_strongest_match

_SEED_LENGTH = 8
_MOTIF_WIDTH = 20
_SEED_COUNT = 10
_MAX_MOTIF_COUNT = 3
_MAX_SCANNED_LENGTH = 2_500_000  # bp of anchors that a matrix is scored on; k-mers are counted in all
_MIN_Z_SCORE = 5.0  # held-out enrichment that any motif after the first must show
_MIN_COLUMN_BITS = 0.2  # columns with less information are trimmed from the ends


def discover_motifs(anchors: Sequences, background: Sequences) -> tuple[Motif, ...]:
    """Find one to three motifs, the most enriched first. The first is returned however weak it is.

    Parameters
    ----------
    anchors : non-overlapping sequences in random order
    background : one sequence for each anchor, of the same length

    Returns
    -------
    Motifs of up to 20 bp, each named by its consensus
    """
    # Matches are masked in place, so work on copies.
    anchors, background = (Sequences.from_codes(list(sequences)) for sequences in (anchors, background))
    is_validation = np.arange(len(anchors)) % 3 == 2
    training_sets = anchors.take(~is_validation), background.take(~is_validation)
    validation_sets = [
        take_first_bases(sequences.take(is_validation), _MAX_SCANNED_LENGTH)
        for sequences in (anchors, background)
    ]
    motifs: list[Motif] = []
    while len(motifs) < _MAX_MOTIF_COUNT:
        candidates = [
            _refine_motif(_make_seed_motif(kmer), *training_sets, iteration_count=4)
            for kmer in _find_enriched_kmers(*training_sets)
        ]
        z_scores = [compute_motif_enrichment(motif, *validation_sets) for motif in candidates]
        if motifs and max(z_scores) < _MIN_Z_SCORE:
            break
        motifs.append(
            _trim_motif(
                _refine_motif(candidates[int(np.argmax(z_scores))], anchors, background, iteration_count=6)
            )
        )
        _mask_matches(motifs[-1], anchors, background)
    return tuple(motifs)


def take_first_bases(sequences: Sequences, base_count: int) -> Sequences:
    """Return the leading sequences, up to the one at which their total length reaches `base_count`."""
    return sequences.take(np.cumsum(sequences.lengths) - sequences.lengths < base_count)


@jit()
def _count_sequences_by_kmer(codes: Codes, starts: Ints, ends: Ints) -> Ints:
    """Count the sequences that contain each k-mer on either strand, under the lower of its two codes."""
    counts = np.zeros(4**_SEED_LENGTH, np.int64)
    last_counted_rows = np.zeros(4**_SEED_LENGTH, np.int64)
    for row in range(len(starts)):
        forward = 0
        reverse = 0
        valid_length = 0
        for i in range(starts[row], ends[row]):
            base = int(codes[i])
            valid_length = valid_length + 1 if base < N else 0
            forward = (forward << 2 | base & 3) & (4**_SEED_LENGTH - 1)
            reverse = reverse >> 2 | (3 - base & 3) << 2 * (_SEED_LENGTH - 1)
            kmer = min(forward, reverse)
            if valid_length >= _SEED_LENGTH and last_counted_rows[kmer] <= row:
                counts[kmer] += 1
                last_counted_rows[kmer] = row + 1
    return counts


def _find_enriched_kmers(anchors: Sequences, background: Sequences) -> Ints:
    """Return the bases of the most enriched k-mers, shape (_SEED_COUNT, _SEED_LENGTH)."""
    observed, expected = (
        _count_sequences_by_kmer(sequences.codes, sequences.starts, sequences.ends)
        for sequences in (anchors, background)
    )
    kmer_codes = np.argsort((expected - observed) / np.sqrt(observed + expected + 4), kind="stable")[
        :_SEED_COUNT
    ]
    return np.stack(np.unravel_index(kmer_codes, (4,) * _SEED_LENGTH), axis=1)


def _make_seed_motif(kmer: Ints) -> Motif:
    probabilities = np.full((_MOTIF_WIDTH, 4), 0.25)
    probabilities[(_MOTIF_WIDTH - _SEED_LENGTH) // 2 :][:_SEED_LENGTH] = 0.1 + 0.6 * np.eye(4)[kmer]
    return Motif("seed", probabilities)


def _compute_enrichment(scores: Floats, background_scores: Floats) -> tuple[float, float]:
    """Return the highest two-proportion z-score over all cutoffs, and its cutoff. Set sizes are equal."""
    cutoffs = np.unique(scores[np.isfinite(scores)])
    sequence_count = len(scores)
    if not len(cutoffs):
        return 0.0, np.inf
    observed, expected = (
        sequence_count - np.searchsorted(np.sort(values), cutoffs) for values in (scores, background_scores)
    )
    z_scores = (observed - expected) / np.sqrt(
        (observed + expected) * (1 - (observed + expected) / (2 * sequence_count)) + 1
    )
    return float(z_scores.max()), float(cutoffs[z_scores.argmax()])


def compute_motif_enrichment(motif: Motif, anchors: Sequences, background: Sequences) -> float:
    """Return the z-score with which `motif` matches `anchors` better than the equally long `background`."""
    scores = find_strongest_match(anchors, motif).score
    return _compute_enrichment(scores, find_strongest_match(background, motif).score)[0]


def _find_enriched_matches(
    motif: Motif, anchors: Sequences, background: Sequences
) -> tuple[Ints, Ints, float]:
    """Return the enriched best matches' indices into `anchors.codes`, their strands, and the cutoff."""
    hits = find_strongest_match(anchors, motif)
    _, cutoff = _compute_enrichment(hits.score, find_strongest_match(background, motif).score)
    is_enriched = hits.score >= cutoff
    return (
        (anchors.starts + hits.start)[is_enriched, None] + np.arange(motif.width),
        hits.strand[is_enriched],
        cutoff,
    )


def _refine_motif(motif: Motif, anchors: Sequences, background: Sequences, iteration_count: int) -> Motif:
    """Re-estimate a motif from its enriched matches, keeping its information content centred."""
    anchors = take_first_bases(anchors, _MAX_SCANNED_LENGTH)
    background = take_first_bases(background, _MAX_SCANNED_LENGTH)
    for _ in range(iteration_count):
        positions, strands, _ = _find_enriched_matches(motif, anchors, background)
        bases = np.eye(4)[anchors.codes[positions]]
        counts = bases[strands != REVERSE].sum(axis=0) + bases[strands == REVERSE].sum(axis=0)[::-1, ::-1]
        probabilities = (counts + 0.5) / (len(bases) + 2)
        bits = _compute_information(probabilities) + 1e-9
        shift = round((_MOTIF_WIDTH - 1) / 2 - np.average(np.arange(_MOTIF_WIDTH), weights=bits))
        padded = np.pad(probabilities, ((_MOTIF_WIDTH, _MOTIF_WIDTH), (0, 0)), constant_values=0.25)
        motif = Motif(motif.name, padded[_MOTIF_WIDTH - shift :][:_MOTIF_WIDTH])
    return motif


def _compute_information(probabilities: Floats) -> Floats:
    return np.asarray((probabilities * np.log2(4 * probabilities)).sum(axis=1))


def _trim_motif(motif: Motif) -> Motif:
    informative = np.flatnonzero(_compute_information(motif.probabilities) >= _MIN_COLUMN_BITS)
    kept = (
        motif.probabilities[informative[0] : informative[-1] + 1] if len(informative) else motif.probabilities
    )
    return make_consensus_motif(kept)


def make_consensus_motif(probabilities: Floats) -> Motif:
    """Return the motif of `probabilities`, shape (width, 4), named by its consensus sequence."""
    return Motif(to_text(probabilities.argmax(axis=1).astype(np.uint8)), probabilities)


def _mask_matches(motif: Motif, anchors: Sequences, background: Sequences) -> None:
    """Overwrite the motif's enriched matches with N, up to three in each anchor."""
    cutoff = _find_enriched_matches(motif, anchors, background)[2]
    for sequences in (anchors, background) * 3:
        hits = find_strongest_match(sequences, motif)
        sequences.codes[
            (sequences.starts + hits.start)[hits.score >= cutoff, None] + np.arange(motif.width)
        ] = N
