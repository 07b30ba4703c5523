"""Lazy node-by-neighbor matrices, a tile at a time, from the factors and lists that are stored."""

import hashlib
from collections.abc import Callable
from functools import reduce
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr

from daskgraph.result.schema import LEARNED, MATRICES, REFINED, variables

TILE_ROWS, TILE_COLUMNS = 512, 2048
RUN = 4096
"""Samples that a product takes at once."""
SCORE_LISTS = ("node_gain", "neighbor_gain", "bonus_nodes", "bonus")
LISTS = {
    "partial_correlation": ("pair_nodes", "pair_estimate", np.nan, 1.0),
    "p_value": ("pair_nodes", "pair_p_value", np.nan, np.nan),
    "q_value": ("pair_nodes", "pair_q_value", np.nan, np.nan),
    "weight": ("edge_nodes", "edge_weight", 0.0, 0.0),
}
"""Where a matrix's listed entries are, what they are, what the others are, and its diagonal."""
COPY = "follows_rule"
"""The attribute of a matrix that is stored whole although `derive` would build the same."""
LABELS = ("node", "neighbor", "sample", "status", "repaired", "sample_weight")
"""What can be cut or edited with no matrix ceasing to follow its rule."""


def derive(net: xr.Dataset, width: int | None = None) -> dict[str, xr.Variable]:
    """Each matrix whose ingredients are in `net`, in tiles of the usual `width` or another."""
    places = net.indexes["node"].get_indexer(net.indexes["neighbor"])
    if (places < 0).any():
        return {}
    # `where` broadcasts every variable against its condition, after which it is no ingredient.
    schema = (LEARNED | REFINED).items()
    if any(name in net and net[name].dims != variable.dims for name, variable in schema):
        return {}
    tiling, found = _Tiling(net, places, width or TILE_COLUMNS), {}
    if "standardised" in net:
        found["covariance"] = tiling.products("standardised")
    if "screen_factor" in net:
        found["screen"] = found["partial_correlation"] = tiling.products("screen_factor")
        if set(SCORE_LISTS) <= set(net):
            found["score"] = tiling.scores(found["screen"], net.attrs["directed"])
    for name, rule in LISTS.items():
        if rule[1] in net and is_listed(net, name):
            found[name] = tiling.listed(name, *rule)
    return variables(found)


def is_listed(net: xr.Dataset, name: str) -> bool:
    """The partial correlations of `linear` are not: they are the screen."""
    return name in LISTS and (name != "partial_correlation" or net.attrs["method"] != "linear")


def as_derived(net: xr.Dataset) -> list[str]:
    """The matrices of `net` that are what `derive` would build: not cut, edited or read whole."""

    def is_same(held: xr.Variable, built: xr.Variable) -> bool:
        names = getattr(held.data, "name", None), built.data.name
        return names[0] == names[1] or names == held.encoding.get(COPY)

    return [
        name for name, x in derive(net).items() if name in net and is_same(net[name].variable, x)
    ]


def is_as_made(net: xr.Dataset) -> bool:
    """Whether `net` is as `learn` and `refine` left it, but for variables that were added."""
    whole = (MATRICES.keys() & net.keys()) - {*as_derived(net), "partial_correlation"}
    return not whole and net.attrs.get("labels") == _hash_of_labels(net)


def _hash_of_labels(net: xr.Dataset) -> str:
    labels = [net[name].to_numpy().tolist() for name in LABELS if name in net.variables]
    return hashlib.sha256(repr(labels).encode()).hexdigest()


def recognise_copies(net: xr.Dataset) -> None:
    """Let a matrix that is marked as a stored COPY count as derived, until either one changes."""
    for name, built in derive(net).items():
        if name in net and net[name].attrs.pop(COPY, False):
            net[name].encoding[COPY] = net[name].data.name, built.data.name


def with_matrices(net: xr.Dataset) -> xr.Dataset:
    """Add the matrices that `net` lacks, listed first, and the hash that `is_as_made` checks."""
    if "labels" not in net.attrs:
        net = net.assign_attrs(labels=_hash_of_labels(net))
    net = net.assign({name: matrix for name, matrix in derive(net).items() if name not in net})
    return net[
        [*(name for name in MATRICES if name in net), *(n for n in net if n not in MATRICES)]
    ]


