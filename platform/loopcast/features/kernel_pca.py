"""Kernel PCA on the ODH kernel."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from loopcast.core.sequences import Sequences
from loopcast.core.state import FeatureCache, SequenceLoader, State
from loopcast.core.types import Floats, Ints
from loopcast.kernels.kernel import compute_kernel
from loopcast.kernels.linear import LinearView
from loopcast.kernels.params import OdhParams

MAX_LANDMARK_COUNT = 2_000
MAX_COMPONENT_COUNT = 64
_LANDMARKS_PER_COMPONENT = 8  # later components describe single training sequences


def _get_kernel_block(
    odh: OdhParams, sequences: Sequences, rows: Ints, columns: Ints, feature_cache: FeatureCache
) -> Floats:
    full_kernel = feature_cache.get(odh.key, lambda: compute_kernel(sequences, None, odh))
    block: Floats = full_kernel[np.ix_(rows, columns)].astype(np.float64)
    return np.nan_to_num(block, copy=False)


@dataclass(frozen=True)
class PrincipalComponents:
    """Projections `k(x, landmarks) @ coefs + intercepts`, where the landmarks are rows of `source`."""

    odh: OdhParams
    source: Sequences
    landmarks: Ints
    coefs: Floats
    intercepts: Floats

    @property
    def names(self) -> Sequence[str]:
        return [f"component{i + 1}" for i in range(len(self.intercepts))]

    @cached_property
    def _view(self) -> LinearView:
        return LinearView(self.odh, self.source.take(self.landmarks), self.coefs, self.intercepts)

    def encode_rows(self, sequences: Sequences, rows: Ints, feature_cache: FeatureCache) -> Floats:
        if sequences is self.source:
            return (
                _get_kernel_block(self.odh, sequences, rows, self.landmarks, feature_cache) @ self.coefs
                + self.intercepts
            )
        projections = self._view.score(sequences.take(rows))
        return np.where(
            np.isnan(projections), self.intercepts, projections
        )  # no k-mer is a kernel of zero, as above

    def to_state(self) -> State:
        return {"ids": self.source.ids[self.landmarks], "coefs": self.coefs, "intercepts": self.intercepts}


@dataclass(frozen=True)
class KernelPca:
    """Exact up to 2,000 training sequences; above that, a Nyström approximation on a seeded sample."""

    odh: OdhParams
    seed: int

    def fit(self, sequences: Sequences, rows: Ints, feature_cache: FeatureCache) -> PrincipalComponents:
        from scipy.linalg import eigh

        landmarks = np.sort(np.random.default_rng(self.seed).permutation(rows)[:MAX_LANDMARK_COUNT])
        gram = _get_kernel_block(self.odh, sequences, landmarks, landmarks, feature_cache)
        landmark_count = len(landmarks)
        means = gram.mean(axis=0)
        component_count = min(
            max(landmark_count // _LANDMARKS_PER_COMPONENT, 4), MAX_COMPONENT_COUNT, landmark_count
        )
        eigenvalues, eigenvectors = eigh(
            gram - means - means[:, None] + means.mean(),
            subset_by_index=(landmark_count - component_count, landmark_count - 1),
        )
        eigenvectors *= np.sign(
            eigenvectors[np.abs(eigenvectors).argmax(axis=0), np.arange(component_count)]
        )  # LAPACK's signs are arbitrary
        coefs = (eigenvectors / np.sqrt(np.where(eigenvalues > 1e-5, eigenvalues, np.inf)))[:, ::-1].copy()
        return PrincipalComponents(self.odh, sequences, landmarks, coefs, -means @ coefs)

    def load(self, state: State, sequence_loader: SequenceLoader) -> PrincipalComponents:
        source = sequence_loader(state["ids"])
        return PrincipalComponents(
            self.odh, source, np.arange(len(source)), state["coefs"], state["intercepts"]
        )
