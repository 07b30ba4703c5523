"""The pairs with the best scores, from one pass over the tiles of the matrix."""

from collections import defaultdict

import numpy as np
from dask import delayed

from daskgraph.stats.largest import largest
from daskgraph.views.entries import TILE, Entries

TINY = np.finfo(np.float32).tiny

Best = tuple[np.ndarray, np.ndarray]
"""Scores and their flat indices in the matrix. Each row holds the rivals for one set of places."""


def best_pairs(
    entries: Entries, per_node: int, top: int | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows, columns and positive scores: the `top` of all, or else each node's best.

    A pair may come both ways. Of a symmetric matrix, only the upper triangle is formed.
    """
    net, width = entries.net, len(entries.columns)
    directed = bool(net.attrs.get("directed"))
    is_square = net.indexes["node"].equals(net.indexes["neighbor"])
    symmetric = is_square and not directed and not entries.stored
    count = per_node if top is None else 2 * top
    tiles, rivals = entries.tiles("score").map_blocks(_without_nan, dtype="f4"), defaultdict(list)
    for (i, j), tile in np.ndenumerate(tiles.to_delayed()):
        if symmetric and i > j:
            continue
        sides: dict[int | None, object] = {1: i} if top is None else {None: i}
        if top is None and (directed or (symmetric and i < j)):
            sides[0] = j if symmetric else ("neighbor", j)
        for axis, stripe in sides.items():
            corner = (i * width + j) * TILE
            rivals[stripe].append(delayed(_best_in_tile)(tile, corner, width, axis, count))
    best = [delayed(_best_among)(count, *parts) for parts in rivals.values()]
    if top is not None:
        best = [delayed(_best_among)(count, *best)]
    scores, flat = entries.compute(delayed(_positive)(*best))
    return entries.rows[flat // width], entries.columns[flat % width], scores


def _without_nan(tile: np.ndarray) -> np.ndarray:
    """NaN would sort first. Most tiles have none, and are spared the copy."""
    return np.fmax(tile, 0) if np.isnan(tile.max()) else tile


def _best_in_tile(tile: np.ndarray, corner: int, width: int, axis: int | None, count: int) -> Best:
    """The best along an `axis`, or of all. `corner` is the flat index of its first entry."""
    if axis is None:  # A partition of the values is five times as fast as one of their indices.
        floor = np.partition(tile, -min(count, tile.size), axis=None)[-min(count, tile.size)]
        down, across = np.divmod(np.flatnonzero(tile >= max(floor, TINY)), tile.shape[1])
        return tile[down, across][None], (corner + down * width + across)[None]
    best = largest(tile if axis == 1 else tile.T, count)
    own = np.arange(len(best))[:, None]
    down, across = (own, best) if axis == 1 else (best, own)
    return tile.take(down * tile.shape[1] + across), corner + down * width + across


def _best_among(count: int, *parts: Best) -> Best:
    scores, flat = (np.hstack(arrays) for arrays in zip(*parts, strict=True))
    best = largest(scores, count)
    return np.take_along_axis(scores, best, 1), np.take_along_axis(flat, best, 1)


def _positive(*parts: Best) -> Best:
    scores, flat = (np.concatenate(arrays, axis=None) for arrays in zip(*parts, strict=True))
    return scores[scores > 0], flat[scores > 0]
