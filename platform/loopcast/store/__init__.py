"""All use of Zarr, Parquet and DuckDB."""
