"""The task graph that cuts the nodes into modules."""

import dask.array as da
import numpy as np
from dask.delayed import Delayed
from scipy import sparse

from daskgraph.options import RefineOptions
from daskgraph.runtime.blocks import blocks_of
from daskgraph.runtime.spectra import spectrum_of
from daskgraph.spectral import partition
from daskgraph.spectral.candidates import STRIPE, nearest
from daskgraph.spectral.feasibility import most_components
from daskgraph.stats.screen import screen_factor
from daskgraph.tasks import each, task


def partitioning_graph(
    factor: da.Array, order: np.ndarray, regulators: int, of_samples: bool, options: RefineOptions
) -> tuple[Delayed, list[Delayed]]:
    """The task that gives each node's module, and the steps on the way.

    The products of the rows of `factor` are the covariance. `order` has the regulators first. If
    the nodes are samples, opposites are not alike, and the cut is made again with each gene
    weighted by how well it tells the first modules apart.
    """
    shape, even = (len(order), factor.shape[1]), bool(options.bipartite and options.degree)
    units = each(_unit_rows, blocks_of(factor, order))
    graph, steps = _similarity(units, shape, of_samples)
    rows = task(np.concatenate, units, dtype=np.float32)
    most = most_components(shape[0], regulators)
    size = partition.CLUSTER_SAMPLES if of_samples else partition.MODULE_NODES
    count = options.components or task(
        partition.count_modules, graph, rows, options.samples, most, size
    )
    labels = task(partition.partition, graph, count, regulators, even)
    if of_samples:
        units = each(_unit_rows, units, weights=task(partition.telling_weights, rows, labels))
        graph, more = _similarity(units, shape, of_samples)
        labels, steps = task(partition.partition, graph, count, regulators, even), steps + more
    return labels, steps


def _unit_rows(block: np.ndarray, weights: np.ndarray | float = 1.0) -> np.ndarray:
    block = block * weights
    return block / np.linalg.norm(block, axis=1, keepdims=True)


def _similarity(
    units: list[Delayed], shape: tuple[int, int], positive: bool
) -> tuple[Delayed, list[Delayed]]:
    screen = each(screen_factor, units, spectrum=spectrum_of(units, *shape), ridge=partition.RIDGE)
    tiles = each(
        nearest,
        [slice(start, start + STRIPE) for start in range(0, shape[0], STRIPE)],
        factor=task(np.concatenate, screen, dtype=np.float32),
        among=shape[0],
        count=partition.NEIGHBORS,
        positive=positive,
    )
    return task(_graph, tiles), tiles


def _graph(tiles: list[tuple[np.ndarray, np.ndarray]]) -> sparse.csr_array:
    return partition.similarity_graph(*map(np.concatenate, zip(*tiles, strict=True)))
