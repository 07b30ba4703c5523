"""The standardised values of a result, which sparse data keeps as CSR arrays and a trend:

standardised[i, t] = scale[i] * (sqrt(weight[t]) * y[t, i] - trend[i] @ basis[t])
"""

from typing import Any

import dask.array as da
import numpy as np
import xarray as xr
from scipy import sparse

from daskgraph.result.schema import CHUNKS
from daskgraph.stores.sparse import Packed


def from_sparse(net: xr.Dataset) -> da.Array:
    """Nodes x samples, lazily. A chunk is dense, and holds one run of samples."""
    scale, trend, nodes = (
        da.asarray(net[name].data).rechunk((CHUNKS["node"], -1)[: net[name].ndim])
        for name in ("node_scale", "node_trend", "node_position")
    )
    return _by_run(net, _standardised, nodes, "i", scale, "i", trend, "ib")


def sparse_runs(net: xr.Dataset, order: np.ndarray) -> da.Array:
    """All samples x the nodes `order`: the values y, in CSR runs."""
    nodes = net["node_position"].to_numpy()[order]
    chunks = da.core.normalize_chunks((net.sizes["row"] - 1, -1), (net.sizes["sample"], len(nodes)))
    parts = (da.asarray(net[f"sparse_{part}"].data).rechunk((1, 1, -1)) for part in Packed._fields)
    meta = np.empty((0, 0), np.float32)
    return da.map_blocks(_run, *parts, nodes=nodes, drop_axis=2, chunks=chunks, meta=meta)


def _run(*parts: np.ndarray, nodes: np.ndarray, block_info: Any) -> sparse.csr_array:
    return _read(parts, np.arange(block_info[None]["chunk-shape"][0]), nodes)


def project(net: xr.Dataset, vectors: sparse.csr_array) -> da.Array:
    """`vectors @ standardised`, for sparse rows over the nodes. It takes one pass over the data."""
    used = np.unique(vectors.indices)  # The others may be NaN.
    vectors = vectors[:, used].astype(np.float32)
    if "sparse_data" not in net:
        rows = da.asarray(net["standardised"].data)[used]
        return da.tensordot(da.from_array(vectors.toarray(), (-1, rows.chunks[0])), rows, 1)
    mix = vectors @ sparse.diags_array(net["node_scale"].to_numpy()[used])
    trend = da.from_array(mix.toarray(), -1) @ da.asarray(net["node_trend"].data)[used]
    nodes = net["node_position"].to_numpy()[used]
    return _by_run(net, _projected, nodes, None, mix, None, trend.rechunk(-1), "ib")


def _by_run(net: xr.Dataset, function: Any, *args: Any) -> da.Array:
    """Call `function` on each run's CSR arrays, rows, weights and basis, and on `args`."""
    positions = net["sample_position"].to_numpy()
    order = np.argsort(positions, kind="stable")
    run, row = np.divmod(positions[order], net.sizes["row"] - 1)
    runs, sizes = np.unique(run, return_counts=True)
    chunks = tuple(sizes.tolist())
    inputs: list[Any] = [da.from_array(row, (chunks,)), "t"]
    inputs += [da.from_array(net["sample_weight"].to_numpy()[order], (chunks,)), "t"]
    basis = _select(da.asarray(net["sample_basis"].data), order)
    inputs += [basis.rechunk((chunks, -1)), "tb"]
    for part in Packed._fields:
        array = da.asarray(net[f"sparse_{part}"].data).rechunk((1, 1, -1))
        inputs += [_select(array, runs), ("t", "block", part)]
    meta = np.empty((0, 0), np.float32)
    found = da.blockwise(
        function, "it", *inputs, *args, concatenate=True, align_arrays=False, meta=meta
    )
    return _select(found.T, np.argsort(order)).T


def _select(array: da.Array, rows: np.ndarray) -> da.Array:
    return array if np.array_equal(rows, np.arange(len(array))) else array[rows]


def _read(parts: tuple[np.ndarray, ...], rows: np.ndarray, nodes: np.ndarray) -> sparse.csr_array:
    """These rows and columns of a run."""
    packed = Packed(*parts)
    width = max(int(packed.indices.max()), int(nodes.max())) + 1
    values = packed.chunk(0, 0, (rows[-1] + 1, width))[:, nodes]
    return values if np.array_equal(rows, np.arange(len(rows))) else values[rows]


def _standardised(rows: np.ndarray, weight: np.ndarray, basis: np.ndarray, *rest: Any) -> Any:
    *parts, nodes, scale, trend = rest
    values = _read(tuple(parts), rows, nodes).T.toarray()
    return scale[:, None] * (np.sqrt(weight) * values - trend @ basis.T)


def _projected(rows: np.ndarray, weight: np.ndarray, basis: np.ndarray, *rest: Any) -> Any:
    *parts, nodes, mix, trend = rest
    values = (_read(tuple(parts), rows, nodes) @ mix.T).T.toarray()
    return np.sqrt(weight) * values - trend @ basis.T
