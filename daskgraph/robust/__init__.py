"""Robust estimators as numba kernels that release the GIL."""
