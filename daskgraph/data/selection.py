"""Which nodes take part, which of them are regulators, and the order in which they are worked."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from daskgraph.data.survey import stored_blocks
from daskgraph.errors import InputError
from daskgraph.listing import counted
from daskgraph.options import LearnOptions
from daskgraph.stats.counts import depth_sums
from daskgraph.stats.covariates import adjusted, basis_of
from daskgraph.stats.variability import count_variability, variability

DEPTH_NODES = 1000
"""So many of the less variable nodes still help to tell sequencing depth."""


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
    other_depth: np.ndarray | float = 0.0
    """The depth sums of nodes that were left out, but still tell sequencing depth."""
    has_gaps: bool = False
    """Whether a node that takes part has missing values."""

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
) -> Selection:
    """`regulators` is a mask of the nodes."""
    nodes, basis = data.indexes["node"], basis_of(covariates)
    status, other_depth = unusable(data), np.zeros((2, data.sizes["sample"]))
    if basis is not None:
        for places, block in stored_blocks(data, status == "ok"):
            status[places[~adjusted(block, basis, False).any(1)]] = "explained by covariates"
    if options.most_variable is not None and (status == "ok").sum() > options.most_variable:
        counts = are_counts(data, options)
        left = _less_variable(data, status == "ok", options.most_variable, counts, basis)
        left &= True if regulators is None else ~regulators
        status[left] = "less variable"
        if counts:
            abundant = _first(-data["detected"].to_numpy(), nodes, left, DEPTH_NODES)
            for _, block in stored_blocks(data, abundant):
                other_depth += depth_sums(block, basis)
    is_neighbor = np.ones(len(nodes), bool) if regulators is None else regulators
    usable = status == "ok"
    if usable.sum() < 2 or not is_neighbor[usable].any():
        raise InputError(
            f"Only {usable.sum():,} of {len(nodes):,} nodes, {is_neighbor[usable].sum():,} of them "
            f"possible regulators, can be used; the others are "
            f"{' or '.join(sorted(set(status[~usable])))}. A network needs 2 and 1."
        )
    order = working_order(nodes, usable, is_neighbor)
    has_gaps = bool(data["gaps"].to_numpy()[order].any())
    return Selection(status, is_neighbor, order, covariates, other_depth, has_gaps)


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


def _less_variable(
    data: xr.Dataset, usable: np.ndarray, most: int, counts: bool, basis: np.ndarray | None
) -> np.ndarray:
    sizes, totals = np.zeros(len(usable)), data["totals"].to_numpy()
    for places, block in stored_blocks(data, usable):
        sizes[places] = (
            count_variability(block, totals, basis) if counts else variability(block, basis)
        )
    return usable & ~_first(-sizes.astype(np.float32), data.indexes["node"], usable, most)


def _first(keys: np.ndarray, nodes: pd.Index, among: np.ndarray, count: int) -> np.ndarray:
    """A mask of the `count` nodes with the least keys. Ties go by name."""
    order = np.lexsort((np.array(nodes, str), keys, ~among))
    return among & np.isin(np.arange(len(nodes)), order[:count])
