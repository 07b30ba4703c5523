"""Each node's module, or -1."""

from collections.abc import Mapping
from typing import Any

import dask.array as da
import numpy as np
from dask import delayed
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from daskgraph.options import RefineOptions
from daskgraph.runtime.runner import Runner
from daskgraph.spectral import partition as cuts
from daskgraph.spectral import programmes
from daskgraph.spectral.candidates import adjacency
from daskgraph.spectral.feasibility import most_components
from daskgraph.stats.ranking import DIRECTNESS
from daskgraph.stats.screen import as_places, factor_loadings
from daskgraph.stats.significance import tail_inflation
from daskgraph.steps.covariance import Covariance, covariance_of, decompose
from daskgraph.steps.screen import screen


def partition(
    runner: Runner,
    covariance: Covariance,
    regulators: int,
    options: RefineOptions,
    learned: Mapping[str, Any],
    skewness: np.ndarray,
) -> np.ndarray:
    """`learned` are the result's attributes.

    Where hidden factors drive the genes, modules are their programmes. Otherwise, and for a given
    number, they are the parts of a graph that have the least weight between them.
    """
    if options.components == 1:
        return np.zeros(covariance.nodes, int)
    of_samples = learned.get("options", {}).get("between") == "samples"
    of_genes = "chosen" in learned and not of_samples and options.components is None
    correlation = (
        _correlation(runner, covariance, "partition") if covariance.is_factor else covariance
    )
    if of_genes and learned["chosen"].get("directness", 0) < DIRECTNESS[0]:
        return _programmes(runner, correlation, skewness)

    graph, neighbors = _similarity(runner, correlation, of_samples, "partition")
    count, nodes = options.components, np.arange(covariance.nodes)
    if count is None:
        related = _related(runner, correlation, neighbors, skewness) if options.samples else None
        if of_genes and related is not None:
            parts = connected_components(related, directed=False)[1]
            nodes = np.flatnonzero(np.bincount(parts)[parts] > 2)  # A lone pair is just an edge.
            graph, related = graph[nodes][:, nodes], related[nodes][:, nodes]
            regulators = int((nodes < regulators).sum())
        if not (most := most_components(len(nodes), regulators)):
            return np.full(covariance.nodes, -1)
        size = cuts.CLUSTER_SAMPLES if of_samples else cuts.MODULE_NODES
        count = runner.compute(delayed(cuts.count_modules)(graph, related, most, size))
    cut, even = delayed(cuts.partition), bool(options.bipartite and options.degree)
    labels = np.full(covariance.nodes, -1)
    labels[nodes] = runner.compute(cut(graph, count, regulators, even))
    if of_samples:  # Again, with each gene weighted by how well it tells the first modules apart.
        weights = runner.compute(delayed(cuts.telling_weights)(_units(covariance), labels))
        weighted = _correlation(runner, covariance, "weighted", weights)
        graph = _similarity(runner, weighted, True, "weighted")[0]
        labels = runner.compute(cut(graph, count, regulators, even))
    return labels


def _programmes(runner: Runner, correlation: Covariance, skewness: np.ndarray) -> np.ndarray:
    spectrum = decompose(runner, correlation, "partition")
    screened = screen(runner, correlation, spectrum, stage="partition")
    about = correlation.nodes, programmes.NEIGHBORS, factor_loadings(spectrum.factors), 0.0
    nearest = screened.nearest(runner, "partition", *about)
    labels = runner.compute(delayed(programmes.linked_groups)(*nearest))

    for step in (programmes.without_strays, programmes.merged, programmes.completed):
        if labels.max() >= 0:
            sums = runner.compute(correlation.product(programmes.indicators(labels)))
            labels = step(labels, sums, skewness, correlation.degrees)
    return labels


def _units(covariance: Covariance, weights: Any = 1.0) -> da.Array:
    rows = covariance.array.lazy * weights
    return (rows / da.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)


def _correlation(runner: Runner, factor: Covariance, stage: str, weights: Any = 1.0) -> Covariance:
    (rows,) = runner.keep(stage, units=_units(factor, weights))
    return covariance_of(runner, rows, factor.degrees, stage)


def _similarity(
    runner: Runner, correlation: Covariance, positive: bool, stage: str
) -> tuple[sparse.csr_array, np.ndarray]:
    """The graph of each node's nearest neighbours, and those. With `positive`, no opposites."""
    spectrum = decompose(runner, correlation, stage)
    screened = screen(runner, correlation, spectrum, cuts.RIDGE, stage)
    screened = screened._replace(scales=np.ones_like(screened.scales))
    about = correlation.nodes, cuts.NEIGHBORS, None, float(not positive)
    neighbors, values = screened.nearest(runner, stage, *about)
    return cuts.similarity_graph(neighbors, values.clip(0) if positive else abs(values)), neighbors


def _related(
    runner: Runner, correlation: Covariance, neighbors: np.ndarray, skewness: np.ndarray
) -> sparse.csr_array:
    """Which neighbours correlate beyond chance."""
    nodes = np.arange(len(neighbors))[:, None]
    values = runner.compute(correlation.blocks(np.hstack([nodes, neighbors]))[:, 0, 1:])
    samples = correlation.degrees / tail_inflation(values, skewness[nodes] * skewness[neighbors])
    beyond = cuts.beyond_chance(values, samples) & (neighbors != nodes)
    return adjacency(as_places(neighbors)[beyond.ravel()], np.ones(beyond.sum()), len(nodes))
