"""Anything that users pass as data, as checked labels and matrices of samples x nodes."""

import shutil
import tempfile
from collections.abc import Collection, Iterable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, get_args

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr
import zarr
from scipy import sparse
from upath import UPath

from daskgraph.data import arrays, columnar, files, single_cell
from daskgraph.data.annotations import labels_of
from daskgraph.data.arrays import ZARR_MARKS
from daskgraph.data.covariates import with_metadata
from daskgraph.data.files import PARQUET, SourceFile, explaining, local_file, paths_of
from daskgraph.data.joining import joined
from daskgraph.data.matrices import Matrix
from daskgraph.data.names import named
from daskgraph.data.orientation import nodes_in_rows
from daskgraph.data.samples import kept_samples
from daskgraph.data.store import open_data
from daskgraph.data.tables import Table, check_declared
from daskgraph.errors import InputError, optional
from daskgraph.options import NodesIn, check_choice
from daskgraph.stores import Location, current, read_attributes, shown, zarr_store
from daskgraph.stores.paths import WEB

HDF5 = (".h5ad", ".loom", ".h5", ".hdf5")


class Source(NamedTuple):
    labels: xr.Dataset
    """The names, annotations and notes."""
    parts: list[Matrix]
    """Samples x nodes, one for each file."""


def open_source(
    data: Any,
    stack: ExitStack,
    nodes_in: NodesIn | None = None,
    layer: str | None = None,
    names: str | None = None,
    keep_samples: str | Iterable[object] | None = None,
    metadata: pd.DataFrame | None = None,
    nodes: Collection[str] = (),
    samples: Collection[str] = (),
) -> Source:
    """Its values can be read for as long as the `stack` is open.

    Names known to be of `nodes` or `samples` only serve as clues to which way a file lies.
    """
    if nodes_in is not None:
        check_choice("nodes_in", nodes_in, get_args(NodesIn))

    def read(item: Any, keep: str | Iterable[object] | None, guess: bool = True) -> Table:
        table = _from_anything(item, stack, nodes_in, layer, names)
        side = nodes_in or ("rows" if names is not None and table.nodes_in is None else None)
        side = None if files.is_path(item) and is_ours(item) else side
        table = named(nodes_in_rows(_filled(table), side, nodes, samples), names)
        table = kept_samples(table, keep, guess and table.nodes_in is None)
        check_names(table.rows)
        return _filled(table)

    if len(paths := paths_of(data)) > 1:
        tables = [read(path, None, keep_samples is None) for path in paths]
        table, parts = joined(tables, paths, keep_samples)
    else:
        parts = [(table := read(paths[0] if paths else data, keep_samples)).values.T]
    _check_unique(table.columns, "sample", "rename them, as obs_names_make_unique does")
    if metadata is not None:
        info = with_metadata(table.column_info, metadata, table.columns)
        table = replace(table, column_info=info)
    return Source(labels_of(table), parts)


def _from_anything(
    data: Any, stack: ExitStack, nodes_in: NodesIn | None, layer: str | None, names: str | None
) -> Table:
    if files.is_path(data):
        with explaining(data):
            return _from_path(data, stack, nodes_in, layer, names)
    if isinstance(data, pd.DataFrame) and names in data:
        return replace(_from_memory(data.set_index(names), layer), nodes_in="rows")
    return _from_memory(data, layer)


def _found_in(table: Table, file: Location, origin: Location) -> Table:
    """Tell the tasks which file they need."""
    return replace(table, values=replace(table.values, home=SourceFile.at(file, origin)))


def _filled(table: Table) -> Table:
    if table.rows.empty or table.columns.empty:
        raise InputError(
            f"The data has {len(table.rows):,} rows and {len(table.columns):,} columns of numbers"
            f"{''.join(f'; {note}' for note in table.notes)}. Give a table of numbers."
        )
    return table


def check_names(nodes: pd.Index) -> None:
    if "" in nodes:
        place = np.argmax(nodes == "") + 1
        raise InputError(f"Node {place} of {len(nodes):,} has no name. Name it or remove it.")
    _check_unique(nodes, "node", "rename or merge them, or pick a column with names (--names)")


