"""Each module's first principal component: WGCNA's eigengene, and its members' kME."""

from collections.abc import Callable, Iterable
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr
from dask import delayed
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, eigsh

from daskgraph.errors import InputError
from daskgraph.result.masks import unbroadcast
from daskgraph.result.matrices import gram_of
from daskgraph.result.schema import require
from daskgraph.result.standardised import project
from daskgraph.runtime.cores import run_here

BLOCK_BYTES = 2**28
"""A module's values up to this size are held. Larger ones are read again for each product."""


def memberships(net: xr.Dataset) -> np.ndarray:
    """Each node's correlation with its module's profile; NaN if it has no module.

    These are the leading eigenvector of the module's covariance, times the root of its eigenvalue.
    """
    module = net["component"].to_numpy()
    is_gram = "gram" in net
    groups = [nodes for k, nodes in pd.Series(module).groupby(module).indices.items() if k >= 0]
    found, held = np.full(len(module), np.nan), []
    for nodes in groups:
        if 4 * len(nodes) * (len(nodes) if is_gram else net.sizes["sample"]) <= BLOCK_BYTES:
            held.append(nodes)
        else:
            block = gram_of(net, nodes, nodes) if is_gram else _values(net)[nodes]
            found[nodes] = _leading(block, is_gram, run_here)
    if held:
        blocks = _diagonal_blocks(net, held) if is_gram else _row_blocks(net, held)
        leading = [delayed(_leading)(block, is_gram, np.asarray) for block in blocks]
        found[np.concatenate(held)] = run_here(delayed(_joined)(*leading))
    return found


def require_samples(net: xr.Dataset) -> None:
    """Check that `net` has modules, and the values that they were found in."""
    require(net, "weight")
    if "standardised" not in net:
        raise InputError(
            "A result that was refined from a bare covariance has no samples. "
            "For module profiles, refine the result of `learn`."
        )


def module_profiles(net: xr.Dataset) -> pd.DataFrame:
    """Samples x modules: each module's first principal component, of variance 1."""
    require_samples(net)
    net = unbroadcast(net)
    members = np.flatnonzero(net["component"].to_numpy() >= 0)
    row, modules = pd.factorize(net["component"].to_numpy()[members], sort=True)
    values = np.empty((len(modules), net.sizes["sample"]))
    if len(modules):
        entries = memberships(net)[members], (row, members)
        values[:] = run_here(project(net, sparse.csr_array(entries)))
    # The methods that record no weights leave zeros for a sample that their covariance dropped.
    weight = net["sample_weight"].to_numpy() * values.any(0)
    return profile_table(values, weight, net.indexes["sample"], modules)


def profile_table(
    sums: np.ndarray, weight: np.ndarray, samples: pd.Index, modules: Iterable[int]
) -> pd.DataFrame:
    """From modules x samples of summed standardised values, which this changes in place."""
    sums /= np.sqrt(np.where(weight > 0, weight, np.nan))
    for profile in sums:
        spread = np.nanstd(profile, ddof=1) or np.nan  # A module may have no node in other data.
        profile[:] = (profile - np.nanmean(profile)) / spread
    index, columns = pd.Index(list(samples), name="sample"), pd.Index(modules, int, name="module")
    return pd.DataFrame(sums.T, index, columns, copy=False)


def covariance_blocks(net: xr.Dataset, groups: list[np.ndarray]) -> list[np.ndarray]:
    """The covariance among each group's nodes, whose places rise."""
    if "gram" in net:
        return run_here(_diagonal_blocks(net, groups))
    return run_here([delayed(np.inner)(rows, rows) for rows in _row_blocks(net, groups)])


def _values(net: xr.Dataset) -> da.Array:
    return da.asarray(net["standardised"].data)


def _row_blocks(net: xr.Dataset, groups: list[np.ndarray]) -> Any:
    sizes = tuple(map(len, groups))
    return _values(net)[np.concatenate(groups)].rechunk((sizes, -1)).to_delayed().ravel()


def _diagonal_blocks(net: xr.Dataset, groups: list[np.ndarray]) -> Any:
    """Each group's square of `gram`, from one pass over the stripes of their nodes."""
    nodes = np.unique(np.concatenate(groups))
    matrix, groups = gram_of(net, nodes, nodes), list(map(nodes.searchsorted, groups))
    stripes, shared = matrix.rechunk({1: -1}).to_delayed().ravel(), delayed(groups, traverse=False)
    starts = np.cumsum([0, *matrix.chunks[0][:-1]]).tolist()
    parts = [delayed(_split)(*stripe, shared) for stripe in zip(stripes, starts, strict=True)]
    return [delayed(_square)(k, *parts) for k in range(len(groups))]


def _split(stripe: np.ndarray, start: int, groups: list[np.ndarray]) -> list[np.ndarray]:
    rows = (nodes[(nodes >= start) & (nodes < start + len(stripe))] - start for nodes in groups)
    return [stripe[np.ix_(*pair)] for pair in zip(rows, groups, strict=True)]


def _square(group: int, *stripes: list[np.ndarray]) -> np.ndarray:
    return np.vstack([stripe[group] for stripe in stripes])


def _joined(*parts: np.ndarray) -> np.ndarray:
    return np.concatenate(parts)


def _leading(block: Any, is_gram: bool, compute: Callable[[Any], np.ndarray]) -> np.ndarray:
    """The memberships, mostly positive, from a module's covariance or its standardised rows."""
    size = len(block)
    if size == 1:
        return np.ones(1)

    def product(vector: np.ndarray) -> np.ndarray:
        return compute(block @ (vector if is_gram else compute(vector @ block)))

    operator = LinearOperator((size, size), product, dtype=block.dtype)
    values, vectors = eigsh(operator, 1, v0=np.linspace(1, 2, size, dtype=block.dtype))
    return vectors[:, 0] * np.copysign(np.sqrt(values[0]), vectors.sum())
