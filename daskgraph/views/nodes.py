"""A row for each node: its module, and how central it is."""

import numpy as np
import pandas as pd
import xarray as xr

from daskgraph.result.masks import unbroadcast
from daskgraph.views.modules import memberships


def places_of(net: xr.Dataset, edges: pd.DataFrame) -> np.ndarray:
    """Where in `node` each edge's source and target are; -1 for one that was cut out."""
    places = net.indexes["node"].get_indexer(edges["source"].cat.categories)
    return np.column_stack([places[edges[end].cat.codes] for end in ("source", "target")])


def node_table(net: xr.Dataset, edges: pd.DataFrame, membership: bool = True) -> pd.DataFrame:
    """Each node's module, degree among these edges, and hub strength.

    A module's hubs are the nodes that follow its profile best. Without `membership`, which takes
    a pass over the result, or without modules, they are those with the largest summed score.
    """
    net = unbroadcast(net)
    nodes, ends = net.indexes["node"], places_of(net, edges).ravel() + 1
    degree, strength = (
        np.bincount(ends, weights, len(nodes) + 1)[1:]
        for weights in (None, np.nan_to_num(edges["score"]).repeat(2))
    )
    module = net["component"].to_numpy() if "component" in net else np.full(len(nodes), -1)
    kme = memberships(net) if membership and {"component", "standardised"} <= set(net) else None
    # A result of release 0.2, which names no estimator, keeps the hubs that it had.
    if kme is not None and (module >= 0).any() and "estimator" in net.attrs:
        strength = abs(np.nan_to_num(kme))
    strongest = pd.Series(strength).groupby(module).transform("max").to_numpy()
    columns = {
        "module": module if "component" in net else None,
        "degree": degree,
        "hub_strength": strength / np.where(strongest > 0, strongest, 1),
        "membership": kme,
        "regulator": nodes.isin(net.indexes["neighbor"]) if net.attrs.get("directed") else None,
        "status": net["status"].to_numpy(),
        "symbol": net["symbol"].to_numpy() if "symbol" in net else None,
    }
    present = {name: values for name, values in columns.items() if values is not None}
    return pd.DataFrame(present, pd.Index(list(nodes), name="node"))
