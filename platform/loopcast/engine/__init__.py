"""All use of Ray, Dask and Tune."""
