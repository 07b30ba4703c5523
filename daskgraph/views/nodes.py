"""A row for each node, and a summary profile of each module."""

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr
from scipy.sparse.linalg import svds

from daskgraph.errors import InputError
from daskgraph.result.schema import require
from daskgraph.runtime.cores import run_here
from daskgraph.tasks import each


def places_of(net: xr.Dataset, edges: pd.DataFrame) -> np.ndarray:
    """Where in `node` each edge's source and target are; -1 for one that was cut out."""
    places = net.indexes["node"].get_indexer(edges["source"].cat.categories)
    return np.column_stack([places[edges[end].cat.codes] for end in ("source", "target")])


def distrusted(net: xr.Dataset) -> pd.Index:
    return net.indexes["sample"][net["sample_weight"].to_numpy() < 0.5]


def node_table(net: xr.Dataset, edges: pd.DataFrame) -> pd.DataFrame:
    """Each node's module, and how well these edges connect it."""
    nodes, ends = net.indexes["node"], places_of(net, edges).ravel() + 1
    degree, strength = (
        np.bincount(ends, weights, len(nodes) + 1)[1:]
        for weights in (None, np.nan_to_num(edges["score"]).repeat(2))
    )
    module = net["component"].to_numpy() if "component" in net else np.zeros(len(nodes))
    strongest = pd.Series(strength).groupby(module).transform("max").to_numpy()
    columns = {
        "module": module if "component" in net else None,
        "degree": degree,
        "hub_strength": strength / np.where(strongest > 0, strongest, 1),
        "regulator": nodes.isin(net.indexes["neighbor"]) if net.attrs.get("directed") else None,
        "status": net["status"].to_numpy(),
        "symbol": net["symbol"].to_numpy() if "symbol" in net else None,
    }
    present = {name: values for name, values in columns.items() if values is not None}
    return pd.DataFrame(present, pd.Index(list(nodes), name="node"))


def with_membership(net: xr.Dataset, table: pd.DataFrame) -> pd.DataFrame:
    """The node table with each node's correlation with its module's profile, if there is one."""
    if "component" not in net or "standardised" not in net:
        return table
    table = table.copy()
    table.insert(3, "membership", _leading_directions(net)[1])
    return table


def module_profiles(net: xr.Dataset) -> pd.DataFrame:
    """Samples x modules: each module's first principal component, of variance 1."""
    require(net, "weight")
    if "standardised" not in net:
        raise InputError(
            "A result that was refined from a bare covariance has no samples. "
            "For module profiles, refine the result of `learn`."
        )
    profiles = _leading_directions(net)[0]
    profiles.loc[(net["sample_weight"].to_numpy() == 0) | (profiles == 0).all(axis=1)] = np.nan
    return (profiles - profiles.mean()) / profiles.std()


def _leading_directions(net: xr.Dataset) -> tuple[pd.DataFrame, np.ndarray]:
    """Each module's direction in sample space, and each node's correlation with its own."""
    module = net["component"].to_numpy()
    order = np.argsort(module, kind="stable")[(module < 0).sum() :]
    modules, sizes = np.unique(module[order], return_counts=True)
    rows = da.asarray(net["standardised"].data)[order].rechunk((tuple(sizes.tolist()), -1))
    directions, loadings = zip(*run_here(each(_leading, rows.to_delayed().ravel())), strict=True)
    membership = np.full(len(module), np.nan)
    membership[order] = np.concatenate(loadings)
    samples = pd.Index(list(net.indexes["sample"]), name="sample")
    frame = pd.DataFrame(np.column_stack(directions), samples, pd.Index(modules, name="module"))
    return frame, membership


def _leading(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first right singular vector, turned to rise with most of the rows, and its loadings."""
    left = svds(rows, 1, v0=np.linspace(1, 2, min(rows.shape)))[0][:, 0] if len(rows) > 1 else [1]
    direction = (left @ rows).astype(np.float64)
    direction /= np.linalg.norm(direction)
    loadings = rows @ direction.astype(rows.dtype)
    turn = np.copysign(1, loadings.sum())
    return turn * direction, turn * loadings
