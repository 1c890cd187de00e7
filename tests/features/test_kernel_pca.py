import numpy as np
import pytest
from sklearn.decomposition import KernelPCA

from loopcast.core.sequences import Sequences
from loopcast.core.state import FeatureCache
from loopcast.features import kernel_pca
from loopcast.features.kernel_pca import KernelPca
from loopcast.kernels.kernel import compute_kernel
from loopcast.kernels.params import OdhParams
from support.vectors import make_planted_samples

ODH = OdhParams(2, 5)


@pytest.mark.parametrize("max_landmark_count", [2_000, 40])
def test_components_match_scikit_learn_on_the_landmarks(monkeypatch, max_landmark_count):
    monkeypatch.setattr(kernel_pca, "MAX_LANDMARK_COUNT", max_landmark_count)
    sequences = make_planted_samples(40).sequences
    feature_cache = FeatureCache()
    fitted = KernelPca(ODH, 0).fit(sequences, np.arange(60), feature_cache)
    assert len(fitted.landmarks) == min(max_landmark_count, 60)
    assert fitted.landmarks.max() < 60
    gram = compute_kernel(sequences, None, ODH).astype(float)[:, fitted.landmarks]
    pca = KernelPCA(len(fitted.names), kernel="precomputed").fit(gram[fitted.landmarks])
    for queries in (sequences, sequences.take(slice(None))):  # the run's kernel, then the linear view
        np.testing.assert_allclose(
            fitted.encode_rows(queries, np.arange(80), feature_cache), pca.transform(gram), atol=1e-4
        )


def test_identical_sequences_give_zeros():
    sequences = Sequences.from_strings(["ACGTACGTAA"] * 3)
    fitted = KernelPca(ODH, 0).fit(sequences, np.arange(3), FeatureCache())
    assert not fitted.encode_rows(sequences, np.arange(3), FeatureCache()).any()
