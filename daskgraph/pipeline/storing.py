"""The verbs `load` and `save`."""

import os
from contextlib import nullcontext
from pathlib import Path

import xarray as xr

from daskgraph.cluster.cores import run_here
from daskgraph.errors import StoreError
from daskgraph.result.provenance import identity
from daskgraph.result.schema import require
from daskgraph.result.store import (
    REFINEMENT,
    read_network,
    verify_network,
    write_network,
    write_refinement,
)
from daskgraph.stores import Location, StrPath, as_path, check_target, claim, read_attributes

VERIFIED_BYTES = 2**28


def load(path: StrPath | Location, *, refined: bool = True) -> xr.Dataset:
    """Open a stored result lazily, from a folder or a URL. An unfinished or damaged one is refused.

    The checksums of an array over 256 MiB are checked only as it is read. `refined=False` leaves
    out what `refine` added.
    """
    net = read_network(path := as_path(path), refined)
    verify_network(path, VERIFIED_BYTES, refined)
    return net


def save(net: xr.Dataset, path: StrPath | Location, *, overwrite: bool = False) -> None:
    """Store a result, whole or not at all. One from other data or options needs `overwrite`."""
    require(net, "covariance")
    check_target(path := as_path(path), identity(net.attrs), overwrite)
    with claim(path) as work:
        run_here(write_network(net, draft := work.draft()))
        check_target(path, identity(net.attrs), overwrite)
        work.publish(draft)


def save_refinement(net: xr.Dataset, path: StrPath | Location) -> None:
    """Add the refinement of `load(path)` to that store, whole or not at all."""
    path = as_path(path)
    # Where the parent is read-only, no run can replace the store, and there is no lock to take.
    replaceable = not isinstance(path, Path) or os.access(path.resolve().parent, os.W_OK)
    with claim(path) if replaceable else nullcontext(), claim(path / REFINEMENT) as work:
        if identity(read_attributes(path)) != identity(net.attrs):
            raise StoreError(f"{path} was replaced while it was being refined. Refine it again.")
        run_here(write_refinement(net, draft := work.draft()))
        work.publish(draft)
