"""A result on disk. The refinement is a group of its own, so that it can be replaced alone."""

import math
from typing import Any
from uuid import uuid4

import numpy as np
import xarray as xr
from dask import delayed
from dask.delayed import Delayed

from daskgraph.result.groups import results_of, shared_attributes, stacked
from daskgraph.result.matrices import (
    COPY,
    Tiling,
    as_derived,
    is_listed,
    stored_whole,
    with_matrices,
)
from daskgraph.result.migration import from_format_1
from daskgraph.result.schema import CHUNKS, REFINED, variables
from daskgraph.stores import (
    DamageError,
    Location,
    check_attributes,
    current,
    open_store,
    read_attributes,
    stamp,
    verify,
    write_store,
)
from daskgraph.stores.chunks import REPAIR
from daskgraph.stores.marks import Kind

REFINEMENT = "refined"
"""The group's name."""
GROUP_NAMES = "group_names"
"""The attribute of a store that holds a result for each of these groups of samples."""
LISTED_COLUMNS = 16 * CHUNKS["neighbor"]
"""What a task writes of a matrix of listed pairs. One chunk is less work than its scheduling."""
DENSE = ("gram", "partial_correlation", "screen", "screen_factor", "standardised")
"""The large arrays of floats, which are not worth compressing."""
PROVENANCE = {"method": str, "options": dict, "chosen": dict, "regulators_listed": int}
"""The attributes that the readers of a learned result count on."""


def _refinement_of(path: Location) -> Location | None:
    return group if current(group := current(path) / REFINEMENT).exists() else None


def group_paths(path: Location) -> dict[str, Location]:
    """Where the store keeps each group's result, as a store of its own. Most have none."""
    names = read_attributes(path).get(GROUP_NAMES, [])
    return {name: _group_path(current(path), k) for k, name in enumerate(names)}


def _group_path(path: Location, place: int) -> Location:
    return path / f"group-{place}"


def verify_network(path: Location, most_bytes: float = np.inf, refined: bool = True) -> None:
    verify(path, most_bytes)
    for part in _whole_groups(path).values():
        verify_network(part, most_bytes, refined)
    if refined and (group := _refinement_of(path)):
        verify(group, most_bytes)


def _whole_groups(path: Location) -> dict[str, Location]:
    for name, part in (paths := group_paths(path)).items():
        if not read_attributes(part):
            raise DamageError(f"{path} has lost the group {name}. {REPAIR}")
    return paths


def read_network(path: Location, refined: bool = True) -> xr.Dataset:
    net = open_store(path, "network")
    if GROUP_NAMES in net.attrs:
        return stacked({k: read_network(x, refined) for k, x in _whole_groups(path).items()})
    net.attrs.pop("write_id", None)
    if "sample" in net.dims:
        check_attributes(path, net.attrs, PROVENANCE)
    # As in memory. NumPy's string type has no NaN for `where` to fill in.
    net = net.assign(
        {name: net[name].astype(object) for name in net if net[name].dtype.kind == "T"}
    )
    if net.attrs["daskgraph_format"] == 1:
        net = from_format_1(net).assign_attrs(stamp("network"))
    if refined and (group := _refinement_of(path)):
        refinement = open_store(group, "refinement")
        net = net.assign(refinement.variables).assign_attrs(
            refinement=refinement.attrs["refinement"]
        )
    return with_matrices(net)


def write_network(net: xr.Dataset, path: Location, private: bool = False) -> Delayed:
    """The task that writes a new store.

    A matrix is left out if `read_network` would build the same one, but for `partial_correlation`,
    which other programs read unless the store is `private`.
    """
    if "group" in net.dims:
        return write_groups(results_of(net), path, private)
    compact = _compact(net, private)
    refined = _refined(compact)
    learned = compact.drop_vars(refined).assign_attrs(_stamp("network"))
    learned.attrs.pop("refinement", None)
    writes = [write_store(learned, path, CHUNKS, DENSE)]
    if refined:
        writes.append(_write_group(compact, path / REFINEMENT))
    return delayed(_written)(*writes)


def write_groups(results: dict[str, xr.Dataset], path: Location, private: bool = False) -> Delayed:
    attributes = shared_attributes(results) | _stamp("network") | {GROUP_NAMES: list(results)}
    root = write_store(xr.Dataset(attrs=attributes), path)
    parts = (
        write_network(x, _group_path(path, k), private) for k, x in enumerate(results.values())
    )
    return delayed(_written)(root, *parts)


def write_tasks(written: Delayed) -> list[Any]:
    """The keys of the tasks that write the chunks of `write_network`, by which to show progress."""
    keys = written.__dask_graph__()
    return [key for key in keys if isinstance(key, tuple) and str(key[0]).startswith("store-map")]


def _written(*_: Any) -> None:
    """Ends when every group is written."""


def write_refinement(net: xr.Dataset, path: Location) -> Delayed:
    """The task that writes only what `refine` added."""
    return _write_group(_compact(net, private=True), path)


def _stamp(kind: Kind) -> dict[str, Any]:
    """The `write_id` lets a result that is open tell its store from any that replaces it."""
    return stamp(kind) | {"write_id": uuid4().hex}


def _refined(compact: xr.Dataset) -> list[str]:
    return [name for name in (*REFINED, "weight") if name in compact]


def _write_group(compact: xr.Dataset, path: Location) -> Delayed:
    group = compact[_refined(compact)]
    group = group.drop_vars(list(group.coords))
    group.attrs = _stamp("refinement") | {"refinement": compact.attrs["refinement"]}
    return write_store(group, path, CHUNKS)


def _compact(net: xr.Dataset, private: bool) -> xr.Dataset:
    """`net` without what can be built again, in regular chunks, with names as plain text."""
    same, name = as_derived(net), "partial_correlation"
    if name in same and not private:
        width = LISTED_COLUMNS if is_listed(net, name) else CHUNKS["neighbor"]
        copy = Tiling(net, stored_whole(net), (CHUNKS["node"], width)).matrix(name)
        net = net.assign(variables({name: copy}))
        net[name].attrs[COPY] = True
        same.remove(name)
    net = net.drop_vars(same)
    for key, variable in net.variables.items():
        if variable.dtype.kind in "OUT":
            net = net.assign({key: variable.copy(data=np.asarray(variable, object))})
        elif variable.chunks:
            net = net.assign({key: _in_whole_chunks(variable)})
    return net


def _in_whole_chunks(variable: xr.Variable) -> xr.Variable:
    """So that no two tasks write to one chunk of the store."""
    sizes = dict.fromkeys(variable.dims, -1)
    for dim in CHUNKS.keys() & sizes if variable.ndim > 1 else ():
        sizes[dim] = math.ceil(max(variable.chunksizes[dim]) / CHUNKS[dim]) * CHUNKS[dim]
    return variable.chunk(sizes)
