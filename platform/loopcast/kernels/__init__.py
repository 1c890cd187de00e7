"""Oligomer distance histograms."""
