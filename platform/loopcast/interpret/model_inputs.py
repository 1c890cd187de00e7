"""What a saved model reads from a sample."""

import numpy as np

from loopcast.core.errors import InputError
from loopcast.core.samples import Samples
from loopcast.core.types import Mask
from loopcast.models.fast_paths import SupportsFeatures, iter_task_fits
from loopcast.models.predictor import Predictor


def reject_control(predictor: Predictor) -> None:
    """Raise `InputError` for a control, which has no effects or attributions."""
    if predictor.model.tags.is_control:
        raise InputError(f"{predictor.model.name} is a control, not a model of the bases. Choose a model.")


def has_same_features(predictor: Predictor, samples: Samples, others: Samples) -> Mask:
    """Whether each of `samples` has the features of the same row of `others`; False if unknown."""
    is_same = np.zeros(len(samples), np.bool_)
    for fit, rows in iter_task_fits(predictor.scorer, samples):
        if isinstance(fit, SupportsFeatures):
            features = fit.encode_samples(samples.take(rows))
            is_same[rows] = (features == fit.encode_samples(others.take(rows))).all(axis=1)
    return is_same
