"""Leave edges out of a fitted module, and keep it connected."""

import numpy as np

from daskgraph.spectral.candidates import spanning_tree
from daskgraph.spectral.minimise import Solution
from daskgraph.spectral.model import Graph

LEAST_WEIGHT = 1e-3
"""On the model's scale. A fit holds a spanning tree at this or more, so it counts as no weight."""


def pruned(
    edges: np.ndarray, weights: np.ndarray, kept: np.ndarray, signs: np.ndarray, r: np.ndarray
) -> np.ndarray:
    """The weights, with 0 for each edge that is neither `kept` nor needed as a bridge.

    The bridges are those whose correlation r bears out their sign best. Whatever the rest of the
    graph, a bridge between nodes of variance 1 has a likeliest weight of size |r| / (1 - r^2).
    """
    tree = spanning_tree(edges, np.where(kept, np.inf, signs * r), edges.max() + 1)
    bridges, weights = tree[~kept[tree]], np.where(kept, weights, 0)
    size = abs(r[bridges]).clip(LEAST_WEIGHT, 1 - LEAST_WEIGHT)
    weights[bridges] = signs[bridges] * size / (1 - size**2)
    return weights


def with_signs(graph: Graph, signs: np.ndarray, r: np.ndarray) -> Graph:
    """A module of standardised nodes, less the edges that were fitted against these signs."""
    agrees = graph.weights * signs > 0
    if agrees.all():
        return graph
    nodes, edges = np.unique(graph.edges, return_inverse=True)
    weights = pruned(edges, graph.weights, agrees, signs, r)
    left = Graph.of(edges, weights, len(nodes), Solution(weights, graph.objective, graph.converged))
    return left._replace(edges=nodes[left.edges], approximate=graph.approximate)
