"""The best pairs of a result as a table."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from daskgraph.errors import InputError
from daskgraph.options import check_number, check_whole
from daskgraph.result.schema import MATRIX, require
from daskgraph.stats.significance import FDR
from daskgraph.views.entries import Entries
from daskgraph.views.ranking import best_pairs
from daskgraph.views.signs import EVIDENCE, edge_signs

PER_NODE = 100
DETAILS = ("weight", "partial_correlation", "p_value", "q_value", "stability")
INTERNAL = ["correlation", "covariance"]
"""Columns of `edge_table` that some exports need, and that a user's table leaves out."""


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

    def or_sparse(self, net: xr.Dataset) -> Choice:
        """With nothing set, the result's own graph: fitted, significant, or two edges a node."""
        require(net, "covariance")
        if self != Choice():
            return self
        if "weight" in net and (net["component"] >= 0).any():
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
            "fdr needs p-values, which only the methods screened, exhaustive, published and "
            "classical give. Use one of those, or choose edges with top."
        )
    entries = Entries(net)
    if choice.refined or choice.fdr:
        rows, columns, score = _qualifying(entries, choice)
    else:
        rows, columns, score = best_pairs(entries, PER_NODE, choice.top)

    codes, names = pd.factorize(np.concatenate([net[dim].to_numpy() for dim in MATRIX]), sort=True)
    source, target = codes[net.sizes["node"] + columns], codes[rows]
    low, high = np.minimum(source, target), np.maximum(source, target)
    if not net.attrs.get("directed"):
        source, target = low, high
    pair = low * len(names) + high
    order = np.argsort(2 * pair + (source > target))  # Ties go by name.
    order = order[np.argsort(-score[order], kind="stable")]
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
    if "symbol" in net and net["symbol"].ndim == 1:
        symbols = (
            net["symbol"].to_series().fillna("").reindex(names, fill_value="").to_numpy(object)
        )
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
    shown = [name for name in DETAILS if name in entries.net and (refined or name != "weight")]
    names = [name for name in dict.fromkeys([*shown, *EVIDENCE]) if name in entries.net]
    values = entries.gather(names, rows, columns)
    evidence = {name: values.get(name, np.full(len(rows), np.nan)) for name in EVIDENCE}
    found = {name: values[name] for name in shown}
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


def _qualifying(entries: Entries, choice: Choice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows, columns and scores of the pairs that are fitted or significant, as asked."""
    if choice.refined:
        rows, columns = entries.passing("weight", lambda weight: abs(weight) > 0)
    else:
        rows, columns = entries.passing("q_value", lambda q: q <= choice.fdr)
    if choice.refined and choice.fdr:
        significant = entries.at("q_value", rows, columns) <= choice.fdr
        rows, columns = rows[significant], columns[significant]
    # A result that was refined from a bare covariance has no score.
    score = abs(entries.at("score" if "score" in entries.net else "weight", rows, columns))
    wanted = choice.refined | (score > 0)
    return rows[wanted], columns[wanted], score[wanted]
