"""The store that `ingest` writes: the runs, dense or sparse as they are, and their survey."""

from dataclasses import replace
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr

from daskgraph.data.matrices import Matrix, runs_of
from daskgraph.stores import Location, check_attributes, check_disk, open_store, stamp, write_store
from daskgraph.stores.sparse import Packed, pack, unpack

LEAST_BYTES = 2
"""What a value other than 0 takes once compressed, at about the least."""


def write_data(data: xr.Dataset, matrix: da.Array, entries: int | None, path: Location) -> Any:
    """Write the survey, and return the task that writes the runs.

    If those are sparse, `entries` is the most that one holds.
    """
    check_disk(path, LEAST_BYTES * int(data["nonzeros"].sum()), "The data")
    data = data.assign_attrs(stamp("data"))
    if entries is None:
        return write_store(data.assign(values=(("sample", "node"), matrix)), path)
    for name, part in pack(matrix, entries)._asdict().items():
        data[name] = ("run", "block", "offset" if name == "indptr" else "slot"), part
    return write_store(data.assign_attrs(run_height=matrix.chunksize[0]), path)


def open_data(path: Location) -> xr.Dataset:
    """Open a store of either format, with lazy dense `values`."""
    data = open_store(path, "data")
    if "values" in data:
        return data
    check_attributes(path, data.attrs, {"run_height": int})
    shape = data.sizes["sample"], data.sizes["node"]
    chunks = da.core.normalize_chunks((data.attrs["run_height"], -1), shape)
    runs = Matrix.of(unpack(Packed(*(data[name].data for name in Packed._fields)), *chunks))
    values = runs_of([runs])
    data = data.drop_vars(Packed._fields).assign(values=(("sample", "node"), values))
    density = max(int(data["nonzeros"].sum()), 1) / np.prod(shape)
    data.encoding["sparse"] = values.name, replace(runs, is_sparse=True, density=density)
    return data


def stored_matrix(data: xr.Dataset | xr.DataArray, array: Any) -> Matrix | None:
    """The sparse runs behind `array`, if it is the `values` of `open_data`, unchanged."""
    name, matrix = data.encoding.get("sparse", (None, None))
    return matrix if array.chunks and array.data.name == name else None
