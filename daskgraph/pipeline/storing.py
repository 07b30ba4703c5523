"""The verbs `load` and `save`."""

import xarray as xr

from daskgraph.cluster.clients import run_here
from daskgraph.result.provenance import identity
from daskgraph.result.schema import require
from daskgraph.result.store import (
    REFINEMENT,
    read_network,
    write_network,
    write_refinement,
)
from daskgraph.stores import (
    Location,
    StrPath,
    as_path,
    check_target,
    publishing,
)


def load(path: StrPath | Location) -> xr.Dataset:
    """Open a stored result lazily."""
    return read_network(as_path(path))


def save(net: xr.Dataset, path: StrPath | Location, *, overwrite: bool = False) -> None:
    """Store a result, whole or not at all. One from other data or options needs `overwrite`."""
    require(net, "covariance")
    path = as_path(path)
    check_target(path, identity(net.attrs), overwrite)
    with publishing(path) as new:
        run_here(write_network(net, new))
        check_target(path, identity(net.attrs), overwrite)


def save_refinement(net: xr.Dataset, path: StrPath | Location) -> None:
    """Add the refinement of `load(path)` to that store, whole or not at all."""
    with publishing(as_path(path) / REFINEMENT) as new:
        run_here(write_refinement(net, new))
