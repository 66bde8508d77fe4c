"""Run work in local processes or on a Dask cluster."""
