"""Lazy node-by-neighbor matrices, a tile at a time, from the factors and lists that are stored."""

import hashlib
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr

from daskgraph.result.schema import CHUNKS, LEARNED, MATRICES, MATRIX, REFINED, variables
from daskgraph.result.standardised import from_sparse
from daskgraph.result.tiles import Picks, Tile
from daskgraph.stats.scores import screen_of, strength_of

LISTS = {
    "partial_correlation": ("pair_nodes", "pair_estimate", np.nan, 1.0),
    "p_value": ("pair_nodes", "pair_p_value", np.nan, np.nan),
    "q_value": ("pair_nodes", "pair_q_value", np.nan, np.nan),
    "stability": ("pick_nodes", "pick_share", 0.0, np.nan),
    "weight": ("edge_nodes", "edge_weight", 0.0, 0.0),
}
"""Where a matrix's listed entries are, what they are, what the others are, and its diagonal."""
DERIVABLE = ("standardised", "covariance", "screen", "score", *LISTS)
"""What has a rule. Each may be built from those before it."""
COPY = "follows_rule"
"""The attribute of a matrix that is stored whole although its rule would build the same."""
LABELS = ("node", "neighbor", "sample", "status", "repaired", "sample_weight")
"""What can be cut or edited with no matrix ceasing to follow its rule."""


def with_matrices(net: xr.Dataset) -> xr.Dataset:
    """Add the matrices that `net` lacks, listed first, and the hash that `is_as_made` checks."""
    net = _as_if_loaded(net)
    for name, built in (derived := derive(net)).items():
        if name in net and net[name].attrs.pop(COPY, False):
            net[name].encoding[COPY] = net[name].data.name, built.data.name
    net = net.assign({name: matrix for name, matrix in derived.items() if name not in net})
    if "labels" not in net.attrs:
        net = net.assign_attrs(labels=_hash_of_labels(net))
    return net[
        [*(name for name in MATRICES if name in net), *(n for n in net if n not in MATRICES)]
    ]


def _as_if_loaded(net: xr.Dataset) -> xr.Dataset:
    """A value for each node or sample is in memory. The rest is lazy, so `where` costs nothing."""
    if "sample" in net.dims:
        positions = {f"{dim}_position": np.arange(net.sizes[dim]) for dim in ("node", "sample")}
        net = net.assign(variables({k: x for k, x in positions.items() if k not in net}))
    if "gram" in net and "gram_column" not in net:
        net = net.assign(variables({"gram_column": net["node_position"].to_numpy()}))
    learned = {name: net[name].variable for name in LEARNED if name in net}
    labels = [name for name, x in learned.items() if x.dims in (("node",), ("sample",))]
    lazy = {
        name: x.chunk({dim: CHUNKS.get(str(dim), -1) for dim in x.dims})
        for name, x in learned.items()
        if name not in labels and x.chunks is None and x.dtype != object
    }
    return net.assign(net[labels].compute().data_vars).assign(lazy)


def derive(net: xr.Dataset) -> dict[str, xr.Variable]:
    """What the rules build from the variables of `net`.

    A matrix that `net` holds with other values is an ingredient of the later ones.
    """
    # `where` broadcasts every variable against its condition, after which it is no ingredient.
    schema = (LEARNED | REFINED | MATRICES).items()
    if any(name in net and net[name].dims != variable.dims for name, variable in schema):
        return {}
    tiling, found = Tiling(net, stored := set[str]()), dict[str, xr.Variable]()
    has_ends = (tiling.places >= 0).all()  # A selection may leave neighbors that are not nodes.
    for name in DERIVABLE if has_ends else ["standardised"]:
        if (built := tiling.matrix(name)) is not None:
            found |= variables({name: built})
        if name in net and not (name in found and _is_same(net[name].variable, found[name])):
            stored.add(name)
    return found


def _is_same(held: xr.Variable, built: xr.Variable) -> bool:
    names = getattr(held.data, "name", None), built.data.name
    return names[0] == names[1] or names == held.encoding.get(COPY)


def as_derived(net: xr.Dataset) -> list[str]:
    """The variables of `net` that are what their rule builds: not cut, edited or read whole."""
    built = derive(net).items()
    return [name for name, x in built if name in net and _is_same(net[name].variable, x)]


def stored_whole(net: xr.Dataset) -> set[str]:
    """The matrices of `net` whose values must be read, since no rule gives them."""
    return {name for name in MATRICES if name in net} - set(as_derived(net))


