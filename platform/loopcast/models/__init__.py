"""Kernel SVMs, vector models, controls, and the saved predictor."""
