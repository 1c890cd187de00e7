"""`extrusion-ridge` as a `Model`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from loopcast.core.cached_genome import CachedGenome
from loopcast.core.motif import Motif
from loopcast.core.samples import Samples
from loopcast.core.state import FeatureCache, SequenceLoader
from loopcast.models.base import ModelTags, Params, SavedFit
from loopcast.models.loops.fitting import fit_extrusion
from loopcast.models.loops.scorer import ExtrusionScorer
from loopcast.models.loops.training_data import LoopTrainingData
from loopcast.motifs.site_training import sample_blocks
from loopcast.specs.models import EXTRUSION_MODEL

_MAX_TRAINING_LENGTH = 240_000_000  # bp; a few hundred weights gain nothing from more
_BLOCK_LENGTH = 20_000_000
_TAGS = ModelTags(
    needs_genome=True, max_training_length=_MAX_TRAINING_LENGTH, memorizes_samples=False, is_calibrated=True
)


@dataclass(frozen=True)
class ExtrusionModel:
    """The samples say only which stretches a fit may use: it learns from all candidates in them.

    `training_data` is None for a model that is only loaded.
    """

    motifs: tuple[Motif, ...]
    training_data: LoopTrainingData | None = None
    name: str = EXTRUSION_MODEL
    tags: ModelTags = _TAGS
    grid: Sequence[Params] = ({},)

    def fit(
        self, train: Samples, grid: Sequence[Params], feature_cache: FeatureCache
    ) -> list[ExtrusionScorer]:
        assert self.training_data is not None
        genome = train.reference.require_genome()
        regions = self.training_data.find_training_regions(genome, train.sample)
        regions = sample_blocks(regions, _MAX_TRAINING_LENGTH, _BLOCK_LENGTH)
        reference = replace(train.reference, genome=CachedGenome(genome))
        data = self.training_data.hold_out_other_samples(train.sample)
        return [fit_extrusion(data, reference, self.motifs, regions)]

    def load(self, saved: Sequence[SavedFit], sequence_loader: SequenceLoader) -> ExtrusionScorer:
        return ExtrusionScorer.from_state(saved[0].state)

    def estimate_seconds(self, sample_count: int, base_count: int) -> float:
        return min(0.3 + 2e-3 * sample_count, 15.0)
