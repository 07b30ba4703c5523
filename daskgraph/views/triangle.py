"""The best pairs of a large symmetric score matrix, from its upper triangle in float32.

The products are most of the work, and this takes a quarter as long over them as the matrix does.
"""

from collections.abc import Callable, Iterator
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from daskgraph.result.matrices import SCORE_LISTS, score_tile
from daskgraph.runtime.cores import threads
from daskgraph.views.entries import Entries

BLOCK = 2000
"""No power of two, which would make transposing a tile thrash the cache."""

Pairs = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Rows, columns and scores."""


def suits(entries: Entries) -> bool:
    nodes = np.arange(entries.net.sizes["node"])
    is_square = np.array_equal(entries.places, nodes) and not entries.net.attrs.get("directed")
    return is_square and len(nodes) > BLOCK and "score" in entries.derived and entries.factor_fits


def best_of_each(entries: Entries, count: int) -> Pairs:
    def both_sides(rows: np.ndarray, columns: np.ndarray, tile: np.ndarray) -> list[Any]:
        sides = [(rows, *_best(tile, columns[None], count))]
        if rows[0] != columns[0]:
            sides.append((columns, *_best(np.ascontiguousarray(tile.T), rows[None], count)))
        return sides

    shape = len(entries.places), count
    scores, others = np.zeros(shape, np.float32), np.zeros(shape, int)
    for sides in _sweep(entries, both_sides):
        for nodes, new, places in sides:
            merged = np.hstack([scores[nodes], new]), np.hstack([others[nodes], places])
            scores[nodes], others[nodes] = _best(*merged, count)
    return np.nonzero(scores)[0], others[scores > 0], scores[scores > 0]


def best_of_all(entries: Entries, count: int) -> Pairs:
    found: Any = np.empty(0, int), np.empty(0, int), np.empty(0, np.float32)
    floor = np.finfo(np.float32).tiny

    def above_floor(rows: np.ndarray, columns: np.ndarray, tile: np.ndarray) -> Pairs:
        down, across = np.nonzero((tile >= floor) & (rows[:, None] < columns))
        return rows[down], columns[across], tile[down, across]

    for more in _sweep(entries, above_floor):
        found = [np.concatenate(both) for both in zip(found, more, strict=True)]
        if len(found[2]) > count:
            floor = np.partition(found[2], -count)[-count]
            found = [column[found[2] >= floor] for column in found]
    return found


def _best(scores: np.ndarray, places: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    count = min(count, scores.shape[1])
    best = np.argpartition(scores, -count)[:, -count:]
    return np.take_along_axis(scores, best, 1), np.take_along_axis(places, best, 1)


def _sweep(entries: Entries, reduce: Callable[..., Any]) -> Iterator[Any]:
    """`reduce` the row places, column places and scores of each tile on or above the diagonal."""
    factor, nodes = entries.factor, entries.places
    lists = dict(zip(SCORE_LISTS, entries.read(*SCORE_LISTS), strict=True))

    def visit(blocks: tuple[slice, slice]) -> Any:
        rows, columns = (nodes[block] for block in blocks)
        screen = factor[blocks[0]] @ factor[blocks[1]].T
        tile = score_tile(rows, columns, screen, nodes, directed=False, **lists)
        return reduce(rows, columns, np.fmax(tile, 0, out=tile))

    blocks = [slice(start, start + BLOCK) for start in range(0, len(nodes), BLOCK)]
    with threads() as pool:
        yield from pool.map(visit, combinations_with_replacement(blocks, 2))
