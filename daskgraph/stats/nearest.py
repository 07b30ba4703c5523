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
        strength = self.loadings[rows] @ self.loadings[columns].T
        for part in bands(tile):
            tile[part] *= screen.scales[columns]
            tile[part] *= screen.scales[rows][part, None]
            tile[part] += strength[part]
            strength[part] = strength_of(tile[part], np.float32(0), self.negative_weight)
        found = [self._of_rows(tile, strength, columns.start)]
        if rows.start != columns.start and (height := self.among - rows.start) > 0:
            found.append(self._of_rows(tile[:height].T, strength[:height].T, rows.start))
        return found

    def _of_rows(self, tile: np.ndarray, strength: np.ndarray, first: int) -> np.ndarray:
        places = largest(strength, self.count + 1)  # One of them may be the node itself.
        return np.array([first + places, np.take_along_axis(tile, places, 1)], np.float32)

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
        strength = strength_of(signed, np.float32(0), self.negative_weight)
        places = best_columns(np.where(found[0] == NONE, -2, strength - is_own), self.count)
        return np.take_along_axis(np.array([found[0], signed]), places[None], 2)
