"""The ODH SVM as a scikit-learn estimator."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from loopcast.api.odh import to_sequences
from loopcast.core.composition import has_kmer
from loopcast.core.errors import InputError
from loopcast.core.types import Array, Floats
from loopcast.kernels.kernel import compute_kernel
from loopcast.kernels.linear import LinearView
from loopcast.kernels.params import OdhParams, Strand
from loopcast.models import smo


class ODHClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A C-SVM on the cosine ODH kernel, for two classes of DNA strings.

    Each class's cost is weighted inversely to its size. A sequence with no valid k-mer is excluded from
    training, and its decision value is NaN.

    Parameters
    ----------
    k : the k-mer length, 1 to 6
    odh_distance : the maximum distance between two k-mers' starts, in bp
    C : the SVM's cost, above 0
    strand : "forward", or "both" to add the counts of the reverse complement
    """

    def __init__(
        self, k: int = 3, odh_distance: int = 100, C: float = 1.0, strand: Strand = "forward"
    ) -> None:
        self.k = k
        self.odh_distance = odh_distance
        self.C = C
        self.strand = strand

    def fit(self, X: Iterable[str], y: Any) -> Self:
        """Fit to the DNA strings `X` and their class labels `y`, shape (sequence_count,)."""
        odh = OdhParams(self.k, self.odh_distance, self.strand)
        sequences = to_sequences(X)
        y = np.asarray(y)
        if y.shape != (len(sequences),):
            raise InputError(
                f"There are {len(sequences):,} sequences, and y has shape {y.shape}. Give a label each."
            )
        if not self.C > 0:
            raise InputError(f"C is {self.C!r}. Choose a cost above 0.")
        usable_rows = np.flatnonzero(has_kmer(sequences, self.k))
        self.classes_, labels = np.unique(y[usable_rows], return_inverse=True)
        if len(self.classes_) != 2:
            raise InputError(f"The usable sequences are of {len(self.classes_)} classes. Give exactly 2.")
        training_sequences = sequences.take(usable_rows)
        (coefficients,), intercept = smo.solve_cost_path(
            compute_kernel(training_sequences, None, odh), labels, np.array([self.C], np.float64)
        )
        self.support_ = usable_rows[coefficients != 0]
        self.dual_coef_ = coefficients[None, coefficients != 0]
        self.intercept_ = intercept
        self.view_ = LinearView(odh, training_sequences.take(coefficients != 0), self.dual_coef_.T, intercept)
        return self

    def decision_function(self, X: Iterable[str]) -> Floats:
        """Return a score for each string of `X`, shape (sequence_count,); above 0 means `classes_[1]`."""
        check_is_fitted(self)
        return self.view_.score(to_sequences(X))[:, 0]

    def predict(self, X: Iterable[str]) -> Array:
        """Return the predicted class of each string of `X`, shape (sequence_count,)."""
        is_positive = self.decision_function(X) > 0
        return np.asarray(self.classes_[is_positive.astype(int)])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        tags.classifier_tags.multi_class = False
        return tags
