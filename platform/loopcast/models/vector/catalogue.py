"""The features and classifiers of vector models, by name."""

from dataclasses import dataclass
from string import digits

from loopcast.features import context, word2vec
from loopcast.features.anchors import AnchorEncoder
from loopcast.features.compositions import Eiip, KmerFrequencies, NaturalVector
from loopcast.features.encoder import Encoder
from loopcast.kernels.params import OdhParams
from loopcast.models.base import ModelOptions, ModelTags
from loopcast.models.vector.bayes import NAIVE_BAYES
from loopcast.models.vector.distances import NEAREST_NEIGHBOURS, RADIAL_SVM
from loopcast.models.vector.ensembles import ADABOOST, RANDOM_FOREST, XGBOOST
from loopcast.models.vector.networks import CNN, MLP
from loopcast.models.vector.ridge import RIDGE

CLASSIFIERS = {
    "cnn": CNN,
    "mlp": MLP,
    "knn": NEAREST_NEIGHBOURS,
    "nb": NAIVE_BAYES,
    "rf": RANDOM_FOREST,
    "adaboost": ADABOOST,
    "xgboost": XGBOOST,
    "svm": RADIAL_SVM,
    "ridge": RIDGE,
}
_ALIASES = {"word2vec": "word2vec6", "nac": "kmer1", "dnc": "kmer2", "tnc": "kmer3"}


@dataclass(frozen=True)
class FeatureSet:
    """An encoder, with estimates of its output width and its cost."""

    name: str
    encoder: Encoder
    tags: ModelTags
    column_count: int  # for a pair
    seconds_per_base: float = 1e-9
    bases_per_sample: float = float("inf")  # past which the cost stops growing
    max_base_count: float = float("inf")  # likewise, over all samples

    def estimate_seconds(self, sample_count: int, base_count: int) -> float:
        """Estimate the CPU seconds to fit the encoder and encode the training samples."""
        return self.seconds_per_base * min(
            base_count, self.bases_per_sample * max(sample_count, 1), self.max_base_count
        )


def make_feature_set(name: str, options: ModelOptions) -> FeatureSet:
    """Build the feature set `name`. Encoders that are slow to refit use one inner fold, others three."""
    canonical_name = _ALIASES.get(name, name)
    family = canonical_name.rstrip(digits)
    k = int(canonical_name.removeprefix(family) or 1)
    match family:
        case "word2vec":
            embedding = word2vec.Word2Vec(k, options.word2vec_epochs, options.seed)
            cost = (1.3e-6 * embedding.epochs, 2 * word2vec.WORDS_PER_SEQUENCE, embedding.max_word_count)
            tags = ModelTags(min_length=k, inner_fold_count=1, reuses_inner_fit=True, needs_gensim=True)
            return FeatureSet(name, AnchorEncoder(embedding), tags, 2 * word2vec.DIMENSIONS, *cost)
        case "kmer":
            return FeatureSet(
                name, AnchorEncoder(KmerFrequencies(k)), ModelTags(min_length=k, inner_fold_count=3), 2 * 4**k
            )
        case "eiip":
            return FeatureSet(
                name, AnchorEncoder(Eiip()), ModelTags(inner_fold_count=3), 2 * Eiip().segment_count
            )
        case "nv":
            return FeatureSet(name, AnchorEncoder(NaturalVector()), ModelTags(inner_fold_count=3), 24)
        case "context":
            return FeatureSet(
                name,
                context.ContextEncoder(),
                ModelTags(needs_genome=True, inner_fold_count=3),
                2 * len(context.FEATURE_NAMES),
            )
        case "odh":
            from loopcast.features.kernel_pca import MAX_COMPONENT_COUNT, KernelPca

            odh = OdhParams(k, options.odh_distance, options.strand)
            tags = ModelTags(kernel=odh, min_length=k, inner_fold_count=3)
            return FeatureSet(
                name, AnchorEncoder(KernelPca(odh, options.seed)), tags, 2 * MAX_COMPONENT_COUNT
            )
        case "motif":
            from loopcast.features.motif import MotifEncoder

            tags = ModelTags(needs_genome=True, inner_fold_count=1)  # unless it is trained on bare sequences
            return FeatureSet(name, MotifEncoder(options.motifs, options.seed), tags, 64, 1e-6)
    raise KeyError(name)
