"""The verbs `load` and `save`."""

import json
import os
from contextlib import nullcontext
from pathlib import Path

import dask.array as da
import xarray as xr

from daskgraph.errors import StoreError
from daskgraph.result.groups import results_of, stacked
from daskgraph.result.masks import unbroadcast
from daskgraph.result.matrices import as_derived
from daskgraph.result.provenance import identity
from daskgraph.result.schema import REFINED, require
from daskgraph.result.standardised import from_sparse
from daskgraph.result.store import (
    REFINEMENT,
    group_paths,
    read_network,
    verify_network,
    write_network,
    write_refinement,
)
from daskgraph.runtime.cores import run_here
from daskgraph.stores import DamageError, Location, StrPath, as_path, check_target, claim, stamp
from daskgraph.stores.claims import check_only_ours

VERIFIED_BYTES = 2**28
OF_REFINE = {*REFINED, "weight"}
REPLACE = "Choose another path, or replace it with overwrite=True."


def load(path: StrPath | Location, *, refined: bool = True) -> xr.Dataset:
    """Open a stored result lazily, from a folder or a URL. An unfinished or damaged one is refused.

    The checksums of an array over 256 MiB are checked only as it is read.

    Parameters
    ----------
    path : str or path-like
        What `learn` had as `out`, or `save` as `path`.
    refined : bool
        With False, leave out what `refine` added.

    Returns
    -------
    xarray.Dataset

    Examples
    --------
    >>> net = dg.learn(dg.simulate(nodes=30).data, out="net.zarr")
    >>> dg.load("net.zarr").sizes["node"]
    30
    """
    net = read_network(path := as_path(path), refined)
    verify_network(path, VERIFIED_BYTES, refined)
    return net


def save(net: xr.Dataset, path: StrPath | Location, *, overwrite: bool = False) -> None:
    """Store a result, whole or not at all.

    If `path` holds this very result, only a new refinement is written, in the place of any earlier
    one, and results that are open on it stay usable.

    Parameters
    ----------
    net : xarray.Dataset
        A result of `learn`, `refine` or `load`, which may have been cut or edited.
    path : str or path-like
        The store's folder, or an s3:// URL.
    overwrite : bool
        Replace a result that holds anything which `net` lacks or has other values for.

    Examples
    --------
    >>> net = dg.learn(dg.simulate(nodes=30, modules=3).data, out="net.zarr")
    >>> dg.save(dg.refine(net, components=3), "net.zarr")
    >>> "component" in dg.load("net.zarr")
    True
    """
    if isinstance(net, xr.Dataset) and "group" in net.dims:
        net = stacked({name: _storable(result) for name, result in results_of(net).items()})
    else:
        net = _storable(net)
    path, wanted = as_path(path), identity(net.attrs)
    check_target(path, wanted, overwrite)
    with claim(path) as work:
        if check_target(path, wanted, overwrite):
            try:
                verify_network(path)
                old = read_network(path)
            except DamageError as error:
                if not overwrite:
                    raise StoreError(f"{path} is damaged. {REPLACE}") from error
            else:
                if _update(old, net, path, overwrite):
                    return
        check_only_ours(path)
        run_here(write_network(net, draft := work.draft()))
        check_target(path, wanted, overwrite)
        work.publish(draft)


def _storable(net: xr.Dataset) -> xr.Dataset:
    require(net, "covariance")
    return _kept_sparse(unbroadcast(net) if net["status"].ndim == 1 else net)


def _kept_sparse(net: xr.Dataset) -> xr.Dataset:
    """Let `standardised` follow its rule again if it was only cut, so that it is not stored."""
    if {"sparse_data", "standardised"} - net.keys() or "standardised" in as_derived(net):
        return net
    held, built = net["standardised"].variable, from_sparse(net)
    same = run_here(da.allclose(held.data, built, atol=1e-6, equal_nan=True))
    return net.assign(standardised=(held.dims, built, held.attrs)) if same else net


def _update(old: xr.Dataset, net: xr.Dataset, path: Location, overwrite: bool) -> bool:
    """Make the store of `old` hold `net`, if at most its refinement differs. Say whether so."""
    if "group" in old.dims:
        before, now = results_of(old), results_of(net)
        if (gone := before.keys() - now.keys()) and not overwrite:
            raise StoreError(f"{path} holds the group {min(gone)}, which this lacks. {REPLACE}")
        parts = group_paths(path).items()
        same = [_update(before[k], now[k], part, overwrite) for k, part in parts if k in now]
        return all(same) and before.keys() == now.keys()
    lost = _lost(old, net)
    refined_again = all("weight" in as_derived(result) for result in (old, net))
    if not overwrite and (names := lost - OF_REFINE if refined_again else lost):
        raise StoreError(
            f"{path} holds a result whose {min(names)!r} this one lacks, or has cut or changed. "
            f"{REPLACE}"
        )
    if lost - OF_REFINE or _learned_metadata(old) != _learned_metadata(net):
        return False
    if "refinement" not in net.attrs or not OF_REFINE & net.keys():
        return not lost
    if lost or old.attrs.get("refinement") != net.attrs["refinement"]:
        _publish_refinement(net, path)
    return True


def _lost(old: xr.Dataset, new: xr.Dataset) -> set[str]:
    """The variables of `old` that `new` lacks, or has other values for."""
    # A matrix that follows its rule in both is equal if its ingredients are.
    names = set(map(str, old.variables)) - (set(as_derived(old)) & set(as_derived(new)))
    equal = {}
    for name in names & new.variables.keys():
        a, b = old.variables[name], new.variables[name]
        if a.sizes == b.sizes:
            a, b = a.to_base_variable(), b.to_base_variable()
            equal[name] = ((a == b) | (a.isnull() & b.isnull())).all().data
    return names - {name for name, same in run_here(equal).items() if same}


def _learned_metadata(net: xr.Dataset) -> str:
    """The attributes and the variables' names, less those of `refine`, in a form to compare."""
    variables = {str(name): x.attrs for name, x in net.variables.items() if name not in OF_REFINE}
    attributes = net.attrs | stamp("network") | {"refinement": None}
    return json.dumps([variables, attributes], sort_keys=True, default=str)


def save_refinement(net: xr.Dataset, path: StrPath | Location) -> None:
    """Add the refinement of `load(path)`, or of a group of it, to that store, all or nothing."""
    path = as_path(path)
    # Where the parent is read-only, no run can replace the store, and there is no lock to take.
    replaceable = not isinstance(path, Path) or os.access(path.resolve().parent, os.W_OK)
    with claim(path) if replaceable else nullcontext():
        path = group_paths(path).get(net.attrs.get("group", ""), path)
        stored = read_network(path, refined=False)
        if identity(stored.attrs) != identity(net.attrs) or not stored["node"].equals(net["node"]):
            raise StoreError(f"{path} was replaced while it was being refined. Refine it again.")
        _publish_refinement(net, path)


def _publish_refinement(net: xr.Dataset, path: Location) -> None:
    with claim(path / REFINEMENT) as work:
        run_here(write_refinement(net, draft := work.draft()))
        work.publish(draft)
