"""From what the steps found, in working order, to labelled variables in the input's order."""

from collections.abc import Mapping
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr
from scipy import sparse

from daskgraph.data.selection import Selection
from daskgraph.result.schema import CHUNKS, variables
from daskgraph.runtime.runner import Runner, constant
from daskgraph.steps.method import Findings
from daskgraph.steps.ordering import reordered
from daskgraph.steps.pairs import Tested
from daskgraph.stores.sparse import Packed, pack

UNTESTED = Tested(np.empty((0, 2), int), np.empty(0), np.empty(0), np.empty(0))


def in_input_order(values: np.ndarray, order: np.ndarray, nodes: int, rest: Any) -> np.ndarray:
    """Put the rows of `values` at the places `order`, and `rest` at the others."""
    placed = np.full((nodes, *values.shape[1:]), rest, np.result_type(values, rest))
    placed[order] = values
    return placed


def assemble(
    runner: Runner, found: Findings, data: xr.Dataset, nodes: Selection, about: Mapping[str, Any]
) -> xr.Dataset:
    """The stored variables of a result. The large ones still read from the runner's checkpoints."""
    order, count, scores = nodes.order, data.sizes["node"], found.scores
    status, varies = nodes.status.copy(), found.values.scale > 0
    status[order[~varies]] = "constant once cleaned"
    blank = np.where(status == "ok", 0, np.nan).astype(np.float32)
    source = in_input_order(np.arange(len(order)), order, count, 0)

    def by_node(array: Any) -> Any:
        rows = array[source] + (blank if array.ndim == 1 else blank[:, None])
        if isinstance(rows, np.ndarray):
            return rows
        return rows.rechunk({0: max(rows.chunksize[0] // CHUNKS["node"], 1) * CHUNKS["node"]})

    samples, (repair_places, repair_values) = found.cleaned.samples, _repairs(runner, found)
    tested = found.tested or UNTESTED
    usable = varies[tested.pairs].all(1)
    uses_all = about["method"] in ("classical", "glasso")
    gains = in_input_order(scores.neighbor_gain, order[: nodes.neighbors], count, np.nan)
    arrays = {
        "sample_weight": np.maximum(samples.weight, uses_all),
        "sample_distance": samples.distance,
        "sample_reason": np.where(uses_all, "", samples.reason),
        "status": status,
        "repaired": np.bincount(repair_places[:, 1], minlength=count),
        "skewness": by_node(found.values.skewness),
        "repair_places": repair_places,
        "repair_values": repair_values,
        "screen_factor": by_node(found.screened.factor.lazy),
        "screen_sign": found.screened.signs,
        "screen_slope": by_node(found.screened.slopes),
        "loadings": by_node(scores.loadings),
        "node_gain": by_node(scores.node_gain),
        "neighbor_gain": (gains + blank)[nodes.is_neighbor],
        "bonus_nodes": order[scores.places],
        "bonus": scores.bonus,
        "pair_nodes": order[tested.pairs[usable]],
        "pair_estimate": tested.estimate[usable],
        "pair_p_value": tested.p_value[usable],
        "pair_q_value": tested.q_value[usable],
        "broad_loadings": by_node(found.confounders.broad_loadings()),
    }
    if isinstance(found.values.source, Packed):
        runs = _in_runs(runner, found.values.source, found.values.values, order, count)
        arrays |= {f"sparse_{name}": part for name, part in runs._asdict().items()}
        arrays["sample_basis"] = found.values.basis
        arrays["node_trend"] = by_node(found.values.trend)
        arrays["node_scale"] = by_node(found.values.scale)
    else:
        arrays["standardised"] = by_node(found.values.lazy)
    if len(samples.weight) > len(order):
        tiles, is_ok = found.covariance.array.lazy, status == "ok"
        arrays["gram"] = reordered(runner, "write", tiles, source, source[is_ok]) + blank[:, None]
        arrays["gram_column"] = np.where(is_ok, is_ok.cumsum() - 1, -1)
    if found.screened.slopes.any() and about["options"]["covariance"] == "sample":
        arrays["screen"] = (
            _whole_screen(runner, found, source)[:, nodes.is_neighbor] + blank[:, None]
        )
    if found.stability is not None:
        arrays["pick_nodes"], arrays["pick_share"] = order[found.stability[0]], found.stability[1]
    if nodes.covariates is not None:
        arrays["design"] = nodes.covariates
    if "symbol" in data:
        arrays["symbol"] = data["symbol"].to_numpy()
    if tested.given is not None:
        arrays["pair_given"] = np.append(order, -1)[tested.given[usable]]
        arrays["pair_factor"] = found.confounders.own_factors(tested.pairs[usable, 1])
    names = data["node"].to_numpy().astype(object)
    coords = {
        "node": names,
        "neighbor": names[nodes.is_neighbor],
        "sample": data["sample"].to_numpy().astype(object),
    }
    return xr.Dataset(variables(arrays), coords, {**about, "chosen": found.chosen})


def _repairs(runner: Runner, found: Findings) -> tuple[np.ndarray, np.ndarray]:
    """Rows (sample, node) and (observed, repaired). Of sparse data, only gaps are changed."""
    data, repairs = found.data, found.cleaned.repairs
    if repairs is None and not data.survey["gaps"].any():
        return np.empty((0, 2), int), np.empty((0, 2))
    raw = data.raw()
    if repairs is None:
        repairs = da.where(da.isnan(raw), data.typical()[:, None], np.nan)
    rows = runner.compute(da.map_blocks(_listed, repairs, raw, chunks=(4, np.nan), meta=raw._meta))
    return np.column_stack([rows[1], data.order[rows[0].astype(int)]]).astype(int), rows[2:].T


def _listed(repairs: np.ndarray, raw: np.ndarray, block_info: Any) -> np.ndarray:
    samples, nodes = np.nonzero(~np.isnan(repairs.T))
    start = block_info[0]["array-location"][1][0]
    return np.array([nodes, start + samples, raw[nodes, samples], repairs[nodes, samples]])


def _in_runs(
    runner: Runner, kept: Packed, values: da.Array, order: np.ndarray, nodes: int
) -> Packed:
    """The sparse values with each run's blocks joined, and the input's places as columns."""
    lengths = kept.indptr.lazy.map_blocks(
        _entries, drop_axis=(1, 2), chunks=(1,), meta=np.empty(0, int)
    )
    chunks = values.chunks[0], (nodes,)
    runs = values.map_blocks(_placed, constant(order), nodes, chunks=chunks, meta=values._meta)
    return pack(runs, int(runner.compute(lengths).max()))


def _entries(indptr: np.ndarray) -> np.ndarray:
    return indptr.max(2).sum(1)


def _placed(run: sparse.csr_array, order: np.ndarray, nodes: int) -> sparse.csr_array:
    columns = order.astype(np.int32)[run.indices]
    return sparse.csr_array((run.data, columns, run.indptr), (run.shape[0], nodes))


def _whole_screen(runner: Runner, found: Findings, source: np.ndarray) -> da.Array:
    """Its rule needs the robust covariance, where the result holds the ordinary one."""
    chunks = da.core.normalize_chunks(CHUNKS["neighbor"], (len(found.data.order),) * 2)
    reader, meta = found.screened.reader(), np.empty((0, 0), np.float32)
    screen = da.map_blocks(_tile, reader, chunks=chunks, meta=meta)
    return reordered(runner, "write-screen", screen, source, source)


def _tile(screen: Any, block_info: Any) -> np.ndarray:
    rows, columns = (slice(*ends) for ends in block_info[None]["array-location"])
    tile = screen.tile(rows, columns)
    if rows == columns:
        np.fill_diagonal(tile, 1)
    return tile
