"""Loops to labelled pairs of windows, and the candidates that a scan scores."""
