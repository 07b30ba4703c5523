"""Cut the nodes into exactly k modules by regularised spectral clustering.

The published objective prefers one giant component and k - 1 single nodes, so the partition is
chosen first. The Laplacian then has k zero eigenvalues by construction.
"""

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.sparse.linalg import eigsh

from daskgraph.correlation.screen import as_places
from daskgraph.spectral.candidates import adjacency

RIDGE = 19.0
"""Shrinkage 0.95. Modules show in what nodes share, which a lighter ridge would partial out."""
NEIGHBORS = 10
DENSE_NODES = 500


def partition(
    neighbors: np.ndarray, similarities: np.ndarray, modules: int, regulators: int
) -> np.ndarray:
    """Each node's module, largest first, from its most similar `neighbors`.

    Every module gets two nodes or more, and one of the first `regulators` nodes.
    """
    from sklearn.cluster import KMeans  # Half a second to import, which only `refine` should pay.

    if modules == 1:
        return np.zeros(len(neighbors), int)
    points = _embed(neighbors, similarities, modules)
    distances = KMeans(modules, n_init=10, random_state=0).fit_transform(points) ** 2
    labels = _fill_every_module(distances, regulators)
    by_size = np.argsort(-np.bincount(labels), kind="stable")
    return np.argsort(by_size)[labels]


def _embed(neighbors: np.ndarray, similarities: np.ndarray, dimensions: int) -> np.ndarray:
    """Unit rows of the leading eigenvectors of the normalised adjacency matrix."""
    size, shares = len(neighbors), similarities.astype(float) ** 2
    shares /= shares.sum(1, keepdims=True) + 1e-300
    graph = adjacency(as_places(neighbors), shares.ravel(), size)
    graph = graph.maximum(graph.T)
    degree = graph.sum(1)
    scale = sparse.diags_array((degree + degree.mean() + 1e-12) ** -0.5)
    graph = scale @ graph @ scale
    if size <= max(DENSE_NODES, 5 * dimensions):
        vectors = np.linalg.eigh(graph.toarray())[1][:, -dimensions:]
    else:
        vectors = eigsh(graph, dimensions, which="LA", v0=np.sqrt(degree + 1))[1]
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)


def _fill_every_module(distances: np.ndarray, regulators: int) -> np.ndarray:
    """The nearest centres, but for the cheapest moves that give each a regulator and one more."""
    labels, modules = distances.argmin(1), distances.shape[1]
    regret = np.tile((distances - distances.min(1, keepdims=True)).T, (2, 1))
    regret[:modules, regulators:] = np.inf
    seats, nodes = linear_sum_assignment(regret)
    labels[nodes] = seats % modules
    return labels
