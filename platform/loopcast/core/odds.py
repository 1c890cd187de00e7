"""Conversion of log odds to probabilities."""

import numpy as np

from loopcast.core.types import Floats


def sigmoid(log_odds: Floats) -> Floats:
    """Convert natural log odds of any shape to float64 probabilities, without overflow."""
    return np.asarray(0.5 + 0.5 * np.tanh(np.asarray(log_odds, np.float64) / 2))