def _check_unique(names: pd.Index, kind: str, remedy: str) -> None:
    if len(repeats := names[names.duplicated()].unique()):
        raise InputError(
            f"{len(repeats):,} of {len(names):,} {kind} names occur more than once (first: "
            f"{repeats[0]}). Names must be unique; {remedy}."
        )


def _from_memory(data: Any, layer: str | None) -> Table:
    if hasattr(data, "obs_names"):
        return single_cell.from_anndata(data, layer)
    if isinstance(data, xr.Dataset):
        return arrays.from_xarray(data, layer, stored=False)
    arrays.only_layer([], layer, needed=False)
    if isinstance(data, xr.DataArray):
        return arrays.from_xarray(data, None, stored=False)
    if isinstance(data, pd.DataFrame):
        return arrays.from_frame(data)
    if isinstance(data, np.ndarray | da.Array | zarr.Array) or sparse.issparse(data):
        return replace(arrays.from_array(data), nodes_in="columns")
    raise InputError(
        f"The data is a {type(data).__name__}. Give paths or URLs, an AnnData, a DataFrame, a "
        "DataArray, or a NumPy, SciPy sparse or Dask array."
    )


def _from_path(
    location: Location, stack: ExitStack, side: NodesIn | None, layer: str | None, names: str | None
) -> Table:
    if is_ours(location):
        table = arrays.from_xarray(open_data(location), layer, stored=True)
        return _found_in(table, current(location) / ZARR_MARKS[0], location)
    if mark := _zarr_mark(location):
        node = zarr.open(zarr_store(location), mode="r")
        _check_stored(node, location)
        if isinstance(node, zarr.Group) and node.attrs.get("encoding-type") == "anndata":
            return _found_in(single_cell.from_anndata_group(node, layer), mark, location)
        return _found_in(arrays.from_zarr(node, layer), mark, location)
    path = local_file(location, stack, folder=True)
    suffix = files.format_suffix(path)
    if path.is_dir() or suffix == ".mtx":
        return single_cell.from_10x(path, location, stack, layer)
    if suffix in HDF5:
        h5py = optional("h5py", f"Reading {path.name}")
        with h5py.File(path := _unzipped(path, stack)) as file:
            table = single_cell.from_hdf5(file, layer)
        return table if table.values.home == "client" else _found_in(table, path, location)
    if suffix in PARQUET:
        arrays.only_layer([], layer, needed=False)
        return columnar.from_parquet(path, stack, side, names)
    return columnar.from_text(path, stack, side, layer, names)


def _check_stored(node: zarr.Array | zarr.Group, location: Location) -> None:
    """A web server need not list files, so there no axis may pass the largest atlas's."""
    members = dict(node.members(None)).values() if isinstance(node, zarr.Group) else [node]
    found = [array for array in members if isinstance(array, zarr.Array)]
    if getattr(location, "protocol", None) in WEB:
        check_declared([(max(a.shape),) for a in found if a.ndim > 1], 1e5)
    else:
        check_declared([a.shape for a in found], (url := UPath(location)).fs.du(url.path))


def is_ours(location: Location) -> bool:
    with explaining(location):
        return "daskgraph_kind" in read_attributes(location)


def _zarr_mark(location: Location) -> Location | None:
    """A store's metadata. A web server need not know folders, so there the name alone tells."""
    if getattr(location, "protocol", None) in WEB:
        return location if shown(location).rstrip("/").endswith(".zarr") else None
    return next((location / mark for mark in ZARR_MARKS if (location / mark).exists()), None)


def _unzipped(path: Path, stack: ExitStack) -> Path:
    if path.suffix.lower() in HDF5:
        return path
    plain = Path(stack.enter_context(tempfile.TemporaryDirectory()), path.stem)
    with files.decompressed(path) as source, plain.open("wb") as target:
        shutil.copyfileobj(source, target)
    return plain
