"""Between the input's order of nodes and the working order."""

import dask.array as da
import numpy as np

from daskgraph.runtime.runner import Runner
from daskgraph.stats.covariance import STRIPE


def reordered(runner: Runner, stage: str, square: da.Array, places: np.ndarray) -> da.Array:
    """square[places][:, places], by way of a checkpoint, so that one stripe at a time is held."""
    if square.npartitions > 1:
        rows = square[places].rechunk(STRIPE)
        square = runner.keep(stage, reordered=rows)[0].lazy
    else:
        square = square[places]
    return square[:, places].rechunk(STRIPE)
