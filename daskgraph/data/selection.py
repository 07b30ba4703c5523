"""Which nodes take part, which of them are regulators, and the order in which they are worked."""

from dataclasses import dataclass

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr
from dask import delayed

from daskgraph.data.reductions import Compute, per_sample, subsample, summed
from daskgraph.errors import InputError
from daskgraph.listing import counted
from daskgraph.options import LearnOptions
from daskgraph.stats.covariates import LEAST_UNEXPLAINED, span_of
from daskgraph.stats.variability import (
    clipped_moments,
    clipped_totals,
    overdispersion,
    reach,
    unexplained_squares,
)


@dataclass(frozen=True)
class Selection:
    """Work goes by `order`: regulators first, then by name, so the input's order cannot matter."""

    status: np.ndarray
    """Per input node: "ok", or why it is set aside."""
    is_neighbor: np.ndarray
    """Per input node: whether it is a regulator. All are when there is no list."""
    order: np.ndarray
    """The input places of the nodes that take part."""
    covariates: np.ndarray | None = None
    """Samples x columns: the design that is adjusted for. With an intercept it has full rank."""

    @property
    def neighbors(self) -> int:
        return int(self.is_neighbor[self.order].sum())

    @property
    def adjusted(self) -> int:
        """The degrees of freedom that the covariates take."""
        return 0 if self.covariates is None else self.covariates.shape[1]


def select(
    data: xr.Dataset,
    regulators: np.ndarray | None,
    covariates: np.ndarray | None,
    options: LearnOptions,
    matrix: da.Array | None = None,
    compute: Compute = da.Array.compute,
) -> Selection:
    """`regulators` is a mask of the nodes. With no `matrix` it is an estimate, from the survey."""
    nodes, status = data.indexes["node"], unusable(data)
    design = np.empty((data.sizes["sample"], 0)) if covariates is None else covariates
    if matrix is not None and covariates is not None:
        explained = _are_explained(data, matrix, span_of(design), compute)
        status[explained & (status == "ok")] = "explained by covariates"
    usable, most = status == "ok", options.most_variable
    if most is not None and usable.sum() > most:
        sizes = data["detected"].to_numpy()
        if matrix is not None:
            measure = _count_variability if are_counts(data, options) else _variability
            sizes = measure(data, matrix, design, compute)
        left = usable & ~_first(-sizes.astype(np.float32), nodes, usable, most)
        status[left if regulators is None else left & ~regulators] = "less variable"
    is_neighbor = np.ones(len(nodes), bool) if regulators is None else regulators
    usable = status == "ok"
    if usable.sum() < 2 or not is_neighbor[usable].any():
        raise InputError(
            f"Only {usable.sum():,} of {len(nodes):,} nodes, {is_neighbor[usable].sum():,} of them "
            f"possible regulators, can be used; the others are "
            f"{' or '.join(sorted(set(status[~usable])))}. A network needs 2 and 1."
        )
    return Selection(status, is_neighbor, working_order(nodes, usable, is_neighbor), covariates)


def are_counts(data: xr.Dataset, options: LearnOptions) -> bool:
    """Centred values, as between samples, never are."""
    counts = data.attrs["counts"] if options.counts is None else options.counts
    return counts and not data.attrs["negative"]


def unusable(data: xr.Dataset) -> np.ndarray:
    """Per node: "ok", or why no method can use it.

    A node is detected in the samples where it is above its minimum. It must be in 1% of them, but
    3 are always needed and 10 always enough.
    """
    samples, detected = data.sizes["sample"], data["detected"].to_numpy()
    reasons = {
        "mostly missing": data["gaps"].to_numpy() > samples / 2,
        "constant": detected == 0,
        "nearly undetected": detected < np.clip(samples / 100, 3, 10),
    }
    return np.select(list(reasons.values()), list(reasons), "ok").astype(object)


def working_order(nodes: pd.Index, usable: np.ndarray, is_neighbor: np.ndarray) -> np.ndarray:
    order = np.lexsort((np.array(nodes, str), ~is_neighbor))
    return order[usable[order]]


def copy_notes(data: xr.Dataset, usable: np.ndarray) -> list[str]:
    """Name the nodes that have the very same values. They stay, and are each other's best edge."""
    names = pd.Series(data.indexes["node"][usable], data["signature"].to_numpy()[usable])
    copies = names[names.index.duplicated(keep=False)].groupby(level=0, sort=False)
    groups = [" = ".join(group) for _, group in copies]
    return [f"sets of identical nodes: {counted(groups)}"] if groups else []


def _columns(data: xr.Dataset, *names: str) -> np.ndarray:
    """A node with too few values has infinite bounds, and is set aside already."""
    return np.nan_to_num([data[name].to_numpy() for name in names], posinf=0, neginf=0)


def _moments(
    matrix: da.Array, basis: np.ndarray, compute: Compute, *bounds: np.ndarray
) -> np.ndarray:
    return compute(summed(clipped_moments, matrix, basis, *bounds))


def _are_explained(
    data: xr.Dataset, matrix: da.Array, basis: np.ndarray, compute: Compute
) -> np.ndarray:
    moments = _moments(matrix, basis, compute, *_columns(data, "minimum", "maximum", "mean"))
    centred = moments[0] - (basis.sum(0) @ moments[1:]) ** 2 / len(basis)
    return unexplained_squares(moments) <= LEAST_UNEXPLAINED * centred


def _variability(
    data: xr.Dataset, matrix: da.Array, design: np.ndarray, compute: Compute
) -> np.ndarray:
    """The log of the variance that the covariates leave, as the variance may be out of range."""
    low, high, mean = _columns(data, "floor", "ceiling", "mean")
    bounds = compute(delayed(reach)(subsample(matrix, data.indexes["sample"])))
    low, high = np.fmax(low, bounds[0]), np.fmin(high, bounds[1])
    squares = unexplained_squares(_moments(matrix, span_of(design), compute, low, high, mean))
    with np.errstate(divide="ignore"):
        return np.log(squares) + 2 * np.log(np.maximum(high - low, 0))


def _count_variability(
    data: xr.Dataset, matrix: da.Array, design: np.ndarray, compute: Compute
) -> np.ndarray:
    """Neither abundance nor depth counts as variation, and covariates multiply the depth."""
    high, mean = _columns(data, "ceiling", "mean")
    depth = compute(per_sample(clipped_totals, matrix, high))
    depth = depth / depth.mean()
    basis = span_of(np.column_stack([depth, design * depth[:, None]]))
    moments = _moments(matrix, basis, compute, np.zeros_like(high), high, mean)
    counts = high * (basis.sum(0) @ moments[1:])
    return overdispersion(high**2 * unexplained_squares(moments), counts, depth)


def _first(keys: np.ndarray, nodes: pd.Index, among: np.ndarray, count: int) -> np.ndarray:
    """A mask of the `count` nodes with the least keys. Ties go by name."""
    order = np.lexsort((np.array(nodes, str), keys, ~among))
    return among & np.isin(np.arange(len(nodes)), order[:count])
