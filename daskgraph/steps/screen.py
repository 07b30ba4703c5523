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
from daskgraph.stats.screen import Filter, Screen, choose_ridge, nearest
from daskgraph.steps.covariance import Covariance, Spectrum

ROWS = 1024
"""Of a task: enough that its products take longer than reading their other side."""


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
        """What `stats.screen.nearest` gives, for every node."""
        nodes, count = len(self.scales), min(count, among)
        about = (
            among,
            count,
            np.empty((nodes, 0)) if loadings is None else loadings,
            negative_weight,
        )
        chunks = da.core.normalize_chunks((2, ROWS, count), (2, nodes, count))
        meta = np.empty((0, 0, 0), np.float32)
        lazy = da.map_blocks(
            _nearest, self.reader(), constant(about), self.covariance.pool, chunks=chunks, meta=meta
        )
        places, values = runner.compute(runner.keep(stage, nearest=lazy)[0].lazy)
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


def _nearest(screen: Screen, about: Any, pool: np.ndarray | None, block_info: Any) -> np.ndarray:
    """Places are exact in float32 up to 16 million nodes."""
    rows = slice(*block_info[None]["array-location"][1])
    among, count, loadings, negative_weight = about
    found = nearest(rows, screen, among, count, loadings, negative_weight, pool)
    return np.array(found, np.float32)
