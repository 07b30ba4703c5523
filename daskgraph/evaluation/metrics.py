"""How well `score` ranks known edges, counted a tile at a time."""

from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr

from daskgraph.errors import InputError
from daskgraph.result.schema import MATRIX, require
from daskgraph.runtime.cores import run_here


def score(net: xr.Dataset, truth: Any) -> pd.Series:
    """Measure a result's ranking of pairs against the true edges.

    Parameters
    ----------
    net : xarray.Dataset
        A result of `learn`, `refine` or `load`.
    truth : pandas.DataFrame or iterable of (str, str)
        A table that starts with source and target, or pairs of names. With a regulator list their
        direction counts. Edges outside the result are left out, and the pairs of a node that was
        set aside rank last.

    Returns
    -------
    pandas.Series
        The average precision, and the area under the ROC curve.

    Examples
    --------
    >>> data, truth = dg.simulate(nodes=30)
    >>> bool(dg.score(dg.learn(data), truth).min() > 0.8)
    True
    """
    require(net, "score")
    known = pd.DataFrame(truth).iloc[:, :2].astype(str).to_numpy()
    if known.shape[1] < 2:
        raise InputError("truth needs a source and a target for each edge.")
    if not net.attrs.get("directed"):
        known = np.concatenate([known, known[:, ::-1]])
    nodes, neighbors = (net.indexes[dim] for dim in MATRIX)
    places = np.column_stack([nodes.get_indexer(known[:, 1]), neighbors.get_indexer(known[:, 0])])
    places = np.unique(places[(places >= 0).all(1) & (known[:, 0] != known[:, 1])], axis=0)
    if not len(places):
        raise InputError(
            f"No true edge joins two nodes of the result ({', '.join(nodes[:3])}, ...). "
            "Use the same names in both."
        )
    matrix = da.asarray(net["score"].transpose(*MATRIX).fillna(0).data)
    found = run_here(matrix.vindex[tuple(places.T)])
    levels, hits = np.unique(found, return_counts=True)
    shape = (1, 1, 2, len(levels))
    counts = matrix.map_blocks(
        _count_below, levels, new_axis=(2, 3), chunks=shape, meta=np.empty((0,) * 4, int)
    )
    below, up_to = run_here(counts.sum((0, 1)))
    diagonal = neighbors.isin(nodes).sum()
    below, up_to, pairs = below - diagonal * (levels > 0), up_to - diagonal, matrix.size - diagonal
    precision = np.cumsum(hits[::-1])[::-1] / (pairs - below)
    beaten = (below + up_to) / 2 - (np.cumsum(hits) - hits / 2)
    false = pairs - len(found)
    return pd.Series(
        {
            "average_precision": hits @ precision / len(found),
            "auc": hits @ beaten / (len(found) * false) if false else np.nan,
        }
    )


def _count_below(tile: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """How many values are under each level, and how many are not over it."""
    ordered = np.sort(tile, axis=None)
    return np.array([[[ordered.searchsorted(levels, side) for side in ("left", "right")]]])
