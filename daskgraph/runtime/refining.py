"""The task graphs that fit a structured graph. Each gives a list of Graphs on the working order."""

import operator

import dask.array as da
import numpy as np
from dask.delayed import Delayed

from daskgraph.options import RefineOptions
from daskgraph.runtime.blocks import blocks_of
from daskgraph.spectral import constraints, module, published
from daskgraph.spectral.model import Graph
from daskgraph.tasks import each, gather, task


def modules_graph(
    factor: da.Array, order: np.ndarray, regulators: int, labels: np.ndarray, options: RefineOptions
) -> tuple[Delayed, list[Delayed]]:
    """The task that fits every module, each on its own, and the steps on the way.

    The products of the rows of `factor` are the covariance. `order` has the regulators first.
    """
    members = np.split(np.argsort(labels, kind="stable"), np.bincount(labels).cumsum()[:-1])
    rows = task(np.concatenate, blocks_of(factor, order), dtype=factor.dtype)
    proposals = each(propose, members, rows=rows, regulators=regulators, options=options)
    drafts = each(module.thin, proposals)
    graphs = each(module.fit, drafts)
    steps = proposals + drafts + graphs
    if options.constrained:
        limits = [task(constraints.limits_of, graphs, options)] * len(graphs)
        graphs = each(
            constraints.constrain,
            drafts,
            graphs,
            each(operator.getitem, limits, range(len(graphs))),
        )
        steps += graphs
    return task(_renumbered, graphs, members), steps


def propose(
    members: np.ndarray, rows: np.ndarray, regulators: int, options: RefineOptions
) -> module.Draft:
    return module.propose(rows[members], int((members < regulators).sum()), len(rows), options)


def _renumbered(graphs: list[Graph], members: list[np.ndarray]) -> list[Graph]:
    return [g._replace(edges=nodes[g.edges]) for g, nodes in zip(graphs, members, strict=True)]


def published_graph(
    factor: da.Array, order: np.ndarray, regulators: int, options: RefineOptions
) -> tuple[Delayed, list[Delayed]]:
    """The task that solves the published problem, and its rounds."""
    rows = task(np.concatenate, blocks_of(factor, order))
    problem = task(published.Problem.of, rows, regulators, options)
    rounds = [task(published.Problem.start, problem)]
    for _ in range(published.ROUNDS):
        rounds.append(task(published.Problem.advance, problem, rounds[-1]))
    return task(gather, task(published.Problem.graph, problem, rounds[-1])), rounds
