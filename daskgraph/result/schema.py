"""Every variable of a result, with its dimensions, type and meaning."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import xarray as xr

from daskgraph.errors import InputError
from daskgraph.listing import examples

MATRIX = ("node", "neighbor")
CHUNKS = {"node": 512, "neighbor": 2048, "other": 2048, "sample": 16384, "run": 1, "block": 1}
"""Of the arrays with several dimensions, whose others are whole. A matrix's chunk takes 4 MB."""


class Variable(NamedTuple):
    dims: tuple[str, ...]
    dtype: str | None
    """None is whichever it comes in."""
    meaning: str


MATRICES = {
    "partial_correlation": Variable(MATRIX, "f4", "The method's signed estimate; NaN if untested"),
    "score": Variable(MATRIX, "f4", "Non-negative rank of every pair"),
    "p_value": Variable(MATRIX, "f8", "Against no direct relation; NaN where there is none"),
    "q_value": Variable(MATRIX, "f8", "False discovery rate over all screened pairs"),
    "stability": Variable(MATRIX, "f4", "Share of the resamples that rank the pair among the best"),
    "screen": Variable(MATRIX, "f4", "Shrinkage partial correlation of every pair"),
    "covariance": Variable(MATRIX, "f4", "Of the standardised nodes"),
    "weight": Variable(
        MATRIX, "f8", "Edge weight in the structured graph; negative for repression"
    ),
}
"""Built lazily from the variables below, which take far less room."""

LEARNED = {
    "sample_weight": Variable(("sample",), "f4", "How far each sample was trusted, 0 to 1"),
    "sample_distance": Variable(("sample",), "f4", "Squared, from the other samples; 1 is typical"),
    "sample_reason": Variable(("sample",), "O", "Why the weight is under 1; empty if it is not"),
    "design": Variable(("sample", "covariate"), "f4", "Spans the covariates that were taken out"),
    "status": Variable(("node",), "O", "ok, or why the node was set aside"),
    "symbol": Variable(("node",), "O", "Gene symbol, where IDs name the nodes; empty if none"),
    "repaired": Variable(
        ("node",), "i4", "How many of the node's values were changed or filled in"
    ),
    "skewness": Variable(("node",), "f4", "Of its cleaned values; large for a rare gene"),
    "mean_count": Variable(("node",), "f4", "Of a group's counts"),
    "noise_share": Variable(("node",), "f4", "How much of its variance there is counting noise"),
    "standardised": Variable(("node", "sample"), "f4", "Rows whose products are the covariance"),
    "gram": Variable(("node", "other"), "f4", "Those products, where samples are many"),
    "gram_column": Variable(("node",), "i4", "Place in other; -1 for a node that was set aside"),
    "node_position": Variable(("node",), "i4", "Place in node as learned, before any selection"),
    "sample_position": Variable(("sample",), "i4", "The same in sample"),
    "root": Variable(
        ("node", "direction"), "f8", "A factor of the bare covariance that refine was given"
    ),
    "repair_places": Variable(("repair", "axis"), "i4", "Places in sample and node of each"),
    "repair_values": Variable(("repair", "axis"), "f8", "What it was, and what it became"),
    "sparse_data": Variable(("run", "block", "entry"), "f4", "Transformed values, as CSR"),
    "sparse_indices": Variable(("run", "block", "entry"), None, "Their places in node"),
    "sparse_indptr": Variable(("run", "block", "row"), "i4", "Where each sample's values start"),
    "sample_basis": Variable(("sample", "term"), "f4", "Of the mean, covariates and depth"),
    "node_trend": Variable(("node", "term"), "f4", "Coefficients on that basis"),
    "node_scale": Variable(("node",), "f4", "What gives each node's row a length of 1"),
    "screen_factor": Variable(("node", "direction"), "f4", "Rows whose products give the screen"),
    "screen_sign": Variable(("direction",), "f4", "Of each direction in those products"),
    "screen_slope": Variable(("node",), "f4", "How far the covariance adds to the screen"),
    "loadings": Variable(("node", "factor"), "f4", "Rows whose products add to it in the score"),
    "node_gain": Variable(("node",), "f4", "Row factor of the score"),
    "neighbor_gain": Variable(("neighbor",), "f4", "Column factor of the score"),
    "broad_loadings": Variable(("node", "broad"), "f4", "On the factors that tests allow for"),
    "bonus_nodes": Variable(
        ("boost", "end"), "i4", "Places in node of a boosted node and neighbor"
    ),
    "bonus": Variable(("boost",), "f4", "What the sparse and kernel steps add to that score"),
    "pick_nodes": Variable(
        ("pick", "end"), "i4", "Places in node of a pair that a resample picked"
    ),
    "pick_share": Variable(("pick",), "f4", "Share of the resamples that picked it"),
    "pair_nodes": Variable(("pair", "end"), "i4", "Places in node of a tested pair's ends"),
    "pair_estimate": Variable(("pair",), "f4", "NaN if the conditioning explains an end in full"),
    "pair_p_value": Variable(("pair",), "f8", "P-value of a tested pair"),
    "pair_q_value": Variable(("pair",), "f8", "Q-value of a tested pair"),
    "pair_factor": Variable(("pair", "broad"), "f4", "The one that it was not given, or 0"),
    "pair_given": Variable(
        ("pair", "slot"), "i4", "Places in node of what it was conditioned on, or -1"
    ),
}

REFINED = {
    "component": Variable(("node",), "i4", "Module of each node, largest first; -1 if none"),
    "module_stability": Variable(
        ("node",), "f4", "How well its module recurs in resamples, 0 to 1"
    ),
    "edge_nodes": Variable(("edge", "end"), "i4", "Places in node of a structured edge's ends"),
    "edge_weight": Variable(("edge",), "f8", "Signed weight of that edge"),
    "spectrum": Variable(("eigenvalue",), "f8", "Of the Laplacian of the unsigned weights, rising"),
    "objective": Variable(("iteration",), "f8", "History of the final fit, summed over modules"),
}


def variables(arrays: Mapping[str, Any]) -> dict[str, xr.Variable]:
    """Give arrays their dimensions, type and description."""
    table = MATRICES | LEARNED | REFINED
    found: dict[str, xr.Variable] = {}
    for name, array in arrays.items():
        dims, dtype, meaning = table[name]
        found[name] = xr.Variable(dims, array.astype(dtype or array.dtype), {"long_name": meaning})
    return found


def require(net: object, name: str) -> None:
    """Check that `net` is a result that holds the matrix `name`."""
    verb = "refine" if name == "weight" else "learn"
    if not isinstance(net, xr.Dataset):
        raise InputError(f"Expected the result of `{verb}` or `load`, not a {type(net).__name__}.")
    if "group" in net.dims:
        names = net.indexes["group"]
        raise InputError(
            f"This result has a network for each of the groups {examples(names, 20)}. Choose one, "
            f"as in net.sel(group={next(iter(names), '')!r}) or with --group."
        )
    if name not in net:
        raise InputError(f"This result has no {name}. Run `{verb}` first.")
    found, wanted = set(net[name].dims), set((MATRICES | LEARNED)[name].dims)
    if wanted - found:
        raise InputError(f"{name} has lost a dimension. Select with a list, as in node=['TP53'].")
    if found - wanted:
        raise InputError(
            f"{name} has gained the dimension {min(map(str, found - wanted))}, as `where` makes "
            "it do. Select with `sel` or `isel` instead."
        )