def is_listed(net: xr.Dataset, name: str) -> bool:
    """The partial correlations of `linear` are not: they are the screen."""
    return name in LISTS and (name != "partial_correlation" or net.attrs.get("method") != "linear")


def is_as_made(net: xr.Dataset) -> bool:
    """Whether `net` is as `learn` and `refine` left it, but for variables that were added."""
    return net.attrs.get("labels") == _hash_of_labels(net)


def _hash_of_labels(net: xr.Dataset) -> str:
    labels = [net[name].to_numpy().tolist() for name in LABELS if name in net.variables]
    return hashlib.sha256(repr(labels + sorted(stored_whole(net))).encode()).hexdigest()


def gram_of(net: xr.Dataset, rows: np.ndarray, columns: np.ndarray) -> da.Array:
    """`gram` between these places in `node`. Its own columns are the nodes that took part."""
    lazy, others = _take(da.asarray(net["gram"].data), rows, 0), net["gram_column"].to_numpy()
    if (known := others[columns] >= 0).all():
        return _take(lazy, others[columns], 1)
    # A node that was set aside borrows the column before it, whose chunk is read anyway.
    lenders = columns[np.maximum.accumulate(known * np.arange(len(known)))]
    return _take(lazy, others[lenders].clip(0), 1) + np.where(known, 0, np.nan).astype("f4")


def _take(array: da.Array, indices: np.ndarray, axis: int) -> da.Array:
    every = np.array_equal(indices, np.arange(array.shape[axis]))
    return array if every else da.take(array, indices, axis)


class Tiling:
    """Builds the matrices of `net` in tiles of a `shape`, by their rules unless they are `stored`.

    Only products in float64 round to the same value at (i, j) and (j, i); float32 is twice as
    fast. Given `picks`, a grid that holds flat indices into each tile, a chunk is only the vector
    of the values there. Matrices that are not stored can be built `within` some rising places in
    node and in neighbor alone.
    """

    def __init__(
        self,
        net: xr.Dataset,
        stored: Collection[str],
        shape: tuple[int, int] = (CHUNKS["node"], CHUNKS["neighbor"]),
        precision: str = "f8",
        picks: np.ndarray | None = None,
        within: Sequence[np.ndarray] | None = None,
    ) -> None:
        self.net, self.stored, self.shape, self.is_picked = net, stored, shape, picks is not None
        self.places = net.indexes["node"].get_indexer(net.indexes["neighbor"])
        within = within or [np.arange(net.sizes[dim]) for dim in MATRIX]
        self.rows, self.columns = within[0], self.places[within[1]]
        rows, columns = da.from_array(self.rows, shape[0]), da.from_array(self.columns, shape[1])
        inputs = [rows, "i", columns, "j", precision, None]
        if picks is not None:
            inputs += [da.from_array(picks, 1, name=False), "ij"]
        self.tiles = _blockwise(_tile, object, *inputs)

    def matrix(self, name: str) -> da.Array | None:
        """None if its ingredients are not there."""
        if name == "standardised":
            return from_sparse(self.net) if "sparse_data" in self.net else None
        if name in self.stored:
            return self._taken(da.asarray(self.net[name].transpose(*MATRIX).data))
        if is_listed(self.net, name):
            return self._listed(name, *LISTS[name])
        if name == "partial_correlation":
            return self.matrix("screen")
        rules = {"covariance": self._covariance, "screen": self._screen, "score": self._score}
        return rules[name]()

    def _covariance(self) -> da.Array | None:
        if "gram" in self.net:
            return self._taken(gram_of(self.net, self.rows, self.columns))
        held = self.net.get("standardised")
        values = self.matrix("standardised") if held is None else da.asarray(held.data)
        return None if values is None else self._map(_covariance, *self._factors(values))

    def _screen(self) -> da.Array | None:
        if "screen_factor" not in self.net:
            return None
        inputs = [*self._factors(self.net["screen_factor"].data), *self._whole("screen_sign")]
        if np.nan_to_num(self.net["screen_slope"]).any():
            inputs += [*self._whole("screen_slope"), self.matrix("covariance"), "ij"]
        return self._map(_screen, *inputs)

    def _score(self) -> da.Array | None:
        if "node_gain" not in self.net or (screen := self.matrix("screen")) is None:
            return None
        inputs = [screen, "ij", *self._factors(self.net["loadings"].data), self.places, None]
        inputs += self._whole("node_gain", "neighbor_gain", "bonus_nodes", "bonus")
        weight, directed = self.net.attrs["chosen"]["negative_weight"], self.net.attrs["directed"]
        return self._map(_score, *inputs, negative_weight=weight, directed=directed)

    def _listed(self, name: str, ends: str, values: str, rest: float, own: float) -> Any:
        names = ends, values, "component" if name == "weight" else "node_gain"
        if not self.net.keys() >= set(names):
            return None
        lists = self._whole(*names)
        return self._map(_listed, *lists, dtype=MATRICES[name].dtype, rest=rest, diagonal=own)

    def _taken(self, matrix: da.Array) -> da.Array:
        matrix = matrix.rechunk(self.shape)
        return self._map(Picks.take, matrix, "ij", dtype=matrix.dtype) if self.is_picked else matrix

    def _factors(self, factor: Any) -> list[Any]:
        """Arguments that hand each tile its rows and its columns of a factor."""
        factor = da.asarray(factor, chunks=-1)
        sides = zip((self.rows, self.columns), self.shape, strict=True)
        left, right = (_take(factor, side, 0).rechunk((size, -1)) for side, size in sides)
        return [left, "ij", right, "ji"]

    def _whole(self, *names: str) -> list[Any]:
        """Arguments that hand each tile the whole of these variables."""
        arguments: list[Any] = []
        for name in names:
            array = da.asarray(self.net[name].data).rechunk(-1)
            arguments += [array, "ij"[: array.ndim]]
        return arguments

    def _map(self, rule: Callable[..., Any], *args: Any, dtype: Any = "f4", **kwargs: Any) -> Any:
        return _blockwise(rule, dtype, self.tiles, "ij", *args, **kwargs)


