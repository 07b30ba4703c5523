"""What `refine` starts from, a result or a bare covariance, and what it adds."""

import hashlib
from collections.abc import Sequence
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr
from scipy.sparse.csgraph import connected_components

from daskgraph.errors import InputError
from daskgraph.options import RefineOptions
from daskgraph.result.assembly import in_input_order
from daskgraph.result.matrices import with_matrices
from daskgraph.result.schema import CHUNKS, REFINED, require, variables
from daskgraph.result.standardised import sparse_runs
from daskgraph.runtime.runner import Runner
from daskgraph.spectral.candidates import adjacency
from daskgraph.spectral.model import Graph
from daskgraph.stats.covariance import STRIPE, root_of
from daskgraph.steps.clean import keep_by_node_blocks
from daskgraph.steps.covariance import Covariance
from daskgraph.steps.normalise import node_blocks
from daskgraph.steps.ordering import reordered
from daskgraph.steps.standardise import Standardised
from daskgraph.stores.sparse import Packed, unpack


def starting_point(source: Any) -> tuple[xr.Dataset, int | None]:
    """The result to refine, and how many samples its covariance came from, less covariates."""
    if not isinstance(source, xr.Dataset):
        source = _from_covariance(source)
    require(source, "root" if "root" in source else "standardised")
    among_nodes = source.indexes["neighbor"].isin(source.indexes["node"])
    net = source if among_nodes.all() else source.isel(neighbor=among_nodes)
    if "sample_weight" not in net:
        return net, None
    return net, max(round(float(net["sample_weight"].sum())) - net.sizes.get("covariate", 0), 3)


def covariance_in(
    runner: Runner, net: xr.Dataset, order: np.ndarray, samples: int | None
) -> Covariance:
    """That of the nodes `order`. Samples as nodes keep their factor, whose genes get weights."""
    degrees = samples or np.inf
    if "gram" in net and net.attrs["options"].get("between") != "samples":
        tiles = gram_in_order(runner, net, order)
        return Covariance(runner.keep("covariance", tiles=tiles)[0], False, degrees)
    rows = da.asarray(net["root" if "root" in net else "standardised"].data)[order]
    return Covariance(runner.keep("covariance", rows=rows.rechunk((STRIPE, -1)))[0], True, degrees)


def gram_in_order(runner: Runner, net: xr.Dataset, order: np.ndarray) -> da.Array:
    """`gram` among these nodes, none of which was set aside."""
    columns = net["gram_column"].to_numpy()[order].astype(int)
    return reordered(runner, "covariance", da.asarray(net["gram"].data), order, columns)


def values_in(runner: Runner, net: xr.Dataset, order: np.ndarray, degrees: float) -> Standardised:
    """The values of the nodes `order` as `learn` had them, as far as resamples need them."""
    rows, weight = da.asarray(net["standardised"].data)[order], net["sample_weight"].to_numpy()
    skewness, none = net["skewness"].to_numpy()[order], np.empty(0)
    if "sparse_data" not in net:
        (kept,) = runner.keep("values", rows=rows.rechunk((STRIPE, CHUNKS["sample"])))
        return Standardised(
            kept.lazy, kept, weight, none, none, none, none, skewness, degrees, rows
        )
    runs = sparse_runs(net, order)
    source = keep_by_node_blocks(runner, "values", runs, runs, np.arange(len(order)))[0]
    values = unpack(Packed(*(x.lazy for x in source)), runs.chunks[0], node_blocks(len(order)))
    basis = net["sample_basis"].to_numpy().astype(float)
    trend, scale = (net[name].to_numpy()[order] for name in ("node_trend", "node_scale"))
    return Standardised(rows, source, weight, basis, none, trend, scale, skewness, degrees, values)


def has_resamples(net: xr.Dataset) -> bool:
    """They were halves of all its samples, so a selection of samples has none."""
    if not net.attrs.get("options", {}).get("resamples") or "sample_position" not in net:
        return False
    return np.array_equal(net["sample_position"], np.arange(net.sizes["sample"]))


def _from_covariance(covariance: Any) -> xr.Dataset:
    """A result that holds only this covariance, and a factor of it for the tasks to read."""
    if isinstance(covariance, xr.DataArray):
        covariance = covariance.to_pandas()
    if not isinstance(covariance, pd.DataFrame | np.ndarray) or covariance.ndim != 2:
        raise InputError(
            f"refine got a {type(covariance).__name__}. Give the result of `learn` or `load`, "
            "or a covariance matrix as an array or a DataFrame."
        )
    frame = pd.DataFrame(covariance)
    if not frame.index.equals(frame.columns) or frame.index.has_duplicates:
        raise InputError(
            f"The covariance is {frame.shape[0]:,} x {frame.shape[1]:,}. It must be square, with "
            "the same unique names on both axes. For a table of samples, call `learn` first."
        )
    matrix = frame.to_numpy(np.float64)
    if not np.isfinite(matrix).all() or abs(matrix - matrix.T).max() > 1e-5 * abs(matrix).max():
        raise InputError("The covariance must be symmetric, with no missing or infinite value.")
    names = frame.index.map(str).to_numpy(object)
    status = np.where(matrix.diagonal() > 0, "ok", "constant")
    root = root_of(matrix)
    if abs(np.vecdot(root, root) - matrix.diagonal()).sum() > 1e-3 * abs(matrix.diagonal()).sum():
        raise InputError(
            f"The covariance has the eigenvalue {np.linalg.eigvalsh(matrix)[0]:.3g}; it must be "
            "positive semidefinite."
        )
    arrays = variables({"covariance": matrix, "status": status, "root": root})
    attributes = {"directed": False, "fingerprint": hashlib.sha256(matrix.tobytes()).hexdigest()}
    return xr.Dataset(arrays, {"node": names, "neighbor": names}, attributes)


def with_refinement(
    net: xr.Dataset,
    order: np.ndarray,
    graphs: Sequence[Graph],
    labels: np.ndarray | None,
    options: RefineOptions,
    stability: np.ndarray | None = None,
) -> xr.Dataset:
    """`net` with the union of these graphs in the place of any earlier one.

    Their edges are places in the working `order`. Without `labels`, the modules are their parts.
    """
    graphs = graphs or [Graph(np.empty((0, 2), int), np.empty(0), np.empty(0), [0.0], True)]
    edges, weights, spectra, histories, converged, approximate = zip(*graphs, strict=True)
    ends, steps = np.concatenate(edges), max(map(len, histories))
    if labels is None or options.components:
        labels = connected_components(adjacency(ends, np.ones(len(ends)), len(order)), False)[1]
    by_size = np.argsort(-np.bincount(labels[labels >= 0]), kind="stable").argsort()
    arrays = {
        "component": in_input_order(np.append(by_size, -1)[labels], order, net.sizes["node"], -1),
        "edge_nodes": order[ends],
        "edge_weight": np.concatenate(weights),
        "spectrum": np.sort(np.concatenate(spectra)),
        "objective": sum(
            np.pad(history, (0, steps - len(history)), "edge") for history in histories
        ),
    }
    if stability is not None:
        arrays["module_stability"] = in_input_order(stability, order, net.sizes["node"], np.nan)
    outcome = {
        "components": options.components or len(by_size),
        "components_chosen": options.components is None,
        "converged": all(converged),
        "approximate": any(approximate),
    }
    net = net.drop_vars([*REFINED, "weight"], errors="ignore").assign(variables(arrays))
    return with_matrices(net.assign_attrs(refinement=options.as_json() | outcome))
