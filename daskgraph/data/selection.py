"""Which nodes take part, which of them are regulators, and the order in which they are worked."""

from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from daskgraph.data.text import read_names
from daskgraph.errors import InputError
from daskgraph.stores import StrPath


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

    @property
    def adjusted(self) -> int:
        """The degrees of freedom that the covariates take."""
        return 0 if self.covariates is None else self.covariates.shape[1]

    @property
    def neighbors(self) -> int:
        return int(self.is_neighbor[self.order].sum())


def regulator_names(regulators: StrPath | Iterable[object] | None) -> list[str] | None:
    if regulators is None:
        return None
    if isinstance(regulators, str | PathLike):
        names = read_names(Path(regulators))
    else:
        names = [str(name) for name in regulators]
    if not names:
        raise InputError("The regulator list is empty. Name at least one, or leave it out.")
    return names


def select(data: xr.Dataset, regulators: list[str] | None) -> Selection:
    nodes = data.indexes["node"]
    status = np.select(
        [data["gaps"].to_numpy() > data.sizes["sample"] / 2, ~data["varies"].to_numpy()],
        ["mostly missing", "constant"],
        "ok",
    ).astype(object)
    is_neighbor = np.ones(len(nodes), bool) if regulators is None else _match(regulators, data)
    usable = status == "ok"
    if usable.sum() < 2 or not is_neighbor[usable].any():
        raise InputError(
            f"Only {usable.sum():,} of {len(nodes):,} nodes, {is_neighbor[usable].sum():,} of them "
            "possible regulators, vary and have most of their values. A network needs 2 and 1."
        )
    return Selection(status, is_neighbor, working_order(nodes, usable, is_neighbor))


def working_order(nodes: pd.Index, usable: np.ndarray, is_neighbor: np.ndarray) -> np.ndarray:
    order = np.lexsort((np.array(nodes, str), ~is_neighbor))
    return order[usable[order]]


def _match(regulators: list[str], data: xr.Dataset) -> np.ndarray:
    """Match by name or, where that leaves no doubt, by name in another letter case."""
    nodes = data.indexes["node"]
    folded = nodes.str.casefold()
    strays = {name.casefold() for name in regulators if name not in nodes}
    found = nodes.isin(regulators) | (folded.isin(strays) & ~folded.duplicated(keep=False))
    if not found.any():
        remedy = (
            "They match the sample names, so set nodes_in (--nodes-in) the other way."
            if data.indexes["sample"].isin(regulators).any()
            else "Use the same kind of identifier in both, one on each line of the list."
        )
        raise InputError(
            f"None of the {len(regulators):,} regulators ({', '.join(regulators[:3])}, ...) is "
            f"among the nodes ({', '.join(nodes[:3])}, ...). {remedy}"
        )
    return found
