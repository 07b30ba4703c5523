"""Cut the nodes into modules, by how much each resembles its nearest neighbours.

The published objective prefers one giant component and k - 1 single nodes, so the partition is
chosen first. The Laplacian then has k zero eigenvalues by construction.
"""

import math

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from daskgraph.spectral.candidates import adjacency
from daskgraph.spectral.cuts import Level, coarsenings, membership, polished
from daskgraph.stats.screen import as_places

RIDGE = 19.0
"""Shrinkage 0.95. Modules show in what nodes share, which a lighter ridge would partial out."""
NEIGHBORS = 30
WORTH = 0.22
"""What one more module must add to the sum of kept shares. In noise it adds about 0.15."""
DROP = 0.6
"""A number of modules stands out if the next few add less than this share of what the last did."""
MODULE_NODES, CLUSTER_SAMPLES = 40, 10
"""The least mean size of modules whose number does not stand out."""
FEW = 5
"""A graph with no room for so many of those is left whole."""
GIANT = 0.8
"""Independent groups are no answer if one of them has over this share of the nodes."""


def similarity_graph(neighbors: np.ndarray, similarities: np.ndarray) -> sparse.csr_array:
    """Each node has one vote to share among its neighbours, or less if it resembles none.

    In a small graph most of them are neighbours by chance, so the nearest count up to squared.
    """
    votes = similarities.astype(float) ** min(1 + 10 * NEIGHBORS / len(neighbors), 2)
    totals = votes.sum(1, keepdims=True)
    votes /= np.maximum(totals, np.median(totals) / 2) + 1e-300
    graph = adjacency(as_places(neighbors), votes.ravel(), len(votes))
    return (graph + graph.T) / 2


def independent_groups(related: sparse.csr_array, modules: int | None) -> np.ndarray | None:
    """The parts that no correlation beyond chance joins, if modules should be made of whole ones.

    Among many nodes most neighbours are so by chance, and merging from single nodes would mix
    the parts. For a given number of `modules`, nearly as many parts must have half their mean size.
    """
    parts = connected_components(related, directed=False)[1].astype(int)
    sizes = np.bincount(parts)
    if sizes.max() > GIANT * sizes[sizes > 2].sum() or len(sizes) < (wanted := modules or 0):
        return None
    return parts if (2 * wanted * sizes >= len(parts)).sum() >= 0.9 * wanted else None


def count_modules(
    levels: list[Level], related: sparse.csr_array | None, most: int, size: int
) -> int:
    """As many as are each worth having or, if those fall into independent groups, as the groups.

    Any sparse graph can be cut, so unless that number stands out, modules must average this `size`.
    `related` marks the neighbours whose correlation is beyond chance, if that is known.
    """
    counts, kept = np.transpose([(level.modules, level.kept) for level in levels[::-1]])
    labels = levels[::-1][np.argmax((kept - WORTH * counts)[counts <= most])].labels
    if related is not None:
        modules = membership(labels)
        groups = connected_components(modules.T @ related @ modules, False)[1][labels]
        if np.bincount(groups).max() <= GIANT * len(groups):
            return int(groups.max()) + 1
    count = int(labels.max()) + 1
    before, after = np.diff(np.interp(count + np.array([-1, 0, 1]) * -(-count // 5), counts, kept))
    if after < DROP * before:
        return count
    return min(count, room) if (room := len(labels) // size) >= FEW else 1


def beyond_chance(correlations: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """Which of each node's `correlations` pass Bonferroni's rule over all pairs, at about 1%."""
    z = np.arctanh(abs(correlations).clip(max=1 - 1e-6)) * np.sqrt(np.maximum(samples - 3, 1))
    return z > math.sqrt(2 * math.log(10 * len(correlations) ** 2))


def partition(
    graph: sparse.csr_array, levels: list[Level], modules: int, regulators: int, even: bool
) -> np.ndarray:
    """Each node's module, from the graph's coarsenings.

    Every module gets two nodes or more, one of the first `regulators`, and if so asked an `even`
    number.
    """
    *finer, nearest = (level for level in levels if level.modules >= modules)
    labels = polished(graph, finer + coarsenings(graph, modules, nearest.labels))
    if np.bincount(labels).min() < 2 or len(np.unique(labels[:regulators])) < modules:
        _fill_every_module(labels, _regrets(graph, labels), regulators)
    if even:
        _make_even(labels, _regrets(graph, labels))
    return labels


def telling_weights(units: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each column of `units`, the share of its length that lies between the modules."""
    between = ((membership(labels).T @ units) ** 2).T @ (1 / np.bincount(labels))
    return np.sqrt(between / (np.einsum("nt,nt->t", units, units) + 1e-30)) + 1e-6


def _regrets(graph: sparse.csr_array, labels: np.ndarray) -> np.ndarray:
    """Modules x nodes: the cost of having a node there, which is 0 only where it is now."""
    pull = (graph @ membership(labels)).T.toarray()
    regrets = pull.max(0) - pull + 1e-6
    regrets[labels, np.arange(len(labels))] = 0
    return regrets


def _fill_every_module(labels: np.ndarray, regrets: np.ndarray, regulators: int) -> None:
    """Make the cheapest moves that give each module a regulator and one more node."""
    from scipy.optimize import linear_sum_assignment  # Slow to import, and seldom needed.

    modules, regrets = len(regrets), np.tile(regrets, (2, 1))
    regrets[:modules, regulators:] = np.inf
    seats, nodes = linear_sum_assignment(regrets)
    labels[nodes] = seats % modules


def _make_even(labels: np.ndarray, regrets: np.ndarray) -> None:
    """Move a node from one odd module to another, until none is left."""
    while (odd := np.bincount(labels) % 2 == 1).any():
        possible = odd[:, None] & odd[labels] & (np.arange(len(odd))[:, None] != labels)
        module, node = divmod(np.where(possible, regrets, np.inf).argmin(), len(labels))
        labels[node] = module
