"""What `refine` starts from, a result or a bare covariance, and what it adds."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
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
from daskgraph.result.schema import REFINED, require, variables
from daskgraph.spectral.candidates import adjacency
from daskgraph.spectral.model import Graph


def starting_point(source: Any) -> tuple[xr.Dataset, da.Array, int | None]:
    """The result to refine, a factor of its covariance, and how many samples that came from."""
    if not isinstance(source, xr.Dataset):
        source = _from_covariance(source)
    factor = "root" if "root" in source else "standardised"
    require(source, factor)
    among_nodes = source.indexes["neighbor"].isin(source.indexes["node"])
    net = source if among_nodes.all() else source.isel(neighbor=among_nodes)
    samples = round(float(net["sample_weight"].sum())) if "sample_weight" in net else None
    return net, da.asarray(net[factor].data), samples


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
    arrays = variables({"covariance": matrix, "status": status, "root": _root(matrix)})
    attributes = {"directed": False, "fingerprint": hashlib.sha256(matrix.tobytes()).hexdigest()}
    return xr.Dataset(arrays, {"node": names, "neighbor": names}, attributes)


def _root(covariance: np.ndarray) -> np.ndarray:
    """Rows whose products are the covariance, or the nearest one if rounding made it indefinite."""
    with suppress(np.linalg.LinAlgError):
        return np.linalg.cholesky(covariance + np.diag(1e-11 * covariance.diagonal()))
    values, vectors = np.linalg.eigh(covariance)
    if values[0] < -1e-3 * values[-1]:
        raise InputError(
            f"The covariance has the eigenvalue {values[0]:.3g}; it must be positive semidefinite."
        )
    return vectors * np.sqrt(values.clip(0))


def with_refinement(
    net: xr.Dataset, order: np.ndarray, graphs: Sequence[Graph], options: RefineOptions
) -> xr.Dataset:
    """`net` with the union of these graphs in the place of any earlier one.

    Their edges are places in the working `order`.
    """
    edges, weights, spectra, histories, converged, approximate = zip(*graphs, strict=True)
    ends, steps = np.concatenate(edges), max(map(len, histories))
    count, labels = connected_components(adjacency(ends, np.ones(len(ends)), len(order)), False)
    labels = np.argsort(-np.bincount(labels), kind="stable").argsort()[labels]
    arrays = {
        "component": in_input_order(labels, order, net.sizes["node"], -1),
        "edge_nodes": order[ends],
        "edge_weight": np.concatenate(weights),
        "spectrum": np.sort(np.concatenate(spectra)),
        "objective": sum(
            np.pad(history, (0, steps - len(history)), "edge") for history in histories
        ),
    }
    outcome = {
        "components": options.components or count,
        "components_chosen": options.components is None,
        "converged": all(converged),
        "approximate": any(approximate),
    }
    net = net.drop_vars([*REFINED, "weight"], errors="ignore").assign(variables(arrays))
    return with_matrices(net.assign_attrs(refinement=options.as_json() | outcome))
