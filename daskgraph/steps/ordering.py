"""Between the input's order of nodes and the working order."""

import dask.array as da
import numpy as np

from daskgraph.runtime.runner import Runner, constant
from daskgraph.stats.covariance import STRIPE


def reordered(
    runner: Runner, stage: str, matrix: da.Array, rows: np.ndarray, columns: np.ndarray
) -> da.Array:
    """matrix[rows][:, columns], by way of a checkpoint, so that one stripe at a time is held."""
    halfway = _taken(matrix, rows, 0)
    if matrix.npartitions > 1:
        halfway = runner.keep(stage, reordered=halfway)[0].lazy
    return _taken(halfway, columns, 1)


def _taken(matrix: da.Array, places: np.ndarray, axis: int) -> da.Array:
    """From whole stripes, which makes fewer copies than Dask's own indexing."""
    stripes = matrix.rechunk({axis: -1, 1 - axis: STRIPE})
    chunks = [(len(places),) if k == axis else sizes for k, sizes in enumerate(stripes.chunks)]
    taken = stripes.map_blocks(np.take, constant(places), axis, chunks=chunks, meta=matrix._meta)
    return taken.rechunk(STRIPE)
