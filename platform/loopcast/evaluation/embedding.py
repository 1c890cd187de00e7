"""A two-dimensional embedding of a model's features."""

import numpy as np
import pandas as pd

from loopcast.core.samples import Samples
from loopcast.core.state import FeatureCache
from loopcast.evaluation.selection import require_features
from loopcast.models.base import Model
from loopcast.models.vector.model import StandardScaler

MAX_POINT_COUNT = 2_000


def compute_embedding(model: Model, samples: Samples, feature_cache: FeatureCache, seed: int) -> pd.DataFrame:
    """Return sample, x, y: t-SNE of the standardised features of a model for which `has_features` holds.

    Beyond 2,000 samples, a subset of that size is chosen by `seed`. The embedding is descriptive: the encoder
    is fitted to all of `samples`, of which there must be at least two.
    """
    from sklearn.manifold import TSNE

    encoding = require_features(model).features.encoder.fit(samples, feature_cache)
    rng = np.random.default_rng(seed)
    selected = samples.take(np.sort(rng.permutation(len(samples))[:MAX_POINT_COUNT]))
    features = encoding.transform(selected, feature_cache)
    features = StandardScaler.fit(features)(features)
    points = np.zeros((len(selected), 2))
    if features.any():
        perplexity = min(30.0, len(features) / 3)
        tsne = TSNE(perplexity=perplexity, max_iter=500, random_state=int(rng.integers(2**31)))
        points[:] = tsne.fit_transform(
            np.pad(features, ((0, 0), (0, 1)))
        )  # its first guess needs two columns
    return pd.DataFrame({"sample": selected.sample, "x": points[:, 0], "y": points[:, 1]})
