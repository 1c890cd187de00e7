"""The `map` job, and scans of map runs."""
