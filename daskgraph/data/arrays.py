"""Arrays in memory or in zarr, and the labelled objects that wrap them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr
import zarr
from scipy import sparse

from daskgraph.data.orientation import side_named
from daskgraph.data.survey import annotations_of
from daskgraph.data.tables import BAND_VALUES, Band, Table, labels
from daskgraph.errors import InputError
from daskgraph.options import check_choice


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
    return Table(labels(frame.index, frame.index.name), labels(frame.columns), [values], "columns")


def from_array(values: Any) -> Table:
    """Rows and columns are numbered. A stored array does not say where its nodes are."""
    bands = bands_of(values)
    rows, columns = (labels(range(size)) for size in values.shape)
    return Table(rows, columns, bands, None if isinstance(values, zarr.Array) else "columns")


def from_xarray(data: xr.DataArray | xr.Dataset, layer: str | None, stored: bool) -> Table:
    """In memory the nodes are the columns, but for a dimension `node`. A store has to say."""
    ours = data.attrs.get("daskgraph_kind") == "data"
    array = data
    if isinstance(data, xr.Dataset):
        array = data[only_layer([str(name) for name in data if data[name].ndim == 2], layer)]
    bands_of(array.data)
    if not stored and "node" in array.dims:
        array = array.transpose(..., "node")
    rows, columns = (labels(array.get_index(dim), dim) for dim in array.dims)
    nodes_in = side_named(rows.name, columns.name) if stored else "columns"
    table = Table(rows, columns, bands_of(array.data), nodes_in)
    if ours and isinstance(data, xr.Dataset):
        info = annotations_of(data), annotations_of(data, "node")
        notes = tuple(data.attrs.get("notes", ()))
        return replace(table, row_info=info[0], column_info=info[1], notes=notes)
    return table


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
    dataset = xr.open_zarr(node.store, consolidated=consolidated)
    if dataset[name].encoding.get("_FillValue") == 0:  # Format 2's default, and no mark of a gap.
        dataset[name] = dataset[name].fillna(0)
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


def bands_of(values: Any) -> Iterator[Band]:
    """Check an array, and read it along the axis that its chunks make cheaper."""
    if len(values.shape) != 2 or values.dtype.kind not in "biuf":
        raise InputError(
            f"The data has shape {values.shape} and type {values.dtype}. "
            "Give real numbers in two dimensions, samples by nodes."
        )
    if isinstance(values, np.ndarray) or sparse.issparse(values):
        return map(_plain, [values])
    if isinstance(values, da.Array):
        values = values if np.isfinite(values.shape).all() else values.compute_chunk_sizes()
        return _read(values, values.chunksize)
    return _read(values, values.chunks or (1, values.shape[1]))


def _read(values: Any, chunk: tuple[int, int]) -> Iterator[Band]:
    sizes = [chunk[0] * values.shape[1], chunk[1] * values.shape[0]]
    axis = int(np.argmin(sizes))
    step = chunk[axis] * max(BAND_VALUES // sizes[axis], 1)
    for start in range(0, values.shape[axis], step):
        band = values[(slice(None),) * axis + (slice(start, start + step),)]
        yield _plain(band.compute() if isinstance(band, da.Array) else band)


def _plain(band: Any) -> Band:
    if isinstance(band, np.ma.MaskedArray):
        return np.ma.filled(band.astype(np.float64), np.nan)
    return band if sparse.issparse(band) else np.asarray(band)
