"""The edges that a module's fit may use: each node's strongest, joined into one graph."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

from daskgraph.correlation.screen import as_places, best_neighbors, screen_factor
from daskgraph.correlation.spectrum import Spectrum
from daskgraph.spectral.likelihood import edge_products

PER_NODE = 12
ALL_PAIRS_NODES = 64
STRIPE = 512


def candidate_edges(
    units: np.ndarray, regulators: int, ridge: float
) -> tuple[np.ndarray, np.ndarray]:
    """Rows (node, earlier node), and their partial correlations. `units` has rows of length 1."""
    size = len(units)
    _, values, vectors = np.linalg.svd(units, full_matrices=False)
    factor = screen_factor(units, Spectrum(values**2, vectors.T, 0.0, size), ridge)
    count = size if size <= ALL_PAIRS_NODES else PER_NODE
    stripes = (slice(start, min(start + STRIPE, size)) for start in range(0, size, STRIPE))
    best = np.concatenate(
        [best_neighbors(s, factor, np.ones(regulators), count)[0] for s in stripes]
    )
    edges = as_places(best)
    edges = _connect(edges[edges[:, 0] != edges[:, 1]], factor, regulators)
    edges = np.unique(np.sort(edges, axis=1)[:, ::-1], axis=0)
    return edges, edge_products(factor, factor, edges)


def adjacency(edges: np.ndarray, weights: np.ndarray, size: int) -> sparse.csr_array:
    """Each edge one way."""
    return sparse.csr_array((weights, tuple(edges.T.astype(np.int32))), (size, size))


def _connect(edges: np.ndarray, factor: np.ndarray, regulators: int) -> np.ndarray:
    """Join the smallest part to the rest by its strongest link, until one part is left."""
    while True:
        parts, part = connected_components(
            adjacency(edges, np.ones(len(edges)), len(factor)), False
        )
        if parts == 1:
            return edges
        smallest = part == np.bincount(part).argmin()
        inside, outside = np.flatnonzero(smallest)[:STRIPE], np.flatnonzero(~smallest[:regulators])
        node, other = divmod(abs(factor[inside] @ factor[outside].T).argmax(), len(outside))
        edges = np.vstack([edges, [inside[node], outside[other]]])


def spanning_tree(edges: np.ndarray, strength: np.ndarray, size: int) -> np.ndarray:
    """The places in `edges` of the strongest spanning tree."""
    order = np.argsort(-strength, kind="stable")
    ranks = adjacency(edges[order], np.arange(1.0, len(order) + 1), size)
    return order[minimum_spanning_tree(ranks).data.astype(int) - 1]
