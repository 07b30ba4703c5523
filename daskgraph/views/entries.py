"""Single entries of a result's matrices, without building the tiles where that can be helped."""

from collections.abc import Callable
from functools import cached_property

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr

from daskgraph.result.matrices import (
    LISTS,
    SCORE_LISTS,
    TILE_COLUMNS,
    TILE_ROWS,
    as_derived,
    is_listed,
)
from daskgraph.result.schema import MATRIX
from daskgraph.runtime.cores import run_here
from daskgraph.tasks import task

FACTOR_BYTES = 2**30
"""A factor up to this size is read whole."""
TILE_SPEEDUP = 30
"""How much less a product costs in a tile than on its own."""
BATCH_VALUES = 2**16
FACTORS = {
    "covariance": "standardised",
    "screen": "screen_factor",
    "partial_correlation": "screen_factor",
    "score": "screen_factor",
}
"""The rows whose products give each matrix, unless it is listed."""


class Entries:
    """Reads entries off the diagonal, by row (a place in node) and column (one in neighbor).

    A matrix that is as `load` built it is read from its lists and factors. One that was cut,
    edited or stored whole is read from its own tiles.
    """

    def __init__(self, net: xr.Dataset) -> None:
        self.net, self.derived = net, set(as_derived(net))
        self.places = net.indexes["node"].get_indexer(net.indexes["neighbor"])

    def tiles(self, name: str) -> da.Array:
        matrix = da.asarray(self.net[name].transpose(*MATRIX).data)
        return matrix.rechunk((TILE_ROWS, TILE_COLUMNS))

    def listed(
        self, name: str, test: Callable[[np.ndarray], np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows and columns of the entries of a derived, listed matrix that pass a test."""
        ends, values = self.read(*LISTS[name][:2])
        a, b = ends[test(values)].T
        rows = np.concatenate([a, b])
        columns = pd.Index(self.places).get_indexer(np.concatenate([b, a]))
        return rows[columns >= 0], columns[columns >= 0]

    def at(self, name: str, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        if name in self.derived:
            others = self.places[columns]
            if is_listed(self.net, name):
                return self._from_list(name, rows, others)
            few = TILE_SPEEDUP * len(rows) < self.net[name].size
            if few and self.net[FACTORS[name]].nbytes <= FACTOR_BYTES:
                if name == "score":
                    return self._scores(rows, others)
                if name == "covariance":
                    return _products(self.read(FACTORS[name])[0], rows, others)
                return _products(self.factor, rows, others)
        return self._from_tiles(name, rows, columns)

    def read(self, *names: str) -> list[np.ndarray]:
        return run_here([self.net[name].data for name in names])

    def _key(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return a.astype(np.int64) * self.net.sizes["node"] + b

    def _from_list(self, name: str, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        ends, values = self.read(*LISTS[name][:2])
        keys = pd.Index(self._key(ends.min(1), ends.max(1)))
        found = keys.get_indexer(self._key(np.minimum(a, b), np.maximum(a, b)))
        return np.append(values, values.dtype.type(LISTS[name][2]))[found]

    @property
    def factor_fits(self) -> bool:
        return self.net["screen_factor"].nbytes <= FACTOR_BYTES

    @cached_property
    def factor(self) -> np.ndarray:
        return self.read("screen_factor")[0]

    def _scores(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        node_gain, neighbor_gain, ends, bonus = self.read(*SCORE_LISTS)
        size, column = abs(_products(self.factor, a, b)), pd.Index(self.places)

        def one_way(a: np.ndarray, b: np.ndarray) -> np.ndarray:
            scores = node_gain[a] * np.append(neighbor_gain, np.float32(0))[column.get_indexer(b)]
            scores *= size
            found = pd.Index(self._key(a, b)).get_indexer(self._key(*ends.T))
            np.add.at(scores, found[found >= 0], bonus[found >= 0])
            return scores

        scores = one_way(a, b)
        return scores if self.net.attrs["directed"] else np.maximum(scores, one_way(b, a))

    def _from_tiles(self, name: str, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        tiles = self.tiles(name).to_delayed()
        down, row = np.divmod(rows, TILE_ROWS)
        across, column = np.divmod(columns, TILE_COLUMNS)
        groups = pd.Series(rows).groupby(down * tiles.shape[1] + across).indices
        parts = [task(_take, tiles.flat[k], row[some], column[some]) for k, some in groups.items()]
        values = np.empty(len(rows), self.net[name].dtype)
        for some, part in zip(groups.values(), run_here(parts), strict=True):
            values[some] = part
        return values


def _products(factor: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    products, step = np.empty(len(a), np.float32), max(BATCH_VALUES // factor.shape[1], 1)
    for start in range(0, len(a), step):
        part = slice(start, start + step)
        products[part] = np.vecdot(factor[a[part]], factor[b[part]])
    return products.clip(-1, 1)


def _take(tile: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return tile[rows, columns]
