"""The output of `net.where(...)`, which has every variable broadcast against the condition."""

import xarray as xr

from daskgraph.errors import InputError
from daskgraph.result.schema import LEARNED, REFINED

MASKED = {"status": "masked", "repaired": 0, "symbol": ""}
MASKED |= dict.fromkeys(("component", "node_position", "gram_column"), -1)
"""What a node that fails the condition gets in the place of NaN."""
INGREDIENTS = {"pair", "pick", "boost", "edge", "run"}
"""Dimensions of lists that only build matrices. `where` has masked those matrices themselves."""


def unbroadcast(net: xr.Dataset) -> xr.Dataset:
    """`net` with each variable in its own dimensions and type, after a condition on nodes."""
    if net["status"].dims != ("node",):
        raise InputError(
            "This result comes from `where` with a condition on more than the nodes, so it has no "
            "single status or module for a node. Select nodes, as in net.sel(node=names), and "
            "choose edges with fdr or top."
        )
    schema = {name: x for name, x in (LEARNED | REFINED).items() if name in net}
    if all(net[name].dims == x.dims for name, x in schema.items()):
        return net
    kept, restored = int(net["status"].notnull().to_numpy().argmax()), {}
    for name, (dims, dtype, _) in schema.items():
        if "node" not in dims and not INGREDIENTS & set(dims):
            restored[name] = net[name].variable.isel(node=kept, missing_dims="ignore").astype(dtype)
        elif name in MASKED:
            restored[name] = net[name].variable.fillna(MASKED[name]).astype(dtype)
    lists = [name for name, x in schema.items() if INGREDIENTS & set(x.dims)]
    ingredients = [*lists, "screen_factor", "node_gain"]
    return net.assign(restored).drop_vars(ingredients, errors="ignore")
