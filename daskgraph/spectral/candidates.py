"""The edges that a module's fit may use: each node's strongest, joined into one graph.

Edges are rows (node, earlier node). The earlier node must be a regulator, and the two must lie on
different `sides`; where the graph need not be bipartite, each node is a side of its own.
"""

import numpy as np
from scipy import sparse
from scipy.linalg import cholesky, solve_triangular
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

from daskgraph.stats.largest import largest
from daskgraph.stats.screen import as_places

ALL_PAIRS_NODES = 64
SAMPLES_PER_CANDIDATE, LEAST_CANDIDATES = 100, 12
STRIPE = 256


def partial_factor(units: np.ndarray, ridge: float) -> np.ndarray:
    """Rows whose products are the partial correlations, as the screen's, of rows of length 1."""
    lower = cholesky(units.T @ units + ridge * np.eye(units.shape[1]), lower=True)
    whitened = solve_triangular(lower, units.T, lower=True).T
    factor = whitened / np.sqrt(1 - np.einsum("nt,nt->n", whitened, whitened))[:, None]
    # Under a light ridge the rows are long, and their products cancel.
    return np.ascontiguousarray(factor, np.float32 if ridge >= 1 else np.float64)


def _nearest(rows: slice, factor: np.ndarray, among: int, count: int) -> np.ndarray:
    """Which of the first rows, other than themselves, these have their largest products with."""
    tile = factor[rows] @ factor[:among].T
    np.fill_diagonal(tile[:, rows], 0)
    return largest(np.abs(tile, out=tile), count)


def strongest_edges(factor: np.ndarray, regulators: int, samples: int | None) -> np.ndarray:
    """Each node's strongest: more of them, the more the samples can tell apart."""
    count = max(samples // SAMPLES_PER_CANDIDATE, LEAST_CANDIDATES) if samples else len(factor)
    count = ALL_PAIRS_NODES if len(factor) <= ALL_PAIRS_NODES else min(count, ALL_PAIRS_NODES)
    stripes = (slice(start, start + STRIPE) for start in range(0, len(factor), STRIPE))
    edges = as_places(np.concatenate([_nearest(s, factor, regulators, count) for s in stripes]))
    codes = np.unique(edges.max(1) * len(factor) + edges.min(1))
    return np.column_stack(np.divmod(codes, len(factor)))


def all_edges(sides: np.ndarray, regulators: int) -> np.ndarray:
    return across(np.column_stack(np.tril_indices(len(sides), -1, regulators)), sides)


def across(edges: np.ndarray, sides: np.ndarray) -> np.ndarray:
    return edges[sides[edges[:, 0]] != sides[edges[:, 1]]]


def pairs_across(sides: np.ndarray) -> int:
    _, sizes = np.unique(sides, return_counts=True)
    return int(len(sides) ** 2 - sizes @ sizes) // 2


def connected(
    edges: np.ndarray, factor: np.ndarray, regulators: int, sides: np.ndarray
) -> np.ndarray:
    """Keep the edges across sides, and join each part to another by its strongest link."""
    edges = across(edges, sides)
    while True:
        parts, part = connected_components(adjacency(edges, np.ones(len(edges)), len(sides)), False)
        if parts == 1:
            return edges
        inside = np.flatnonzero(part == np.bincount(part).argmin())[:STRIPE, None]
        others = np.flatnonzero(part != part[inside[0, 0]])
        allowed = (np.minimum(inside, others) < regulators) & (sides[inside] != sides[others])
        strength = np.where(allowed, abs(factor[inside[:, 0]] @ factor[others].T), -1)
        node, other = divmod(strength.argmax(), len(others))
        edges = np.vstack([edges, sorted([inside[node, 0], others[other]], reverse=True)])


def adjacency(edges: np.ndarray, weights: np.ndarray, size: int) -> sparse.csr_array:
    """Each edge one way."""
    return sparse.csr_array((weights, tuple(edges.T.astype(np.int32))), (size, size))


def spanning_tree(edges: np.ndarray, strength: np.ndarray, size: int) -> np.ndarray:
    """The places in `edges` of the strongest spanning tree."""
    order = np.argsort(-strength, kind="stable")
    ranks = adjacency(edges[order], np.arange(1.0, len(order) + 1), size)
    return order[minimum_spanning_tree(ranks).data.astype(int) - 1]
