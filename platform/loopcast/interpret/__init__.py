"""Weights, attributions and variant effects."""
