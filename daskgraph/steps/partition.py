"""Each node's module, or -1."""

from collections.abc import Mapping
from typing import Any

import dask.array as da
import numpy as np
from dask import delayed
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from daskgraph.options import LearnOptions, RefineOptions
from daskgraph.runtime.runner import Runner
from daskgraph.spectral import partition as cuts
from daskgraph.spectral import programmes
from daskgraph.spectral.candidates import adjacency
from daskgraph.spectral.cuts import coarsenings
from daskgraph.spectral.feasibility import most_components
from daskgraph.stats.ranking import DIRECTNESS
from daskgraph.stats.screen import as_places, factor_loadings
from daskgraph.stats.significance import tail_inflation
from daskgraph.stats.stability import best_overlaps
from daskgraph.steps.covariance import Covariance, covariance_of, decompose
from daskgraph.steps.resamples import in_halves, pool_of
from daskgraph.steps.screen import screen
from daskgraph.steps.standardise import Standardised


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
    correlation = _correlation(runner, covariance, "partition")
    if of_genes and _has_programmes(learned):
        return _programmes(runner, correlation, skewness)

    graph, neighbors = _similarity(runner, correlation, of_samples, "partition")
    related = _related(runner, correlation, neighbors, skewness) if options.samples else None
    labels, nodes = np.full(covariance.nodes, -1), np.arange(covariance.nodes)
    if of_genes and related is not None:
        parts = connected_components(related, directed=False)[1]
        nodes = np.flatnonzero(np.bincount(parts)[parts] > 2)  # A lone pair is just an edge.
        graph, related = graph[nodes][:, nodes], related[nodes][:, nodes]
        regulators = int((nodes < regulators).sum())
    if not (most := most_components(len(nodes), regulators)):
        return labels
    count, even = options.components, bool(options.bipartite and options.degree)
    start = None if related is None else cuts.independent_groups(related, count)
    levels = runner.share(delayed(coarsenings)(graph, count or 1, start))
    size = cuts.CLUSTER_SAMPLES if of_samples else cuts.MODULE_NODES
    count = count or runner.compute(delayed(cuts.count_modules)(levels, related, most, size))
    labels[nodes] = runner.compute(delayed(cuts.partition)(graph, levels, count, regulators, even))
    if of_samples:  # Again, with each gene weighted by how well it tells the first modules apart.
        weights = runner.compute(delayed(cuts.telling_weights)(_units(covariance), labels))
        weighted = _correlation(runner, covariance, "weighted", weights)
        graph = _similarity(runner, weighted, True, "weighted")[0]
        levels = delayed(coarsenings)(graph, count)
        labels = runner.compute(delayed(cuts.partition)(graph, levels, count, regulators, even))
    return labels


def module_stability(
    runner: Runner,
    covariance: Covariance,
    values: Standardised,
    names: np.ndarray,
    regulators: int,
    options: RefineOptions,
    learned: Mapping[str, Any],
    labels: np.ndarray,
) -> np.ndarray:
    """For each node, how well its module among `labels` recurs in the resamples; NaN if none."""
    if labels.max() < 0:
        return np.full(len(labels), np.nan)
    correlation, loadings = _correlation(runner, covariance, "pool"), None
    spectrum = decompose(runner, correlation, "pool")
    if options.components is None and _has_programmes(learned):
        loadings = factor_loadings(spectrum.factors)
    screened = screen(runner, correlation, spectrum, stage="pool")
    pool, drawn = (
        pool_of(runner, screened, len(labels), loadings),
        LearnOptions(**learned["options"]),
    )

    def modules(own: Runner, half: Covariance) -> np.ndarray:
        return partition(own, half, regulators, options, learned, values.skewness)

    found = in_halves(runner, values, names, pool, drawn, modules, labels.shape)
    return np.append(np.mean([best_overlaps(labels, x) for x in found], 0), np.nan)[labels]


def _has_programmes(learned: Mapping[str, Any]) -> bool:
    return learned["chosen"].get("directness", 0) < DIRECTNESS[0]


def _programmes(runner: Runner, correlation: Covariance, skewness: np.ndarray) -> np.ndarray:
    spectrum = decompose(runner, correlation, "partition")
    screened = screen(runner, correlation, spectrum, stage="partition")
    about = correlation.nodes, programmes.NEIGHBORS, factor_loadings(spectrum.factors), 0.0
    nearest = screened.nearest(runner, "partition", *about)
    labels = runner.compute(delayed(programmes.linked_groups)(*nearest))

    for step in (programmes.without_strays, programmes.merged, programmes.completed):
        if labels.max() >= 0:
            sums = correlation.group_sums(labels)
            labels = runner.compute(delayed(step)(labels, sums, skewness, correlation.degrees))
    return labels


def _units(covariance: Covariance, weights: Any = 1.0) -> da.Array:
    rows = covariance.array.lazy * weights
    return (rows / da.maximum(da.linalg.norm(rows, axis=1, keepdims=True), 1e-30)).astype(
        np.float32
    )


def _correlation(runner: Runner, factor: Covariance, stage: str, weights: Any = 1.0) -> Covariance:
    if not factor.is_factor:
        return factor
    (rows,) = runner.keep(stage, units=_units(factor, weights))
    return covariance_of(runner, rows, factor.degrees, stage)._replace(pool=factor.pool)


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
