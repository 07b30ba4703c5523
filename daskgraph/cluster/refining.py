"""The task graph of `refine`: partition the nodes, then fit each module in a task of its own."""

import dask.array as da
import numpy as np
from dask import delayed
from dask.delayed import Delayed

from daskgraph.cluster.blocks import blocks_of, cut, each, spectrum_of
from daskgraph.cluster.screening import best_neighbors
from daskgraph.correlation.screen import screen_factor
from daskgraph.errors import InputError
from daskgraph.options import RefineOptions
from daskgraph.spectral import partition
from daskgraph.spectral.module import Module, fit_module

MOST_MODULE_NODES = 5000


def check_components(components: int, nodes: int, regulators: int) -> None:
    most, least = min(nodes // 2, regulators), -(-nodes // MOST_MODULE_NODES)
    if components > most:
        raise InputError(
            f"components is {components:,}, but each needs two nodes, one of them a regulator if "
            f"there is a list, and there are {nodes:,} and {regulators:,}. Ask for up to {most:,}."
        )
    if components < least:
        raise _too_large(-(-nodes // components))


def _too_large(nodes: int) -> InputError:
    return InputError(
        f"A component would have {nodes:,} nodes, and the limit is {MOST_MODULE_NODES:,}. "
        "Ask for more components."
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
        factor=delayed(np.concatenate)(screen, dtype=np.float32),
        gain=np.ones(shape[0]),
        count=partition.NEIGHBORS,
        signed=options.signed,
    )
    labels = delayed(_partition)(tiles, options.components, regulators)
    rows = delayed(np.concatenate)(blocks)
    modules = each(
        module,
        range(options.components),
        rows=rows,
        labels=labels,
        regulators=regulators,
        options=options,
    )
    return delayed(tuple)([labels, modules]), [*tiles, labels, *modules]


def _unit_rows(block: np.ndarray) -> np.ndarray:
    return block / np.linalg.norm(block, axis=1, keepdims=True)


def _partition(
    tiles: list[tuple[np.ndarray, np.ndarray]], modules: int, regulators: int
) -> np.ndarray:
    neighbors, similarities = map(np.concatenate, zip(*tiles, strict=True))
    labels = partition.partition(neighbors, similarities, modules, regulators)
    if (largest := np.bincount(labels).max()) > MOST_MODULE_NODES:
        raise _too_large(largest)
    return labels


def module(
    label: int, rows: np.ndarray, labels: np.ndarray, regulators: int, options: RefineOptions
) -> Module:
    members = np.flatnonzero(labels == label)
    block, listed = rows[members], int((members < regulators).sum())
    fit = fit_module(block @ block.T, listed, options.signed, options.samples, len(labels))
    return fit._replace(edges=members[fit.edges])
