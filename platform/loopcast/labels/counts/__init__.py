"""Locus samples from contact counts."""
