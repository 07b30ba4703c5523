"""The two sides of a bipartite graph: a large cut of the graph fitted without that constraint."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import shortest_path

from daskgraph.spectral.candidates import adjacency, spanning_tree

POWER_STEPS = 300


def two_sides(edges: np.ndarray, weights: np.ndarray, size: int, equal: bool) -> np.ndarray:
    """Each node's side, +1 or -1, from a connected graph of positive weights.

    Alternating along the strongest spanning tree suits a sparse graph, and the signs of the
    adjacency matrix's lowest eigenvector a dense one. Both are improved, and the better is taken.
    """
    tree, graph = spanning_tree(edges, weights, size), adjacency(edges, weights, size)
    graph = graph + graph.T
    steps = adjacency(edges[tree], np.ones(len(tree)), size)
    vector = alternating = (-1.0) ** shortest_path(steps, directed=False, indices=0)
    walk = sparse.diags_array(1 / graph.sum(1)) @ graph
    for _ in range(POWER_STEPS):
        vector = vector - walk @ vector
        vector /= abs(vector).max()
    cuts = (
        _improved(graph, sides, equal) for sides in (alternating, np.where(vector < 0, -1.0, 1))
    )
    return min(cuts, key=lambda sides: sides @ graph @ sides)


def _improved(graph: sparse.csr_array, sides: np.ndarray, equal: bool) -> np.ndarray:
    """A node with more weight on its own side crosses over. For `equal` sides, those cross next
    that lose least by it."""
    pull, rounding = graph @ sides, 1e-9 * graph.max()

    def cross(node: np.intp) -> None:
        row = slice(*graph.indptr[node : node + 2])
        sides[node] *= -1
        pull[graph.indices[row]] += 2 * sides[node] * graph.data[row]

    while (sides * pull).max() > rounding:
        cross((sides * pull).argmax())
    while equal and (surplus := sides.sum()):
        cross(np.where(sides * surplus > 0, sides * pull, -np.inf).argmax())
    return sides
