"""From what the tasks found, in working order, to labelled variables in the input's order."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
import xarray as xr
import zarr

from daskgraph.result.migration import from_format_1
from daskgraph.result.schema import CHUNKS, variables
from daskgraph.stats.conditioning import pair_count
from daskgraph.stats.kernel import Estimates, Tested
from daskgraph.stats.ranking import Scores
from daskgraph.stats.significance import pooled_p_values, q_values


class Findings(NamedTuple):
    """What the graph of `learn` gives."""

    standardised: np.ndarray | zarr.Array
    screen_factor: np.ndarray | zarr.Array
    kept: np.ndarray
    varies: np.ndarray
    """False for a node that is constant once bad samples and values are gone."""
    repaired: np.ndarray
    scores: Scores
    tested: Tested | None
    chosen: dict[str, Any]
    """Settings that were chosen from the data."""


def in_input_order(values: np.ndarray, order: np.ndarray, nodes: int, rest: Any) -> np.ndarray:
    """Put `values` at the places `order`, and `rest` at the others."""
    placed = np.full(nodes, rest, np.result_type(values, rest))
    placed[order] = values
    return placed


def assemble(
    findings: Findings,
    data: xr.Dataset,
    order: np.ndarray,
    status: np.ndarray,
    is_neighbor: np.ndarray,
    attributes: Mapping[str, Any],
) -> xr.Dataset:
    """The stored variables of a result. Its two factors still read from the findings' arrays."""
    nodes, scores, varies = data.sizes["node"], findings.scores, findings.varies
    neighbors = len(scores.neighbor_gain)
    status = status.copy()
    status[order[~varies]] = "constant once cleaned"
    blank = np.where(status == "ok", 0, np.nan).astype(np.float32)
    source = in_input_order(np.arange(len(order)), order, nodes, 0)

    def factor(array: np.ndarray | zarr.Array) -> da.Array:
        rows = da.from_array(array, ("32MiB", -1), name=False)[source]
        height = max(rows.chunksize[0] // CHUNKS["node"], 1) * CHUNKS["node"]
        return rows.rechunk((height, -1)) + blank[:, None]

    pairs, estimates, given = findings.tested or _NO_PAIRS
    usable = varies[pairs].all(1)
    p_value = pooled = estimates.p_value[usable]
    if "related_share" in findings.chosen and estimates.plain_p_value is not None:
        plain = estimates.plain_p_value[usable]
        pooled = pooled_p_values(p_value, plain, findings.chosen["related_share"])
    arrays = {
        "sample_weight": findings.kept | (attributes["method"] in ("classical", "glasso")),
        "status": status,
        "repaired": in_input_order(findings.repaired, order, nodes, 0),
        "standardised": factor(findings.standardised),
        "screen_factor": factor(findings.screen_factor),
        "node_gain": scores.node_gain[source] + blank,
        "neighbor_gain": in_input_order(scores.neighbor_gain, order[:neighbors], nodes, np.nan)[
            is_neighbor
        ],
        "bonus_nodes": order[scores.places],
        "bonus": scores.bonus,
        "pair_nodes": order[pairs[usable]],
        "pair_estimate": estimates.partial_correlation[usable],
        "pair_p_value": p_value,
        "pair_q_value": np.maximum(q_values(pooled, pair_count(len(order), neighbors)), p_value),
    }
    if "symbol" in data:
        arrays["symbol"] = data["symbol"].to_numpy()
    if given is not None:
        arrays["pair_given"] = np.append(order, -1)[given[usable]]
    names = data["node"].to_numpy().astype(object)
    coords = {
        "node": names,
        "neighbor": names[is_neighbor],
        "sample": data["sample"].to_numpy().astype(object),
    }
    return from_format_1(
        xr.Dataset(variables(arrays), coords, {**attributes, "chosen": findings.chosen})
    )


_NO_PAIRS = Tested(np.empty((0, 2), int), Estimates(*np.empty((3, 0))))
