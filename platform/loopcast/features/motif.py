"""`motif` features: the strength and orientation of motif hits at both anchors and between them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from loopcast.core.errors import InputError
from loopcast.core.input_regions import get_sequence_regions, get_spanned_regions
from loopcast.core.intervals import cluster_overlapping_regions, compute_midpoints
from loopcast.core.motif import Motif
from loopcast.core.samples import Samples
from loopcast.core.state import FeatureCache, SequenceLoader, State
from loopcast.core.types import Floats, Ints
from loopcast.features.motif_context import (
    COMPETITION_COLUMNS,
    collect_occupancy_examples,
    compute_competition_features,
    iter_spanned_hits,
)
from loopcast.motifs.background import mask_repeats, shuffle_sequences
from loopcast.motifs.discover import discover_motifs, make_consensus_motif, take_first_bases
from loopcast.motifs.matrix import compute_significance, deserialize_motifs, serialize_motifs
from loopcast.motifs.occupancy import Occupancy, deserialize_occupancies, serialize_occupancies
from loopcast.motifs.scan import find_best_matches

_ORIENTATION_COLUMNS = (
    "left_forward",
    "left_reverse",
    "right_forward",
    "right_reverse",
    "left_inward",
    "right_inward",
    "convergent_weaker",
    "divergent_weaker",
    "convergent_sum",
    "divergent_sum",
    "convergence",
)
_MAX_DISCOVERY_BASE_COUNT = 30_000_000  # past this, a random sample of the anchors is searched
_MAX_SHUFFLED_BASE_COUNT = 2_000_000


@dataclass(frozen=True)
class MotifEncoding:
    """Encodes pairs with fixed motifs. Each motif has an occupancy model if training had a genome."""

    motifs: tuple[Motif, ...]
    occupancies: tuple[Occupancy, ...] = ()

    @property
    def needs_genome(self) -> bool:
        return bool(self.occupancies)

    @property
    def names(self) -> list[str]:
        blocks: list[Sequence[str]] = [_ORIENTATION_COLUMNS]
        if self.needs_genome:
            blocks += [[f"used_{column}" for column in _ORIENTATION_COLUMNS], COMPETITION_COLUMNS]
        return [f"{motif.name} {column}" for block in blocks for motif in self.motifs for column in block]

    @property
    def paired(self) -> bool:
        return True

    def get_input_regions(self, samples: Samples) -> pd.DataFrame:
        if not self.needs_genome:
            return get_sequence_regions(samples, include_first=True)
        return get_spanned_regions(samples, max(occupancy.motif.width for occupancy in self.occupancies))

    def transform(self, samples: Samples, feature_cache: FeatureCache) -> Floats:
        samples = samples.drop_unused_sequences()
        left, right = _order_anchors(samples)
        match_scores = [
            compute_significance(motif, find_best_matches(samples.sequences, motif)[0])
            for motif in self.motifs
        ]
        occupancy_scores = [occupancy.score_sequences(samples.sequences) for occupancy in self.occupancies]
        blocks = [
            _compute_orientation_features(best_scores.astype(np.float32), left, right)
            for best_scores in match_scores + occupancy_scores
        ]
        if self.needs_genome:
            blocks.append(self._compute_competition_block(samples, occupancy_scores, left, right))
        return np.hstack(blocks)

    def _compute_competition_block(
        self, samples: Samples, occupancy_scores: list[Floats], left: Ints, right: Ints
    ) -> Floats:
        """Compute the competition columns, which are zero for anchors on different chromosomes."""
        genome = samples.genome
        anchors = samples.sequences.regions
        if genome is None or anchors is None:
            raise InputError(
                "This model reads the motif hits between the anchors, so it cannot score bare sequences. "
                "Give it coordinates and --genome, or choose a model that reads the anchors alone."
            )
        block = np.zeros((len(samples), len(self.motifs), len(COMPETITION_COLUMNS)), np.float32)
        for spans, motif_hits in iter_spanned_hits(genome, self.motifs, anchors, left, right):
            for i, (hits, occupancy) in enumerate(zip(motif_hits, self.occupancies, strict=True)):
                block[spans.rows, i] = compute_competition_features(
                    spans, hits, occupancy.score_hits(hits.bases), occupancy_scores[i]
                )
        return block.reshape(len(samples), len(self.motifs) * len(COMPETITION_COLUMNS))

    def to_state(self) -> State:
        return serialize_motifs(self.motifs) | serialize_occupancies(self.occupancies)


@dataclass(frozen=True)
class MotifEncoder:
    """Encodes with the given motifs, or with those enriched in the anchors of the training positives."""

    motifs: tuple[Motif, ...] = ()
    seed: int = 0

    def fit(self, train: Samples, feature_cache: FeatureCache) -> MotifEncoding:
        train = train.drop_unused_sequences()
        motifs = self.motifs or _discover_anchor_motifs(train, np.random.default_rng(self.seed % 2**32))
        if train.genome is None or train.sequences.regions is None:
            return MotifEncoding(motifs)
        spanned = list(
            iter_spanned_hits(train.genome, motifs, train.sequences.regions, *_order_anchors(train))
        )
        occupancies = (
            Occupancy.fit(
                motif,
                [collect_occupancy_examples(spans, hits[i], train.label == 1) for spans, hits in spanned],
            )
            for i, motif in enumerate(motifs)
        )
        return MotifEncoding(motifs, tuple(occupancies))

    def load(self, state: State, sequence_loader: SequenceLoader) -> MotifEncoding:
        return MotifEncoding(deserialize_motifs(state), deserialize_occupancies(state))


def _order_anchors(samples: Samples) -> tuple[Ints, Ints]:
    """Get each sample's left and right sequence rows. Without coordinates, the input order is kept."""
    if samples.sequences.regions is None:
        return samples.first, samples.second
    centre = compute_midpoints(samples.sequences.regions)
    swap = centre[samples.first] > centre[samples.second]
    return np.where(swap, samples.second, samples.first), np.where(swap, samples.first, samples.second)


