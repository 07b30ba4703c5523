"""Passes over the runs: sums for each node, a number for each sample, and a bounded subsample."""

from collections.abc import Callable
from typing import Any
from uuid import uuid4

import dask.array as da
import numpy as np
import pandas as pd
from dask import delayed
from dask.delayed import Delayed

from daskgraph.data.matrices import Chunk, as_csr, dense

SUBSAMPLE_VALUES = 2**22
LEAST_SUBSAMPLE = 200
"""Enough for a 90th percentile."""

Compute = Callable[[Any], Any]
"""Gives the value of a Dask collection, wherever the run computes."""


def summed(function: Any, matrix: da.Array, basis: np.ndarray, *args: Any) -> da.Array:
    """The sum of `function(CSR run, its rows of basis, *args)`: (1 + columns) x nodes."""
    rows = 1 + basis.shape[1]
    basis_by_runs = da.from_array(basis, (matrix.chunks[0], -1), name=False)
    chunks = (rows,) * matrix.numblocks[0], matrix.chunks[1]
    parts = _mapped(function, matrix, chunks, args, basis_by_runs)
    return parts.reshape(-1, rows, matrix.shape[1]).sum(0)


def per_sample(function: Any, matrix: da.Array, *args: Any) -> da.Array:
    """`function(CSR run, *args)` gives a number for each of the run's samples."""
    return _mapped(function, matrix, (matrix.chunks[0], (1,)), args)[:, 0]


def _mapped(function: Any, matrix: da.Array, chunks: Any, args: Any, *arrays: Any) -> da.Array:
    shared, name = delayed(args, traverse=False), f"{function.__name__}-{uuid4().hex}"
    meta = np.empty((0, 0))
    return matrix.map_blocks(_apply, function, shared, *arrays, chunks=chunks, meta=meta, name=name)


def _apply(run: Chunk, function: Any, args: tuple[Any, ...], *blocks: np.ndarray) -> np.ndarray:
    values = function(as_csr(run), *blocks, *args)
    return values.reshape(len(values), -1)


def subsample(matrix: da.Array, names: pd.Index) -> Delayed:
    """Dense nodes x samples, of samples that are drawn by their names."""
    size = max(SUBSAMPLE_VALUES // matrix.shape[1], LEAST_SUBSAMPLE)
    chosen = np.zeros(len(names), bool)
    chosen[pd.util.hash_array(names.to_numpy(object), categorize=False).argsort()[:size]] = True
    masks = np.split(chosen, np.cumsum(matrix.chunks[0])[:-1])
    runs = zip(matrix.to_delayed(optimize_graph=False)[:, 0], masks, strict=True)
    parts = [delayed(_columns)(run, np.flatnonzero(mask)) for run, mask in runs if mask.any()]
    return delayed(np.hstack)(parts)


def _columns(run: Chunk, rows: np.ndarray) -> np.ndarray:
    return dense(run[rows]).T.astype(np.float64)
