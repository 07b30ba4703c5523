"""A result of format 1, which release 0.2 wrote, in the variables of format 2."""

import numpy as np
import xarray as xr

from daskgraph.result.matrices import derive
from daskgraph.result.schema import variables

DROPPED = "predicted far worse than usual by the other samples"
"""The one reason for which that release dropped a sample."""


def from_format_1(net: xr.Dataset) -> xr.Dataset:
    """Every matrix keeps its values. That release kept no distances and no list of repairs."""
    if "screen_factor" not in net:  # It was refined from a bare covariance.
        return net
    factor, weight = net["screen_factor"].variable, net["sample_weight"]
    dims = ["direction" if dim == "sample" else dim for dim in factor.dims]
    nodes, samples = net.sizes["node"], net.sizes["sample"]
    added = {
        "screen_sign": np.ones(samples),
        "screen_slope": np.zeros(nodes),
        "loadings": np.empty((nodes, 0)),
        "sample_distance": np.full(samples, np.nan),
    }
    reason = xr.where(weight < 1, DROPPED, "").astype(object)
    net = net.assign(screen_factor=(dims, factor.data, factor.attrs), sample_reason=reason)
    net = net.assign(variables(added))
    net = net.assign_attrs(chosen=net.attrs["chosen"] | {"negative_weight": 1.0})
    if "screen" in net and "score" not in net:  # An edit of the screen did not reach the score.
        net["score"] = derive(net.drop_vars("screen"))["score"]
    return net
