"""The task graph of `refine`: partition the nodes, then fit each module in a task of its own."""

import dask.array as da
import numpy as np
from dask.delayed import Delayed

from daskgraph.cluster.blocks import blocks_of, cut, spectrum_of
from daskgraph.correlation.screen import best_neighbors, screen_factor
from daskgraph.errors import InputError
from daskgraph.options import RefineOptions
from daskgraph.spectral import partition
from daskgraph.spectral.module import Module, fit_module
from daskgraph.tasks import each, gather, task


def check_components(components: int, nodes: int, regulators: int) -> None:
    if components > (most := min(nodes // 2, regulators)):
        have = f"{nodes:,} nodes" + (
            f" and {regulators:,} regulators" if regulators < nodes else ""
        )
        raise InputError(
            f"components is {components:,}, but each needs two nodes, one of them a regulator if "
            f"there is a list, and there are {have}. Ask for up to {most:,}."
        )


def refining_graph(
    factor: da.Array, order: np.ndarray, regulators: int, options: RefineOptions
) -> tuple[Delayed, list[Delayed]]:
    """The task that gives each node's module and the Modules, and the steps on the way.

    The products of the rows of `factor` are the covariance. `order` has the regulators first.
    """
    shape = (len(order), factor.shape[1])
    blocks = blocks_of(factor, order)
    units = each(_unit_rows, blocks)
    screen = each(screen_factor, units, spectrum=spectrum_of(units, *shape), ridge=partition.RIDGE)
    tiles = each(
        best_neighbors,
        cut(*shape),
        factor=task(np.concatenate, screen, dtype=np.float32),
        gain=np.ones(shape[0]),
        count=partition.NEIGHBORS,
    )
    labels = task(_partition, tiles, options.components, regulators)
    rows = task(np.concatenate, blocks)
    modules = each(
        module,
        range(options.components),
        rows=rows,
        labels=labels,
        regulators=regulators,
        options=options,
    )
    return task(gather, labels, modules), [*tiles, labels, *modules]


def _unit_rows(block: np.ndarray) -> np.ndarray:
    return block / np.linalg.norm(block, axis=1, keepdims=True)


def _partition(
    tiles: list[tuple[np.ndarray, np.ndarray]], modules: int, regulators: int
) -> np.ndarray:
    neighbors, similarities = map(np.concatenate, zip(*tiles, strict=True))
    return partition.partition(neighbors, similarities, modules, regulators)


def module(
    label: int, rows: np.ndarray, labels: np.ndarray, regulators: int, options: RefineOptions
) -> Module:
    members = np.flatnonzero(labels == label)
    block, listed = rows[members], int((members < regulators).sum())
    fit = fit_module(block, listed, options.signed, options.samples, len(labels))
    return fit._replace(edges=members[fit.edges])