class _Tiling:
    """Builds matrices from tile functions, which get the node places of their rows and columns."""

    def __init__(self, net: xr.Dataset, places: np.ndarray, width: int) -> None:
        self.net, self.places, self.width = net, places, width
        self.rows = da.arange(net.sizes["node"], chunks=TILE_ROWS)
        self.columns = da.from_array(places, width)

    def products(self, name: str) -> da.Array:
        factor = da.asarray(self.net[name].data)
        rows = factor.rechunk((TILE_ROWS, -1))
        subset = (
            factor
            if len(self.places) == len(factor) and (np.diff(self.places) > 0).all()
            else factor[self.places]
        )
        return self._tiles(_products, "f4", rows, "it", subset.rechunk((self.width, -1)), "jt")

    def scores(self, screen: da.Array, directed: bool) -> da.Array:
        lists = self._whole(*SCORE_LISTS)
        return self._tiles(
            score_tile, "f4", screen, "ij", self.places, None, *lists, directed=directed
        )

    def listed(self, name: str, ends: str, values: str, rest: float, diagonal: float) -> da.Array:
        lists = self._whole(ends, values, "component" if name == "weight" else "node_gain")
        return self._tiles(_listed, MATRICES[name].dtype, *lists, rest=rest, diagonal=diagonal)

    def _whole(self, *names: str) -> list[Any]:
        """Arguments that hand each tile the whole of these variables."""
        arguments: list[Any] = []
        for name in names:
            array = da.asarray(self.net[name].data).rechunk(-1)
            arguments += [array, tuple(f"{name} {axis}" for axis in range(array.ndim))]
        return arguments

    def _tiles(
        self, function: Callable[..., np.ndarray], dtype: str, *args: Any, **kwargs: Any
    ) -> da.Array:
        meta = np.empty((0, 0), dtype)
        return da.blockwise(
            function,
            "ij",
            self.rows,
            "i",
            self.columns,
            "j",
            *args,
            concatenate=True,
            align_arrays=False,
            meta=meta,
            **kwargs,
        )


def _within(rows: np.ndarray, columns: np.ndarray, ends: np.ndarray) -> tuple[Any, np.ndarray]:
    """Where in a tile the listed (row node, column node) fall, and which of them do."""
    near = np.flatnonzero((ends[:, 0] >= rows[0]) & (ends[:, 0] <= rows[-1]))
    order = np.argsort(columns)
    column = order[np.searchsorted(columns, ends[near, 1], sorter=order) % len(columns)]
    inside = columns[column] == ends[near, 1]
    return (ends[near[inside], 0] - rows[0], column[inside]), near[inside]


def _diagonal(rows: np.ndarray, columns: np.ndarray) -> Any:
    return _within(rows, columns, np.column_stack([columns, columns]))[0]


def _products(
    rows: np.ndarray, columns: np.ndarray, left: np.ndarray, right: np.ndarray
) -> np.ndarray:
    """A node that was set aside has a row of NaN, which spreads to all of its pairs."""
    # In float64, or the rounding would differ between (i, j) and (j, i).
    runs = (slice(start, start + RUN) for start in range(0, left.shape[1], RUN))
    parts = (left[:, run].astype(np.float64) @ right[:, run].T.astype(np.float64) for run in runs)
    tile = reduce(np.add, parts).astype(np.float32)
    same = _diagonal(rows, columns)
    tile[same] = 1 + 0 * tile[same]
    return np.clip(tile, -1, 1, out=tile)


def score_tile(
    rows: np.ndarray,
    columns: np.ndarray,
    screen: np.ndarray,
    places: np.ndarray,
    node_gain: np.ndarray,
    neighbor_gain: np.ndarray,
    bonus_nodes: np.ndarray,
    bonus: np.ndarray,
    directed: bool,
) -> np.ndarray:
    """With no regulator list, a pair takes the better of its two directions."""
    size, gain = abs(screen), np.zeros(len(node_gain), np.float32)
    gain[places] = neighbor_gain

    def one_way(row_gain: np.ndarray, column_gain: np.ndarray, ends: np.ndarray) -> np.ndarray:
        tile = np.outer(row_gain[rows], column_gain[columns])
        tile *= size
        where, which = _within(rows, columns, ends)
        np.add.at(tile, where, bonus[which])
        return tile

    tile = one_way(node_gain, gain, bonus_nodes)
    if not directed:
        np.maximum(tile, one_way(gain, node_gain, bonus_nodes[:, ::-1]), out=tile)
    tile[_diagonal(rows, columns)] *= 0
    return tile


def _listed(
    rows: np.ndarray,
    columns: np.ndarray,
    ends: np.ndarray,
    values: np.ndarray,
    per_node: np.ndarray,
    rest: float,
    diagonal: float,
) -> np.ndarray:
    """A symmetric tile from each pair listed once. `per_node` is NaN for a node set aside."""
    tile = np.full((len(rows), len(columns)), rest, values.dtype)
    for way in (ends, ends[:, ::-1]):
        where, which = _within(rows, columns, way)
        tile[where] = values[which]
    same = _diagonal(rows, columns)
    tile[same] = diagonal + 0 * per_node[rows[same[0]]]
    return tile
