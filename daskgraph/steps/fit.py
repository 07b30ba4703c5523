"""Fit a structured graph. Its edges are places in the working order, regulators first."""

from typing import Any

import numpy as np
from dask import delayed

from daskgraph.options import RefineOptions
from daskgraph.runtime.runner import Runner, constant
from daskgraph.spectral import constraints, module, published
from daskgraph.spectral.model import Graph
from daskgraph.stats.covariance import Reader
from daskgraph.steps.covariance import Covariance

READ_TOGETHER = 2048
"""Nodes whose modules share one pass over the covariance."""


def fit_modules(
    runner: Runner,
    covariance: Covariance,
    regulators: int,
    labels: np.ndarray,
    options: RefineOptions,
) -> list[Graph]:
    """Each on its own. A module with no regulator can have no edge, and is passed over."""
    members = np.split(np.argsort(labels, kind="stable"), np.bincount(labels + 1).cumsum()[:-1])[1:]
    members = [nodes for nodes in members if nodes[0] < regulators]
    reads = np.cumsum([0, *map(len, members)])[:-1] // READ_TOGETHER
    settings, drafts = constant(options), []
    for read in np.unique(reads):
        sets = [members[k] for k in np.flatnonzero(reads == read)]
        roots = delayed(_roots)(covariance.reader(), constant(sets))
        for k, nodes in enumerate(sets):
            about = int((nodes < regulators).sum()), covariance.nodes, settings
            drafts.append(delayed(_draft)(roots, k, *about))
    graphs = [delayed(module.fit)(draft) for draft in drafts]
    if options.constrained:
        limits = delayed(_limits)(settings, *graphs)
        constrain = delayed(constraints.constrain)
        graphs = [
            constrain(d, g, limits[k]) for k, (d, g) in enumerate(zip(drafts, graphs, strict=True))
        ]
    fitted = runner.compute(
        delayed(_listed)(*graphs), stage="refine", steps=[g.key for g in graphs]
    )
    return [g._replace(edges=nodes[g.edges]) for g, nodes in zip(fitted, members, strict=True)]


def fit_published(
    runner: Runner, covariance: Covariance, regulators: int, options: RefineOptions
) -> Graph:
    """By the paper's objective, in rounds that show its progress."""
    rows = delayed(_roots)(covariance.reader(), constant([np.arange(covariance.nodes)]))[0]
    problem = delayed(published.Problem.of)(rows.astype(np.float64), regulators, constant(options))
    rounds = [problem.start()]
    for _ in range(published.ROUNDS):
        rounds.append(problem.advance(rounds[-1]))
    return runner.compute(problem.graph(rounds[-1]), stage="refine", steps=[r.key for r in rounds])


def _roots(covariance: Reader, sets: list[np.ndarray]) -> list[np.ndarray]:
    return covariance.roots(sets)


def _draft(roots: list[np.ndarray], place: int, *about: Any) -> module.Draft:
    return module.thin(module.propose(roots[place], *about))


def _limits(options: RefineOptions, *graphs: Graph) -> list[constraints.Limits]:
    return constraints.limits_of(list(graphs), options)


def _listed(*graphs: Graph) -> list[Graph]:
    return list(graphs)
