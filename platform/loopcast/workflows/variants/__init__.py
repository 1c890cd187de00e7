"""The `variants` command: its request, its scorers for each kind of run, and its units of work."""
