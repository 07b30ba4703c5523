"""The best pairs of a result as a table, from its lists or a stripe of nodes at a time."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from daskgraph.errors import InputError
from daskgraph.options import check_number, check_whole
from daskgraph.result.schema import MATRIX, require
from daskgraph.runtime.cores import run_here
from daskgraph.stats.significance import FDR
from daskgraph.tasks import task
from daskgraph.views import triangle
from daskgraph.views.entries import Entries
from daskgraph.views.signs import edge_signs, evidence_at

PER_NODE = 100
DETAILS = ("weight", "partial_correlation", "p_value", "q_value")
INTERNAL = ["correlation", "covariance"]
"""Columns of `edge_table` that some exports need, and that a user's table leaves out."""

Found = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]
"""Rows, columns, scores, and False for a pair that is only among its column's best in a stripe."""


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

    def or_sparse(self, net: xr.Dataset) -> "Choice":
        """With nothing set, the result's own graph: fitted, significant, or two edges a node."""
        require(net, "covariance")
        if self != Choice():
            return self
        if "weight" in net:
            return Choice(refined=True)
        return Choice(fdr=FDR) if has_p_values(net) else Choice(top=2 * net.sizes["node"])

    def __str__(self) -> str:
        best = f"the {self.top:,} best " if self.top else "the " if self.fdr or self.refined else ""
        kind = "edges of the refined graph" if self.refined else "edges"
        cut = f" at a false discovery rate of {self.fdr:g}" if self.fdr else ""
        return best + kind + cut if best else f"each node's {PER_NODE} best pairs"


def has_p_values(net: xr.Dataset) -> bool:
    return "q_value" in net and net.attrs.get("method") not in (None, "linear", "glasso")


def edge_table(net: xr.Dataset, choice: Choice) -> pd.DataFrame:
    """The chosen pairs, each once, best first. Source and target are categorical."""
    require(net, "weight" if choice.refined else "score")
    if choice.fdr and not has_p_values(net):
        raise InputError(
            "fdr needs p-values, which only the methods screened, exhaustive and classical give. "
            "Use one of those, or choose edges with top."
        )
    entries = Entries(net)
    limit = "weight" if choice.refined else "q_value" if choice.fdr else None
    find = _from_lists if limit in entries.derived else _from_stripes
    if limit is None and triangle.suits(entries):
        find = _from_triangle
    rows, columns, score, sure = find(entries, choice)

    codes, names = pd.factorize(np.concatenate([net[dim].to_numpy() for dim in MATRIX]), sort=True)
    source, target = codes[net.sizes["node"] + columns], codes[rows]
    low, high = np.minimum(source, target), np.maximum(source, target)
    if not net.attrs.get("directed"):
        source, target = low, high
    pair = low * len(names) + high
    order = np.lexsort((source, pair, -score))
    if not sure.all():
        rank = pd.Series(order).groupby(columns[order]).cumcount().to_numpy()
        order = order[sure[order] | (rank < PER_NODE)]
    order = order[~pd.Index(pair[order]).duplicated()][: choice.top]

    kind = pd.CategoricalDtype(pd.Index(list(names)))
    table = pd.DataFrame(
        {
            "source": pd.Categorical.from_codes(source[order], dtype=kind),
            "target": pd.Categorical.from_codes(target[order], dtype=kind),
            "score": score[order],
            **_details(entries, rows[order], columns[order], choice.refined),
        }
    )
    if "symbol" in net:
        symbols = net["symbol"].to_series().reindex(names, fill_value="").to_numpy(object)
        table = table.assign(
            source_symbol=symbols[source[order]], target_symbol=symbols[target[order]]
        )
    return table