def _blockwise(function: Callable[..., Any], dtype: Any, *args: Any, **kwargs: Any) -> da.Array:
    """The first array sets the chunks. An axis of one chunk goes whole to every tile along it."""
    meta = np.empty((0, 0), dtype)
    return da.blockwise(function, "ij", *args, align_arrays=False, meta=meta, **kwargs)


def _tile(rows: np.ndarray, columns: np.ndarray, precision: str, picks: Any = None) -> Tile:
    kind = Tile if picks is None else partial(Picks, picks=picks.item())
    return kind(rows, columns, precision)


def _as_correlation(tile: Tile, values: np.ndarray) -> np.ndarray:
    """A node that was set aside has a row of NaN in a factor, which spreads to all its pairs."""
    same = tile.diagonal()[0]
    values[same] = 1 + 0 * values[same]
    return np.clip(values, -1, 1, out=values)


def _covariance(tile: Tile, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return _as_correlation(tile, tile.products(left, right))


def _screen(
    tile: Tile,
    left: np.ndarray,
    right: np.ndarray,
    sign: np.ndarray,
    slope: Any = None,
    covariance: Any = None,
) -> np.ndarray:
    screen = tile.products(left * sign, right)
    if slope is not None:
        screen = screen_of(screen, tile.outer(slope, slope), covariance)
    return _as_correlation(tile, screen)


def _score(
    tile: Tile,
    screen: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    places: np.ndarray,
    node_gain: np.ndarray,
    neighbor_gain: np.ndarray,
    bonus_nodes: np.ndarray,
    bonus: np.ndarray,
    negative_weight: float,
    directed: bool,
) -> np.ndarray:
    """With no regulator list, a pair takes the better of its two directions."""
    shared = tile.products(left, right) if left.size else np.zeros((), np.float32)
    strength = strength_of(screen, shared, negative_weight)
    gain = np.zeros(len(node_gain), np.float32)
    gain[places] = neighbor_gain

    def one_way(row_gain: np.ndarray, column_gain: np.ndarray, ends: np.ndarray) -> np.ndarray:
        score = tile.outer(row_gain, column_gain)
        score *= strength
        where, which = tile.locate(ends)
        np.add.at(score, where, bonus[which])
        return score

    score = one_way(node_gain, gain, bonus_nodes)
    if not directed:
        np.maximum(score, one_way(gain, node_gain, bonus_nodes[:, ::-1]), out=score)
    score[tile.diagonal()[0]] *= 0
    return score


def _listed(
    tile: Tile,
    ends: np.ndarray,
    values: np.ndarray,
    per_node: np.ndarray,
    rest: float,
    diagonal: float,
) -> np.ndarray:
    """A symmetric matrix from each pair listed once. `per_node` is NaN for a node set aside."""
    found = np.full(tile.shape, rest, values.dtype)
    for way in (ends, ends[:, ::-1]):
        where, which = tile.locate(way)
        found[where] = values[which]
    same, nodes = tile.diagonal()
    found[same] = diagonal + 0 * per_node[nodes]
    return found