def _compute_orientation_features(best_scores: Floats, left: Ints, right: Ints) -> Floats:
    """Compute _ORIENTATION_COLUMNS from `best_scores`, shape (sequence_count, 2): one score per strand."""
    (left_forward, left_reverse) = best_scores.T[:, left]
    (right_forward, right_reverse) = best_scores.T[:, right]
    convergent = left_forward + right_reverse
    divergent = left_reverse + right_forward
    hits = left_forward, left_reverse, right_forward, right_reverse
    inward = left_forward - left_reverse, right_reverse - right_forward
    weaker = np.minimum(left_forward, right_reverse), np.minimum(left_reverse, right_forward)
    return np.stack([*hits, *inward, *weaker, convergent, divergent, convergent - divergent]).T


def _discover_anchor_motifs(train: Samples, rng: np.random.Generator) -> tuple[Motif, ...]:
    """Discover motifs in positive anchors, against adjacent sequence or, without a genome, shuffles."""
    loops = train.take(train.label == 1).drop_unused_sequences()
    anchors = loops.sequences
    if anchors.regions is not None:
        anchors = anchors.take(np.unique(cluster_overlapping_regions(anchors.regions), return_index=True)[1])
    anchors = anchors.take(rng.permutation(len(anchors)))
    anchors = take_first_bases(anchors, _MAX_DISCOVERY_BASE_COUNT)
    if train.genome is None or anchors.regions is None:
        anchors = mask_repeats(take_first_bases(anchors, _MAX_SHUFFLED_BASE_COUNT))
        motifs = discover_motifs(anchors, shuffle_sequences(anchors, rng))
    else:
        shift = anchors.lengths * rng.choice([-1, 1], len(anchors))
        start = anchors.regions["start"] + shift
        end = anchors.regions["end"] + shift
        motifs = discover_motifs(
            anchors, train.genome.read_sequences(anchors.regions.assign(start=start, end=end))
        )
    return tuple(orient_motif_inward(motif, loops) for motif in motifs)


def orient_motif_inward(motif: Motif, loops: Samples) -> Motif:
    """Return `motif` or its reverse complement, whichever is enriched forward in left anchors."""
    best_scores = compute_significance(motif, find_best_matches(loops.sequences, motif)[0])
    convergence = _compute_orientation_features(best_scores, *_order_anchors(loops))[
        :, _ORIENTATION_COLUMNS.index("convergence")
    ]
    return motif if convergence.sum() >= 0 else make_consensus_motif(motif.probabilities[::-1, ::-1].copy())
