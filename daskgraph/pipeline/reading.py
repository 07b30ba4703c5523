"""The verb `ingest`, and the input of `learn`."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import xarray as xr

from daskgraph.data.limits import check_feasible
from daskgraph.data.selection import Selection, regulator_names, select
from daskgraph.data.sources import read_source
from daskgraph.data.store import write_data
from daskgraph.options import (
    LearnOptions,
    NodesIn,
)
from daskgraph.result.provenance import provenance
from daskgraph.stores import (
    StrPath,
    check_target,
    open_store,
    publishing,
    read_attributes,
    stamp,
)


def ingest(
    source: Any, out: StrPath, *, nodes_in: NodesIn | None = None, overwrite: bool = False
) -> xr.Dataset:
    """Write a table or an array to a chunked, checksummed zarr store, and open that lazily.

    Args:
        source: A TSV or CSV file, a DataFrame, a DataArray, or a NumPy, SciPy sparse or Dask array.
        out: The store's folder.
        nodes_in: Whether the nodes are the "rows" or the "columns". In memory they are the columns
            unless told. A file whose names do not show which is refused.
        overwrite: Replace a store that holds other data.
    """
    out = Path(out)
    check_target(out, stamp("data"), overwrite)
    table = read_source(source, nodes_in)
    with publishing(out) as new:
        write_data(table, new)
        fingerprint = read_attributes(new)["fingerprint"]
        check_target(out, stamp("data") | {"fingerprint": fingerprint}, overwrite)
    return open_store(out, "data")


class Request(NamedTuple):
    """The input of `learn`, as the user gave it."""

    data: Any
    regulators: StrPath | Iterable[object] | None
    covariates: Any
    nodes_in: NodesIn | None
    layer: str | None


def prepare(
    request: Request, options: LearnOptions, scratch: Path
) -> tuple[xr.Dataset, Selection, dict[str, Any]]:
    """The checked data store, the nodes that take part, and the attributes of their result."""
    names = regulator_names(request.regulators)
    store = _ingested(request.data, request.nodes_in, names or [], scratch)
    selection = select(store, names)
    check_feasible(store, selection, options)
    neighbors = store.indexes["node"][selection.is_neighbor]
    return store, selection, provenance(options, store.attrs["fingerprint"], names, neighbors)


def _ingested(
    data: Any, nodes_in: NodesIn | None, regulators: list[str], scratch: Path
) -> xr.Dataset:
    if isinstance(data, xr.Dataset) and "values" in data:
        data = data["values"]
    if isinstance(data, str | PathLike) and Path(data).is_dir():
        return open_store(Path(data), "data")
    write_data(read_source(data, nodes_in, regulators), scratch / "data")
    return open_store(scratch / "data", "data")
