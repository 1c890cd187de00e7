"""Regions, sequences, samples, errors and notes."""