def _details(
    entries: Entries, rows: np.ndarray, columns: np.ndarray, refined: bool
) -> dict[str, np.ndarray]:
    """The sign, the estimates and the INTERNAL columns.

    `correlation` is the partial correlation or, if that lacks the edge's sign, the screen's size.
    """
    evidence = evidence_at(entries, rows, columns)
    found = {
        name: evidence[name] if name in evidence else entries.at(name, rows, columns)
        for name in DETAILS
        if name in entries.net and (refined or name != "weight")
    }
    # Of a bare covariance, the fit is all that is known.
    sign = (
        edge_signs(**evidence) if "score" in entries.net else np.where(found["weight"] < 0, -1, 1)
    )
    if refined:
        found["weight"] = np.copysign(found["weight"], sign)
    estimate = evidence["partial_correlation"]
    size = abs(np.nan_to_num(np.where(estimate * sign > 0, estimate, evidence["screen"])))
    internal = {"correlation": size * sign.astype(size.dtype), "covariance": evidence["covariance"]}
    return {"sign": sign, **found, **internal}


def _from_lists(entries: Entries, choice: Choice) -> Found:
    if choice.refined:
        rows, columns = entries.listed("weight", lambda weight: weight != 0)
    else:
        rows, columns = entries.listed("q_value", lambda q: q <= choice.fdr)
    score = abs(entries.at(_ranked_by(entries), rows, columns))
    wanted = choice.refined | (score > 0)
    if choice.refined and choice.fdr:
        wanted &= entries.at("q_value", rows, columns) <= choice.fdr
    return rows[wanted], columns[wanted], score[wanted], wanted[wanted]


def _from_triangle(entries: Entries, choice: Choice) -> Found:
    if choice.top is None:
        rows, columns, score = triangle.best_of_each(entries, PER_NODE)
    else:
        rows, columns, score = triangle.best_of_all(entries, choice.top)
    return rows, columns, score, np.ones(len(rows), bool)


def _ranked_by(entries: Entries) -> str:
    """A result that was refined from a bare covariance has no score."""
    return "score" if "score" in entries.net else "weight"


def _from_stripes(entries: Entries, choice: Choice) -> Found:
    tiles = entries.tiles(_ranked_by(entries))
    scores = tiles if "score" in entries.net else abs(tiles)
    allowed = entries.tiles("weight") != 0 if choice.refined else None
    if choice.fdr:
        passes = entries.tiles("q_value") <= choice.fdr
        allowed = passes & (scores > 0 if allowed is None else allowed)
    masks = None if allowed is None else allowed.to_delayed()
    directed, start, parts = bool(entries.net.attrs.get("directed")), 0, []
    for k, stripe in enumerate(scores.to_delayed()):
        mask = None if masks is None else list(masks[k])
        parts.append(task(_choose, list(stripe), mask, start, choice, directed))
        start += scores.chunks[0][k]
    rows, columns, score, sure = map(np.concatenate, zip(*run_here(parts), strict=True))
    return rows, columns, score, sure


def _choose(
    tiles: list[np.ndarray],
    masks: list[np.ndarray] | None,
    start: int,
    choice: Choice,
    directed: bool,
) -> Found:
    """A stripe's pairs that may be wanted."""
    score = np.fmax(np.hstack(tiles), 0)
    wanted = sure = score > 0 if masks is None else np.hstack(masks)
    if choice == Choice():
        sure = wanted & _among_best(score)
        wanted = sure | (wanted & _among_best(score.T).T) if directed else sure
    elif choice.top is not None and len(open_ := score[wanted]) > 2 * choice.top:
        wanted &= score >= np.partition(open_, -2 * choice.top)[-2 * choice.top]
    rows, columns = np.divmod(np.flatnonzero(wanted), score.shape[1])
    return rows + start, columns, score[rows, columns], sure[rows, columns]


def _among_best(score: np.ndarray) -> np.ndarray:
    best = np.full(score.shape, score.shape[1] <= PER_NODE)
    if score.shape[1] > PER_NODE:
        np.put_along_axis(best, np.argpartition(score, -PER_NODE)[:, -PER_NODE:], True, 1)
    return best
