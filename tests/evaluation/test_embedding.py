import numpy as np
from scipy.spatial import KDTree

from loopcast.core.samples import Samples
from loopcast.core.state import FeatureCache
from loopcast.evaluation import embedding
from loopcast.models.base import ModelOptions
from loopcast.models.vector.model import make_vector_model
from support.vectors import make_planted_samples

MODEL = make_vector_model("nac", "nb", ModelOptions())


def test_seeded_subsample_clusters_by_class(monkeypatch):
    monkeypatch.setattr(embedding, "MAX_POINT_COUNT", 60)
    samples = make_planted_samples(kind="locus")
    table = embedding.compute_embedding(MODEL, samples.take(slice(21, None)), FeatureCache(), 1)
    assert table.equals(embedding.compute_embedding(MODEL, samples.take(slice(21, None)), FeatureCache(), 1))
    assert table["sample"].nunique() == 60
    points = table[["x", "y"]].to_numpy()
    label = samples.label[table["sample"]]
    assert np.mean(label[KDTree(points).query(points, 2)[1][:, 1]] == label) > 0.9


def test_degenerate_inputs_have_finite_embeddings():
    for samples in (make_planted_samples(2), Samples.from_strings(["AC"] * 5, ["GT"] * 5)):
        table = embedding.compute_embedding(MODEL, samples, FeatureCache(), 0)
        assert np.isfinite(table[["x", "y"]].to_numpy()).sum() == 2 * len(samples)
