"""Each node's strongest neighbours by the screen, from its lower triangle of tiles."""

from dataclasses import dataclass

import numpy as np

from daskgraph.stats.largest import best_columns, largest
from daskgraph.stats.margins import bands
from daskgraph.stats.scores import strength_of
from daskgraph.stats.screen import Screen

NONE = -1
"""A place that pads a list of nodes."""


@dataclass(frozen=True)
class Search:
    """For each node's `count` strongest among the first so many.

    A value is the scaled screen plus the product of the `loadings`. Lists of nodes come with their
    values, as one array of 2 x rows x places. Nodes are exact in float32 up to 16 million.
    """

    among: int
    count: int
    loadings: np.ndarray
    negative_weight: float

    def in_tile(self, screen: Screen, rows: slice, columns: slice) -> list[np.ndarray]:
        """The best for each row and, if the tile's mirror image is wanted, for each column."""
        tile = screen.tile(rows, columns)
        for part in bands(tile):
            tile[part] *= screen.scales[columns]
            tile[part] *= screen.scales[rows][part, None]
        if self.loadings.size:
            tile += self.loadings[rows] @ self.loadings[columns].T
        found = [self._of_rows(tile, columns.start)]
        if rows.start != columns.start and rows.start < self.among:
            found.append(self._of_rows(tile[: self.among - rows.start].T, rows.start))
        return found

    def _of_rows(self, tile: np.ndarray, first: int) -> np.ndarray:
        places = largest(tile, self.count + 1, self._strength)  # One may be the node itself.
        return np.array([first + places, np.take_along_axis(tile, places, 1)], np.float32)

    def _strength(self, values: np.ndarray) -> np.ndarray:
        return strength_of(values, np.float32(0), self.negative_weight)

    def in_pool(self, screen: Screen, rows: slice, pool: np.ndarray, width: int) -> np.ndarray:
        """Of each row's own nodes. A tile's products are quick: it is the search that is spared."""
        values, tiles = np.empty(pool.shape, np.float32), pool // width
        for number, start in enumerate(range(0, self.among, width)):
            at = np.nonzero(tiles == number)
            tile = screen.tile(rows, slice(start, min(start + width, self.among)))
            values[at] = tile[at[0], pool[at] - start]
        values *= screen.scales[rows, None] * screen.scales[pool]
        if self.loadings.size:
            own = self.loadings[rows]
            values += np.column_stack([np.vecdot(own, self.loadings[k]) for k in pool.T])
        return np.array([pool, values], np.float32)

    def best(self, rows: slice, found: np.ndarray) -> np.ndarray:
        """Best first. A node is its own neighbour, at 0, only when there are too few others."""
        is_own = found[0] == np.arange(rows.start, rows.stop)[:, None]
        signed = np.where(is_own, 0, found[1])
        strength = np.where(found[0] == NONE, -2, self._strength(signed) - is_own)
        places = best_columns(strength, self.count)
        return np.take_along_axis(np.array([found[0], signed]), places[None], 2)
