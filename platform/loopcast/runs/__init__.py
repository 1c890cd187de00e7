"""Finished runs: sample splits, saved models and the stored keys of each format."""
