"""A result on disk. The refinement is a group of its own, so that it can be replaced alone."""

import math
from typing import Any
from uuid import uuid4

import numpy as np
import xarray as xr
from dask.delayed import Delayed

from daskgraph.result.matrices import (
    COPY,
    TILE_COLUMNS,
    TILE_ROWS,
    as_derived,
    derive,
    is_listed,
    recognise_copies,
    with_matrices,
)
from daskgraph.result.schema import REFINED
from daskgraph.stores import (
    Location,
    check_attributes,
    current,
    open_store,
    stamp,
    verify,
    write_store,
)
from daskgraph.stores.marks import Kind
from daskgraph.tasks import gather, task

REFINEMENT = "refined"
"""The group's name."""
CHUNKS = {"node": TILE_ROWS, "neighbor": TILE_COLUMNS}
LISTED_COLUMNS = 16 * TILE_COLUMNS
"""What a task writes of a matrix of listed pairs. One chunk is less work than its scheduling."""
PROVENANCE = {"method": str, "options": dict, "chosen": dict, "regulators_listed": int}
"""The attributes that the readers of a learned result count on."""


def _refinement_of(path: Location) -> Location | None:
    return group if current(group := current(path) / REFINEMENT).exists() else None


def verify_network(path: Location, most_bytes: float = np.inf, refined: bool = True) -> None:
    verify(path, most_bytes)
    if refined and (group := _refinement_of(path)):
        verify(group, most_bytes)


def read_network(path: Location, refined: bool = True) -> xr.Dataset:
    net = open_store(path, "network")
    net.attrs.pop("write_id", None)
    if "standardised" in net:
        check_attributes(path, net.attrs, PROVENANCE)
    # As in memory. NumPy's string type has no NaN for `where` to fill in.
    net = net.assign(
        {name: net[name].astype(object) for name in net if net[name].dtype.kind == "T"}
    )
    recognise_copies(net)
    if refined and (group := _refinement_of(path)):
        refinement = open_store(group, "refinement")
        net = net.assign(refinement.variables).assign_attrs(
            refinement=refinement.attrs["refinement"]
        )
    return with_matrices(net)


def write_network(net: xr.Dataset, path: Location) -> Delayed:
    """The task that writes a new store.

    A matrix is left out if `read_network` would build the same one, but for `partial_correlation`,
    which other programs read.
    """
    compact = _compact(net)
    refined = _refined(compact)
    learned = compact.drop_vars(refined).assign_attrs(_stamp("network"))
    learned.attrs.pop("refinement", None)
    writes = [write_store(learned, path, CHUNKS)]
    if refined:
        writes.append(_write_group(compact, path / REFINEMENT))
    return task(gather, *writes)


def write_refinement(net: xr.Dataset, path: Location) -> Delayed:
    """The task that writes only what `refine` added."""
    return _write_group(_compact(net), path)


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


def _compact(net: xr.Dataset) -> xr.Dataset:
    """`net` without what can be built again, in regular chunks, with names as plain text."""
    same = as_derived(net)
    net = net.drop_vars(same)
    if "partial_correlation" in same:
        width = LISTED_COLUMNS if is_listed(net, "partial_correlation") else TILE_COLUMNS
        net = net.assign(partial_correlation=derive(net, width)["partial_correlation"])
        net["partial_correlation"].attrs[COPY] = True
    for name, variable in net.variables.items():
        if variable.dtype.kind in "OUT":
            net = net.assign({name: variable.copy(data=np.asarray(variable, object))})
        elif variable.chunks:
            net = net.assign({name: _in_whole_chunks(variable)})
    return net


def _in_whole_chunks(variable: xr.Variable) -> xr.Variable:
    """So that no two tasks write to one chunk of the store."""
    sizes = dict.fromkeys(variable.dims, -1)
    for dim in CHUNKS.keys() & sizes if variable.ndim > 1 else ():
        sizes[dim] = math.ceil(max(variable.chunksizes[dim]) / CHUNKS[dim]) * CHUNKS[dim]
    return variable.chunk(sizes)
