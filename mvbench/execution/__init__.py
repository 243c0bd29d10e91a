"""Runs tasks in local workers or on a Dask cluster, and tracks the files that they depend on."""
