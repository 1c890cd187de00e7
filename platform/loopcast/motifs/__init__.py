"""Motif scanning and discovery."""
