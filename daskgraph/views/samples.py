"""What cleaning did: how far each sample was trusted, and which values were changed."""

import numpy as np
import pandas as pd
import xarray as xr

from daskgraph.errors import InputError
from daskgraph.result.masks import unbroadcast
from daskgraph.result.schema import require
from daskgraph.runtime.cores import run_here


def sample_table(net: xr.Dataset) -> pd.DataFrame:
    columns = ("weight", "distance", "reason")
    net = _learned(net)
    index = pd.Index(list(net.indexes["sample"]), name="sample")
    return pd.DataFrame({name: net[f"sample_{name}"].to_numpy() for name in columns}, index)


def repair_table(net: xr.Dataset) -> pd.DataFrame:
    """The repairs among the samples and nodes that `net` still has, in their order."""
    net = _learned(net)
    if "repair_places" in net:
        places, values = run_here([net["repair_places"].data, net["repair_values"].data])
    elif net["repaired"].any():
        raise InputError(
            "This result counts its repaired values but does not list them, as none from before "
            "release 0.3 does. Run `learn` again for the list."
        )
    else:
        places, values = np.empty((0, 2), int), np.empty((0, 2))
    table, position = pd.DataFrame(values, columns=["observed", "repaired"]), {}
    for axis, dim in enumerate(("sample", "node")):
        now = pd.Series(np.arange(net.sizes[dim]), net[f"{dim}_position"].to_numpy())
        position[dim] = now[~now.index.duplicated()].reindex(places[:, axis], fill_value=-1)
        table.insert(axis, dim, net[dim].to_numpy()[position[dim]])
    sample, node = (column.to_numpy() for column in position.values())
    order = np.lexsort((node, sample))
    return table.iloc[order[(np.minimum(sample, node) >= 0)[order]]].reset_index(drop=True)


def _learned(net: xr.Dataset) -> xr.Dataset:
    require(net, "covariance")
    require(net := unbroadcast(net), "sample_weight")
    return net
