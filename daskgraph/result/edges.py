"""The best pairs of a result as a table, found a stripe of nodes at a time."""

from dataclasses import dataclass

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr
from dask.delayed import Delayed

from daskgraph.correlation.screen import best_columns
from daskgraph.errors import InputError
from daskgraph.options import check_number, check_whole
from daskgraph.result.matrices import TILE_ROWS
from daskgraph.result.schema import MATRIX, require
from daskgraph.tasks import each, task

PER_NODE = 100
DETAILS = ("weight", "partial_correlation", "p_value", "q_value")


@dataclass(frozen=True)
class Choice:
    """Which pairs are wanted. With nothing set, each node's best."""

    fdr: float | None = None
    top: int | None = None
    refined: bool = False

    def __post_init__(self) -> None:
        if self.top is not None:
            check_whole("top", self.top, 1)
        if self.fdr is not None:
            check_number("fdr", self.fdr, most=1)


def edge_table(net: xr.Dataset, choice: Choice, details: bool = True) -> Delayed:
    """The task that gives the chosen pairs, each once, best first.

    Without `details` the table has only source, target and score.
    """
    require(net, "weight" if choice.refined else "score")
    if choice.fdr and net.attrs.get("method") in (None, "linear", "glasso"):
        raise InputError(
            "fdr needs p-values, which only the methods screened, exhaustive and classical give. "
            "Use one of those, or choose edges with top."
        )
    wanted = {"score": True, "screen": details} | dict.fromkeys(DETAILS, details)
    wanted |= {"weight": choice.refined, "q_value": details or choice.fdr is not None}
    matrices = {name: net[name] for name in wanted if wanted[name] and name in net}
    matrices.setdefault("score", abs(net["weight"]) if choice.refined else net["score"])
    stripes = {
        name: da.asarray(matrix.transpose(*MATRIX).data).rechunk((TILE_ROWS, -1)).to_delayed()
        for name, matrix in matrices.items()
    }
    directed = bool(net.attrs.get("directed"))
    count = len(stripes["score"])
    gathered = [task(dict, **{name: stripes[name][k, 0] for name in stripes}) for k in range(count)]
    parts = each(_choose, gathered, range(count), choice=choice, directed=directed)
    names = (net[dim].to_numpy() for dim in MATRIX)
    return task(_merge, parts, *names, choice, directed, details)


def _choose(
    stripe: dict[str, np.ndarray], number: int, choice: Choice, directed: bool
) -> pd.DataFrame:
    """A stripe's pairs that may be wanted. `sure` is False for a pair that is only among its
    regulator's best in this stripe."""
    score = stripe["score"]
    sure = stripe["weight"] != 0 if choice.refined else score > 0
    if choice.fdr is not None:
        sure &= stripe["q_value"] <= choice.fdr
    if choice.top is not None and sure.sum() > 2 * choice.top:
        sure &= score >= np.partition(score[sure], -2 * choice.top)[-2 * choice.top]
    wanted = sure
    if choice == Choice():
        score = np.where(sure, score, 0)
        sure = sure & _among_best(score)
        wanted = sure | (wanted & _among_best(score.T).T) if directed else sure
    rows, columns = np.divmod(np.flatnonzero(wanted), score.shape[1])
    found = {name: matrix[rows, columns] for name, matrix in (stripe | {"sure": sure}).items()}
    return pd.DataFrame(found | {"target": rows + number * TILE_ROWS, "source": columns})


def _among_best(score: np.ndarray) -> np.ndarray:
    best = np.zeros(score.shape, bool)
    np.put_along_axis(best, best_columns(score, PER_NODE), True, 1)
    return best


def _merge(
    parts: list[pd.DataFrame],
    nodes: np.ndarray,
    neighbors: np.ndarray,
    choice: Choice,
    directed: bool,
    details: bool,
) -> pd.DataFrame:
    table = pd.concat(parts, ignore_index=True)
    codes, names = pd.factorize(np.concatenate([nodes, neighbors]), sort=True)
    source, target = codes[len(nodes) + table["source"]], codes[table["target"]]
    low, high = np.minimum(source, target), np.maximum(source, target)
    table = table.assign(source=source if directed else low, target=target if directed else high)
    table = table.assign(pair=low * len(names) + high).sort_values("pair", kind="stable")
    table = table.sort_values("score", ascending=False, kind="stable")
    if not table["sure"].all():
        table = table[table["sure"] | (table.groupby("source").cumcount() < PER_NODE)]
    table = table.drop_duplicates("pair").iloc[: choice.top].reset_index(drop=True)
    labels = pd.Index(list(names))
    table = table.assign(source=labels[table["source"]], target=labels[table["target"]])
    if not details:
        return table[["source", "target", "score"]]
    signed = table[[name for name in ("weight", "partial_correlation", "screen") if name in table]]
    sign = np.ones(len(table), int)
    for values in reversed(signed.to_numpy().T):
        sign = np.select([values < 0, values > 0], [-1, 1], sign)
    columns = ["source", "target", "score", "sign", *(name for name in DETAILS if name in table)]
    return table.assign(sign=sign)[columns]
