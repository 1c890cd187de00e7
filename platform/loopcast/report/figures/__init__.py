"""Figures: each takes tables, and returns a matplotlib Figure."""
