"""The steps of the method on Dask arrays, one file for each. `method` puts them together."""
