"""Folds, nested cross-validation and verdicts."""
