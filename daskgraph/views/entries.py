"""Chosen entries of a result's matrices, without building the tiles where that can be helped."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr
from dask import delayed
from dask.delayed import Delayed

from daskgraph.errors import StoreError
from daskgraph.result.matrices import LISTS, Tiling, stored_whole
from daskgraph.runtime.clients import connect
from daskgraph.runtime.cores import run_here
from daskgraph.runtime.runner import Runner

TILE = 2048
"""The side of a task's square, a multiple of the stored chunks: 16 MB, and a tenth of a second."""
CLUSTER_PAIRS = 2**25
"""A smaller matrix takes under a second here, which a cluster would spend on getting ready."""


class Entries:
    """Reads entries by row (a position in node) and column (one in neighbor).

    A matrix that is as `load` built it is read from its lists and factors. One that was cut,
    edited or stored whole is read from its own tiles.
    """

    def __init__(self, net: xr.Dataset) -> None:
        self.net, self.stored = net, stored_whole(net)
        places = net.indexes["node"].get_indexer(net.indexes["neighbor"])
        took_part = np.ones(net.sizes["node"], bool)
        if "node_gain" in net and not self.stored:
            took_part = net["node_gain"].notnull().to_numpy()
        self.rows, self.columns = np.flatnonzero(took_part), np.flatnonzero(took_part[places])
        """Those that can have an edge, which after `most_variable` are few."""

    def tiles(self, name: str) -> Any:
        """The matrix at `rows` and `columns`, as a Dask array in squares of TILE."""
        within = self.rows, self.columns
        return Tiling(self.net, self.stored, (TILE, TILE), "f4", within=within).matrix(name)

    def compute(self, work: Delayed) -> Any:
        """On the active client's workers, if the matrices are large and they can read the store."""
        if len(self.rows) * len(self.columns) >= CLUSTER_PAIRS:
            with suppress(StoreError), connect(None) as cluster:
                if cluster is not None:
                    return Runner(cluster).compute(work)
        return run_here(work)

    def passing(self, name: str, test: Callable[[Any], Any]) -> tuple[np.ndarray, np.ndarray]:
        """The rows and columns at which one of the LISTS passes a test that its unlisted fail."""
        if name in self.stored:
            return tuple(self.compute(delayed(tuple)(da.nonzero(test(self.tiles(name))))))
        ends, values = run_here([self.net[part].data for part in LISTS[name][:2]])
        a, b = ends[test(values)].T
        column_of = self.net.indexes["neighbor"].get_indexer(self.net.indexes["node"])
        rows, columns = np.concatenate([a, b]), column_of[np.concatenate([b, a])]
        return rows[columns >= 0], columns[columns >= 0]

    def at(self, name: str, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return self.gather([name], rows, columns)[name]

    def gather(
        self, names: Sequence[str], rows: np.ndarray, columns: np.ndarray
    ) -> dict[str, np.ndarray]:
        """These entries of several matrices, from a task for each tile that holds any."""
        if not len(rows):
            return {name: np.empty(0, self.net[name].dtype) for name in names}
        within = self.rows, self.columns
        if not self.stored:  # A few edges' nodes fill fewer tiles than they lie in.
            within, (rows, columns) = zip(*map(_renumbered, (rows, columns)), strict=True)
        grid = np.empty([-(-len(side) // TILE) for side in within], object)
        (down, row), (across, column) = (np.divmod(np.int64(x), TILE) for x in (rows, columns))
        flat = row * np.minimum(TILE, len(within[1]) - across * TILE) + column
        keys, inverse = np.unique_inverse((down * grid.shape[1] + across) * TILE**2 + flat)
        tiles, starts = np.unique(keys // TILE**2, return_index=True)
        for tile, picks in zip(tiles, np.split(keys % TILE**2, starts[1:]), strict=True):
            grid.flat[tile] = picks
        tiling = Tiling(self.net, self.stored, (TILE, TILE), "f4", grid, within)
        matrices = [x for name in names for x in (tiling.matrix(name), "ij")]
        together = da.blockwise(_as_tuple, "ij", *matrices, meta=np.empty((0, 0), object))
        found = self.compute(
            delayed(_joined)(*together.to_delayed(optimize_graph=False).flat[tiles])
        )
        return {name: values[inverse] for name, values in zip(names, found, strict=True)}


def _renumbered(places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `np.unique_inverse`, without its sort."""
    is_there = np.bincount(places) > 0
    return np.flatnonzero(is_there), is_there.cumsum()[places] - 1


def _as_tuple(*values: np.ndarray) -> tuple[np.ndarray, ...]:
    return values


def _joined(*tiles: tuple[np.ndarray, ...]) -> list[np.ndarray]:
    return [np.concatenate(parts) for parts in zip(*tiles, strict=True)]
