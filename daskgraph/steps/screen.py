"""Screen all pairs, and rank each node's best."""

from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask import delayed
from dask.delayed import Delayed

from daskgraph.runtime.checkpoints import Kept
from daskgraph.runtime.runner import Runner, constant
from daskgraph.stats import ranking
from daskgraph.stats.conditioning import partners_per_node
from daskgraph.stats.covariance import STRIPE
from daskgraph.stats.nearest import NONE, Search
from daskgraph.stats.screen import Filter, Screen, choose_ridge
from daskgraph.steps.covariance import Covariance, Spectrum
from daskgraph.steps.normalise import node_blocks


class Screened(NamedTuple):
    """The parts of a Screen, for tasks that are still to be made."""

    factor: Kept
    covariance: Covariance
    signs: np.ndarray
    slopes: np.ndarray
    scales: np.ndarray
    ridge: float

    def reader(self) -> Delayed:
        vectors = (self.signs, self.slopes, self.scales)
        return delayed(Screen)(self.factor.source, self.covariance.reader(), *vectors)

    def nearest(
        self,
        runner: Runner,
        stage: str,
        among: int,
        count: int,
        loadings: np.ndarray | None = None,
        negative_weight: float = 1.0,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each node's `count` strongest of the first nodes, best first, and the signed values."""
        nodes, count = len(self.scales), min(count, among)
        loadings = np.empty((nodes, 0), np.float32) if loadings is None else loadings
        search = constant(Search(among, count, loadings, negative_weight))
        if (pool := self.covariance.pool) is not None:
            call: tuple[Any, ...] = _best_of_pool, search, self.reader(), pool
        else:
            tiles, size = _tiles(nodes, among), 4 * min(nodes, STRIPE) * (count + 1)
            lazy = da.map_blocks(
                _search_tile, search, self.reader(), constant(tiles),
                chunks=((1,) * len(tiles), (size,)), meta=np.empty((0, 0), np.float32),
            )  # fmt: skip
            (found,) = runner.keep(stage, nearest=lazy)
            call = _best_of_tiles, search, found.source, constant(tiles)
        chunks, meta = ((2,), node_blocks(nodes), (count,)), np.empty((0, 0, 0), np.float32)
        places, values = runner.compute(da.map_blocks(*call, chunks=chunks, meta=meta))
        return places.astype(int), values


def screen(
    runner: Runner,
    covariance: Covariance,
    spectrum: Spectrum,
    ridge: float | None = None,
    stage: str = "screen",
) -> Screened:
    ridge = ridge or choose_ridge(spectrum.eigenvalues)
    kernel, vectors = Filter.of(spectrum.eigenvalues, ridge), spectrum.vectors
    (factor,) = runner.keep(stage, factor=vectors.map_blocks(kernel.factor, meta=vectors._meta))
    diagonal = runner.compute(vectors.map_blocks(kernel.diagonal, drop_axis=1, meta=np.empty(0)))
    signs, slopes = np.sign(kernel.gains), np.sqrt(kernel.slope / (1 - diagonal))
    scales = np.sqrt(1 / diagonal - 1) * (diagonal > 1e-8)
    signs, slopes, scales = (x.astype(np.float32) for x in (signs, slopes, scales))
    found = Screened(factor, covariance, signs, slopes, scales, ridge)
    return found._replace(scales=scales / runner.compute(found.reader().typical_size()) ** 0.5)


def rank(
    runner: Runner,
    screened: Screened,
    spectrum: Spectrum,
    neighbors: int,
    measurement: ranking.Measurement,
) -> ranking.Ranking:
    """Among the first `neighbors` nodes."""
    covariance, nodes = screened.covariance, screened.covariance.nodes
    count = max(ranking.CANDIDATES, partners_per_node(nodes, neighbors))
    candidates, values = screened.nearest(runner, "screen", neighbors, count)
    sets = np.column_stack([np.arange(nodes), candidates[:, : ranking.NEIGHBORHOOD]])
    (blocks,) = runner.keep("rank", blocks=covariance.blocks(sets))
    factors, scales = constant(spectrum.factors), np.maximum(screened.scales, 1e-9)
    about = factors, scales, constant(measurement), neighbors, covariance.degrees
    return runner.compute(delayed(ranking.rank)(candidates, values, blocks.lazy, *about))


def _tiles(nodes: int, among: int) -> list[tuple[slice, slice]]:
    """The rows and columns of the lower triangle's tiles, of the first columns."""
    return [
        (slice(top, min(top + STRIPE, nodes)), slice(left, min(left + STRIPE, among)))
        for top in range(0, nodes, STRIPE)
        for left in range(0, min(top + 1, among), STRIPE)
    ]


def _search_tile(search: Search, screen: Screen, tiles: Any, block_info: Any) -> np.ndarray:
    """The best of its rows and of its columns, padded to one size and laid out flat."""
    place = block_info[None]
    padded = np.full(place["chunk-shape"], NONE, np.float32)
    sides = search.in_tile(screen, *tiles[place["chunk-location"][0]])
    for room, side in zip(_sides(padded, search), sides, strict=False):
        room[:, : side.shape[1], : side.shape[2]] = side
    return padded


def _sides(flat: np.ndarray, search: Search) -> np.ndarray:
    return flat.reshape(2, 2, -1, search.count + 1)


def _best_of_tiles(search: Search, found: Any, tiles: Any, block_info: Any) -> np.ndarray:
    rows = slice(*block_info[None]["array-location"][1])
    parts = [
        _sides(found[k], search)[int(own.start != rows.start), :, : rows.stop - rows.start]
        for k, (own, columns) in enumerate(tiles)
        if rows.start in (own.start, columns.start)
    ]
    return search.best(rows, np.concatenate(parts, 2))


def _best_of_pool(search: Search, screen: Screen, pool: np.ndarray, block_info: Any) -> np.ndarray:
    rows = slice(*block_info[None]["array-location"][1])
    return search.best(rows, search.in_pool(screen, rows, pool[rows], STRIPE))
