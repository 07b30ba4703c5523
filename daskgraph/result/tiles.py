"""The pairs at which a task evaluates a matrix: all those of a tile, or a few picked from it.

Both offer the same operations, so that the rule of each matrix is written once.
"""

from functools import reduce
from typing import Any

import numpy as np

TERMS_AT_ONCE = 4096
"""Of a product, which bounds the copies that are made in the working precision."""
TILE_SPEEDUP = 30
"""How much less a product costs in a tile than on its own, as measured at 500 samples."""
BATCH_VALUES = 2**16
"""Rows that are gathered for single products stay in the cache."""


class Tile:
    """Every pair of some rising `rows` and some `columns`, both positions in `node`.

    Values are matrices. Products are summed in `precision`, and rounded to float32.
    """

    def __init__(self, rows: np.ndarray, columns: np.ndarray, precision: str) -> None:
        self.rows, self.columns, self.precision = rows, columns, precision
        self.shape: tuple[int, ...] = len(rows), len(columns)

    def take(self, block: np.ndarray) -> np.ndarray:
        """The values in the tile's block of a stored matrix."""
        return block

    def outer(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Products of two vectors over all nodes: the row's `left` times the column's `right`."""
        return np.outer(left[self.rows], right[self.columns])

    def products(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Inner products, from the tile's rows and columns of a factor."""
        starts = range(0, max(left.shape[1], 1), TERMS_AT_ONCE)
        parts = (
            np.matmul(left[:, terms], right[:, terms].T, dtype=self.precision)
            for terms in (slice(start, start + TERMS_AT_ONCE) for start in starts)
        )
        return reduce(np.add, parts).astype(np.float32, copy=False)

    def locate(self, ends: np.ndarray) -> tuple[Any, np.ndarray]:
        """Where among the values the listed (row node, column node) fall, and which of them do."""
        near = np.flatnonzero((ends[:, 0] >= self.rows[0]) & (ends[:, 0] <= self.rows[-1]))
        across = _places(ends[:, 1][near], self.columns)
        near, across = near[across >= 0], across[across >= 0]
        down = _places(ends[near, 0], self.rows)
        return (down[down >= 0], across[down >= 0]), near[down >= 0]

    def diagonal(self) -> tuple[Any, np.ndarray]:
        """Where among the values a node is paired with itself, and those nodes."""
        where, which = self.locate(np.column_stack([self.columns, self.columns]))
        return where, self.columns[which]


class Picks(Tile):
    """The pairs of a tile at the rising flat indices `picks`. Values are vectors."""

    def __init__(
        self, rows: np.ndarray, columns: np.ndarray, precision: str, picks: np.ndarray
    ) -> None:
        super().__init__(rows, columns, precision)
        self.picks, self.shape = picks, picks.shape
        self.down, self.across = np.divmod(picks, len(columns))

    def take(self, block: np.ndarray) -> np.ndarray:
        return block[self.down, self.across]

    def outer(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return left[self.rows[self.down]] * right[self.columns[self.across]]

    def products(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        if TILE_SPEEDUP * len(self.picks) > len(left) * len(right):
            return self.take(super().products(left, right))
        products, step = np.empty(self.shape, np.float32), BATCH_VALUES // (left.shape[1] + 1) + 1
        for start in range(0, len(products), step):
            part = slice(start, start + step)
            products[part] = np.vecdot(left[self.down[part]], right[self.across[part]])
        return products

    def locate(self, ends: np.ndarray) -> tuple[Any, np.ndarray]:
        (down, across), which = super().locate(ends)
        flat = down.astype(np.int64) * len(self.columns) + across
        where = np.searchsorted(self.picks, flat) % len(self.picks)
        picked = self.picks[where] == flat
        return where[picked], which[picked]


def _places(nodes: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Where each node is among those, or -1."""
    place_of = np.full(max(nodes.max(initial=0), among.max()) + 1, -1)
    place_of[among] = np.arange(len(among))
    return place_of[nodes]
