"""Anything that users pass as data, as a labelled samples x nodes array."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, get_args

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from daskgraph.data.orientation import samples_by_nodes
from daskgraph.data.text import read_table
from daskgraph.errors import InputError
from daskgraph.options import NodesIn, check_choice


class Source(NamedTuple):
    values: Any
    """Samples x nodes: a NumPy, Dask or compressed-column array."""
    samples: pd.Index
    nodes: pd.Index

    def columns(self, part: slice) -> np.ndarray:
        """Some nodes, as dense float64 with NaN for what is missing or infinite."""
        block = self.values[:, part]
        block = np.asarray(block.toarray() if sparse.issparse(block) else block, np.float64)
        return np.where(np.isfinite(block), block + 0.0, np.nan)


def read_source(data: Any, nodes_in: NodesIn | None, regulators: Sequence[str] = ()) -> Source:
    """`regulators` only serve as a clue to which way a file lies."""
    if nodes_in is not None:
        check_choice("nodes_in", nodes_in, get_args(NodesIn))
    if isinstance(data, str | PathLike):
        data, nodes_in = samples_by_nodes(read_table(Path(data)), nodes_in, regulators), "columns"
    values, axes = _unwrap(data)
    if nodes_in == "rows":
        values, axes = values.T, axes[::-1]
    samples, nodes = (pd.Index([str(name) for name in axis], dtype=object) for axis in axes)
    check_names(nodes)
    return Source(sparse.csc_array(values) if sparse.issparse(values) else values, samples, nodes)


def check_names(nodes: pd.Index) -> None:
    if "" in nodes:
        place = np.argmax(nodes == "") + 1
        raise InputError(f"Node {place} of {len(nodes):,} has no name. Name it or remove it.")
    if nodes.has_duplicates:
        repeats = nodes[nodes.duplicated()].unique()
        raise InputError(
            f"{len(repeats):,} of {len(nodes):,} node names occur more than once (first: "
            f"{repeats[0]}). Names must be unique; rename or merge them."
        )


def _unwrap(data: Any) -> tuple[Any, list[Any]]:
    if isinstance(data, pd.DataFrame):
        for name, dtype in data.dtypes.items():
            if not pd.api.types.is_any_real_numeric_dtype(dtype) and dtype.kind != "b":
                raise InputError(
                    f"Column {name!r} holds {dtype}, not numbers. Drop it, convert it, or make "
                    "it the index if it names the samples."
                )
        return data.to_numpy(np.float64, na_value=np.nan), data.axes
    values = data.data if isinstance(data, xr.DataArray) else data
    if not (isinstance(values, np.ndarray | da.Array) or sparse.issparse(values)):
        raise InputError(
            f"The data is a {type(data).__name__}. Give a TSV or CSV file, an ingested store, a "
            "DataFrame, a DataArray, or a NumPy, SciPy sparse or Dask array."
        )
    if values.ndim != 2 or values.dtype.kind not in "biuf":
        raise InputError(
            f"The data has shape {values.shape} and type {values.dtype}. "
            "Give real numbers in two dimensions, samples by nodes."
        )
    if isinstance(data, xr.DataArray):
        data = data.transpose(..., "node") if "node" in data.dims else data
        return data.data, [data.get_index(dim) for dim in data.dims]
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(np.float64), np.nan)
    return values, [range(size) for size in values.shape]
