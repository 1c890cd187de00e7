"""Users' files, read and written through fsspec."""
