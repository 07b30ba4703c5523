"""The pairs with the best scores, from one pass over the tiles of the matrix."""

from collections import defaultdict

import dask.array as da
import numpy as np
from dask import delayed

from daskgraph.views.entries import TILE, Entries

STRIP = 64
"""Rows that are transposed at once. A whole tile, whose side is a power of two, thrashes caches."""

Best = tuple[np.ndarray, np.ndarray]
"""Scores and their flat indices in the matrix. Each row holds the rivals for one set of places."""


def best_pairs(
    entries: Entries, per_node: int, top: int | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows, columns and positive scores: the `top` of all, or else each node's best.

    A pair may come both ways. Of a symmetric matrix, only the upper triangle is formed.
    """
    net, width = entries.net, entries.shape[1]
    directed = bool(net.attrs.get("directed"))
    is_square = net.indexes["node"].equals(net.indexes["neighbor"])
    symmetric = is_square and not directed and not entries.stored
    count = per_node if top is None else 2 * top
    rivals = defaultdict(list)
    for (i, j), tile in np.ndenumerate(da.fmax(entries.tiles("score"), 0).to_delayed()):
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
    return *np.divmod(flat, width), scores


def _best_in_tile(tile: np.ndarray, corner: int, width: int, axis: int | None, count: int) -> Best:
    """The best along an `axis`, or of all. `corner` is the flat index of its first entry."""
    if axis == 0:
        scores = np.empty(tile.shape[::-1], tile.dtype)
        for start in range(0, len(tile), STRIP):
            scores[:, start : start + STRIP] = tile[start : start + STRIP].T
    else:
        scores = tile if axis == 1 else tile.reshape(1, -1)
    best = _largest(scores, count)
    own = np.arange(len(best))[:, None]
    down, across = {0: (best, own), 1: (own, best), None: np.divmod(best, tile.shape[1])}[axis]
    return np.take_along_axis(scores, best, 1), corner + down * width + across


def _best_among(count: int, *parts: Best) -> Best:
    scores, flat = (np.hstack(arrays) for arrays in zip(*parts, strict=True))
    best = _largest(scores, count)
    return np.take_along_axis(scores, best, 1), np.take_along_axis(flat, best, 1)


def _largest(scores: np.ndarray, count: int) -> np.ndarray:
    count = min(count, scores.shape[1])
    return np.argpartition(scores, -count)[:, -count:]


def _positive(*parts: Best) -> Best:
    scores, flat = (np.concatenate(arrays, axis=None) for arrays in zip(*parts, strict=True))
    return scores[scores > 0], flat[scores > 0]
