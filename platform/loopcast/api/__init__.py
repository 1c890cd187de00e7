"""The Python API, and the commands that make no run."""
