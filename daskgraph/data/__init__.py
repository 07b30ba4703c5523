"""Readers, input checks, and the zarr store that workers read."""
