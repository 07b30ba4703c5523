"""Arrays in memory or in zarr, and the labelled objects that wrap them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
import zarr

from daskgraph.data.annotations import annotations_of
from daskgraph.data.files import SourceFile
from daskgraph.data.matrices import Matrix
from daskgraph.data.on_disk import CsrArray, Hdf5Array
from daskgraph.data.orientation import side_named
from daskgraph.data.store import stored_matrix
from daskgraph.data.tables import Table, labels
from daskgraph.errors import InputError
from daskgraph.options import check_choice

ZARR_MARKS = ("zarr.json", ".zgroup", ".zarray")


def from_frame(frame: pd.DataFrame) -> Table:
    for name, dtype in frame.dtypes.items():
        if not pd.api.types.is_any_real_numeric_dtype(dtype) and dtype.kind != "b":
            raise InputError(
                f"Column {name!r} holds {dtype}, not numbers. Drop it, convert it, or make "
                "it the index if it names the samples."
            )
    if frame.shape[1] and all(getattr(dtype, "fill_value", 1) == 0 for dtype in set(frame.dtypes)):
        values = frame.sparse.to_coo()
    else:
        values = frame.to_numpy(np.float64, na_value=np.nan)
    rows = labels(frame.index, frame.index.name)
    return Table(rows, labels(frame.columns), Matrix.of(values), "columns")


def from_array(values: Any) -> Table:
    """Rows and columns are numbered. A stored array does not say where its nodes are."""
    matrix = matrix_of(values)
    rows, columns = (labels(range(size)) for size in matrix.source.shape)
    return Table(rows, columns, matrix, None if isinstance(values, zarr.Array) else "columns")


def from_xarray(data: xr.DataArray | xr.Dataset, layer: str | None, stored: bool) -> Table:
    """In memory the nodes are the columns, but for a dimension `node`. A store has to say."""
    ours = data.attrs.get("daskgraph_kind") == "data"
    array = data
    if isinstance(data, xr.Dataset):
        array = data[only_layer([str(name) for name in data if data[name].ndim == 2], layer)]
    values = stored_matrix(data, array) or Matrix.of(_values_of(array, stored))
    rows, columns = (labels(array.get_index(dim), dim) for dim in array.dims)
    nodes_in = side_named(rows.name, columns.name) if stored else "columns"
    table = Table(rows, columns, values, nodes_in)
    if not stored and array.dims[0] == "node":
        table = table.transposed()
    if ours and isinstance(data, xr.Dataset):
        info = annotations_of(data), annotations_of(data, "node")
        notes = tuple(data.attrs.get("notes", ()))
        return replace(table, row_info=info[0], column_info=info[1], notes=notes)
    return table


def _values_of(array: Any, stored: bool) -> Any:
    """What xarray has opened from a file stays there, with or without Dask."""
    if array.chunks or not (stored or "source" in array.encoding):
        return array.data
    return _Decoded(array.variable) if stored else array.chunk("auto").data


class _Decoded:
    """A variable that xarray reads and decodes a slice at a time."""

    def __init__(self, variable: xr.Variable) -> None:
        self.variable, self.chunks = variable, variable.encoding.get("chunks")
        self.shape, self.dtype = variable.shape, variable.dtype

    def __getitem__(self, index: tuple[slice, slice]) -> np.ndarray:
        values, fill = self.variable[index], self.variable.encoding.get("_FillValue")
        # Zarr format 2 fills with 0 by default, which is no mark of a gap.
        return (values.fillna(0) if fill == 0 else values).to_numpy()


def from_zarr(node: zarr.Array | zarr.Group, layer: str | None) -> Table:
    if isinstance(node, zarr.Array):
        only_layer([], layer, needed=False)
        table = from_array(node)
        table.rows.name, table.columns.name = _dimensions(node) or (None, None)
        return table
    arrays = {name: array for name, array in node.arrays() if array.ndim == 2}
    name = only_layer(sorted(arrays), layer)
    if not _dimensions(arrays[name]):
        return from_array(arrays[name])
    consolidated = node.metadata.consolidated_metadata is not None
    dataset = xr.open_zarr(node.store, consolidated=consolidated, chunks=None)
    return from_xarray(dataset, name, stored=True)


def _dimensions(array: zarr.Array) -> Any:
    return getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS")


def only_layer(names: Sequence[str], layer: str | None, needed: bool = True) -> str:
    """The matrix that `layer` picks from these, or else the only one."""
    if not names and layer is not None:
        raise InputError(f"layer is {layer!r}, but this input has no layers. Leave it out.")
    if layer is not None:
        check_choice("layer", layer, names)
    elif needed and len(names) != 1:
        choice = f": {', '.join(names)}. Pick one with layer (--layer)" if names else ""
        raise InputError(f"The input holds {len(names)} tables of two dimensions{choice}.")
    return layer or next(iter(names), "")


def matrix_of(values: Any, columns: int | None = None) -> Matrix:
    """Of any array or, given its number of `columns`, of an HDF5 or zarr group of CSR arrays."""
    if columns is None:
        matrix = Matrix.of(_portable(values))
    else:
        data, indices, indptr = (_portable(values[k]) for k in ("data", "indices", "indptr"))
        (source := CsrArray(data, indices, indptr, columns)).check()
        matrix = Matrix.of(source)
    file = _file_of(values)
    return replace(matrix, home=SourceFile.at(file, file)) if file else matrix


def _is_hdf5(values: Any) -> bool:
    return type(values).__module__.startswith("h5py")


def _portable(values: Any) -> Any:
    file = _file_of(values)
    return Hdf5Array(values, str(file.absolute())) if file and _is_hdf5(values) else values


def _file_of(values: Any) -> Path | None:
    """The file that another process could read an array from: none that is open for writing."""
    if _is_hdf5(values):
        readable = values.file.mode == "r" and values.file.driver == "sec2"
        return Path(values.file.filename) if readable else None
    if isinstance(getattr(values, "store", None), zarr.storage.LocalStore):
        folder = values.store.root / values.path
        return next(filter(Path.exists, (folder / mark for mark in ZARR_MARKS)), None)
    return None
