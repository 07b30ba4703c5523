"""Between the input's order of nodes and the working order."""

import dask.array as da
import numpy as np

from daskgraph.runtime.runner import Runner, constant
from daskgraph.stats.covariance import STRIPE


def reordered(runner: Runner, stage: str, square: da.Array, places: np.ndarray) -> da.Array:
    """square[places][:, places], by way of a checkpoint, so that one stripe at a time is held."""
    rows = _taken(square, places, 0)
    if square.npartitions > 1:
        rows = runner.keep(stage, reordered=rows)[0].lazy
    return _taken(rows, places, 1)


def _taken(matrix: da.Array, places: np.ndarray, axis: int) -> da.Array:
    """From whole stripes, which makes fewer copies than Dask's own indexing."""
    stripes = matrix.rechunk({axis: -1, 1 - axis: STRIPE})
    chunks = [(len(places),) if k == axis else sizes for k, sizes in enumerate(stripes.chunks)]
    taken = stripes.map_blocks(np.take, constant(places), axis, chunks=chunks, meta=matrix._meta)
    return taken.rechunk(STRIPE)
