"""Two ways to learn something of every node from the runs: sums, and a bounded subsample."""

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


def by_runs(values: np.ndarray, matrix: da.Array) -> da.Array:
    """Samples x columns, cut as `matrix` is."""
    return da.from_array(values, (matrix.chunks[0], -1), name=False)


def summed(function: Any, matrix: da.Array, rows: int, samples: np.ndarray, *args: Any) -> da.Array:
    """The sum of `function(run, its rows of samples, *args)`, each of which is `rows` x nodes."""
    chunks = (1,) * matrix.numblocks[0], (rows * matrix.shape[1],)
    arguments = by_runs(samples, matrix), function, delayed(args, traverse=False)
    name, meta = f"sums-{uuid4().hex}", np.empty((0, 0))
    return (
        matrix.map_blocks(_flat, *arguments, chunks=chunks, meta=meta, name=name)
        .sum(0)
        .reshape(rows, -1)
    )


def _flat(run: Chunk, samples: np.ndarray, function: Any, args: tuple[Any, ...]) -> np.ndarray:
    return function(as_csr(run), samples, *args).reshape(1, -1)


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
