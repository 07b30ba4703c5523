"""A result on disk. The refinement is a group of its own, so that it can be replaced alone."""

import hashlib
import json
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from dask.delayed import Delayed

from daskgraph.options import LearnOptions
from daskgraph.result.matrices import TILE_COLUMNS, TILE_ROWS, derive, with_matrices
from daskgraph.result.schema import REFINED
from daskgraph.stores import open_store, stamp, write_store
from daskgraph.tasks import gather, task

LIBRARIES = ("daskgraph", "dask", "numba", "numpy", "scipy", "xarray", "zarr")
REFINEMENT = "refined"
"""The group's name."""


def provenance(
    options: LearnOptions, fingerprint: str, listed: list[str] | None, neighbors: Iterable[str]
) -> dict[str, Any]:
    """The attributes that say how a result was made. `listed` are the regulators as given."""
    found = json.dumps(sorted(neighbors)).encode()
    return stamp("network") | {
        "method": options.method,
        "options": options.as_json(),
        "directed": listed is not None,
        "regulators": listed and hashlib.sha256(found).hexdigest(),
        "regulators_listed": len(set(listed or [])),
        "fingerprint": fingerprint,
        "versions": {name: version(name) for name in LIBRARIES},
    }


def identity(attributes: dict[str, Any]) -> dict[str, Any]:
    """What two results must share for one to replace the other unasked."""
    return stamp("network") | {
        key: attributes.get(key) for key in ("fingerprint", "options", "regulators")
    }


def read_network(path: Path) -> xr.Dataset:
    net = open_store(path, "network")
    if (path / REFINEMENT).exists():
        refinement = open_store(path / REFINEMENT, "refinement")
        net = net.assign(refinement.variables).assign_attrs(
            refinement=refinement.attrs["refinement"]
        )
    return with_matrices(net)


def write_network(net: xr.Dataset, path: Path) -> Delayed:
    """The task that writes a new store.

    A matrix is left out if `read_network` would build the same one, but for `partial_correlation`,
    which other programs read.
    """
    compact = _compact(net)
    refined = _refined(compact)
    learned = compact.drop_vars(refined).assign_attrs(stamp("network"))
    learned.attrs.pop("refinement", None)
    writes = [write_store(learned, path)]
    if refined:
        writes.append(_write_group(compact, path / REFINEMENT))
    return task(gather, *writes)


def write_refinement(net: xr.Dataset, path: Path) -> Delayed:
    """The task that writes only what `refine` added."""
    return _write_group(_compact(net), path)


def _refined(compact: xr.Dataset) -> list[str]:
    return [name for name in (*REFINED, "weight") if name in compact]


def _write_group(compact: xr.Dataset, path: Path) -> Delayed:
    group = compact[_refined(compact)]
    group = group.drop_vars(list(group.coords))
    group.attrs = stamp("refinement") | {"refinement": compact.attrs["refinement"]}
    return write_store(group, path)


def _compact(net: xr.Dataset) -> xr.Dataset:
    """`net` without what can be built again, in regular chunks, with names as plain text."""
    rebuilt = derive(net)
    same = [
        name
        for name in rebuilt
        if name in net
        and name != "partial_correlation"
        and getattr(net[name].data, "name", None) == rebuilt[name].data.name
    ]
    net = net.drop_vars(same)
    for name, variable in net.variables.items():
        if variable.dtype.kind in "OUT":
            net = net.assign({name: variable.copy(data=np.asarray(variable, object))})
        elif variable.ndim > 1 or variable.chunks:
            sizes = {"node": TILE_ROWS, "neighbor": TILE_COLUMNS} if variable.ndim > 1 else {}
            net = net.assign(
                {name: variable.chunk({dim: sizes.get(str(dim), -1) for dim in variable.dims})}
            )
    return net
